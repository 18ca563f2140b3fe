//! How a run moves forward: whose turn it is, what a failure does, and how a flow ends.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::state::Harm;
use super::{Attempt, Effect, FailureAction, Outcome, Run};
use crate::condition::Macro;
use crate::ids::NodeId;
use crate::properties::Values;
use crate::status::Status;

impl Run {
    pub(super) fn begin(&mut self, now: Timestamp) {
        if self.progress.status != Status::Preparing {
            return;
        }
        self.progress.started_at = Some(now);
        self.enter_run(Status::Running, None, now);
        self.disable_chosen(now);
        self.open(None);
    }

    pub(super) fn disable_chosen(&mut self, now: Timestamp) {
        let plan = self.plan.clone();
        for carried in self.spec.carried.clone() {
            if let Some(node) = plan.find(&carried.job).filter(|&node| !plan.is_flow(node)) {
                let (reason, outputs) = (Some(carried.reason), carried.outputs);
                self.record(node, Attempt { status: Status::Disabled, reason, outputs, ..Attempt::default() }, now);
            }
        }
        for (node, disabled) in plan.nodes().zip(self.spec.options.disabled_nodes(&plan)) {
            if disabled && self.attempt(node).status == Status::Ready {
                self.enter(node, Status::Disabled, now);
            }
        }
    }

    pub(super) fn tick(&mut self, now: Timestamp) {
        while let Some(&(_, node)) = self.backing_off.first().filter(|(until, _)| *until <= now) {
            self.backing_off.pop_first();
            self.line_up(node);
        }
        if let Some(limit) = self.spec.settings.max_duration
            && self.deadline().is_some_and(|deadline| deadline <= now)
        {
            self.kill(format!("it ran for longer than the limit of {limit:#}"), now);
        }
    }

    fn is_live(&self, node: NodeId, number: u32) -> bool {
        let attempt = self.attempts.get(node.index());
        attempt.is_some_and(|attempt| attempt.number == number && attempt.live_binding().is_some())
    }

    pub(super) fn job_started(&mut self, node: NodeId, number: u32, at: Timestamp) {
        if !self.is_live(node, number) {
            return;
        }
        let at = at.max(self.attempt(node).queued_at.unwrap_or(at));
        if self.attempt(node).status == Status::Queued {
            self.enter(node, Status::Running, at);
        } else {
            // A kill is under way. The start is stored with its end.
            self.attempts[node.index()].started_at.get_or_insert(at);
        }
    }

    pub(super) fn job_finished(&mut self, node: NodeId, number: u32, at: Timestamp, outcome: Outcome, now: Timestamp) {
        if !self.is_live(node, number) {
            return;
        }
        let current = self.attempt(node);
        let at = at.max(current.started_at.or(current.queued_at).unwrap_or(at));
        let being_killed = current.status == Status::Killing;
        let ended = |status, reason| Attempt { reason, ..self.entering(node, status, at) };
        // A job that ended before the kill reached it keeps its own result: its work is done, and must not be repeated.
        let attempt = match outcome {
            Outcome::Succeeded { outputs } => {
                let outputs = (!outputs.is_empty()).then(|| Arc::new(outputs));
                Attempt { outputs, ..ended(Status::Succeeded, None) }
            }
            Outcome::Failed { reason, exit_code, tolerated } => {
                let status = if tolerated { Status::FailedSucceeded } else { Status::Failed };
                Attempt { exit_code, ..ended(status, Some(reason)) }
            }
            Outcome::Lost { reason } if !being_killed => ended(Status::Failed, Some(reason)),
            Outcome::Lost { .. } | Outcome::Killed => ended(Status::Killed, current.reason.clone()),
        };
        self.end_attempt(node, attempt, now);
    }

    /// Ends a job's attempt and decides on a retry in the same step, so that no child ever sees it as finished.
    pub(super) fn end_attempt(&mut self, node: NodeId, mut attempt: Attempt, now: Timestamp) {
        let mut backoff = None;
        if attempt.status.is_failure() && !self.is_killed() && self.stranded(node).is_none() {
            match self.retry_backoff(node) {
                Ok(delay) => backoff = delay,
                Err(cause) => {
                    attempt.reason = Some(format!("{}; not retried: {cause}", attempt.reason.unwrap_or_default()))
                }
            }
        }
        let Some(backoff) = backoff else { return self.finish(node, attempt, now) };
        let not_before = (backoff > SignedDuration::ZERO).then(|| now.checked_add(backoff).unwrap_or(Timestamp::MAX));
        let retry = Attempt { number: attempt.number + 1, not_before, ..Attempt::default() };
        let at = attempt.ended_at.unwrap_or(now);
        self.record(node, attempt, at);
        self.record(node, retry, now);
        self.due.push_back(node);
    }

