//! Which job goes to which worker.
//!
//! A run's first job chooses its worker, and the rest follow it there, because jobs hand files to each other on disk.
//! Only a job that is spread may go anywhere.

use std::cmp::Reverse;

use jiff::Timestamp;
use weir_shared::ids::{AttemptId, NodeId, RunId, Ticket, WorkerId};
use weir_shared::message::{Assignment, BlobHasher, JobPayload, LARGEST_INLINE_JOB, encode_job};
use weir_shared::run::{Binding, Labels, NeedId};
use weir_shared::secret::{self, SecretValues};

use super::Engine;
use super::lines::{Entry, Line, Standing};
use super::runs::LiveRun;

impl LiveRun {
    /// The line in which its jobs with `need` wait.
    pub(super) fn line_for(&self, need: NeedId) -> Line {
        match self.tied_to().filter(|_| need == NeedId::HOME) {
            Some(worker) => Line::Worker(worker),
            None => Line::Shared(self.run.spec().needs.labels(need).clone()),
        }
    }
}

impl Engine {
    /// Puts a run in the lines where it belongs, and takes it out of those for which it has nothing to start.
    pub(super) fn line_up(&mut self, id: RunId) {
        let Some(live) = self.runs.get_mut(&id) else { return };
        let spec = live.run.spec();
        let (priority, project) = (Reverse(spec.settings.priority), spec.version.project_id);
        for need in spec.needs.all() {
            let line = live.run.next_job_with(need).map(|_| live.line_for(need));
            if line.as_ref() == live.lines.get(&need) {
                continue;
            }
            let entry = Entry { priority, project, run: id, need };
            live.lines.remove(&need).inspect(|old| self.lines.remove(old, entry));
            if let Some(line) = line {
                self.lines.add(line.clone(), entry);
                live.lines.insert(need, line);
            }
        }
    }

    /// Fills free slots until no waiting job fits any.
    pub(super) fn place(&mut self, now: Timestamp) {
        loop {
            if let Some((shared, worker)) = self.first_in_shared_lines(now) {
                // The worker's own runs may be ahead of it.
                let (.., entry) = self.lines.first(&Line::Worker(worker)).map_or(shared, |own| own.min(shared));
                self.start_next(entry, worker, now);
            } else if !self.serve_own_lines(now) && !self.wake_pools() {
                return;
            }
        }
    }

    /// Puts the jobs whose pools have room back in line. Says whether there were any.
    fn wake_pools(&mut self) -> bool {
        let woken = self.pools.wake(|id| self.runs.get(&id).map(|live| &live.run));
        for &(id, node) in &woken {
            self.runs.get_mut(&id).into_iter().for_each(|live| live.run.line_up(node));
            self.line_up(id);
        }
        !woken.is_empty()
    }

    /// Of the jobs that some worker could take now, the one whose turn it is, and the best worker for it.
    fn first_in_shared_lines(&self, now: Timestamp) -> Option<(Standing, WorkerId)> {
        let shared = self.lines.all().map_while(|line| match line {
            Line::Shared(labels) => Some((line, labels)),
            Line::Worker(_) => None,
        });
        shared
            .filter_map(|(line, labels)| Some((self.best_worker(labels, now)?, self.lines.first(line)?)))
            .map(|(worker, first)| (first, worker))
            .min()
    }

    /// Says whether it did anything.
    fn serve_own_lines(&mut self, now: Timestamp) -> bool {
        let has_room = |engine: &Self, id| engine.workers.get(&id).is_some_and(|worker| worker.free_slots(now) > 0);
        let own = self.lines.all().filter_map(|line| if let Line::Worker(id) = *line { Some(id) } else { None });
        let with_room: Vec<WorkerId> = own.filter(|&id| has_room(self, id)).collect();
        for &worker in &with_room {
            while let Some((.., entry)) = self.lines.first(&Line::Worker(worker)).filter(|_| has_room(self, worker)) {
                self.start_next(entry, worker, now);
            }
        }
        !with_room.is_empty()
    }

    /// A machine that is short of memory or overloaded comes last, but is never left idle. Then count: the most free
    /// slots, the fewest runs, the fewest labels that other jobs might need, and the longest wait for work.
    fn best_worker(&self, labels: &Labels, now: Timestamp) -> Option<WorkerId> {
        let able = self.workers.values().filter(|worker| worker.free_slots(now) > 0 && worker.takes_new_runs());
        let best = able.filter(|worker| labels.is_subset(&worker.record.labels)).min_by_key(|worker| {
            let room = Reverse(worker.free_slots(now));
            (worker.is_strained(), room, worker.runs.len(), worker.record.labels.len(), worker.last_ticket)
        });
        best.map(|worker| worker.record.id)
    }

    fn start_next(&mut self, Entry { run: id, need, .. }: Entry, worker: WorkerId, now: Timestamp) {
        let node = self.runs.get_mut(&id).and_then(|live| live.run.next_job_with(need));
        if let Some(node) = node.filter(|&node| !self.park(id, node))
            && self.runs.get_mut(&id).is_some_and(|live| !self.pools.park(&mut live.run, node))
        {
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
        if live.run.spec().needs.of(node) == NeedId::HOME {
            live.facts.home.worker = Some(worker);
            if let Some(directory) = &live.facts.home.directory {
                host.runs.entry(id).or_insert_with(|| directory.clone());
            }
        }
        let attempt = AttemptId { run: id, node, attempt: live.run.attempt(node).number };
        let project = live.run.spec().version.project_id;
        self.pools.take(attempt, live.run.spec().needs.claim(node));
        self.hold(binding, attempt, project, now);
        self.send_assignment(binding, attempt);
    }

    /// Also for a repeat: the message is made anew from the run, so that no copy of it needs storing.
    pub(super) fn send_assignment(&mut self, binding: Binding, id: AttemptId) {
        let Some(live) = self.runs.get(&id.run) else { return };
        let Some(directory) = live.facts.home.directory.clone() else { return };
        let spec = live.run.job_spec(id.node);
        let secrets = secret::names(&spec.properties);
        if !secrets.is_empty() {
            self.batch.secrets.insert(binding.ticket, (live.run.spec().version.project_id, secrets));
        }
        let encoded = encode_job(&spec);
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
            needs_earlier_files: live.facts.home.has_files
                && !live.run.spec().settings.moves_on_worker_loss
                && live.run.spec().needs.of(id.node) == NeedId::HOME,
            proxy_users: live.facts.proxy_users.clone(),
            job,
            secrets: SecretValues::default(),
        };
        if let Some(orders) = self.orders_for(binding.worker) {
            orders.assign.push(assignment);
        }
    }
}
