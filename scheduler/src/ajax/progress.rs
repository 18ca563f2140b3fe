//! A run as a tree of nodes: all of it, or what has changed.

use std::collections::HashSet;

use axum::response::Response;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};
use weir_shared::access::Permission;
use weir_shared::ids::NodeId;
use weir_shared::run::{Attempt, Plan};
use weir_shared::status::Status;

use super::call::Call;
use super::flows::{Shape, flow_name};
use super::runs::find_flow;
use super::wire::millis;
use crate::operations::{Result, RunState, by_size};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Passage {
    attempt: u32,
    status: Status,
    start_time: i64,
    end_time: i64,
}

impl Passage {
    fn new(attempt: u32, status: Status, started_at: Option<Timestamp>, ended_at: Option<Timestamp>) -> Self {
        Self { attempt, status, start_time: millis(started_at), end_time: millis(ended_at) }
    }

    fn of(attempt: &Attempt) -> Self {
        Self::new(attempt.number, attempt.status, attempt.started_at, attempt.ended_at)
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct State {
    #[serde(flatten)]
    latest: Passage,
    update_time: i64,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    past_attempts: Vec<Passage>,
}

impl State {
    fn untouched(status: Status) -> Self {
        Self { latest: Passage::new(0, status, None, None), update_time: -1, past_attempts: Vec::new() }
    }

    /// `None` is the run itself.
    fn of(state: &RunState, node: Option<NodeId>) -> Self {
        let Some(node) = node else {
            let latest = Passage::new(0, state.run.status, state.run.started_at, state.run.ended_at);
            return Self { latest, update_time: state.last_update, past_attempts: Vec::new() };
        };
        let Some((latest, past)) = state.attempts(node).split_last() else { return Self::untouched(Status::Ready) };
        Self {
            latest: Passage::of(&latest.1),
            update_time: state.last_update_of(node).unwrap_or(-1),
            past_attempts: past.iter().map(|(_, attempt)| Passage::of(attempt)).collect(),
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Node<'a> {
    #[serde(flatten)]
    shape: Shape<'a>,
    nested_id: String,
    #[serde(flatten)]
    state: State,
    #[serde(skip_serializing_if = "Option::is_none")]
    nodes: Option<Vec<Self>>,
}

fn tree<'a>(plan: &'a Plan, node: Option<NodeId>, state: &impl Fn(Option<NodeId>) -> State) -> Node<'a> {
    Node {
        shape: Shape::of(plan, node),
        nested_id: node.map_or_else(|| plan.flow().name.clone(), |node| plan.id(node)),
        state: state(node),
        nodes: flow_name(plan, node).map(|_| plan.members(node).map(|inner| tree(plan, Some(inner), state)).collect()),
    }
}

#[derive(Serialize)]
struct Root<'a> {
    #[serde(flatten)]
    facts: Value,
    #[serde(flatten)]
    node: Node<'a>,
}

pub async fn whole(call: &Call) -> Result<Response> {
    let state = call.operations.run_state(&call.user, call.run(Permission::Read).await?.id).await?;
    let (run, retry) = (&state.run, &state.spec.settings.retry);
    let mut facts = json!({
        "execid": run.id,
        "project": run.project,
        "projectId": run.project_id,
        "submitUser": run.submitted_by,
        "submitTime": run.submitted_at.as_millisecond(),
    });
    if retry.on_failure || retry.on_worker_loss {
        let statuses = [(retry.on_failure, "FAILED"), (retry.on_worker_loss, "EXECUTION_STOPPED")];
        let mut first = run.clone();
        for _ in 0..state.spec.retries_before {
            let Some(earlier) = first.rerun_of else { break };
            first = call.operations.run_for(&call.user, earlier, Permission::Read).await?;
        }
        facts["retries"] = json!({
            "allowedStatuses": statuses.iter().filter(|(is_allowed, _)| *is_allowed).map(|(_, name)| name).collect::<Vec<_>>(),
            "strategy": if retry.keeps_successes { "disableSucceededNodes" } else { "retryAsNew" },
            "userDefinedMax": retry.max,
            "userDefinedCount": state.spec.retries_before,
            "systemDefinedMax": 0,
            "systemDefinedCount": 0,
            "rootExecutionID": if first.id == run.id { -1 } else { first.id.0 },
            "parentExecutionID": run.rerun_of.map_or(-1, |id| id.0),
            "childExecutionID": run.continued_by.map_or(-1, |id| id.0),
        });
    }
    by_size(&state.plan, || call.answer(Root { facts, node: tree(&state.plan, None, &|node| State::of(&state, node)) }))
}

#[derive(Serialize)]
struct Change<'a> {
    id: &'a str,
    #[serde(flatten)]
    state: State,
    #[serde(skip_serializing_if = "Option::is_none")]
    flow: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    nodes: Vec<Self>,
}

/// `None` if neither the node nor anything in it has changed.
fn changes(run: &RunState, node: Option<NodeId>, since: i64) -> Option<Change<'_>> {
    let (plan, state) = (&*run.plan, State::of(run, node));
    let nodes: Vec<_> = plan.members(node).filter_map(|inner| changes(run, Some(inner), since)).collect();
    let id = node.map_or(plan.flow().name.as_str(), |node| &plan.definition(node).name);
    let flow = flow_name(plan, node).filter(|_| !nodes.is_empty());
    (since < 0 || state.update_time > since || !nodes.is_empty()).then_some(Change { id, state, flow, nodes })
}

pub async fn update(call: &Call) -> Result<Response> {
    let (id, since) = (call.run(Permission::Read).await?.id, call.params.number("lastUpdateTime")?);
    let state = call.operations.run_state(&call.user, id).await?;
    by_size(&state.plan, || match changes(&state, None, since) {
        Some(change) => call.answer(change),
        None => call.answer(json!({
            "status": state.run.status,
            "startTime": millis(state.run.started_at),
            "endTime": millis(state.run.ended_at),
            "updateTime": state.last_update,
        })),
    })
}

pub async fn scheduled(call: &Call) -> Result<Response> {
    let (project, plan) = find_flow(call, Permission::Execute).await?;
    let disabled = call.operations.disabled_by_schedule(&call.user, &project.name, &plan.flow().name).await?;
    let disabled: HashSet<NodeId> = disabled.iter().filter_map(|job| plan.find(job)).collect();
    let is_disabled = |node: Option<NodeId>| node.is_some_and(|node| disabled.contains(&node));
    let state = |node| State::untouched(if is_disabled(node) { Status::Disabled } else { Status::Ready });
    let facts =
        json!({"execid": -1, "project": project.name, "projectId": project.id, "submitUser": null, "submitTime": -1});
    by_size(&plan, || call.answer(Root { facts, node: tree(&plan, None, &state) }))
}
