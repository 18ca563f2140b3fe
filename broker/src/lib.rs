//! Carries messages between schedulers and workers: over RabbitMQ in a fleet, over channels in one process.
//!
//! Delivery is not promised. A message that cannot go at once is dropped, and the protocol above sends it again.

mod amqp;
mod events;
mod local;

use std::marker::PhantomData;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use weir_shared::message::{self, PROTOCOL, SessionId};

pub use self::events::{Publication, Publisher};

/// The most that may wait on one link while the broker is down or slow.
const UNSENT_BYTES: usize = 32 << 20;

type Outgoing = (Address, Vec<u8>, Option<OwnedSemaphorePermit>);

#[derive(Clone)]
pub struct Broker(Kind);

#[derive(Clone)]
enum Kind {
    Amqp(Arc<amqp::Server>),
    Local(Arc<local::Switchboard>),
}

/// Logs and archives have connections and queues of their own, so that they never hold a control message up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lane {
    Control,
    Bulk,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Address {
    Leader,
    Worker(SessionId),
    EveryWorker,
}

#[derive(Debug)]
pub enum Incoming<M> {
    Message(SessionId, M),
    /// The link is up, for the first time or again. Anything sent before may be lost.
    Connected,
    Disconnected,
    /// The sender speaks another version of the protocol.
    OtherProtocol(SessionId, u8),
    Malformed(String),
}

/// What the transports pass around.
enum Raw {
    Frame(Vec<u8>),
    Connected,
    Disconnected,
}

impl Broker {
    /// Everything that Weir declares in the broker starts with `namespace`.
    pub fn amqp(url: &str, namespace: &str) -> anyhow::Result<Self> {
        Ok(Self(Kind::Amqp(Arc::new(amqp::Server::new(url, namespace)?))))
    }

    pub fn local() -> Self {
        Self(Kind::Local(Arc::default()))
    }

    pub fn is_local(&self) -> bool {
        matches!(self.0, Kind::Local(_))
    }

    /// Connects once, so that a wrong address or password is reported at start and not retried for ever.
    pub async fn check(&self) -> anyhow::Result<()> {
        match &self.0 {
            Kind::Amqp(server) => server.check().await,
            Kind::Local(_) => Ok(()),
        }
    }

    /// Connects to the exchange of events. Solo has none.
    pub async fn publisher(&self) -> anyhow::Result<Option<Publisher>> {
        match &self.0 {
            Kind::Amqp(server) => Publisher::connect(server).await.map(Some),
            Kind::Local(_) => Ok(None),
        }
    }

    /// Listens as `me` on one lane, reconnecting for as long as the inbox exists.
    pub fn link<In, Out>(&self, me: Address, lane: Lane) -> (Inbox<In>, Outbox<Out>) {
        let capacity = match lane {
            Lane::Control => 16_384,
            Lane::Bulk => 256,
        };
        let (deliver, frames) = mpsc::channel(capacity);
        let route = match &self.0 {
            Kind::Amqp(server) => {
                let (publish, outgoing) = mpsc::channel(capacity);
                tokio::spawn(server.clone().keep_linked(me, lane, deliver, outgoing));
                Route::Amqp(publish, Arc::new(Semaphore::new(UNSENT_BYTES)))
            }
            Kind::Local(switchboard) => {
                switchboard.plug_in(me, lane, deliver);
                Route::Local(switchboard.clone(), lane)
            }
        };
        let from = if let Address::Worker(session) = me { session } else { SessionId::default() };
        (Inbox { frames, message: PhantomData }, Outbox { route, from, message: PhantomData })
    }
}

pub struct Inbox<M> {
    frames: mpsc::Receiver<Raw>,
    message: PhantomData<fn() -> M>,
}

impl<M: DeserializeOwned> Inbox<M> {
    /// Safe to cancel.
    pub async fn next(&mut self) -> Incoming<M> {
        match self.frames.recv().await {
            Some(raw) => open(raw),
            None => std::future::pending().await,
        }
    }

    pub fn try_next(&mut self) -> Option<Incoming<M>> {
        self.frames.try_recv().ok().map(open)
    }
}

/// A frame starts with the protocol's version and the sender, in every version, so that a mismatch can be answered.
fn open<M: DeserializeOwned>(raw: Raw) -> Incoming<M> {
    let frame = match raw {
        Raw::Frame(frame) => frame,
        Raw::Connected => return Incoming::Connected,
        Raw::Disconnected => return Incoming::Disconnected,
    };
    let Some((&[version, ref from @ ..], body)) = frame.split_first_chunk::<17>() else {
        return Incoming::Malformed(format!("a message of only {} bytes", frame.len()));
    };
    let from = SessionId(uuid::Uuid::from_bytes(*from));
    if version != PROTOCOL {
        return Incoming::OtherProtocol(from, version);
    }
    message::decode(body).map_or_else(Incoming::Malformed, |message| Incoming::Message(from, message))
}

pub struct Outbox<M> {
    route: Route,
    from: SessionId,
    message: PhantomData<fn(M)>,
}

#[derive(Clone)]
enum Route {
    Amqp(mpsc::Sender<Outgoing>, Arc<Semaphore>),
    Local(Arc<local::Switchboard>, Lane),
}

impl<M> Clone for Outbox<M> {
    fn clone(&self) -> Self {
        Self { route: self.route.clone(), from: self.from, message: PhantomData }
    }
}

impl<M: Serialize> Outbox<M> {
    /// Never waits.
    pub fn send(&self, to: Address, message: &M) {
        let mut header = Vec::with_capacity(256);
        header.push(PROTOCOL);
        header.extend(self.from.0.as_bytes());
        let frame = message::encode(message, header);
        match &self.route {
            Route::Amqp(publish, room) => {
                if let Ok(room) = room.clone().try_acquire_many_owned(frame.len() as u32) {
                    let _ = publish.try_send((to, frame, Some(room)));
                }
            }
            Route::Local(switchboard, lane) => switchboard.deliver(to, *lane, frame),
        }
    }
}
