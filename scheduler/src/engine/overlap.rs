//! Several runs of one flow: whose turn it is to begin, and which jobs of a pipeline wait for the run before.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use jiff::Timestamp;
use weir_shared::ids::{NodeId, RunId};
use weir_shared::run::{Concurrency, Event, Plan, Run, RunSpec};
use weir_shared::status::Status;

use super::{Engine, StoredRun};

/// The lowest begins first: by priority, and then by age.
type Rank = (Reverse<i64>, RunId);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct FlowKey(i32, String);

impl FlowKey {
    fn of(plan: &Plan, spec: &RunSpec) -> Self {
        Self(spec.version.project_id, plan.flow().name.clone())
    }
}

#[derive(Default)]
pub(super) struct FlowRuns {
    unfinished: BTreeSet<RunId>,
    not_begun: BTreeMap<RunId, (Concurrency, Rank)>,
    /// Those of `not_begun` that wait for no particular run.
    in_any_order: BTreeSet<Rank>,
}

impl FlowRuns {
    fn next_to_begin(&self, most: usize) -> Option<RunId> {
        let in_order = self.not_begun.first_key_value().and_then(|(id, &(concurrency, rank))| {
            (concurrency != Concurrency::Queue || self.unfinished.first() == Some(id)).then_some(rank)
        });
        let (_, id) = in_order.into_iter().chain(self.in_any_order.first().copied()).min()?;
        (self.under_way() < most).then_some(id)
    }

    fn under_way(&self) -> usize {
        self.unfinished.len() - self.not_begun.len()
    }

    fn stop_waiting(&mut self, id: RunId) {
        if let Some((_, rank)) = self.not_begun.remove(&id) {
            self.in_any_order.remove(&rank);
        }
    }
}

/// Jobs of pipelined runs, under the earlier run and the node of it that each waits for. `None` is the whole run.
pub(super) type Parked = HashMap<RunId, BTreeMap<Option<NodeId>, Vec<(RunId, NodeId)>>>;

impl Engine {
    pub(super) fn join_flow(&mut self, stored: &StoredRun) {
        let key = FlowKey::of(&stored.plan, &stored.spec);
        let flow = self.flows.entry(key.clone()).or_default();
        flow.unfinished.insert(stored.id);
        if stored.progress.status == Status::Preparing {
            let (concurrency, rank) =
                (stored.spec.options.concurrency, (Reverse(stored.spec.settings.priority), stored.id));
            flow.not_begun.insert(stored.id, (concurrency, rank));
            if matches!(concurrency, Concurrency::Skip | Concurrency::Ignore) {
                flow.in_any_order.insert(rank);
            }
            self.turns_due.insert(key);
        }
    }

    pub(super) fn leave_flow(&mut self, run: &Run) {
        let key = FlowKey::of(run.plan(), run.spec());
        if let Some(flow) = self.flows.get_mut(&key) {
            flow.stop_waiting(run.id());
            flow.unfinished.remove(&run.id());
            if flow.unfinished.is_empty() {
                self.flows.remove(&key);
            } else {
                self.turns_due.insert(key);
            }
        }
        let awaited: Vec<_> = self.parked.get(&run.id()).into_iter().flat_map(BTreeMap::keys).copied().collect();
        awaited.into_iter().for_each(|node| self.unpark(run.id(), node));
        self.parked.remove(&run.id());
    }

    pub(super) fn take_turns(&mut self, now: Timestamp) {
        while !self.is_queue_held
            && let Some(key) = self.turns_due.pop_first()
        {
            while let Some(flow) = self.flows.get_mut(&key)
                && let Some(id) = flow.next_to_begin(self.settings.max_runs_per_flow)
            {
                flow.stop_waiting(id);
                self.apply(id, Event::Begin, now);
                self.check_home(id, now);
            }
        }
    }

    /// The run before this one in its flow, if that has not ended.
    pub(super) fn run_before(&self, id: RunId, plan: &Plan, spec: &RunSpec) -> Option<RunId> {
        self.flows.get(&FlowKey::of(plan, spec))?.unfinished.range(..id).next_back().copied()
    }

    /// The earlier run that a job's pipeline makes it wait for, and the node of it, if not the whole.
    pub(super) fn awaited(&self, run: &Run, node: NodeId) -> Option<(RunId, Option<NodeId>)> {
        let level = run.spec().options.pipeline_level?;
        let id = self.run_before(run.id(), run.plan(), run.spec())?;
        let Some(earlier) = self.runs.get(&id).map(|live| &live.run).filter(|_| level < 3) else {
            return Some((id, None));
        };
        let mut theirs =
            pipeline_jobs(run.plan(), node, level).filter_map(|ours| earlier.plan().find(&run.plan().id(ours)));
        theirs.find(|&node| !earlier.is_past(node)).map(|node| (id, Some(node)))
    }

    /// Sets the run's next job aside if its pipeline makes it wait. Says whether it did.
    pub(super) fn park(&mut self, id: RunId, node: NodeId) -> bool {
        let Some((earlier, awaited)) = self.awaited(&self.runs[&id].run, node) else { return false };
        self.parked.entry(earlier).or_default().entry(awaited).or_default().push((id, node));
        self.runs.get_mut(&id).into_iter().for_each(|live| live.run.set_aside(node));
        true
    }

    /// Whether the flow has as many runs under way as it may.
    pub(super) fn is_at_cap(&self, plan: &Plan, spec: &RunSpec) -> bool {
        self.flows.get(&FlowKey::of(plan, spec)).is_some_and(|flow| flow.under_way() >= self.settings.max_runs_per_flow)
    }

    /// Puts the jobs that waited for this back in line, where they are judged again.
    pub(super) fn unpark(&mut self, earlier: RunId, awaited: Option<NodeId>) {
        for (id, node) in self.parked.get_mut(&earlier).and_then(|parked| parked.remove(&awaited)).unwrap_or_default() {
            self.runs.get_mut(&id).into_iter().for_each(|live| live.run.line_up(node));
            self.line_up(id);
        }
    }
}

/// The jobs that must have finished in the earlier run before `node` starts: itself, and at level 2 those next after it.
fn pipeline_jobs(plan: &Plan, node: NodeId, level: u8) -> impl Iterator<Item = NodeId> {
    let mut next: Vec<NodeId> = match plan.container(node) {
        _ if level < 2 => Vec::new(),
        Some(flow) if plan.children(node).is_empty() => plan.children(flow).to_vec(),
        _ => plan.children(node).to_vec(),
    };
    next.push(node);
    std::iter::from_fn(move || {
        loop {
            let node = next.pop()?;
            if !plan.is_flow(node) {
                return Some(node);
            }
            next.extend(plan.members(Some(node)).filter(|&inner| plan.parents(inner).is_empty()));
        }
    })
}
