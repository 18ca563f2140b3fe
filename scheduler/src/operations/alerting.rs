//! Works out the mail, webhooks and callbacks that a stretch of the feed calls for.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use jiff::{SignedDuration, ZonedDateTime};
use sqlx::Result;
use uuid::Uuid;
use weir_shared::alert::{Alert, AlertKind, AlertRun, FailedJob};
use weir_shared::feed::{Change, RunChange};
use weir_shared::ids::{NodeId, RunId};
use weir_shared::job::Secrets;
use weir_shared::keys;
use weir_shared::run::{self, MailList, Plan, Progress, Run, RunOptions, RunSpec};
use weir_shared::schedule::ScheduleDefinition;

use super::Operations;
use super::callbacks::attempt_event;
use super::runs::by_size;
use crate::alerts::{Payload, wording};
use crate::store;
use crate::store::deliveries::NewDelivery;
use crate::store::feed::Entry;
use crate::store::webhooks::WebhookRow;

const MOST_FAILED_JOBS: usize = 5;
const RECENT_HOURS: i64 = 72;
const LONGEST_ADDRESS: usize = 254;
const LONGEST_LINE: usize = 1_000;
const LONGEST_MESSAGE: usize = 10_000;

pub(super) struct KnownRun {
    pub id: RunId,
    pub plan: Arc<Plan>,
    pub spec: RunSpec,
    progress: Progress,
}

/// A change that makes an alert, and what is known of it.
struct Occasion<'a> {
    entry: &'a Entry,
    kind: AlertKind,
    project_id: i32,
    project: &'a str,
    flow: &'a str,
    run: Option<&'a KnownRun>,
    /// The schedule that it is about, unless that made the run.
    schedule: Option<ScheduleDefinition>,
    /// The logical time.
    time: ZonedDateTime,
}

/// What cannot be read now never will be, and must not hold up the alerts behind it.
pub(super) fn unless_unreadable<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(cause @ (sqlx::Error::Decode(_) | sqlx::Error::RowNotFound)) => {
            tracing::error!("some alerts are left out, because what they are about cannot be read: {cause}");
            Ok(None)
        }
        other => other.map(Some),
    }
}

impl Operations {
    pub async fn deliveries_for(&self, source: Uuid, entries: &[Entry]) -> anyhow::Result<Vec<NewDelivery>> {
        let runs = self.runs_in(entries).await?;
        let mut deliveries = Vec::new();
        for run in runs.values() {
            deliveries.extend(self.callbacks(run, entries).await?);
        }
        // Each alert follows from one entry alone, so it is the same wherever a stretch that is read again ends.
        let (mut occasions, mut causes) = (Vec::new(), HashSet::new());
        for entry in entries.iter().filter(|entry| causes.insert(wording::cause(&entry.change, entry.position))) {
            occasions.extend(self.occasion(entry, &runs).await?);
        }
        let webhooks = if occasions.is_empty() { Vec::new() } else { store::webhooks::rows(&self.db, None).await? };
        for occasion in &occasions {
            let told = self.tell(occasion, source, &webhooks).await;
            deliveries.extend(unless_unreadable(told)?.into_iter().flatten());
        }
        Ok(deliveries)
    }

    async fn runs_in(&self, entries: &[Entry]) -> Result<BTreeMap<RunId, KnownRun>> {
        let matter =
            entries.iter().filter(|entry| attempt_event(entry).is_some() || wording::kind(&entry.change).is_some());
        let ids = Vec::from_iter(matter.filter_map(|entry| entry.change.run()).collect::<BTreeSet<_>>());
        let mut runs = BTreeMap::new();
        for row in store::runs::rows(&self.db, &ids).await? {
            let read = async {
                let (_, plan) = self.catalog.plan(&self.db, row.project_id, row.version, &row.flow).await?;
                Ok((row.id(), KnownRun { id: row.id(), plan, spec: row.spec()?, progress: row.progress()? }))
            };
            runs.extend(unless_unreadable(read.await)?);
        }
        Ok(runs)
    }

