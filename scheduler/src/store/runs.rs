//! Runs.

use jiff::Timestamp;
use sqlx::types::Json;
use sqlx::{FromRow, PgExecutor, Result, Type};

use weir_shared::access::AuditKind;
use weir_shared::ids::{RunId, WorkerId};
use weir_shared::message::DirectoryName;
use weir_shared::properties::Values;
use weir_shared::run::{Concurrency, JobCounts, Progress, RunSpec, Source};
use weir_shared::status::Status;

use super::values::{Time, from_json, status, text, timestamp, to_json};
use crate::engine::{Home, Request, RunChange};

pub struct NewRun<'a> {
    pub flow: &'a str,
    pub spec: &'a RunSpec,
    pub jobs: u32,
    pub home: Home,
    /// For the first line of its log.
    pub detail: String,
    pub now: Timestamp,
    /// Set if a user asked for this very run, which puts it in the audit log.
    pub by_hand: Option<ByHand<'a>>,
}

#[derive(Clone, Copy, Default)]
pub struct ByHand<'a> {
    /// The caller's idempotency key, and the hash of what was asked with it.
    pub request: Option<(&'a str, [u8; 32])>,
}

/// Stores the run, its first event, and the request that brings it to the leader. It finds no row if the project has
/// been deleted.
pub async fn add(db: impl PgExecutor<'_>, run: NewRun<'_>) -> Result<RunId> {
    let (request_key, request_hash) = run.by_hand.and_then(|by_hand| by_hand.request).unzip();
    let mut shown = run.spec.options.clone();
    shown.mask();
    let params: Values = shown.params.iter().map(|(key, value)| (text(key), text(value))).collect();
    sqlx::query_scalar(
        "WITH run AS (
             INSERT INTO runs (project_id, version, flow, spec, submitted_by, submitted_at, logical_time, zone, rerun_of,
                               job_counts, worker_id, directory, has_files, params, schedule_id, backfill_id, is_backlog, is_exclusive,
                               request_key, request_hash)
             SELECT $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $16, $17, $18, $19, $20, $22, $23
             WHERE $24 OR EXISTS (SELECT FROM projects WHERE id = $1 AND deleted_at IS NULL FOR KEY SHARE)
             RETURNING id, status
         ), audited AS (
             INSERT INTO audit (actor, project_id, kind, message)
             SELECT $5, $1, $21, format('run %s of `%s`: %s', id, $3, $14) FROM run WHERE $21::text IS NOT NULL
         ), event AS (
             INSERT INTO events (run_id, number, at, status, detail) SELECT id, 1, $6, status, $14 FROM run
         )
         INSERT INTO requests (run_id, request) SELECT id, $15 FROM run RETURNING run_id",
    )
    .bind(run.spec.version.project_id)
    .bind(run.spec.version.version)
    .bind(run.flow)
    .bind(to_json(run.spec))
    .bind(&*run.spec.submitted_by)
    .bind(Time(run.now))
    .bind(Time(run.spec.time))
    .bind(&*run.spec.zone)
    .bind(run.spec.rerun_of.map(|run| run.0))
    .bind(Json(JobCounts::from([(Status::Ready, run.jobs)])))
    .bind(run.home.worker.map(|worker| worker.0))
    .bind(run.home.directory.map(|directory| directory.0))
    .bind(run.home.has_files)
    .bind(text(&run.detail))
    .bind(to_json(&Request::Admit))
    .bind(Json(params))
    .bind(run.spec.schedule.map(|id| id.0))
    .bind(run.spec.backfill.map(|id| id.0))
    .bind(run.spec.is_backlog)
    .bind(run.spec.options.concurrency != Concurrency::Ignore)
    .bind(run.by_hand.map(|_| AuditKind::Run.to_string()))
    .bind(request_key)
    .bind(request_hash)
// A deletion waits for the schedule's or the backfill's row instead, and the other order would deadlock.
.bind(run.by_hand.is_none() && (run.spec.source == Source::Schedule || run.spec.backfill.is_some()))
    .fetch_one(db)
    .await
    .map(RunId)
}

/// The run that this user started with this idempotency key, and the hash of what they asked.
pub async fn by_request_key(db: impl PgExecutor<'_>, user: &str, key: &str) -> Result<Option<(RunId, [u8; 32])>> {
    let found = sqlx::query_as("SELECT id, request_hash FROM runs WHERE submitted_by = $1 AND request_key = $2");
    Ok(found.bind(user).bind(key).fetch_optional(db).await?.map(|(id, hash)| (RunId(id), hash)))
}

pub async fn rerun_of(db: impl PgExecutor<'_>, id: RunId) -> Result<Option<RunId>> {
    Ok(sqlx::query_scalar("SELECT id FROM runs WHERE rerun_of = $1").bind(id.0).fetch_optional(db).await?.map(RunId))
}

pub async fn unfinished(db: impl PgExecutor<'_>) -> Result<Vec<RunId>> {
    let ids = sqlx::query_scalar("SELECT id FROM runs WHERE ended_at IS NULL").fetch_all(db).await?;
    let mut ids: Vec<RunId> = ids.into_iter().map(RunId).collect();
    ids.sort_unstable();
    Ok(ids)
}

