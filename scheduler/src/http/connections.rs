//! Accepts connections, and gives up on callers who send too slowly.

use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::body::{Bytes, HttpBody};
use axum::extract::ConnectInfo;
use axum::http::Request;
use axum::serve::Listener;
use axum::{BoxError, Router};
use hyper::body::{Frame, Incoming, SizeHint};
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio::time::{Instant, Sleep, sleep};

/// It also ends an idle connection, so it is longer than the minute for which load balancers keep one.
const HEAD_WITHIN: Duration = Duration::from_secs(75);
/// A body may fall this far behind the slowest rate.
const SLACK: Duration = Duration::from_secs(15);
const SLOWEST_BYTES_PER_SECOND: f64 = 4_096.0;

pub async fn serve(mut listener: TcpListener, router: Router) -> Infallible {
    let router = TowerToHyperService::new(router);
    let mut connections = JoinSet::new();
    loop {
        let (stream, peer) = tokio::select! {
            accepted = Listener::accept(&mut listener) => accepted,
            Some(_) = connections.join_next() => continue,
        };
        let _ = stream.set_nodelay(true);
        let router = router.clone();
        let service = service_fn(move |mut request: Request<Incoming>| {
            request.extensions_mut().insert(ConnectInfo(peer));
            router.call(request.map(|body| Paced { body, slack: SLACK, deadline: None }))
        });
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(HEAD_WITHIN);
        connections.spawn(http.serve_connection(TokioIo::new(stream), service));
    }
}

/// Waiting for the body uses its slack up, and bytes earn it back. Time that the server takes does not count.
struct Paced {
    body: Incoming,
    slack: Duration,
    /// Set while the server waits.
    deadline: Option<Pin<Box<Sleep>>>,
}

impl HttpBody for Paced {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let Self { body, slack, deadline } = self.get_mut();
        let Poll::Ready(frame) = Pin::new(body).poll_frame(context) else {
            ready!(deadline.get_or_insert_with(|| Box::pin(sleep(*slack))).as_mut().poll(context));
            return Poll::Ready(Some(Err("the body came too slowly".into())));
        };
        let left = deadline.take().map_or(*slack, |timer| timer.deadline().saturating_duration_since(Instant::now()));
        let length = frame.as_ref().and_then(|frame| frame.as_ref().ok()?.data_ref()).map_or(0, Bytes::len);
        *slack = SLACK.min(left + Duration::from_secs_f64(length as f64 / SLOWEST_BYTES_PER_SECOND));
        Poll::Ready(frame.map(|frame| frame.map_err(Into::into)))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
