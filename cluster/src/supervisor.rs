//! Keeps the Postgres process running.

use std::fs::{self, File};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

const LOOK_EVERY: Duration = Duration::from_millis(10);
const CHECK_EVERY: Duration = Duration::from_secs(1);
/// The Postgres of a solo that was killed may still be shutting down.
const PREDECESSOR_WAIT: Duration = Duration::from_secs(60);
const LARGEST_LOG_BYTES: u64 = 8 << 20;

pub struct Supervisor {
    stop: mpsc::Sender<()>,
    thread: Option<JoinHandle<()>>,
}

struct Postgres {
    command: Command,
    pid_file: PathBuf,
    log: PathBuf,
}

impl Supervisor {
    pub fn start(command: Command, files: &Path, log: &Path) -> Result<Self> {
        let mut postgres = Postgres { command, pid_file: files.join("postmaster.pid"), log: log.into() };
        let (stop, stopping) = mpsc::channel();
        let (tell, started) = mpsc::channel();
        // The process is tied to the thread that spawns it, so this thread has to last as long as solo.
        let thread = thread::spawn(move || match postgres.start() {
            Ok(child) => {
                let _ = tell.send(Ok(()));
                postgres.watch(child, &stopping);
            }
            Err(error) => drop(tell.send(Err(error))),
        });
        started.recv()??;
        Ok(Self { stop, thread: Some(thread) })
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        let _ = self.stop.send(());
        self.thread.take().map(JoinHandle::join);
    }
}

impl Postgres {
    fn start(&mut self) -> Result<Child> {
        let began = Instant::now();
        loop {
            if self.log.metadata().is_ok_and(|log| log.len() > LARGEST_LOG_BYTES) {
                fs::rename(&self.log, self.log.with_extension("log.old"))?;
            }
            let log = File::options().create(true).append(true).mode(0o600).open(&self.log)?;
            let logged_before = log.metadata()?.len() as usize;
            let mut child =
                self.command.stdout(log.try_clone()?).stderr(log).spawn().context("cannot start Postgres")?;
            while child.try_wait()?.is_none() {
                if self.is_ready(&child) {
                    return Ok(child);
                }
                thread::sleep(LOOK_EVERY);
            }
            let said =
                String::from_utf8_lossy(fs::read(&self.log)?.get(logged_before..).unwrap_or_default()).into_owned();
            let is_taken = said.contains("already exists") || said.contains("still in use");
            if !is_taken || began.elapsed() > PREDECESSOR_WAIT {
                bail!("Postgres did not start: {}", said.trim());
            }
            thread::sleep(LOOK_EVERY * 20);
        }
    }

    /// The file's first line is the server's pid, and its eighth the server's status.
    fn is_ready(&self, child: &Child) -> bool {
        let text = fs::read_to_string(&self.pid_file).unwrap_or_default();
        text.lines().next() == Some(&child.id().to_string()) && text.lines().nth(7).map(str::trim) == Some("ready")
    }

    fn watch(&mut self, mut child: Child, stopping: &mpsc::Receiver<()>) {
        while stopping.recv_timeout(CHECK_EVERY) == Err(RecvTimeoutError::Timeout) {
            if let Ok(Some(status)) = child.try_wait() {
                tracing::warn!(
                    "Postgres ended ({status}), and is being started again; its log is {}",
                    self.log.display()
                );
                match self.start() {
                    Ok(again) => child = again,
                    Err(error) => tracing::error!("{error:#}"),
                }
            }
        }
        if let Ok(None) = child.try_wait() {
            let _ = kill(Pid::from_raw(child.id() as i32), Signal::SIGINT);
            let _ = child.wait();
        }
    }
}
