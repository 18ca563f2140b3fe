//! The worker's side of the protocol, with no I/O and no clock.
//!
//! It starts each ticket at most once, only under a lease, and repeats each result until the leader has stored it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;
use uuid::Uuid;
use weir_shared::ids::{Ticket, WorkerId};
use weir_shared::message::{
    self, Assignment, DirectoryName, Finished, Heartbeat, Intake, Lease, LogEnd, Machine, Orders, Release, Report,
    Terms,
};
use weir_shared::run::{Labels, Outcome};

pub struct Identity {
    pub folder: Uuid,
    pub starts: i64,
    pub name: String,
    pub slots: u32,
    pub labels: Labels,
}

/// What only a heartbeat carries.
#[derive(Default)]
pub struct Vitals {
    pub machine: Machine,
    pub directories: Vec<DirectoryName>,
    pub gone: Vec<DirectoryName>,
}

#[derive(Debug, PartialEq)]
pub enum Action {
    Registered(WorkerId),
    Lease {
        until: Duration,
        grace: Duration,
    },
    Start(Box<Assignment>, Terms),
    Kill(Ticket),
    /// The leader has stored this result.
    Forget(Ticket),
    Release(Release),
    Reserve(DirectoryName),
}

pub struct Session {
    identity: Identity,
    intake: Intake,
    is_stopping: bool,
    lease: Option<Lease>,
    floor: Ticket,
    /// Tickets from `floor` up that must not be started again.
    seen: BTreeSet<Ticket>,
    /// With the time of its start, once it has started.
    running: BTreeMap<Ticket, Option<Timestamp>>,
    results: BTreeMap<Ticket, Finished>,
    new_starts: Vec<Ticket>,
    new_results: Vec<Ticket>,
}

impl Session {
    pub fn new(identity: Identity) -> Self {
        Self {
            identity,
            intake: Intake::Open,
            is_stopping: false,
            lease: None,
            floor: Ticket(0),
            seen: BTreeSet::new(),
            running: BTreeMap::new(),
            results: BTreeMap::new(),
            new_starts: Vec::new(),
            new_results: Vec::new(),
        }
    }

    pub fn obey(&mut self, orders: Orders, uptime: Duration, now: Timestamp) -> Vec<Action> {
        let mut actions = Vec::new();
        if orders.floor > self.floor {
            self.floor = orders.floor;
            self.seen = self.seen.split_off(&self.floor);
        }
        actions.extend(
            orders.stored.into_iter().filter(|ticket| self.results.remove(ticket).is_some()).map(Action::Forget),
        );
        for ticket in orders.kill {
            if self.running.contains_key(&ticket) {
                actions.push(Action::Kill(ticket));
            } else if self.is_new(ticket) {
                // The kill has overtaken its assignment, which will now be dropped as a repeat.
                self.seen.insert(ticket);
                let (outcome, log) = (Outcome::Killed, LogEnd::default());
                self.finished(Finished { ticket, started_at: None, ended_at: now, outcome, log });
            }
        }
        // After the kills, so that a new lease never revives an attempt that the leader has given up.
        if let Some(lease) = orders.lease.filter(|new| self.lease.as_ref().is_none_or(|old| old.until <= new.until)) {
            if self.lease.as_ref().is_none_or(|old| old.worker != lease.worker) {
                actions.push(Action::Registered(lease.worker));
            }
            actions.push(Action::Lease { until: lease.until, grace: lease.terms.kill_grace });
            self.lease = Some(lease);
        }
        // Without a lease an assignment is left unanswered, so the leader sends it again or gives it up.
        let terms =
            self.lease.as_ref().filter(|lease| uptime < lease.until && !self.is_stopping).map(|lease| lease.terms);
        for assignment in orders.assign {
            if let Some(terms) = terms.filter(|_| self.is_new(assignment.ticket)) {
                self.seen.insert(assignment.ticket);
                self.running.insert(assignment.ticket, None);
                actions.push(Action::Start(assignment.into(), terms));
            }
        }
        actions.extend(orders.release.into_iter().map(Action::Release));
        actions.extend(orders.reserve.into_iter().map(Action::Reserve));
        actions
    }

    fn is_new(&self, ticket: Ticket) -> bool {
        ticket >= self.floor && !self.seen.contains(&ticket)
    }

    pub fn started(&mut self, ticket: Ticket, at: Timestamp) {
        self.running.insert(ticket, Some(at));
        self.new_starts.push(ticket);
    }

    /// Also for the results that an earlier worker left in the journal.
    pub fn finished(&mut self, result: Finished) {
        if result.ticket >= self.floor {
            self.seen.insert(result.ticket);
        }
        self.running.remove(&result.ticket);
        self.new_results.push(result.ticket);
        self.results.insert(result.ticket, result);
    }

    pub fn has_new_starts(&self) -> bool {
        !self.new_starts.is_empty()
    }

    pub fn has_new_results(&self) -> bool {
        !self.new_results.is_empty()
    }

