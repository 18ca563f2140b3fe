//! Pushes a run's changes to its pages, as server-sent events.

use std::collections::BTreeMap;
use std::time::Duration;

use axum::extract::Path;
use axum::http::HeaderMap;
use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use futures_util::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use tokio::time::sleep;
use weir_shared::ids::{NodeId, RunId};
use weir_shared::run::Attempt;
use weir_shared::status::Status;

use super::jobs::attempts_made;
use crate::operations::Result;
use crate::web::{Query, Visit, show};

/// Changes gather for this long after each message.
const PACE: Duration = Duration::from_millis(50);
/// A stream ends after this, so that its page reconnects and the user's rights are checked again.
const LONGEST_STREAM: Duration = Duration::from_secs(60);

#[derive(Deserialize)]
pub struct After {
    /// The number of the last event already seen. With 0, the first message has every node that has had its turn.
    after: i32,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Message {
    looks: BTreeMap<NodeId, Look>,
    last_event: i32,
    has_ended: bool,
}

/// As `js/graph.js` takes it.
#[derive(Serialize)]
struct Look {
    icon: &'static str,
    tone: &'static str,
    words: String,
    note: String,
    attempts: usize,
}

fn look(attempts: &[Attempt]) -> Option<Look> {
    let last = attempts.last()?;
    let ((icon, tone), words) = (show::look(last.status), show::words(last.status));
    let note = match (last.status, last.started_at.zip(last.ended_at)) {
        (Status::Succeeded, Some((start, end))) => show::duration(end.duration_since(start)),
        _ => words.clone(),
    };
    Some(Look { icon, tone, words, note, attempts: attempts_made(attempts) })
}

pub async fn stream(
    visit: Visit,
    Path(id): Path<RunId>,
    headers: HeaderMap,
    Query(After { after }): Query<After>,
) -> Result<impl IntoResponse> {
    let resumed = headers.get("last-event-id").and_then(|id| id.to_str().ok()?.parse().ok());
    let watched = visit.operations.watch(&visit.user, id).await?;
    // An error ends the stream, and the page resumes it.
    let messages = stream::unfold(Some((watched, resumed.unwrap_or(after), Duration::ZERO)), |state| async {
        let (watched, after, pause) = state?;
        sleep(pause).await;
        let changes = watched.changes(after).await.ok()?;
        let looks = changes.attempts.iter().filter_map(|(node, attempts)| Some((*node, look(attempts)?))).collect();
        let event = Event::default().id(changes.last_event.to_string()).retry(PACE * 10);
        let event = event.json_data(Message { looks, last_event: changes.last_event, has_ended: changes.has_ended });
        Some((event, (!changes.has_ended).then_some((watched, changes.last_event, PACE))))
    });
    Ok(Sse::new(messages.take_until(sleep(LONGEST_STREAM))).keep_alive(KeepAlive::default()))
}
