//! Backfills and their dates. A date's status is that of its latest run, so reruns and retries count.

use jiff::Timestamp;
use sqlx::{FromRow, PgExecutor, Result};
use weir_shared::ids::{BackfillId, RunId};
use weir_shared::run::RunOptions;
use weir_shared::schedule::BackfillDate;

use super::values::{Time, from_json, status, text, to_json};

#[derive(FromRow)]
pub struct BackfillRow {
    id: i32,
    pub project_id: i32,
    pub project: String,
    pub flow: String,
    options: Vec<u8>,
    pub zone: String,
    pub parallel: i32,
    pub owner: String,
    pub is_cancelled: bool,
    pub obstacle: Option<String>,
}

impl BackfillRow {
    pub fn id(&self) -> BackfillId {
        BackfillId(self.id)
    }

    pub fn options(&self) -> Result<RunOptions> {
        from_json(&self.options)
    }
}

pub struct NewBackfill<'a> {
    pub project_id: i32,
    pub flow: &'a str,
    pub options: &'a RunOptions,
    pub zone: &'a str,
    pub parallel: u32,
    pub owner: &'a str,
    pub times: &'a [Timestamp],
}

pub async fn add(db: impl PgExecutor<'_>, new: NewBackfill<'_>) -> Result<BackfillId> {
    let added = sqlx::query_scalar(
        "WITH backfill AS (
             INSERT INTO backfills (project_id, flow, options, zone, parallel, owner) VALUES ($1, $2, $3, $4, $5, $6) RETURNING id
         ), dates AS (
             INSERT INTO backfill_dates (backfill_id, time) SELECT id, unnest($7::timestamptz[]) FROM backfill
         ) SELECT id FROM backfill",
    );
    let added =
        added.bind(new.project_id).bind(new.flow).bind(to_json(new.options)).bind(new.zone).bind(new.parallel as i32);
    added
        .bind(new.owner)
        .bind(new.times.iter().copied().map(Time).collect::<Vec<_>>())
        .fetch_one(db)
        .await
        .map(BackfillId)
}

macro_rules! select_rows {
    ($rest:literal) => {
        sqlx::query_as::<_, BackfillRow>(concat!(
            "SELECT id, project_id, (SELECT name FROM projects WHERE projects.id = project_id) AS project, flow, options, zone, parallel,
                    owner, is_cancelled, obstacle FROM backfills ",
            $rest
        ))
    };
}

pub async fn find(db: impl PgExecutor<'_>, id: BackfillId) -> Result<Option<BackfillRow>> {
    select_rows!("WHERE id = $1").bind(id.0).fetch_optional(db).await
}

/// Those with an id below `before`, of some or all projects.
pub async fn newest(
    db: impl PgExecutor<'_>,
    projects: Option<&[i32]>,
    before: i32,
    most: u32,
) -> Result<Vec<BackfillRow>> {
    let rows =
        select_rows!("WHERE ($1::integer[] IS NULL OR project_id = ANY ($1)) AND id < $2 ORDER BY id DESC LIMIT $3");
    rows.bind(projects).bind(before).bind(i64::from(most)).fetch_all(db).await
}

/// Those that have dates to start.
pub async fn active(db: impl PgExecutor<'_>) -> Result<Vec<BackfillRow>> {
    select_rows!(
        "WHERE NOT is_cancelled AND id IN (SELECT backfill_id FROM backfill_dates WHERE is_pending) ORDER BY id"
    )
    .fetch_all(db)
    .await
}

/// The flow's backfills that have yet to start or finish some of `times`, each with how many and the first.
pub async fn sharing(
    db: impl PgExecutor<'_>,
    project_id: i32,
    flow: &str,
    times: &[Timestamp],
) -> Result<Vec<(BackfillId, i64, Timestamp)>> {
    let rows = sqlx::query_as(
        "SELECT backfill_id, count(*), min(time) FROM (
             SELECT backfill_id, time FROM backfill_dates JOIN backfills ON id = backfill_id
             WHERE project_id = $1 AND flow = $2 AND is_pending AND NOT is_cancelled
             UNION
             SELECT backfill_id, logical_time FROM runs
             WHERE project_id = $1 AND flow = $2 AND ended_at IS NULL AND backfill_id IS NOT NULL
         ) AS unfinished WHERE time IN (SELECT unnest($3::timestamptz[])) GROUP BY backfill_id ORDER BY backfill_id",
    );
    let rows = rows.bind(project_id).bind(flow).bind(times.iter().copied().map(Time).collect::<Vec<_>>());
    Ok(rows.fetch_all(db).await?.into_iter().map(|(id, count, Time(first))| (BackfillId(id), count, first)).collect())
}

