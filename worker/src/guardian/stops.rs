//! Finds the processes of a job, and signals them until they are gone.

use std::collections::HashMap;
use std::time::Duration;

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;

use super::processes::{self, Process};
use super::protocol::{JobKey, Target, uptime};

/// Only the guardian's own children announce their end, so the rest of a tree is looked at this often.
const LOOK_EVERY: Duration = Duration::from_millis(50);

struct Stop {
    /// The worker's number for the request, if it asked.
    id: Option<u64>,
    target: Target,
    kill_at: Duration,
    /// SIGTERM goes out once, so that what a job starts in order to clean up is left to do so.
    warned: bool,
}

#[derive(Default)]
pub struct Stops {
    marker: String,
    stops: Vec<Stop>,
    /// Commands that have not been reaped.
    commands: HashMap<Pid, JobKey>,
    /// Process groups that outlived their command.
    groups: HashMap<Pid, JobKey>,
    /// What the last look found, so that a process that loses its parent in mid-kill is still known.
    seen: HashMap<(Pid, Duration), JobKey>,
    /// When each directory's first command started.
    directories: HashMap<u64, Duration>,
    next_look: Duration,
}

impl Stops {
    pub fn new(marker: String) -> Self {
        Self { marker, ..Self::default() }
    }

    pub fn marker_of(&self, job: JobKey) -> String {
        format!("{}{}.{}", self.marker, job.directory, job.attempt)
    }

    fn job_by_marker(&self, pid: Pid) -> Option<JobKey> {
        let marker = processes::marker(pid)?;
        let (directory, attempt) = marker.strip_prefix(&self.marker)?.split_once('.')?;
        Some(JobKey { directory: directory.parse().ok()?, attempt: attempt.parse().ok()? })
    }

    pub fn started(&mut self, pid: Pid, job: JobKey, at: Duration) {
        self.groups.remove(&pid);
        self.commands.insert(pid, job);
        self.directories.entry(job.directory).or_insert(at);
    }

    pub fn reaped(&mut self, pid: Pid) {
        if let Some(job) = self.commands.remove(&pid).filter(|_| killpg(pid, None).is_ok()) {
            self.groups.insert(pid, job);
        }
        self.next_look = Duration::ZERO;
    }

    pub fn add(&mut self, id: Option<u64>, target: Target, grace: Duration) {
        if let Target::Directory(directory) = target {
            self.directories.remove(&directory);
        }
        self.stops.push(Stop { id, target, kill_at: uptime() + grace, warned: false });
        self.next_look = Duration::ZERO;
    }

    pub fn is_stopping_everything(&self) -> bool {
        self.stops.iter().any(|stop| stop.target == Target::Everything)
    }

    /// When [`Self::look`] is next needed.
    pub fn next_look(&self) -> Option<Duration> {
        (!self.stops.is_empty()).then_some(self.next_look)
    }

    /// Signals what is left, and returns the requests that are now fulfilled.
    pub fn look(&mut self) -> Vec<u64> {
        let now = uptime();
        if self.next_look().is_none_or(|at| at > now) {
            return Vec::new();
        }
        self.next_look = now + LOOK_EVERY;
        let descendants = if self.has_nothing_to_find() { Vec::new() } else { self.descendants() };
        let mut fulfilled = Vec::new();
        for mut stop in std::mem::take(&mut self.stops) {
            let doomed = descendants.iter().filter(|(process, job)| self.is_doomed(process, *job, stop.target));
            let pids: Vec<Pid> = doomed.map(|(process, _)| process.pid).collect();
            if pids.is_empty() {
                self.groups.retain(|_, job| !stop.target.covers(*job));
                fulfilled.extend(stop.id);
                continue;
            }
            let signals: &[Signal] = match (stop.kill_at <= now, std::mem::replace(&mut stop.warned, true)) {
                (true, _) => &[Signal::SIGKILL],
                (false, false) => &[Signal::SIGTERM, Signal::SIGCONT],
                (false, true) => &[],
            };
            for (pid, signal) in pids.iter().flat_map(|pid| signals.iter().map(move |signal| (*pid, *signal))) {
                let _ = kill(pid, signal);
            }
            self.stops.push(stop);
        }
        fulfilled
    }

    /// The usual case, told without reading the whole process table: every child is some other job's command.
    fn has_nothing_to_find(&self) -> bool {
        let is_bystander = |job: &JobKey| !self.stops.iter().any(|stop| stop.target.covers(*job));
        processes::own_children()
            .is_some_and(|all| all.iter().all(|pid| self.commands.get(pid).is_some_and(is_bystander)))
    }

    /// Every descendant, with its job where that can be told.
    fn descendants(&mut self) -> Vec<(Process, Option<JobKey>)> {
        let mut children: HashMap<Pid, Vec<Process>> = HashMap::new();
        for process in processes::all() {
            children.entry(process.parent).or_default().push(process);
        }
        let mut found = Vec::new();
        let mut parents = vec![(Pid::this(), None)];
        while let Some((parent, inherited)) = parents.pop() {
            for process in children.remove(&parent).unwrap_or_default() {
                let known = self.commands.get(&process.group).or(self.groups.get(&process.group));
                let known =
                    self.commands.get(&process.pid).or(self.seen.get(&(process.pid, process.started))).or(known);
                let job = inherited.or(known.copied()).or_else(|| self.job_by_marker(process.pid));
                parents.push((process.pid, job));
                found.push((process, job));
            }
        }
        self.seen = found.iter().filter_map(|(process, job)| Some(((process.pid, process.started), (*job)?))).collect();
        found
    }

    /// A process that has shed every sign of its job goes with the last run that could have started it.
    fn is_doomed(&self, process: &Process, job: Option<JobKey>, target: Target) -> bool {
        match (job, target) {
            (Some(job), _) => target.covers(job),
            (None, Target::Job(_)) => false,
            (None, Target::Directory(_)) => self.directories.values().all(|&first| first > process.started),
            (None, Target::Everything) => true,
        }
    }
}
