//! Where a run's time went.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use weir_shared::api::RunView;
use weir_shared::graph::critical_path;
use weir_shared::ids::NodeId;
use weir_shared::run::{Attempt, Plan};

use super::jobs::{Job, running, waiting};
use super::percent;
use crate::operations::Attempts;
use crate::web::show;

const MOST_TICKS: i64 = 6;
/// In seconds.
const TICK_STEPS: [i64; 16] = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21_600, 43_200];

pub struct Timeline {
    start: Timestamp,
    length: SignedDuration,
    pub critical: BTreeSet<NodeId>,
    /// How long the critical path's jobs ran. For the rest of the run's length, it waited.
    pub ran: SignedDuration,
}

/// A stretch of the timeline, in per cent.
pub struct Bar {
    pub from: f64,
    pub width: f64,
    pub class: &'static str,
    pub title: String,
}

/// When a node that has had its turn was first queued.
pub fn first_turn(attempts: &[Attempt]) -> Option<Timestamp> {
    attempts.iter().find_map(|attempt| waiting(attempt).or(running(attempt))).map(|(from, _)| from)
}

impl Timeline {
    pub fn new(run: &RunView, plan: &Plan, attempts: &Attempts) -> Self {
        let of = |node| attempts.get(&node).into_iter().flatten();
        let end_of = |node| of(node).filter_map(|attempt| running(attempt).or(waiting(attempt))).map(|it| it.1).max();
        let critical = BTreeSet::from_iter(critical_path(plan, end_of));
        let ran = critical.iter().flat_map(|&node| of(node)).filter_map(running);
        let ran = ran.map(|(from, to)| to.duration_since(from)).sum();
        let length = run.ended_at.unwrap_or_else(Timestamp::now).duration_since(run.submitted_at);
        Self { start: run.submitted_at, length, critical, ran }
    }

    pub fn waited(&self) -> SignedDuration {
        self.length - self.ran
    }

    pub fn bars(&self, job: &Job) -> Vec<Bar> {
        let bar = |(from, to): (Timestamp, Timestamp), class, words: &str| Bar {
            from: percent(from.duration_since(self.start), self.length),
            width: percent(to.duration_since(from), self.length).max(if class == "wait" { 0.0 } else { 0.3 }),
            class,
            title: format!("{words} {}", show::duration(to.duration_since(from))),
        };
        let bars = |attempt: &Attempt| {
            let (tone, words) = (show::look(attempt.status).1, show::words(attempt.status));
            let waited = waiting(attempt).map(|span| bar(span, "wait", "Waited"));
            waited.into_iter().chain(running(attempt).map(|span| bar(span, tone, &format!("{words}:"))))
        };
        job.attempts.iter().flat_map(bars).collect()
    }

    /// Round times since the start, each with its place.
    pub fn ticks(&self) -> Vec<(f64, String)> {
        let seconds = self.length.as_secs();
        let step = TICK_STEPS.into_iter().find(|step| seconds / step < MOST_TICKS);
        let step = step.unwrap_or((seconds / MOST_TICKS / 86_400 + 1) * 86_400);
        let times = (1..MOST_TICKS).map(|count| SignedDuration::from_secs(count * step));
        times.map(|at| (percent(at, self.length), show::duration(at))).filter(|(place, _)| *place < 95.0).collect()
    }
}
