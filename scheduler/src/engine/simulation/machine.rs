//! A worker's machine: the real session, with a model of its guardian, processes, journal and directories.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fastrand::Rng;
use uuid::Uuid;
use weir_shared::ids::Ticket;
use weir_shared::message::{
    Assignment, DirectoryName, Finished, HEARTBEAT_EVERY, Intake, LogEnd, Notice, Report, SessionId,
};
use weir_shared::run::{Labels, Outcome};
use weir_worker::fleet::session::{Action, Identity, Session, Vitals};

use super::evidence::Evidence;
use super::store::Store;
use super::{KILL_GRACE, clock, millis};

struct Process {
    assignment: Box<Assignment>,
    started_at: Option<Duration>,
    /// When it starts, and after that when it ends.
    due_at: Duration,
    /// Set once it has been told to stop.
    doom: Option<Outcome>,
}

pub struct Machine {
    number: u128,
    starts: i64,
    /// `None` while no worker is running.
    worker: Option<(SessionId, Session)>,
    returns_at: Duration,
    frozen_until: Duration,
    cut_off_until: Duration,
    next_heartbeat: Duration,
    inbox: Vec<Notice>,
    /// As the guardian knows it.
    lease_until: Duration,
    processes: BTreeMap<Ticket, Process>,
    /// Exits that the worker has not yet read from the guardian.
    exits: Vec<Finished>,
    journal: BTreeMap<Ticket, Finished>,
    directories: BTreeSet<DirectoryName>,
}

fn lost(reason: &str) -> Outcome {
    Outcome::Lost { reason: reason.into() }
}

impl Machine {
    pub fn new(number: u128) -> Self {
        let never = Duration::ZERO;
        Self {
            number,
            starts: 0,
            worker: None,
            returns_at: never,
            frozen_until: never,
            cut_off_until: never,
            next_heartbeat: never,
            inbox: Vec::new(),
            lease_until: never,
            processes: BTreeMap::new(),
            exits: Vec::new(),
            journal: BTreeMap::new(),
            directories: BTreeSet::new(),
        }
    }

    fn labels(&self) -> Labels {
        (self.number % 2 == 1).then(|| "gpu".to_owned()).into_iter().collect()
    }

    /// Its clock is a little off the scheduler's.
    fn clock(&self, now: Duration) -> jiff::Timestamp {
        clock(now + Duration::from_secs(40 * self.number as u64))
    }

    pub fn is_tidy(&self) -> bool {
        self.processes.is_empty()
            && (self.returns_at == Duration::MAX || self.journal.is_empty() && self.directories.is_empty())
    }

    pub fn receive(&mut self, to: SessionId, notice: &Notice) {
        if self.worker.as_ref().is_some_and(|(session, _)| *session == to) {
            self.inbox.push(notice.clone());
        }
    }

    pub fn suffer(&mut self, now: Duration, rng: &mut Rng) {
        let until = now + millis(rng, 50_000);
        match rng.u8(..10) {
            _ if self.worker.is_none() => {}
            0..2 => self.frozen_until = until,
            2..4 => self.cut_off_until = until,
            4..7 => self.die(now, now + millis(rng, 5_000)),
            7 => {
                // The power fails, and the journal was never flushed.
                self.die(now, until);
                self.journal.clear();
            }
            8 => self.die(now, Duration::MAX),
            _ => self.worker.iter_mut().for_each(|(_, session)| session.set_intake(Intake::OwnRuns)),
        }
    }

    fn die(&mut self, now: Duration, returns_at: Duration) {
        (self.worker, self.returns_at, self.frozen_until) = (None, returns_at, now);
        self.inbox.clear();
        self.processes
            .values_mut()
            .for_each(|process| process.stop(now + Duration::from_secs(2), lost("its worker died")));
    }

    pub fn step(
        &mut self,
        now: Duration,
        rng: &mut Rng,
        evidence: &mut Evidence,
        store: &Store,
    ) -> Vec<(SessionId, Report)> {
        self.guard(now, rng, evidence);
        if self.worker.is_none() {
            self.exits.clear();
            // The guardian holds the folder's lock until its jobs are gone.
            if now < self.returns_at || !self.processes.is_empty() {
                return Vec::new();
            }
            self.start_worker();
        }
        if now < self.frozen_until {
            return Vec::new();
        }
        if now < self.cut_off_until {
            self.inbox.clear();
        }
        for notice in std::mem::take(&mut self.inbox) {
            let clock = self.clock(now);
            match (notice, &mut self.worker) {
                (Notice::Orders(orders), Some((_, session))) => {
                    session.obey(orders, now, clock).into_iter().for_each(|action| self.act(action, now, rng))
                }
                (Notice::Refused(_), Some(_)) => self.die(now, now + millis(rng, 9_000)),
                _ => {}
            }
        }
        self.start_processes(now, rng, evidence, store);
        let reports = self.report(now);
        if self.worker.as_ref().is_some_and(|(_, session)| session.is_done()) {
            self.die(now, now + millis(rng, 9_000));
        }
        if now < self.cut_off_until { Vec::new() } else { reports }
    }

