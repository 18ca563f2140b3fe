//! What can be seen of runs.

use std::sync::Arc;
use std::time::Duration;

use weir_shared::api::{EventView, JobPage, JobView, RunView, WaitReason, Why};
use weir_shared::ids::{NodeId, RunId};
use weir_shared::run::{Attempt, Plan};

use super::{Error, Operations, Result};
use crate::engine::{Answer, Request};
use crate::signals::Topic;
use crate::store;

const MOST_RUNS: u32 = 1_000;
const MOST_JOBS: u32 = 10_000;
const MOST_EVENTS: u32 = 5_000;

pub(super) fn no_run(id: RunId) -> Error {
    Error::NotFound(format!("there is no run {id}"))
}

impl Operations {
    /// Answers as soon as the run has ended, or when `wait` is over.
    pub async fn run(&self, id: RunId, wait: Duration) -> Result<RunView> {
        let look = || async { store::runs::view(&self.db, id).await?.ok_or_else(|| no_run(id)) };
        self.signals.wait_for(Topic::Ended(id), wait, look, |run| run.status.is_finished()).await
    }

    /// Newest first.
    pub async fn runs(
        &self,
        project: Option<&str>,
        flow: Option<&str>,
        before: Option<RunId>,
        most: u32,
    ) -> Result<Vec<RunView>> {
        let project_id = if let Some(name) = project { Some(self.find_project(name).await?.id) } else { None };
        Ok(store::runs::newest(&self.db, project_id, flow, before.unwrap_or(RunId(i64::MAX)), most.min(MOST_RUNS))
            .await?)
    }

    pub(super) async fn plan_of(&self, id: RunId) -> Result<Arc<Plan>> {
        let (project_id, version, flow) = store::runs::flow_of(&self.db, id).await?.ok_or_else(|| no_run(id))?;
        Ok(self.catalog.plan(&self.db, project_id, version, &flow).await?.1)
    }

    pub async fn jobs(&self, id: RunId, offset: u32, most: u32) -> Result<JobPage> {
        let plan = self.plan_of(id).await?;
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
    pub async fn events(&self, id: RunId, after: i32, wait: Duration) -> Result<Vec<EventView>> {
        let has_ended = self.run(id, Duration::ZERO).await?.status.is_finished();
        let look = || store::events::after(&self.db, id, after, MOST_EVENTS);
        Ok(self.signals.wait_for(Topic::Changed(id), wait, look, |events| has_ended || !events.is_empty()).await?)
    }

    /// What the run waits for, and what its jobs do, or only `job`.
    pub async fn why(&self, id: RunId, job: Option<String>) -> Result<Why> {
        if let Some(job) = &job {
            self.plan_of(id).await?.require(job).map_err(Error::NotFound)?;
        }
        if self.run(id, Duration::ZERO).await?.status.is_finished() {
            return Ok(Why::default());
        }
        if store::site::has_leader(&self.db).await?
            && let Some(Answer::Why(why)) = self.ask_leader(Some(id), &Request::Explain { job }).await?
        {
            return Ok(why);
        }
        let wait = WaitReason::NoLeader.because("no scheduler leads at the moment; their logs say why");
        Ok(Why { run: Some(wait), ..Why::default() })
    }
}
