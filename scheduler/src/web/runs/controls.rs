//! Which buttons a run and its jobs have. `templates/runs/controls.html` draws them.

use serde_json::json;
use weir_shared::access::Permission;
use weir_shared::api::RunView;
use weir_shared::status::Status;

use crate::operations::{Result, Watched};
use crate::web::{Visit, links};

pub struct Controls {
    pub run: RunView,
    pub may_execute: bool,
    pub may_give_params: bool,
    pub may_edit: bool,
    pub is_directory_gone: bool,
}

impl Controls {
    pub async fn new(visit: &Visit, watched: &Watched) -> Result<Self> {
        let (Visit { operations, user, .. }, run) = (visit, watched.run.clone());
        let mut controls = Self {
            may_execute: user.may(Permission::Execute, run.project_id),
            may_give_params: operations.may_give_params(user),
            may_edit: user.may(Permission::Write, run.project_id) && operations.check_may_change_code(user).is_ok(),
            is_directory_gone: false,
            run,
        };
        controls.is_directory_gone = controls.can_rerun() && watched.is_directory_gone().await?;
        Ok(controls)
    }

    pub fn api(&self) -> String {
        format!("/api/v1/runs/{}", self.run.id)
    }

    pub fn job_api(&self, job: &str) -> String {
        format!("{}/jobs/{}", self.api(), links::encode(job))
    }

    /// The values that a dialog about one job opens with.
    pub fn fill(&self, job: &str) -> String {
        json!({"job": job}).to_string()
    }

    pub fn failed_jobs(&self) -> u32 {
        [Status::Failed, Status::Killed].iter().filter_map(|status| self.run.job_counts.get(status)).sum()
    }

    pub fn can_cancel(&self) -> bool {
        self.may_execute && !self.run.status.is_finished() && self.run.status != Status::Killing
    }

    fn can_steer(&self) -> bool {
        self.can_cancel() && self.run.status != Status::Preparing
    }

    pub fn can_pause(&self) -> bool {
        self.can_steer() && !self.can_resume()
    }

    pub fn can_resume(&self) -> bool {
        self.may_execute && self.run.status == Status::Paused
    }

    pub fn can_retry(&self) -> bool {
        self.can_steer() && self.failed_jobs() > 0
    }

    pub fn can_rerun(&self) -> bool {
        let has_work_left = self.run.status.is_failure() || self.run.status.is_finished() && self.failed_jobs() > 0;
        self.may_execute && has_work_left && self.run.continued_by.is_none() && !self.run.retry_pending
    }

    pub fn can_kill(&self, job: &Status) -> bool {
        self.can_steer() && matches!(job, Status::Queued | Status::Running)
    }

    pub fn can_mark_done(&self, job: &Status) -> bool {
        (self.can_steer() || self.can_rerun()) && is_still_to_do(job)
    }

    pub fn can_edit(&self, job: &Status) -> bool {
        self.may_edit && !self.run.status.is_finished() && self.run.status != Status::Killing && is_still_to_do(job)
    }
}

fn is_still_to_do(job: &Status) -> bool {
    job.is_failure() || matches!(job, Status::Ready | Status::Queued)
}
