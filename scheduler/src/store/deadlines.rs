//! When the work of each firing has to be done by.

use jiff::Timestamp;
use sqlx::{FromRow, PgExecutor, Result};
use weir_shared::ids::{RunId, ScheduleId};
use weir_shared::run::SlaRule;
use weir_shared::status::Status;

use super::values::{Time, from_json, status, timestamp, to_json};

pub struct Deadline {
    pub schedule: ScheduleId,
    pub due_at: Timestamp,
    pub deadline: Timestamp,
    pub rule: SlaRule,
    /// Whether the firing made a run.
    pub has_run: bool,
}

/// A deadline that has come, and how its firing's work stands.
pub struct Reached {
    pub deadline: Deadline,
    pub project_id: i32,
    pub project: String,
    pub flow: String,
    /// Why the firing made no run.
    pub no_run_because: Option<String>,
    /// The firing fell in a pause, and the schedule is paused now.
    pub is_paused: bool,
    /// Each run of the flow for that logical time that is not another schedule's, newest first, with its status and end.
    pub runs: Vec<(RunId, Status, Option<Timestamp>)>,
}

/// Of a schedule's firings that made no run and have the same deadline, the first stands for all. The transaction must
/// hold the schedules.
pub async fn add(db: impl PgExecutor<'_>, deadlines: &[Deadline]) -> Result<()> {
    let column =
        |read: fn(&Deadline) -> Timestamp| deadlines.iter().map(|deadline| Time(read(deadline))).collect::<Vec<_>>();
    sqlx::query(
        "INSERT INTO deadlines (schedule_id, due_at, deadline, rule, has_run)
         SELECT DISTINCT ON (schedule_id, deadline, rule, CASE WHEN has_run THEN due_at END) *
         FROM unnest($1, $2::timestamptz[], $3::timestamptz[], $4, $5) AS new (schedule_id, due_at, deadline, rule, has_run)
         WHERE has_run OR NOT EXISTS (
             SELECT FROM deadlines
             WHERE schedule_id = new.schedule_id AND NOT has_run AND deadline = new.deadline AND rule = new.rule
         )
         ORDER BY schedule_id, deadline, rule, CASE WHEN has_run THEN due_at END, due_at",
    )
        .bind(deadlines.iter().map(|deadline| deadline.schedule.0).collect::<Vec<_>>())
        .bind(column(|deadline| deadline.due_at))
        .bind(column(|deadline| deadline.deadline))
        .bind(deadlines.iter().map(|deadline| to_json(&deadline.rule)).collect::<Vec<_>>())
        .bind(deadlines.iter().map(|deadline| deadline.has_run).collect::<Vec<_>>())
        .persistent(false)
        .execute(db)
        .await
        .map(drop)
}

pub async fn first(db: impl PgExecutor<'_>) -> Result<Option<Timestamp>> {
    sqlx::query_scalar("SELECT min(deadline) FROM deadlines").fetch_one(db).await.map(timestamp)
}

#[derive(FromRow)]
struct ReachedRow {
    schedule_id: i32,
    due_at: Time,
    deadline: Time,
    rule: Vec<u8>,
    has_run: bool,
    is_paused: bool,
    project_id: i32,
    project: String,
    flow: String,
    reason: Option<String>,
    ids: Option<Vec<i64>>,
    statuses: Option<Vec<String>>,
    ends: Option<Vec<Option<Time>>>,
}

/// Removes those that have come, for good once the transaction commits.
pub async fn take_reached(db: impl PgExecutor<'_>, now: Timestamp, most: usize) -> Result<Vec<Reached>> {
    let rows = sqlx::query_as::<_, ReachedRow>(
        "WITH reached AS (
             DELETE FROM deadlines
             WHERE id IN (SELECT id FROM deadlines WHERE deadline <= $1 ORDER BY deadline LIMIT $2 FOR UPDATE SKIP LOCKED)
             RETURNING *
         )
         SELECT schedule_id, due_at, deadline, rule, has_run, project_id, name AS project, flow, firings.reason, work.*,
                is_paused AND outcome IS NOT DISTINCT FROM 'paused' AS is_paused
         FROM reached JOIN schedules ON schedules.id = schedule_id JOIN projects ON projects.id = project_id
         LEFT JOIN firings USING (schedule_id, due_at), LATERAL (
             SELECT array_agg(id ORDER BY id DESC) AS ids, array_agg(status ORDER BY id DESC) AS statuses,
                    array_agg(ended_at ORDER BY id DESC) AS ends
             FROM runs WHERE runs.project_id = schedules.project_id AND runs.flow = schedules.flow AND logical_time = due_at
                 AND coalesce(runs.schedule_id, schedules.id) = schedules.id
         ) AS work ORDER BY deadline, due_at",
    );
    let reached = |row: ReachedRow| {
        let runs =
            row.ids.into_iter().flatten().zip(row.statuses.into_iter().flatten()).zip(row.ends.into_iter().flatten());
        let runs =
            runs.map(|((id, name), end)| Ok((RunId(id), status(&name)?, timestamp(end)))).collect::<Result<_>>()?;
        let deadline = Deadline {
            schedule: ScheduleId(row.schedule_id),
            due_at: row.due_at.0,
            deadline: row.deadline.0,
            rule: from_json(&row.rule)?,
            has_run: row.has_run,
        };
        Ok(Reached {
            deadline,
            project_id: row.project_id,
            project: row.project,
            flow: row.flow,
            no_run_because: row.reason,
            is_paused: row.is_paused,
            runs,
        })
    };
    rows.bind(Time(now)).bind(most as i64).fetch_all(db).await?.into_iter().map(reached).collect()
}
