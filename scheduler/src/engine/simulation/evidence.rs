//! What really ran, as the simulated processes tell it, to hold against what was stored.

use std::collections::{BTreeMap, BTreeSet};

use weir_shared::condition::Macro;
use weir_shared::ids::{AttemptId, NodeId, RunId};
use weir_shared::run::{Concurrency, Labels, NeedId};
use weir_shared::status::Status;

use super::store::Store;
use crate::engine::Batch;

#[derive(Default)]
pub struct Evidence {
    /// With the machine that each ran on.
    started: BTreeMap<AttemptId, u128>,
    alive: BTreeSet<(RunId, NodeId, u32)>,
    succeeded: BTreeSet<AttemptId>,
}

impl Evidence {
    pub fn start(&mut self, id: AttemptId, machine: u128, labels: &Labels, store: &Store) {
        let AttemptId { run, node, attempt } = id;
        assert!(self.started.insert(id, machine).is_none(), "{id:?} started twice");
        assert!(
            self.alive.range((run, node, 0)..=(run, node, u32::MAX)).next().is_none(),
            "{id:?} overlaps another attempt"
        );
        self.alive.insert((run, node, attempt));

        let rows = &store.runs[&run];
        let (plan, spec) = (&rows.stored.plan, &rows.stored.spec);
        assert!(
            rows.attempts.get(&(node, attempt)).is_some_and(|row| row.live_binding().is_some()),
            "{id:?} started, and is not stored as under way"
        );
        assert!(
            (0..attempt).all(|earlier| rows.attempts[&(node, earlier)].status.is_failure()),
            "{id:?} repeats a success"
        );
        assert!(spec.needs.labels(spec.needs.of(node)).is_subset(labels), "{id:?} is on a worker without its labels");
        let steps = std::iter::once(node)
            .chain(plan.containers(node))
            .filter(|&step| plan.status_macro(step) == Macro::AllSuccess);
        let awaited = steps.flat_map(|step| plan.parents(step)).flat_map(|&parent| plan.inside(parent).chain([parent]));
        for parent in awaited.filter(|&parent| !plan.is_flow(parent)) {
            let last = AttemptId { run, node: parent, attempt: rows.latest(parent).unwrap().number };
            assert!(self.succeeded.contains(&last), "{id:?} started before {last:?} had succeeded");
            let shares_files = [node, parent].iter().all(|&job| spec.needs.of(job) == NeedId::HOME);
            assert!(
                !shares_files || spec.settings.moves_on_worker_loss || self.started[&last] == machine,
                "{id:?} lacks the files of {last:?}"
            );
        }

        let is_same_flow = |other: &RunId| {
            let other = &store.runs[other].stored;
            other.spec.version.project_id == spec.version.project_id && other.plan.flow().name == plan.flow().name
        };
        if spec.options.concurrency == Concurrency::Queue || spec.options.pipeline_level == Some(3) {
            assert_eq!(
                store.unfinished().filter(|earlier| *earlier < run).find(is_same_flow),
                None,
                "{id:?} did not wait its turn"
            );
        }
    }

    pub fn end(&mut self, id: AttemptId, has_succeeded: bool) {
        self.alive.remove(&(id.run, id.node, id.attempt));
        self.succeeded.extend(has_succeeded.then_some(id));
    }

    pub fn check_stored(&self, batch: &Batch, may_lose_nothing: bool) {
        for (id, (row, _)) in
            batch.attempts.iter().filter(|(_, (row, _))| row.binding.is_some() && row.status.is_finished())
        {
            assert!(!self.alive.contains(&(id.run, id.node, id.attempt)), "{id:?} is {} and still alive", row.status);
            let (is_stored, is_true) = (row.status == Status::Succeeded, self.succeeded.contains(id));
            assert!(is_true || !is_stored, "{id:?} is SUCCEEDED, and did not succeed");
            if may_lose_nothing {
                assert!(
                    is_stored == is_true && !row.reason.as_ref().is_some_and(|reason| reason.contains("worker")),
                    "a short outage harmed {id:?}"
                );
            }
        }
    }
}
