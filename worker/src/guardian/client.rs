//! The worker's side of a guardian.

use std::collections::HashMap;
use std::os::fd::OwnedFd;
use std::process::Stdio;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use bytes::{Bytes, BytesMut};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::process::{Child, Command};
use tokio::sync::{mpsc, oneshot};
use tokio::time::interval;

use super::protocol::{Exit, JobKey, Reply, Request, Setup, Spawn, Target, pop_frame, push_frame};
use super::{GuardianMark, SUBCOMMAND, kill_marked};

/// A guardian that someone has stopped would enforce nothing, so it is told to go on this often.
const NUDGE_EVERY: Duration = Duration::from_secs(2);

pub enum Heard {
    Output(Bytes),
    Exited { exit: Exit, left_nothing: bool },
}

pub struct Guardian {
    requests: mpsc::UnboundedSender<Request>,
    /// `None` once the guardian and its jobs are gone.
    waiting: Arc<Mutex<Option<Waiting>>>,
}

#[derive(Default)]
struct Waiting {
    commands: HashMap<JobKey, mpsc::Sender<Heard>>,
    stops: HashMap<u64, oneshot::Sender<()>>,
    last_stop: u64,
}

fn lock(waiting: &Mutex<Option<Waiting>>) -> MutexGuard<'_, Option<Waiting>> {
    waiting.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Guardian {
    /// Returns once the guardian holds its lock and has taken on its account.
    pub async fn start(setup: Setup) -> Result<Self> {
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        let mut command = Command::from(crate::helper_process(SUBCOMMAND));
        command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null());
        if let Some(account) = &setup.account {
            command.env("HOME", &account.home).env("USER", &account.name).env("LOGNAME", &account.name);
        }
        let child = command.spawn().context("cannot start the guardian process")?;
        drop(command);

        ours.set_nonblocking(true)?;
        let (reader, writer) = UnixStream::from_std(ours)?.into_split();
        let (requests, to_write) = mpsc::unbounded_channel();
        let mark = setup.mark;
        let _ = requests.send(Request::Setup(setup));
        tokio::spawn(write_requests(to_write, writer));
        let mut replies = Replies { reader, received: BytesMut::new() };
        if !matches!(replies.next().await, Some(Reply::Ready)) {
            bail!("the guardian process ended as it started");
        }
        let waiting = Arc::new(Mutex::new(Some(Waiting::default())));
        tokio::spawn(route_replies(replies, waiting.clone(), child, mark));
        Ok(Self { requests, waiting })
    }

    pub fn is_alive(&self) -> bool {
        lock(&self.waiting).is_some()
    }

    /// The command's output and then its exit. If the channel closes first, the guardian died and the job is gone.
    pub fn spawn(&self, spawn: Spawn) -> mpsc::Receiver<Heard> {
        let (tell, heard) = mpsc::channel(8);
        if let Some(waiting) = lock(&self.waiting).as_mut() {
            waiting.commands.insert(spawn.job, tell);
            let _ = self.requests.send(Request::Spawn(spawn));
        }
        heard
    }

    /// Asks at once. The future ends when the processes are gone.
    pub fn stop(&self, target: Target, grace: Duration) -> impl Future<Output = ()> + use<> {
        let (tell, stopped) = oneshot::channel();
        if let Some(waiting) = lock(&self.waiting).as_mut() {
            waiting.last_stop += 1;
            waiting.stops.insert(waiting.last_stop, tell);
            let _ = self.requests.send(Request::Stop { id: waiting.last_stop, target, grace });
        }
        async { drop(stopped.await) }
    }

    pub fn set_lease(&self, until: Duration, grace: Duration) {
        let _ = self.requests.send(Request::Lease { until, grace });
    }
}

async fn write_requests(mut requests: mpsc::UnboundedReceiver<Request>, mut writer: OwnedWriteHalf) {
    let (mut batch, mut frames) = (Vec::new(), Vec::new());
    while requests.recv_many(&mut batch, 64).await > 0 {
        frames.clear();
        batch.drain(..).for_each(|request| push_frame(&request, &mut frames));
        if writer.write_all(&frames).await.is_err() {
            return;
        }
    }
}

struct Replies {
    reader: OwnedReadHalf,
    received: BytesMut,
}

impl Replies {
    async fn next(&mut self) -> Option<Reply> {
        loop {
            if let Some(reply) = pop_frame(&mut self.received).ok()? {
                return Some(reply);
            }
            self.received.reserve(32 << 10);
            self.reader.read_buf(&mut self.received).await.ok().filter(|&count| count > 0)?;
        }
    }
}

async fn route_replies(
    mut replies: Replies,
    waiting: Arc<Mutex<Option<Waiting>>>,
    mut child: Child,
    mark: GuardianMark,
) {
    let mut nudges = interval(NUDGE_EVERY);
    loop {
        let reply = tokio::select! {
            reply = replies.next() => reply,
            _ = nudges.tick() => {
                child.id().map(|pid| kill(Pid::from_raw(pid as i32), Signal::SIGCONT));
                continue;
            }
        };
        let Some(reply) = reply else { break };
        let delivery = lock(&waiting).as_mut().and_then(|waiting| match reply {
            Reply::Output(job, bytes) => Some((waiting.commands.get(&job)?.clone(), Heard::Output(bytes))),
            Reply::Exited { job, exit, left_nothing } => {
                Some((waiting.commands.remove(&job)?, Heard::Exited { exit, left_nothing }))
            }
            Reply::Stopped { id } => waiting.stops.remove(&id)?.send(()).ok().and(None),
            Reply::Ready => None,
        });
        if let Some((command, heard)) = delivery {
            let _ = command.send(heard).await;
        }
    }
    // Nobody may learn that a job has ended while any of its processes could still be at work.
    if !child.wait().await.is_ok_and(|status| status.success()) {
        let _ = tokio::task::spawn_blocking(move || kill_marked(|other| other == mark)).await;
    }
    *lock(&waiting) = None;
}
