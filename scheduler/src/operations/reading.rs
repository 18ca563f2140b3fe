//! What can be seen of runs.

use std::sync::Arc;
use std::time::Duration;

use weir_shared::access::Permission;
use weir_shared::api::{AttemptView, EventView, JobPage, JobView, RunFilter, RunView, WaitReason, Why};
use weir_shared::ids::{NodeId, RunId};
use weir_shared::run::{Attempt, Plan, RunOptions};

use super::access::no_run;
use super::{Error, Operations, Result, User};
use crate::engine::{Answer, Request};
use crate::signals::Topic;
use crate::store;

const MOST_RUNS: u32 = 1_000;
const MOST_JOBS: u32 = 10_000;
const MOST_EVENTS: u32 = 5_000;

impl Operations {
    /// Answers as soon as the run has ended, or when `wait` is over.
    pub async fn run(&self, user: &User, id: RunId, wait: Duration) -> Result<RunView> {
        let look = || self.run_for(user, id, Permission::Read);
        self.signals.wait_for(Topic::Ended(id), wait, look, |run| run.status.is_finished()).await
    }

    /// Newest first.
    pub async fn runs(&self, user: &User, filter: &RunFilter) -> Result<Vec<RunView>> {
        let projects = self.scope(user, filter.project.as_deref()).await?;
        Ok(store::run_views::newest(&self.db, projects.as_deref(), filter, filter.limit.unwrap_or(20).min(MOST_RUNS))
            .await?)
    }

    /// Whatever the filter's offset and limit.
    pub async fn count_runs(&self, user: &User, filter: &RunFilter) -> Result<i64> {
        let projects = self.scope(user, filter.project.as_deref()).await?;
        Ok(store::run_views::count(&self.db, projects.as_deref(), filter).await?)
    }

    pub(super) async fn plan_of(&self, run: &RunView) -> Result<Arc<Plan>> {
        Ok(self.catalog.plan(&self.db, run.project_id, run.version, &run.flow).await?.1)
    }

    pub async fn run_plan(&self, user: &User, id: RunId) -> Result<(RunView, Arc<Plan>)> {
        let run = self.run_for(user, id, Permission::Read).await?;
        self.plan_of(&run).await.map(|plan| (run, plan))
    }

    /// What it was started with. Values that look like passwords are masked.
    pub async fn run_options(&self, user: &User, id: RunId) -> Result<RunOptions> {
        self.run_for(user, id, Permission::Read).await?;
        let mut options = store::runs::rows(&self.db, &[id]).await?.pop().ok_or_else(|| no_run(id))?.spec()?.options;
        options.mask();
        Ok(options)
    }

    /// In order.
    pub async fn attempts(&self, user: &User, id: RunId, job: &str) -> Result<Vec<AttemptView>> {
        let node = self.run_plan(user, id).await?.1.require(job).map_err(Error::NotFound)?;
        let attempts = store::attempts::of_run(&self.db, id, node.0..node.0 + 1, false).await?;
        Ok(attempts.into_iter().map(|(_, attempt)| attempt.into()).collect())
    }

    pub async fn jobs(&self, user: &User, id: RunId, offset: u32, most: u32) -> Result<JobPage> {
        let (_, plan) = self.run_plan(user, id).await?;
        let size = plan.size() as u32;
        let nodes = offset.min(size)..offset.saturating_add(most.clamp(1, MOST_JOBS)).min(size);
        let mut stored = store::attempts::of_run(&self.db, id, nodes.clone(), false).await?.into_iter().peekable();
        let view = |node: NodeId| {
            let (mut latest, mut made) = (Attempt::default(), 0);
            while let Some((_, attempt)) = stored.next_if(|(of, _)| *of == node) {
                made += u32::from(attempt.binding.is_some());
                latest = attempt;
            }
            JobView::new(&plan, node, &latest, made)
        };
        Ok(JobPage { next: (nodes.end < size).then_some(nodes.end), jobs: nodes.map(NodeId).map(view).collect() })
    }

    /// The events past number `after`. If there are none and the run has not ended, waits for some.
    pub async fn events(&self, user: &User, id: RunId, after: i32, wait: Duration) -> Result<Vec<EventView>> {
        let has_ended = self.run_for(user, id, Permission::Read).await?.status.is_finished();
        let look = || store::events::after(&self.db, id, after, MOST_EVENTS);
        Ok(self.signals.wait_for(Topic::Changed(id), wait, look, |events| has_ended || !events.is_empty()).await?)
    }

    /// What the run waits for, and what its jobs do, or only `job`.
    pub async fn why(&self, user: &User, id: RunId, job: Option<String>) -> Result<Why> {
        let run = self.run_for(user, id, Permission::Read).await?;
        if let Some(job) = &job {
            self.plan_of(&run).await?.require(job).map_err(Error::NotFound)?;
        }
        if run.status.is_finished() {
            return Ok(Why::default());
        }
        if store::site::has_leader(&self.db).await?
            && let Some(Answer::Why(why)) =
                self.answer_to(store::requests::add(&self.db, Some(id), &Request::Explain { job }).await?).await?
        {
            return Ok(why);
        }
        let wait = WaitReason::NoLeader.because("no scheduler leads at the moment; their logs say why");
        Ok(Why { run: Some(wait), ..Why::default() })
    }
}
