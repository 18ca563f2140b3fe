//! Drives each run's state machine, and turns its effects into rows, events and orders.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use weir_shared::api::EventView;
use weir_shared::ids::{AttemptId, RunId, WorkerId};
use weir_shared::message::{DirectoryName, Release};
use weir_shared::occurrence::{Occurrence, SlaMissed, What};
use weir_shared::run::{Effect, Event, NeedId, Refusal, Run, RunSpec};
use weir_shared::status::Status;

use super::lines::Line;
use super::{Engine, RunChange, RunFacts, StoredRun};

pub(super) struct LiveRun {
    pub run: Run,
    pub facts: RunFacts,
    /// Every worker that has had one of its jobs.
    pub visited: BTreeSet<WorkerId>,
    /// The lines that it stands in, one for each need that it has a job to start with.
    pub lines: BTreeMap<NeedId, Line>,
    /// Its worker has said that the directory is missing.
    pub is_directory_gone: bool,
    wake: Option<Timestamp>,
}

impl LiveRun {
    /// The only worker that may have the jobs that work in its directory, if there is one.
    pub fn tied_to(&self) -> Option<WorkerId> {
        self.facts.home.worker.or(self.run.spec().settings.pinned_to)
    }

    fn change(&self, files_kept_until: Option<Timestamp>) -> RunChange {
        RunChange {
            id: self.run.id(),
            progress: self.run.progress().clone(),
            job_counts: self.run.job_counts().clone(),
            last_event: self.facts.last_event,
            home: self.facts.home.clone(),
            files_kept_until,
        }
    }
}

/// The id alone would meet an old directory again if the database were ever started afresh.
fn directory_name(id: RunId, spec: &RunSpec) -> DirectoryName {
    DirectoryName(format!("{id}-{:08x}", spec.uuid.as_fields().0))
}

impl Engine {
    /// Takes charge of a run. One that it already has is left alone.
    pub fn admit(&mut self, mut stored: StoredRun, now: Timestamp) {
        let id = stored.id;
        if self.knows(id) {
            return;
        }
        let directory = stored.facts.home.directory.get_or_insert_with(|| directory_name(id, &stored.spec));
        self.directories.insert(directory.clone(), id);
        if let Some(home) = stored.facts.home.worker.and_then(|home| self.workers.get_mut(&home)) {
            home.runs.insert(id, directory.clone());
            home.orders.reserve.push(directory.clone());
            self.addressed.insert(home.record.id);
        }
        self.join_flow(&stored);
        let has_begun = stored.progress.status != Status::Preparing;
        self.dormant.insert(id, stored);
        if has_begun {
            self.rouse(id, now);
            self.settle(id, now);
        }
    }

    pub fn knows(&self, id: RunId) -> bool {
        self.runs.contains_key(&id) || self.dormant.contains_key(&id)
    }

    /// Gives a dormant run its state machine.
    fn rouse(&mut self, id: RunId, now: Timestamp) {
        let Some(StoredRun { plan, spec, progress, attempts, facts, .. }) = self.dormant.remove(&id) else { return };
        let mut visited = BTreeSet::from_iter(facts.home.worker);
        for (node, attempt) in &attempts {
            visited.extend(attempt.binding.map(|binding| binding.worker));
            if let Some(binding) = attempt.live_binding() {
                let attempt = AttemptId { run: id, node: *node, attempt: attempt.number };
                self.pools.take(attempt, spec.needs.claim(*node));
                self.hold(binding, attempt, spec.version.project_id, now);
            }
        }
        let run = Run::restore(id, plan, spec, self.site.clone(), progress, attempts);
        self.runs
            .insert(id, LiveRun { run, facts, visited, lines: BTreeMap::new(), is_directory_gone: false, wake: None });
    }

    pub(super) fn apply(&mut self, id: RunId, event: Event, now: Timestamp) -> Option<Refusal> {
        self.rouse(id, now);
        let Some(live) = self.runs.get_mut(&id) else { return Some(Refusal(format!("run {id} has already ended"))) };
        let refusal = live.run.apply(event, now).err();
        self.settle(id, now);
        refusal
    }

