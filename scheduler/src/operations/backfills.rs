//! Runs of a flow for a range of past dates. They are made a few at a time, so that live runs can go ahead of the rest.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use sqlx::PgExecutor;
use weir_shared::access::{AuditKind, Permission};
use weir_shared::ids::BackfillId;
use weir_shared::keys;
use weir_shared::run::{Command, Concurrency, PRIORITY_PARAM, RunOptions, Source};
use weir_shared::schedule::{BackfillDate, BackfillRequest, BackfillStatus, BackfillView, ScheduleDefinition, moment};
use weir_shared::status::Status;

use super::runs::{by_size, check_unlocked, new_run};
use super::{Error, Operations, Result, User};
use crate::alerts::wording::local_time;
use crate::engine::{Home, Request};
use crate::signals::Topic;
use crate::store;
use crate::store::backfills::{BackfillRow, NewBackfill};

const MOST_DATES: usize = 10_000;
const MOST_PARALLEL: u32 = 100;
const MOST_LISTED: u32 = 100;

fn count(dates: &[BackfillDate]) -> BTreeMap<Status, u32> {
    let mut counts = BTreeMap::new();
    dates.iter().for_each(|date| *counts.entry(date.status).or_default() += 1);
    counts
}

/// Two runs for one date may both write its data.
async fn warn_of_shared_dates(
    db: impl PgExecutor<'_>,
    project_id: i32,
    flow: &str,
    times: &[Timestamp],
    zone: &TimeZone,
) -> Result<Vec<String>> {
    let warn = |(other, count, first)| {
        let first = local_time(first, zone);
        format!(
            "backfill {other} has yet to finish {count} of these dates, from {first} on. Both will run them, perhaps \
                 at the same time"
        )
    };
    Ok(store::backfills::sharing(db, project_id, flow, times).await?.into_iter().map(warn).collect())
}

impl Operations {
    /// The schedule whose times and options a backfill takes, and those options before the request's were added.
    async fn model_of(
        &self,
        project_id: i32,
        flow: &str,
        request: &BackfillRequest,
    ) -> Result<(ScheduleDefinition, RunOptions)> {
        let Some(id) = request.schedule else {
            let (cron, zone) =
                (request.cron.as_deref().unwrap_or("@daily"), request.zone.as_deref().or(self.zone.iana_name()));
            return Ok((
                ScheduleDefinition {
                    cron: Some(cron.into()),
                    zone: zone.map(Into::into),
                    options: request.options.clone(),
                    ..Default::default()
                },
                RunOptions::default(),
            ));
        };
        let row = self.find_schedule(id).await?;
        if (row.project_id, row.flow.as_str()) != (project_id, flow) {
            return Err(Error::Invalid(format!("schedule {id} is not of the flow `{flow}`")));
        }
        let mut rest = request.options.clone();
        let mut definition = row.definition()?;
        let inherited = definition.options.clone();
        let options = &mut definition.options;
        options.params.append(&mut rest.params);
        options.failure_emails = rest.failure_emails.take().or(options.failure_emails.take());
        options.success_emails = rest.success_emails.take().or(options.success_emails.take());
        options.notify_first_failure = rest.notify_first_failure.take().or(options.notify_first_failure);
        if request.cron.is_some() || request.zone.is_some() || rest != RunOptions::default() {
            return Err(Error::Invalid("with `schedule`, only parameters and mail can be changed".into()));
        }
        // Its rules are about tonight's run.
        definition.options.slas.clear();
        Ok((definition, inherited))
    }

