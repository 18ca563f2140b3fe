//! What has happened on the site since some time. `projects` limits each answer, and `None` means all.

use jiff::{SignedDuration, Timestamp};
use sqlx::{FromRow, PgExecutor, Result};
use weir_shared::occurrence::Occurrence;
use weir_shared::status::Status;

use super::occurrences::Body;
use super::values::{Time, from_json, status};

/// A schedule that fires every second and is paused must not make the page slow.
const MOST_FIRINGS: i64 = 5_000;

/// For each `step` from `since`: how many runs succeeded in it, and how many ended otherwise.
pub async fn endings(
    db: impl PgExecutor<'_>,
    projects: Option<&[i32]>,
    since: Timestamp,
    step: SignedDuration,
) -> Result<Vec<(i64, i64)>> {
    let rows = sqlx::query_as(
        "SELECT good, bad FROM generate_series($2, now(), $3 * interval '1 second') AS start, LATERAL (
             SELECT count(*) FILTER (WHERE status = 'SUCCEEDED') AS good, count(*) FILTER (WHERE status <> 'SUCCEEDED') AS bad
             FROM runs WHERE ended_at >= start AND ended_at < start + $3 * interval '1 second'
                 AND ($1::integer[] IS NULL OR project_id = ANY ($1))
         ) AS counts ORDER BY start",
    );
    rows.bind(projects).bind(Time(since)).bind(step.as_secs()).persistent(false).fetch_all(db).await
}

#[derive(FromRow)]
pub struct FailureRow {
    pub id: i64,
    pub project_id: i32,
    pub project: String,
    pub flow: String,
    pub version: i32,
    status: String,
    pub reason: Option<String>,
    pub at: Time,
    pub logical_time: Time,
    pub zone: String,
    pub cancelled_jobs: i32,
    pub continued_by: Option<i64>,
    /// A later run for the same logical time that succeeded.
    pub fixed_by: Option<i64>,
    /// These are of the first job that failed for good, else the first that was killed.
    pub node: Option<i32>,
    pub job_reason: Option<String>,
    pub exit_code: Option<i32>,
    pub log_tail: Option<Vec<u8>>,
}

impl FailureRow {
    pub fn status(&self) -> Result<Status> {
        status(&self.status)
    }
}

/// Runs that failed or were killed, or are failing, paused or not. Newest first, with those that make up for the past last.
pub async fn failures(
    db: impl PgExecutor<'_>,
    projects: Option<&[i32]>,
    since: Timestamp,
    most: u32,
) -> Result<Vec<FailureRow>> {
    let rows = sqlx::query_as(
        "SELECT runs.id, project_id, (SELECT name FROM projects WHERE projects.id = project_id) AS project, flow, version,
                runs.status, runs.reason, coalesce(job.ended_at, runs.ended_at, submitted_at) AS at, logical_time, zone,
                coalesce((job_counts ->> 'CANCELLED')::integer, 0) AS cancelled_jobs,
                (SELECT later.id FROM runs later WHERE later.rerun_of = runs.id) AS continued_by,
                (SELECT min(later.id) FILTER (WHERE later.status = 'SUCCEEDED' AND later.id > runs.id) FROM runs later
                 WHERE (later.project_id, later.flow, later.logical_time) = (runs.project_id, runs.flow, runs.logical_time)
                ) AS fixed_by,
                node, CASE WHEN job.status = 'FAILED' THEN job.reason END AS job_reason, exit_code, log_tail
         FROM ((SELECT * FROM runs WHERE status IN ('FAILED', 'KILLED', 'FAILED_FINISHING')
                    AND (ended_at IS NULL OR ended_at >= $2) AND ($1::integer[] IS NULL OR project_id = ANY ($1))
                ORDER BY id DESC LIMIT $3)
               UNION ALL
               (SELECT * FROM runs WHERE ended_at IS NULL AND status = 'PAUSED' AND job_counts ? 'FAILED'
                    AND ($1::integer[] IS NULL OR project_id = ANY ($1)))
               ORDER BY id DESC LIMIT $3) AS runs
         LEFT JOIN LATERAL (
             SELECT * FROM attempts this WHERE run_id = runs.id AND status IN ('FAILED', 'KILLED')
                 AND NOT EXISTS (SELECT FROM attempts WHERE run_id = runs.id AND node = this.node AND attempt > this.attempt)
             ORDER BY worker_id IS NULL, status, ended_at LIMIT 1
         ) AS job ON true
         ORDER BY is_backlog, runs.id DESC",
    );
    rows.bind(projects).bind(Time(since)).bind(i64::from(most)).persistent(false).fetch_all(db).await
}

