//! The status of a run, job or embedded flow. The names are Azkaban's.

use serde::{Deserialize, Serialize};

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantNames,
    utoipa::ToSchema,
)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum Status {
    /// Its turn has not come.
    #[default]
    Ready,
    /// It will be skipped when its turn comes.
    Disabled,
    /// A run that was accepted and has not begun.
    Preparing,
    /// A job that waits for a slot, a retry's backoff or an earlier run.
    Queued,
    Running,
    Paused,
    /// A flow in which a job has failed while others are still to finish.
    FailedFinishing,
    Killing,
    Succeeded,
    /// It failed, and `job.succeed.on.failure` lets that count as success.
    FailedSucceeded,
    Skipped,
    Failed,
    Killed,
    /// It never started: a failure upstream, a false condition or a kill.
    Cancelled,
}

impl Status {
    pub fn is_success(self) -> bool {
        matches!(self, Self::Succeeded | Self::FailedSucceeded | Self::Skipped)
    }

    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::Killed | Self::Cancelled)
    }

    pub fn is_finished(self) -> bool {
        self.is_success() || self.is_failure()
    }
}
