//! Starting runs and steering them. Both are stored as requests, which the leader carries out.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use sqlx::PgConnection;
use uuid::Uuid;
use weir_shared::api::Accepted;
use weir_shared::ids::RunId;
use weir_shared::run::{Command, Concurrency, NeedId, Plan, RunOptions, RunSpec};
use weir_shared::status::Status;

use super::{Delivery, Error, Operations, Result, User};
use crate::catalog::Version;
use crate::engine::{Home, Request, RunFacts, StoredRun};
use crate::store;
use crate::store::runs::{NewRun, RunRow};

/// Work that grows with a flow. For a large one, the other tasks of this thread are first moved out of its way.
pub(super) fn by_size<T>(plan: &Plan, work: impl FnOnce() -> T) -> T {
    if plan.size() < 200 { work() } else { tokio::task::block_in_place(work) }
}

impl Operations {
    pub async fn start(&self, user: &User, project: &str, flow: &str, options: RunOptions) -> Result<Accepted> {
        let (version, plan) = self.live_plan(project, flow).await?;
        let now = Timestamp::now().to_zoned_datetime(self.zone.clone());
        let settle = || {
            let warnings = options.check(&plan)?;
            Ok((
                RunSpec::new(&plan, version.facts.clone(), options, &self.site, &user.name, &now, Uuid::new_v4())?,
                warnings,
            ))
        };
        let (spec, warnings) = by_size(&plan, settle).map_err(Error::Invalid)?;
        let id = self.submit(&plan, &spec, Home::default(), format!("started by {}", user.name)).await?;
        Ok(Accepted { id, warnings })
    }

    pub(super) async fn live_plan(&self, project: &str, flow: &str) -> Result<(Arc<Version>, Arc<Plan>)> {
        let row = self.find_project(project).await?;
        let live =
            row.live_version.ok_or_else(|| Error::NotFound(format!("nothing has been uploaded to `{project}`")))?;
        let version = self.catalog.version(&self.db, row.id, live).await?;
        match version.plan(flow).await {
            Some(plan) => Ok((version, plan)),
            None => Err(Error::NotFound(format!(
                "project `{project}` has no flow `{flow}`; {}",
                version.project.list_flows()
            ))),
        }
    }

    pub(super) async fn submit(&self, plan: &Plan, spec: &RunSpec, home: Home, detail: String) -> Result<RunId> {
        if let Some(worker) = spec.settings.pinned_to
            && !store::workers::is_present(&self.db, worker).await?
        {
            let remedy = "the parameter `useExecutor` names another, or none if it is empty";
            return Err(Error::Invalid(format!(
                "the run is pinned to worker {worker}, which is not in the fleet; {remedy}"
            )));
        }
        let labels = spec.needs.labels(NeedId::HOME);
        if let Some(id) = home.worker.or(spec.settings.pinned_to).filter(|_| !labels.is_empty())
            && let Some(worker) = store::workers::records(&self.db, Some(id)).await?.pop()
            && let Some(label) = labels.difference(&worker.labels).next()
        {
            let tie = if home.worker.is_some() { "has the earlier run's directory" } else { "the run is pinned to" };
            return Err(Error::Invalid(format!("worker {id}, which {tie}, lacks the label `{label}`")));
        }
        let (project_id, flow) = (spec.version.project_id, plan.flow().name.as_str());
        let run = NewRun { flow, spec, jobs: plan.jobs().count() as u32, home, detail, now: Timestamp::now() };
        let concurrency = spec.options.concurrency;
        let id = if concurrency == Concurrency::Ignore && spec.rerun_of.is_none() {
            store::runs::add(&self.db, run).await?
        } else {
            // Under the lock, runs of the flow are stored in the order of their ids, and each sees those before it.
            let mut transaction = self.db.begin().await?;
            store::runs::lock_flow(&mut *transaction, project_id, flow).await?;
            if let Some(earlier) = spec.rerun_of {
                super::rerun::check_not_continued(&mut transaction, earlier).await?;
            }
            if concurrency == Concurrency::Skip
                && let Some(other) = store::runs::an_unfinished_one(&mut *transaction, project_id, flow).await?
            {
                return Err(Error::Conflict(format!(
                    "run {other} of `{flow}` has not ended; wait for it, or choose the concurrency `queue` or `ignore`"
                )));
            }
            let id = store::runs::add(&mut *transaction, run).await?;
            transaction.commit().await?;
            id
        };
        self.wake_leader().await;
        Ok(id)
    }

    pub async fn command(&self, user: &User, run: RunId, command: Command) -> Result<Delivery> {
        let status = self.run(run, Duration::ZERO).await?.status;
        if status.is_finished() {
            let remedy = match command {
                Command::RetryFailed => format!("; `weir rerun {run}` goes on from its failures"),
                Command::MarkDone { job, .. } => {
                    format!("; `weir rerun {run} --done {job} --note TEXT` goes on without that job")
                }
                _ => String::new(),
            };
            return Err(Error::Conflict(format!("run {run} has already ended as {status}{remedy}")));
        }
        if let Some(job) = command.job() {
            self.plan_of(run).await?.require(job).map_err(Error::NotFound)?;
        }
        self.tell_leader(Some(run), &Request::Command { command, user: user.name.clone() }).await
    }

    pub async fn load_run(&self, db: &mut PgConnection, row: &RunRow) -> sqlx::Result<StoredRun> {
        let (version, plan) = self.catalog.plan(&self.db, row.project_id, row.version, &row.flow).await?;
        let progress = row.progress()?;
        let attempts = match progress.status {
            Status::Preparing => Vec::new(),
            _ => store::attempts::of_run(db, row.id(), 0..plan.size() as u32, true).await?,
        };
        let (archive, proxy_users) = (version.archive, row.proxy_users.clone());
        let facts = RunFacts { archive, proxy_users, last_event: row.last_event, home: row.home() };
        Ok(StoredRun { id: row.id(), plan, spec: row.spec()?, progress, attempts, facts })
    }
}
