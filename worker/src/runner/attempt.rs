//! One attempt, from its properties to its outcome.

use std::future::pending;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use nix::sys::signal::Signal;
use nix::unistd::{setfsgid, setfsuid};
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep_until};
use weir_shared::job::{self, Host, JobSpec, Launch};
use weir_shared::message::Terms;
use weir_shared::properties::Values;
use weir_shared::run::Outcome;
use weir_shared::secret::SecretValues;

use super::files::JobFiles;
use super::{LEFTOVER_GRACE, LogWriter, RunDirectory, Runner, Stop, memory};
use crate::account::Account;
use crate::guardian::{Exit, Guardian, Heard, JobKey, Spawn, Target};

/// How long `weir.on.kill` may take before it is killed in turn.
const CLEAN_UP_LIMIT: Duration = Duration::from_secs(60);

pub struct Job<'a> {
    pub spec: &'a JobSpec,
    pub directory: &'a RunDirectory,
    /// The accounts that the project may name in `user.to.proxy`.
    pub proxy_users: &'a [String],
    pub secrets: &'a SecretValues,
    pub terms: Terms,
    pub stop: watch::Receiver<Option<Stop>>,
}

impl Runner {
    /// Calls `on_start` just before the first command. Unless the outcome is a success, nothing of the attempt is left
    /// running on return. What a successful one leaves in the background lasts until [`Runner::release`].
    pub async fn run(&self, job: Job<'_>, log: &mut LogWriter, on_start: impl FnOnce()) -> Outcome {
        job.spec.notes.iter().for_each(|note| log.note(note));
        let outcome = self.prepare_and_run(job, log, on_start).await.unwrap_or_else(Outcome::failed);
        log.note_outcome(outcome)
    }

    async fn prepare_and_run(
        &self,
        mut job: Job<'_>,
        log: &mut LogWriter,
        on_start: impl FnOnce(),
    ) -> Result<Outcome, String> {
        let (spec, directory) = (job.spec, job.directory);
        let mut files = directory.job_files(spec.id);
        let (log_file, private_file) = (directory.log_file(spec.id), directory.private_file(&spec.job_type));
        let prepared = job::prepare(
            spec,
            &Host {
                project_dir: &directory.project(),
                log_file: &log_file,
                attachment_file: &directory.attachment_file(spec.id),
                properties_file: &files.properties,
                output_file: &files.output,
                private_file: &private_file,
                job_types: &self.settings.job_types,
                limits: &job.terms.limits,
                secrets: job.secrets,
                list_dir: &|folder| file_names(folder, self.settings.accounts.job_account.as_ref()),
            },
        );
        // A job that cannot even be put together has still had its attempt.
        if !prepared.as_ref().is_ok_and(|launch| !launch.commands.is_empty()) {
            on_start();
            directory.spare_files().push(files);
            prepared?.warnings.iter().for_each(|warning| log.note(warning));
            return Ok(Outcome::Succeeded { outputs: Default::default() });
        }
        let launch = prepared?;
        log.hide(&launch.hidden);
        launch.warnings.iter().for_each(|warning| log.note(warning));
        let account =
            self.settings.accounts.choose(launch.proxy_user.as_deref(), &spec.submitted_by, job.proxy_users)?;
        if let Some(floor) = self.settings.min_free_memory {
            tokio::select! {
                enough = memory::wait_for(floor.saturating_add(launch.memory_bytes), log) => enough?,
                stop = stopped(&mut job.stop) => return Ok(stop.into()),
            }
        }

        files
            .give(&launch.properties_text, account.as_ref())
            .and_then(|()| directory.write_private_file(&private_file, &launch.private_text))
            .map_err(|error| format!("cannot write the job's files in {}: {error}", directory.root().display()))?;
        let mut words = launch.commands.iter().flatten().chain(launch.env.iter().map(|(_, value)| value));
        if log_file.to_str().is_some_and(|path| words.any(|word| word.contains(path))) {
            log.create_file();
        }
        let guardian = self.guardian(account.as_ref()).await.map_err(|error| format!("{error:#}"))?;
        if let Some(stop) = *job.stop.borrow() {
            return Ok(stop.into());
        }
        on_start();
        let key = JobKey { directory: directory.number, attempt: self.next_number() };
        Ok(Running { job, launch: &launch, guardian, key, log, left_nothing: false }.finish(files).await)
    }
}

