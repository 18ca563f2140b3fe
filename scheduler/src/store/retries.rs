//! Failed runs whose flows want another. A row is added with the run's end, and goes once the retry is stored.

use sqlx::{PgExecutor, Result};
use weir_shared::ids::RunId;

use super::values::text;

pub async fn add(db: impl PgExecutor<'_>, run: RunId) -> Result<()> {
    sqlx::query("INSERT INTO retries (run_id) VALUES ($1)").bind(run.0).execute(db).await.map(drop)
}

pub async fn all(db: impl PgExecutor<'_>) -> Result<Vec<RunId>> {
    Ok(sqlx::query_scalar("SELECT run_id FROM retries ORDER BY run_id")
        .fetch_all(db)
        .await?
        .into_iter()
        .map(RunId)
        .collect())
}

/// A `refusal` is added to the run's reason.
pub async fn remove(db: impl PgExecutor<'_>, run: RunId, refusal: Option<&str>) -> Result<()> {
    let removed = sqlx::query(
        "WITH removed AS (DELETE FROM retries WHERE run_id = $1 RETURNING run_id)
         UPDATE runs SET reason = concat(reason, '; it was not retried: ', $2::text)
         FROM removed WHERE id = run_id AND $2 IS NOT NULL",
    );
    removed.bind(run.0).bind(refusal.map(text)).execute(db).await.map(drop)
}
