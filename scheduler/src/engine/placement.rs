//! Which job goes to which worker.
//!
//! A run's first job chooses its worker, and the rest follow it there, because jobs hand files to each other on disk.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use weir_shared::ids::{AttemptId, NodeId, RunId, Ticket, WorkerId};
use weir_shared::message::{Assignment, BlobHasher, Intake, JobPayload, LARGEST_INLINE_JOB, encode_job};
use weir_shared::run::{Binding, RunSpec};

use super::Engine;

/// The lowest goes first: by priority, and then by age.
pub(super) type Rank = (Reverse<i64>, RunId);

pub(super) fn rank(id: RunId, spec: &RunSpec) -> Rank {
    (Reverse(spec.settings.priority), id)
}

/// The worker whose line a run is in, or `None` for the line that any worker may serve.
pub(super) type Place = (Option<WorkerId>, Rank);

/// The runs that have a job to start.
#[derive(Default)]
pub(super) struct Lines(BTreeMap<Option<WorkerId>, BTreeSet<Rank>>);

impl Lines {
    fn remove(&mut self, (line, rank): Place) {
        if self.0.get_mut(&line).is_some_and(|ranks| ranks.remove(&rank) && ranks.is_empty()) {
            self.0.remove(&line);
        }
    }

    fn first(&self, line: Option<WorkerId>) -> Option<Rank> {
        self.0.get(&line)?.first().copied()
    }
}

impl Engine {
    /// Puts a run in the line where it belongs, or takes it out if it has nothing to start.
    pub(super) fn line_up(&mut self, id: RunId) {
        let Some(live) = self.runs.get_mut(&id) else { return };
        let place = live.run.next_job().map(|_| (live.tied_to(), rank(id, live.run.spec())));
        if place != live.place {
            std::mem::replace(&mut live.place, place).into_iter().for_each(|old| self.lines.remove(old));
            place.map(|(line, rank)| self.lines.0.entry(line).or_default().insert(rank));
        }
    }

    /// Fills free slots until no waiting job fits any.
    pub(super) fn place(&mut self, now: Timestamp) {
        loop {
            let unplaced = self.lines.first(None).zip(self.lines.first(None).and_then(|_| self.roomiest_worker(now)));
            // A worker's own runs come first, unless one that could go anywhere outranks them.
            let mut progressed = false;
            for worker in self.lines.0.keys().flatten().copied().collect::<Vec<_>>() {
                while let Some(rank) = self.lines.first(Some(worker))
                    && unplaced.is_none_or(|(rival, chosen)| chosen != worker || rank < rival)
                    && self.workers.get(&worker).is_some_and(|worker| worker.free_slots(now) > 0)
                {
                    self.start_next(rank.1, worker, now);
                    progressed = true;
                }
            }
            match unplaced {
                None => return,
                Some(_) if progressed => {}
                Some(((_, id), worker)) => self.start_next(id, worker, now),
            }
        }
    }

    /// Among equals, the one with the fewest runs, and then the one that has waited longest for work.
    fn roomiest_worker(&self, now: Timestamp) -> Option<WorkerId> {
        let open = self.workers.values().filter(|worker| worker.intake == Intake::Open && worker.free_slots(now) > 0);
        let roomiest =
            open.min_by_key(|worker| (Reverse(worker.free_slots(now)), worker.runs.len(), worker.last_ticket));
        roomiest.map(|worker| worker.record.id)
    }

    fn start_next(&mut self, id: RunId, worker: WorkerId, now: Timestamp) {
        let node = self.runs.get_mut(&id).and_then(|live| live.run.next_job());
        if let Some(node) = node.filter(|&node| !self.park(id, node)) {
            self.bind(id, node, worker, now);
        }
        self.settle(id, now);
    }

    fn bind(&mut self, id: RunId, node: NodeId, worker: WorkerId, now: Timestamp) {
        let (Some(live), Some(host)) = (self.runs.get_mut(&id), self.workers.get_mut(&worker)) else { return };
        let binding = Binding { worker, ticket: Ticket(self.next_ticket) };
        self.next_ticket += 1;
        live.run.bind(node, binding);
        live.visited.insert(worker);
        host.last_ticket = binding.ticket;
        if !live.run.spec().settings.spread {
            live.facts.home.worker = Some(worker);
            host.runs.insert(id);
        }
        let attempt = AttemptId { run: id, node, attempt: live.run.attempt(node).number };
        self.hold(binding, attempt, now);
        self.send_assignment(binding, attempt);
    }

    /// Also for a repeat: the message is made anew from the run, so that no copy of it needs storing.
    pub(super) fn send_assignment(&mut self, binding: Binding, id: AttemptId) {
        let Some(live) = self.runs.get(&id.run) else { return };
        let Some(directory) = live.facts.home.directory.clone() else { return };
        let encoded = encode_job(&live.run.job_spec(id.node));
        let job = if encoded.len() <= LARGEST_INLINE_JOB {
            JobPayload::Inline(encoded)
        } else {
            let mut hasher = BlobHasher::default();
            hasher.update(&encoded);
            let blob = hasher.finish();
            self.batch.job_blobs.push((id.run, blob, encoded));
            JobPayload::Stored(blob)
        };
        let assignment = Assignment {
            ticket: binding.ticket,
            id,
            archive: live.facts.archive,
            directory,
            needs_earlier_files: live.facts.home.has_files,
            proxy_users: live.facts.proxy_users.clone(),
            job,
        };
        if let Some(orders) = self.orders_for(binding.worker) {
            orders.assign.push(assignment);
        }
    }
}