/// Of all time, newest first.
pub async fn missed_slas(db: impl PgExecutor<'_>, projects: Option<&[i32]>, most: u32) -> Result<Vec<Occurrence>> {
    // Not read as JSON, since Postgres refuses a NUL in it. The project is the body's first field.
    let bodies = sqlx::query_scalar(
        r#"SELECT body FROM feed WHERE is_missed_sla(body)
               AND ($1::integer[] IS NULL OR substring(encode(body, 'escape') FROM '"project_id":(\d+)')::integer = ANY ($1))
           ORDER BY position DESC LIMIT $2"#,
    );
    let bodies: Vec<Vec<u8>> = bodies.bind(projects).bind(i64::from(most)).persistent(false).fetch_all(db).await?;
    let occurrence = |body| if let Body::Flow(occurrence) = body { Some(occurrence) } else { None };
    bodies.iter().filter_map(|body| from_json(body).map(occurrence).transpose()).collect()
}

/// The firings of one schedule that made no run for one reason, and that no run has made up for.
#[derive(FromRow)]
pub struct Unstarted {
    pub schedule_id: i32,
    pub project_id: i32,
    pub project: String,
    pub flow: String,
    pub outcome: String,
    pub reason: Option<String>,
    pub count: i64,
    pub last: Time,
}

pub async fn unstarted(db: impl PgExecutor<'_>, projects: Option<&[i32]>, since: Timestamp) -> Result<Vec<Unstarted>> {
    let rows = sqlx::query_as(
        "SELECT schedule_id, project_id, (SELECT name FROM projects WHERE projects.id = project_id) AS project, flow, outcome,
                (array_agg(reason ORDER BY due_at DESC))[1] AS reason, sum(count) AS count, max(due_at) AS last
         FROM (SELECT firings.*, project_id, flow FROM firings JOIN schedules ON schedules.id = schedule_id
               WHERE outcome <> 'started' AND due_at >= $2 AND ($1::integer[] IS NULL OR project_id = ANY ($1))
               ORDER BY due_at DESC LIMIT $3) AS due
         WHERE (SELECT id FROM runs WHERE (project_id, flow, logical_time) = (due.project_id, due.flow, due_at) LIMIT 1) IS NULL
         GROUP BY schedule_id, project_id, flow, outcome ORDER BY last DESC",
    );
    rows.bind(projects).bind(Time(since)).bind(MOST_FIRINGS).persistent(false).fetch_all(db).await
}

/// Around a schedule's latest firing that made no run: the first of that unbroken stretch, and the firing that ended it.
pub async fn last_gap(db: impl PgExecutor<'_>, schedule_id: i32) -> Result<(Option<Time>, Option<Time>)> {
    let gap = sqlx::query_as(
        "SELECT (SELECT min(due_at) FROM firings WHERE schedule_id = $1 AND due_at <= last AND due_at > coalesce(
                    (SELECT max(due_at) FROM firings WHERE schedule_id = $1 AND due_at < last AND outcome = 'started'), '-infinity')),
                (SELECT min(due_at) FROM firings WHERE schedule_id = $1 AND due_at > last)
         FROM (SELECT max(due_at) AS last FROM firings WHERE schedule_id = $1 AND outcome <> 'started') AS gap",
    );
    gap.bind(schedule_id).fetch_one(db).await
}

#[derive(FromRow)]
pub struct Upcoming {
    pub id: i32,
    pub project: String,
    pub flow: String,
    pub next_due: Time,
}

pub async fn upcoming(db: impl PgExecutor<'_>, projects: Option<&[i32]>, most: u32) -> Result<Vec<Upcoming>> {
    let rows = sqlx::query_as(
        "SELECT schedules.id, name AS project, flow, next_due FROM schedules JOIN projects ON projects.id = project_id
         WHERE next_due IS NOT NULL AND NOT is_paused AND ($1::integer[] IS NULL OR project_id = ANY ($1))
         ORDER BY next_due, schedules.id LIMIT $2",
    );
    rows.bind(projects).bind(i64::from(most)).persistent(false).fetch_all(db).await
}

#[derive(FromRow)]
pub struct Slow {
    pub id: i64,
    pub project: String,
    pub flow: String,
    /// From its submission to its end.
    pub seconds: f64,
    /// The part of that in which at least one job was running.
    pub running_seconds: f64,
}

pub async fn slowest(
    db: impl PgExecutor<'_>,
    projects: Option<&[i32]>,
    since: Timestamp,
    most: u32,
) -> Result<Vec<Slow>> {
    let rows = sqlx::query_as(
        "SELECT id, (SELECT name FROM projects WHERE projects.id = project_id) AS project, flow,
                date_part('epoch', length) AS seconds,
                (SELECT coalesce(date_part('epoch', sum(upper(stretch) - lower(stretch))), 0) FROM unnest((
                     SELECT range_agg(tstzrange(started_at, ended_at)) FROM attempts
                     WHERE run_id = id AND worker_id IS NOT NULL AND ended_at >= started_at
                 )) AS stretch) AS running_seconds
         FROM (SELECT id, ended_at - submitted_at AS length FROM runs
               WHERE ended_at >= $2 AND ($1::integer[] IS NULL OR project_id = ANY ($1)) ORDER BY length DESC LIMIT $3) AS longest
         JOIN runs USING (id) ORDER BY length DESC",
    );
    rows.bind(projects).bind(Time(since)).bind(i64::from(most)).persistent(false).fetch_all(db).await
}
