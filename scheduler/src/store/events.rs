//! Every change of every run.

use sqlx::{FromRow, PgExecutor, Result, Type};
use weir_shared::api::EventView;
use weir_shared::ids::RunId;

use super::values::{Time, status, text};

/// The fields of `new_event`, in order.
#[derive(FromRow, Type)]
#[sqlx(type_name = "new_event")]
pub(super) struct EventRow {
    run_id: i64,
    number: i32,
    at: Time,
    job: Option<String>,
    attempt: Option<i32>,
    status: Option<String>,
    detail: Option<String>,
}

impl EventRow {
    pub fn new(run: RunId, event: &EventView) -> Self {
        Self {
            run_id: run.0,
            number: event.number,
            at: Time(event.at),
            job: event.job.clone(),
            attempt: event.attempt.map(|attempt| attempt as i32),
            status: event.status.map(|status| status.to_string()),
            detail: event.detail.as_deref().map(text),
        }
    }

    fn view(self) -> Result<EventView> {
        let (attempt, status) =
            (self.attempt.map(|attempt| attempt as u32), self.status.as_deref().map(status).transpose()?);
        Ok(EventView { number: self.number, at: self.at.0, job: self.job, attempt, status, detail: self.detail })
    }
}

pub async fn after(db: impl PgExecutor<'_>, run: RunId, number: i32, most: u32) -> Result<Vec<EventView>> {
    let rows = sqlx::query_as("SELECT * FROM events WHERE run_id = $1 AND number > $2 ORDER BY number LIMIT $3");
    rows.bind(run.0).bind(number).bind(i64::from(most)).fetch_all(db).await?.into_iter().map(EventRow::view).collect()
}
