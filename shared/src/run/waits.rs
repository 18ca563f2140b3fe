//! What a job waits for, as far as the run itself can tell.

use super::Run;
use crate::api::{Wait, WaitReason};
use crate::ids::NodeId;
use crate::status::Status;

const PARENTS_NAMED: usize = 5;

impl Run {
    /// `None` if nothing in the run holds the node back: it has started or ended, or only needs a worker.
    pub fn wait_of(&self, node: NodeId) -> Option<Wait> {
        let attempt = self.attempt(node);
        if attempt.is_waiting() {
            return Some(self.wait_for_turn(node));
        }
        if attempt.status != Status::Queued || attempt.binding.is_some() {
            return None;
        }
        if let Some(until) = attempt.not_before.filter(|_| !self.can_start(node)) {
            return Some(WaitReason::Backoff.because(format!("its retry waits until {until:.0}")));
        }
        let most = self.spec.settings.max_jobs;
        let message = || format!("the run is at its limit of jobs at once (`flow.num.job.threads` is {most})");
        (self.on_workers >= most).then(|| WaitReason::RunLimit.because(message()))
    }

    fn wait_for_turn(&self, node: NodeId) -> Wait {
        let has_parents_to_finish =
            |step: &NodeId| self.attempt(*step).is_waiting() && self.tallies[step.index()].unfinished_parents > 0;
        let Some(step) = std::iter::once(node).chain(self.plan.containers(node)).find(has_parents_to_finish) else {
            return match self.progress.status {
                Status::Preparing => WaitReason::EarlierRun.because("the run has not begun"),
                _ => WaitReason::Paused.because("the run is paused"),
            };
        };
        let parents = self.plan.parents(step).iter().filter(|&&parent| !self.attempt(parent).status.is_finished());
        let mut names: Vec<String> =
            parents.take(PARENTS_NAMED).map(|&parent| format!("`{}`", self.plan.id(parent))).collect();
        let more = self.tallies[step.index()].unfinished_parents - names.len();
        names.extend((more > 0).then(|| format!("and {more} more")));
        let subject = if step == node { "it".into() } else { format!("its flow `{}`", self.plan.id(step)) };
        WaitReason::Dependency.because(format!("{subject} waits for {}", names.join(", ")))
    }
}
