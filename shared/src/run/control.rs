//! Steering a live run: kill, pause, retry, mark done and edit.

use jiff::Timestamp;

use super::options::check_given;
use super::rerun::marked_done;
use super::state::Harm;
use super::{Attempt, Command, Effect, NeedId, Refusal, Run};
use crate::ids::NodeId;
use crate::properties::Values;
use crate::status::Status;

impl Run {
    pub(super) fn obey(&mut self, command: Command, user: &str, now: Timestamp) -> Result<(), Refusal> {
        let id = self.id;
        match (self.progress.status, command) {
            (status, _) if status.is_finished() => Err(Refusal(format!("run {id} has already ended as {status}"))),
            (_, Command::Cancel) => {
                self.kill(format!("cancelled by {user}"), now);
                Ok(())
            }
            (Status::Killing, _) => Err(Refusal(format!("run {id} is being killed"))),
            _ if self.spec.abandoned.is_some() => {
                Err(Refusal(format!("run {id} has lost its directory, and is ending")))
            }
            (_, Command::EditJob { job, properties }) => self.edit(job, properties, user, now),
            (Status::Preparing, _) => Err(Refusal(format!("run {id} has not begun: it waits for an earlier run"))),
            (_, Command::Pause) => {
                self.enter_run(Status::Paused, Some(format!("paused by {user}")), now);
                Ok(())
            }
            (_, Command::Resume) => {
                self.enter_run(self.going_status(), Some(format!("resumed by {user}")), now);
                Ok(())
            }
            (_, Command::RetryFailed) => self.retry_failed(user, now),
            (_, Command::KillJob { job }) => self.kill_one(&job, user, now),
            (_, Command::MarkDone { job, note }) => self.mark_done(&job, marked_done(user, &note), now),
        }
    }

    fn going_status(&self) -> Status {
        if self.top.harm.is_some() { Status::FailedFinishing } else { Status::Running }
    }

    pub(super) fn kill(&mut self, reason: String, now: Timestamp) {
        if self.is_killed() {
            return;
        }
        let had_begun = self.progress.status != Status::Preparing;
        self.progress.reason = Some(reason.clone());
        self.enter_run(Status::Killing, Some(reason), now);
        if !had_begun {
            self.disable_chosen(now);
            self.open(None);
        }
        for node in self.plan.clone().jobs() {
            if matches!(self.attempt(node).status, Status::Queued | Status::Running) {
                self.kill_job(node, "the run was killed".into(), now);
            }
        }
    }

    fn kill_one(&mut self, job: &str, user: &str, now: Timestamp) -> Result<(), Refusal> {
        let node = self.plan.require_job(job).map_err(Refusal)?;
        match self.attempt(node).status {
            Status::Queued | Status::Running => self.kill_job(node, format!("stopped by {user}"), now),
            Status::Killing => {}
            status => return Err(Refusal(format!("`{job}` is {status}, so there is nothing to kill"))),
        }
        Ok(())
    }

    pub(super) fn kill_job(&mut self, node: NodeId, reason: String, now: Timestamp) {
        let reason = Some(reason);
        match self.attempt(node).binding {
            Some(binding) => {
                self.record(node, Attempt { reason, ..self.entering(node, Status::Killing, now) }, now);
                self.effects.push(Effect::Kill(binding));
            }
            None => self.end_attempt(node, Attempt { reason, ..self.entering(node, Status::Killed, now) }, now),
        }
    }

    /// Why a job can never run, if it needs the directory that was lost.
    pub(super) fn stranded(&self, node: NodeId) -> Option<&str> {
        self.spec.abandoned.as_deref().filter(|_| !self.plan.is_flow(node) && self.spec.needs.of(node) == NeedId::HOME)
    }

    /// Whether any job that works in the run's own directory is still to finish.
    pub fn needs_its_directory(&self) -> bool {
        self.plan
            .jobs()
            .any(|node| self.spec.needs.of(node) == NeedId::HOME && !self.attempt(node).status.is_finished())
    }

    /// Spread jobs that are under way on other workers go on to their end.
    pub(super) fn abandon(&mut self, reason: String, now: Timestamp) {
        self.begin(now);
        self.spec.abandoned = Some(reason.clone());
        self.effects.push(Effect::Edited);
        self.top.harm = Some(Harm::Failed);
        if !self.is_killed() {
            self.progress.reason = Some(reason.clone());
            self.enter_run(Status::FailedFinishing, Some(reason.clone()), now);
        }
        for node in self.plan.clone().jobs() {
            let status = match self.attempt(node).status {
                _ if self.stranded(node).is_none() => continue,
                Status::Killing => Status::Killed,
                Status::Queued | Status::Running => Status::Failed,
                _ => continue,
            };
            self.end_attempt(node, Attempt { reason: Some(reason.clone()), ..self.entering(node, status, now) }, now);
        }
    }

    fn retry_failed(&mut self, user: &str, now: Timestamp) -> Result<(), Refusal> {
        let failed: Vec<NodeId> = self.plan.jobs().filter(|&node| self.is_worth_retrying(node)).collect();
        if failed.is_empty() {
            let handled = if self.counts.contains_key(&Status::Failed) {
                " that its flow has not handled; a rerun redoes those"
            } else {
                ""
            };
            return Err(Refusal(format!("run {} has no failed job to retry{handled}", self.id)));
        }
        self.check_nothing_follows(&failed)?;
        self.effects.push(Effect::Note { node: None, text: format!("{user} retried the failed jobs"), at: now });
        for &node in &failed {
            self.record(node, Attempt { number: self.attempt(node).number + 1, ..Attempt::default() }, now);
        }
        self.reopen(now);
        Ok(())
    }