/// The job names the folder, so a worker that is root opens it with the job account's rights.
fn file_names(folder: &Path, account: Option<&Account>) -> Vec<String> {
    let own = account.map(|account| (setfsgid(account.gid.into()), setfsuid(account.uid.into())));
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    if let Some((gid, uid)) = own {
        setfsuid(uid);
        setfsgid(gid);
    }
    entries.filter_map(|entry| entry.file_name().into_string().ok()).collect()
}

pub(crate) async fn stopped(switch: &mut watch::Receiver<Option<Stop>>) -> Stop {
    stopped_if(switch, |_| true).await
}

async fn stopped_if(switch: &mut watch::Receiver<Option<Stop>>, counts: impl Fn(Stop) -> bool) -> Stop {
    match switch.wait_for(|stop| stop.is_some_and(&counts)).await.ok().and_then(|stop| *stop) {
        Some(stop) => stop,
        None => pending().await,
    }
}

impl From<Stop> for Outcome {
    fn from(stop: Stop) -> Self {
        match stop {
            Stop::Kill | Stop::KillNow => Self::Killed,
            Stop::WorkerStops => Self::Lost { reason: "its worker was stopped".into() },
        }
    }
}

struct Running<'a> {
    job: Job<'a>,
    launch: &'a Launch,
    guardian: Arc<Guardian>,
    key: JobKey,
    log: &'a mut LogWriter,
    /// The last command is known to have left no process behind.
    left_nothing: bool,
}

enum Ending {
    /// `None` if the guardian died.
    Exited(Option<Exit>),
    Stopped(Stop),
    TimedOut,
}