    pub async fn start_backfill(
        &self,
        user: &User,
        project: &str,
        flow: &str,
        request: BackfillRequest,
    ) -> Result<BackfillView> {
        let project = self.project_for(user, project, Permission::Execute).await?;
        check_unlocked(&project, flow)?;
        let (version, plan) = self.plan_in(&project, flow).await?;
        let (mut model, inherited) = self.model_of(project.id, flow, &request).await?;
        self.vet_params(user, project.id, &mut model.options, &inherited)?;
        let timing = model.timing().map_err(Error::Invalid)?;
        let first = moment("from", &request.from, &timing.zone, false).map_err(Error::Invalid)?;
        let last = moment("to", &request.to, &timing.zone, true).map_err(Error::Invalid)?;
        let times: Vec<Timestamp> = timing.between(first, last).take(MOST_DATES + 1).collect();
        let parallel = request.parallel.unwrap_or(1);
        let fault = match times.last() {
            None => Some("no date lies between `from` and `to`".into()),
            _ if times.len() > MOST_DATES => Some(format!("a backfill may have at most {MOST_DATES} dates")),
            Some(&last) if last > Timestamp::now() => Some(format!("{last} has not come yet; choose an earlier `to`")),
            _ if !(1..=MOST_PARALLEL).contains(&parallel) => {
                Some(format!("`parallel` must be from 1 to {MOST_PARALLEL}"))
            }
            _ if model.options.time.is_some() => {
                Some("each run takes its logical time from its date, so `time` cannot be set".into())
            }
            _ => model.options.check_no_deadline().err(),
        };
        fault.map_or(Ok(()), |fault| Err(Error::Invalid(fault)))?;

        let mut options = RunOptions { concurrency: Concurrency::Ignore, pipeline_level: None, ..model.options };
        if request.schedule.is_some() && !request.options.params.contains_key(PRIORITY_PARAM) {
            options.params.remove(PRIORITY_PARAM);
        }
        options.params.entry(PRIORITY_PARAM.into()).or_insert("1".into());
        let (spec, mut warnings) = self.settle(&version, &plan, options.clone(), &user.name, &timing.zone)?;
        if !by_size(&plan, || spec.mentions_logical_time(&plan, &self.site)) {
            warnings.push(format!(
                "no property of `{flow}` uses `${{azkaban.flow.start.*}}` or `${{weir.date}}`, so a script that reads the clock \
                 will process today every time. A parameter can give it each date, as `dt=${{weir.date}}` does"
            ));
        }
        warnings.extend(warn_of_shared_dates(&self.db, project.id, flow, &times, &timing.zone).await?);
        let zone = spec.zone.to_string();
        if request.preview {
            let dates: Vec<_> =
                times.into_iter().map(|time| BackfillDate { time, status: Status::Ready, run: None }).collect();
            let (project, flow, status, date_counts) =
                (project.name, flow.into(), BackfillStatus::Preview, count(&dates));
            return Ok(BackfillView {
                id: None,
                project,
                flow,
                status,
                zone,
                parallel,
                obstacle: None,
                date_counts,
                dates,
                warnings,
            });
        }
        let new = NewBackfill {
            project_id: project.id,
            flow,
            options: &options,
            zone: &zone,
            parallel,
            owner: &user.name,
            times: &times,
        };
        let mut transaction = self.db.begin().await?;
        let id = store::backfills::add(&mut *transaction, new).await?;
        let message = format!("started backfill {id} of `{flow}`, from {} to {}", request.from, request.to);
        user.audit(&mut transaction, project.id, AuditKind::Backfill, message).await?;
        transaction.commit().await?;
        self.announce(Topic::Backfills).await;
        Ok(BackfillView { warnings, ..self.backfill_as_changed(user, id).await? })
    }

    async fn backfill_for(&self, user: &User, id: BackfillId, permission: Permission) -> Result<BackfillRow> {
        let row = store::backfills::find(&self.db, id).await?;
        let row = row.ok_or_else(|| Error::NotFound(format!("there is no backfill {id}")))?;
        user.require(permission, row.project_id, format_args!("the project of backfill {id}")).map(|()| row)
    }

    async fn backfill_as_changed(&self, user: &User, id: BackfillId) -> Result<BackfillView> {
        self.backfill_view(self.backfill_for(user, id, Permission::Execute).await?).await
    }

    async fn backfill_view(&self, row: BackfillRow) -> Result<BackfillView> {
        let dates = store::backfills::dates(&self.db, row.id()).await?;
        let (id, date_counts) = (Some(row.id()), count(&dates));
        let (status, parallel) = (BackfillStatus::of(&date_counts, row.is_cancelled), row.parallel as u32);
        let BackfillRow { project, flow, zone, obstacle, .. } = row;
        Ok(BackfillView {
            id,
            project,
            flow,
            status,
            zone,
            parallel,
            obstacle,
            date_counts,
            dates,
            warnings: Vec::new(),
        })
    }

    /// Answers soon after it has ended, or when `wait` is over.
    pub async fn backfill(&self, user: &User, id: BackfillId, wait: Duration) -> Result<BackfillView> {
        let look = || async { self.backfill_view(self.backfill_for(user, id, Permission::Read).await?).await };
        self.signals.wait_for(Topic::Backfills, wait, look, |view| !view.status.is_under_way()).await
    }

    /// The newest, without their dates.
    pub async fn backfills(
        &self,
        user: &User,
        project: Option<&str>,
        before: Option<i32>,
        most: u32,
    ) -> Result<Vec<BackfillView>> {
        let projects = self.scope(user, project).await?;
        let mut views = Vec::new();
        for row in
            store::backfills::newest(&self.db, projects.as_deref(), before.unwrap_or(i32::MAX), most.min(MOST_LISTED))
                .await?
        {
            views.push(BackfillView { dates: Vec::new(), ..self.backfill_view(row).await? });
        }
        Ok(views)
    }

