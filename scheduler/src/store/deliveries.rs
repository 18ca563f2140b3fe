//! The outbox of mail, webhooks and job callbacks, and the record of each.

use std::time::Duration;

use sqlx::{FromRow, PgConnection, PgExecutor, Result};
use weir_shared::alert::{DeliveryState, DeliveryView};
use weir_shared::ids::RunId;

use super::CHANNEL;
use super::values::{Time, named, text, timestamp, to_json};
use crate::alerts::Payload;
use crate::signals::Topic;
use crate::vault::{Place, Vault};

const ROWS_PER_STATEMENT: usize = 500;

/// The schema says what each field is for.
pub struct NewDelivery {
    pub key: String,
    pub project_id: i32,
    pub run: Option<RunId>,
    pub recipient: String,
    pub subject: String,
    pub endpoint: String,
    pub series: Option<String>,
    pub payload: Payload,
}

/// In this order. One whose key is already stored is left out.
pub async fn add(db: &mut PgConnection, vault: &Vault, deliveries: &[NewDelivery]) -> Result<()> {
    for rows in deliveries.chunks(ROWS_PER_STATEMENT) {
        let texts = |field: fn(&NewDelivery) -> &String| Vec::from_iter(rows.iter().map(|row| text(field(row))));
        sqlx::query(
            "INSERT INTO deliveries (key, recipient, subject, endpoint, series, channel, project_id, run_id, payload)
             SELECT * FROM unnest($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT (key) DO NOTHING",
        )
        .bind(texts(|row| &row.key))
        .bind(texts(|row| &row.recipient))
        .bind(texts(|row| &row.subject))
        .bind(texts(|row| &row.endpoint))
        .bind(Vec::from_iter(rows.iter().map(|row| row.series.as_deref())))
        .bind(Vec::from_iter(rows.iter().map(|row| row.payload.channel().to_string())))
        .bind(Vec::from_iter(rows.iter().map(|row| row.project_id)))
        .bind(Vec::from_iter(rows.iter().map(|row| row.run.map(|run| run.0))))
        .bind(Vec::from_iter(
            rows.iter().map(|row| vault.seal(Place::Delivery { key: &text(&row.key) }, &to_json(&row.payload))),
        ))
        .execute(&mut *db)
        .await?;
    }
    Ok(())
}

/// Each endpoint that has something pending, with the time until that is due. The longest overdue come first.
pub async fn endpoints(db: impl PgExecutor<'_>) -> Result<Vec<(String, Duration)>> {
    // It steps through the index from one endpoint to the next, so a dead one's backlog costs the others nothing.
    let found = sqlx::query_as::<_, (String, f64)>(
        "WITH RECURSIVE soonest AS (
             (SELECT endpoint, due_at FROM sendable_deliveries ORDER BY endpoint, due_at LIMIT 1)
             UNION ALL
             SELECT next.* FROM soonest, LATERAL (
                 SELECT endpoint, due_at FROM sendable_deliveries WHERE endpoint > soonest.endpoint
                 ORDER BY endpoint, due_at LIMIT 1
             ) AS next
         )
         SELECT endpoint, extract(epoch FROM due_at - now())::float8 FROM soonest ORDER BY due_at",
    );
    let until = |(endpoint, seconds)| (endpoint, Duration::try_from_secs_f64(seconds).unwrap_or_default());
    Ok(found.persistent(false).fetch_all(db).await?.into_iter().map(until).collect())
}

#[derive(FromRow)]
pub struct Due {
    pub id: i64,
    pub tries: i32,
    pub recipient: String,
    pub key: String,
    pub payload: Vec<u8>,
}

pub async fn next_due(db: impl PgExecutor<'_>, endpoint: &str) -> Result<Option<Due>> {
    let found = sqlx::query_as(
        "SELECT id, key, tries, recipient, payload FROM sendable_deliveries
         WHERE endpoint = $1 AND due_at <= now() ORDER BY due_at, id LIMIT 1",
    );
    found.bind(endpoint).persistent(false).fetch_optional(db).await
}

/// Records a try. A delivery that stays pending is due again after `pause`.
pub async fn tried(
    db: impl PgExecutor<'_>,
    id: i64,
    state: DeliveryState,
    detail: &str,
    pause: Option<Duration>,
) -> Result<()> {
    let recorded = sqlx::query(
        "UPDATE deliveries SET state = $2, detail = $3, tries = tries + 1, tried_at = now(),
             due_at = now() + make_interval(secs => $4), payload = CASE WHEN $2 <> 'delivered' THEN payload END
         WHERE id = $1 AND state = 'pending'",
    );
    let seconds = pause.map(|pause| pause.as_secs_f64());
    recorded.bind(id).bind(state.to_string()).bind(text(detail)).bind(seconds).execute(db).await.map(drop)
}

/// The outer `None` is for no such delivery.
pub async fn project_of(db: impl PgExecutor<'_>, id: i64) -> Result<Option<Option<i32>>> {
    sqlx::query_scalar("SELECT project_id FROM deliveries WHERE id = $1").bind(id).fetch_optional(db).await
}

/// Makes a delivery due at once. False if there is none with something left to send.
pub async fn retry(db: impl PgExecutor<'_>, id: i64) -> Result<bool> {
    let retried = sqlx::query(
        "UPDATE deliveries SET state = 'pending', due_at = now() WHERE id = $1 AND payload IS NOT NULL
         RETURNING pg_notify($2, $3)",
    );
    Ok(retried.bind(id).bind(CHANNEL).bind(Topic::Deliveries.payload()).execute(db).await?.rows_affected() == 1)
}

#[derive(FromRow)]
struct ViewRow {
    id: i64,
    channel: String,
    project: Option<String>,
    run_id: Option<i64>,
    recipient: String,
    subject: String,
    state: String,
    tries: i32,
    detail: Option<String>,
    created_at: Time,
    tried_at: Option<Time>,
    due_at: Option<Time>,
}

impl ViewRow {
    fn view(self) -> Result<DeliveryView> {
        let Self { id, project, recipient, subject, tries, detail, .. } = self;
        let (channel, state, run) = (named(&self.channel)?, named(&self.state)?, self.run_id.map(RunId));
        let (created_at, tried_at, due_at) = (self.created_at.0, timestamp(self.tried_at), timestamp(self.due_at));
        Ok(DeliveryView {
            id,
            channel,
            project,
            run,
            recipient,
            subject,
            state,
            tries,
            detail,
            created_at,
            tried_at,
            due_at,
        })
    }
}

/// The newest records with an id up to `last`, among those that meet each filter that is given.
pub async fn newest(
    db: impl PgExecutor<'_>,
    projects: Option<&[i32]>,
    run: Option<RunId>,
    state: Option<DeliveryState>,
    last: i64,
    most: u32,
) -> Result<Vec<DeliveryView>> {
    let rows = sqlx::query_as(
        "SELECT id, channel, (SELECT name FROM projects WHERE projects.id = project_id) AS project, run_id, recipient,
                subject, state, tries, detail, created_at, tried_at, due_at
         FROM deliveries
         WHERE ($1::integer[] IS NULL OR project_id = ANY ($1)) AND ($2::bigint IS NULL OR run_id = $2)
             AND ($3::text IS NULL OR state = $3) AND id <= $4
         ORDER BY id DESC LIMIT $5",
    );
    let rows = rows.bind(projects).bind(run.map(|run| run.0)).bind(state.map(|state| state.to_string()));
    let rows = rows.bind(last).bind(i64::from(most)).persistent(false).fetch_all(db).await?;
    rows.into_iter().map(ViewRow::view).collect()
}
