//! Puts every change in the feed, and publishes the feed to the broker. Both run beside the leader, and it never waits
//! for either.

use std::convert::Infallible;
use std::time::Duration;

use anyhow::{Result, ensure};
use tokio::time::{sleep, timeout};
use uuid::Uuid;
use weir_broker::{Broker, Publication};
use weir_shared::feed::CloudEvent;

use crate::operations::Operations;
use crate::signals::Topic;
use crate::store;
use crate::store::feed::{Entry, Reader};

/// Changes gather for this long, so that a busy site makes a few large batches.
const GATHER: Duration = Duration::from_millis(100);
const MOST_SEQUENCED: i64 = 10_000;
const MOST_READ: i64 = 1_000;
/// For a signal that was lost.
const LOOK_EVERY: Duration = Duration::from_secs(5);
/// A connection that has been cut without a word is given up after this.
const DATABASE_WAIT: Duration = Duration::from_secs(30);

pub(super) async fn promptly<T, E: From<std::io::Error>>(query: impl Future<Output = Result<T, E>>) -> Result<T, E> {
    within(DATABASE_WAIT, query).await
}

pub(super) async fn within<T, E: From<std::io::Error>>(
    wait: Duration,
    query: impl Future<Output = Result<T, E>>,
) -> Result<T, E> {
    let late = |_| std::io::Error::new(std::io::ErrorKind::TimedOut, "Postgres does not answer");
    timeout(wait, query).await.map_err(late)?
}

pub async fn sequence(operations: &Operations) -> Result<Infallible> {
    let mut changes = operations.signals.subscribe(Topic::Unsequenced);
    loop {
        changes.take();
        let taken = promptly(store::feed::extend(&operations.db, MOST_SEQUENCED)).await?;
        if taken > 0 {
            operations.signals.raise(Topic::Feed);
        }
        if taken < MOST_SEQUENCED {
            let _ = timeout(LOOK_EVERY, changes.raised()).await;
            sleep(GATHER).await;
        }
    }
}

/// The next part of the feed for one of its readers.
pub(super) struct Stretch {
    pub source: Uuid,
    pub entries: Vec<Entry>,
    /// Where the reader stands once it has dealt with them.
    pub last: i64,
}

/// `None` if nothing has come for a while.
pub(super) async fn next_stretch(operations: &Operations, reader: Reader) -> Result<Option<Stretch>> {
    let mut grown = operations.signals.subscribe(Topic::Feed);
    let mut state = promptly(store::feed::state(&operations.db)).await?;
    if state.head == state.place_of(reader) && timeout(LOOK_EVERY, grown.raised()).await.is_ok() {
        state = promptly(store::feed::state(&operations.db)).await?;
    }
    let after = state.place_of(reader);
    let last = state.head.min(after + MOST_READ);
    if last == after {
        return Ok(None);
    }
    let entries = promptly(store::feed::between(&operations.db, after, last)).await?;
    Ok(Some(Stretch { source: state.source, entries, last }))
}

/// It always starts from the last confirmed position, so first deliveries are in order even if two leaders overlap.
pub async fn publish(operations: &Operations, broker: &Broker) -> Result<Infallible> {
    let Some(publisher) = broker.publisher().await? else { return std::future::pending().await };
    loop {
        ensure!(publisher.is_connected(), "the connection to the broker has closed");
        let Some(Stretch { source, entries, last }) = next_stretch(operations, Reader::Publisher).await? else {
            continue;
        };
        let publication = |entry: Entry| {
            let event = CloudEvent::new(source, entry.position, entry.at, entry.change);
            Ok(Publication { routing_key: event.data.routing_key(), body: serde_json::to_vec(&event)?, id: event.id })
        };
        publisher.publish(&entries.into_iter().map(publication).collect::<Result<Vec<_>>>()?).await?;
        promptly(store::feed::advance(&operations.db, Reader::Publisher, last)).await?;
    }
}
