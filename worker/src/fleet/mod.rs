//! A worker of the fleet: takes attempts from the leading scheduler, runs them, and reports back.

mod archives;
mod attempts;
mod bulk;
mod directories;
mod folder;
mod journal;
pub mod session;
mod spares;
mod sweep;
mod vitals;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use jiff::Timestamp;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, MissedTickBehavior, interval, sleep_until};
use uuid::Uuid;
use weir_broker::{Address, Broker, Inbox, Incoming, Lane, Outbox};
use weir_shared::ids::Ticket;
use weir_shared::message::{DirectoryName, HEARTBEAT_EVERY, Intake, Notice, PROTOCOL, Report, SessionId};
use weir_shared::run::{Labels, Outcome};

use self::attempts::{Attempts, Progress};
use self::bulk::Bulk;
use self::directories::Directories;
pub use self::directories::DiskLimits;
use self::folder::Folder;
use self::journal::Journal;
use self::session::{Action, Identity, Session};
use crate::guardian::uptime;
use crate::runner::{Runner, RunnerSettings, Stop, StopSwitch};

/// A start is reported after this long, unless the result gets there first. Short jobs then cost one message.
const START_REPORT_DELAY: Duration = Duration::from_millis(25);
const COMPLAIN_AFTER_HEARTBEATS: u32 = 4;
/// How long a worker that has stopped its jobs waits for their results to be acknowledged. The journal keeps the rest.
const LAST_WORDS_WAIT: Duration = Duration::from_secs(3);

pub struct WorkerSettings {
    pub work_dir: PathBuf,
    pub slots: u32,
    pub labels: Labels,
    pub disk: DiskLimits,
    pub runner: RunnerSettings,
}

/// How far a worker has been asked to go towards stopping.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Course {
    /// It ends by itself once its intake is not open and nothing is left to do.
    Work(Intake),
    /// It kills its jobs and ends.
    Stop,
}

pub struct Worker {
    session: Session,
    inbox: Inbox<Notice>,
    outbox: Outbox<Report>,
    attempts: Arc<Attempts>,
    progress: mpsc::UnboundedReceiver<Progress>,
    switches: HashMap<Ticket, StopSwitch>,
    /// Releases of directories that a log is still being shipped from.
    releases: HashMap<DirectoryName, Option<Duration>>,
    /// A heartbeat is due.
    beat: bool,
    /// Heartbeats since the last lease.
    unanswered: u32,
    journal: Journal,
    tasks: JoinSet<()>,
    folder: Folder,
}

impl Worker {
    /// Takes a folder, and with it the unfinished business of the worker that had it before.
    pub async fn start(settings: WorkerSettings, broker: &Broker) -> Result<Self> {
        let folder = tokio::task::spawn_blocking(move || Folder::take(&settings.work_dir)).await??;
        let runner = Runner::new(settings.runner, folder.id, Some(folder.jobs_lock()));
        runner.check(&folder.runs()).await?;
        let (journal, unreported) = Journal::open(folder.journal())?;

        let address = Address::Worker(SessionId(Uuid::new_v4()));
        let (inbox, outbox) = broker.link(address, Lane::Control);
        let (tell, progress) = mpsc::unbounded_channel();
        let directories = Directories::open(&folder, settings.disk);
        let attempts = Arc::new(Attempts { runner, directories, bulk: Bulk::start(broker, address), tell });
        let name = format!("{}/{}", nix::unistd::gethostname()?.to_string_lossy(), folder.number);
        let mut session = Session::new(Identity {
            folder: folder.id,
            starts: folder.starts,
            name,
            slots: settings.slots,
            labels: settings.labels,
        });
        let mut tasks = JoinSet::new();
        for entry in unreported {
            session.finished(entry.result.clone());
            tasks.spawn(attempts.ship_again(entry));
        }
        tracing::info!("working in {} with {} slots", folder.path.display(), settings.slots);
        Ok(Self {
            session,
            inbox,
            outbox,
            attempts,
            progress,
            switches: HashMap::new(),
            releases: HashMap::new(),
            beat: false,
            unanswered: 0,
            journal,
            tasks,
            folder,
        })
    }

