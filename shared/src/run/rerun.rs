//! What a finished run hands on to the run that goes on from it.

use std::collections::HashSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::options::check_given;
use super::{Plan, Run, RunSpec, Source};
use crate::ids::RunId;
use crate::properties::Values;
use crate::status::Status;

const JOBS_NAMED: usize = 10;

/// A job that a rerun does not run, because its work is already done.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Carried {
    pub job: String,
    pub reason: String,
    pub outputs: Option<Arc<Values>>,
}

/// All that a rerun needs of the run before it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Remains {
    pub id: RunId,
    pub flow: String,
    pub has_work_left: bool,
    spec: RunSpec,
    successes: Vec<Carried>,
    failures: Vec<String>,
}

/// What a person asks of a rerun.
pub struct Rerun<'a> {
    pub user: &'a str,
    /// Jobs whose work is done, each with a note.
    pub done: Values,
    /// These replace the earlier run's parameters of the same names.
    pub params: Values,
}

pub(super) fn marked_done(user: &str, note: &str) -> String {
    format!("marked done by {user}: {note}")
}

impl Run {
    pub fn remains(&self) -> Remains {
        let (mut successes, mut failures) = (Vec::new(), Vec::new());
        for node in self.plan.jobs() {
            let attempt = self.attempt(node);
            let reason = match attempt.status {
                Status::Succeeded | Status::FailedSucceeded => Some(format!("done in run {}", self.id)),
                // With no reason it was disabled, which the rerun's own options take care of.
                Status::Skipped => attempt.reason.clone(),
                _ => None,
            };
            successes.extend(reason.map(|reason| Carried {
                job: self.plan.id(node),
                reason,
                outputs: attempt.outputs.clone(),
            }));
            failures.extend(matches!(attempt.status, Status::Failed | Status::Killed).then(|| self.plan.id(node)));
        }
        let (flow, spec) = (self.plan.flow().name.clone(), self.spec.clone());
        Remains { id: self.id, flow, has_work_left: self.has_work_left(), spec, successes, failures }
    }
}

impl Remains {
    fn next(spec: RunSpec, earlier: RunId, carried: Vec<Carried>, uuid: Uuid) -> RunSpec {
        RunSpec { uuid, rerun_of: Some(earlier), carried, abandoned: None, slas_missed: Default::default(), ..spec }
    }

    /// The automatic retry that the flow's settings ask for.
    pub fn retry(self, uuid: Uuid) -> RunSpec {
        let carried = if self.spec.settings.retry.keeps_successes { self.successes } else { Vec::new() };
        RunSpec {
            retries_before: self.spec.retries_before + 1,
            source: Source::Retry,
            ..Self::next(self.spec, self.id, carried, uuid)
        }
    }

    /// With its warnings. Call [`RunSpec::on_version`] on the result.
    ///
    /// A job that succeeded after a failure, as a merge with `all_done` does, saw only part of its input. So it runs
    /// again along with that failure, unless it is named as done.
    pub fn rerun(
        self,
        plan: &Plan,
        Rerun { user, mut done, params }: Rerun<'_>,
        uuid: Uuid,
    ) -> Result<(RunSpec, Vec<String>), String> {
        check_given(&params)?;
        done.keys().try_for_each(|job| plan.require_job(job).map(drop))?;
        let redone: Vec<_> =
            self.failures.iter().filter(|job| !done.contains_key(*job)).filter_map(|job| plan.find(job)).collect();
        let stale: HashSet<_> = plan.followers(&redone).into_iter().collect();
        let is_kept = |success: &Carried| {
            done.remove(&success.job).is_some() || plan.find(&success.job).is_none_or(|node| !stale.contains(&node))
        };
        let (mut carried, repeated): (Vec<_>, Vec<_>) = self.successes.into_iter().partition(is_kept);
        carried.extend(done.into_iter().map(|(job, note)| Carried {
            job,
            reason: marked_done(user, &note),
            outputs: None,
        }));

        let mut names: Vec<String> = repeated.iter().take(JOBS_NAMED).map(|job| format!("`{}`", job.job)).collect();
        names.extend((repeated.len() > JOBS_NAMED).then(|| format!("and {} more", repeated.len() - JOBS_NAMED)));
        let warning = (!names.is_empty()).then(|| {
            format!("these succeeded after a failure that is now redone, so they run again: {}", names.join(", "))
        });
        let mut spec = RunSpec {
            submitted_by: user.into(),
            retries_before: 0,
            source: Source::Adhoc,
            ..Self::next(self.spec, self.id, carried, uuid)
        };
        spec.options.params.extend(params);
        Ok((spec, warning.into_iter().collect()))
    }
}
