//! Making and steering schedules.

use std::collections::{BTreeMap, HashMap};

use jiff::{SignedDuration, Timestamp};
use sqlx::PgConnection;
use weir_shared::access::{AuditKind, Permission};
use weir_shared::ids::ScheduleId;
use weir_shared::occurrence::Firing;
use weir_shared::project::{Diagnostic, Project};
use weir_shared::schedule::{ScheduleDefinition, ScheduleView, Selection, Timing};

use super::projects::hold;
use super::runs::check_unlocked;
use super::{Error, Operations, Result, User};
use crate::engine::Home;
use crate::signals::Topic;
use crate::store;
use crate::store::projects::ProjectRow;
use crate::store::schedules::{NewSchedule, ScheduleRow};

const MOST_LISTED: u32 = 1_000;

pub(super) fn no_schedule(id: ScheduleId) -> Error {
    Error::NotFound(format!("there is no schedule {id}"))
}

/// For the audit log.
pub(super) fn describe(definition: &ScheduleDefinition) -> String {
    let ScheduleDefinition { cron, every, at, zone, options, .. } = definition;
    let when = [("cron", cron), ("every", every), ("at", at), ("in", zone)];
    let when = when.into_iter().filter_map(|(word, value)| Some(format!("{word} {}", value.as_ref()?)));
    let slas = (!options.slas.is_empty()).then(|| format!("with {} SLA rules", options.slas.len()));
    when.chain(slas).collect::<Vec<_>>().join(" ")
}

pub(super) fn check_not_from_trigger(row: &ScheduleRow) -> Result<()> {
    let refusal = || {
        format!("schedule {} comes from the `trigger` of `{}`; change that and upload, or pause it", row.id(), row.flow)
    };
    if row.is_from_trigger { Err(Error::Conflict(refusal())) } else { Ok(()) }
}

/// A firing that is due and not yet recorded stays, if the new timing has it too. One that is recorded never returns.
pub(super) async fn replace(
    db: &mut PgConnection,
    row: &ScheduleRow,
    definition: &ScheduleDefinition,
    timing: &Timing,
    owner: &str,
) -> Result<()> {
    let last = store::firings::newest(&mut *db, &[row.id()], None, 1).await?.pop().map(|firing| firing.due_at);
    let unrecorded = row.next_due().and_then(|due| due.checked_sub(SignedDuration::from_secs(1)).ok());
    let from = unrecorded.unwrap_or(Timestamp::MAX).min(Timestamp::now()).max(last.unwrap_or(Timestamp::MIN));
    Ok(store::schedules::replace(db, row.id(), NewSchedule { definition, owner, next_due: timing.next_after(from) })
        .await?)
}

impl Operations {
    /// Refuses a schedule whose runs could not be made.
    pub(super) async fn check_schedule(
        &self,
        user: &User,
        project: &ProjectRow,
        flow: &str,
        definition: &mut ScheduleDefinition,
    ) -> Result<(Timing, Vec<String>)> {
        let timing = definition.settle(&self.zone, Timestamp::now()).map_err(Error::Invalid)?;
        let (version, plan) = self.plan_in(project, flow).await?;
        let (spec, warnings) = self.settle(&version, &plan, definition.options.clone(), &user.name, &timing.zone)?;
        self.check_worker(&spec, &Home::default()).await?;
        Ok((timing, warnings))
    }

    pub async fn create_schedule(
        &self,
        user: &User,
        project: &str,
        flow: &str,
        mut definition: ScheduleDefinition,
        is_paused: bool,
    ) -> Result<ScheduleView> {
        let project = self.project_to_run(user, project, &mut definition.options, Permission::Schedule).await?;
        check_unlocked(&project, flow)?;
        let (timing, warnings) = self.check_schedule(user, &project, flow, &mut definition).await?;
        let new =
            NewSchedule { definition: &definition, owner: &user.name, next_due: timing.next_after(Timestamp::now()) };
        let mut transaction = self.db.begin().await?;
        hold(&mut transaction, &project).await?;
        let id = store::schedules::add(&mut *transaction, project.id, flow, false, is_paused, new).await?;
        let message = format!("added schedule {id} of `{flow}`: {}", describe(&definition));
        user.audit(&mut transaction, project.id, AuditKind::Schedule, message).await?;
        transaction.commit().await?;
        self.announce(Topic::Schedules).await;
        Ok(ScheduleView { warnings, ..self.schedule_view(self.find_schedule(id).await?).await? })
    }