/// Holds its row until the transaction ends. False if it has been cancelled.
pub async fn hold(db: impl PgExecutor<'_>, id: BackfillId) -> Result<bool> {
    sqlx::query_scalar("SELECT NOT is_cancelled FROM backfills WHERE id = $1 FOR NO KEY UPDATE")
        .bind(id.0)
        .fetch_one(db)
        .await
}

/// Takes as many of the earliest pending dates as its cap leaves room for. A run that is about to be retried counts.
pub async fn take_dates(db: impl PgExecutor<'_>, id: BackfillId, parallel: i32) -> Result<Vec<Timestamp>> {
    let taken = sqlx::query_scalar(
        "WITH taken AS (
             UPDATE backfill_dates SET is_pending = false WHERE backfill_id = $1 AND time IN (
                 SELECT time FROM backfill_dates WHERE backfill_id = $1 AND is_pending ORDER BY time
                 LIMIT greatest(0, $2 - (SELECT count(*) FROM runs WHERE backfill_id = $1 AND ended_at IS NULL)
                                      - (SELECT count(*) FROM retries JOIN runs ON id = run_id WHERE backfill_id = $1))
             ) RETURNING time
         ) SELECT time FROM taken ORDER BY time",
    );
    Ok(taken.bind(id.0).bind(parallel).fetch_all(db).await?.into_iter().map(|Time(at)| at).collect())
}

pub async fn set_obstacle(db: impl PgExecutor<'_>, id: BackfillId, obstacle: Option<&str>) -> Result<()> {
    sqlx::query("UPDATE backfills SET obstacle = $2 WHERE id = $1")
        .bind(id.0)
        .bind(obstacle.map(text))
        .execute(db)
        .await
        .map(drop)
}

pub async fn set_cancelled(db: impl PgExecutor<'_>, id: BackfillId, is_cancelled: bool) -> Result<()> {
    sqlx::query("UPDATE backfills SET is_cancelled = $2, obstacle = NULL WHERE id = $1")
        .bind(id.0)
        .bind(is_cancelled)
        .execute(db)
        .await
        .map(drop)
}

pub async fn set_pending(db: impl PgExecutor<'_>, id: BackfillId, times: &[Timestamp]) -> Result<()> {
    let set = sqlx::query(
        "UPDATE backfill_dates SET is_pending = true WHERE backfill_id = $1 AND time = ANY ($2::timestamptz[])",
    );
    set.bind(id.0).bind(times.iter().copied().map(Time).collect::<Vec<_>>()).execute(db).await.map(drop)
}

pub async fn dates(db: impl PgExecutor<'_>, id: BackfillId) -> Result<Vec<BackfillDate>> {
    let rows = sqlx::query_as(
        "SELECT time, run.id, CASE WHEN is_pending AND is_cancelled THEN 'CANCELLED' WHEN is_pending THEN 'READY'
                                   WHEN run.id IN (SELECT run_id FROM retries) THEN 'PREPARING' ELSE run.status END
         FROM backfill_dates JOIN backfills ON backfills.id = backfill_id LEFT JOIN LATERAL (
             SELECT id, status FROM runs WHERE runs.backfill_id = $1 AND logical_time = time ORDER BY id DESC LIMIT 1
         ) AS run ON true WHERE backfill_id = $1 ORDER BY time",
    );
    let date = |(Time(time), run, name): (Time, Option<i64>, String)| {
        Ok(BackfillDate { time, status: status(&name)?, run: run.map(RunId) })
    };
    rows.bind(id.0).fetch_all(db).await?.into_iter().map(date).collect()
}
