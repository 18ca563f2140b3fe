//! The leader's view of each worker: joining, restarting, draining, and being given up.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::time::Duration;

use jiff::Timestamp;
use weir_shared::api::WorkerState;
use weir_shared::ids::{AttemptId, RunId, Ticket, WorkerId};
use weir_shared::message::{DirectoryName, Heartbeat, Intake, Notice, Orders, SessionId};
use weir_shared::run::{Binding, Event, Outcome};

use super::{Engine, WorkerCommand, WorkerRecord, elapsed};

/// A worker that has been silent for this long gets no new work.
const SILENT_AFTER: Duration = Duration::from_secs(15);
/// Added to lease and kill grace before a worker is given up, for clocks that run at different rates.
const MARGIN: Duration = Duration::from_secs(5);
/// After an outage or a takeover, workers get this long to be heard before any is given up.
const LISTEN_FIRST: Duration = Duration::from_secs(30);
/// A worker's row is rewritten at least this often while it is heard.
const STORE_EVERY: Duration = Duration::from_secs(10);
const STRAINED_BELOW_BYTES: u64 = 512 << 20;
const STRAINED_ABOVE_LOAD: f32 = 2.0;

pub(super) struct Worker {
    /// As last stored, but for its `machine`.
    pub record: WorkerRecord,
    /// `None` until this leader has had a heartbeat from it.
    pub intake: Option<Intake>,
    /// The unfinished runs whose directories it has.
    pub runs: BTreeMap<RunId, DirectoryName>,
    pub last_ticket: Ticket,
    pub last_heard: Timestamp,
    /// Of its latest heartbeat, to tell an overtaken one.
    pub uptime: Duration,
    /// Each with its project.
    pub attempts: BTreeMap<Ticket, (AttemptId, i32)>,
    /// Attempts that it is not known to have received, and when each was last sent.
    pub unconfirmed: BTreeMap<Ticket, Timestamp>,
    pub orders: Orders,
}

impl Worker {
    pub fn state(&self, now: Timestamp) -> WorkerState {
        let is_silent = elapsed(self.last_heard, now) >= SILENT_AFTER;
        match self.intake {
            _ if self.record.is_evicted => WorkerState::Evicting,
            None if !is_silent || self.record.state == WorkerState::Stopped => self.record.state,
            Some(Intake::Closed) if self.attempts.is_empty() => WorkerState::Stopped,
            _ if is_silent => WorkerState::Silent,
            _ if self.record.machine.is_disk_full => WorkerState::DiskFull,
            _ if self.takes_new_runs() => WorkerState::Ready,
            _ => WorkerState::Draining,
        }
    }

    pub fn takes_jobs(&self, now: Timestamp) -> bool {
        matches!(self.intake, Some(Intake::Open | Intake::OwnRuns))
            && matches!(self.state(now), WorkerState::Ready | WorkerState::Draining)
    }

    pub fn takes_new_runs(&self) -> bool {
        self.intake == Some(Intake::Open) && !self.record.is_drained
    }

    pub fn free_slots(&self, now: Timestamp) -> usize {
        let free = (self.record.slots as usize).saturating_sub(self.attempts.len());
        if free > 0 && self.takes_jobs(now) { free } else { 0 }
    }

    pub fn is_strained(&self) -> bool {
        self.record.machine.free_memory < STRAINED_BELOW_BYTES || self.record.machine.load > STRAINED_ABOVE_LOAD
    }

    /// When its jobs have certainly been stopped, if it stays silent.
    pub fn given_up_at(&self) -> Timestamp {
        self.last_heard.checked_add(self.record.lease + MARGIN).unwrap_or(Timestamp::MAX)
    }
}