    pub async fn replace_schedule(
        &self,
        user: &User,
        id: ScheduleId,
        mut definition: ScheduleDefinition,
    ) -> Result<ScheduleView> {
        let row = self.schedule_for(user, id, Permission::Schedule).await?;
        check_not_from_trigger(&row)?;
        check_unlocked(&row.project_row(), &row.flow)?;
        let old = row.definition()?;
        definition.options.unmask(&old.options);
        self.vet_params(user, row.project_id, &mut definition.options, &old.options)?;
        // A period is counted from the start, so a new one would move its firings.
        definition.start = definition.start.or(old.start.clone());
        let (timing, warnings) = self.check_schedule(user, &row.project_row(), &row.flow, &mut definition).await?;
        let mut transaction = self.db.begin().await?;
        let row = store::schedules::hold(&mut *transaction, id).await?.ok_or_else(|| no_schedule(id))?;
        replace(&mut transaction, &row, &definition, &timing, &user.name).await?;
        let mut but_for_slas = definition.clone();
        but_for_slas.options.slas.clone_from(&old.options.slas);
        let kind = if but_for_slas == old && definition != old { AuditKind::Sla } else { AuditKind::Schedule };
        let message = format!("replaced schedule {id} of `{}`: {}", row.flow, describe(&definition));
        user.audit(&mut transaction, row.project_id, kind, message).await?;
        transaction.commit().await?;
        self.announce(Topic::Schedules).await;
        Ok(ScheduleView { warnings, ..self.schedule_view(self.find_schedule(id).await?).await? })
    }

    pub async fn remove_schedule(&self, user: &User, id: ScheduleId) -> Result<ScheduleView> {
        let row = self.schedule_for(user, id, Permission::Schedule).await?;
        check_not_from_trigger(&row)?;
        let removed = self.schedule_view(row).await?;
        let mut transaction = self.db.begin().await?;
        store::schedules::remove(&mut *transaction, id).await?;
        let message = format!("removed schedule {id} of `{}`: {}", removed.flow, describe(&removed.definition));
        user.audit(&mut transaction, removed.project_id, AuditKind::Schedule, message).await?;
        transaction.commit().await?;
        Ok(removed)
    }

    /// `all` means all that the user may change. Returns those that it changed, so that they can be changed back.
    pub async fn set_paused(&self, user: &User, selection: Selection, is_paused: bool) -> Result<Vec<ScheduleId>> {
        let projects = match (&selection.ids[..], &selection.project, selection.all) {
            ([_, ..], None, false) | ([], None, true) => user.projects_allowing(Permission::Schedule),
            ([], Some(project), false) => Some(vec![self.project_for(user, project, Permission::Schedule).await?.id]),
            _ => return Err(Error::Invalid("give exactly one of `ids`, `project` and `all`".into())),
        };
        for id in std::collections::BTreeSet::from_iter(selection.ids.iter().copied()) {
            self.schedule_for(user, id, Permission::Schedule).await?;
        }
        let mut transaction = self.db.begin().await?;
        let changed =
            store::schedules::set_paused(&mut *transaction, &selection.ids, projects.as_deref(), is_paused).await?;
        let mut by_project: BTreeMap<i32, Vec<String>> = BTreeMap::new();
        for (id, project_id, flow) in &changed {
            by_project.entry(*project_id).or_default().push(format!("schedule {id} of `{flow}`"));
        }
        for (project_id, schedules) in by_project {
            let message = format!("{} {}", if is_paused { "paused" } else { "resumed" }, schedules.join(", "));
            user.audit(&mut transaction, project_id, AuditKind::Schedule, message).await?;
        }
        transaction.commit().await?;
        Ok(changed.into_iter().map(|(id, ..)| id).collect())
    }

    pub(super) async fn find_schedule(&self, id: ScheduleId) -> Result<ScheduleRow> {
        store::schedules::find(&self.db, id).await?.ok_or_else(|| no_schedule(id))
    }

    pub async fn schedule_for(&self, user: &User, id: ScheduleId, permission: Permission) -> Result<ScheduleRow> {
        let row = self.find_schedule(id).await?;
        user.require(permission, row.project_id, format_args!("the project of schedule {id}")).map(|()| row)
    }

    pub async fn schedule(&self, user: &User, id: ScheduleId) -> Result<ScheduleView> {
        self.schedule_view(self.schedule_for(user, id, Permission::Read).await?).await
    }

    pub async fn schedules(
        &self,
        user: &User,
        project: Option<&str>,
        flow: Option<&str>,
        after: ScheduleId,
        most: Option<u32>,
    ) -> Result<Vec<ScheduleView>> {
        let projects = self.scope(user, project).await?;
        let most = most.unwrap_or(MOST_LISTED).min(MOST_LISTED);
        self.schedule_views(store::schedules::list(&self.db, projects.as_deref(), flow, after, most).await?).await
    }

    pub(super) async fn schedule_view(&self, row: ScheduleRow) -> Result<ScheduleView> {
        let id = row.id();
        self.schedule_views(vec![row]).await?.pop().ok_or_else(|| no_schedule(id))
    }