    /// Not a failure that the flow has already dealt with: its handlers have started, or its flow has succeeded.
    fn is_worth_retrying(&self, node: NodeId) -> bool {
        let has_started = |&child: &NodeId| {
            let Attempt { number, binding, started_at, .. } = *self.attempt(child);
            number > 0 || binding.is_some() || started_at.is_some()
        };
        matches!(self.attempt(node).status, Status::Failed | Status::Killed)
            && !(self.is_handled(node) && self.plan.children(node).iter().any(has_started))
            && !self.is_in_succeeded_flow(node)
    }

    /// A job such as a clean-up may have started because of a failure. What it follows must not run again beside it.
    fn check_nothing_follows(&self, failures: &[NodeId]) -> Result<(), Refusal> {
        match self
            .plan
            .followers(failures)
            .into_iter()
            .find(|&node| self.attempt(node).live_binding().is_some() || self.is_open(Some(node)))
        {
            Some(node) => Err(Refusal(format!(
                "`{}` follows the failure and is under way; wait for it, or kill it",
                self.plan.id(node)
            ))),
            None => Ok(()),
        }
    }

    fn is_in_succeeded_flow(&self, node: NodeId) -> bool {
        self.plan.containers(node).any(|flow| self.attempt(flow).status.is_success())
    }

    fn mark_done(&mut self, job: &str, reason: String, now: Timestamp) -> Result<(), Refusal> {
        let node = self.plan.require_job(job).map_err(Refusal)?;
        let (current, reason) = (self.attempt(node), Some(reason));
        let done = Attempt { status: Status::Succeeded, ended_at: Some(now), reason, ..Attempt::default() };
        let marked = match current.status {
            _ if current.live_binding().is_some() => {
                return Err(Refusal(format!("`{job}` is on a worker; kill it first, or wait for it")));
            }
            status if status.is_success() => return Err(Refusal(format!("`{job}` is already {status}"))),
            _ if self.is_in_succeeded_flow(node) => {
                return Err(Refusal(format!("the embedded flow around `{job}` has already ended well")));
            }
            Status::Failed | Status::Killed => Attempt { number: current.number + 1, ..done },
            Status::Queued => Attempt { number: current.number, ..done },
            // Its children must still wait for its parents, so it keeps its turn and is skipped then.
            _ => Attempt { number: current.number, status: Status::Disabled, ended_at: None, ..done },
        };
        self.check_nothing_follows(&[node])?;
        self.record(node, marked, now);
        self.reopen(now);
        Ok(())
    }

    /// After failures were put right, gives everything that they cut short another turn.
    fn reopen(&mut self, now: Timestamp) {
        let plan = self.plan.clone();
        for node in plan.nodes() {
            let current = self.attempt(node);
            let has_parent_to_finish =
                || plan.parents(node).iter().any(|&parent| !self.attempt(parent).status.is_finished());
            let status = match current.status {
                _ if self.is_in_succeeded_flow(node) => continue,
                Status::Cancelled => Status::Ready,
                Status::Failed | Status::Killed if plan.is_flow(node) => Status::Ready,
                Status::Skipped if has_parent_to_finish() => Status::Disabled,
                Status::Queued if current.binding.is_none() && has_parent_to_finish() => Status::Ready,
                _ => continue,
            };
            let mut reopened = Attempt { status, ended_at: None, ..current.clone() };
            if status == Status::Ready {
                (reopened.reason, reopened.outputs) = (None, None);
            }
            self.record(node, reopened, now);
        }
        self.derive();
        for flow in plan.nodes() {
            if self.attempt(flow).status == Status::FailedFinishing && self.tallies[flow.index()].harm.is_none() {
                self.enter(flow, Status::Running, now);
            }
        }
        let is_unhandled = |&node: &NodeId| {
            matches!(self.attempt(node).status, Status::Failed | Status::Killed) && !self.is_handled(node)
        };
        self.progress.reason = plan.jobs().find(is_unhandled).map(|node| self.describe_end(node));
        if self.progress.status != Status::Paused {
            self.enter_run(self.going_status(), None, now);
        }
    }

    fn edit(&mut self, job: String, properties: Values, user: &str, now: Timestamp) -> Result<(), Refusal> {
        let node = self.plan.require_job(&job).map_err(Refusal)?;
        let attempt = self.attempt(node);
        if attempt.live_binding().is_some() || attempt.status.is_success() {
            return Err(Refusal(format!("`{job}` is {}, so it is too late to edit it", attempt.status)));
        }
        check_given(&properties).map_err(Refusal)?;
        if let Some(key) = properties
            .keys()
            .find(|key| super::inputs::is_structural(key) || super::needs::KEYS.contains(&key.as_str()))
        {
            return Err(Refusal(format!(
                "`{key}` shapes the flow or its placement, so it cannot change in a live run"
            )));
        }
        let keys: Vec<&str> = properties.keys().map(String::as_str).collect();
        // `edit_of` reads this back, for the mail about edits.
        let text = format!("{user} set {}", keys.join(", "));
        self.spec.edits.entry(job).or_default().extend(properties);
        self.effects.extend([Effect::Edited, Effect::Note { node: Some(node), text, at: now }]);
        Ok(())
    }
}
