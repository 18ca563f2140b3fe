//! The guardian's loop. It never blocks on its worker, which may be frozen.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, ErrorKind, PipeReader, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use bytes::{Bytes, BytesMut};
use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::stat::{Mode, umask};
use nix::unistd::{self, Pid};
use rustix::process::{WaitOptions, wait};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};

use super::protocol::{Exit, JobKey, Reply, Request, Setup, Spawn, Target, pop_frame, push_frame, uptime};
use super::spawn;
use super::stops::Stops;

/// Output is left in the jobs' pipes while this much waits for the worker.
const BACKLOG_BYTES: usize = 256 << 10;
const READ_BYTES: usize = 64 << 10;
/// How long a command's last words may take to come through a helper, such as `tee`, that holds its pipe.
const LAST_OUTPUT_WAIT: Duration = Duration::from_millis(100);
/// Jobs whose worker has died get little time: its successor is waiting for them to go.
const ORPHAN_GRACE: Duration = Duration::from_secs(2);

/// Runs the guardian on the socket that is its standard input, until the worker and all jobs are gone.
pub fn serve() -> Result<()> {
    let mut socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut buffer = vec![0; READ_BYTES];
    let mut received = BytesMut::new();
    let setup = loop {
        match pop_frame(&mut received)? {
            Some(Request::Setup(setup)) => break setup,
            Some(other) => bail!("expected the setup, got {other:?}"),
            None => match socket.read(&mut buffer).context("only a worker can start the guardian")? {
                0 => return Ok(()),
                count => received.extend_from_slice(&buffer[..count]),
            },
        }
    };
    let _lock = prepare(&setup)?;
    let (signals, on_signal) = UnixStream::pair()?;
    // The others are caught only so that a signal to a whole service leaves the guardian to clean up.
    for signal in [SIGCHLD, SIGHUP, SIGINT, SIGTERM] {
        signal_hook::low_level::pipe::register(signal, on_signal.try_clone()?)?;
    }
    socket.set_nonblocking(true)?;
    signals.set_nonblocking(true)?;
    let mut server = Server {
        socket: Some(socket),
        signals,
        buffer,
        received,
        to_send: Vec::new(),
        commands: HashMap::new(),
        leftover_pipes: Vec::new(),
        stops: Stops::new(setup.mark),
        last_attempt: 0,
        last_lapsed: None,
        lease: Lease::Endless,
    };
    server.reply(&Reply::Ready);
    while server.socket.is_some() || server.stops.next_look().is_some() {
        server.turn()?;
    }
    Ok(())
}

fn prepare(setup: &Setup) -> Result<Option<File>> {
    let lock = setup.lock.as_ref().map(File::open).transpose()?;
    lock.as_ref().map(File::lock_shared).transpose()?;
    // With no controlling terminal, Ctrl-C reaches only the worker, and no job can stop on a read of /dev/tty.
    unistd::setsid()?;
    if let Some(account) = &setup.account {
        account.assume(setup.shared_group)?;
    }
    if setup.shared_group.is_some() {
        umask(Mode::S_IWOTH);
    }
    setup.mark.wear();
    nix::sys::prctl::set_name(c"weir-guardian")?;
    nix::sys::prctl::set_dumpable(false)?;
    nix::sys::prctl::set_child_subreaper(true)?;
    Ok(lock)
}

enum Lease {
    Endless,
    Until { until: Duration, grace: Duration },
    Ended,
}

struct Command {
    job: JobKey,
    pipe: Option<PipeReader>,
    /// How it ended, and until when its output may still come.
    exit: Option<(Exit, Duration)>,
    outlived_lease: bool,
}

struct Server {
    /// `None` once the worker is gone.
    socket: Option<UnixStream>,
    signals: UnixStream,
    buffer: Vec<u8>,
    received: BytesMut,
    to_send: Vec<u8>,
    commands: HashMap<Pid, Command>,
    /// Held by background processes of finished commands, and emptied so that those never block.
    leftover_pipes: Vec<PipeReader>,
    stops: Stops,
    lease: Lease,
    last_attempt: u32,
    /// Attempts up to this one began under a lease that ran out. A new lease is only for later ones.
    last_lapsed: Option<u32>,
}