    /// Ends a node for good, and tells its children and its flow.
    pub(super) fn finish(&mut self, node: NodeId, attempt: Attempt, now: Timestamp) {
        let plan = self.plan.clone();
        let at = attempt.ended_at.unwrap_or(now);
        self.record(node, attempt, at);
        let failed = self.counts_as_failure(node);
        for &child in plan.children(node) {
            let tally = &mut self.tallies[child.index()];
            tally.unfinished_parents -= 1;
            tally.failed_parents += usize::from(failed);
            if self.is_due(child) {
                self.due.push_back(child);
            }
        }
        let flow = plan.container(node);
        self.tally_of(flow).unfinished_members -= 1;
        self.due.extend(flow.filter(|&flow| self.can_close(flow)));
        if !plan.is_flow(node) && self.spread_harm(node) && !self.is_killed() {
            self.react_to_failure(node, now);
        }
    }

    /// A skipped node passes on a failure that would have cancelled it, so that disabling a job hides nothing.
    pub(super) fn counts_as_failure(&self, node: NodeId) -> bool {
        match self.attempt(node).status {
            Status::Skipped => self.tallies[node.index()].failed_parents > 0 && !self.parents_allow(node),
            status => status.is_failure(),
        }
    }

    fn parents_allow(&self, node: NodeId) -> bool {
        let failed = self.tallies[node.index()].failed_parents;
        self.plan.status_macro(node).is_met(self.plan.parents(node).len() - failed, failed)
    }

    /// Whether every child has a condition that allows for this job's failure.
    pub(super) fn is_handled(&self, node: NodeId) -> bool {
        let children = self.plan.children(node);
        !children.is_empty() && children.iter().all(|&child| self.plan.status_macro(child) != Macro::AllSuccess)
    }

    /// Marks the flows around a job that ended badly, unless that is handled. Says whether it did.
    pub(super) fn spread_harm(&mut self, node: NodeId) -> bool {
        let harm = match self.attempt(node).status {
            Status::Killed if self.is_killed() || !self.is_handled(node) => Harm::Killed,
            Status::Failed if !self.is_handled(node) => Harm::Failed,
            _ => return false,
        };
        for flow in self.plan.clone().containers(node).map(Some).chain([None]) {
            let tally = self.tally_of(flow);
            tally.harm = tally.harm.max(Some(harm));
        }
        true
    }

    fn react_to_failure(&mut self, node: NodeId, now: Timestamp) {
        let reason = self.describe_end(node);
        self.progress.reason.get_or_insert_with(|| reason.clone());
        for flow in self.plan.clone().containers(node) {
            if self.attempt(flow).status == Status::Running {
                self.enter(flow, Status::FailedFinishing, now);
            }
        }
        if self.progress.status == Status::Running {
            self.enter_run(Status::FailedFinishing, Some(reason.clone()), now);
        }
        if self.spec.settings.on_failure == FailureAction::CancelImmediately && self.spec.abandoned.is_none() {
            self.kill(reason, now);
        }
    }

    pub(super) fn describe_end(&self, node: NodeId) -> String {
        let attempt = self.attempt(node);
        let verb = match attempt.status {
            Status::Failed => "failed",
            Status::Killed => "was killed",
            _ => "was cancelled",
        };
        let cause = attempt.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
        format!("`{}` {verb}{cause}", self.plan.id(node))
    }

    pub(super) fn is_open(&self, flow: Option<NodeId>) -> bool {
        match flow {
            Some(flow) => matches!(self.attempt(flow).status, Status::Running | Status::FailedFinishing),
            None => self.progress.status != Status::Preparing,
        }
    }

    pub(super) fn is_due(&self, node: NodeId) -> bool {
        self.attempt(node).is_waiting()
            && self.tallies[node.index()].unfinished_parents == 0
            && self.is_open(self.plan.container(node))
    }

    pub(super) fn can_close(&self, node: NodeId) -> bool {
        self.plan.is_flow(node) && self.is_open(Some(node)) && self.tallies[node.index()].unfinished_members == 0
    }

    pub(super) fn open(&mut self, flow: Option<NodeId>) {
        let due: Vec<NodeId> = self.plan.members(flow).filter(|&node| self.is_due(node)).collect();
        self.due.extend(due);
        self.due.extend(flow.filter(|&flow| self.can_close(flow)));
    }

