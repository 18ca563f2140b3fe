//! Stores one of the engine's batches, whole or not at all.

use anyhow::Result;
use sqlx::{Connection, PgConnection};
use weir_shared::message::PIECE_BYTES;

use super::attempts::AttemptRow;
use super::events::EventRow;
use super::runs::ChangeRow;
use super::{CHANNEL, blobs, occurrences, requests, retries, runs, workers};
use crate::engine::Batch;

/// More rows than this go in several statements, which keeps each within what Postgres accepts.
const ROWS_PER_STATEMENT: usize = 10_000;
const BYTES_PER_STATEMENT: usize = 64 << 20;

/// Each batch is one statement: one round trip and one flush to disk. A stale epoch makes all of it fail.
macro_rules! write_statement {
    ($more:literal, $announce:literal) => {
        concat!(
            "WITH attempt AS (
                 INSERT INTO attempts SELECT * FROM unnest($2::attempts[])
                 ON CONFLICT (run_id, node, attempt) DO UPDATE SET
                     status = excluded.status, queued_at = excluded.queued_at, started_at = excluded.started_at,
                     ended_at = excluded.ended_at, not_before = excluded.not_before, worker_id = excluded.worker_id,
                     ticket = excluded.ticket, exit_code = excluded.exit_code, reason = excluded.reason,
                     outputs = excluded.outputs, log_length = excluded.log_length, log_tail = excluded.log_tail
             ), event AS (
                 INSERT INTO events SELECT * FROM unnest($3::new_event[])
             ), run AS (
                 UPDATE runs SET
                     status = new.status, reason = new.reason, job_counts = new.job_counts, started_at = new.started_at,
                     ended_at = new.ended_at, last_event = new.last_event, worker_id = new.worker_id,
                     directory = new.directory, has_files = new.has_files, files_kept_until = new.files_kept_until
                 FROM unnest($4::run_change[]) AS new WHERE runs.id = new.id
             )",
            $more,
            " SELECT epoch = $1 OR refuse_stale_leader()",
            $announce,
            " FROM site WHERE is_only"
        )
    };
}

/// For the middle of a run. Every part of a statement takes time to set up, even with nothing to do.
const WRITE: &str = write_statement!("", "");
const WRITE_WITH_ENDS: &str = write_statement!(
    ", request AS (DELETE FROM requests WHERE id = ANY ($5)),
     blob AS (DELETE FROM blobs WHERE run_id = ANY ($6) AND run_id IS NOT NULL)",
    ", (SELECT count(pg_notify($7, topic)) FROM unnest($8::text[]) AS topic)"
);

/// `topics` are announced to the other schedulers with the commit.
pub async fn store(connection: &mut PgConnection, epoch: i64, batch: &Batch, topics: &[String]) -> Result<()> {
    let attempts: Vec<_> =
        batch.attempts.iter().map(|(&id, (attempt, log))| AttemptRow::new(id, attempt, log.as_ref())).collect();
    let events: Vec<_> = batch.events.iter().map(|(run, event)| EventRow::new(*run, event)).collect();
    let largest = attempts.iter().map(AttemptRow::size).max().unwrap_or(1);
    let mut attempts = attempts.chunks((BYTES_PER_STATEMENT / largest).clamp(1, ROWS_PER_STATEMENT));
    let mut events = events.chunks(ROWS_PER_STATEMENT);
    let rest = Rest {
        runs: batch.runs.iter().map(ChangeRow::new).collect(),
        handled: batch.handled.iter().map(|request| request.0).collect(),
        ended: batch.ended().map(|run| run.id.0).collect(),
        topics,
    };
    let first = (attempts.next().unwrap_or_default(), events.next().unwrap_or_default());
    if attempts.len() + events.len() == 0 && !batch.has_rare_writes() {
        return write(connection, epoch, first.0, first.1, &rest).await;
    }

    let mut transaction = connection.begin().await?;
    write(&mut transaction, epoch, first.0, first.1, &rest).await?;
    while attempts.len() + events.len() > 0 {
        let (attempts, events) = (attempts.next().unwrap_or_default(), events.next().unwrap_or_default());
        write(&mut transaction, epoch, attempts, events, &Rest::default()).await?;
    }
    write_rare(&mut transaction, batch).await?;
    Ok(transaction.commit().await?)
}

#[derive(Default)]
struct Rest<'a> {
    runs: Vec<ChangeRow>,
    handled: Vec<i64>,
    ended: Vec<i64>,
    topics: &'a [String],
}

async fn write(
    connection: &mut PgConnection,
    epoch: i64,
    attempts: &[AttemptRow],
    events: &[EventRow],
    rest: &Rest<'_>,
) -> Result<()> {
    let has_ends = !(rest.handled.is_empty() && rest.ended.is_empty() && rest.topics.is_empty());
    let mut statement = sqlx::query(if has_ends { WRITE_WITH_ENDS } else { WRITE });
    statement = statement.bind(epoch).bind(attempts).bind(events).bind(&rest.runs);
    if has_ends {
        statement = statement.bind(&rest.handled).bind(&rest.ended).bind(CHANNEL).bind(rest.topics);
    }
    statement.execute(connection).await?;
    Ok(())
}

async fn write_rare(connection: &mut PgConnection, batch: &Batch) -> Result<()> {
    if !batch.workers.is_empty() {
        workers::save(&mut *connection, batch.workers.values()).await?;
    }
    if !batch.occurrences.is_empty() {
        occurrences::add(&mut *connection, &batch.occurrences).await?;
    }
    if !batch.gone.is_empty() {
        runs::forget_directories(&mut *connection, &batch.gone).await?;
    }
    for (&run, spec) in &batch.specs {
        runs::save_spec(&mut *connection, run, spec).await?;
    }
    for (request, answer) in &batch.answers {
        requests::answer(&mut *connection, *request, answer).await?;
    }
    for &run in &batch.retries {
        retries::add(&mut *connection, run).await?;
    }
    for (run, blob, bytes) in &batch.job_blobs {
        for (piece, data) in (0..).zip(bytes.chunks(PIECE_BYTES)) {
            blobs::add_piece(&mut *connection, *blob, piece, data, Some(*run)).await?;
        }
    }
    Ok(())
}
