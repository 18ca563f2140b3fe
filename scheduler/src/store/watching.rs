//! What the pages of runs and flows read, beyond the tables' own files.

use sqlx::{PgExecutor, Result};
use weir_shared::ids::{NodeId, RunId};
use weir_shared::run::Attempt;

use super::values::{Time, status, timestamp};

/// The number of a run's latest event, and whether the run has ended.
pub async fn head(db: impl PgExecutor<'_>, run: RunId) -> Result<Option<(i32, bool)>> {
    sqlx::query_as("SELECT last_event, ended_at IS NOT NULL FROM runs WHERE id = $1")
        .bind(run.0)
        .fetch_optional(db)
        .await
}

/// For each of `wanted` in turn, the number, status, start and end of its last attempt.
pub async fn last_attempts(db: impl PgExecutor<'_>, wanted: &[(RunId, NodeId)]) -> Result<Vec<Attempt>> {
    let (runs, nodes): (Vec<i64>, Vec<i32>) = wanted.iter().map(|(run, node)| (run.0, node.0 as i32)).unzip();
    let rows = sqlx::query_as::<_, (i32, String, Option<Time>, Option<Time>)>(
        "SELECT coalesce(attempt, 0), coalesce(status, 'READY'), started_at, ended_at
         FROM unnest($1, $2) WITH ORDINALITY AS wanted (run, node, place)
         LEFT JOIN LATERAL (
             SELECT * FROM attempts WHERE run_id = wanted.run AND node = wanted.node ORDER BY attempt DESC LIMIT 1
         ) AS last ON true
         ORDER BY place",
    );
    let attempt = |(number, name, start, end): (i32, String, _, _)| {
        let (started_at, ended_at) = (timestamp(start), timestamp(end));
        Ok(Attempt { number: number as u32, status: status(&name)?, started_at, ended_at, ..Attempt::default() })
    };
    rows.bind(runs).bind(nodes).fetch_all(db).await?.into_iter().map(attempt).collect()
}
