//! Attempts of jobs, and passages of embedded flows.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use sqlx::{FromRow, PgExecutor, Result, Type};
use weir_shared::ids::{AttemptId, NodeId, RunId, Ticket, WorkerId};
use weir_shared::message::LogEnd;
use weir_shared::run::{Attempt, Binding};

use super::values::{Time, from_json, status, text, timestamp, to_json};

/// The columns of `attempts`, in order. A query may leave the bulky ones out.
#[derive(FromRow, Type)]
#[sqlx(type_name = "attempts")]
pub(super) struct AttemptRow {
    run_id: i64,
    node: i32,
    attempt: i32,
    status: String,
    queued_at: Option<Time>,
    started_at: Option<Time>,
    ended_at: Option<Time>,
    not_before: Option<Time>,
    worker_id: Option<i32>,
    ticket: Option<i64>,
    exit_code: Option<i32>,
    reason: Option<String>,
    outputs: Option<Vec<u8>>,
    #[sqlx(default)]
    log_length: Option<i64>,
    #[sqlx(default)]
    log_tail: Option<Vec<u8>>,
}

impl AttemptRow {
    pub fn new(id: AttemptId, attempt: &Attempt, log: Option<&LogEnd>) -> Self {
        Self {
            run_id: id.run.0,
            node: id.node.0 as i32,
            attempt: id.attempt as i32,
            status: attempt.status.to_string(),
            queued_at: attempt.queued_at.map(Time),
            started_at: attempt.started_at.map(Time),
            ended_at: attempt.ended_at.map(Time),
            not_before: attempt.not_before.map(Time),
            worker_id: attempt.binding.map(|binding| binding.worker.0),
            ticket: attempt.binding.map(|binding| binding.ticket.0),
            exit_code: attempt.exit_code,
            reason: attempt.reason.as_deref().map(text),
            outputs: attempt.outputs.as_ref().map(to_json),
            log_length: log.map(|log| log.length as i64),
            log_tail: log.map(|log| log.tail.to_vec()),
        }
    }

    /// Roughly, in bytes.
    pub fn size(&self) -> usize {
        let length = |bytes: &Option<Vec<u8>>| bytes.as_ref().map_or(0, Vec::len);
        200 + length(&self.outputs) + length(&self.log_tail)
    }

    fn split(self) -> Result<(NodeId, Attempt, Option<LogEnd>)> {
        let attempt = Attempt {
            number: self.attempt as u32,
            status: status(&self.status)?,
            queued_at: timestamp(self.queued_at),
            started_at: timestamp(self.started_at),
            ended_at: timestamp(self.ended_at),
            not_before: timestamp(self.not_before),
            binding: self
                .worker_id
                .zip(self.ticket)
                .map(|(worker, ticket)| Binding { worker: WorkerId(worker), ticket: Ticket(ticket) }),
            exit_code: self.exit_code,
            reason: self.reason,
            outputs: self.outputs.as_deref().map(from_json).transpose()?.map(Arc::new),
        };
        let log = self
            .log_length
            .zip(self.log_tail)
            .map(|(length, tail)| LogEnd { length: length as u64, tail: tail.into() });
        Ok((NodeId(self.node as u32), attempt, log))
    }
}

/// Every attempt of a run's `nodes`, in order.
pub async fn of_run(
    db: impl PgExecutor<'_>,
    run: RunId,
    nodes: Range<u32>,
    with_outputs: bool,
) -> Result<Vec<(NodeId, Attempt)>> {
    let rows = sqlx::query_as::<_, AttemptRow>(
        "SELECT run_id, node, attempt, status, queued_at, started_at, ended_at, not_before, worker_id, ticket, exit_code,
                reason, CASE WHEN $4 THEN outputs END AS outputs
         FROM attempts WHERE run_id = $1 AND node >= $2 AND node < $3 ORDER BY node, attempt",
    );
    let rows =
        rows.bind(run.0).bind(nodes.start as i32).bind(nodes.end as i32).bind(with_outputs).fetch_all(db).await?;
    rows.into_iter().map(|row| row.split().map(|(node, attempt, _)| (node, attempt))).collect()
}

/// One attempt with the end of its log. With no `number`, the last that a worker had, else the last.
pub async fn with_log(
    db: impl PgExecutor<'_>,
    run: RunId,
    node: NodeId,
    number: Option<u32>,
) -> Result<Option<(Attempt, Option<LogEnd>)>> {
    let row = sqlx::query_as::<_, AttemptRow>(
        "SELECT * FROM attempts WHERE run_id = $1 AND node = $2 AND ($3::bigint IS NULL OR attempt = $3)
         ORDER BY worker_id IS NULL, attempt DESC LIMIT 1",
    );
    let row = row.bind(run.0).bind(node.0 as i32).bind(number.map(i64::from)).fetch_optional(db).await?;
    row.map(|row| row.split().map(|(_, attempt, log)| (attempt, log))).transpose()
}

/// Every attempt of these nodes.
pub async fn of_nodes(db: impl PgExecutor<'_>, run: RunId, nodes: &BTreeSet<NodeId>) -> Result<Vec<(NodeId, Attempt)>> {
    let rows = sqlx::query_as::<_, AttemptRow>("SELECT * FROM attempts WHERE run_id = $1 AND node = ANY ($2)");
    let rows = rows.bind(run.0).bind(Vec::from_iter(nodes.iter().map(|node| node.0 as i32))).fetch_all(db).await?;
    rows.into_iter().map(|row| row.split().map(|(node, attempt, _)| (node, attempt))).collect()
}

/// Nodes whose last attempt failed or was killed. Those that a worker had come first, and the failed before the killed.
pub async fn failed(
    db: impl PgExecutor<'_>,
    run: RunId,
    most: usize,
) -> Result<Vec<(NodeId, Attempt, Option<LogEnd>)>> {
    let rows = sqlx::query_as::<_, AttemptRow>(
        "SELECT * FROM attempts this WHERE run_id = $1 AND status IN ('FAILED', 'KILLED')
         AND NOT EXISTS (SELECT FROM attempts WHERE run_id = $1 AND node = this.node AND attempt > this.attempt)
         ORDER BY worker_id IS NULL, status, ended_at LIMIT $2",
    );
    rows.bind(run.0).bind(most as i64).fetch_all(db).await?.into_iter().map(AttemptRow::split).collect()
}
