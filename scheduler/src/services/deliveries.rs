//! Sends what is in the outbox. Each endpoint has a task of its own, so a dead one holds up only its own deliveries.
//!
//! A delivery stays pending until its try is recorded, so the next leader repeats one that was under way.

use std::collections::HashSet;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use serde::de::DeserializeOwned;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::sleep;
use weir_shared::alert::DeliveryState;

use super::feed::promptly;
use crate::alerts::wording::clip;
use crate::alerts::{Failure, Payload, Sent, pause_after};
use crate::operations::Operations;
use crate::signals::Topic;
use crate::store;
use crate::store::deliveries::Due;
use crate::vault::Place;

const MOST_ENDPOINTS_AT_ONCE: usize = 256;
/// The tasks share this many of the pool's connections, and leave the rest to users.
const MOST_QUERIES_AT_ONCE: usize = 2;
/// For a signal that was lost.
const LOOK_EVERY: Duration = Duration::from_secs(10);

pub async fn run(operations: &Arc<Operations>) -> Result<Infallible> {
    let mut added = operations.signals.subscribe(Topic::Deliveries);
    let (mut tasks, mut busy) = (JoinSet::new(), HashSet::new());
    let turns = Arc::new(Semaphore::new(MOST_QUERIES_AT_ONCE));
    loop {
        let mut wait = LOOK_EVERY;
        for (endpoint, until_due) in promptly(store::deliveries::endpoints(&operations.db)).await? {
            if !until_due.is_zero() {
                wait = wait.min(until_due);
            } else if busy.len() < MOST_ENDPOINTS_AT_ONCE && busy.insert(endpoint.clone()) {
                tasks.spawn(serve(operations.clone(), turns.clone(), endpoint));
            }
        }
        tokio::select! {
            Some(served) = tasks.join_next() => { busy.remove(&served??); }
            () = added.raised() => {}
            () = sleep(wait) => {}
        }
        while let Some(served) = tasks.try_join_next() {
            busy.remove(&served??);
        }
    }
}

async fn in_turn<T>(turns: &Semaphore, query: impl Future<Output = sqlx::Result<T>>) -> sqlx::Result<T> {
    let _turn = turns.acquire().await;
    promptly(query).await
}

/// Sends all that is due for one endpoint, and returns its name.
async fn serve(operations: Arc<Operations>, turns: Arc<Semaphore>, endpoint: String) -> Result<String> {
    while let Some(due) = in_turn(&turns, store::deliveries::next_due(&operations.db, &endpoint)).await? {
        let (state, detail, pause) = match (send(&operations, &turns, &due).await?, pause_after(due.tries + 1)) {
            (Ok(answer), _) => (DeliveryState::Delivered, answer, None),
            (Err(Failure::Passing(cause)), pause @ Some(_)) => (DeliveryState::Pending, cause, pause),
            (Err(Failure::Passing(cause) | Failure::Final(cause)), _) => (DeliveryState::Failed, cause, None),
        };
        let detail = clip(&detail.replace(char::is_control, " "), 500);
        if state == DeliveryState::Failed {
            tracing::warn!("delivery {} to {:?} has failed: {detail}", due.id, due.recipient);
        }
        in_turn(&turns, store::deliveries::tried(&operations.db, due.id, state, &detail, pause)).await?;
    }
    Ok(endpoint)
}

async fn send(operations: &Operations, turns: &Semaphore, due: &Due) -> Result<Sent> {
    let courier = &operations.courier;
    let unreadable = || Err(Failure::Final("what it was to send cannot be read".into()));
    Ok(match read(operations, Place::Delivery { key: &due.key }, &due.payload).await? {
        Some(Payload::Mail { to, everyone, alert }) => courier.mail(&to, &everyone, &alert).await,
        Some(Payload::Webhook { id, alert }) => {
            let Some(webhook) = in_turn(turns, store::webhooks::rows(&operations.db, Some(id))).await?.pop() else {
                return Ok(Err(Failure::Final(format!("webhook {id} has been removed"))));
            };
            match read(operations, webhook.place(), &webhook.target).await? {
                Some(target) => courier.webhook(target, &alert).await,
                None => unreadable(),
            }
        }
        Some(Payload::Callback(Ok(callback))) => courier.callback(callback).await,
        Some(Payload::Callback(Err(fault))) => Err(Failure::Final(fault)),
        None => unreadable(),
    })
}

async fn read<T: DeserializeOwned>(operations: &Operations, place: Place<'_>, stored: &[u8]) -> Result<Option<T>> {
    Ok(operations.decrypt(place, stored).await?.and_then(|json| serde_json::from_slice(&json).ok()))
}
