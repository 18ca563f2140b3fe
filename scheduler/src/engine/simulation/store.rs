//! Stands in for Postgres: it keeps exactly what batches write, and checks each as it comes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use weir_shared::api::EventView;
use weir_shared::ids::{AttemptId, NodeId, RunId, WorkerId};
use weir_shared::message::Blob;
use weir_shared::run::{Attempt, Command, Plan, Progress, RunSpec};
use weir_shared::status::Status;

use crate::engine::{Answer, Batch, Home, Request, RequestId, RunFacts, StoredRun, WorkerRecord};

#[derive(Default)]
pub struct Store {
    pub epoch: i64,
    pub workers: BTreeMap<WorkerId, WorkerRecord>,
    pub runs: BTreeMap<RunId, RunRows>,
    pub requests: Vec<(RequestId, RunId, Request)>,
    last_request: i64,
    unfinished: BTreeSet<RunId>,
    /// Runs whose cancel was acknowledged.
    cancelled: BTreeSet<RunId>,
}

pub struct RunRows {
    /// Without its attempts.
    pub stored: StoredRun,
    pub attempts: BTreeMap<(NodeId, u32), Attempt>,
    pub events: Vec<EventView>,
}

impl RunRows {
    pub fn latest(&self, node: NodeId) -> Option<&Attempt> {
        self.attempts.range((node, 0)..=(node, u32::MAX)).next_back().map(|(_, attempt)| attempt)
    }
}

impl Store {
    pub fn add_run(&mut self, plan: Arc<Plan>, spec: RunSpec) {
        let id = RunId(self.runs.len() as i64 + 1);
        let facts = RunFacts {
            archive: Blob { hash: [0; 32], length: 0 },
            proxy_users: Vec::new(),
            last_event: 0,
            home: Home::default(),
        };
        let stored = StoredRun { id, plan, spec, progress: Progress::default(), attempts: Vec::new(), facts };
        self.runs.insert(id, RunRows { stored, attempts: BTreeMap::new(), events: Vec::new() });
        self.unfinished.insert(id);
        self.request(id, Request::Admit);
    }

    pub fn request(&mut self, run: RunId, request: Request) {
        self.last_request += 1;
        self.requests.push((RequestId(self.last_request), run, request));
    }

    pub fn unfinished(&self) -> impl Iterator<Item = RunId> {
        self.unfinished.iter().copied()
    }

    pub fn load(&self, id: RunId) -> StoredRun {
        let rows = &self.runs[&id];
        StoredRun {
            attempts: rows.attempts.iter().map(|(&(node, _), attempt)| (node, attempt.clone())).collect(),
            ..rows.stored.clone()
        }
    }

    pub fn commit(&mut self, batch: &Batch) {
        for (&AttemptId { run, node, attempt }, (row, _)) in &batch.attempts {
            let before = self.runs.get_mut(&run).unwrap().attempts.insert((node, attempt), row.clone());
            if let Some(before) = before.filter(|before| before.binding.is_some()) {
                assert_eq!(before.binding, row.binding, "an attempt was bound twice");
                assert!(!before.status.is_finished(), "a finished attempt was rewritten");
            }
        }
        for (run, event) in &batch.events {
            let events = &mut self.runs.get_mut(run).unwrap().events;
            assert_eq!(event.number as usize, events.len() + 1, "the events of run {run} have a gap or a repeat");
            events.push(event.clone());
        }
        for change in &batch.runs {
            assert!(self.unfinished.contains(&change.id), "run {} changed after its end", change.id);
            let stored = &mut self.runs.get_mut(&change.id).unwrap().stored;
            (stored.progress, stored.facts.last_event, stored.facts.home) =
                (change.progress.clone(), change.last_event, change.home.clone());
        }
        batch.ended().for_each(|change| _ = self.unfinished.remove(&change.id));
        batch.specs.iter().for_each(|(run, spec)| self.runs.get_mut(run).unwrap().stored.spec = spec.clone());
        self.workers.extend(batch.workers.clone());
        for (id, run, request) in std::mem::take(&mut self.requests) {
            let answer = batch.answers.iter().find(|(answered, _)| *answered == id).map(|(_, answer)| answer);
            assert!(answer.is_some() || batch.handled.contains(&id), "a request was passed over");
            if matches!((request, answer), (Request::Command { command: Command::Cancel, .. }, Some(Answer::Done))) {
                self.cancelled.insert(run);
            }
        }
    }

    pub fn check_ends(&self) {
        for (id, rows) in &self.runs {
            let status = rows.stored.progress.status;
            assert!(!self.cancelled.contains(id) || status == Status::Killed, "the cancel of run {id} was lost");
            assert_eq!(
                rows.events.last().filter(|event| event.ends_the_run()).and_then(|event| event.status),
                Some(status)
            );
            assert!(
                rows.attempts.values().all(|attempt| attempt.status.is_finished()),
                "run {id} ended with an attempt open"
            );
            for node in rows.stored.plan.nodes() {
                let told = rows
                    .events
                    .iter()
                    .rfind(|event| event.status.is_some() && event.job == Some(rows.stored.plan.id(node)));
                assert_eq!(
                    told.and_then(|event| event.status),
                    Some(rows.latest(node).unwrap().status),
                    "a change has no event"
                );
            }
        }
    }
}
