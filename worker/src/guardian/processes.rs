//! Reads the process table from `/proc`.

use std::fs;

use nix::unistd::Pid;

pub struct Process {
    pub pid: Pid,
    pub parent: Pid,
    pub is_zombie: bool,
}

pub fn all() -> impl Iterator<Item = Process> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?);
        let stat = fs::read(entry.path().join("stat")).ok()?;
        // The command's name comes first, in parentheses, and may hold any byte. Then come its state and its parent.
        let mut fields = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?.split_whitespace();
        Some(Process { pid, is_zombie: fields.next()? == "Z", parent: Pid::from_raw(fields.next()?.parse().ok()?) })
    })
}

/// This process's children, where the kernel lists them.
pub fn own_children() -> Option<Vec<Pid>> {
    let list = fs::read_to_string("/proc/thread-self/children").ok()?;
    list.split_whitespace().map(|pid| pid.parse().ok().map(Pid::from_raw)).collect()
}
