//! The leader's side of the protocol: reports, leases, repeats, and workers that restart or are lost.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::time::Duration;

use jiff::Timestamp;
use weir_shared::ids::{AttemptId, RunId, Ticket, WorkerId};
use weir_shared::message::{
    self, Finished, Heartbeat, Intake, Lease, Notice, Orders, Release, Report, SessionId, Terms,
};
use weir_shared::run::{Binding, Event, Outcome};
use weir_shared::status::Status;

use super::{Engine, WorkerRecord, elapsed};

/// A worker that has been silent for this long gets no new work.
const SILENT_AFTER: Duration = Duration::from_secs(15);
/// Added to lease and kill grace before a worker is given up, for clocks that run at different rates.
const MARGIN: Duration = Duration::from_secs(5);
/// After an outage or a takeover, workers get this long to be heard before any is given up.
const LISTEN_FIRST: Duration = Duration::from_secs(30);
/// An assignment that a heartbeat does not mention is sent again once it is this old.
const REPEAT_AFTER: Duration = Duration::from_secs(1);

pub(super) struct Worker {
    pub record: WorkerRecord,
    /// `Closed` until this leader has had a heartbeat from it.
    pub intake: Intake,
    /// The unfinished runs whose directories it has.
    pub runs: BTreeSet<RunId>,
    pub last_ticket: Ticket,
    last_heard: Timestamp,
    /// Of its latest heartbeat, to tell an overtaken one.
    uptime: Duration,
    attempts: BTreeMap<Ticket, AttemptId>,
    /// Attempts that it is not known to have received, and when each was last sent.
    unconfirmed: BTreeMap<Ticket, Timestamp>,
    orders: Orders,
}

impl Worker {
    pub fn free_slots(&self, now: Timestamp) -> usize {
        let is_there = self.intake != Intake::Closed && elapsed(self.last_heard, now) < SILENT_AFTER;
        if is_there { (self.record.slots as usize).saturating_sub(self.attempts.len()) } else { 0 }
    }
}