    /// What is new. Given `vitals`, a heartbeat that also repeats all that is unanswered.
    pub fn reports(&mut self, vitals: Option<Vitals>, uptime: Duration, now: Timestamp) -> Vec<Report> {
        let (mut starts, mut results) = (std::mem::take(&mut self.new_starts), std::mem::take(&mut self.new_results));
        let mut heartbeat = vitals.map(|Vitals { machine, directories, gone }| {
            (starts, results) = (self.running.keys().copied().collect(), self.results.keys().copied().collect());
            let Identity { folder, starts: start_count, ref name, slots, ref labels } = self.identity;
            let holding = starts.iter().chain(&results).copied().collect();
            Heartbeat {
                folder,
                starts: start_count,
                name: name.clone(),
                slots,
                labels: labels.clone(),
                machine,
                gone,
                intake: self.intake,
                uptime,
                holding,
                directories,
            }
        });
        let mut started: Vec<_> =
            starts.iter().filter_map(|ticket| Some((*ticket, (*self.running.get(ticket)?)?))).collect();
        let batches = message::batches(results.iter().filter_map(|ticket| self.results.get(ticket).cloned()));
        let report = |finished| Report {
            sent_at: now,
            heartbeat: heartbeat.take(),
            started: std::mem::take(&mut started),
            finished,
        };
        batches.into_iter().map(report).collect()
    }

    pub fn set_intake(&mut self, intake: Intake) {
        self.intake = intake;
    }

    pub fn stop(&mut self) {
        (self.intake, self.is_stopping) = (Intake::Closed, true);
    }

    /// When its lease ends, by its uptime.
    pub fn lease_until(&self) -> Option<Duration> {
        self.lease.as_ref().map(|lease| lease.until)
    }

    pub fn is_stopping(&self) -> bool {
        self.is_stopping
    }

    /// Whether a worker that is winding down can now end without harm.
    pub fn is_done(&self) -> bool {
        let is_let_go = self.is_stopping || self.lease.as_ref().is_none_or(|lease| lease.may_stop);
        self.intake != Intake::Open && is_let_go && self.running.is_empty() && self.results.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use weir_shared::ids::{AttemptId, NodeId, RunId};
    use weir_shared::message::{Blob, JobPayload};

    use super::*;

    const NOW: Timestamp = Timestamp::UNIX_EPOCH;

    fn seconds(count: u64) -> Duration {
        Duration::from_secs(count)
    }

    fn lease(until: u64) -> Orders {
        let terms = Terms { limits: Default::default(), kill_grace: seconds(30) };
        Orders {
            lease: Some(Lease { worker: WorkerId(1), until: seconds(until), terms, may_stop: false }),
            ..Default::default()
        }
    }

    fn leased_until(until: u64) -> Session {
        let mut session = Session::new(Identity {
            folder: Uuid::nil(),
            starts: 1,
            name: "a".into(),
            slots: 2,
            labels: Labels::new(),
        });
        session.obey(lease(until), seconds(0), NOW);
        session
    }

    fn assign(ticket: i64) -> Orders {
        let assignment = Assignment {
            secrets: Default::default(),
            ticket: Ticket(ticket),
            id: AttemptId { run: RunId(1), node: NodeId(0), attempt: 0 },
            archive: Blob { hash: [0; 32], length: 0 },
            directory: DirectoryName("1".into()),
            needs_earlier_files: false,
            proxy_users: Vec::new(),
            job: JobPayload::Inline(Default::default()),
        };
        Orders { assign: vec![assignment], ..Default::default() }
    }

    fn starts(session: &mut Session, orders: Orders, uptime: u64) -> bool {
        session.obey(orders, seconds(uptime), NOW).iter().any(|action| matches!(action, Action::Start(..)))
    }

    fn result(ticket: i64) -> Finished {
        Finished {
            ticket: Ticket(ticket),
            started_at: Some(NOW),
            ended_at: NOW,
            outcome: Outcome::Killed,
            log: LogEnd::default(),
        }
    }

    #[test]
    fn an_assignment_starts_once_however_late_it_is_repeated() {
        let mut session = leased_until(100);
        assert!(starts(&mut session, assign(7), 1));
        assert!(!starts(&mut session, assign(7), 1));
        session.finished(result(7));
        session.obey(Orders { stored: vec![Ticket(7)], floor: Ticket(8), ..Default::default() }, seconds(2), NOW);
        assert!(session.seen.is_empty());
        assert!(!starts(&mut session, assign(7), 3));
    }

    #[test]
    fn nothing_starts_without_a_lease_and_an_old_lease_does_not_shorten_a_new_one() {
        let mut session = leased_until(100);
        assert!(!starts(&mut session, assign(7), 100));
        session.obey(lease(200), seconds(101), NOW);
        session.obey(lease(100), seconds(101), NOW);
        assert!(starts(&mut session, assign(7), 102));
    }

    #[test]
    fn a_kill_that_overtakes_its_assignment_is_remembered() {
        let mut session = leased_until(100);
        session.obey(Orders { kill: vec![Ticket(7)], ..Default::default() }, seconds(1), NOW);
        assert!(!starts(&mut session, assign(7), 2));
        let reports = session.reports(None, seconds(2), NOW);
        assert_eq!(reports[0].finished, [Finished { started_at: None, ..result(7) }]);
    }

    #[test]
    fn a_result_goes_with_every_heartbeat_until_it_is_stored() {
        let mut session = leased_until(100);
        starts(&mut session, assign(7), 1);
        session.finished(result(7));
        let heartbeat =
            |session: &mut Session| session.reports(Some(Vitals::default()), seconds(3), NOW).remove(0).finished;
        assert_eq!(heartbeat(&mut session), [result(7)]);
        assert_eq!(heartbeat(&mut session), [result(7)]);
        session.obey(Orders { stored: vec![Ticket(7)], ..Default::default() }, seconds(4), NOW);
        assert_eq!(heartbeat(&mut session), []);
    }
}
