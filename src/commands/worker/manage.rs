//! The operator's commands about workers.

use anyhow::Result;
use bytesize::ByteSize;
use serde_json::json;
use weir_shared::api::{Eviction, WorkerView};
use weir_shared::ids::WorkerId;

use crate::client::Server;
use crate::display::{self, local_time, plain};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the workers that have joined
    List(Common),
    /// Let a worker finish its runs, and give it no others but pinned ones, until it is resumed or restarted
    Drain(OnWorker),
    /// Give a drained worker new runs again
    Resume(OnWorker),
    /// Stop a worker's jobs and give it up, so that its runs move or fail
    Evict {
        /// Do not wait for the worker or its lease. If its machine is in fact on, a job may then run twice at once
        #[arg(long)]
        force: bool,
        #[command(flatten)]
        on: OnWorker,
    },
}

#[derive(clap::Args)]
pub struct Common {
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    server: Server,
}

#[derive(clap::Args)]
pub struct OnWorker {
    worker: WorkerId,
    #[command(flatten)]
    common: Common,
}

pub fn main(command: Command) -> Result<()> {
    let (on, action, body) = match command {
        Command::List(common) => return show(&common, common.server.client()?.get("workers")?),
        Command::Drain(on) => (on, "drain", json!({})),
        Command::Resume(on) => (on, "resume", json!({})),
        Command::Evict { force, on } => (on, "evict", json!(Eviction { force })),
    };
    show(&on.common, vec![on.common.server.client()?.post(&format!("workers/{}/{action}", on.worker), &body)?])
}

fn show(common: &Common, workers: Vec<WorkerView>) -> Result<()> {
    if common.json {
        return display::json(&workers);
    }
    let row = |WorkerView { id, name, state, slots, busy, labels, machine, heard_at }| {
        let [memory, disk] = [machine.free_memory, machine.free_disk].map(|bytes| ByteSize(bytes).to_string());
        let (labels, load) = (plain(&Vec::from_iter(labels).join(",")), format!("{:.2}", machine.load));
        [
            id.to_string(),
            plain(&name),
            state.to_string(),
            format!("{busy}/{slots}"),
            labels,
            load,
            memory,
            disk,
            local_time(heard_at),
        ]
    };
    display::table(
        ["WORKER", "NAME", "STATE", "SLOTS", "LABELS", "LOAD", "FREE MEMORY", "FREE DISK", "HEARD"],
        workers.into_iter().map(row),
    )
}