/// What a descriptor in the poll belongs to.
#[derive(Clone, Copy)]
enum Source {
    Worker,
    Signals,
    Command(Pid),
    Leftover(usize),
}

impl Server {
    fn turn(&mut self) -> Result<()> {
        self.flush();
        // In reverse, so that removing a leftover pipe moves none that is still to come.
        for source in self.wait()?.into_iter().rev() {
            match source {
                Source::Worker => self.receive()?,
                Source::Signals => self.reap(),
                Source::Command(pid) => drop(self.forward_output(pid)),
                Source::Leftover(at) => {
                    if matches!((&self.leftover_pipes[at]).read(&mut self.buffer), Ok(0)) {
                        self.leftover_pipes.swap_remove(at);
                    }
                }
            }
        }
        self.check_lease();
        self.report_exits();
        for id in self.stops.look() {
            self.reply(&Reply::Stopped { id });
        }
        Ok(())
    }

    fn wait(&self) -> Result<Vec<Source>> {
        let mut sources = Vec::new();
        let mut descriptors = Vec::new();
        let mut watch = |source, descriptor, flags| {
            sources.push(source);
            descriptors.push(PollFd::new(descriptor, flags));
        };
        if let Some(socket) = &self.socket {
            let writing = if self.to_send.is_empty() { PollFlags::empty() } else { PollFlags::POLLOUT };
            watch(Source::Worker, socket.as_fd(), PollFlags::POLLIN | writing);
        }
        watch(Source::Signals, self.signals.as_fd(), PollFlags::POLLIN);
        for (pid, command) in self.commands.iter().filter(|_| self.to_send.len() < BACKLOG_BYTES) {
            if let Some(pipe) = &command.pipe {
                watch(Source::Command(*pid), pipe.as_fd(), PollFlags::POLLIN);
            }
        }
        for (at, pipe) in self.leftover_pipes.iter().enumerate() {
            watch(Source::Leftover(at), pipe.as_fd(), PollFlags::POLLIN);
        }
        match poll(&mut descriptors, self.timeout()) {
            Ok(_) | Err(Errno::EINTR) => {}
            Err(error) => return Err(error.into()),
        }
        let ready = sources.into_iter().zip(descriptors).filter(|(_, descriptor)| descriptor.any() != Some(false));
        Ok(ready.map(|(source, _)| source).collect())
    }

    fn timeout(&self) -> PollTimeout {
        let lease = if let Lease::Until { until, .. } = self.lease { Some(until) } else { None };
        let exits = self.commands.values().filter_map(|command| command.exit.as_ref().map(|(_, until)| *until));
        match exits.chain(lease).chain(self.stops.next_look()).min() {
            // At most a second, because poll's clock stands still while the machine is suspended.
            Some(at) => PollTimeout::from(at.saturating_sub(uptime()).as_micros().div_ceil(1000).min(1000) as u16),
            None => PollTimeout::NONE,
        }
    }

    fn reply(&mut self, reply: &Reply) {
        if self.socket.is_some() {
            push_frame(reply, &mut self.to_send);
        }
    }

    fn flush(&mut self) {
        let Some(socket) = self.socket.as_mut().filter(|_| !self.to_send.is_empty()) else { return };
        match socket.write(&self.to_send) {
            Ok(count) => drop(self.to_send.drain(..count)),
            Err(error) if is_transient(&error) => {}
            Err(_) => self.lose_worker(),
        }
    }

    fn lose_worker(&mut self) {
        self.socket = None;
        self.to_send.clear();
        self.stops.add(None, Target::UpTo(u32::MAX), ORPHAN_GRACE);
    }

    fn receive(&mut self) -> Result<()> {
        let Some(socket) = &mut self.socket else { return Ok(()) };
        match socket.read(&mut self.buffer) {
            Err(error) if is_transient(&error) => {}
            Ok(0) | Err(_) => self.lose_worker(),
            Ok(count) => self.received.extend_from_slice(&self.buffer[..count]),
        }
        while let Some(request) = pop_frame(&mut self.received)? {
            self.check_lease();
            match request {
                Request::Spawn(spawn) => self.spawn(&spawn),
                Request::Stop { id, target, grace } => self.stops.add(Some(id), target, grace),
                Request::Lease { until, grace } => self.lease = Lease::Until { until, grace },
                Request::Setup(_) => bail!("the guardian was set up twice"),
            }
        }
        Ok(())
    }

