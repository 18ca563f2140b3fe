//! The site's events: a page at a time, or as server-sent events.

use std::time::Duration;

use axum::Json;
use axum::http::HeaderMap;
use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use futures_util::{StreamExt, stream};
use serde::Deserialize;
use utoipa::IntoParams;
use weir_shared::feed::{CloudEvent, EventPage, Filter};
use weir_shared::ids::RunId;

use super::State;
use super::credentials::Caller;
use super::extract::{Query, limit, wait};
use crate::operations::{Error, Result};

/// A stream ends after this, so that one whose client has vanished does not last.
const LONGEST_STREAM: Duration = Duration::from_secs(600);

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct FeedQuery {
    /// The id of the last event already seen, or 0 for all. The default is the latest.
    after: Option<i64>,
    project: Option<String>,
    flow: Option<String>,
    run: Option<i64>,
    /// A comma list such as `run.failed,sla`.
    r#type: Option<String>,
    /// Events in a page: 1,000 by default.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<u32>,
    /// Seconds to wait for an event, or to keep a stream open, 600 at most.
    wait: Option<f64>,
}

impl FeedQuery {
    fn filter(&self) -> Result<Filter> {
        let types = self.r#type.as_deref().map(Filter::read_types).transpose().map_err(Error::Invalid)?;
        let (project, flow) = (self.project.clone(), self.flow.clone());
        Ok(Filter { project, flow, run: self.run.map(RunId), types: types.unwrap_or_default() })
    }
}

/// List the site's events in order.
#[utoipa::path(get, path = "/api/v1/events", params(FeedQuery), responses((status = 200, body = EventPage)))]
pub async fn read_feed(operations: State, user: Caller, Query(query): Query<FeedQuery>) -> Result<Json<EventPage>> {
    let (after, filter) = operations.open_feed(&user, query.after, query.filter()?).await?;
    operations.read_feed(&user, after, &filter, limit(query.limit, 1_000, 1_000)?, wait(query.wait)?).await.map(Json)
}

/// Follow the site's events as server-sent events. A `Last-Event-ID` header takes the place of `after`.
#[utoipa::path(get, path = "/api/v1/events/stream", params(FeedQuery),
    responses((status = 200, content_type = "text/event-stream", body = CloudEvent)))]
pub async fn stream_feed(
    operations: State,
    user: Caller,
    headers: HeaderMap,
    Query(query): Query<FeedQuery>,
) -> Result<impl IntoResponse> {
    let resumed = headers.get("last-event-id").map(|id| String::from_utf8_lossy(id.as_bytes()).parse()).transpose();
    let resumed = resumed.map_err(|_| Error::Invalid("`Last-Event-ID` must be the id of an event".into()))?;
    let (after, filter) = operations.open_feed(&user, resumed.or(query.after), query.filter()?).await?;
    let lasts = if query.wait.is_some() { wait(query.wait)? } else { LONGEST_STREAM };
    let most = limit(query.limit, 1_000, 1_000)?;
    // An error ends the stream, and the client resumes it.
    let pages =
        stream::unfold((operations, user, filter, after), move |(operations, user, filter, after)| async move {
            let page = operations.read_feed(&user, after, &filter, most, lasts).await.ok()?;
            Some((stream::iter(page.events), (operations, user, filter, page.next)))
        });
    let events = pages.flatten().map(|event| Event::default().id(&event.id).json_data(&event));
    // An id alone gives the client a place to resume from, even if no event comes.
    let start = stream::iter([Ok(Event::default().id(after.to_string()))]);
    Ok(Sse::new(start.chain(events.take_until(tokio::time::sleep(lasts)))).keep_alive(KeepAlive::default()))
}
