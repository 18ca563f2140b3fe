//! Runs as people see them, and searches among them.

use sqlx::types::Json;
use sqlx::{FromRow, PgExecutor, Postgres, QueryBuilder, Result};
use weir_shared::api::{RunFilter, RunView};
use weir_shared::ids::{BackfillId, RunId, ScheduleId, WorkerId};
use weir_shared::properties::Values;
use weir_shared::run::JobCounts;

use super::values::{Time, status, timestamp};

#[derive(FromRow)]
struct ViewRow {
    id: i64,
    project_id: i32,
    project: String,
    flow: String,
    version: i32,
    status: String,
    reason: Option<String>,
    job_counts: Json<JobCounts>,
    params: Json<Values>,
    submitted_by: String,
    logical_time: Time,
    zone: String,
    submitted_at: Time,
    started_at: Option<Time>,
    ended_at: Option<Time>,
    worker_id: Option<i32>,
    schedule_id: Option<i32>,
    backfill_id: Option<i32>,
    rerun_of: Option<i64>,
    continued_by: Option<i64>,
    retry_pending: bool,
}

impl ViewRow {
    fn view(self) -> Result<RunView> {
        Ok(RunView {
            id: RunId(self.id),
            project_id: self.project_id,
            project: self.project,
            flow: self.flow,
            version: self.version,
            status: status(&self.status)?,
            reason: self.reason,
            job_counts: self.job_counts.0,
            params: self.params.0,
            submitted_by: self.submitted_by,
            time: self.logical_time.0,
            zone: self.zone,
            submitted_at: self.submitted_at.0,
            started_at: timestamp(self.started_at),
            ended_at: timestamp(self.ended_at),
            worker: self.worker_id.map(WorkerId),
            schedule: self.schedule_id.map(ScheduleId),
            backfill: self.backfill_id.map(BackfillId),
            rerun_of: self.rerun_of.map(RunId),
            continued_by: self.continued_by.map(RunId),
            retry_pending: self.retry_pending && self.continued_by.is_none(),
        })
    }
}

macro_rules! select_views {
    ($rest:literal) => {
        concat!(
            "SELECT id, project_id, (SELECT name FROM projects WHERE projects.id = project_id) AS project, flow, version, status,
                    reason, job_counts, params, submitted_by, logical_time, zone, submitted_at, started_at, ended_at, worker_id,
                    rerun_of, schedule_id, backfill_id,
                    (SELECT later.id FROM runs later WHERE later.rerun_of = runs.id) AS continued_by,
                    EXISTS (SELECT FROM retries WHERE run_id = runs.id) AS retry_pending
             FROM ",
            $rest
        )
    };
}

pub async fn view(db: impl PgExecutor<'_>, id: RunId) -> Result<Option<RunView>> {
    let row = sqlx::query_as(select_views!("runs WHERE id = $1")).bind(id.0).fetch_optional(db).await?;
    row.map(ViewRow::view).transpose()
}

/// Only the conditions that are given, since the best index depends on them. `projects` stands for the filter's.
fn push_conditions(query: &mut QueryBuilder<Postgres>, projects: Option<&[i32]>, filter: &RunFilter) {
    macro_rules! given {
        ($value:expr, $before:literal $(, $after:literal)?) => {
            if let Some(value) = $value {
                query.push(concat!(" AND ", $before)).push_bind(value)$(.push($after))?;
            }
        };
    }
    query.push(" WHERE true");
    match projects {
        Some(&[only]) => given!(Some(only), "project_id = "),
        several => given!(several, "project_id = ANY (", ")"),
    }
    given!(filter.flow.as_deref(), "flow = ");
    given!(filter.user.as_deref(), "submitted_by = ");
    let statuses = filter.status.as_ref().map(|statuses| Vec::from_iter(statuses.0.iter().map(ToString::to_string)));
    given!(statuses, "status = ANY (", ")");
    given!(filter.ended, "(ended_at IS NOT NULL) = ");
    given!(filter.from.map(Time), "submitted_at >= ");
    given!(filter.to.map(Time), "submitted_at <= ");
    given!(filter.schedule, "schedule_id = ");
    given!(filter.backfill, "backfill_id = ");
    given!(filter.before, "id < ");
    if let Some(search) = &filter.search {
        query.push(" AND (strpos(lower(flow), lower(").push_bind(search);
        query
            .push(")) > 0 OR project_id IN (SELECT id FROM projects WHERE strpos(lower(name), lower(")
            .push_bind(search);
        query.push(")) > 0))");
    }
}

/// Newest first.
pub async fn newest(
    db: impl PgExecutor<'_>,
    projects: Option<&[i32]>,
    filter: &RunFilter,
    most: u32,
) -> Result<Vec<RunView>> {
    // The rows that are skipped stay inside, where nothing is worked out for them.
    let mut query = QueryBuilder::new(select_views!("(SELECT * FROM runs"));
    push_conditions(&mut query, projects, filter);
    query.push(" ORDER BY id DESC OFFSET ").push_bind(i64::from(filter.offset.unwrap_or(0)));
    query.push(" LIMIT ").push_bind(i64::from(most)).push(") AS runs ORDER BY id DESC");
    query.build_query_as().persistent(false).fetch_all(db).await?.into_iter().map(ViewRow::view).collect()
}

pub async fn count(db: impl PgExecutor<'_>, projects: Option<&[i32]>, filter: &RunFilter) -> Result<i64> {
    let mut query = QueryBuilder::new("SELECT count(*) FROM runs");
    push_conditions(&mut query, projects, filter);
    query.build_query_scalar().persistent(false).fetch_one(db).await
}
