//! Starting, listing and steering runs.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::response::Response;
use serde_json::{Value, json};
use weir_shared::access::Permission;
use weir_shared::api::{RunFilter, RunView, Statuses};
use weir_shared::ids::RunId;
use weir_shared::run::{Command, Concurrency, Plan, RunOptions};
use weir_shared::status::Status;

use super::call::{Call, Reword, describe};
use super::options;
use super::wire::millis;
use crate::operations::{Error, Result, Start};
use crate::store::projects::ProjectRow;

const MOST_UNFINISHED: usize = 30;

async fn find_project(call: &Call, needed: Permission) -> Result<ProjectRow> {
    let name = call.params.required("project")?;
    let found = call.operations.project_for(&call.user, name, needed).await;
    found.if_missing(|| no_project(name)).if_forbidden(|| call.lacks(needed, name))
}

fn no_project(name: &str) -> String {
    format!("Project '{name}' doesn't exist.")
}

fn no_flow(flow: &str, project: &ProjectRow) -> String {
    format!("Flow '{flow}' cannot be found in project {}", project.name)
}

/// The one that `project` and `flow` name, with the refusals of `/executor`.
pub async fn find_flow(call: &Call, needed: Permission) -> Result<(ProjectRow, Arc<Plan>)> {
    let (project, flow) = (find_project(call, needed).await?, call.params.required("flow")?);
    let plan = call
        .operations
        .plan_for(&call.user, &project.name, flow, needed)
        .await
        .if_missing(|| no_flow(flow, &project))?;
    Ok((project, plan))
}

/// As in Azkaban, what only an administrator may set is dropped without a word.
pub fn allowed_options(call: &Call) -> Result<RunOptions> {
    let mut options = options::read(&call.params)?;
    if !call.user.is_admin() {
        options.take_reserved();
    }
    Ok(options)
}

pub async fn start(call: &Call) -> Result<Response> {
    let name = call.params.required("project")?;
    let mut answer = json!({"project": name});
    let outcome = async {
        let project = find_project(call, Permission::Execute).await.if_forbidden(|| no_project(name))?;
        let flow = call.params.required("flow")?;
        answer["flow"] = flow.into();
        let options = allowed_options(call)?;
        let concurrency = options.concurrency;
        let started = call.operations.start_capped(&call.user, name, flow, options, MOST_UNFINISHED).await;
        let started = started.if_missing(|| no_flow(flow, &project)).map_err(|error| match error {
            Error::Invalid(cause) => Error::Invalid(format!("Error parsing flow options: {cause}")),
            other => other,
        })?;
        answer["execid"] = (-1).into();
        let cause = match started {
            Start::Made { id, beside } => {
                answer["execid"] = json!(id);
                answer["message"] = accepted(id, flow, concurrency, &beside).into();
                return Ok(());
            }
            Start::Locked(message) => {
                let locked = format!("Flow {flow} for project {} is locked.", project.name);
                answer["message"] = locked.as_str().into();
                return Err(Error::Conflict(format!("{locked} {message}")));
            }
            Start::Skipped => "is already running. Skipping execution.".into(),
            Start::AtCap => format!("has more than {MOST_UNFINISHED} concurrent runs. Skipping"),
        };
        Err(Error::Conflict(format!("Error submitting flow {flow}. Flow {flow} {cause}")))
    };
    if let Err(error) = outcome.await {
        answer["error"] = describe(error).into();
    }
    call.answer(answer)
}

fn accepted(id: RunId, flow: &str, concurrency: Concurrency, beside: &[RunId]) -> String {
    let others = beside.iter().map(RunId::to_string).collect::<Vec<_>>().join(",");
    let overlap = match (beside.last(), concurrency) {
        (None, _) => String::new(),
        (Some(_), Concurrency::Ignore) => {
            format!("Flow {flow} is already running with exec id {others}. Will execute concurrently. ")
        }
        (Some(last), Concurrency::Pipeline) => {
            format!("Flow {flow} is already running with exec id {last}. Pipelining. ")
        }
        (Some(last), _) => format!("Flow {flow} is already running with exec id {last}. Will wait for it. "),
    };
    format!("{overlap}Execution queued successfully with exec id {id}")
}

