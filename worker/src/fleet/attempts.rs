//! Carries an assignment out: readies its directory, runs it, and ships its log while it runs.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::{mpsc, watch};
use tokio::task::spawn_blocking;
use weir_shared::ids::{AttemptId, Ticket};
use weir_shared::job::JobSpec;
use weir_shared::message::{self, Assignment, Blob, DirectoryName, Finished, JobPayload, LogChunk, PIECE_BYTES, Terms};
use weir_shared::run::Outcome;

use super::bulk::Bulk;
use super::directories::{Closed, Directories, Open};
use super::journal::Entry;
use super::spares::Recipe;
use super::sweep::discard;
use crate::runner::{Job, LogReader, LogWriter, Runner, Stop, stopped, upgrade};

/// Output gathers for this long before it is shipped. The log of a short, quiet job then travels with its result.
const GATHER_OUTPUT: Duration = Duration::from_millis(100);

pub enum Progress {
    Started(Ticket, Timestamp),
    Finished(Entry),
    LogStored(Ticket, DirectoryName),
}

pub struct Attempts {
    pub runner: Runner,
    pub directories: Directories,
    pub bulk: Bulk,
    pub tell: mpsc::UnboundedSender<Progress>,
}

impl Attempts {
    pub async fn run(
        self: Arc<Self>,
        assignment: Assignment,
        open: Arc<Open>,
        terms: Terms,
        stop: watch::Receiver<Option<Stop>>,
    ) {
        let Assignment { ticket, id, .. } = assignment;
        let (mut log, reader) = LogWriter::new(open.directory.log_file(id), terms.limits.log_bytes);
        let running = async {
            let mut started_at = None;
            let mut outcome = match self.get_ready(&assignment, &open, terms, &stop).await {
                Ok(spec) => {
                    let job = Job {
                        spec: &spec,
                        directory: &open.directory,
                        proxy_users: &assignment.proxy_users,
                        secrets: &assignment.secrets,
                        terms,
                        stop,
                    };
                    let on_start =
                        || drop(self.tell.send(Progress::Started(ticket, *started_at.insert(Timestamp::now()))));
                    self.runner.run(job, &mut log, on_start).await
                }
                Err(outcome) => log.note_outcome(outcome),
            };
            if let Outcome::Failed { reason, tolerated, .. } = &mut outcome
                && self.directories.is_disk_full()
            {
                *tolerated = false;
                reason.push_str("; the worker's disk is full");
                log.note("the worker's disk is full");
            }
            let result = Finished { ticket, started_at, ended_at: Timestamp::now(), outcome, log: log.finish() };
            let _ = self.tell.send(Progress::Finished(Entry {
                result,
                attempt: id,
                directory: assignment.directory.clone(),
            }));
        };
        tokio::join!(running, self.ship(id, reader));
        drop(open);
        let _ = self.tell.send(Progress::LogStored(ticket, assignment.directory));
    }

    async fn get_ready(
        self: &Arc<Self>,
        assignment: &Assignment,
        open: &Arc<Open>,
        terms: Terms,
        stop: &watch::Receiver<Option<Stop>>,
    ) -> Result<JobSpec, Outcome> {
        let cannot = |cause| format!("cannot read the job's properties: {cause}");
        let decoded = match &assignment.job {
            JobPayload::Inline(bytes) => message::decode(bytes),
            JobPayload::Stored(blob) => {
                let mut bytes = Vec::new();
                unless_stopped(stop, async { self.bulk.fetch(*blob, &mut bytes).await.map_err(cannot) }).await?;
                message::decode(&bytes)
            }
        };
        let spec = decoded.map_err(|cause| Outcome::failed(cannot(cause)))?;
        open.ready.get_or_try_init(|| self.ready_directory(assignment, &spec, open, terms, stop)).await?;
        Ok(spec)
    }

