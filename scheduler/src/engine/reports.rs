//! The leader's side of the protocol: results, leases, and repeating whatever was lost.

use std::collections::HashSet;
use std::time::Duration;

use jiff::Timestamp;
use weir_shared::ids::{AttemptId, Ticket, WorkerId};
use weir_shared::message::{
    DirectoryName, Finished, Heartbeat, Intake, Lease, Notice, Orders, Release, Report, SessionId, Terms,
};
use weir_shared::run::{Binding, Event, NeedId, Outcome};
use weir_shared::status::Status;

use super::{Engine, elapsed};

/// An assignment that a heartbeat does not mention is sent again once it is this old.
const REPEAT_AFTER: Duration = Duration::from_secs(1);

impl Engine {
    pub(super) fn orders_for(&mut self, id: WorkerId) -> Option<&mut Orders> {
        let worker = self.workers.get_mut(&id)?;
        self.addressed.insert(id);
        Some(&mut worker.orders)
    }

    pub(super) fn write_orders(&mut self) {
        for id in std::mem::take(&mut self.addressed) {
            let Some(worker) = self.workers.get_mut(&id) else { continue };
            let floor = worker.unconfirmed.keys().next().copied().unwrap_or(Ticket(self.next_ticket));
            let orders = Orders { floor, ..std::mem::take(&mut worker.orders) };
            self.batch.notices.extend(orders.split().map(|orders| (worker.record.session, Notice::Orders(orders))));
        }
    }

    pub fn report(&mut self, session: SessionId, report: Report, now: Timestamp) {
        if let Some(heartbeat) = report.heartbeat.as_ref().filter(|_| !self.sessions.contains_key(&session)) {
            self.register(session, heartbeat, now);
        }
        let Some(&id) = self.sessions.get(&session) else { return };
        report.heartbeat.iter().flat_map(|heartbeat| &heartbeat.gone).for_each(|name| self.directory_gone(id, name));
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
        if self.workers.get(&id).is_some_and(|worker| worker.record.is_evicted && worker.attempts.is_empty()) {
            self.give_up(id, now);
        }
    }

    fn directory_gone(&mut self, worker: WorkerId, name: &DirectoryName) {
        match self.directories.get(name).and_then(|run| self.runs.get_mut(run)) {
            Some(live) => live.is_directory_gone |= live.facts.home.worker == Some(worker),
            None => self.batch.gone.push((worker, name.clone())),
        }
    }

    fn started(&mut self, id: WorkerId, ticket: Ticket, at: Timestamp, now: Timestamp) {
        let Some(worker) = self.workers.get_mut(&id) else { return };
        worker.unconfirmed.remove(&ticket);
        if let Some(&(AttemptId { run, node, attempt }, _)) = worker.attempts.get(&ticket) {
            self.apply(run, Event::Started { node, attempt, at }, now);
        }
    }

    fn finished(&mut self, id: WorkerId, result: Finished, now: Timestamp) {
        let Finished { ticket, started_at, ended_at, mut outcome, log } = result;
        self.orders_for(id).into_iter().for_each(|orders| orders.stored.push(ticket));
        started_at.into_iter().for_each(|at| self.started(id, ticket, at, now));
        let Some(worker) = self.workers.get_mut(&id) else { return };
        worker.unconfirmed.remove(&ticket);
        let Some((key @ AttemptId { run, node, attempt }, project)) = worker.attempts.remove(&ticket) else { return };
        self.lines.slot_freed(project);
        if outcome == Outcome::Killed && worker.record.is_evicted {
            outcome = Outcome::Lost { reason: format!("stopped because worker {id} was evicted") };
        }
        if let Some(live) = self.runs.get_mut(&run).filter(|live| live.run.spec().needs.of(node) == NeedId::HOME) {
            live.facts.home.has_files |= started_at.is_some() && !matches!(outcome, Outcome::Lost { .. });
        }
        self.apply(run, Event::Finished { node, attempt, at: ended_at, outcome }, now);
        self.batch.attempts.entry(key).and_modify(|(_, end)| *end = Some(log));
    }

    /// Renews the lease, and repeats whatever the heartbeat shows to have been lost.
    fn answer_heartbeat(&mut self, id: WorkerId, heartbeat: Heartbeat, now: Timestamp) {
        let Some(worker) = self.workers.get_mut(&id).filter(|worker| worker.uptime <= heartbeat.uptime) else { return };
        self.addressed.insert(id);
        if worker.record.is_evicted {
            return worker.orders.kill.extend(worker.attempts.keys());
        }
        // Once it has been told that it may stop, it could be gone at any moment, and must be given nothing more.
        let has_runs_to_finish =
            heartbeat.intake == Intake::OwnRuns && !worker.runs.is_empty() && worker.intake != Some(Intake::Closed);
        let may_stop = heartbeat.intake != Intake::Open && !has_runs_to_finish && worker.attempts.is_empty();
        worker.intake = Some(if may_stop { Intake::Closed } else { heartbeat.intake });
        (worker.last_heard, worker.uptime, worker.record.machine) = (now, heartbeat.uptime, heartbeat.machine);
        let settings = self.settings;
        let is_lease_longer = worker.record.lease < settings.lease + settings.kill_grace;
        worker.record.lease = worker.record.lease.max(settings.lease + settings.kill_grace);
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
        let open: HashSet<&DirectoryName> = heartbeat.directories.iter().collect();
        worker.orders.reserve.extend(worker.runs.values().filter(|directory| !open.contains(directory)).cloned());
        let ended = heartbeat.directories.into_iter().filter(|directory| !self.directories.contains_key(directory));
        worker
            .orders
            .release
            .extend(ended.map(|directory| Release { directory, keep_for: Some(settings.keep_directories) }));
        let mut to_repeat = Vec::new();
        for (&ticket, &(attempt, _)) in &worker.attempts {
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
        self.store_worker(id, is_lease_longer, now);
    }
}
