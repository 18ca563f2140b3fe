//! The bodies of the REST API, shared by the server and the command line.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::ids::{BackfillId, NodeId, RunId, ScheduleId, WorkerId};
use crate::message::Machine;
use crate::project::Diagnostic;
use crate::properties::Values;
use crate::run::{Attempt, Effect, JobCounts, Labels, Plan};
use crate::status::Status;

/// The attempt that a piece of log belongs to.
pub const LOG_ATTEMPT_HEADER: &str = "weir-attempt";
/// The offset to ask for next.
pub const LOG_NEXT_HEADER: &str = "weir-next-offset";
/// `true` when the attempt has ended and nothing follows this piece.
pub const LOG_COMPLETE_HEADER: &str = "weir-log-complete";
/// With the same value, a repeated start gives the run that the first one made.
pub const IDEMPOTENCY_HEADER: &str = "idempotency-key";
/// The `code` of a refused rerun whose files are gone.
pub const DIRECTORY_GONE: &str = "directory-gone";

/// An error, as RFC 9457 describes.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Problem {
    pub status: u16,
    pub title: String,
    pub detail: String,
    /// Set where a client may want to act on the cause.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<String>,
    /// Every fault of a refused upload.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<Diagnostic>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Accepted {
    pub id: RunId,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RerunOptions {
    /// Use the project's live version, and not the one that the run had.
    pub newest: bool,
    /// Go on in a new copy of the project, without the files of the jobs that succeeded.
    pub fresh_directory: bool,
    /// Jobs whose work was done by hand, by nested id, each with a note.
    pub done: BTreeMap<String, String>,
    /// Parameters to set or replace.
    pub params: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Note {
    pub note: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct JobEdit {
    #[schema(value_type = BTreeMap<String, String>)]
    pub properties: Values,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct RunView {
    pub id: RunId,
    pub project_id: i32,
    pub project: String,
    pub flow: String,
    pub version: i32,
    pub status: Status,
    /// Why it did not succeed, or will not.
    pub reason: Option<String>,
    #[schema(value_type = BTreeMap<String, u32>)]
    pub job_counts: JobCounts,
    /// Values whose keys look like a password's are masked.
    pub params: BTreeMap<String, String>,
    pub submitted_by: String,
    /// The logical time.
    #[schema(value_type = String, format = DateTime)]
    pub time: Timestamp,
    pub zone: String,
    #[schema(value_type = String, format = DateTime)]
    pub submitted_at: Timestamp,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub started_at: Option<Timestamp>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub ended_at: Option<Timestamp>,
    /// The worker that holds its directory.
    pub worker: Option<WorkerId>,
    pub schedule: Option<ScheduleId>,
    pub backfill: Option<BackfillId>,
    pub rerun_of: Option<RunId>,
    /// The rerun or automatic retry that took over from it.
    pub continued_by: Option<RunId>,
    /// It has ended, and its automatic retry is about to be made.
    pub retry_pending: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct RunFilter {
    pub project: Option<String>,
    pub flow: Option<String>,
    /// Part of the project's or the flow's name, in any case.
    pub search: Option<String>,
    /// Who started it.
    pub user: Option<String>,
    /// A comma list such as `FAILED,KILLED`.
    #[param(value_type = Option<String>)]
    pub status: Option<Statuses>,
    /// Only those that have ended, or only those that have not.
    pub ended: Option<bool>,
    /// Submitted at or after this.
    #[param(value_type = Option<String>, format = DateTime)]
    pub from: Option<Timestamp>,
    /// Submitted at or before this.
    #[param(value_type = Option<String>, format = DateTime)]
    pub to: Option<Timestamp>,
    pub schedule: Option<i32>,
    pub backfill: Option<i32>,
    /// Only runs with a lower id, for the next page.
    pub before: Option<i64>,
    /// How many to skip. `before` is faster, and is not thrown off by new runs.
    pub offset: Option<u32>,
    /// 20 by default.
    #[param(minimum = 1, maximum = 1000)]
    pub limit: Option<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Statuses(pub Vec<Status>);

impl TryFrom<String> for Statuses {
    type Error = String;

    fn try_from(list: String) -> Result<Self, String> {
        let read = |name: &str| {
            let status = name.trim().to_ascii_uppercase().replace('-', "_").parse();
            status.map_err(|_| format!("{name:?} is not a status such as RUNNING, SUCCEEDED, FAILED or KILLED"))
        };
        list.split(',').map(read).collect::<Result<_, _>>().map(Self)
    }
}

impl From<Statuses> for String {
    fn from(statuses: Statuses) -> Self {
        statuses.0.iter().map(ToString::to_string).collect::<Vec<_>>().join(",")
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct AttemptView {
    /// From 0.
    pub number: u32,
    pub status: Status,
    pub reason: Option<String>,
    pub exit_code: Option<i32>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub queued_at: Option<Timestamp>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub started_at: Option<Timestamp>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub ended_at: Option<Timestamp>,
    pub worker: Option<WorkerId>,
}

impl From<Attempt> for AttemptView {
    fn from(attempt: Attempt) -> Self {
        let Attempt { number, status, reason, exit_code, queued_at, started_at, ended_at, binding, .. } = attempt;
        let worker = binding.map(|binding| binding.worker);
        Self { number, status, reason, exit_code, queued_at, started_at, ended_at, worker }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct JobView {
    /// The nested id, `outer:inner`.
    pub id: String,
    #[serde(rename = "type")]
    pub job_type: String,
    pub status: Status,
    /// How many attempts were made.
    pub attempts: u32,
    pub reason: Option<String>,
    pub exit_code: Option<i32>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub started_at: Option<Timestamp>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub ended_at: Option<Timestamp>,
    pub worker: Option<WorkerId>,
}

impl JobView {
    /// `attempts` is how many were given to a worker.
    pub fn new(plan: &Plan, node: NodeId, latest: &Attempt, attempts: u32) -> Self {
        Self {
            id: plan.id(node),
            job_type: plan.definition(node).job_type.to_string(),
            status: latest.status,
            attempts,
            reason: latest.reason.clone(),
            exit_code: latest.exit_code,
            started_at: latest.started_at,
            ended_at: latest.ended_at,
            worker: latest.binding.map(|binding| binding.worker),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct JobPage {
    /// Parents come before their children.
    pub jobs: Vec<JobView>,
    /// The offset of the next page, if there is one.
    pub next: Option<u32>,
}

/// One change of a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct EventView {
    /// From 1, without gaps within the run.
    pub number: i32,
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
    /// Absent for the run itself.
    pub job: Option<String>,
    pub attempt: Option<u32>,
    /// The status that was entered. Absent for a note.
    pub status: Option<Status>,
    pub detail: Option<String>,
}

impl EventView {
    /// The event that records `effect`, if it is one that people see.
    pub fn of(effect: &Effect, plan: &Plan, number: i32) -> Option<Self> {
        let (at, node, attempt, status, detail) = match effect {
            Effect::Node { node, attempt, at } => {
                let number = (!plan.is_flow(*node)).then_some(attempt.number);
                (at, Some(*node), number, Some(attempt.status), attempt.reason.clone())
            }
            Effect::Run { status, detail, at } => (at, None, None, Some(*status), detail.clone()),
            Effect::Note { node, text, at } => (at, *node, None, None, Some(text.clone())),
            Effect::SlaMissed { node, rule, at } => {
                (at, *node, None, None, Some(format!("missed its SLA: {}", rule.describe_miss())))
            }
            Effect::Bound { .. } | Effect::Edited | Effect::Kill(_) => return None,
        };
        Some(Self { number, at: *at, job: node.map(|node| plan.id(node)), attempt, status, detail })
    }

    pub fn ends_the_run(&self) -> bool {
        self.job.is_none() && self.status.is_some_and(Status::is_finished)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct WorkerView {
    pub id: WorkerId,
    /// Its host and folder.
    pub name: String,
    pub state: WorkerState,
    pub slots: u32,
    /// Slots in use, as of its last heartbeat.
    pub busy: u32,
    #[schema(value_type = Vec<String>)]
    pub labels: Labels,
    #[serde(flatten)]
    pub machine: Machine,
    /// Stored every ten seconds or so.
    #[schema(value_type = String, format = DateTime)]
    pub heard_at: Timestamp,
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
pub enum WorkerState {
    Ready,
    /// It finishes what it has, and takes no new runs.
    Draining,
    DiskFull,
    /// It has not been heard for a while, and gets no work.
    Silent,
    /// It was asked to stop, and has nothing left to do.
    Stopped,
    /// Its jobs are being stopped, and then it is given up.
    Evicting,
    /// It was given up, and its runs have moved or failed.
    Lost,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Eviction {
    /// Do not wait for the worker or its lease. Safe only if its machine is known to be off.
    pub force: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Queue {
    /// Runs are still accepted, and none begins.
    pub is_held: bool,
}

/// What an unfinished run and its jobs wait for.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Why {
    /// Absent once the run has ended, and while it is simply at work.
    pub run: Option<Wait>,
    /// By nested id. At most 1,000, those that are queued or on a worker first.
    pub jobs: BTreeMap<String, Wait>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Wait {
    pub reason: WaitReason,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum WaitReason {
    Dependency,
    Backoff,
    Paused,
    /// The run already has as many jobs under way as it may.
    RunLimit,
    EarlierRun,
    /// No worker that takes work has the labels.
    NoWorker,
    NoFreeSlot,
    Pool,
    /// The worker that has the job, or must have it, is not ready.
    Worker,
    /// No scheduler leads.
    NoLeader,
}

impl WaitReason {
    pub fn because(self, message: impl Into<String>) -> Wait {
        Wait { reason: self, message: message.into() }
    }
}
