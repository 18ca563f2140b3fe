//! Changes that wait for their place in the feed. Triggers add new runs and the states of workers.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sqlx::{PgExecutor, Result};
use weir_shared::feed::WorkerChange;
use weir_shared::occurrence::Occurrence;

use super::CHANNEL;
use super::values::to_json;
use crate::signals::Topic;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Body {
    Flow(Occurrence),
    Worker(Timestamp, WorkerChange),
}

/// Call this in the transaction that causes them.
pub async fn add(db: impl PgExecutor<'_>, occurrences: &[Occurrence]) -> Result<()> {
    let bodies: Vec<Vec<u8>> = occurrences.iter().map(|occurrence| to_json(&Body::Flow(occurrence.clone()))).collect();
    let added =
        sqlx::query("WITH added AS (INSERT INTO occurrences (body) SELECT * FROM unnest($1)) SELECT pg_notify($2, $3)");
    added.bind(bodies).bind(CHANNEL).bind(Topic::Unsequenced.payload()).execute(db).await.map(drop)
}
