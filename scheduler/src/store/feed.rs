//! Every change of the site in one order, and how far each of its readers has come.
//!
//! The larger statements are planned afresh each time: a plan made for empty tables would scan them once they are full.

use jiff::Timestamp;
use sqlx::{FromRow, PgExecutor, Result};
use uuid::Uuid;
use weir_shared::feed::{Change, RunChange};
use weir_shared::ids::RunId;
use weir_shared::occurrence::{Occurrence, What};

use super::CHANNEL;
use super::occurrences::Body;
use super::values::{Time, from_json, status};
use crate::signals::Topic;

#[derive(Clone, Copy, FromRow)]
pub struct State {
    pub source: Uuid,
    pub head: i64,
    pub published: i64,
    pub alerted: i64,
}

pub async fn state(db: impl PgExecutor<'_>) -> Result<State> {
    sqlx::query_as("SELECT source, head, published, alerted FROM feed_state").fetch_one(db).await
}

/// Gives positions to the oldest changes that have none, and says to how many.
///
/// One snapshot sees both sources, so a run's first event is never overtaken by its second. If two schedulers try at
/// once, both claim the same position and one fails.
pub async fn extend(db: impl PgExecutor<'_>, most: i64) -> Result<i64> {
    let extended = sqlx::query_scalar(
        "WITH oldest AS (
             (SELECT serial, run_id, number, NULL::bytea AS body, true AS is_event FROM events
              WHERE serial > (SELECT last_serial FROM feed_state) AND number > 1 ORDER BY serial LIMIT $1)
             UNION ALL
             (SELECT serial, run_id, 1, body, false FROM occurrences ORDER BY serial LIMIT $1)
             ORDER BY serial LIMIT $1
         ), added AS (
             INSERT INTO feed
             SELECT (SELECT head FROM feed_state) + row_number() OVER (ORDER BY serial), run_id, number, body FROM oldest
         ), removed AS (
             DELETE FROM occurrences WHERE serial = ANY (ARRAY(SELECT serial FROM oldest WHERE NOT is_event))
         )
         UPDATE feed_state SET head = head + taken, last_serial = coalesce(last_event, last_serial)
         FROM (SELECT count(*) AS taken, max(serial) FILTER (WHERE is_event) AS last_event FROM oldest) AS totals
         WHERE taken > 0 RETURNING taken, pg_notify($2, $3)::text",
    );
    let extended = extended.bind(most).bind(CHANNEL).bind(Topic::Feed.payload()).persistent(false);
    Ok(extended.fetch_optional(db).await?.unwrap_or(0))
}

pub struct Entry {
    pub position: i64,
    pub at: Timestamp,
    /// Absent for a worker.
    pub project_id: Option<i32>,
    pub change: Change,
}

#[derive(FromRow)]
struct EntryRow {
    position: i64,
    body: Option<Vec<u8>>,
    run_id: Option<i64>,
    number: i32,
    at: Option<Time>,
    job: Option<String>,
    attempt: Option<i32>,
    status: Option<String>,
    detail: Option<String>,
    project_id: Option<i32>,
    project: Option<String>,
    flow: Option<String>,
    version: Option<i32>,
    logical_time: Option<Time>,
}

impl EntryRow {
    /// `None` if its run has been deleted.
    fn entry(self) -> Result<Option<Entry>> {
        let status = self.status.as_deref().map(status).transpose()?;
        let position = self.position;
        Ok(match self.body.as_deref().map(from_json).transpose()? {
            Some(Body::Worker(at, change)) => {
                Some(Entry { position, at, project_id: None, change: Change::Worker(change) })
            }
            Some(Body::Flow(Occurrence { project_id, project, flow, at, what })) => {
                let change = match what {
                    What::Firing(firing) => Change::Firing { project, flow, firing },
                    What::SlaMissed(missed) => Change::Sla { project, flow, missed },
                    What::JobEdited(edited) => Change::Project { project, flow, edited },
                };
                Some(Entry { position, at, project_id: Some(project_id), change })
            }
            None => self.of_a_run(status),
        })
    }

    fn of_a_run(self, status: Option<weir_shared::status::Status>) -> Option<Entry> {
        let change = RunChange {
            project: self.project?,
            flow: self.flow?,
            version: self.version?,
            run: RunId(self.run_id?),
            logical_time: self.logical_time?.0,
            number: self.number,
            job: self.job,
            attempt: self.attempt.map(|attempt| attempt as u32),
            status,
            detail: self.detail,
        };
        Some(Entry {
            position: self.position,
            at: self.at?.0,
            project_id: self.project_id,
            change: Change::Run(change),
        })
    }
}

/// The entries past `after`, up to and including `last`.
pub async fn between(db: impl PgExecutor<'_>, after: i64, last: i64) -> Result<Vec<Entry>> {
    let rows = sqlx::query_as::<_, EntryRow>(
        "SELECT position, body, feed.run_id, feed.number, at, job, attempt, events.status, detail,
                project_id, projects.name AS project, flow, version, logical_time
         FROM (SELECT * FROM feed WHERE position > $1 AND position <= $2 ORDER BY position LIMIT $2 - $1) AS feed
         LEFT JOIN events USING (run_id, number)
         LEFT JOIN runs ON runs.id = feed.run_id
         LEFT JOIN projects ON projects.id = project_id
         ORDER BY position",
    );
    let rows = rows.bind(after).bind(last).persistent(false).fetch_all(db).await?;
    rows.into_iter().filter_map(|row| row.entry().transpose()).collect()
}

#[derive(Clone, Copy, PartialEq)]
pub enum Reader {
    Publisher,
    Alerts,
}

impl State {
    pub fn place_of(&self, reader: Reader) -> i64 {
        match reader {
            Reader::Publisher => self.published,
            Reader::Alerts => self.alerted,
        }
    }
}

/// This does not wait for the disk, which the leader needs. If a crash undoes it, the reader repeats some work.
pub async fn advance(db: impl PgExecutor<'_>, reader: Reader, position: i64) -> Result<()> {
    let advanced = sqlx::query(
        "UPDATE feed_state SET published = greatest(published, $1), alerted = greatest(alerted, $2)
         RETURNING set_config('synchronous_commit', 'off', true)",
    );
    let of = |wanted| (reader == wanted).then_some(position);
    advanced.bind(of(Reader::Publisher)).bind(of(Reader::Alerts)).execute(db).await.map(drop)
}
