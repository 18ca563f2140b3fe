//! Schedules.

use std::collections::BTreeMap;

use jiff::Timestamp;
use sqlx::types::Json;
use sqlx::{FromRow, PgExecutor, Result};
use weir_shared::ids::ScheduleId;
use weir_shared::schedule::ScheduleDefinition;

use super::projects::ProjectRow;
use super::values::{Time, from_json, timestamp, to_json};

#[derive(FromRow)]
pub struct ScheduleRow {
    id: i32,
    pub project_id: i32,
    pub project: String,
    live_version: Option<i32>,
    locked_flows: Json<BTreeMap<String, String>>,
    pub flow: String,
    definition: Vec<u8>,
    pub owner: String,
    pub is_from_trigger: bool,
    pub is_paused: bool,
    pub is_orphaned: bool,
    next_due: Option<Time>,
}

impl ScheduleRow {
    pub fn id(&self) -> ScheduleId {
        ScheduleId(self.id)
    }

    pub fn definition(&self) -> Result<ScheduleDefinition> {
        from_json(&self.definition)
    }

    pub fn next_due(&self) -> Option<Timestamp> {
        timestamp(self.next_due)
    }

    pub fn project_row(&self) -> ProjectRow {
        ProjectRow {
            id: self.project_id,
            name: self.project.clone(),
            live_version: self.live_version,
            locked_flows: self.locked_flows.clone(),
        }
    }
}

macro_rules! select_rows {
    ($rest:literal) => {
        sqlx::query_as::<_, ScheduleRow>(concat!(
            "SELECT schedules.id, schedules.project_id, name AS project, live_version, locked_flows, flow,
                    schedules.definition, owner, is_from_trigger, is_paused, next_due,
                    NOT EXISTS (SELECT FROM versions WHERE versions.project_id = projects.id AND version = live_version
                                AND flow = ANY (flows)) AS is_orphaned
             FROM schedules JOIN projects ON projects.id = schedules.project_id ",
            $rest
        ))
    };
}

pub async fn find(db: impl PgExecutor<'_>, id: ScheduleId) -> Result<Option<ScheduleRow>> {
    select_rows!("WHERE schedules.id = $1").bind(id.0).fetch_optional(db).await
}

/// Like [`find`], and no firing of it is made until the transaction ends.
pub async fn hold(db: impl PgExecutor<'_>, id: ScheduleId) -> Result<Option<ScheduleRow>> {
    select_rows!("WHERE schedules.id = $1 FOR NO KEY UPDATE OF schedules").bind(id.0).fetch_optional(db).await
}

/// Those with an id above `after`, of some or all projects, and perhaps only of flows with one name.
pub async fn list(
    db: impl PgExecutor<'_>,
    projects: Option<&[i32]>,
    flow: Option<&str>,
    after: ScheduleId,
    most: u32,
) -> Result<Vec<ScheduleRow>> {
    let rows = select_rows!(
        "WHERE ($1::integer[] IS NULL OR schedules.project_id = ANY ($1)) AND ($2::text IS NULL OR flow = $2) AND schedules.id > $3
         ORDER BY schedules.id LIMIT $4"
    );
    rows.bind(projects).bind(flow).bind(after.0).bind(i64::from(most)).persistent(false).fetch_all(db).await
}

/// Takes those that are due and that no other scheduler has taken, until the transaction ends.
pub async fn take_due(db: impl PgExecutor<'_>, now: Timestamp, most: usize) -> Result<Vec<ScheduleRow>> {
    let due = select_rows!(
        "WHERE next_due <= $1 ORDER BY next_due, schedules.id LIMIT $2 FOR NO KEY UPDATE OF schedules SKIP LOCKED"
    );
    due.bind(Time(now)).bind(most as i64).fetch_all(db).await
}

pub async fn first_due(db: impl PgExecutor<'_>) -> Result<Option<Timestamp>> {
    sqlx::query_scalar("SELECT min(next_due) FROM schedules").fetch_one(db).await.map(timestamp)
}

pub async fn move_on(db: impl PgExecutor<'_>, next: &[(ScheduleId, Option<Timestamp>)]) -> Result<()> {
    let (ids, times): (Vec<i32>, Vec<Option<Time>>) = next.iter().map(|(id, at)| (id.0, at.map(Time))).unzip();
    let moved =
        sqlx::query("UPDATE schedules SET next_due = ($2::timestamptz[])[array_position($1, id)] WHERE id = ANY ($1)");
    moved.bind(ids).bind(times).execute(db).await.map(drop)
}

pub struct NewSchedule<'a> {
    pub definition: &'a ScheduleDefinition,
    pub owner: &'a str,
    pub next_due: Option<Timestamp>,
}

pub async fn add(
    db: impl PgExecutor<'_>,
    project_id: i32,
    flow: &str,
    is_from_trigger: bool,
    is_paused: bool,
    new: NewSchedule<'_>,
) -> Result<ScheduleId> {
    let added = sqlx::query_scalar(
        "INSERT INTO schedules (project_id, flow, is_from_trigger, definition, owner, next_due, is_paused)
         VALUES ($1, $2, $3, $4, $5, $6, $7) RETURNING id",
    );
    let added = added.bind(project_id).bind(flow).bind(is_from_trigger).bind(to_json(new.definition)).bind(new.owner);
    added.bind(new.next_due.map(Time)).bind(is_paused).fetch_one(db).await.map(ScheduleId)
}

pub async fn replace(db: impl PgExecutor<'_>, id: ScheduleId, new: NewSchedule<'_>) -> Result<()> {
    let replaced = sqlx::query("UPDATE schedules SET definition = $2, owner = $3, next_due = $4 WHERE id = $1");
    replaced
        .bind(id.0)
        .bind(to_json(new.definition))
        .bind(new.owner)
        .bind(new.next_due.map(Time))
        .execute(db)
        .await
        .map(drop)
}

pub async fn remove(db: impl PgExecutor<'_>, id: ScheduleId) -> Result<()> {
    sqlx::query("DELETE FROM schedules WHERE id = $1").bind(id.0).execute(db).await.map(drop)
}

/// With neither `ids` nor `projects`, all. Returns those that it changed, each with its project and flow.
pub async fn set_paused(
    db: impl PgExecutor<'_>,
    ids: &[ScheduleId],
    projects: Option<&[i32]>,
    is_paused: bool,
) -> Result<Vec<(ScheduleId, i32, String)>> {
    let changed = sqlx::query_as(
        "WITH changed AS (
             UPDATE schedules SET is_paused = $3, pause_told_for = NULL
             WHERE is_paused <> $3 AND (cardinality($1::integer[]) = 0 OR id = ANY ($1))
                 AND ($2::integer[] IS NULL OR project_id = ANY ($2))
             RETURNING id, project_id, flow
         ) SELECT * FROM changed ORDER BY id",
    );
    let ids: Vec<i32> = ids.iter().map(|id| id.0).collect();
    let changed = changed.bind(ids).bind(projects).bind(is_paused).fetch_all(db).await?;
    Ok(changed.into_iter().map(|(id, project_id, flow)| (ScheduleId(id), project_id, flow)).collect())
}

/// Whether a missed deadline of this firing may alert: during one pause, only those of the first to ask may.
pub async fn claim_pause_alert(db: impl PgExecutor<'_>, id: ScheduleId, due_at: Timestamp) -> Result<bool> {
    let claimed = sqlx::query_scalar(
        "UPDATE schedules SET pause_told_for = coalesce(pause_told_for, $2) WHERE id = $1 RETURNING pause_told_for = $2",
    );
    claimed.bind(id.0).bind(Time(due_at)).fetch_one(db).await
}
