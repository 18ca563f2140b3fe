//! Wakes those who wait for something to be stored. A signal is only a hint: waiters also look from time to time.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};
use weir_shared::ids::RunId;

use crate::engine::RequestId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Topic {
    /// The leader's inbox has something new.
    Requests,
    Retries,
    Schedules,
    Backfills,
    /// Raised along with each [`Topic::Ended`].
    AnyEnded,
    Answered(RequestId),
    Ended(RunId),
    /// A run has new events or new output. This one is not passed between schedulers.
    Changed(RunId),
    /// There are changes that the feed does not hold yet.
    Unsequenced,
    /// The feed has grown.
    Feed,
    /// There is something new to deliver.
    Deliveries,
}

impl Topic {
    /// The payload of its notification to other schedulers.
    pub fn payload(self) -> String {
        match self {
            Self::Requests => "requests 0".into(),
            Self::Retries => "retries 0".into(),
            Self::Schedules => "schedules 0".into(),
            Self::Backfills => "backfills 0".into(),
            Self::AnyEnded => "any-ended 0".into(),
            Self::Answered(request) => format!("answered {}", request.0),
            Self::Ended(run) => format!("ended {run}"),
            Self::Changed(run) => format!("changed {run}"),
            Self::Unsequenced => "unsequenced 0".into(),
            Self::Feed => "feed 0".into(),
            Self::Deliveries => "deliveries 0".into(),
        }
    }

    pub fn from_payload(payload: &str) -> Option<Self> {
        let number = payload.split_once(' ')?.1.parse().ok()?;
        let topics = [Self::Requests, Self::Retries, Self::Answered(RequestId(number)), Self::Ended(RunId(number))];
        topics
            .into_iter()
            .chain([Self::Unsequenced, Self::Feed, Self::Deliveries, Self::Schedules, Self::Backfills])
            .find(|topic| topic.payload() == payload)
    }

    fn look_every(self) -> Duration {
        match self {
            Self::Changed(_) | Self::Backfills => Duration::from_millis(500),
            _ => Duration::from_secs(2),
        }
    }
}

#[derive(Default)]
pub struct Signals(Mutex<HashMap<Topic, watch::Sender<()>>>);

pub struct Subscription<'a> {
    signals: &'a Signals,
    topic: Topic,
    receiver: watch::Receiver<()>,
}

impl Signals {
    fn lock(&self) -> MutexGuard<'_, HashMap<Topic, watch::Sender<()>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Says whether anyone here waits for it.
    pub fn raise(&self, topic: Topic) -> bool {
        if let Topic::Ended(_) = topic {
            self.raise(Topic::AnyEnded);
        }
        self.lock().get(&topic).is_some_and(|waiters| waiters.send(()).is_ok())
    }

    pub fn subscribe(&self, topic: Topic) -> Subscription<'_> {
        Subscription { signals: self, topic, receiver: self.lock().entry(topic).or_default().subscribe() }
    }

    /// Looks until what it sees `is_enough` or `wait` is over, and returns what it saw last.
    pub async fn wait_for<T, E, Look: Future<Output = Result<T, E>>>(
        &self,
        topic: Topic,
        wait: Duration,
        look: impl Fn() -> Look,
        is_enough: impl Fn(&T) -> bool,
    ) -> Result<T, E> {
        let deadline = Instant::now() + wait;
        let mut subscription = self.subscribe(topic);
        loop {
            let seen = look().await?;
            if is_enough(&seen) || Instant::now() >= deadline {
                return Ok(seen);
            }
            let _ = timeout_at(deadline.min(Instant::now() + topic.look_every()), subscription.raised()).await;
        }
    }
}

impl Subscription<'_> {
    pub async fn raised(&mut self) {
        let _ = self.receiver.changed().await;
    }

    /// Whether it was raised since the last call or wait.
    pub fn take(&mut self) -> bool {
        self.receiver.borrow_and_update().has_changed()
    }
}

impl Drop for Subscription<'_> {
    fn drop(&mut self) {
        let mut topics = self.signals.lock();
        self.receiver = watch::channel(()).1;
        if topics.get(&self.topic).is_some_and(watch::Sender::is_closed) {
            topics.remove(&self.topic);
        }
    }
}
