//! Tells whose a process is once it has lost its parent, by marks that every descendant inherits.
//!
//! Two soft limits that Linux has not enforced since 2.4 hold the guardian's mark and the job's. They survive `env -i`,
//! and anyone can read them. A variable holds both as well, for where limits are capped or reset, as by `sudo`.
//! A cgroup for each attempt would serve too, but needs delegation and costs more than the spawn itself.

use std::fs;
use std::process::Command;
use std::time::Duration;

use nix::sys::resource::{RLIM_INFINITY, Resource, setrlimit};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::processes;
use super::protocol::JobKey;

const VARIABLE: &str = "JOB_ATTEMPT_ID";
const GUARDIAN_BITS: u32 = 16;

/// Names one guardian of one worker's folder. As a limit on memory, it is far above what any machine has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GuardianMark(u64);

impl GuardianMark {
    pub fn new(folder: Uuid, guardian: u16) -> Self {
        let random = folder.as_u64_pair().1 & ((1 << 45) - 1);
        Self(1 << 62 | random << GUARDIAN_BITS | u64::from(guardian))
    }

    pub fn has_folder_of(self, other: Self) -> bool {
        self.0 >> GUARDIAN_BITS == other.0 >> GUARDIAN_BITS
    }

    /// For the guardian to call on itself. Where the hard limit is low this fails, and the variable has to do.
    pub fn wear(self) {
        let _ = setrlimit(Resource::RLIMIT_RSS, self.0 as _, RLIM_INFINITY);
    }

    /// Call this just before the spawn.
    pub fn put_on(self, command: &mut Command, job: JobKey) {
        let number = u64::from(job.directory) << 32 | u64::from(job.attempt);
        command.env(VARIABLE, format!("{}.{number}", self.0));
        let _ = setrlimit(Resource::RLIMIT_LOCKS, number as _, RLIM_INFINITY);
    }

    /// The job of one of this guardian's descendants.
    pub fn job_of(self, pid: Pid) -> Option<JobKey> {
        let (_, number) = marks(pid).find(|&(guardian, _)| guardian == self)?;
        Some(JobKey { directory: (number >> 32) as u32, attempt: number as u32 })
    }
}

fn marks(pid: Pid) -> impl Iterator<Item = (GuardianMark, u64)> {
    let ways: [fn(Pid) -> _; 2] = [in_limits, in_environment];
    ways.into_iter().filter_map(move |read| read(pid)).map(|(guardian, job)| (GuardianMark(guardian), job))
}

fn in_limits(pid: Pid) -> Option<(u64, u64)> {
    let limits = fs::read_to_string(format!("/proc/{pid}/limits")).ok()?;
    let soft = |name: &str| limits.split_once(name)?.1.split_whitespace().next()?.parse().ok();
    soft("Max resident set").zip(soft("Max file locks"))
}

fn in_environment(pid: Pid) -> Option<(u64, u64)> {
    let environment = fs::read(format!("/proc/{pid}/environ")).ok()?;
    let mut variables = environment.split(|&byte| byte == 0);
    let value = variables.find_map(|variable| variable.strip_prefix(VARIABLE.as_bytes())?.strip_prefix(b"="))?;
    let (guardian, job) = str::from_utf8(value).ok()?.split_once('.')?;
    guardian.parse().ok().zip(job.parse().ok())
}

/// Kills every process whose mark `is_doomed`, with its descendants, and waits until none is left.
///
/// This is for jobs whose guardian has itself been killed, so there is no exit to wait on.
pub fn kill_marked(is_doomed: impl Fn(GuardianMark) -> bool) {
    loop {
        let living = processes::all().filter(|process| !process.is_zombie && process.pid != Pid::this());
        let (mut doomed, mut others): (Vec<_>, Vec<_>) =
            living.partition(|process| marks(process.pid).any(|(mark, _)| is_doomed(mark)));
        while let Some(at) = others.iter().position(|other| doomed.iter().any(|doomed| doomed.pid == other.parent)) {
            doomed.push(others.swap_remove(at));
        }
        if doomed.iter().filter(|process| kill(process.pid, Signal::SIGKILL).is_ok()).count() == 0 {
            return;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}