    pub async fn run(mut self, mut course: watch::Receiver<Course>) -> Result<()> {
        let mut heartbeats = interval(HEARTBEAT_EVERY);
        heartbeats.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut report_starts_at: Option<Instant> = None;
        let mut give_up_at: Option<Instant> = None;
        let mut refusal = None;
        let mut spares = JoinSet::new();
        spares.spawn(self.attempts.clone().keep_spares());
        course.mark_changed();
        while !(self.session.is_done() && self.tasks.is_empty()) {
            tokio::select! {
                incoming = self.inbox.next() => match incoming {
                    Incoming::Message(_, Notice::Orders(orders)) => {
                        for action in self.session.obey(orders, uptime(), Timestamp::now()) {
                            self.act(action).await;
                        }
                    }
                    Incoming::Message(_, Notice::RollCall) | Incoming::Connected => self.beat = true,
                    Incoming::Message(_, Notice::Refused(reason)) => refusal = Some(reason),
                    Incoming::OtherProtocol(_, theirs) => tracing::error!(
                        "the scheduler speaks protocol {theirs} and this worker speaks {PROTOCOL}; run one version of Weir on both"
                    ),
                    Incoming::Malformed(cause) => tracing::warn!("set aside {cause}"),
                    Incoming::Disconnected => {}
                },
                Some(progress) = self.progress.recv() => self.note(progress),
                Some(ended) = self.tasks.join_next() => ended?,
                _ = heartbeats.tick() => {
                    self.beat = true;
                    self.count_unanswered();
                    if self.attempts.directories.start_sweep() {
                        self.tasks.spawn(self.attempts.clone().sweep());
                    }
                }
                Ok(()) = course.changed() => {
                    self.beat = true;
                    match *course.borrow_and_update() {
                        Course::Work(intake) => self.session.set_intake(intake),
                        Course::Stop => self.stop_jobs(),
                    }
                }
                () = at(report_starts_at) => {}
                () = at(give_up_at) => break,
            }
            while let Ok(progress) = self.progress.try_recv() {
                self.note(progress);
            }
            if refusal.is_some() {
                self.stop_jobs();
            }
            if self.session.is_stopping() && self.switches.is_empty() {
                give_up_at.get_or_insert_with(|| Instant::now() + LAST_WORDS_WAIT);
            }
            if self.beat || self.session.has_new_results() || report_starts_at.is_some_and(|at| at <= Instant::now()) {
                let vitals = std::mem::take(&mut self.beat).then(|| vitals::read(&self.attempts.directories));
                for report in self.session.reports(vitals, uptime(), Timestamp::now()) {
                    self.outbox.send(Address::Leader, &report);
                }
                report_starts_at = None;
            } else if self.session.has_new_starts() {
                report_starts_at.get_or_insert_with(|| Instant::now() + START_REPORT_DELAY);
            }
        }
        drop(spares);
        tokio::task::spawn_blocking(move || self.folder.close()).await??;
        match refusal {
            Some(reason) => bail!("the scheduler refused this worker: {reason}"),
            None => Ok(()),
        }
    }

    fn count_unanswered(&mut self) {
        self.unanswered += 1;
        match self.session.lease_until().map(|until| until.saturating_sub(uptime()).as_secs()) {
            _ if self.unanswered != COMPLAIN_AFTER_HEARTBEATS => {}
            Some(left) => tracing::warn!("no scheduler answers; jobs go on for up to {left} s"),
            None => tracing::warn!("no scheduler answers yet; is one running, with the same broker and namespace?"),
        }
    }

    fn stop_jobs(&mut self) {
        self.session.stop();
        self.switches.values().for_each(|switch| flip(switch, Stop::WorkerStops));
    }

    async fn act(&mut self, action: Action) {
        match action {
            Action::Registered(id) => tracing::info!("joined the fleet as worker {id}"),
            Action::Lease { until, grace } => {
                if std::mem::take(&mut self.unanswered) >= COMPLAIN_AFTER_HEARTBEATS {
                    tracing::info!("a scheduler answers");
                }
                self.attempts.runner.set_lease(until, grace).await;
            }
            Action::Start(assignment, terms) => {
                let (switch, stop) = watch::channel(None);
                self.switches.insert(assignment.ticket, switch);
                self.releases.remove(&assignment.directory);
                let directory = self.attempts.directories.enter(&assignment.directory, &self.attempts.runner);
                self.tasks.spawn(self.attempts.clone().run(*assignment, directory, terms, stop));
            }
            Action::Kill(ticket) => self.switches.get(&ticket).into_iter().for_each(|switch| flip(switch, Stop::Kill)),
            Action::Forget(ticket) => self.journal.result_stored(ticket),
            Action::Reserve(name) => {
                self.releases.remove(&name);
                self.attempts.directories.reserve(&name);
            }
            Action::Release(release) => {
                self.releases.entry(release.directory.clone()).or_insert(release.keep_for);
                self.release(&release.directory);
            }
        }
    }

    fn release(&mut self, name: &DirectoryName) {
        let Attempts { directories, runner, .. } = &*self.attempts;
        if let Some(closed) = self.releases.get(name).and_then(|&keep_for| directories.leave(name, keep_for, runner)) {
            self.tasks.spawn(self.attempts.clone().release(closed));
        }
        if !directories.is_open(name) {
            self.releases.remove(name);
        }
    }

    fn note(&mut self, progress: Progress) {
        match progress {
            Progress::Started(ticket, at) => self.session.started(ticket, at),
            Progress::Finished(entry) => {
                self.switches.remove(&entry.result.ticket);
                // If the disk was the cause, the leader has to know before it places the retry.
                self.beat |=
                    matches!(entry.result.outcome, Outcome::Failed { .. }) && self.attempts.directories.has_bad_news();
                self.session.finished(entry.result.clone());
                self.journal.add(entry);
            }
            Progress::LogStored(ticket, directory) => {
                self.journal.log_stored(ticket);
                self.release(&directory);
            }
        }
    }
}

/// The first reason to stop is the one that counts.
fn flip(switch: &StopSwitch, stop: Stop) {
    switch.send_if_modified(|current| current.is_none() && current.replace(stop).is_none());
}

async fn at(instant: Option<Instant>) {
    match instant {
        Some(instant) => sleep_until(instant).await,
        None => std::future::pending().await,
    }
}