    /// The run with no more of its attempts than `nodes` need for their properties, and which of those a worker had.
    pub(super) async fn recall(&self, run: &KnownRun, nodes: &[NodeId]) -> Result<(Run, HashSet<(NodeId, u32)>)> {
        let plan = &run.plan;
        let steps: BTreeSet<NodeId> = nodes.iter().flat_map(|&node| plan.containers(node).chain([node])).collect();
        let needed = steps.iter().flat_map(|&step| plan.parents(step)).chain(nodes).copied().collect();
        let attempts = store::attempts::of_nodes(&self.db, run.id, &needed).await?;
        let bound = attempts.iter().filter(|(_, attempt)| attempt.binding.is_some());
        let bound = bound.map(|(node, attempt)| (*node, attempt.number)).collect();
        let (spec, progress) = (run.spec.clone(), run.progress.clone());
        Ok((by_size(plan, || Run::restore(run.id, plan.clone(), spec, self.site.clone(), progress, attempts)), bound))
    }

    async fn occasion<'a>(
        &self,
        entry: &'a Entry,
        runs: &'a BTreeMap<RunId, KnownRun>,
    ) -> Result<Option<Occasion<'a>>> {
        let (Some(kind), Some((project, flow)), Some(project_id)) =
            (wording::kind(&entry.change), entry.change.project_and_flow(), entry.project_id)
        else {
            return Ok(None);
        };
        let run = entry.change.run().and_then(|id| runs.get(&id));
        let (schedule, time) = match &entry.change {
            Change::Firing { firing, .. } => (Some(firing.schedule), firing.due_at),
            Change::Sla { missed, .. } => (missed.schedule, missed.time),
            Change::Run(change) => (None, change.logical_time),
            Change::Project { .. } | Change::Worker(_) => (None, entry.at),
        };
        // For a schedule that is gone or cannot be read, the flow's list is told.
        let schedule = match schedule.filter(|&id| run.is_none_or(|run| run.spec.schedule != Some(id))) {
            Some(id) => store::schedules::find(&self.db, id).await?.and_then(|row| row.definition().ok()),
            None => None,
        };
        let zone = schedule.as_ref().and_then(|schedule| keys::zone(schedule.zone.as_deref()?).ok());
        let time = match run {
            Some(run) => run.spec.logical_time(),
            None => time.to_zoned_datetime(zone.unwrap_or_else(|| self.zone.clone())),
        };
        let occasion = Occasion { entry, kind, project_id, project, flow, run, schedule, time };
        let is_other_note =
            kind == AlertKind::Edit && matches!(entry.change, Change::Run(_)) && occasion.live_edit().is_none();
        Ok((!is_other_note).then_some(occasion))
    }

    async fn tell(&self, occasion: &Occasion<'_>, source: Uuid, webhooks: &[WebhookRow]) -> Result<Vec<NewDelivery>> {
        let Occasion { entry, project_id, kind, .. } = *occasion;
        let everyone = self.mail_list(occasion).await?;
        let webhooks: Vec<_> = webhooks.iter().filter(|webhook| webhook.hears(project_id, kind)).collect();
        if everyone.is_empty() && webhooks.is_empty() {
            return Ok(Vec::new());
        }
        let alert = self.alert(occasion, source).await?;
        let (cause, run) = (wording::cause(&entry.change, entry.position), entry.change.run());
        let delivery = |recipient: String, endpoint: String, series, payload| NewDelivery {
            key: format!("{cause} by {endpoint} to {recipient}"),
            project_id,
            run,
            recipient,
            subject: alert.title.clone(),
            endpoint,
            series,
            payload,
        };
        let mails = everyone.iter().map(|to| {
            let payload = Payload::Mail { to: to.clone(), everyone: everyone.clone(), alert: alert.clone() };
            delivery(to.clone(), "mail".into(), None, payload)
        });
        let posts = webhooks.into_iter().map(|webhook| {
            let payload = Payload::Webhook { id: webhook.id, alert: alert.clone() };
            delivery(
                webhook.origin.clone(),
                format!("webhook {}", webhook.id),
                run.map(|run| format!("run {run}")),
                payload,
            )
        });
        Ok(mails.chain(posts).collect())
    }

    async fn mail_list(&self, occasion: &Occasion<'_>) -> Result<Vec<String>> {
        let no_options = RunOptions::default();
        let of_schedule = occasion.schedule.as_ref().map(|schedule| &schedule.options);
        let options = of_schedule.or(occasion.run.map(|run| &run.spec.options)).unwrap_or(&no_options);
        let list = match occasion.kind {
            AlertKind::FirstFailure if options.notify_first_failure == Some(false) => return Ok(Vec::new()),
            AlertKind::Success => MailList::Success,
            AlertKind::Edit => MailList::Edits,
            _ => MailList::Failure,
        };
        let plan = match (occasion.run, &occasion.entry.change) {
            (Some(run), _) => Some(run.plan.clone()),
            // So that an edit cannot choose who hears of it.
            (None, Change::Project { edited, .. }) => Some(self.plan_at(occasion, edited.earlier_version).await?),
            (None, _) => self.last_plan(occasion).await?,
        };
        let written = match (&occasion.entry.change, &plan) {
            (Change::Sla { missed, .. }, _) if !missed.emails.is_empty() => &missed.emails,
            (_, Some(plan)) => list.written(plan, options),
            (_, None) => &[],
        };
        let run = occasion.run.map(|run| (run.id, &run.spec));
        let resolved =
            plan.as_ref().map(|plan| run::recipients(written, plan, options, run, &self.site, &occasion.time));
        Ok(resolved
            .as_deref()
            .unwrap_or(written)
            .iter()
            .map(|address| wording::clip(address, LONGEST_ADDRESS))
            .collect())
    }

    /// From the live version, or else the newest that has the flow, so that its owners hear when it has been dropped.
    async fn last_plan(&self, occasion: &Occasion<'_>) -> Result<Option<Arc<Plan>>> {
        match store::versions::live_or_newest_with(&self.db, occasion.project_id, occasion.flow).await? {
            Some(version) => self.plan_at(occasion, version).await.map(Some),
            None => Ok(None),
        }
    }

    async fn plan_at(&self, occasion: &Occasion<'_>, version: i32) -> Result<Arc<Plan>> {
        Ok(self.catalog.plan(&self.db, occasion.project_id, version, occasion.flow).await?.1)
    }

    async fn alert(&self, occasion: &Occasion<'_>, source: Uuid) -> Result<Alert> {
        let Occasion { entry, kind, project, flow, .. } = *occasion;
        let (failed_jobs, secrets) = match occasion.run {
            Some(run) if !matches!(kind, AlertKind::Success | AlertKind::Edit) => self.failed_jobs(run).await?,
            _ => Default::default(),
        };
        let (mut lines, secrets) =
            if kind == AlertKind::Edit { self.edit(occasion).await? } else { (occasion.lines(), secrets) };
        if kind == AlertKind::Failure {
            let since = entry.at - SignedDuration::from_hours(RECENT_HOURS);
            let (ended, failed) = store::runs::ended_since(&self.db, occasion.project_id, flow, since).await?;
            lines.push(format!(
                "Of the flow's runs in the last {RECENT_HOURS} hours, {failed} of {ended} did not succeed."
            ));
        }
        let lines: Vec<_> = lines.iter().map(|line| wording::clip(&secrets.conceal(line), LONGEST_LINE)).collect();
        let link = match entry.change.run() {
            Some(run) => wording::link(&self.courier.url, "executor", &[("execid", &run.to_string())]),
            None => wording::link(&self.courier.url, "manager", &[("project", project), ("flow", flow)]),
        };
        Ok(Alert {
            id: format!("{}-{}", source.simple(), entry.position),
            kind,
            at: entry.at,
            title: wording::title(&entry.change, self.site.properties.value("azkaban.name").unwrap_or("weir")),
            message: wording::clip(&lines.join("\n"), LONGEST_MESSAGE),
            project: project.into(),
            flow: flow.into(),
            logical_time: occasion.time.timestamp(),
            zone: occasion.time.time_zone().iana_name().unwrap_or("UTC").into(),
            run: occasion.summary(),
            failed_jobs,
            link,
        })
    }

    /// Who edited which job, and the difference. The secrets are those from before the edit and after it.
    async fn edit(&self, occasion: &Occasion<'_>) -> Result<(Vec<String>, Secrets)> {
        let learn = |secrets: &mut Secrets, plan: &Plan, node| {
            run::learn_written_secrets(secrets, plan, &self.site, node, &occasion.time);
        };
        let find = |plan: &Plan, job: &str| plan.find(job).ok_or(sqlx::Error::RowNotFound);
        let (job, note, changes, secrets) = match (&occasion.entry.change, occasion.run, occasion.live_edit()) {
            (Change::Project { edited, .. }, ..) => {
                let before = self.plan_at(occasion, edited.earlier_version).await?;
                let after = self.plan_at(occasion, edited.version).await?;
                // An edit leaves the shape of the flow as it is.
                let (node, mut secrets) = (find(&before, &edited.job)?, Secrets::default());
                let [old, new] = [&before, &after].map(|plan| {
                    learn(&mut secrets, plan, node);
                    &plan.definition(node).properties
                });
                let changes = edited.keys.iter().map(|key| wording::difference(key, old.value(key), new.value(key)));
                (edited.job.as_str(), edited.describe(), changes.collect(), secrets)
            }
            (_, Some(run), Some((job, note, changes))) => {
                let node = find(&run.plan, job)?;
                let mut secrets = self.recall(run, &[node]).await?.0.secrets([node]);
                learn(&mut secrets, &run.plan, node);
                (job, note.into(), changes, secrets)
            }
            _ => return Ok(Default::default()),
        };
        Ok(([vec![format!("In job '{job}', {note}.")], changes].concat(), secrets))
    }

    async fn failed_jobs(&self, run: &KnownRun) -> Result<(Vec<FailedJob>, Secrets)> {
        let mut failed = store::attempts::failed(&self.db, run.id, MOST_FAILED_JOBS).await?;
        failed.retain(|(node, ..)| !run.plan.is_flow(*node));
        let nodes: Vec<NodeId> = failed.iter().map(|(node, ..)| *node).collect();
        let secrets = self.recall(run, &nodes).await?.0.secrets(nodes);
        let jobs = failed.into_iter().map(|(node, attempt, log)| {
            let id = run.plan.id(node);
            FailedJob {
                link: wording::link(&self.courier.url, "executor", &[("execid", &run.id.to_string()), ("job", &id)]),
                id,
                status: attempt.status,
                attempt: attempt.number,
                reason: attempt.reason.map(|reason| wording::clip(&secrets.conceal(&reason), LONGEST_LINE)),
                log: log.map(|log| secrets.conceal(&wording::last_lines(&log))).unwrap_or_default(),
            }
        });
        Ok((jobs.collect(), secrets))
    }
}

