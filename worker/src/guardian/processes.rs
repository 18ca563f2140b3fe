//! Reads the process table from `/proc`.

use std::fs;

use nix::unistd::Pid;

pub fn all() -> impl Iterator<Item = Pid> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).map(Pid::from_raw)
}

pub fn with_parents() -> impl Iterator<Item = (Pid, Pid)> {
    all().filter_map(|pid| {
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        // The command's name comes first, in parentheses, and may hold any byte. Then come its state and its parent.
        let after_name = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?;
        Some((pid, Pid::from_raw(after_name.split_whitespace().nth(1)?.parse().ok()?)))
    })
}

/// This process's children, where the kernel lists them.
pub fn own_children() -> Option<Vec<Pid>> {
    let list = fs::read_to_string("/proc/thread-self/children").ok()?;
    list.split_whitespace().map(|pid| pid.parse().ok().map(Pid::from_raw)).collect()
}
