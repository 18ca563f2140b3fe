//! A run's state, how it is rebuilt from stored attempts, and what a driver may ask of it.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use jiff::Timestamp;

use super::inputs::flow_layer;
use super::{Attempt, Binding, Effect, Event, JobCounts, NeedId, Plan, Progress, Refusal, RunSpec, Site};
use crate::ids::{NodeId, RunId};
use crate::properties::Properties;
use crate::status::Status;

#[derive(Debug)]
pub struct Run {
    pub(super) id: RunId,
    pub(super) plan: Arc<Plan>,
    pub(super) spec: RunSpec,
    pub(super) site: Arc<Site>,
    pub(super) progress: Progress,
    /// Each node's latest attempt. With `progress`, this is all that is stored; the rest follows from it.
    pub(super) attempts: Vec<Attempt>,

    pub(super) flow_layer: Properties,
    pub(super) tallies: Vec<Tally>,
    pub(super) top: Tally,
    pub(super) counts: JobCounts,
    /// Nodes whose turn has come, and embedded flows that may end. They wait here while the run is paused.
    pub(super) due: VecDeque<NodeId>,
    /// Queued jobs in order, for each need. An entry may be stale: see [`Self::can_start`].
    pub(super) startable: Vec<VecDeque<NodeId>>,
    pub(super) backing_off: BTreeSet<(Timestamp, NodeId)>,
    pub(super) on_workers: u32,
    pub(super) effects: Vec<Effect>,
}

/// Running totals that keep the work per event independent of the flow's size.
#[derive(Clone, Debug, Default)]
pub(super) struct Tally {
    pub unfinished_parents: usize,
    pub failed_parents: usize,
    /// Of a flow.
    pub unfinished_members: usize,
    /// Of a flow: the worst unhandled end of a job inside it.
    pub harm: Option<Harm>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Harm {
    Killed,
    Failed,
}

impl Run {
    /// A run that has not begun.
    pub fn new(id: RunId, plan: Arc<Plan>, spec: RunSpec, site: Arc<Site>) -> Self {
        Self::restore(id, plan, spec, site, Progress::default(), [])
    }

    /// The run as it was when `stored` was written. Of a node's attempts, the one with the highest number counts.
    pub fn restore(
        id: RunId,
        plan: Arc<Plan>,
        spec: RunSpec,
        site: Arc<Site>,
        progress: Progress,
        stored: impl IntoIterator<Item = (NodeId, Attempt)>,
    ) -> Self {
        let mut attempts = vec![Attempt::default(); plan.size()];
        for (node, attempt) in stored {
            if let Some(latest) = attempts.get_mut(node.index()).filter(|latest| latest.number <= attempt.number) {
                *latest = attempt;
            }
        }
        let mut run = Self {
            flow_layer: flow_layer(id, &plan, &spec),
            id,
            plan,
            spec,
            site,
            progress,
            attempts,
            tallies: Vec::new(),
            top: Tally::default(),
            counts: JobCounts::new(),
            due: VecDeque::new(),
            startable: Vec::new(),
            backing_off: BTreeSet::new(),
            on_workers: 0,
            effects: Vec::new(),
        };
        run.derive();
        run
    }

