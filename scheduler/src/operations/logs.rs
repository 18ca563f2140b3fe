//! Reads an attempt's log: the chunks in the log store, and then the tail that came with its result.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use weir_shared::ids::{AttemptId, NodeId, RunId};

use super::{Error, Operations, Result, User};
use crate::signals::Topic;
use crate::store;

const MOST_BYTES: usize = 4 << 20;
/// After its attempt has ended, a reader waits this long for the middle of a log, and then skips to the tail.
const MIDDLE_WAIT: SignedDuration = SignedDuration::from_secs(15);

pub struct LogQuery {
    /// The default is the last that a worker had.
    pub attempt: Option<u32>,
    /// In bytes. A negative one counts back from the end.
    pub offset: i64,
    pub most: Option<usize>,
    /// How long to wait if there is nothing to read yet.
    pub wait: Duration,
}

pub struct LogPiece {
    pub attempt: u32,
    pub bytes: Vec<u8>,
    pub next_offset: u64,
    /// The attempt has ended, and nothing follows.
    pub is_complete: bool,
}

impl Operations {
    pub async fn log(&self, user: &User, run: RunId, job: &str, query: LogQuery) -> Result<LogPiece> {
        let node = self.run_plan(user, run).await?.1.require_job(job).map_err(Error::NotFound)?;
        let look = || self.read_log(run, node, job, &query);
        self.signals
            .wait_for(Topic::Changed(run), query.wait, look, |piece| piece.is_complete || !piece.bytes.is_empty())
            .await
    }

    pub(super) async fn read_log(&self, run: RunId, node: NodeId, job: &str, query: &LogQuery) -> Result<LogPiece> {
        let (attempt, end) = match (store::attempts::with_log(&self.db, run, node, query.attempt).await?, query.attempt)
        {
            (None, Some(number @ 1..)) => {
                return Err(Error::NotFound(format!("`{job}` has no attempt {number} in run {run}")));
            }
            (found, _) => found.unwrap_or_default(),
        };
        let id = AttemptId { run, node, attempt: attempt.number };
        let offset = match (u64::try_from(query.offset), &end) {
            (Ok(offset), _) => offset,
            (Err(_), Some(end)) => end.length.saturating_add_signed(query.offset),
            (Err(_), None) => {
                self.logs.length(id).await.map_err(Error::Unavailable)?.saturating_add_signed(query.offset)
            }
        };
        let most = query.most.unwrap_or(MOST_BYTES).clamp(1, MOST_BYTES);
        let mut bytes = match &end {
            Some(end) if end.tail_offset() <= offset => Vec::new(),
            _ if attempt.binding.is_none() => Vec::new(),
            _ => self.logs.read(id, offset, most).await.map_err(Error::Unavailable)?,
        };
        let mut next_offset = offset + bytes.len() as u64;
        let Some(end) = end else {
            let is_complete = attempt.status.is_finished() && bytes.len() < most;
            return Ok(LogPiece { attempt: id.attempt, bytes, next_offset, is_complete });
        };
        let is_overdue = attempt.ended_at.is_some_and(|at| Timestamp::now().duration_since(at) > MIDDLE_WAIT);
        if bytes.is_empty() && next_offset < end.tail_offset() && is_overdue {
            let missing = end.tail_offset() - next_offset;
            bytes.extend(format!("\nweir: {missing} bytes of this log have not come from its worker\n").bytes());
            next_offset = end.tail_offset();
        }
        if let Some(into_tail) = next_offset.checked_sub(end.tail_offset()) {
            let rest = end.tail.get(into_tail as usize..).unwrap_or_default();
            let rest = &rest[..rest.len().min(most.saturating_sub(bytes.len()))];
            bytes.extend(rest);
            next_offset += rest.len() as u64;
        }
        Ok(LogPiece { attempt: id.attempt, bytes, next_offset, is_complete: next_offset >= end.length })
    }
}