impl Engine {
    /// Its silence counts from now: an earlier leader may have renewed its lease a moment ago.
    pub(super) fn remember_worker(&mut self, record: WorkerRecord, now: Timestamp) {
        if record.lost_at.is_some() {
            self.lost_workers.insert(record.id, record);
            return;
        }
        self.sessions.insert(record.session, record.id);
        let worker = Worker {
            record,
            intake: Intake::Closed,
            runs: BTreeSet::new(),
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

    pub(super) fn hold(&mut self, binding: Binding, attempt: AttemptId, now: Timestamp) {
        if let Some(worker) = self.workers.get_mut(&binding.worker) {
            worker.attempts.insert(binding.ticket, attempt);
            worker.unconfirmed.insert(binding.ticket, now);
        }
    }

    pub(super) fn orders_for(&mut self, id: WorkerId) -> Option<&mut Orders> {
        let worker = self.workers.get_mut(&id)?;
        self.addressed.insert(id);
        Some(&mut worker.orders)
    }

    pub(super) fn write_orders(&mut self) {
        for id in std::mem::take(&mut self.addressed) {
            let Some(worker) = self.workers.get_mut(&id) else { continue };
            let floor = worker.unconfirmed.keys().next().copied().unwrap_or(Ticket(self.next_ticket));
            let mut rest = std::mem::take(&mut worker.orders);
            for assign in message::batches(std::mem::take(&mut rest.assign)) {
                let orders = Orders { floor, assign, ..std::mem::take(&mut rest) };
                self.batch.notices.push((worker.record.session, Notice::Orders(orders)));
            }
        }
    }

    pub fn report(&mut self, session: SessionId, report: Report, now: Timestamp) {
        if let Some(heartbeat) = report.heartbeat.as_ref().filter(|_| !self.sessions.contains_key(&session)) {
            self.register(session, heartbeat, now);
        }
        let Some(&id) = self.sessions.get(&session) else { return };
        // Times move onto this clock by how long before the sending they were.
        let local = |at: Timestamp| now.checked_sub(elapsed(at, report.sent_at)).unwrap_or(now);
        for (ticket, at) in report.started {
            self.started(id, ticket, local(at), now);
        }
        for result in report.finished {
            self.finished(
                id,
                Finished { started_at: result.started_at.map(local), ended_at: local(result.ended_at), ..result },
                now,
            );
        }
        if let Some(heartbeat) = report.heartbeat {
            self.answer_heartbeat(id, heartbeat, now);
        }
    }

    fn register(&mut self, session: SessionId, heartbeat: &Heartbeat, now: Timestamp) {
        let records = || self.workers.values().map(|worker| &worker.record).chain(self.lost_workers.values());
        let known = records().find(|record| record.folder == heartbeat.folder);
        if let Some(rival) = known.filter(|known| known.lost_at.is_none() && known.starts >= heartbeat.starts) {
            let reason = format!(
                "{} has since started as worker {} on this folder or a copy of it. Give each worker a folder of its own",
                rival.name, rival.id
            );
            return self.batch.notices.push((session, Notice::Refused(reason)));
        }
        let id = known
            .map_or_else(|| WorkerId(records().map(|record| record.id.0).max().unwrap_or(0) + 1), |known| known.id);
        let Heartbeat { folder, starts, slots, .. } = *heartbeat;
        let (name, lease) = (heartbeat.name.clone(), self.settings.lease + self.settings.kill_grace);
        let record = WorkerRecord { id, folder, starts, session, name, slots, lease, lost_at: None };
        self.batch.workers.insert(id, record.clone());
        self.lost_workers.remove(&id);
        let Some(worker) = self.workers.get_mut(&id) else { return self.remember_worker(record, now) };

        // It holds the folder's lock, so its predecessor and that one's jobs are dead.
        self.sessions.remove(&std::mem::replace(&mut worker.record, record).session);
        self.sessions.insert(session, id);
        (worker.orders, worker.uptime) = (Orders::default(), Duration::ZERO);
        let replayed: HashSet<Ticket> = heartbeat.holding.iter().copied().collect();
        let lost: Vec<_> = worker.attempts.extract_if(.., |ticket, _| !replayed.contains(ticket)).collect();
        worker.unconfirmed.clear();
        lost.into_iter().for_each(|(_, attempt)| self.lose(attempt, format!("lost when worker {id} restarted"), now));
    }

    fn lose(&mut self, AttemptId { run, node, attempt }: AttemptId, reason: String, now: Timestamp) {
        self.apply(run, Event::Finished { node, attempt, at: now, outcome: Outcome::Lost { reason } }, now);
    }

    fn started(&mut self, id: WorkerId, ticket: Ticket, at: Timestamp, now: Timestamp) {
        let Some(worker) = self.workers.get_mut(&id) else { return };
        worker.unconfirmed.remove(&ticket);
        if let Some(&AttemptId { run, node, attempt }) = worker.attempts.get(&ticket) {
            self.apply(run, Event::Started { node, attempt, at }, now);
        }
    }

    fn finished(&mut self, id: WorkerId, result: Finished, now: Timestamp) {
        let Finished { ticket, started_at, ended_at, outcome, log } = result;
        self.orders_for(id).into_iter().for_each(|orders| orders.stored.push(ticket));
        started_at.into_iter().for_each(|at| self.started(id, ticket, at, now));
        let Some(worker) = self.workers.get_mut(&id) else { return };
        worker.unconfirmed.remove(&ticket);
        let Some(key @ AttemptId { run, node, attempt }) = worker.attempts.remove(&ticket) else { return };
        if let Some(live) = self.runs.get_mut(&run).filter(|live| live.facts.home.worker == Some(id)) {
            live.facts.home.has_files |= started_at.is_some() && !matches!(outcome, Outcome::Lost { .. });
        }
        self.apply(run, Event::Finished { node, attempt, at: ended_at, outcome }, now);
        self.batch.attempts.entry(key).and_modify(|(_, end)| *end = Some(log));
    }

    /// Renews the lease, and repeats whatever the heartbeat shows to have been lost.
    fn answer_heartbeat(&mut self, id: WorkerId, heartbeat: Heartbeat, now: Timestamp) {
        let Some(worker) = self.workers.get_mut(&id).filter(|worker| worker.uptime <= heartbeat.uptime) else { return };
        (worker.last_heard, worker.uptime, worker.intake) = (now, heartbeat.uptime, heartbeat.intake);
        self.addressed.insert(id);
        let settings = self.settings;
        if worker.record.lease < settings.lease + settings.kill_grace {
            worker.record.lease = settings.lease + settings.kill_grace;
            self.batch.workers.insert(id, worker.record.clone());
        }
        let may_stop = worker.attempts.is_empty()
            && (worker.intake == Intake::Closed || worker.intake == Intake::OwnRuns && worker.runs.is_empty());
        let terms = Terms { limits: self.site.limits, kill_grace: settings.kill_grace };
        worker.orders.lease =
            Some(Lease { worker: id, until: heartbeat.uptime.saturating_add(settings.lease), terms, may_stop });

        for ticket in heartbeat.holding {
            worker.unconfirmed.remove(&ticket);
            if !worker.attempts.contains_key(&ticket) {
                // Given up, or ended by this very report. A kill of what has ended does nothing.
                worker.orders.kill.push(ticket);
            }
        }
        let ended = heartbeat.directories.into_iter().filter(|directory| !self.directories.contains_key(directory));
        worker
            .orders
            .release
            .extend(ended.map(|directory| Release { directory, keep_for: Some(settings.keep_directories) }));
        let mut to_repeat = Vec::new();
        for (&ticket, &attempt) in &worker.attempts {
            if self.runs.get(&attempt.run).is_some_and(|live| live.run.attempt(attempt.node).status == Status::Killing)
            {
                worker.orders.kill.push(ticket);
            } else if let Some(sent) =
                worker.unconfirmed.get_mut(&ticket).filter(|sent| elapsed(**sent, now) >= REPEAT_AFTER)
            {
                *sent = now;
                to_repeat.push((Binding { worker: id, ticket }, attempt));
            }
        }
        to_repeat.into_iter().for_each(|(binding, attempt)| self.send_assignment(binding, attempt));
    }

    /// Gives up the workers whose jobs have certainly been stopped by now.
    pub fn expire_workers(&mut self, now: Timestamp) {
        let listen_first = LISTEN_FIRST.min(self.settings.lease);
        if self.listening_since.is_none_or(|since| elapsed(since, now) < listen_first) {
            return;
        }
        let is_overdue = |worker: &&Worker| elapsed(worker.last_heard, now) > worker.record.lease + MARGIN;
        let overdue: Vec<WorkerId> = self.workers.values().filter(is_overdue).map(|worker| worker.record.id).collect();
        overdue.into_iter().for_each(|id| self.give_up(id, now));
    }

    fn give_up(&mut self, id: WorkerId, now: Timestamp) {
        let Some(Worker { mut record, attempts, .. }) = self.workers.remove(&id) else { return };
        self.sessions.remove(&record.session);
        record.lost_at = Some(now);
        self.batch.workers.insert(id, record.clone());
        self.lost_workers.insert(id, record);
        let tied: BTreeSet<RunId> =
            self.runs.iter().filter(|(_, live)| live.tied_to() == Some(id)).map(|(&run, _)| run).collect();
        tied.into_iter().for_each(|run| self.check_home(run, now));
        attempts.into_values().for_each(|attempt| self.lose(attempt, format!("lost with worker {id}"), now));
    }

    /// If a run's worker is lost, moves the run where that is safe, and otherwise ends it.
    pub(super) fn check_home(&mut self, id: RunId, now: Timestamp) {
        let Some(live) = self.runs.get_mut(&id) else { return };
        let Some(lost) = live.tied_to().and_then(|worker| self.lost_workers.get(&worker)) else { return };
        let worker = format!("worker {} ({})", lost.id, lost.name);
        let settings = &live.run.spec().settings;
        let reason = if settings.pinned_to.is_some() {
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
