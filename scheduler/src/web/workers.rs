//! The workers with their load, the pools, and for an administrator the size of the database.

use askama::Template;
use weir_shared::api::{WorkerState, WorkerView};

use weir_shared::run::PoolView;

use super::show::{self, Markup};
use super::{Frame, Page, Section, Visit, charts, render};

const TABLES_SHOWN: usize = 5;

#[derive(Template)]
#[template(path = "workers.html")]
struct Workers {
    frame: Frame,
    workers: Vec<WorkerView>,
    pools: Vec<PoolView>,
    is_queue_held: bool,
    tables: Vec<(String, u64)>,
}

pub async fn page(visit: Visit) -> Page {
    let Visit { operations, user, .. } = &visit;
    let mut workers = operations.workers(user).await?;
    workers.sort_by_key(is_gone);
    let tables = if user.is_admin() { operations.table_sizes(user).await? } else { Vec::new() };
    let tables = tables.into_iter().map(|(name, size)| (name, size as u64)).collect();
    let (pools, is_queue_held) = (operations.pools(user).await?, operations.queue(user).await?.is_held);
    render(Workers { frame: visit.frame(Section::Workers, "Workers"), workers, pools, is_queue_held, tables })
}

fn is_gone(worker: &WorkerView) -> bool {
    matches!(worker.state, WorkerState::Stopped | WorkerState::Lost)
}

/// Its words, icon and tone.
fn look(worker: &WorkerView) -> (&'static str, &'static str, &'static str) {
    match worker.state {
        WorkerState::Ready => ("Ready", "succeeded", "good"),
        WorkerState::Draining if worker.busy == 0 => ("Drained", "paused", "held"),
        WorkerState::Draining => ("Draining", "paused", "held"),
        WorkerState::DiskFull => ("Disk full", "warning", "bad"),
        WorkerState::Silent => ("Silent", "warning", "warn"),
        WorkerState::Stopped => ("Stopped", "disabled", "idle"),
        WorkerState::Evicting => ("Evicting", "killed", "warn"),
        WorkerState::Lost => ("Lost", "failed", "bad"),
    }
}

fn slots(worker: &WorkerView) -> Markup {
    charts::bar("Slots in use", worker.slots.into(), [("busy", worker.busy.into())])
}

fn in_use(pool: &PoolView) -> Markup {
    charts::bar("In use", pool.size.max(1).into(), [("busy", pool.used.unwrap_or(0).min(pool.size).into())])
}

fn load(worker: &WorkerView) -> Markup {
    let load = f64::from(worker.machine.load);
    charts::bar("Load", 1.0, [(if load > 1.0 { "warn" } else { "busy" }, load.min(1.0))])
}

impl Workers {
    /// Slots in use, and all slots.
    fn capacity(&self) -> (u32, u32) {
        let present = self.workers.iter().filter(|worker| !is_gone(worker));
        present.fold((0, 0), |(busy, all), worker| (busy + worker.busy, all + worker.slots))
    }

    fn database_size(&self) -> u64 {
        self.tables.iter().map(|table| table.1).sum()
    }

    fn share(&self, size: &u64) -> Markup {
        charts::bar("Share of the database", self.database_size() as f64, [("busy", *size as f64)])
    }
}
