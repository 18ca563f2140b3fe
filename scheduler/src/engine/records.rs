//! What the engine is given from the store, and the batch that it gives back.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use uuid::Uuid;
use weir_shared::api::{EventView, Why, WorkerState};
use weir_shared::ids::{AttemptId, NodeId, RunId, Ticket, WorkerId};
use weir_shared::message::{Blob, DirectoryName, LogEnd, Machine, Notice, SessionId};
use weir_shared::occurrence::Occurrence;
use weir_shared::run::{Attempt, Command, JobCounts, Labels, Plan, Progress, RunSpec};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RequestId(pub i64);

/// Something that waits for the leader.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    /// The run is new.
    Admit,
    Command {
        command: Command,
        user: String,
    },
    /// What the run, or one of its jobs, waits for.
    Explain {
        job: Option<String>,
    },
    Worker {
        id: WorkerId,
        command: WorkerCommand,
    },
    HoldQueue(bool),
    ResizePool {
        name: String,
        size: Option<u32>,
    },
    ShowPools,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WorkerCommand {
    Drain,
    Resume,
    Evict { force: bool },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    /// How much of each is in use.
    Pools(BTreeMap<String, u32>),
    Done,
    Refused(String),
    Why(Why),
}

/// An unfinished run, as stored.
#[derive(Clone)]
pub struct StoredRun {
    pub id: RunId,
    pub plan: Arc<Plan>,
    pub spec: RunSpec,
    pub progress: Progress,
    pub attempts: Vec<(NodeId, Attempt)>,
    pub facts: RunFacts,
}

/// What the engine knows of a run beside its state machine.
#[derive(Clone, Debug)]
pub struct RunFacts {
    pub archive: Blob,
    pub proxy_users: Vec<String>,
    pub last_event: i32,
    pub home: Home,
}

/// Where a run's directory is.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Home {
    /// `None` until the first job that works in it is placed.
    pub worker: Option<WorkerId>,
    pub directory: Option<DirectoryName>,
    /// A job has finished there, so later jobs may need what it wrote.
    pub has_files: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct WorkerRecord {
    pub id: WorkerId,
    pub folder: Uuid,
    pub starts: i64,
    pub session: SessionId,
    pub name: String,
    pub slots: u32,
    /// The longest that its jobs can outlive its last heartbeat.
    pub lease: Duration,
    /// Both are set by an operator, and last until the worker starts again.
    pub is_drained: bool,
    pub is_evicted: bool,
    pub state: WorkerState,
    pub labels: Labels,
    pub busy: u32,
    pub machine: Machine,
    pub heard_at: Timestamp,
}

#[derive(Clone, Debug)]
pub struct RunChange {
    pub id: RunId,
    pub progress: Progress,
    pub job_counts: JobCounts,
    pub last_event: i32,
    pub home: Home,
    pub files_kept_until: Option<Timestamp>,
}

/// Stored in one transaction. Only then may its notices be sent.
#[derive(Default)]
pub struct Batch {
    pub attempts: BTreeMap<AttemptId, (Attempt, Option<LogEnd>)>,
    pub events: Vec<(RunId, EventView)>,
    pub runs: Vec<RunChange>,
    /// Requests that are dealt with and need no answer.
    pub handled: Vec<RequestId>,
    pub answers: Vec<(RequestId, Answer)>,
    pub specs: BTreeMap<RunId, RunSpec>,
    pub workers: BTreeMap<WorkerId, WorkerRecord>,
    pub job_blobs: Vec<(RunId, Blob, Bytes)>,
    pub retries: Vec<RunId>,
    pub occurrences: Vec<Occurrence>,
    /// Kept directories that their workers no longer have.
    pub gone: Vec<(WorkerId, DirectoryName)>,
    pub notices: Vec<(SessionId, Notice)>,
    /// The project and the names of the secrets that are to be put in an assignment. The engine never sees a value.
    pub secrets: BTreeMap<Ticket, (i32, BTreeSet<String>)>,
}

impl Batch {
    pub fn is_empty(&self) -> bool {
        self.runs.is_empty() && self.handled.is_empty() && self.notices.is_empty() && !self.has_rare_writes()
    }

    /// Whether it holds more than the one statement for the usual writes can store.
    pub fn has_rare_writes(&self) -> bool {
        !(self.answers.is_empty()
            && self.specs.is_empty()
            && self.workers.is_empty()
            && self.job_blobs.is_empty()
            && self.retries.is_empty()
            && self.occurrences.is_empty()
            && self.gone.is_empty())
    }

    pub fn ended(&self) -> impl Iterator<Item = &RunChange> {
        self.runs.iter().filter(|run| run.progress.status.is_finished())
    }
}
