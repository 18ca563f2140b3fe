//! What goes into a run, what comes out, and what is stored of it.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::SlaRule;
use crate::ids::{NodeId, Ticket, WorkerId};
use crate::properties::Values;
use crate::status::Status;

/// How many jobs are in each status. Embedded flows are not jobs.
pub type JobCounts = BTreeMap<Status, u32>;

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// The run's turn has come.
    Begin,
    /// Only time has passed.
    Tick,
    Started {
        node: NodeId,
        attempt: u32,
        at: Timestamp,
    },
    Finished {
        node: NodeId,
        attempt: u32,
        at: Timestamp,
        outcome: Outcome,
    },
    /// The worker that held the run's files is gone for good, and the attempts that it had with it.
    Abandoned {
        reason: String,
    },
    Asked {
        command: Command,
        user: String,
    },
}

/// What a person may ask of an unfinished run. Jobs are named by nested id.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Command {
    Cancel,
    Pause,
    Resume,
    RetryFailed,
    KillJob { job: String },
    MarkDone { job: String, note: String },
    EditJob { job: String, properties: Values },
}

impl Command {
    pub fn job(&self) -> Option<&str> {
        match self {
            Self::KillJob { job } | Self::MarkDone { job, .. } | Self::EditJob { job, .. } => Some(job),
            Self::Cancel | Self::Pause | Self::Resume | Self::RetryFailed => None,
        }
    }
}

/// Why a command changed nothing.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(pub String);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    Succeeded {
        outputs: Values,
    },
    /// `tolerated` is `job.succeed.on.failure`.
    Failed {
        reason: String,
        exit_code: Option<i32>,
        tolerated: bool,
    },
    /// It was stopped on request, and its processes are gone.
    Killed,
    /// Its worker died, stopped or lost its lease. It may have done any part of its work.
    Lost {
        reason: String,
    },
}

impl Outcome {
    pub fn failed(reason: impl Into<String>) -> Self {
        Self::Failed { reason: reason.into(), exit_code: None, tolerated: false }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    /// A node entered a status.
    Node {
        node: NodeId,
        attempt: Attempt,
        at: Timestamp,
    },
    /// A queued attempt was given to a worker.
    Bound {
        node: NodeId,
        attempt: Attempt,
    },
    /// The run entered a status.
    Run {
        status: Status,
        detail: Option<String>,
        at: Timestamp,
    },
    /// Something for the run's log that changed no status.
    Note {
        node: Option<NodeId>,
        text: String,
        at: Timestamp,
    },
    /// The run's spec has changed and must be stored again.
    Edited,
    Kill(Binding),
    SlaMissed {
        node: Option<NodeId>,
        rule: SlaRule,
        at: Timestamp,
    },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Binding {
    pub worker: WorkerId,
    pub ticket: Ticket,
}

/// One attempt of a job, or the single passage of an embedded flow.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Attempt {
    /// From 0.
    pub number: u32,
    pub status: Status,
    pub queued_at: Option<Timestamp>,
    pub started_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
    /// The end of a retry's backoff.
    pub not_before: Option<Timestamp>,
    pub binding: Option<Binding>,
    pub exit_code: Option<i32>,
    /// Why it has this status, where the status does not say it all.
    pub reason: Option<String>,
    pub outputs: Option<Arc<Values>>,
}

impl Attempt {
    /// Its turn has not come yet.
    pub fn is_waiting(&self) -> bool {
        matches!(self.status, Status::Ready | Status::Disabled)
    }

    /// Where it runs, while a worker has it.
    pub fn live_binding(&self) -> Option<Binding> {
        self.binding.filter(|_| !self.status.is_finished())
    }
}

/// The state of the run as a whole.
#[derive(Clone, Debug, PartialEq)]
pub struct Progress {
    pub status: Status,
    pub started_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
    /// Why it did not succeed, or will not.
    pub reason: Option<String>,
}

impl Default for Progress {
    fn default() -> Self {
        Self { status: Status::Preparing, started_at: None, ended_at: None, reason: None }
    }
}