impl Engine {
    /// Its silence counts from now: an earlier leader may have renewed its lease a moment ago.
    pub(super) fn remember_worker(&mut self, record: WorkerRecord, now: Timestamp) {
        if record.state == WorkerState::Lost {
            self.lost_workers.insert(record.id, record);
            return;
        }
        self.sessions.insert(record.session, record.id);
        let worker = Worker {
            record,
            intake: None,
            runs: BTreeMap::new(),
            last_ticket: Ticket(0),
            last_heard: now,
            uptime: Duration::ZERO,
            attempts: BTreeMap::new(),
            unconfirmed: BTreeMap::new(),
            orders: Orders::default(),
        };
        self.workers.insert(worker.record.id, worker);
    }

    pub fn worker_count(&self) -> usize {
        self.workers.len()
    }

    /// Whether workers can reach this leader. While they cannot, their silence means nothing.
    pub fn set_reachable(&mut self, is_reachable: bool, now: Timestamp) {
        self.listening_since = is_reachable.then_some(now);
    }

    pub(super) fn hold(&mut self, binding: Binding, attempt: AttemptId, project: i32, now: Timestamp) {
        if let Some(worker) = self.workers.get_mut(&binding.worker) {
            worker.attempts.insert(binding.ticket, (attempt, project));
            worker.unconfirmed.insert(binding.ticket, now);
            self.lines.served(project, binding.ticket);
        }
    }

    /// Stores a worker's row if it has changed in a way that people should see, or `anyway`.
    pub(super) fn store_worker(&mut self, id: WorkerId, anyway: bool, now: Timestamp) {
        let Some(worker) = self.workers.get_mut(&id) else { return };
        let (state, busy) = (worker.state(now), worker.attempts.len() as u32);
        let heard_at = if worker.intake.is_some() { worker.last_heard } else { worker.record.heard_at };
        let record = &mut worker.record;
        if anyway || (state, busy) != (record.state, record.busy) || elapsed(record.heard_at, heard_at) >= STORE_EVERY {
            (record.state, record.busy, record.heard_at) = (state, busy, heard_at);
            self.batch.workers.insert(id, record.clone());
        }
    }

    pub(super) fn register(&mut self, session: SessionId, heartbeat: &Heartbeat, now: Timestamp) {
        let records = || self.workers.values().map(|worker| &worker.record).chain(self.lost_workers.values());
        let known = records().find(|record| record.folder == heartbeat.folder);
        let refusal = known.filter(|known| known.starts >= heartbeat.starts).and_then(|known| match known.state {
            _ if known.is_evicted => Some("it was evicted. Start it again to rejoin".into()),
            WorkerState::Lost => None,
            _ => Some(format!(
                "{} has since started as worker {} on this folder or a copy of it. Give each worker a folder of its own",
                known.name, known.id
            )),
        });
        if let Some(reason) = refusal {
            return self.batch.notices.push((session, Notice::Refused(reason)));
        }
        let id = known
            .map_or_else(|| WorkerId(records().map(|record| record.id.0).max().unwrap_or(0) + 1), |known| known.id);
        let record = WorkerRecord {
            id,
            folder: heartbeat.folder,
            starts: heartbeat.starts,
            session,
            name: heartbeat.name.clone(),
            slots: heartbeat.slots,
            lease: self.settings.lease + self.settings.kill_grace,
            is_drained: known.is_some_and(|known| known.is_drained && known.session == session),
            is_evicted: false,
            state: WorkerState::Ready,
            labels: heartbeat.labels.clone(),
            busy: 0,
            machine: heartbeat.machine,
            heard_at: now,
        };
        self.batch.workers.insert(id, record.clone());
        self.lost_workers.remove(&id);
        let Some(worker) = self.workers.get_mut(&id) else { return self.remember_worker(record, now) };

        // It holds the folder's lock, so its predecessor and that one's jobs are dead.
        self.sessions.remove(&std::mem::replace(&mut worker.record, record).session);
        self.sessions.insert(session, id);
        (worker.orders, worker.uptime, worker.intake) = (Orders::default(), Duration::ZERO, None);
        let replayed: HashSet<Ticket> = heartbeat.holding.iter().copied().collect();
        let lost: Vec<_> = worker.attempts.extract_if(.., |ticket, _| !replayed.contains(ticket)).collect();
        worker.unconfirmed.clear();
        lost.into_iter().for_each(|(_, held)| self.lose(held, format!("lost when worker {id} restarted"), now));
    }