    /// Follows up on whatever has happened to a run.
    pub(super) fn settle(&mut self, id: RunId, now: Timestamp) {
        let Some(live) = self.runs.get_mut(&id) else { return };
        let wake = live.run.next_wake();
        if wake != live.wake {
            live.wake.map(|at| self.wakes.remove(&(at, id)));
            self.wakes.extend(wake.map(|at| (at, id)));
            live.wake = wake;
        }
        for effect in live.run.take_effects() {
            self.changed.insert(id);
            self.carry_out(id, effect);
        }
        self.line_up(id);
        if self.runs[&id].run.is_finished() {
            self.end(id, now);
        }
    }

    fn carry_out(&mut self, id: RunId, effect: Effect) {
        let Some(live) = self.runs.get_mut(&id) else { return };
        if let Some(event) = EventView::of(&effect, live.run.plan(), live.facts.last_event + 1) {
            live.facts.last_event = event.number;
            self.batch.events.push((id, event));
        }
        match effect {
            Effect::Node { node, attempt, .. } | Effect::Bound { node, attempt } => {
                let is_over = live.run.attempt(node).status.is_finished();
                let key = AttemptId { run: id, node, attempt: attempt.number };
                if attempt.status.is_finished() {
                    self.pools.give_back(key);
                }
                self.batch.attempts.entry(key).or_default().0 = attempt;
                if is_over {
                    self.unpark(id, Some(node));
                }
            }
            Effect::Edited => drop(self.batch.specs.insert(id, live.run.spec().clone())),
            Effect::Kill(binding) => {
                self.orders_for(binding.worker).into_iter().for_each(|orders| orders.kill.push(binding.ticket))
            }
            Effect::SlaMissed { rule, at, .. } => {
                let (spec, description) = (live.run.spec(), rule.describe_miss());
                let (schedule, time) = (spec.schedule, spec.time);
                let missed = SlaMissed {
                    run: Some(id),
                    schedule,
                    job: rule.job,
                    time,
                    description,
                    alerts: rule.alert,
                    emails: rule.emails,
                };
                let (project, flow) = (spec.version.project.to_string(), live.run.plan().flow().name.clone());
                self.batch.occurrences.push(Occurrence {
                    project_id: spec.version.project_id,
                    project,
                    flow,
                    at,
                    what: What::SlaMissed(missed),
                });
            }
            Effect::Run { .. } | Effect::Note { .. } => {}
        }
    }

    /// Adds a line to a run's log.
    pub(super) fn note(&mut self, id: RunId, text: String, now: Timestamp) {
        self.changed.insert(id);
        self.carry_out(id, Effect::Note { node: None, text, at: now });
    }

    fn end(&mut self, id: RunId, now: Timestamp) {
        let Some(live) = self.runs.remove(&id) else { return };
        let keep_for = live.run.has_work_left().then_some(self.settings.keep_directories);
        if let Some(directory) = &live.facts.home.directory {
            self.directories.remove(directory);
            for &worker in &live.visited {
                self.workers.get_mut(&worker).map(|worker| worker.runs.remove(&id));
                let release = Release { directory: directory.clone(), keep_for };
                self.orders_for(worker).into_iter().for_each(|orders| orders.release.push(release.clone()));
            }
        }
        if live.run.wants_retry() {
            self.batch.retries.push(id);
        }
        self.changed.remove(&id);
        let is_kept = !live.is_directory_gone && live.run.spec().abandoned.is_none();
        self.batch
            .runs
            .push(live.change(keep_for.filter(|_| is_kept).and_then(|keep_for| now.checked_add(keep_for).ok())));
        self.leave_flow(&live.run);
    }

    pub(super) fn record_changes(&mut self) {
        let changed = std::mem::take(&mut self.changed);
        self.batch.runs.extend(changed.iter().filter_map(|id| self.runs.get(id)).map(|live| live.change(None)));
    }
}
