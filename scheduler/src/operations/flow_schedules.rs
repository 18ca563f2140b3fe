//! For clients that know one schedule for each flow. That is the flow's oldest that will fire again, else its oldest.

use jiff::Timestamp;
use sqlx::PgExecutor;
use weir_shared::access::{AuditKind, Permission};
use weir_shared::ids::ScheduleId;
use weir_shared::run::{RunOptions, SlaRule};
use weir_shared::schedule::{ScheduleDefinition, ScheduleView};

use super::projects::hold;
use super::runs::check_unlocked;
use super::schedules::{check_not_from_trigger, describe, no_schedule, replace};
use super::{Error, Operations, Result, User};
use crate::signals::Topic;
use crate::store;
use crate::store::schedules::{NewSchedule, ScheduleRow};

async fn of_flow(db: impl PgExecutor<'_>, project_id: i32, flow: &str) -> Result<Option<ScheduleRow>> {
    let by_age = store::schedules::list(db, Some(&[project_id]), Some(flow), ScheduleId(0), u32::MAX).await?;
    // A trigger's schedule comes back only if there is no other.
    Ok(by_age.into_iter().min_by_key(|row| (row.is_from_trigger, row.next_due().is_none())))
}

/// Such clients can neither see nor send the rules with a time of day, so those stay.
fn keep_deadlines(rules: &mut Vec<SlaRule>, old: &RunOptions) {
    rules.extend(old.slas.iter().filter(|rule| rule.by.is_some()).cloned());
}

impl Operations {
    async fn flow_schedule_for(
        &self,
        user: &User,
        project: &str,
        flow: &str,
        needed: Permission,
    ) -> Result<Option<ScheduleRow>> {
        let project = self.project_for(user, project, needed).await?;
        Ok(of_flow(&self.db, project.id, flow).await?.filter(|row| !row.is_from_trigger))
    }

    pub async fn flow_schedule(&self, user: &User, project: &str, flow: &str) -> Result<Option<ScheduleView>> {
        let Some(row) = self.flow_schedule_for(user, project, flow, Permission::Read).await? else { return Ok(None) };
        self.schedule_view(row).await.map(Some)
    }

    /// By nested id, for someone who is about to start the flow.
    pub async fn disabled_by_schedule(&self, user: &User, project: &str, flow: &str) -> Result<Vec<String>> {
        let row = self.flow_schedule_for(user, project, flow, Permission::Execute).await?;
        Ok(row.map(|row| row.definition()).transpose()?.unwrap_or_default().options.disabled)
    }

    /// Replaces it and keeps its id, or adds it.
    pub async fn set_flow_schedule(
        &self,
        user: &User,
        project: &str,
        flow: &str,
        mut definition: ScheduleDefinition,
    ) -> Result<ScheduleId> {
        let project = self.project_to_run(user, project, &mut definition.options, Permission::Schedule).await?;
        check_unlocked(&project, flow)?;
        let (timing, _) = self.check_schedule(user, &project, flow, &mut definition).await?;
        let mut transaction = self.db.begin().await?;
        // So that two requests at once do not each add one.
        hold(&mut transaction, &project).await?;
        let held = match of_flow(&mut *transaction, project.id, flow).await? {
            Some(row) if row.is_from_trigger => {
                return Err(Error::Conflict(format!("`{flow}` has a flow trigger, which already schedules it")));
            }
            Some(row) => store::schedules::hold(&mut *transaction, row.id()).await?,
            None => None,
        };
        let (id, deed) = if let Some(row) = held {
            let old = row.definition()?.options;
            definition.options.unmask(&old);
            keep_deadlines(&mut definition.options.slas, &old);
            replace(&mut transaction, &row, &definition, &timing, &user.name).await?;
            (row.id(), "replaced")
        } else {
            let new = NewSchedule {
                definition: &definition,
                owner: &user.name,
                next_due: timing.next_after(Timestamp::now()),
            };
            (store::schedules::add(&mut *transaction, project.id, flow, false, false, new).await?, "added")
        };
        let message = format!("{deed} schedule {id} of `{flow}`: {}", describe(&definition));
        user.audit(&mut transaction, project.id, AuditKind::Schedule, message).await?;
        transaction.commit().await?;
        self.announce(Topic::Schedules).await;
        Ok(id)
    }

    /// Replaces the rules with a duration. The schedule keeps its owner and its next firing.
    pub async fn set_timed_slas(&self, user: &User, id: ScheduleId, mut rules: Vec<SlaRule>) -> Result<()> {
        let row = self.schedule_for(user, id, Permission::Schedule).await?;
        check_not_from_trigger(&row)?;
        let planned = self.plan_in(&row.project_row(), &row.flow).await;
        let (_, plan) = planned.map_err(|error| match error {
            // The schedule is there, but orphaned.
            Error::NotFound(cause) => Error::Conflict(cause),
            other => other,
        })?;
        let mut transaction = self.db.begin().await?;
        let row = store::schedules::hold(&mut *transaction, id).await?.ok_or_else(|| no_schedule(id))?;
        let mut definition = row.definition()?;
        keep_deadlines(&mut rules, &definition.options);
        SlaRule::check_all(&rules, &plan).map_err(Error::Invalid)?;
        let listed = rules.iter().map(SlaRule::to_string).collect::<Vec<_>>().join("; ");
        definition.options.slas = rules;
        let new = NewSchedule { definition: &definition, owner: &row.owner, next_due: row.next_due() };
        store::schedules::replace(&mut *transaction, id, new).await?;
        let message = format!("the rules of schedule {id} of `{}` are now [{listed}]", row.flow);
        user.audit(&mut transaction, row.project_id, AuditKind::Sla, message).await?;
        Ok(transaction.commit().await?)
    }
}
