//! The leader's decisions, with no I/O and no clock.
//!
//! The engine holds every unfinished run and every worker in memory. It is fed requests, reports and the time, and
//! [`Engine::flush`] returns all that follows from them as one batch. If a batch cannot be stored, the engine is thrown
//! away and a new one is built from the store.

mod explain;
mod lines;
mod overlap;
mod placement;
mod records;
mod reports;
mod runs;
#[cfg(test)]
mod simulation;
mod workers;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use weir_shared::ids::{RunId, Ticket, WorkerId};
use weir_shared::message::{DirectoryName, SessionId};
use weir_shared::run::{Event, Pools, Site};

use self::lines::Lines;
use self::overlap::{FlowKey, FlowRuns, Parked};
pub use self::records::{
    Answer, Batch, Home, Request, RequestId, RunChange, RunFacts, StoredRun, WorkerCommand, WorkerRecord,
};
use self::runs::LiveRun;
use self::workers::Worker;

#[derive(Clone, Copy, Debug)]
pub struct EngineSettings {
    /// How long a worker's jobs go on without word from a leader.
    pub lease: Duration,
    pub kill_grace: Duration,
    /// How long a worker keeps the directory of a run that may be rerun.
    pub keep_directories: Duration,
    /// Further runs of a flow wait for their turn.
    pub max_runs_per_flow: usize,
}

pub struct Engine {
    settings: EngineSettings,
    site: Arc<Site>,
    next_ticket: i64,
    batch: Batch,

    runs: HashMap<RunId, LiveRun>,
    /// Runs that wait for their turn. They have no state machine yet, so a long queue of large flows costs little.
    dormant: HashMap<RunId, StoredRun>,
    /// Runs with something to store.
    changed: BTreeSet<RunId>,
    wakes: BTreeSet<(Timestamp, RunId)>,
    /// Those of unfinished runs.
    directories: HashMap<DirectoryName, RunId>,
    flows: HashMap<FlowKey, FlowRuns>,
    /// Flows in which a run may now begin.
    turns_due: BTreeSet<FlowKey>,
    /// No run begins meanwhile.
    pub is_queue_held: bool,
    parked: Parked,
    pub pools: Pools,
    lines: Lines,

    workers: BTreeMap<WorkerId, Worker>,
    sessions: HashMap<SessionId, WorkerId>,
    /// Workers that were given up. One that returns gets its id back.
    lost_workers: BTreeMap<WorkerId, WorkerRecord>,
    /// Workers with orders to send.
    addressed: BTreeSet<WorkerId>,
    /// Since when workers have been able to reach this leader. `None` while they cannot.
    listening_since: Option<Timestamp>,
}

impl Engine {
    /// `first_ticket` must be above every ticket that was ever given out.
    pub fn new(
        settings: EngineSettings,
        site: Arc<Site>,
        first_ticket: Ticket,
        workers: Vec<WorkerRecord>,
        now: Timestamp,
    ) -> Self {
        let mut engine = Self {
            settings,
            site,
            next_ticket: first_ticket.0,
            batch: Batch::default(),
            runs: HashMap::new(),
            dormant: HashMap::new(),
            changed: BTreeSet::new(),
            wakes: BTreeSet::new(),
            directories: HashMap::new(),
            flows: HashMap::new(),
            turns_due: BTreeSet::new(),
            is_queue_held: false,
            parked: Parked::default(),
            pools: Pools::default(),
            lines: Lines::default(),
            workers: BTreeMap::new(),
            sessions: HashMap::new(),
            lost_workers: BTreeMap::new(),
            addressed: BTreeSet::new(),
            listening_since: None,
        };
        workers.into_iter().for_each(|record| engine.remember_worker(record, now));
        engine
    }

    /// Deals with a request that is the engine's to answer, and strikes any other off.
    pub fn request(&mut self, id: RequestId, run: RunId, request: Option<Request>, now: Timestamp) {
        let answer = match request {
            Some(Request::Command { command, user }) => {
                let refusal = self.apply(run, Event::Asked { command, user }, now);
                // A retry may bring back jobs that need a worker which was lost while none did.
                self.check_home(run, now);
                refusal.map_or(Answer::Done, |refusal| Answer::Refused(refusal.0))
            }
            Some(Request::Explain { job }) => {
                // Or a run that was admitted a moment ago would seem to wait for nothing.
                self.take_turns(now);
                self.place(now);
                Answer::Why(self.explain(run, job.as_deref(), now))
            }
            Some(Request::Worker { id, command }) => {
                self.steer_worker(id, command, now).map_or_else(Answer::Refused, |()| Answer::Done)
            }
            Some(Request::HoldQueue(is_held)) => {
                self.is_queue_held = is_held;
                return self.batch.handled.push(id);
            }
            Some(Request::ResizePool { name, size }) => {
                self.pools.resize(&name, size);
                return self.batch.handled.push(id);
            }
            Some(Request::ShowPools) => Answer::Pools(self.pools.used()),
            Some(Request::Admit) | None => return self.batch.handled.push(id),
        };
        self.batch.answers.push((id, answer));
    }

    /// When [`Self::flush`] next has something to do by itself.
    pub fn next_wake(&self) -> Option<Timestamp> {
        self.wakes.first().map(|&(at, _)| at)
    }

    /// Starts whatever can start, and returns all that has to be stored and sent.
    pub fn flush(&mut self, now: Timestamp) -> Batch {
        while let Some(&(_, id)) = self.wakes.first().filter(|&&(at, _)| at <= now) {
            self.apply(id, Event::Tick, now);
        }
        self.take_turns(now);
        self.place(now);
        self.record_changes();
        self.write_orders();
        std::mem::take(&mut self.batch)
    }
}

fn elapsed(since: Timestamp, now: Timestamp) -> Duration {
    now.duration_since(since).try_into().unwrap_or_default()
}