/// Of a flow's latest 10,000 runs: how many have ended since then, and how many of those did not succeed.
pub async fn ended_since(db: impl PgExecutor<'_>, project_id: i32, flow: &str, since: Timestamp) -> Result<(i64, i64)> {
    let counted = sqlx::query_as(
        "SELECT count(*), count(*) FILTER (WHERE status <> 'SUCCEEDED') FROM (
             SELECT status, ended_at FROM runs WHERE project_id = $1 AND flow = $2 ORDER BY id DESC LIMIT 10000
         ) AS latest WHERE ended_at >= $3",
    );
    counted.bind(project_id).bind(flow).bind(Time(since)).fetch_one(db).await
}

/// All that is needed to carry a run on.
#[derive(FromRow)]
pub struct RunRow {
    id: i64,
    pub project_id: i32,
    pub version: i32,
    pub flow: String,
    spec: Vec<u8>,
    status: String,
    reason: Option<String>,
    started_at: Option<Time>,
    ended_at: Option<Time>,
    pub last_event: i32,
    worker_id: Option<i32>,
    directory: Option<String>,
    has_files: bool,
    files_kept_until: Option<Time>,
    pub proxy_users: Vec<String>,
}

impl RunRow {
    pub fn id(&self) -> RunId {
        RunId(self.id)
    }

    pub fn has_ended(&self) -> bool {
        self.ended_at.is_some()
    }

    pub fn spec(&self) -> Result<RunSpec> {
        from_json(&self.spec)
    }

    pub fn progress(&self) -> Result<Progress> {
        let (started_at, ended_at) = (timestamp(self.started_at), timestamp(self.ended_at));
        Ok(Progress { status: status(&self.status)?, started_at, ended_at, reason: self.reason.clone() })
    }

    pub fn home(&self) -> Home {
        let (worker, directory) = (self.worker_id.map(WorkerId), self.directory.clone().map(DirectoryName));
        Home { worker, directory, has_files: self.has_files }
    }

    pub fn files_kept_until(&self) -> Option<Timestamp> {
        timestamp(self.files_kept_until)
    }
}

pub async fn rows(db: impl PgExecutor<'_>, ids: &[RunId]) -> Result<Vec<RunRow>> {
    let rows = sqlx::query_as(
        "SELECT runs.id, project_id, version, flow, spec, status, reason, started_at, ended_at, last_event, worker_id,
                directory, has_files, files_kept_until, (SELECT proxy_users FROM projects WHERE id = project_id)
         FROM runs WHERE runs.id = ANY ($1) ORDER BY runs.id",
    );
    rows.bind(ids.iter().map(|id| id.0).collect::<Vec<_>>()).fetch_all(db).await
}

pub async fn save_spec(db: impl PgExecutor<'_>, id: RunId, spec: &RunSpec) -> Result<()> {
    sqlx::query("UPDATE runs SET spec = $2 WHERE id = $1").bind(id.0).bind(to_json(spec)).execute(db).await.map(drop)
}

/// Records that their workers no longer keep these directories.
pub async fn forget_directories(db: impl PgExecutor<'_>, gone: &[(WorkerId, DirectoryName)]) -> Result<()> {
    let (workers, names): (Vec<i32>, Vec<String>) = gone.iter().map(|(worker, name)| (worker.0, text(&name.0))).unzip();
    let forgotten = sqlx::query(
        "UPDATE runs SET files_kept_until = NULL FROM unnest($1, $2) AS gone (worker, name)
         WHERE directory = gone.name AND worker_id = gone.worker AND files_kept_until IS NOT NULL",
    );
    forgotten.bind(workers).bind(names).execute(db).await.map(drop)
}

/// Ends a run whose rows cannot be read or written, so that it holds no other run up.
pub async fn fail_directly(db: impl PgExecutor<'_>, id: RunId, reason: &str) -> Result<()> {
    let failed = sqlx::query(
        "WITH run AS (
             UPDATE runs SET status = 'FAILED', reason = $2, ended_at = now(), job_counts = '{}', last_event = last_event + 1
             WHERE id = $1 RETURNING last_event, status
         ), attempt AS (
             UPDATE attempts SET status = 'FAILED', reason = $2, ended_at = now() WHERE run_id = $1 AND ended_at IS NULL
         )
         INSERT INTO events (run_id, number, at, status, detail) SELECT $1, last_event, now(), status, $2 FROM run",
    );
    failed.bind(id.0).bind(text(reason)).execute(db).await.map(drop)
}

/// The fields of `run_change`, in order.
#[derive(Type)]
#[sqlx(type_name = "run_change")]
pub(super) struct ChangeRow {
    id: i64,
    status: String,
    reason: Option<String>,
    job_counts: Json<JobCounts>,
    started_at: Option<Time>,
    ended_at: Option<Time>,
    last_event: i32,
    worker_id: Option<i32>,
    directory: Option<String>,
    has_files: bool,
    files_kept_until: Option<Time>,
}

impl ChangeRow {
    pub fn new(change: &RunChange) -> Self {
        Self {
            id: change.id.0,
            status: change.progress.status.to_string(),
            reason: change.progress.reason.as_deref().map(text),
            job_counts: Json(change.job_counts.clone()),
            started_at: change.progress.started_at.map(Time),
            ended_at: change.progress.ended_at.map(Time),
            last_event: change.last_event,
            worker_id: change.home.worker.map(|worker| worker.0),
            directory: change.home.directory.clone().map(|directory| directory.0),
            has_files: change.home.has_files,
            files_kept_until: change.files_kept_until.map(Time),
        }
    }
}