    pub async fn cancel_backfill(&self, user: &User, id: BackfillId) -> Result<BackfillView> {
        let row = self.backfill_for(user, id, Permission::Execute).await?;
        let (project_id, status) = (row.project_id, self.backfill_view(row).await?.status);
        if !status.is_under_way() {
            return Err(Error::Conflict(format!("backfill {id} has already ended as {status}")));
        }
        let mut transaction = self.db.begin().await?;
        store::backfills::set_cancelled(&mut *transaction, id, true).await?;
        let cancel = Request::Command { command: Command::Cancel, user: user.name.clone() };
        for date in
            store::backfills::dates(&mut *transaction, id).await?.iter().filter(|date| !date.status.is_finished())
        {
            store::requests::add(&mut *transaction, date.run, &cancel).await?;
        }
        user.audit(&mut transaction, project_id, AuditKind::Kill, format!("cancelled backfill {id}")).await?;
        transaction.commit().await?;
        self.wake_leader().await;
        self.backfill_as_changed(user, id).await
    }

    /// Every date that has failed or was cancelled runs again, from its start.
    pub async fn retry_backfill(&self, user: &User, id: BackfillId) -> Result<BackfillView> {
        let BackfillRow { project_id, flow, zone, .. } = self.backfill_for(user, id, Permission::Execute).await?;
        self.project_by_id(project_id).await?;
        let mut transaction = self.db.begin().await?;
        let is_cancelled = !store::backfills::hold(&mut *transaction, id).await?;
        let dates = store::backfills::dates(&mut *transaction, id).await?;
        if BackfillStatus::of(&count(&dates), is_cancelled) == BackfillStatus::Cancelling {
            return Err(Error::Conflict(format!("backfill {id} is still being cancelled; retry when it has ended")));
        }
        let failed: Vec<Timestamp> =
            dates.iter().filter(|date| date.status.is_failure()).map(|date| date.time).collect();
        if failed.is_empty() {
            return Err(Error::Conflict(format!("backfill {id} has no date that failed or was cancelled")));
        }
        let zone = keys::zone(&zone).map_err(Error::Invalid)?;
        let warnings = warn_of_shared_dates(&mut *transaction, project_id, &flow, &failed, &zone).await?;
        store::backfills::set_pending(&mut *transaction, id, &failed).await?;
        store::backfills::set_cancelled(&mut *transaction, id, false).await?;
        user.audit(&mut transaction, project_id, AuditKind::Backfill, format!("retried backfill {id}")).await?;
        transaction.commit().await?;
        self.announce(Topic::Backfills).await;
        Ok(BackfillView { warnings, ..self.backfill_as_changed(user, id).await? })
    }

    /// Starts whatever dates can start. Says whether any backfill had dates left.
    pub async fn advance_backfills(&self) -> Result<bool> {
        let active = store::backfills::active(&self.db).await?;
        for row in &active {
            let obstacle = match self.start_dates(row).await {
                Ok(obstacle) => obstacle,
                Err(error @ (Error::Unavailable(_) | Error::Internal(_))) => return Err(error),
                Err(refusal) => Some(refusal.to_string()),
            };
            if obstacle != row.obstacle {
                store::backfills::set_obstacle(&self.db, row.id(), obstacle.as_deref()).await?;
            }
        }
        Ok(!active.is_empty())
    }

    /// Returns what it waits for, if that is not its own runs.
    async fn start_dates(&self, row: &BackfillRow) -> Result<Option<String>> {
        let project = self.project_by_id(row.project_id).await?;
        check_unlocked(&project, &row.flow)?;
        let (version, plan) = self.plan_in(&project, &row.flow).await?;
        let (options, zone) = (row.options()?, keys::zone(&row.zone).map_err(Error::Invalid)?);
        let mut transaction = self.db.begin().await?;
        if !store::backfills::hold(&mut *transaction, row.id()).await? {
            return Ok(None);
        }
        let flows = store::turns::lock(&mut transaction, [(project.id, row.flow.clone())]).await?;
        if let Some(live) = flows.values().find(|flow| flow.is_exclusive).and_then(|flow| flow.live) {
            return Ok(Some(format!("run {live} goes ahead of its remaining dates")));
        }
        let times = store::backfills::take_dates(&mut *transaction, row.id(), row.parallel).await?;
        for &time in &times {
            let (mut spec, _) =
                self.settle(&version, &plan, RunOptions { time: Some(time), ..options.clone() }, &row.owner, &zone)?;
            self.check_worker(&spec, &Home::default()).await?;
            (spec.source, spec.backfill, spec.is_backlog) = (Source::Adhoc, Some(row.id()), true);
            store::runs::add(
                &mut *transaction,
                new_run(&plan, &spec, Home::default(), format!("started by backfill {}", row.id())),
            )
            .await?;
        }
        transaction.commit().await?;
        if !times.is_empty() {
            self.wake_leader().await;
        }
        Ok(None)
    }
}
