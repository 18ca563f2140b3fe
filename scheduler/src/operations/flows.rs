//! Flows and their jobs as a project defines them: seeing, editing and locking them.

use std::sync::Arc;

use jiff::Timestamp;
use weir_shared::access::{AuditKind, Permission};
use weir_shared::occurrence::{JobEdited, Occurrence, What};
use weir_shared::project::{FlowJob, FlowView, JobDefinition, JobOverride, ProjectView};
use weir_shared::run::{Plan, changed_keys, describe_difference};

use super::projects::hold;
use super::runs::by_size;
use super::versions::NewVersion;
use super::{Error, Operations, Result, User, on_a_thread};
use crate::catalog::Version;
use crate::signals::Topic;
use crate::store;
use crate::store::projects::ProjectRow;
use crate::store::versions::Definition;

impl Operations {
    /// In the live version.
    pub async fn flow_plan(&self, user: &User, project: &str, flow: &str) -> Result<(Arc<Version>, Arc<Plan>)> {
        self.plan_in(&self.project_for(user, project, Permission::Read).await?, flow).await
    }

    pub async fn flow(&self, user: &User, project: &str, flow: &str) -> Result<FlowView> {
        let row = self.project_for(user, project, Permission::Read).await?;
        let (version, plan) = self.plan_in(&row, flow).await?;
        let jobs = by_size(&plan, || plan.nodes().map(|node| FlowJob::new(&plan, node)).collect());
        let lock = row.locked_flows.get(flow).cloned();
        Ok(FlowView { project: row.name, name: flow.into(), version: version.facts.version, lock, jobs })
    }

    /// The upload that the live version is, or was edited from.
    async fn upload_behind(&self, project: &ProjectRow) -> Result<Arc<Version>> {
        let live = self.find_version(project, None).await?;
        Ok(self.catalog.version(&self.db, project.id, live.edit_of.unwrap_or(live.version)).await?)
    }

    pub async fn job_definition(&self, user: &User, project: &str, flow: &str, job: &str) -> Result<JobDefinition> {
        self.definition_in(&self.project_for(user, project, Permission::Read).await?, flow, job).await
    }

    async fn definition_in(&self, project: &ProjectRow, flow: &str, job: &str) -> Result<JobDefinition> {
        let ((version, plan), upload) = (self.plan_in(project, flow).await?, self.upload_behind(project).await?);
        let node = plan.require(job).map_err(Error::NotFound)?;
        let uploaded = &upload.project.nodes[plan.position(node)].properties;
        Ok(JobDefinition::new(&plan, node, version.facts.version, uploaded, &self.site))
    }

    /// Makes a new version, so that runs that exist keep what they have, and a rollback or the next upload undoes it.
    pub async fn override_job(
        &self,
        user: &User,
        project: &str,
        flow: &str,
        job: &str,
        change: &JobOverride,
    ) -> Result<JobDefinition> {
        let mut project = self.project_for(user, project, Permission::Write).await?;
        self.check_may_change_code(user)?;
        let ((version, plan), upload) = (self.plan_in(&project, flow).await?, self.upload_behind(&project).await?);
        let node = plan.require(job).map_err(Error::NotFound)?;
        let (live, uploaded) =
            (&plan.definition(node).properties, &upload.project.nodes[plan.position(node)].properties);
        let properties = change.apply(live, uploaded).map_err(Error::Invalid)?;
        let is_inherited = || {
            plan.project()
                .shared_properties(plan.definition(node))
                .into_iter()
                .chain([&plan.flow().config])
                .any(|layer| layer.get("command").is_some())
        };
        if &*plan.definition(node).job_type == "command"
            && live.get("command").is_some()
            && properties.get("command").is_none()
            && !is_inherited()
        {
            return Err(Error::Invalid(format!("that would leave `{job}` with no `command`")));
        }
        if properties != *live {
            let message = format!("job `{job}` of `{flow}`: {}", describe_difference(live, &properties));
            let keys = changed_keys(live, &properties);
            let (plan, archive, edit_of) = (plan.clone(), version.archive, Some(upload.facts.version));
            let edit = move || {
                let project = plan.project_with(node, properties);
                NewVersion { archive, definition: Definition::encode(&project), project, edit_of, is_paused: false }
            };
            let new = on_a_thread(&self.project_loads, edit).await?;
            let mut transaction = self.db.begin().await?;
            if hold(&mut transaction, &project).await?.live_version != project.live_version {
                return Err(Error::Conflict("the project has just been changed by someone else; try again".into()));
            }
            let edited = JobEdited {
                job: job.into(),
                user: user.name.clone(),
                version: store::versions::next_number(&mut *transaction, project.id).await?,
                earlier_version: version.facts.version,
                keys,
            };
            let (project_id, at, what) = (project.id, Timestamp::now(), What::JobEdited(edited));
            let occurrence = Occurrence { project_id, project: project.name.clone(), flow: flow.into(), at, what };
            store::occurrences::add(&mut *transaction, &[occurrence]).await?;
            let made =
                self.add_version(transaction, user, &project, new, AuditKind::PropertyOverride, &message).await?;
            project.live_version = Some(made.version);
        }
        self.definition_in(&project, flow, job).await
    }

    /// With no `message`, unlocks it.
    pub async fn lock_flow(
        &self,
        user: &User,
        project: &str,
        flow: &str,
        message: Option<&str>,
    ) -> Result<ProjectView> {
        let row = self.project_for(user, project, Permission::Admin).await?;
        if message.is_some() || !row.locked_flows.contains_key(flow) {
            self.plan_in(&row, flow).await?;
        }
        let signed = message.map(|message| format!("{message} ({})", user.name).trim_start().to_owned());
        let mut transaction = self.db.begin().await?;
        store::projects::set_lock(&mut *transaction, row.id, flow, signed.as_deref()).await?;
        let told = message.map_or(format!("unlocked `{flow}`"), |message| format!("locked `{flow}`: {message}"));
        user.audit(&mut transaction, row.id, AuditKind::FlowLock, told).await?;
        transaction.commit().await?;
        self.announce(Topic::Backfills).await;
        self.project_view(user, &row).await
    }
}