    async fn ready_directory(
        self: &Arc<Self>,
        assignment: &Assignment,
        spec: &JobSpec,
        open: &Arc<Open>,
        terms: Terms,
        stop: &watch::Receiver<Option<Stop>>,
    ) -> Result<(), Outcome> {
        let wanted = assignment.archive;
        let held = upgrade::archive_of(&open.directory);
        if held == Some(wanted) {
            return Ok(());
        }
        if held.is_none() && assignment.needs_earlier_files {
            self.directories.note_gone(assignment.directory.clone());
            let path = open.directory.root().display();
            return Err(Outcome::failed(format!(
                "the files of earlier jobs are gone from {path}, or its machine went down before they were safe on disk; `weir rerun --fresh-directory` goes on without them"
            )));
        }
        let fetch = |blob: Blob| unless_stopped(stop, self.directories.archives.get(blob, &self.bulk));
        let archive = fetch(wanted).await?;
        let earlier = if let Some(blob) = held { Some(fetch(blob).await?) } else { None };
        // A kill does not interrupt this, or the run's next job would race with what is left of it.
        let owner = self.runner.owner_for(spec, &assignment.proxy_users, &terms.limits);
        let (this, open) = (self.clone(), open.clone());
        let filled = spawn_blocking(move || {
            match earlier {
                Some(earlier) => upgrade::upgrade(
                    &this.runner,
                    &open.directory,
                    &earlier.path,
                    &archive.path,
                    owner.as_ref(),
                    &terms.limits,
                )?,
                None => {
                    let recipe = Recipe { archive: archive.path.clone(), owner, limits: terms.limits };
                    this.directories.spares.fill(&this.runner, &open.directory, &recipe)?
                }
            }
            upgrade::record_archive(&open.directory, wanted)
        });
        filled.await.unwrap_or_else(|error| Err(error.to_string())).map_err(Outcome::failed)
    }

    async fn ship(&self, attempt: AttemptId, mut reader: LogReader) {
        while reader.wait().await {
            let _ = tokio::time::timeout(GATHER_OUTPUT, reader.wait_for(PIECE_BYTES as u64)).await;
            let size = reader.unread().min(PIECE_BYTES as u64) as usize;
            let read =
                || Ok::<_, std::io::Error>(LogChunk { attempt, offset: reader.offset(), data: reader.read(size)? });
            if size > 0
                && let Err(error) = self.bulk.store_log(size, read).await
            {
                return tracing::warn!(run = %attempt.run, "cannot read a log to ship it: {error}");
            }
        }
    }

    /// For a result in the journal, whose log may not have been stored in full.
    pub fn ship_again(self: &Arc<Self>, entry: Entry) -> impl Future<Output = ()> + use<> {
        let this = self.clone();
        let is_needed = entry.result.log.tail_offset() > 0 && self.directories.is_open(&entry.directory);
        let open = is_needed.then(|| self.directories.enter(&entry.directory, &self.runner));
        async move {
            if let Some(open) = open {
                let reader = LogReader::finished(open.directory.log_file(entry.attempt), &entry.result.log);
                this.ship(entry.attempt, reader).await;
            }
            let _ = this.tell.send(Progress::LogStored(entry.result.ticket, entry.directory));
        }
    }

    pub async fn release(self: Arc<Self>, closed: Closed) {
        self.runner.release(&closed.directory).await;
        if let Some(rubbish) = closed.rubbish {
            let _ = spawn_blocking(move || discard(&rubbish)).await;
        }
    }

    /// Never ends.
    pub async fn keep_spares(self: Arc<Self>) {
        loop {
            let (chore, this) = (self.directories.spares.next_chore(|| self.directories.room()).await, self.clone());
            let _ = spawn_blocking(move || this.directories.spares.carry_out(chore, &this.runner)).await;
        }
    }

    pub async fn sweep(self: Arc<Self>) {
        let _ = spawn_blocking(move || self.directories.sweep()).await;
    }
}

async fn unless_stopped<T>(
    stop: &watch::Receiver<Option<Stop>>,
    work: impl Future<Output = Result<T, String>>,
) -> Result<T, Outcome> {
    let mut stop = stop.clone();
    tokio::select! {
        done = work => done.map_err(Outcome::failed),
        stop = stopped(&mut stop) => Err(stop.into()),
    }
}
