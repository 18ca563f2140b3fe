//! Starting runs. Each is stored with a request, which the leader carries out.

use std::sync::Arc;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use sha2::{Digest, Sha256};
use sqlx::PgConnection;
use uuid::Uuid;
use weir_shared::access::Permission;
use weir_shared::api::Accepted;
use weir_shared::ids::RunId;
use weir_shared::run::{Concurrency, NeedId, Plan, RunOptions, RunSpec};
use weir_shared::schedule::Occupancy;
use weir_shared::status::Status;

use super::{Error, Operations, Result, User};
use crate::catalog::Version;
use crate::engine::{Home, RunFacts, StoredRun};
use crate::store;
use crate::store::projects::ProjectRow;
use crate::store::runs::{ByHand, NewRun, RunRow};

/// Work that grows with a flow. For a large one, the other tasks of this thread are first moved out of its way.
pub fn by_size<T>(plan: &Plan, work: impl FnOnce() -> T) -> T {
    if plan.size() < 200 { work() } else { tokio::task::block_in_place(work) }
}

pub(super) fn check_unlocked(project: &ProjectRow, flow: &str) -> Result<()> {
    project
        .locked_flows
        .get(flow)
        .map_or(Ok(()), |message| Err(Error::Conflict(format!("`{flow}` is locked: {message}"))))
}

/// Gives the run its concurrency, or names the run that makes it skip.
pub(super) fn take_turn(flow: &Occupancy, spec: &mut RunSpec) -> std::result::Result<(), RunId> {
    spec.options.concurrency = flow.turn(spec.options.concurrency, spec.source, spec.is_backlog)?;
    Ok(())
}

pub(super) fn new_run<'a>(plan: &'a Plan, spec: &'a RunSpec, home: Home, detail: String) -> NewRun<'a> {
    NewRun {
        flow: &plan.flow().name,
        spec,
        jobs: plan.jobs().count() as u32,
        home,
        detail,
        now: Timestamp::now(),
        by_hand: None,
    }
}

pub(super) async fn add_run(db: impl sqlx::PgExecutor<'_>, run: NewRun<'_>) -> Result<RunId> {
    store::runs::add(db, run).await.map_err(|error| match error {
        sqlx::Error::RowNotFound => super::projects::deleted(),
        other => other.into(),
    })
}

pub(super) fn live_version(project: &ProjectRow) -> Result<i32> {
    project.live_version.ok_or_else(|| Error::NotFound(format!("nothing has been uploaded to `{}`", project.name)))
}

impl Operations {
    /// For someone who asks for runs with these options, now or later.
    pub(super) async fn project_to_run(
        &self,
        user: &User,
        project: &str,
        options: &mut RunOptions,
        permission: Permission,
    ) -> Result<ProjectRow> {
        let project = self.project_for(user, project, permission).await?;
        self.vet_params(user, project.id, options, &RunOptions::default()).map(|()| project)
    }

    /// A start that repeats an earlier one's idempotency `key` gets that one's run.
    pub async fn start(
        &self,
        user: &User,
        project: &str,
        flow: &str,
        mut options: RunOptions,
        key: Option<&str>,
    ) -> Result<Accepted> {
        let project = self.project_to_run(user, project, &mut options, Permission::Execute).await?;
        let Some(key) = key else { return self.start_anew(user, &project, flow, options, ByHand::default()).await };
        if key.is_empty() || key.len() > 255 {
            return Err(Error::Invalid("an idempotency key must be 1 to 255 bytes long".into()));
        }
        let hash: [u8; 32] = Sha256::digest(serde_json::json!([key, project.id, flow, options]).to_string()).into();
        // The first start may have made its run at any time until now, so whatever stops this one may be that run.
        let refusal = match self.start_anew(user, &project, flow, options, ByHand { request: Some((key, hash)) }).await
        {
            Ok(accepted) => return Ok(accepted),
            Err(refusal) => refusal,
        };
        match store::runs::by_request_key(&self.db, &user.name, key).await? {
            Some((id, asked)) if asked == hash => Ok(Accepted { id, warnings: Vec::new() }),
            Some((id, _)) => Err(Error::Conflict(format!(
                "this idempotency key started run {id}, with another flow or other options"
            ))),
            None => Err(refusal),
        }
    }