    fn check_lease(&mut self) {
        if let Lease::Until { until, grace } = self.lease
            && until <= uptime()
        {
            self.lease = Lease::Ended;
            self.commands.values_mut().for_each(|command| command.outlived_lease |= command.exit.is_none());
            self.last_lapsed = Some(self.last_attempt);
            self.stops.add(None, Target::UpTo(self.last_attempt), grace);
        }
    }

    fn spawn(&mut self, spawn: &Spawn) {
        let job = spawn.job;
        if matches!(self.lease, Lease::Ended) || self.last_lapsed.is_some_and(|last| job.attempt <= last) {
            return self.reply(&Reply::Exited { job, exit: Exit::LeaseEnded, left_nothing: false });
        }
        self.last_attempt = self.last_attempt.max(job.attempt);
        match spawn::start(spawn, self.stops.mark) {
            Ok((pid, pipe)) => {
                self.stops.started(pid, job);
                self.commands.insert(pid, Command { job, pipe: Some(pipe), exit: None, outlived_lease: false });
            }
            Err(reason) => self.reply(&Reply::Exited { job, exit: Exit::NotStarted(reason), left_nothing: false }),
        }
    }

    fn reap(&mut self) {
        let _ = self.signals.read(&mut self.buffer);
        // Not nix's `waitpid`, which reaps a child that a real-time signal killed and then returns an error.
        while let Ok(Some((pid, status))) = wait(WaitOptions::NOHANG) {
            let pid = Pid::from_raw(pid.as_raw_pid());
            let exit = match status.terminating_signal() {
                Some(signal) => Exit::Signal(signal),
                None => Exit::Code(status.exit_status().unwrap_or(-1)),
            };
            self.stops.reaped(pid);
            if let Some(command) = self.commands.get_mut(&pid).filter(|command| command.exit.is_none()) {
                let exit = if command.outlived_lease { Exit::LeaseEnded } else { exit };
                command.exit = Some((exit, uptime() + LAST_OUTPUT_WAIT));
            }
        }
    }

    /// Reads once from a command's pipe, and returns how many bytes came.
    fn forward_output(&mut self, pid: Pid) -> usize {
        let Some(command) = self.commands.get_mut(&pid) else { return 0 };
        match command.pipe.as_mut().map(|pipe| pipe.read(&mut self.buffer)) {
            Some(Err(error)) if is_transient(&error) => 0,
            None | Some(Ok(0) | Err(_)) => {
                command.pipe = None;
                0
            }
            Some(Ok(count)) => {
                let output = Reply::Output(command.job, Bytes::copy_from_slice(&self.buffer[..count]));
                self.reply(&output);
                count
            }
        }
    }

    fn report_exits(&mut self) {
        let now = uptime();
        let is_over =
            |command: &Command| command.exit.as_ref().is_some_and(|(_, until)| command.pipe.is_none() || *until <= now);
        let over: Vec<Pid> =
            self.commands.iter().filter(|(_, command)| is_over(command)).map(|(pid, _)| *pid).collect();
        let left_nothing = !over.is_empty() && self.stops.has_no_orphans();
        for pid in over {
            // All that the command wrote is in its pipe by now. Reading no more than that holds a chatty child off.
            let pipe = self.commands[&pid].pipe.as_ref();
            let mut unread = pipe.and_then(|pipe| fcntl(pipe, FcntlArg::F_GETPIPE_SZ).ok()).unwrap_or(0) as usize;
            while unread > 0 {
                unread = match self.forward_output(pid) {
                    0 => 0,
                    count => unread.saturating_sub(count),
                };
            }
            if let Some(Command { job, pipe, exit: Some((exit, _)), .. }) = self.commands.remove(&pid) {
                self.leftover_pipes.extend(pipe);
                self.reply(&Reply::Exited { job, exit, left_nothing });
            }
        }
    }
}

fn is_transient(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
}
