//! What came of each due time of each schedule. The key makes a second record of one impossible.

use jiff::Timestamp;
use sqlx::{FromRow, PgExecutor, Result, Type};
use weir_shared::ids::{RunId, ScheduleId};
use weir_shared::occurrence::Firing;

use super::values::{Time, text};

/// The columns of `firings`, in order.
#[derive(FromRow, Type)]
#[sqlx(type_name = "firings")]
struct FiringRow {
    schedule_id: i32,
    due_at: Time,
    count: i32,
    outcome: String,
    run_id: Option<i64>,
    reason: Option<String>,
}

impl FiringRow {
    fn new(firing: &Firing) -> Self {
        Self {
            schedule_id: firing.schedule.0,
            due_at: Time(firing.due_at),
            count: firing.count as i32,
            outcome: firing.outcome.to_string(),
            run_id: firing.run.map(|run| run.0),
            reason: firing.reason.as_deref().map(text),
        }
    }

    fn firing(self) -> Result<Firing> {
        let outcome = self.outcome.parse().map_err(|error| sqlx::Error::Decode(Box::new(error)))?;
        let (schedule, count) = (ScheduleId(self.schedule_id), self.count as u32);
        Ok(Firing { schedule, due_at: self.due_at.0, count, outcome, run: self.run_id.map(RunId), reason: self.reason })
    }
}

pub async fn add(db: impl PgExecutor<'_>, firings: &[Firing]) -> Result<()> {
    let rows: Vec<FiringRow> = firings.iter().map(FiringRow::new).collect();
    sqlx::query("INSERT INTO firings SELECT * FROM unnest($1::firings[])").bind(rows).execute(db).await.map(drop)
}

/// For each of `schedules`, its newest firings due before `before`, or at any time.
pub async fn newest(
    db: impl PgExecutor<'_>,
    schedules: &[ScheduleId],
    before: Option<Timestamp>,
    most: u32,
) -> Result<Vec<Firing>> {
    let rows = sqlx::query_as(
        "SELECT firing.* FROM unnest($1::integer[]) AS id, LATERAL (
             SELECT * FROM firings WHERE schedule_id = id AND due_at < coalesce($2, 'infinity') ORDER BY due_at DESC LIMIT $3
         ) AS firing ORDER BY schedule_id, due_at DESC",
    );
    let ids: Vec<i32> = schedules.iter().map(|id| id.0).collect();
    rows.bind(ids)
        .bind(before.map(Time))
        .bind(i64::from(most))
        .fetch_all(db)
        .await?
        .into_iter()
        .map(FiringRow::firing)
        .collect()
}
