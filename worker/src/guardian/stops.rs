//! Finds the processes of a job, and signals them until they are gone.

use std::collections::HashMap;
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::protocol::{JobKey, Target, uptime};
use super::{GuardianMark, processes};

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

pub struct Stops {
    pub mark: GuardianMark,
    stops: Vec<Stop>,
    /// Commands that have not been reaped.
    commands: HashMap<Pid, JobKey>,
    next_look: Duration,
}

impl Stops {
    pub fn new(mark: GuardianMark) -> Self {
        Self { mark, stops: Vec::new(), commands: HashMap::new(), next_look: Duration::ZERO }
    }

    pub fn started(&mut self, pid: Pid, job: JobKey) {
        self.commands.insert(pid, job);
    }

    pub fn reaped(&mut self, pid: Pid) {
        self.commands.remove(&pid);
        self.next_look = Duration::ZERO;
    }

    pub fn add(&mut self, id: Option<u64>, target: Target, grace: Duration) {
        self.stops.push(Stop { id, target, kill_at: uptime() + grace, warned: false });
        self.next_look = Duration::ZERO;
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
            let is_doomed =
                |job: Option<JobKey>| job.map_or(matches!(stop.target, Target::UpTo(_)), |job| stop.target.covers(job));
            let pids: Vec<Pid> = descendants.iter().filter(|(_, job)| is_doomed(*job)).map(|(pid, _)| *pid).collect();
            if pids.is_empty() {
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

    pub fn has_no_orphans(&self) -> bool {
        processes::own_children().is_some_and(|all| all.iter().all(|pid| self.commands.contains_key(pid)))
    }

    /// The usual case, told without reading the whole process table: every child is some other job's command.
    fn has_nothing_to_find(&self) -> bool {
        let is_bystander = |job: &JobKey| !self.stops.iter().any(|stop| stop.target.covers(*job));
        processes::own_children()
            .is_some_and(|all| all.iter().all(|pid| self.commands.get(pid).is_some_and(is_bystander)))
    }

    /// Every descendant, with its job where that can be told.
    fn descendants(&self) -> Vec<(Pid, Option<JobKey>)> {
        let mut children: HashMap<Pid, Vec<Pid>> = HashMap::new();
        for process in processes::all() {
            children.entry(process.parent).or_default().push(process.pid);
        }
        let mut found = Vec::new();
        let mut parents = vec![(Pid::this(), None)];
        while let Some((parent, inherited)) = parents.pop() {
            for pid in children.remove(&parent).unwrap_or_default() {
                let job = inherited.or(self.commands.get(&pid).copied()).or_else(|| self.mark.job_of(pid));
                parents.push((pid, job));
                found.push((pid, job));
            }
        }
        found
    }
}