pub async fn unfinished(call: &Call) -> Result<Response> {
    let (project, flow) = (find_project(call, Permission::Execute).await?, call.params.required("flow")?);
    let ids = call.operations.unfinished_runs(&call.user, &project.name, flow).await?;
    if ids.is_empty() { call.done() } else { call.answer(json!({"execIds": ids})) }
}

async fn of_flow(call: &Call) -> Result<RunFilter> {
    let project = Some(call.project(Permission::Read).await?.name);
    Ok(RunFilter { project, flow: Some(call.params.required("flow")?.into()), ..RunFilter::default() })
}

pub async fn list(call: &Call) -> Result<Response> {
    let (filter, from, length) = (of_flow(call).await?, call.params.count("start")?, call.params.count("length")?);
    let filter = RunFilter { offset: Some(from), limit: Some(length), ..filter };
    let entry = |run: RunView| {
        json!({
            "execId": run.id,
            "projectId": run.project_id,
            "flowId": run.flow,
            "status": run.status,
            "submitUser": run.submitted_by,
            "submitTime": run.submitted_at.as_millisecond(),
            "startTime": millis(run.started_at),
            "endTime": millis(run.ended_at),
        })
    };
    let runs: Vec<Value> = call.operations.runs(&call.user, &filter).await?.into_iter().map(entry).collect();
    let total = call.operations.count_runs(&call.user, &filter).await?;
    call.answer(json!({"flow": filter.flow, "total": total, "from": from, "length": length, "executions": runs}))
}

pub async fn last_success(call: &Call) -> Result<Response> {
    let filter = RunFilter { status: Some(Statuses(vec![Status::Succeeded])), limit: Some(1), ..of_flow(call).await? };
    call.answer(match call.operations.runs(&call.user, &filter).await?.pop() {
        Some(run) => json!({"success": "true", "message": "", "execId": run.id}),
        None => json!({"success": "false", "message": "This flow had no successful run."}),
    })
}

async fn steer(call: &Call, command: Command) -> Result<Response> {
    let run = call.run(Permission::Execute).await?;
    if run.status.is_finished() {
        return Err(Error::Conflict(match command {
            Command::RetryFailed => "Flow has already finished. Please re-execute.".into(),
            _ => format!("Execution {} of flow {} isn't running.", run.id, run.flow),
        }));
    }
    call.operations.command(&call.user, run.id, command).await?;
    call.done()
}

pub async fn cancel(call: &Call) -> Result<Response> {
    steer(call, Command::Cancel).await
}

pub async fn pause(call: &Call) -> Result<Response> {
    steer(call, Command::Pause).await
}

/// Azkaban gives this failure only as `resume`, where clients do not look.
pub async fn resume(call: &Call) -> Result<Response> {
    steer(call, Command::Resume).await.or_else(|error| match error {
        Error::Conflict(cause) => call.answer(json!({"resume": cause, "error": cause})),
        other => Err(other),
    })
}

pub async fn retry_failed(call: &Call) -> Result<Response> {
    steer(call, Command::RetryFailed).await
}

pub async fn info(call: &Call) -> Result<Response> {
    if call.params.get("execid").is_some() {
        let state = call.operations.run_state(&call.user, call.run(Permission::Read).await?.id).await?;
        let plan = &state.plan;
        let mut info = options::of_run(&state.spec.options, state.spec.settings.on_failure, &plan.flow().emails);
        let status = |node| state.attempts(node).last().map_or(Status::Ready, |(_, attempt)| attempt.status);
        let statuses = plan.members(None).map(|node| (&plan.definition(node).name, status(node)));
        info["nodeStatus"] = json!(statuses.collect::<BTreeMap<_, _>>());
        return call.answer(info);
    }
    let (project, plan) = find_flow(call, Permission::Read).await?;
    let flow = plan.flow();
    let mut info = json!({"successEmails": flow.emails.success, "failureEmails": flow.emails.failure});
    let schedule = call.operations.flow_schedule(&call.user, &project.name, &flow.name).await?;
    if let Some(next) = schedule.and_then(|schedule| schedule.next_due) {
        info["scheduled"] = next.as_millisecond().into();
    }
    call.answer(info)
}
