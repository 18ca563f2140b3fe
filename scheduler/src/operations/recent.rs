//! How projects, flows and jobs have been doing.

use jiff::SignedDuration;
use weir_shared::access::Permission;
use weir_shared::api::{RunFilter, RunView};
use weir_shared::project::ProjectView;

use super::{Operations, Result, User};
use crate::store;
use crate::store::recent::{Glance, JobGlance};

const GLANCES: u32 = 14;
const GOOD_RUNS: u32 = 9;

fn by_place(places: usize, glances: Vec<Glance>) -> Vec<Vec<Glance>> {
    let mut lists = vec![Vec::new(); places];
    glances.into_iter().for_each(|glance| lists[glance.place as usize].push(glance));
    lists
}

impl Glance {
    pub fn duration(&self) -> Option<SignedDuration> {
        Some(self.ended_at?.0.duration_since(self.started_at?.0))
    }
}

/// Of those that succeeded.
pub fn median_duration(glances: impl IntoIterator<Item = Glance>) -> Option<SignedDuration> {
    let good = glances.into_iter().filter(|glance| glance.status().is_success());
    let mut durations: Vec<_> = good.filter_map(|glance| glance.duration()).collect();
    durations.sort();
    durations.get(durations.len() / 2).copied()
}

impl Operations {
    /// The last few runs of each, oldest first.
    pub async fn recent_of_projects(&self, user: &User, projects: &[ProjectView]) -> Result<Vec<Vec<Glance>>> {
        let ids: Vec<i32> = projects.iter().map(|project| project.id).collect();
        ids.iter().try_for_each(|&id| user.require(Permission::Read, id, format_args!("project {id}")))?;
        Ok(by_place(ids.len(), store::recent::of_projects(&self.db, &ids, GLANCES).await?))
    }

    /// The last few runs of each, oldest first.
    pub async fn recent_of_flows(&self, user: &User, project: &str, flows: &[String]) -> Result<Vec<Vec<Glance>>> {
        let project = self.project_for(user, project, Permission::Read).await?;
        Ok(by_place(flows.len(), store::recent::of_flows(&self.db, project.id, flows, GLANCES).await?))
    }

    pub(super) async fn usual_durations(&self, runs: &[&RunView]) -> Result<Vec<Option<SignedDuration>>> {
        let good = by_place(runs.len(), store::recent::good_before(&self.db, runs, GOOD_RUNS).await?);
        Ok(good.into_iter().map(median_duration).collect())
    }

    /// The runs that the filter admits, newest first, each with what `job` did in it if it got that far.
    pub async fn job_history(
        &self,
        user: &User,
        filter: &RunFilter,
        job: &str,
    ) -> Result<Vec<(RunView, Option<JobGlance>)>> {
        let runs = self.runs(user, filter).await?;
        let mut nodes = Vec::new();
        for run in &runs {
            nodes.extend(self.plan_of(run).await?.find(job).map(|node| (run.id, node)));
        }
        let mut glances = store::recent::of_nodes(&self.db, &nodes).await?.into_iter().peekable();
        let with_job = |run: RunView| {
            let glance = glances.next_if(|glance| glance.last.run == run.id.0);
            (run, glance)
        };
        Ok(runs.into_iter().map(with_job).collect())
    }

    /// The first of the live version's flows that has this job.
    pub async fn flow_with_job(&self, user: &User, project: &str, job: &str) -> Result<String> {
        for flow in self.project(user, project).await?.flows {
            if self.flow_plan(user, project, &flow).await?.1.find(job).is_some() {
                return Ok(flow);
            }
        }
        Err(super::Error::NotFound(format!("project `{project}` has no job `{job}`")))
    }
}
