//! The leader's inbox.

use sqlx::{PgExecutor, Result};
use weir_shared::ids::RunId;

use super::values::{from_json, to_json};
use crate::engine::{Answer, Request, RequestId};

pub async fn add(db: impl PgExecutor<'_>, run: Option<RunId>, request: &Request) -> Result<RequestId> {
    let added = sqlx::query_scalar("INSERT INTO requests (run_id, request) VALUES ($1, $2) RETURNING id");
    added.bind(run.map(|run| run.0)).bind(to_json(request)).fetch_one(db).await.map(RequestId)
}

/// In order. One that cannot be read comes as its error.
pub async fn unanswered(db: impl PgExecutor<'_>) -> Result<Vec<(RequestId, Option<RunId>, Result<Request>)>> {
    let rows = sqlx::query_as("SELECT id, run_id, request FROM requests WHERE answered_at IS NULL ORDER BY id");
    let rows: Vec<(i64, Option<i64>, Vec<u8>)> = rows.fetch_all(db).await?;
    Ok(rows.into_iter().map(|(id, run, request)| (RequestId(id), run.map(RunId), from_json(&request))).collect())
}

/// Also drops answers that nobody came back for.
pub async fn answer(db: impl PgExecutor<'_>, id: RequestId, answer: &Answer) -> Result<()> {
    let answered = sqlx::query(
        "WITH stale AS (DELETE FROM requests WHERE answered_at < now() - interval '1 hour')
         UPDATE requests SET answered_at = now(), answer = $2 WHERE id = $1",
    );
    answered.bind(id.0).bind(to_json(answer)).execute(db).await.map(drop)
}

pub async fn take_answer(db: impl PgExecutor<'_>, id: RequestId) -> Result<Option<Answer>> {
    let taken = sqlx::query_scalar("DELETE FROM requests WHERE id = $1 AND answered_at IS NOT NULL RETURNING answer");
    taken.bind(id.0).fetch_optional(db).await?.map(|answer: Vec<u8>| from_json(&answer)).transpose()
}
