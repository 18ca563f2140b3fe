//! Every worker that has joined. Only the leader writes here.

use std::time::Duration;

use sqlx::types::Json;
use sqlx::{FromRow, PgExecutor, Result, Type};
use uuid::Uuid;
use weir_shared::ids::WorkerId;
use weir_shared::message::{Machine, SessionId};

use super::values::{Time, text};
use crate::engine::WorkerRecord;

/// The columns of `workers`, in order.
#[derive(FromRow, Type)]
#[sqlx(type_name = "workers")]
struct WorkerRow {
    id: i32,
    folder: Uuid,
    starts: i64,
    session: Uuid,
    name: String,
    slots: i32,
    lease_ms: i64,
    is_drained: bool,
    is_evicted: bool,
    state: String,
    labels: Vec<String>,
    busy: i32,
    machine: Json<Machine>,
    heard_at: Time,
}

impl WorkerRow {
    fn new(worker: &WorkerRecord) -> Self {
        // JSON has no NaN, and a row that cannot be read back would stop every later leader.
        let load = if worker.machine.load.is_finite() { worker.machine.load } else { 0.0 };
        Self {
            id: worker.id.0,
            folder: worker.folder,
            starts: worker.starts,
            session: worker.session.0,
            name: text(&worker.name),
            slots: worker.slots as i32,
            lease_ms: worker.lease.as_millis() as i64,
            is_drained: worker.is_drained,
            is_evicted: worker.is_evicted,
            state: worker.state.to_string(),
            labels: worker.labels.iter().map(|label| text(label)).collect(),
            busy: worker.busy as i32,
            machine: Json(Machine { load, ..worker.machine }),
            heard_at: Time(worker.heard_at),
        }
    }

    fn record(self) -> Result<WorkerRecord> {
        Ok(WorkerRecord {
            id: WorkerId(self.id),
            folder: self.folder,
            starts: self.starts,
            session: SessionId(self.session),
            name: self.name,
            slots: self.slots as u32,
            lease: Duration::from_millis(self.lease_ms as u64),
            is_drained: self.is_drained,
            is_evicted: self.is_evicted,
            state: self.state.parse().map_err(|error| sqlx::Error::Decode(Box::new(error)))?,
            labels: self.labels.into_iter().collect(),
            busy: self.busy as u32,
            machine: self.machine.0,
            heard_at: self.heard_at.0,
        })
    }
}

/// One worker, or all of them.
pub async fn records(db: impl PgExecutor<'_>, id: Option<WorkerId>) -> Result<Vec<WorkerRecord>> {
    let rows = sqlx::query_as("SELECT * FROM workers WHERE $1::integer IS NULL OR id = $1 ORDER BY id");
    rows.bind(id.map(|id| id.0)).fetch_all(db).await?.into_iter().map(WorkerRow::record).collect()
}

/// Whether the worker has joined, and has not been given up or evicted.
pub async fn is_present(db: impl PgExecutor<'_>, id: WorkerId) -> Result<bool> {
    let present =
        sqlx::query_scalar("SELECT EXISTS (SELECT FROM workers WHERE id = $1 AND state <> 'lost' AND NOT is_evicted)");
    present.bind(id.0).fetch_one(db).await
}

pub async fn save(db: impl PgExecutor<'_>, workers: impl Iterator<Item = &WorkerRecord>) -> Result<()> {
    let saved = sqlx::query(
        "INSERT INTO workers SELECT * FROM unnest($1::workers[])
         ON CONFLICT (id) DO UPDATE SET
             starts = excluded.starts, session = excluded.session, name = excluded.name, slots = excluded.slots,
             lease_ms = excluded.lease_ms, is_drained = excluded.is_drained, is_evicted = excluded.is_evicted,
             state = excluded.state, labels = excluded.labels, busy = excluded.busy, machine = excluded.machine,
             heard_at = excluded.heard_at",
    );
    let rows: Vec<WorkerRow> = workers.map(WorkerRow::new).collect();
    saved.bind(rows).execute(db).await.map(drop)
}
