//! Questions about runs that only the Ajax API asks.

use sqlx::{PgExecutor, PgPool, Postgres, Result, Transaction};
use weir_shared::ids::RunId;

/// All that is read in it is of one moment.
pub async fn snapshot(db: &PgPool) -> Result<Transaction<'static, Postgres>> {
    db.begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").await
}

/// Oldest first.
pub async fn unfinished(
    db: impl PgExecutor<'_>,
    project_id: i32,
    flow: &str,
    with_backlog: bool,
) -> Result<Vec<RunId>> {
    let ids = sqlx::query_scalar(
        "SELECT id FROM runs WHERE project_id = $1 AND flow = $2 AND ended_at IS NULL AND ($3 OR NOT is_backlog)",
    );
    let ids = ids.bind(project_id).bind(flow).bind(with_backlog).fetch_all(db).await?;
    // Here, because an order in the query tempts the planner to walk all of the flow's runs.
    let mut ids: Vec<RunId> = ids.into_iter().map(RunId).collect();
    ids.sort_unstable();
    Ok(ids)
}

/// When each job, and the run itself, last changed, in milliseconds.
///
/// Events bear the times of several clocks, and may share one. Each is therefore put at least a millisecond after the
/// one before it, so that a client which asks for what is later than the last time that it saw misses nothing.
pub async fn updates(db: impl PgExecutor<'_>, run: RunId) -> Result<Vec<(Option<String>, i64)>> {
    let updates = sqlx::query_as(
        "SELECT job, max(rising) FROM (
             SELECT job, number + max(floor(date_part('epoch', at) * 1000)::bigint - number) OVER (ORDER BY number) AS rising
             FROM events WHERE run_id = $1
         ) AS changes GROUP BY job",
    );
    updates.bind(run.0).fetch_all(db).await
}