impl Occasion<'_> {
    /// If a job of a live run was edited: the job, the note that says by whom, and the difference.
    fn live_edit(&self) -> Option<(&str, &str, Vec<String>)> {
        let Change::Run(RunChange { job: Some(job), detail: Some(note), .. }) = &self.entry.change else { return None };
        let changes = run::edit_of(&self.run?.plan, &self.run?.spec, job, note)?;
        Some((job, note, changes.into_iter().map(|(key, old, new)| wording::difference(key, old, Some(new))).collect()))
    }

    fn lines(&self) -> Vec<String> {
        match &self.entry.change {
            Change::Run(change) => {
                let going_on = self.run.filter(|_| self.kind == AlertKind::FirstFailure);
                let follows = going_on.map(|run| wording::what_follows(run.spec.settings.on_failure).into());
                change.detail.iter().cloned().chain(follows).collect()
            }
            Change::Firing { firing, .. } => vec![wording::no_run(firing, self.time.time_zone())],
            Change::Sla { missed, .. } => vec![format!("An SLA was missed: {}.", missed.description)],
            Change::Project { .. } | Change::Worker(_) => Vec::new(),
        }
    }

    /// The run as it was at this change, although it may have gone on since.
    fn summary(&self) -> Option<AlertRun> {
        let KnownRun { id, progress, .. } = self.run?;
        let status = match &self.entry.change {
            Change::Run(RunChange { job: None, status: Some(status), .. }) => *status,
            _ => progress.status,
        };
        let ended_at = progress.ended_at.filter(|_| status.is_finished());
        Some(AlertRun { id: *id, status, started_at: progress.started_at, ended_at })
    }
}
