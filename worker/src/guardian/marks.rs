//! Tells whose a process is once it has lost its parent, by two marks that every descendant inherits.
//!
//! One is a variable. The other is the soft limit on file locks, which Linux has not enforced since 2.4: unlike the
//! environment it survives `env -i`, and can be read from a process that has made itself private, as `ssh-agent` does.
//! A cgroup for each attempt would serve too, but needs delegation and costs more than the spawn itself.

use std::fs;
use std::process::Command;
use std::time::Duration;

use nix::sys::resource::{RLIM_INFINITY, Resource, setrlimit};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::processes;
use super::protocol::JobKey;

const VARIABLE: &str = "JOB_ATTEMPT_ID";

/// Call this just before the spawn. `prefix` names the guardian.
pub fn put_on(command: &mut Command, job: JobKey, prefix: &str) {
    let number = u64::from(job.directory) << 32 | u64::from(job.attempt);
    command.env(VARIABLE, format!("{prefix}{number}"));
    // Where the hard limit is low this fails, and the variable has to do.
    let _ = setrlimit(Resource::RLIMIT_LOCKS, number as _, RLIM_INFINITY);
}

/// For a descendant of the guardian with this `prefix`.
pub fn job_of(pid: Pid, prefix: &str) -> Option<JobKey> {
    let by_variable = variable(pid).and_then(|value| value.strip_prefix(prefix)?.parse().ok());
    let number: u64 = by_variable.or_else(|| {
        let limits = fs::read_to_string(format!("/proc/{pid}/limits")).ok()?;
        limits.split_once("Max file locks")?.1.split_whitespace().next()?.parse().ok()
    })?;
    Some(JobKey { directory: (number >> 32) as u32, attempt: number as u32 })
}

fn variable(pid: Pid) -> Option<String> {
    let environment = fs::read(format!("/proc/{pid}/environ")).ok()?;
    let mut variables = environment.split(|&byte| byte == 0);
    let value = variables.find_map(|variable| variable.strip_prefix(VARIABLE.as_bytes())?.strip_prefix(b"="))?;
    String::from_utf8(value.to_vec()).ok()
}

/// Kills every process whose variable starts with `prefix`, with its descendants, and waits until none is left.
///
/// This is for jobs whose guardian has itself been killed, so there is no exit to wait on.
pub fn kill_marked(prefix: &str) {
    loop {
        let mut doomed: Vec<Pid> =
            processes::all().filter(|&pid| variable(pid).is_some_and(|value| value.starts_with(prefix))).collect();
        let mut others: Vec<(Pid, Pid)> = processes::with_parents().filter(|(pid, _)| !doomed.contains(pid)).collect();
        while let Some(at) = others.iter().position(|(_, parent)| doomed.contains(parent)) {
            doomed.push(others.swap_remove(at).0);
        }
        // A worker that a job once started must not take itself for a leftover.
        if doomed.into_iter().filter(|&pid| pid != Pid::this() && kill(pid, Signal::SIGKILL).is_ok()).count() == 0 {
            return;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}
