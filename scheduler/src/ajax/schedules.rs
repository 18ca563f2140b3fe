//! Schedules and their SLA rules. Azkaban has one schedule for each flow, and the operations choose which that is.

use axum::response::Response;
use jiff::Timestamp;
use serde_json::{Value, json};
use weir_shared::access::Permission;
use weir_shared::ids::ScheduleId;
use weir_shared::schedule::{CatchUp, ScheduleDefinition, ScheduleView};

use super::call::{Call, Reword};
use super::runs::allowed_options;
use super::wire::millis;
use super::{options, sla, timing};
use crate::operations::{Error, Result};

/// `project_id` wins over `projectName`, so that the project that is checked is the one that is scheduled.
async fn set(
    call: &Call,
    project_id: Option<i32>,
    timing: impl FnOnce() -> Result<ScheduleDefinition>,
) -> Result<Response> {
    let (operations, user, flow) = (&call.operations, &call.user, call.params.required("flow")?);
    let (asked, found) = match project_id {
        Some(id) => (id.to_string(), operations.project_with_id(user, id, Permission::Schedule).await),
        None => {
            let name = call.params.required("projectName")?;
            (name.into(), operations.project_for(user, name, Permission::Schedule).await)
        }
    };
    let found = found.if_missing(|| format!("Project {asked} does not exist"));
    let project = found.if_forbidden(|| format!("Permission denied. Cannot execute {flow}"))?;
    let name = &project.name;
    if project.locked_flows.contains_key(flow) {
        return Err(Error::Conflict(format!("Flow {flow} in project {name} is locked.")));
    }
    let definition = ScheduleDefinition { options: allowed_options(call)?, ..timing()? };
    let set = operations.set_flow_schedule(user, name, flow, definition).await;
    let id = set.if_missing(|| format!("Flow {flow} cannot be found in project {name}"))?;
    call.answer(json!({"status": "success", "scheduleId": id, "message": format!("{name}.{flow} scheduled.")}))
}

pub async fn set_cron(call: &Call) -> Result<Response> {
    set(call, None, || timing::read_cron(&call.params, Timestamp::now())).await
}

pub async fn set_period(call: &Call) -> Result<Response> {
    let project_id = call.params.optional_number("projectId")?;
    set(call, project_id, || timing::read_period(&call.params, call.operations.zone(), Timestamp::now())).await
}

pub async fn remove(call: &Call) -> Result<Response> {
    let id = ScheduleId(call.params.number("scheduleId")?);
    let removed = call.operations.remove_schedule(&call.user, id).await;
    let removed = removed.if_missing(|| format!("Schedule with ID {id} does not exist"));
    let flow = removed.if_forbidden(|| format!("Permission denied. Cannot remove schedule with id {id}"))?.flow;
    call.answer(json!({"status": "success", "message": format!("flow {flow} removed from Schedules.")}))
}

pub async fn of_flow(call: &Call) -> Result<Response> {
    let (id, flow) = (call.params.number("projectId")?, call.params.required("flowId")?);
    let project = match call.operations.project_with_id(&call.user, id, Permission::Read).await {
        Err(Error::NotFound(_) | Error::Forbidden(..)) => return call.done(),
        found => found?,
    };
    let Some(schedule) = call.operations.flow_schedule(&call.user, &project.name, flow).await? else {
        return call.done();
    };
    let on_the_clock = |at: Option<Timestamp>| {
        at.map_or("-".into(), |at| call.operations.zone().to_datetime(at).strftime("%Y-%m-%d %H:%M:%S").to_string())
    };
    let definition = &schedule.definition;
    call.answer(json!({"schedule": {
        "scheduleId": schedule.id.to_string(),
        "submitUser": schedule.owner,
        "firstSchedTime": on_the_clock(timing::first_time(definition)),
        "nextExecTime": on_the_clock(schedule.next_due),
        "period": timing::period_in_words(definition),
        "cronExpression": definition.cron,
        "backExecuteOnce": definition.catch_up != CatchUp::None,
        "executionOptions": options::of_schedule(&definition.options),
    }}))
}

/// Without those of triggers, which Azkaban keeps apart and which cannot be removed.
pub async fn list(call: &Call) -> Result<Response> {
    let item = |schedule: ScheduleView| {
        json!({
            "scheduleId": schedule.id,
            "projectname": schedule.project,
            "flowname": schedule.flow,
            "time": millis(timing::first_time(&schedule.definition)),
            "cron": schedule.definition.cron,
            "period": timing::period_millis(&schedule.definition),
            "history": false,
        })
    };
    let (mut items, mut after): (Vec<Value>, _) = (Vec::new(), ScheduleId(0));
    loop {
        let page = call.operations.schedules(&call.user, None, None, after, None).await?;
        let Some(last) = page.last() else { break };
        after = last.id;
        items.extend(page.into_iter().filter(|schedule| !schedule.is_from_trigger).map(item));
    }
    if items.is_empty() { call.done() } else { call.answer(json!({"items": items})) }
}

fn reword<T>(call: &Call, id: ScheduleId, needed: Permission, outcome: Result<T>) -> Result<T> {
    let outcome = outcome.if_missing(|| format!("Error loading schedule. Schedule {id} doesn't exist"));
    outcome.if_forbidden(|| call.lacks(needed, &format!("the project of schedule {id}")))
}

/// A blank `settings[0]` clears the rules.
pub async fn set_slas(call: &Call) -> Result<Response> {
    let id = ScheduleId(call.params.number("scheduleId")?);
    if call.params.group("settings").next().is_none() {
        return Err(Error::Invalid(
            "No SLA rules were given. To remove all of them, send an empty settings[0].".into(),
        ));
    }
    let set = call.operations.set_timed_slas(&call.user, id, sla::read(&call.params, "settings")?).await;
    reword(call, id, Permission::Schedule, set)?;
    call.done()
}

pub async fn slas(call: &Call) -> Result<Response> {
    let id = ScheduleId(call.params.number("scheduleId")?);
    let schedule = reword(call, id, Permission::Read, call.operations.schedule(&call.user, id).await)?;
    let (_, plan) = call.operations.flow_plan(&call.user, &schedule.project, &schedule.flow).await?;
    let options = &schedule.definition.options;
    let mut info = json!({"allJobNames": plan.jobs().map(|job| plan.id(job)).collect::<Vec<_>>()});
    let settings = sla::settings(&options.slas);
    let on_failure = options.failure_emails.as_ref().unwrap_or(&plan.flow().emails.failure);
    if !settings.is_empty() {
        let told = options.slas.iter().filter(|rule| rule.within.is_some()).flat_map(|rule| &rule.emails);
        let emails = options::addresses(&told.map(String::as_str).collect::<Vec<_>>().join(","));
        info["slaAlerters"] = json!({"email": {"recipients": emails}});
        (info["settings"], info["slaEmails"]) = (settings.into(), emails.into());
    } else if !on_failure.is_empty() {
        info["slaEmails"] = json!(on_failure);
    }
    call.answer(info)
}
