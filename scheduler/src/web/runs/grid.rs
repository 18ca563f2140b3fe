//! A flow's latest runs by its jobs, with how their durations have gone.

use jiff::{SignedDuration, Timestamp};
use weir_shared::api::RunView;
use weir_shared::run::{Attempt, Plan};
use weir_shared::status::Status;

use super::{Paging, percent};
use crate::operations::Result;
use crate::web::Visit;

const ROWS: usize = 50;

pub struct Grid {
    /// The oldest first.
    pub runs: Vec<RunView>,
    pub longest: SignedDuration,
    pub rows: Vec<Row>,
    pub paging: Paging,
}

pub struct Row {
    pub job: String,
    /// For each run. `None` where its version has no such job.
    pub cells: Vec<Option<Attempt>>,
    /// Of the times that it succeeded, the oldest first.
    durations: Vec<SignedDuration>,
}

pub fn length(run: &RunView) -> SignedDuration {
    run.started_at.map(|start| run.ended_at.unwrap_or_else(Timestamp::now).duration_since(start)).unwrap_or_default()
}

pub fn median(mut durations: Vec<SignedDuration>) -> Option<SignedDuration> {
    durations.sort_unstable();
    durations.get(durations.len() / 2).copied()
}

impl Grid {
    /// `latest` has the newest first.
    pub async fn new(visit: &Visit, plan: &Plan, latest: &[RunView], page: usize) -> Result<Self> {
        let runs: Vec<RunView> = latest.iter().rev().cloned().collect();
        let paging = Paging::new(page, ROWS, plan.jobs().count());
        let jobs: Vec<String> = plan.jobs().skip(paging.rows().start).take(ROWS).map(|node| plan.id(node)).collect();
        let cells = visit.operations.across_runs(&visit.user, &runs, &jobs).await?;
        let row = |(job, cells): (String, Vec<Option<Attempt>>)| {
            let successes = cells.iter().flatten().filter(|attempt| attempt.status == Status::Succeeded);
            let durations = successes.filter_map(|it| Some(it.ended_at?.duration_since(it.started_at?))).collect();
            Row { job, cells, durations }
        };
        // A run that hangs must not flatten the others.
        let ended = runs.iter().filter(|run| run.status.is_finished()).map(length).max();
        let longest = ended.or_else(|| runs.iter().map(length).max()).unwrap_or_default();
        Ok(Self { rows: jobs.into_iter().zip(cells).map(row).collect(), runs, longest, paging })
    }

    /// Of a run's bar, in per cent.
    pub fn height(&self, run: &RunView) -> f64 {
        percent(length(run), self.longest).max(3.0)
    }
}

impl Row {
    pub fn usual(&self) -> Option<SignedDuration> {
        median(self.durations.clone())
    }

    /// The points of a line in a square of 100.
    pub fn trend(&self) -> String {
        let longest = self.durations.iter().copied().max().unwrap_or_default();
        let step = 100.0 / (self.durations.len().max(2) - 1) as f64;
        let point = |(index, took): (usize, &SignedDuration)| {
            format!("{:.0},{:.0} ", index as f64 * step, 100.0 - percent(*took, longest))
        };
        self.durations.iter().enumerate().map(point).collect()
    }
}