    /// Works out everything that is not stored.
    pub(super) fn derive(&mut self) {
        let plan = self.plan.clone();
        self.tallies = vec![Tally::default(); plan.size()];
        self.top = Tally { harm: self.spec.abandoned.as_ref().map(|_| Harm::Failed), ..Tally::default() };
        self.counts.clear();
        self.due.clear();
        self.backing_off.clear();
        self.on_workers = 0;
        let mut queued = Vec::new();
        for node in plan.nodes() {
            let Attempt { status, queued_at, not_before, .. } = *self.attempt(node);
            if !status.is_finished() {
                self.tally_of(plan.container(node)).unfinished_members += 1;
            }
            let failed = self.counts_as_failure(node);
            for child in plan.children(node) {
                let tally = &mut self.tallies[child.index()];
                tally.unfinished_parents += usize::from(!status.is_finished());
                tally.failed_parents += usize::from(failed);
            }
            if plan.is_flow(node) {
                continue;
            }
            *self.counts.entry(status).or_default() += 1;
            self.spread_harm(node);
            match (self.attempt(node).live_binding(), status, not_before) {
                (Some(_), ..) => self.on_workers += 1,
                (None, Status::Queued, Some(until)) => drop(self.backing_off.insert((until, node))),
                (None, Status::Queued, None) => queued.push((queued_at, node)),
                _ => {}
            }
        }
        queued.sort_unstable();
        self.startable = self.spec.needs.all().map(|_| VecDeque::new()).collect();
        queued.into_iter().for_each(|(_, node)| self.line_up(node));
        self.due = plan.nodes().filter(|&node| self.is_due(node) || self.can_close(node)).collect();
    }

    /// Applies one event. A repeated or outdated report changes nothing, and neither does a refused command.
    pub fn apply(&mut self, event: Event, now: Timestamp) -> Result<(), Refusal> {
        match event {
            Event::Asked { command, user } => self.obey(command, &user, now)?,
            _ if self.is_finished() => {}
            Event::Begin => self.begin(now),
            Event::Tick => self.tick(now),
            Event::Started { node, attempt, at } => self.job_started(node, attempt, at),
            Event::Finished { node, attempt, at, outcome } => self.job_finished(node, attempt, at, outcome, now),
            Event::Abandoned { reason } => self.abandon(reason, now),
        }
        self.advance(now);
        if !self.spec.options.slas.is_empty() {
            // Twice, because a kill by one rule may end the run and so settle another.
            for _ in 0..2 {
                self.check_slas(now);
                self.advance(now);
            }
        }
        Ok(())
    }

    /// What has happened since the last call, in order.
    pub fn take_effects(&mut self) -> Vec<Effect> {
        std::mem::take(&mut self.effects)
    }

    /// The job to start next, if the run's limit leaves room for one. It stays next until it is bound or set aside.
    pub fn next_job(&mut self) -> Option<NodeId> {
        self.spec.needs.all().find_map(|need| self.next_job_with(need))
    }

    /// Like [`Self::next_job`], among the jobs with one need.
    pub fn next_job_with(&mut self, need: NeedId) -> Option<NodeId> {
        while self.startable[need.index()].front().is_some_and(|&node| !self.can_start(node)) {
            self.startable[need.index()].pop_front();
        }
        self.startable[need.index()].front().copied().filter(|_| self.on_workers < self.spec.settings.max_jobs)
    }

    /// Gives the job that [`Self::next_job`] named to a worker.
    pub fn bind(&mut self, node: NodeId, binding: Binding) {
        assert!(self.can_start(node), "only a queued job can be bound");
        self.on_workers += 1;
        self.attempts[node.index()].binding = Some(binding);
        self.effects.push(Effect::Bound { node, attempt: self.attempt(node).clone() });
    }

    /// Takes a job that is next out of line, so that it holds no other job up while it waits for something.
    pub fn set_aside(&mut self, node: NodeId) {
        self.startable[self.spec.needs.of(node).index()].pop_front_if(|next| *next == node);
    }

    /// Puts a queued job at the back of its line.
    pub fn line_up(&mut self, node: NodeId) {
        self.startable[self.spec.needs.of(node).index()].push_back(node);
    }

    pub(super) fn can_start(&self, node: NodeId) -> bool {
        let attempt = self.attempt(node);
        attempt.status == Status::Queued
            && attempt.binding.is_none()
            && attempt.not_before.is_none_or(|until| !self.backing_off.contains(&(until, node)))
    }

