//! Reads the process table from `/proc`.

use std::fs;
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::protocol::MARKER_VARIABLE;

/// `/proc` counts in hundredths of a second on every architecture that Rust supports.
const TICK: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, Debug)]
pub struct Process {
    pub pid: Pid,
    pub parent: Pid,
    pub group: Pid,
    /// The machine's uptime at its start, rounded up.
    pub started: Duration,
}

fn pids() -> impl Iterator<Item = Pid> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).map(Pid::from_raw)
}

pub fn all() -> Vec<Process> {
    pids().filter_map(read).collect()
}

fn read(pid: Pid) -> Option<Process> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The command's name comes first, in parentheses, and may hold any byte.
    let after_name = stat.rsplit(|&byte| byte == b')').next()?;
    let fields: Vec<&str> = str::from_utf8(after_name).ok()?.split_whitespace().collect();
    let number = |at: usize| fields.get(at)?.parse::<u64>().ok();
    Some(Process {
        pid,
        parent: Pid::from_raw(number(1)? as i32),
        group: Pid::from_raw(number(2)? as i32),
        started: Duration::from_millis((number(19)? + 1) * TICK.as_millis() as u64),
    })
}

/// This process's children, where the kernel lists them.
pub fn own_children() -> Option<Vec<Pid>> {
    let list = fs::read_to_string("/proc/thread-self/children").ok()?;
    list.split_whitespace().map(|pid| pid.parse().ok().map(Pid::from_raw)).collect()
}

pub fn marker(pid: Pid) -> Option<String> {
    let environment = fs::read(format!("/proc/{pid}/environ")).ok()?;
    let mut variables = environment.split(|&byte| byte == 0);
    let value = variables.find_map(|variable| variable.strip_prefix(MARKER_VARIABLE.as_bytes())?.strip_prefix(b"="))?;
    String::from_utf8(value.to_vec()).ok()
}

/// Kills every process whose marker starts with `prefix`, and waits until none is left.
///
/// This is for jobs whose guardian has itself been killed, so there is no tree to follow and no exit to wait on.
pub fn kill_marked(prefix: &str) {
    loop {
        let marked = pids().filter(|&pid| marker(pid).is_some_and(|marker| marker.starts_with(prefix)));
        if marked.filter(|&pid| kill(pid, Signal::SIGKILL).is_ok()).count() == 0 {
            return;
        }
        std::thread::sleep(TICK);
    }
}