    fn lose(&mut self, (AttemptId { run, node, attempt }, project): (AttemptId, i32), reason: String, now: Timestamp) {
        self.lines.slot_freed(project);
        self.apply(run, Event::Finished { node, attempt, at: now, outcome: Outcome::Lost { reason } }, now);
    }

    pub(super) fn steer_worker(&mut self, id: WorkerId, command: WorkerCommand, now: Timestamp) -> Result<(), String> {
        let worker = self.workers.get_mut(&id).ok_or_else(|| format!("worker {id} has already been given up"))?;
        match command {
            WorkerCommand::Drain | WorkerCommand::Resume if worker.record.is_evicted => {
                return Err(format!("worker {id} is being evicted"));
            }
            WorkerCommand::Drain => worker.record.is_drained = true,
            WorkerCommand::Resume => worker.record.is_drained = false,
            WorkerCommand::Evict { force } => {
                worker.record.is_evicted = true;
                worker.orders.kill.extend(worker.attempts.keys());
                self.addressed.insert(id);
                if force || worker.attempts.is_empty() {
                    self.give_up(id, now);
                }
            }
        }
        self.store_worker(id, true, now);
        Ok(())
    }

    /// Notes who has fallen silent, and gives up those whose jobs have certainly been stopped by now.
    pub fn check_workers(&mut self, now: Timestamp) {
        let listen_first = LISTEN_FIRST.min(self.settings.lease);
        let has_listened = self.listening_since.is_some_and(|since| elapsed(since, now) >= listen_first);
        for id in Vec::from_iter(self.workers.keys().copied()) {
            if has_listened && self.workers[&id].given_up_at() < now {
                self.give_up(id, now);
            }
            self.store_worker(id, false, now);
        }
    }

    pub(super) fn give_up(&mut self, id: WorkerId, now: Timestamp) {
        let Some(Worker { record, attempts, .. }) = self.workers.remove(&id) else { return };
        self.sessions.remove(&record.session);
        let record = WorkerRecord { state: WorkerState::Lost, busy: 0, ..record };
        self.batch.workers.insert(id, record.clone());
        self.lost_workers.insert(id, record);
        let tied = self.runs.iter().filter(|(_, live)| live.tied_to() == Some(id)).map(|(&run, _)| run);
        BTreeSet::from_iter(tied).into_iter().for_each(|run| self.check_home(run, now));
        attempts.into_values().for_each(|held| self.lose(held, format!("lost with worker {id}"), now));
    }

    /// If a run's worker is lost, moves the run where that is safe, and otherwise fails it.
    pub(super) fn check_home(&mut self, id: RunId, now: Timestamp) {
        let Some(live) = self.runs.get_mut(&id) else { return };
        let Some(lost) = live.tied_to().and_then(|worker| self.lost_workers.get(&worker)) else { return };
        let worker = format!("worker {} ({})", lost.id, lost.name);
        let settings = &live.run.spec().settings;
        let reason = if !live.run.needs_its_directory() || live.run.spec().abandoned.is_some() {
            return;
        } else if settings.pinned_to.is_some() {
            format!("the run is pinned to {worker}, which was lost")
        } else if live.facts.home.has_files && !settings.moves_on_worker_loss {
            format!("{worker} was lost with the run's files; `weir rerun {id} --fresh-directory` goes on without them")
        } else {
            (live.facts.home.worker, live.facts.home.has_files) = (None, false);
            self.note(id, format!("{worker} was lost, so the run goes on in a new directory"), now);
            return self.line_up(id);
        };
        self.apply(id, Event::Abandoned { reason }, now);
    }
}