    /// When the run next needs an [`Event::Tick`].
    pub fn next_wake(&self) -> Option<Timestamp> {
        let backoff = self.backing_off.first().map(|&(until, _)| until);
        backoff.into_iter().chain(self.deadline()).chain(self.next_sla_deadline()).min().filter(|_| !self.is_finished())
    }

    pub(super) fn deadline(&self) -> Option<Timestamp> {
        let deadline = self.progress.started_at?.checked_add(self.spec.settings.max_duration?).ok();
        deadline.filter(|_| !self.is_killed())
    }

    pub fn id(&self) -> RunId {
        self.id
    }

    pub fn plan(&self) -> &Arc<Plan> {
        &self.plan
    }

    pub fn spec(&self) -> &RunSpec {
        &self.spec
    }

    pub fn progress(&self) -> &Progress {
        &self.progress
    }

    pub fn job_counts(&self) -> &JobCounts {
        &self.counts
    }

    pub fn attempt(&self, node: NodeId) -> &Attempt {
        &self.attempts[node.index()]
    }

    pub fn is_finished(&self) -> bool {
        self.progress.status.is_finished()
    }

    pub fn is_killed(&self) -> bool {
        self.progress.status == Status::Killing
    }

    /// Whether the run has ended in a way that its flow wants tried again, as a new run.
    pub fn wants_retry(&self) -> bool {
        let retry = &self.spec.settings.retry;
        let covered = if self.spec.abandoned.is_some() { retry.on_worker_loss } else { retry.on_failure };
        self.progress.status == Status::Failed && covered && self.spec.retries_before < retry.max
    }

    /// Whether a rerun would have anything to do.
    pub fn has_work_left(&self) -> bool {
        self.progress.status != Status::Succeeded
            || [Status::Failed, Status::Killed].iter().any(|status| self.counts.contains_key(status))
    }

    /// Whether a job has finished, or is in an embedded flow that will be skipped.
    pub fn is_past(&self, node: NodeId) -> bool {
        self.attempt(node).status.is_finished()
            || self.plan.containers(node).any(|flow| self.attempt(flow).status == Status::Disabled)
    }

    pub(super) fn tally_of(&mut self, flow: Option<NodeId>) -> &mut Tally {
        match flow {
            Some(flow) => &mut self.tallies[flow.index()],
            None => &mut self.top,
        }
    }

    /// The one place where a node's status changes.
    pub(super) fn record(&mut self, node: NodeId, attempt: Attempt, at: Timestamp) {
        let before = std::mem::replace(&mut self.attempts[node.index()], attempt.clone());
        if !self.plan.is_flow(node) {
            *self.counts.entry(attempt.status).or_default() += 1;
            if *self.counts.entry(before.status).and_modify(|count| *count -= 1).or_default() == 0 {
                self.counts.remove(&before.status);
            }
        }
        if before.live_binding().is_some() && attempt.live_binding().is_none() {
            self.on_workers -= 1;
        }
        self.effects.push(Effect::Node { node, attempt, at });
    }

    /// The node's attempt as it would be in another status.
    pub(super) fn entering(&self, node: NodeId, status: Status, at: Timestamp) -> Attempt {
        let mut attempt = Attempt { status, ..self.attempt(node).clone() };
        match status {
            Status::Queued => attempt.queued_at = Some(at),
            Status::Running => attempt.started_at = attempt.started_at.or(Some(at)),
            _ if status.is_finished() => attempt.ended_at = Some(at),
            _ => {}
        }
        attempt
    }

    pub(super) fn enter(&mut self, node: NodeId, status: Status, at: Timestamp) {
        self.record(node, self.entering(node, status, at), at);
    }

    /// The one place where the run's status changes.
    pub(super) fn enter_run(&mut self, status: Status, detail: Option<String>, at: Timestamp) {
        if self.progress.status == status {
            return;
        }
        self.progress.status = status;
        if status.is_finished() {
            self.progress.ended_at = Some(at);
        }
        self.effects.push(Effect::Run { status, detail, at });
    }
}
