//! The latest few runs of each of many projects or flows, and what a job did in each of many runs.

use sqlx::{FromRow, PgExecutor, Result};
use weir_shared::api::RunView;
use weir_shared::ids::{NodeId, RunId};
use weir_shared::status::Status;

use super::values::{Time, status};

#[derive(Clone, Copy, FromRow)]
pub struct Glance {
    /// The position in the list that was asked for.
    pub place: i32,
    pub run: i64,
    #[sqlx(try_from = "String")]
    status: StoredStatus,
    pub started_at: Option<Time>,
    pub ended_at: Option<Time>,
}

#[derive(Clone, Copy)]
struct StoredStatus(Status);

impl TryFrom<String> for StoredStatus {
    type Error = sqlx::Error;

    fn try_from(name: String) -> Result<Self> {
        status(&name).map(Self)
    }
}

impl Glance {
    pub fn status(&self) -> Status {
        self.status.0
    }
}

/// Oldest first.
pub async fn of_projects(db: impl PgExecutor<'_>, projects: &[i32], most: u32) -> Result<Vec<Glance>> {
    // With `=`, here and below, the planner may walk all runs by id in search of a quiet project's.
    let rows = sqlx::query_as(
        "SELECT place::integer - 1 AS place, latest.* FROM unnest($1) WITH ORDINALITY AS wanted (project, place), LATERAL (
             SELECT id AS run, status, started_at, ended_at FROM runs WHERE project_id BETWEEN project AND project
             ORDER BY project_id DESC, id DESC LIMIT $2
         ) AS latest ORDER BY run",
    );
    rows.bind(projects).bind(i64::from(most)).persistent(false).fetch_all(db).await
}

/// Oldest first.
pub async fn of_flows(db: impl PgExecutor<'_>, project: i32, flows: &[String], most: u32) -> Result<Vec<Glance>> {
    let rows = sqlx::query_as(
        "SELECT place::integer - 1 AS place, latest.* FROM unnest($2) WITH ORDINALITY AS wanted (name, place), LATERAL (
             SELECT id AS run, status, started_at, ended_at FROM runs WHERE project_id = $1 AND flow BETWEEN name AND name
             ORDER BY flow DESC, id DESC LIMIT $3
         ) AS latest ORDER BY run",
    );
    rows.bind(project).bind(flows).bind(i64::from(most)).persistent(false).fetch_all(db).await
}

/// For each run, the last few runs of its flow that succeeded before it. Oldest first.
pub async fn good_before(db: impl PgExecutor<'_>, runs: &[&RunView], most: u32) -> Result<Vec<Glance>> {
    let rows = sqlx::query_as(
        "SELECT place::integer - 1 AS place, good.* FROM unnest($1, $2, $3) WITH ORDINALITY AS wanted (project, name, later, place),
         LATERAL (
             SELECT id AS run, status, started_at, ended_at FROM runs
             WHERE status = 'SUCCEEDED' AND project_id = project AND flow BETWEEN name AND name AND id < later
             ORDER BY flow DESC, id DESC LIMIT $4
         ) AS good ORDER BY run",
    );
    let rows = rows.bind(Vec::from_iter(runs.iter().map(|run| run.project_id)));
    let rows = rows.bind(Vec::from_iter(runs.iter().map(|run| run.flow.as_str())));
    rows.bind(Vec::from_iter(runs.iter().map(|run| run.id.0)))
        .bind(i64::from(most))
        .persistent(false)
        .fetch_all(db)
        .await
}

#[derive(FromRow)]
pub struct JobGlance {
    #[sqlx(flatten)]
    pub last: Glance,
    pub attempts: i32,
    pub reason: Option<String>,
}

/// The last attempt of each node that has one, in the order given.
pub async fn of_nodes(db: impl PgExecutor<'_>, nodes: &[(RunId, NodeId)]) -> Result<Vec<JobGlance>> {
    let rows = sqlx::query_as(
        "SELECT place::integer - 1 AS place, run, last.* FROM unnest($1, $2) WITH ORDINALITY AS wanted (run, position, place), LATERAL (
             SELECT status, started_at, ended_at, reason, (count(worker_id) OVER ())::integer AS attempts FROM attempts
             WHERE run_id = run AND node = position ORDER BY attempt DESC LIMIT 1
         ) AS last ORDER BY place",
    );
    let (runs, nodes): (Vec<i64>, Vec<i32>) = nodes.iter().map(|(run, node)| (run.0, node.0 as i32)).unzip();
    rows.bind(runs).bind(nodes).fetch_all(db).await
}