    async fn schedule_views(&self, rows: Vec<ScheduleRow>) -> Result<Vec<ScheduleView>> {
        let ids: Vec<ScheduleId> = rows.iter().map(ScheduleRow::id).collect();
        let last = store::firings::newest(&self.db, &ids, None, 1).await?.into_iter();
        let mut last: HashMap<ScheduleId, Firing> = last.map(|firing| (firing.schedule, firing)).collect();
        let view = |row: ScheduleRow| {
            let mut definition = row.definition()?;
            definition.options.mask();
            Ok(ScheduleView {
                id: row.id(),
                project_id: row.project_id,
                definition,
                is_from_trigger: row.is_from_trigger,
                is_paused: row.is_paused,
                is_locked: check_unlocked(&row.project_row(), &row.flow).is_err(),
                is_orphaned: row.is_orphaned,
                next_due: row.next_due(),
                last_firing: last.remove(&row.id()),
                warnings: Vec::new(),
                project: row.project,
                flow: row.flow,
                owner: row.owner,
            })
        };
        rows.into_iter().map(view).collect()
    }

    /// Newest first.
    pub async fn firings(
        &self,
        user: &User,
        id: ScheduleId,
        before: Option<Timestamp>,
        most: u32,
    ) -> Result<Vec<Firing>> {
        self.schedule_for(user, id, Permission::Read).await?;
        Ok(store::firings::newest(&self.db, &[id], before, most.min(MOST_LISTED)).await?)
    }

    /// Brings a project's schedules into line with a version that is being uploaded, and says what that changes.
    pub(super) async fn follow_upload(
        &self,
        db: &mut PgConnection,
        user: &User,
        row: &ProjectRow,
        project: &Project,
        is_paused: bool,
    ) -> Result<Vec<Diagnostic>> {
        let mut notes = Vec::new();
        let mut note = |message: String, help: &str| notes.push(Diagnostic::of(&row.name, message, help));
        let mut wanted: HashMap<&str, ScheduleDefinition> = HashMap::new();
        for (flow, trigger) in
            project.runnable.iter().filter_map(|(name, &flow)| Some((name, project.flows[flow].trigger.as_ref()?)))
        {
            if trigger.dependencies.is_empty() {
                wanted.insert(flow, ScheduleDefinition { cron: Some(trigger.schedule.clone()), ..Default::default() });
            } else {
                note(
                    format!(
                        "the `trigger` of `{flow}` will not fire, because Weir cannot wait for `triggerDependencies`"
                    ),
                    "wait in a first job, and remove them",
                );
            }
        }
        let now = Timestamp::now();
        for listed in store::schedules::list(&mut *db, Some(&[row.id]), None, ScheduleId(0), u32::MAX).await? {
            let (id, flow) = (listed.id(), &listed.flow);
            if !listed.is_from_trigger {
                if !project.runnable.contains_key(flow) {
                    note(
                        format!("schedule {id} is orphaned, because the project no longer has the flow `{flow}`"),
                        "bring the flow back, or remove the schedule",
                    );
                }
            } else if let Some(mut definition) = wanted.remove(flow.as_str()) {
                let held = store::schedules::hold(&mut *db, id).await?.ok_or_else(|| no_schedule(id))?;
                (definition.zone, definition.start) = (self.zone.iana_name().map(Into::into), held.definition()?.start);
                replace(db, &held, &definition, &definition.timing().map_err(Error::Invalid)?, &user.name).await?;
            } else {
                store::schedules::remove(&mut *db, id).await?;
                user.audit(
                    db,
                    row.id,
                    AuditKind::Schedule,
                    format!("removed schedule {id} with the `trigger` of `{flow}`"),
                )
                .await?;
                note(
                    format!("schedule {id} is removed, because `{flow}` no longer has a `trigger` that fires"),
                    "if it should go on, add a schedule",
                );
            }
        }
        for flow in project.runnable.keys() {
            let Some(mut definition) = wanted.remove(flow.as_str()) else { continue };
            match definition.settle(&self.zone, now) {
                Ok(timing) => {
                    let new =
                        NewSchedule { definition: &definition, owner: &user.name, next_due: timing.next_after(now) };
                    let id = store::schedules::add(&mut *db, row.id, flow, true, is_paused, new).await?;
                    let message =
                        format!("added schedule {id} from the `trigger` of `{flow}`: {}", describe(&definition));
                    user.audit(db, row.id, AuditKind::Schedule, message).await?;
                }
                Err(cause) => {
                    note(format!("the `trigger` of `{flow}` makes no schedule: {cause}"), "change its expression")
                }
            }
        }
        Ok(notes)
    }
}
