//! Finding things in the ways that Azkaban's clients ask for them.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::tz::TimeZone;
use weir_shared::access::{Grant, Permission};
use weir_shared::api::WorkerState;
use weir_shared::ids::WorkerId;
use weir_shared::project::{ProjectFilter, ProjectView};
use weir_shared::run::Plan;

use super::access::no_project;
use super::{Operations, Result, User};
use crate::store;
use crate::store::projects::ProjectRow;

impl Operations {
    pub fn zone(&self) -> &TimeZone {
        &self.zone
    }

    pub fn zone_name(&self) -> &str {
        self.zone.iana_name().unwrap_or("UTC")
    }

    pub fn is_solo(&self) -> bool {
        self.is_solo
    }

    /// For health checks, which do not log in.
    pub async fn worker_states(&self) -> Result<Vec<(WorkerId, WorkerState)>> {
        Ok(store::workers::records(&self.db, None).await?.into_iter().map(|worker| (worker.id, worker.state)).collect())
    }

    /// For any user. That a name is taken is no secret, since creating a project tells it too.
    pub async fn project_id(&self, _: &User, name: &str) -> Result<i32> {
        Ok(store::projects::find(&self.db, name).await?.ok_or_else(|| no_project(name))?.id)
    }

    pub async fn project_with_id(&self, user: &User, id: i32, permission: Permission) -> Result<ProjectRow> {
        let project = self.project_by_id(id).await?;
        user.require(permission, id, format_args!("project {id}")).map(|()| project)
    }

    /// All that the user may read.
    pub async fn projects_with_grants(&self, user: &User) -> Result<Vec<(ProjectView, Vec<Grant>)>> {
        let projects = self.projects(user, &ProjectFilter::default()).await?;
        let ids: Vec<i32> = projects.iter().map(|project| project.id).collect();
        let mut grants: HashMap<i32, Vec<Grant>> = HashMap::new();
        for (id, grant) in store::grants::of_projects(&self.db, &ids).await? {
            grants.entry(id).or_default().push(grant);
        }
        let with_grants = |project: ProjectView| {
            let grants = grants.remove(&project.id).unwrap_or_default();
            (project, grants)
        };
        Ok(projects.into_iter().map(with_grants).collect())
    }

    /// In the live version, for someone who is to use the flow as `permission` allows.
    pub async fn plan_for(&self, user: &User, project: &str, flow: &str, permission: Permission) -> Result<Arc<Plan>> {
        Ok(self.plan_in(&self.project_for(user, project, permission).await?, flow).await?.1)
    }
}