    pub(super) async fn start_anew(
        &self,
        user: &User,
        project: &ProjectRow,
        flow: &str,
        options: RunOptions,
        by_hand: ByHand<'_>,
    ) -> Result<Accepted> {
        options.check_no_deadline().map_err(Error::Invalid)?;
        check_unlocked(project, flow)?;
        let (version, plan) = self.plan_in(project, flow).await?;
        let (spec, mut warnings) = self.settle(&version, &plan, options, &user.name, &self.zone)?;
        warnings.extend(self.warn_of_unset_secrets(&version).await?);
        let id = self.submit(&plan, spec, Home::default(), format!("started by {}", user.name), Some(by_hand)).await?;
        Ok(Accepted { id, warnings })
    }

    /// The spec of a first run, with the warnings about its options.
    pub(super) fn settle(
        &self,
        version: &Version,
        plan: &Arc<Plan>,
        options: RunOptions,
        user: &str,
        zone: &TimeZone,
    ) -> Result<(RunSpec, Vec<String>)> {
        let now = Timestamp::now().to_zoned_datetime(zone.clone());
        super::secrets::guard_secrets(version, plan, &options)?;
        let settle = || {
            let warnings = options.check(plan)?;
            Ok((RunSpec::new(plan, version.facts.clone(), options, &self.site, user, &now, Uuid::new_v4())?, warnings))
        };
        by_size(plan, settle).map_err(Error::Invalid)
    }

    /// In the project's live version.
    pub(super) async fn plan_in(&self, project: &ProjectRow, flow: &str) -> Result<(Arc<Version>, Arc<Plan>)> {
        let name = &project.name;
        let version = self.catalog.version(&self.db, project.id, live_version(project)?).await?;
        match version.plan(flow).await {
            Some(plan) => Ok((version, plan)),
            None => {
                Err(Error::NotFound(format!("project `{name}` has no flow `{flow}`; {}", version.project.list_flows())))
            }
        }
    }

    /// Refuses a run that is tied to a worker which cannot serve it, or to a pool that does not exist.
    pub(super) async fn check_worker(&self, spec: &RunSpec, home: &Home) -> Result<()> {
        self.check_pools(spec).await?;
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
        Ok(())
    }

    pub(super) async fn submit(
        &self,
        plan: &Plan,
        mut spec: RunSpec,
        home: Home,
        detail: String,
        by_hand: Option<ByHand<'_>>,
    ) -> Result<RunId> {
        self.check_worker(&spec, &home).await?;
        let id = if spec.options.concurrency == Concurrency::Ignore && spec.rerun_of.is_none() {
            add_run(&self.db, NewRun { by_hand, ..new_run(plan, &spec, home, detail) }).await?
        } else {
            let mut transaction = self.db.begin().await?;
            // Held, so that a cancel either comes first or finds this retry.
            if let Some(backfill) = spec.backfill.filter(|_| by_hand.is_none())
                && !store::backfills::hold(&mut *transaction, backfill).await?
            {
                return Err(Error::Invalid(format!("backfill {backfill} was cancelled")));
            }
            let flow = &plan.flow().name;
            let flows = store::turns::lock(&mut transaction, [(spec.version.project_id, flow.clone())]).await?;
            if let Some(earlier) = spec.rerun_of {
                super::rerun::check_not_continued(&mut transaction, earlier).await?;
            }
            flows.values().try_for_each(|flow| take_turn(flow, &mut spec)).map_err(|other| {
                Error::Conflict(format!(
                    "run {other} of `{flow}` has not ended; wait for it, or choose the concurrency `queue` or `ignore`"
                ))
            })?;
            let id = add_run(&mut *transaction, NewRun { by_hand, ..new_run(plan, &spec, home, detail) }).await?;
            transaction.commit().await?;
            id
        };
        self.wake_leader().await;
        Ok(id)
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
