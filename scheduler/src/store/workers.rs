//! Every worker that has joined. Only the leader writes here.

use std::time::Duration;

use sqlx::{PgExecutor, Result};
use uuid::Uuid;
use weir_shared::ids::WorkerId;
use weir_shared::message::SessionId;

use super::values::{Time, text, timestamp};
use crate::engine::WorkerRecord;

pub async fn all(db: impl PgExecutor<'_>) -> Result<Vec<WorkerRecord>> {
    let rows: Vec<(i32, Uuid, i64, Uuid, String, i32, i64, _)> =
        sqlx::query_as("SELECT id, folder, starts, session, name, slots, lease_ms, lost_at FROM workers ORDER BY id")
            .fetch_all(db)
            .await?;
    let records = rows.into_iter().map(|(id, folder, starts, session, name, slots, lease_ms, lost_at)| WorkerRecord {
        id: WorkerId(id),
        folder,
        starts,
        session: SessionId(session),
        name,
        slots: slots as u32,
        lease: Duration::from_millis(lease_ms as u64),
        lost_at: timestamp(lost_at),
    });
    Ok(records.collect())
}

/// Whether the worker has joined and has not been given up.
pub async fn is_present(db: impl PgExecutor<'_>, id: WorkerId) -> Result<bool> {
    sqlx::query_scalar("SELECT EXISTS (SELECT FROM workers WHERE id = $1 AND lost_at IS NULL)")
        .bind(id.0)
        .fetch_one(db)
        .await
}

pub async fn save(db: impl PgExecutor<'_>, worker: &WorkerRecord) -> Result<()> {
    sqlx::query(
        "INSERT INTO workers (id, folder, starts, session, name, slots, lease_ms, lost_at)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
         ON CONFLICT (id) DO UPDATE SET starts = $3, session = $4, name = $5, slots = $6, lease_ms = $7, lost_at = $8",
    )
    .bind(worker.id.0)
    .bind(worker.folder)
    .bind(worker.starts)
    .bind(worker.session.0)
    .bind(text(&worker.name))
    .bind(worker.slots as i32)
    .bind(worker.lease.as_millis() as i64)
    .bind(worker.lost_at.map(Time))
    .execute(db)
    .await
    .map(drop)
}
