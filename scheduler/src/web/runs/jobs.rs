//! A run's jobs, as its list and its timeline show them.

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use weir_shared::api::Why;
use weir_shared::ids::NodeId;
use weir_shared::run::{Attempt, JobCounts, Plan};
use weir_shared::status::Status;

use crate::alerts::wording::clip;

const LONGEST_NOTE: usize = 600;

/// A job or an embedded flow, in one run.
pub struct Job {
    pub id: String,
    pub is_flow: bool,
    pub attempts: Vec<Attempt>,
    pub last: Attempt,
    /// What it waits for, or else why it has its status.
    pub note: Option<String>,
}

impl Job {
    pub fn new(plan: &Plan, node: NodeId, attempts: Vec<Attempt>, why: &Why) -> Self {
        let (id, last) = (plan.id(node), attempts.last().cloned().unwrap_or_default());
        let note = why.jobs.get(&id).map(|wait| wait.message.clone()).or_else(|| last.reason.clone());
        let note = note.map(|note| clip(&note, LONGEST_NOTE));
        Self { id, is_flow: plan.is_flow(node), attempts, last, note }
    }

    pub fn attempts_made(&self) -> usize {
        attempts_made(&self.attempts)
    }

    /// Those that have a log.
    pub fn made(&self) -> impl Iterator<Item = &Attempt> {
        self.attempts.iter().filter(|attempt| attempt.binding.is_some())
    }

    pub fn waited(&self) -> SignedDuration {
        self.attempts.iter().filter_map(waiting).map(|(from, to)| to.duration_since(from)).sum()
    }

    pub fn ran(&self) -> SignedDuration {
        self.attempts.iter().filter_map(running).map(|(from, to)| to.duration_since(from)).sum()
    }
}

pub fn attempts_made(attempts: &[Attempt]) -> usize {
    attempts.iter().filter(|attempt| attempt.binding.is_some()).count()
}

/// From its turn to its start.
pub fn waiting(attempt: &Attempt) -> Option<(Timestamp, Timestamp)> {
    let queued = attempt.queued_at.filter(|_| !attempt.is_waiting())?;
    Some((queued, attempt.started_at.or(attempt.ended_at).unwrap_or_else(Timestamp::now).max(queued)))
}

pub fn running(attempt: &Attempt) -> Option<(Timestamp, Timestamp)> {
    let start = attempt.started_at?;
    Some((start, attempt.ended_at.unwrap_or_else(Timestamp::now).max(start)))
}

/// What a list can be narrowed to.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Group {
    Done,
    Skipped,
    Failed,
    Running,
    Waiting,
    Cancelled,
}

impl Group {
    fn of(status: Status) -> Self {
        match status {
            Status::Skipped => Self::Skipped,
            _ if status.is_success() => Self::Done,
            Status::Failed | Status::Killed => Self::Failed,
            Status::Running | Status::FailedFinishing | Status::Killing => Self::Running,
            Status::Cancelled => Self::Cancelled,
            _ => Self::Waiting,
        }
    }

    pub fn holds(self, status: Status) -> bool {
        Self::of(status) == self
    }

    /// The status whose icon and colour stand for it.
    pub fn status(&self) -> Status {
        match self {
            Self::Done => Status::Succeeded,
            Self::Skipped => Status::Skipped,
            Self::Failed => Status::Failed,
            Self::Running => Status::Running,
            Self::Waiting => Status::Ready,
            Self::Cancelled => Status::Cancelled,
        }
    }

    /// Those that have jobs, with how many.
    pub fn counted(counts: &JobCounts) -> Vec<(Self, u32)> {
        let count = |group: Self| counts.iter().filter(|(status, _)| group.holds(**status)).map(|(_, n)| n).sum();
        let groups = [Self::Done, Self::Skipped, Self::Failed, Self::Running, Self::Waiting, Self::Cancelled];
        groups.into_iter().map(|group| (group, count(group))).filter(|(_, count)| *count > 0).collect()
    }
}