    fn start_worker(&mut self) {
        self.starts += 1;
        let (folder, name) = (Uuid::from_u128(self.number), format!("machine {}", self.number));
        let mut session = Session::new(Identity { folder, starts: self.starts, name, slots: 2, labels: self.labels() });
        self.journal.values().for_each(|result| session.finished(result.clone()));
        self.worker = Some((SessionId(Uuid::from_u128(self.number << 64 | self.starts as u128)), session));
        self.next_heartbeat = Duration::ZERO;
    }

    /// What happens whether or not the worker is there to see it.
    fn guard(&mut self, now: Duration, rng: &mut Rng, evidence: &mut Evidence) {
        if self.lease_until <= now {
            let running = self.processes.values_mut().filter(|process| process.started_at.is_some());
            running.for_each(|process| process.stop(self.lease_until + KILL_GRACE, lost("its worker's lease ended")));
        }
        let is_over =
            |process: &Process| process.due_at <= now && (process.started_at.is_some() || process.doom.is_some());
        for (ticket, process) in Vec::from_iter(self.processes.extract_if(.., |_, process| is_over(process))) {
            let own_end = if rng.u8(..8) == 0 {
                Outcome::failed("it broke")
            } else {
                Outcome::Succeeded { outputs: Default::default() }
            };
            let outcome = process.doom.unwrap_or(own_end);
            evidence.end(process.assignment.id, matches!(outcome, Outcome::Succeeded { .. }));
            let started_at = process.started_at.map(|at| self.clock(at));
            self.exits.push(Finished {
                ticket,
                started_at,
                ended_at: self.clock(now),
                outcome,
                log: LogEnd::default(),
            });
        }
    }

    fn act(&mut self, action: Action, now: Duration, rng: &mut Rng) {
        match action {
            Action::Lease { until, .. } => self.lease_until = until,
            Action::Start(assignment, _) => {
                let is_there = !self.directories.insert(assignment.directory.clone());
                assert!(
                    is_there || !assignment.needs_earlier_files,
                    "{:?} was sent where its files are not",
                    assignment.id
                );
                // Fetching an archive can take longer than a lease.
                let longest = if !is_there && rng.u8(..6) == 0 { 90_000 } else { 300 };
                self.processes.insert(
                    assignment.ticket,
                    Process { assignment, started_at: None, due_at: now + millis(rng, longest), doom: None },
                );
            }
            Action::Kill(ticket) => {
                let gone_at = now + millis(rng, KILL_GRACE.as_millis() as u64);
                self.processes.get_mut(&ticket).into_iter().for_each(|process| process.stop(gone_at, Outcome::Killed));
            }
            Action::Forget(ticket) => drop(self.journal.remove(&ticket)),
            Action::Release(release)
                if self.processes.values().all(|process| process.assignment.directory != release.directory) =>
            {
                self.directories.remove(&release.directory);
            }
            Action::Release(_) | Action::Reserve(_) | Action::Registered(_) => {}
        }
    }

    fn start_processes(&mut self, now: Duration, rng: &mut Rng, evidence: &mut Evidence, store: &Store) {
        let (labels, clock) = (self.labels(), self.clock(now));
        let Some((_, session)) = &mut self.worker else { return };
        for (&ticket, process) in &mut self.processes {
            if process.started_at.is_some() || process.doom.is_some() || now < process.due_at {
                continue;
            }
            if self.lease_until <= now {
                process.stop(now, lost("its worker's lease ended"));
                continue;
            }
            evidence.start(process.assignment.id, self.number, &labels, store);
            session.started(ticket, clock);
            let longest = if rng.u8(..6) == 0 { 60_000 } else { 2_000 };
            (process.started_at, process.due_at) = (Some(now), now + millis(rng, longest));
        }
    }

    fn report(&mut self, now: Duration) -> Vec<(SessionId, Report)> {
        let clock = self.clock(now);
        let Some((id, session)) = &mut self.worker else { return Vec::new() };
        for result in self.exits.drain(..) {
            self.journal.insert(result.ticket, result.clone());
            session.finished(result);
        }
        let vitals = (self.next_heartbeat <= now).then(|| {
            self.next_heartbeat = now + HEARTBEAT_EVERY;
            Vitals { directories: self.directories.iter().cloned().collect(), ..Vitals::default() }
        });
        if vitals.is_none() && !session.has_new_results() && !session.has_new_starts() {
            return Vec::new();
        }
        session.reports(vitals, now, clock).into_iter().map(|report| (*id, report)).collect()
    }
}

impl Process {
    fn stop(&mut self, gone_at: Duration, outcome: Outcome) {
        self.due_at = self.due_at.min(gone_at);
        self.doom.get_or_insert(outcome);
    }
}