    /// Does all that can be done without a worker.
    pub(super) fn advance(&mut self, now: Timestamp) {
        if !matches!(self.progress.status, Status::Running | Status::FailedFinishing | Status::Killing) {
            return;
        }
        while let Some(node) = self.due.pop_front() {
            if self.is_due(node) {
                self.take_turn(node, now);
            } else if self.can_close(node) {
                self.close(node, now);
            }
        }
        if self.top.unfinished_members == 0 {
            let (status, reason) = if self.is_killed() { (Status::Killed, None) } else { self.verdict(None) };
            self.progress.reason = self.progress.reason.take().or(reason);
            self.enter_run(status, self.progress.reason.clone(), now);
        }
    }

    fn take_turn(&mut self, node: NodeId, now: Timestamp) {
        if self.attempt(node).status == Status::Disabled {
            return self.pass_over(node, self.entering(node, Status::Skipped, now), now);
        }
        if self.tallies[node.index()].harm.is_some() {
            // A flow that was reopened for one of its failures, and still holds another.
            self.enter(node, Status::FailedFinishing, now);
            return self.open(Some(node));
        }
        if let Some(reason) = self.objection(node, now) {
            let cancelled = Attempt { reason: Some(reason), ..self.entering(node, Status::Cancelled, now) };
            return self.pass_over(node, cancelled, now);
        }
        if self.plan.is_flow(node) {
            self.enter(node, Status::Running, now);
            return self.open(Some(node));
        }
        self.enter(node, Status::Queued, now);
        match self.attempt(node).not_before {
            Some(until) if until > now => drop(self.backing_off.insert((until, node))),
            _ => self.line_up(node),
        }
    }

    /// Why a node whose turn has come must not start.
    fn objection(&mut self, node: NodeId, now: Timestamp) -> Option<String> {
        let plan = self.plan.clone();
        let status_macro = plan.status_macro(node);
        if self.is_killed() {
            return Some("the run was killed".into());
        }
        if let Some(reason) = self.stranded(node) {
            return Some(reason.into());
        }
        if !self.parents_allow(node) {
            let failed = plan.parents(node).iter().find(|&&parent| self.counts_as_failure(parent));
            return Some(match failed.filter(|_| status_macro == Macro::AllSuccess) {
                Some(&parent) => format!("`{}` did not succeed", plan.id(parent)),
                None => format!("its condition `{status_macro}` is not met"),
            });
        }
        if self.top.harm.is_some() && self.spec.settings.on_failure == FailureAction::FinishCurrent {
            return Some("another job has failed".into());
        }
        let condition = plan.definition(node).condition.as_ref()?;
        let verdict = condition.evaluate(&|sibling, key| {
            let sibling = self.attempt(plan.find_in(plan.container(node), sibling)?);
            sibling.outputs.as_ref().filter(|_| sibling.status.is_finished())?.get(key).cloned()
        });
        self.effects.extend(verdict.warnings.into_iter().map(|text| Effect::Note { node: Some(node), text, at: now }));
        (!verdict.met).then(|| format!("its condition `{}` is false", condition.text()))
    }

    /// Ends a node that never started, and whatever is inside it.
    fn pass_over(&mut self, node: NodeId, attempt: Attempt, now: Timestamp) {
        for inner in self.plan.inside(node) {
            match self.attempt(inner).status {
                Status::Disabled => self.enter(inner, Status::Skipped, now),
                Status::Ready => self.enter(inner, attempt.status, now),
                _ => {}
            }
        }
        self.finish(node, attempt, now);
    }

    fn close(&mut self, flow: NodeId, now: Timestamp) {
        let (status, reason) = self.verdict(Some(flow));
        let ends = self.plan.ends(Some(flow)).filter_map(|end| self.attempt(end).outputs.as_deref());
        let outputs: Values = ends.flatten().map(|(key, value)| (key.clone(), value.clone())).collect();
        let outputs = (!outputs.is_empty()).then(|| Arc::new(outputs));
        self.finish(flow, Attempt { reason, outputs, ..self.entering(flow, status, now) }, now);
    }

    /// The status of a flow whose nodes have all finished.
    fn verdict(&self, flow: Option<NodeId>) -> (Status, Option<String>) {
        match flow.map_or(&self.top, |flow| &self.tallies[flow.index()]).harm {
            Some(Harm::Failed) => (Status::Failed, None),
            Some(Harm::Killed) => (Status::Killed, None),
            // Azkaban's rule, which projects rely on: an end node that was cancelled makes its flow KILLED.
            None => match self.plan.ends(flow).find(|&end| self.attempt(end).status.is_failure()) {
                Some(end) => (Status::Killed, Some(self.describe_end(end))),
                None => (Status::Succeeded, None),
            },
        }
    }
}
