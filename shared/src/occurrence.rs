//! What people may want to be told of, apart from the changes of runs and workers.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::ids::{RunId, ScheduleId};

/// Stored in the transaction that causes it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Occurrence {
    pub project_id: i32,
    pub project: String,
    pub flow: String,
    pub at: Timestamp,
    pub what: What,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum What {
    Firing(Firing),
    SlaMissed(SlaMissed),
    JobEdited(JobEdited),
}

/// One due time of a schedule, and what came of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Firing {
    pub schedule: ScheduleId,
    #[schema(value_type = String, format = DateTime)]
    pub due_at: Timestamp,
    /// Above 1 for a long stretch of missed firings, which share one record: `due_at` is then the first of them.
    pub count: u32,
    pub outcome: FiringOutcome,
    pub run: Option<RunId>,
    /// Why it made no run, in words.
    pub reason: Option<String>,
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    ToSchema,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum FiringOutcome {
    Started,
    /// The flow had an unfinished run, and the schedule's concurrency is `skip`.
    Overlap,
    Paused,
    Locked,
    /// It fell due while no scheduler was running, and the schedule's catch-up policy left it out.
    Missed,
    /// The project's live version has no such flow.
    Orphaned,
    /// The run could not be made, as when its options name a job that is gone.
    Refused,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct SlaMissed {
    /// Absent when a deadline passed and no run had been made.
    pub run: Option<RunId>,
    pub schedule: Option<ScheduleId>,
    /// Absent for a rule on the whole flow.
    pub job: Option<String>,
    /// The logical time of the run, or of the firing that should have made it.
    #[schema(value_type = String, format = DateTime)]
    pub time: Timestamp,
    /// What was missed, in words, such as "it did not succeed within 1h 30m".
    pub description: String,
    /// False for a rule that only kills, and for a pause that has alerted already. Such a miss is only an event.
    pub alerts: bool,
    /// The rule's addresses. With none, the flow's failure addresses are meant.
    pub emails: Vec<String>,
}

impl SlaMissed {
    /// With the job, if the rule is on one.
    pub fn describe(&self) -> String {
        self.job.as_ref().map_or_else(|| self.description.clone(), |job| format!("job `{job}`: {}", self.description))
    }
}

/// An edit of a project's job. The values are left out: they are in the two versions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct JobEdited {
    pub job: String,
    pub user: String,
    /// The version that the edit made.
    pub version: i32,
    /// The one that was live until then.
    pub earlier_version: i32,
    /// Those that were set, changed or unset.
    pub keys: Vec<String>,
}

impl JobEdited {
    pub fn describe(&self) -> String {
        format!("{} changed {}, making version {}", self.user, self.keys.join(", "), self.version)
    }
}