impl Running<'_> {
    async fn finish(mut self, files: JobFiles) -> Outcome {
        let launch = self.launch;
        let deadline = launch.timeout.and_then(|timeout| Instant::now().checked_add(timeout.unsigned_abs()));
        for (number, argv) in launch.commands.iter().enumerate() {
            let outcome = match self.command(argv, deadline, |_| true).await {
                Ending::Exited(Some(Exit::Code(0))) => continue,
                Ending::Exited(exit) => self.failure(exit, number),
                Ending::Stopped(stop) => self.clean_up(stop.into()).await,
                Ending::TimedOut => {
                    let limit = launch.timeout.unwrap_or_default();
                    self.clean_up(Outcome::failed(format!("timed out after {limit:#}"))).await
                }
            };
            return self.leave_nothing(outcome).await;
        }
        match files.outputs(self.job.terms.limits.value_bytes) {
            Ok(None) => {
                // Secrets leave the disk with their attempt.
                let is_reusable = self.left_nothing && self.job.secrets.0.is_empty();
                self.job.directory.spare_files().extend(is_reusable.then_some(files));
                Outcome::Succeeded { outputs: Default::default() }
            }
            Ok(Some(bytes)) => {
                let (outputs, warnings) = job::parse_outputs(&bytes);
                warnings.iter().for_each(|warning| self.log.note(warning));
                Outcome::Succeeded { outputs: self.without_secrets(outputs) }
            }
            Err(reason) => self.leave_nothing(Outcome::failed(reason)).await,
        }
    }

    /// Outputs are stored as they are, and reach jobs that would not mask them.
    fn without_secrets(&mut self, outputs: Values) -> Values {
        let Some(masker) = self.launch.hidden_from_outputs.masker() else { return outputs };
        // Not with the usual stars, which a child's shell would take for all of its files.
        let mask = |text: &String| {
            Some(masker.mask(text))
                .filter(|masked| masked != text)
                .map_or(text.clone(), |masked| masked.replace(job::MASK, "MASKED"))
        };
        let masked: Values = outputs.iter().map(|(key, value)| (mask(key), mask(value))).collect();
        if masked != outputs {
            self.log.note("a secret in the outputs was masked; a job that needs it has to name it itself");
        }
        masked
    }

    fn failure(&self, exit: Option<Exit>, number: usize) -> Outcome {
        let command = if number == 0 { "the command".into() } else { format!("`command.{number}`") };
        let (reason, exit_code) = match exit {
            Some(Exit::Code(code)) => (format!("{command} exited with code {code}"), Some(code)),
            Some(Exit::Signal(signal)) => {
                let name = Signal::try_from(signal).map_or(format!("signal {signal}"), |signal| signal.to_string());
                (format!("{command} was ended by {name}"), None)
            }
            Some(Exit::NotStarted(reason)) => (reason, None),
            Some(Exit::LeaseEnded) => {
                return Outcome::Lost { reason: "its worker could not renew its lease, and so stopped it".into() };
            }
            None => return Outcome::Lost { reason: "its guardian process was killed".into() },
        };
        Outcome::Failed { reason, exit_code, tolerated: self.launch.succeed_on_failure }
    }

    /// A retry must not meet what this attempt left behind.
    async fn leave_nothing(&self, outcome: Outcome) -> Outcome {
        self.guardian.stop(Target::Job(self.key), LEFTOVER_GRACE).await;
        outcome
    }

    async fn clean_up(&mut self, outcome: Outcome) -> Outcome {
        let is_urgent = *self.job.stop.borrow() == Some(Stop::KillNow);
        if let Some(argv) = self.launch.on_kill.as_ref().filter(|_| !is_urgent) {
            self.log.note("running `weir.on.kill`");
            match self.command(argv, Some(Instant::now() + CLEAN_UP_LIMIT), |stop| stop == Stop::KillNow).await {
                Ending::Exited(Some(Exit::Code(0))) => {}
                Ending::Exited(Some(Exit::NotStarted(reason))) => self.log.note(&reason),
                Ending::Exited(_) => self.log.note("`weir.on.kill` failed"),
                Ending::Stopped(_) | Ending::TimedOut => self.log.note("`weir.on.kill` was stopped before its end"),
            }
        }
        outcome
    }

    /// Runs one command. If it is interrupted, all of the attempt's processes are gone on return.
    async fn command(&mut self, argv: &[String], deadline: Option<Instant>, stops: impl Fn(Stop) -> bool) -> Ending {
        if let Some(stop) = self.job.stop.borrow().filter(|&stop| stops(stop)) {
            return Ending::Stopped(stop);
        }
        let (env, directory) = (self.launch.env.clone(), self.launch.working_dir.clone());
        let mut heard = self.guardian.spawn(Spawn { job: self.key, argv: argv.into(), env, directory });
        let timed_out = async {
            match deadline {
                Some(deadline) => sleep_until(deadline).await,
                None => pending().await,
            }
        };
        let ending = tokio::select! {
            biased;
            exit = log_until_exit(&mut heard, self.log) => {
                self.left_nothing = exit.as_ref().is_some_and(|(_, left_nothing)| *left_nothing);
                return Ending::Exited(exit.map(|(exit, _)| exit));
            }
            stop = stopped_if(&mut self.job.stop, &stops) => Ending::Stopped(stop),
            () = timed_out => Ending::TimedOut,
        };
        let target = Target::Job(self.key);
        let gone = async {
            tokio::select! {
                () = self.guardian.stop(target, self.job.terms.kill_grace) => {}
                _ = stopped_if(&mut self.job.stop, |stop| stop == Stop::KillNow) => self.guardian.stop(target, Duration::ZERO).await,
            }
        };
        tokio::join!(gone, log_until_exit(&mut heard, self.log));
        ending
    }
}

async fn log_until_exit(heard: &mut mpsc::Receiver<Heard>, log: &mut LogWriter) -> Option<(Exit, bool)> {
    loop {
        match heard.recv().await? {
            Heard::Output(bytes) => log.write(&bytes),
            Heard::Exited { exit, left_nothing } => return Some((exit, left_nothing)),
        }
    }
}
