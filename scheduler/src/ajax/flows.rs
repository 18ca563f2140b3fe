//! Flows and jobs as their project defines them.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use axum::response::Response;
use serde::Serialize;
use serde_json::{Value, json};
use weir_shared::access::Permission;
use weir_shared::ids::NodeId;
use weir_shared::project::{JobDefinition, JobOverride, OverrideBase};
use weir_shared::properties::Values;
use weir_shared::run::Plan;

use super::call::{Call, Reword};
use crate::operations::{Error, Result, by_size};
use crate::store::projects::ProjectRow;

/// What a node is, apart from any run.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Shape<'a> {
    id: &'a str,
    #[serde(rename = "type")]
    job_type: Option<&'a str>,
    #[serde(rename = "in", skip_serializing_if = "Vec::is_empty")]
    parents: Vec<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    condition: Option<&'a weir_shared::condition::Condition>,
    #[serde(skip_serializing_if = "Option::is_none")]
    flow: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    flow_id: Option<&'a str>,
}

impl<'a> Shape<'a> {
    /// `None` is the flow itself.
    pub fn of(plan: &'a Plan, node: Option<NodeId>) -> Self {
        let (definition, flow) = (node.map(|node| plan.definition(node)), flow_name(plan, node));
        Self {
            id: definition.map_or(&plan.flow().name, |definition| &definition.name),
            job_type: definition.map(|definition| &*definition.job_type),
            parents: names(plan, node.map_or(&[], |node| plan.parents(node))),
            condition: definition.and_then(|definition| definition.condition.as_ref()),
            flow,
            flow_id: flow,
        }
    }
}

/// `None` for a job.
pub fn flow_name(plan: &Plan, node: Option<NodeId>) -> Option<&str> {
    let Some(node) = node else { return Some(&plan.flow().name) };
    plan.definition(node).embeds.map(|flow| plan.project().flows[flow].name.as_str())
}

fn names<'a>(plan: &'a Plan, nodes: &[NodeId]) -> Vec<&'a str> {
    BTreeSet::from_iter(nodes.iter().map(|&node| &*plan.definition(node).name)).into_iter().collect()
}

#[derive(Serialize)]
struct GraphNode<'a> {
    #[serde(flatten)]
    shape: Shape<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    nodes: Option<Vec<Self>>,
}

fn graph_of(plan: &Plan, flow: Option<NodeId>) -> Vec<GraphNode<'_>> {
    let node = |node| GraphNode {
        shape: Shape::of(plan, Some(node)),
        nodes: plan.is_flow(node).then(|| graph_of(plan, Some(node))),
    };
    let mut nodes: Vec<_> = plan.members(flow).map(node).collect();
    nodes.sort_by_key(|node| node.shape.id);
    nodes
}

fn no_flow(flow: &str, project: &ProjectRow) -> String {
    format!("Flow {flow} not found in project {}", project.name)
}

/// Of the flow that this parameter names.
async fn find_plan(call: &Call, parameter: &str, needed: Permission) -> Result<(ProjectRow, Arc<Plan>)> {
    let (project, flow) = (call.project(needed).await?, call.params.required(parameter)?);
    let plan = call
        .operations
        .plan_for(&call.user, &project.name, flow, needed)
        .await
        .if_missing(|| no_flow(flow, &project))?;
    Ok((project, plan))
}

pub async fn list(call: &Call) -> Result<Response> {
    let project = call.operations.project(&call.user, &call.project(Permission::Read).await?.name).await?;
    call.answer(json!({"flows": project.flows.iter().map(|flow| json!({"flowId": flow})).collect::<Vec<_>>()}))
}

pub async fn graph(call: &Call) -> Result<Response> {
    #[derive(Serialize)]
    struct Graph<'a> {
        flow: &'a str,
        nodes: Vec<GraphNode<'a>>,
    }
    let (_, plan) = find_plan(call, "flow", Permission::Read).await?;
    by_size(&plan, || call.answer(Graph { flow: &plan.flow().name, nodes: graph_of(&plan, None) }))
}

pub async fn jobs(call: &Call) -> Result<Response> {
    #[derive(Serialize)]
    struct Job<'a> {
        id: &'a str,
        dependencies: Vec<&'a str>,
        dependents: Vec<&'a str>,
        level: u32,
    }
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Jobs<'a> {
        flow_id: &'a str,
        is_locked: bool,
        nodes: Vec<Job<'a>>,
    }
    let (project, plan) = find_plan(call, "flow", Permission::Read).await?;
    let mut levels: HashMap<NodeId, u32> = HashMap::new();
    let job = |node| {
        let (parents, children) = (plan.parents(node), plan.children(node));
        let level = parents.iter().map(|parent| levels[parent] + 1).max().unwrap_or(0);
        levels.insert(node, level);
        Job {
            id: &plan.definition(node).name,
            dependencies: names(&plan, parents),
            dependents: names(&plan, children),
            level,
        }
    };
    by_size(&plan, || {
        let mut nodes: Vec<Job<'_>> = plan.members(None).map(job).collect();
        nodes.sort_by_key(|job| job.level);
        let flow_id = &plan.flow().name;
        call.answer(Jobs { flow_id, is_locked: project.locked_flows.contains_key(flow_id), nodes })
    })
}

pub async fn details(call: &Call) -> Result<Response> {
    let (_, plan) = find_plan(call, "flow", Permission::Read).await?;
    call.answer(
        json!({"jobTypes": BTreeSet::from_iter(plan.members(None).map(|node| &plan.definition(node).job_type))}),
    )
}

fn find_node(call: &Call, plan: &Plan, parameter: &str) -> Result<NodeId> {
    let job = call.params.required(parameter)?;
    plan.find(job).ok_or_else(|| Error::NotFound(format!("Job {job} not found in flow {}", plan.flow().name)))
}

async fn definition(call: &Call, project: &ProjectRow, plan: &Plan, node: NodeId) -> Result<JobDefinition> {
    call.operations.job_definition(&call.user, &project.name, &plan.flow().name, &plan.id(node)).await
}

fn own_properties(job: &JobDefinition) -> Values {
    let own = job.properties.iter().filter(|property| property.is_own);
    own.map(|property| (property.key.clone(), property.value.clone())).collect()
}

pub async fn node(call: &Call) -> Result<Response> {
    #[derive(Serialize)]
    struct NodeData<'a> {
        #[serde(flatten)]
        facts: Value,
        #[serde(skip_serializing_if = "Option::is_none")]
        nodes: Option<Vec<GraphNode<'a>>>,
    }
    let (project, plan) = find_plan(call, "flow", Permission::Read).await?;
    let node = find_node(call, &plan, "node")?;
    let job = definition(call, &project, &plan, node).await?;
    let facts =
        json!({"id": job.job.id, "flow": plan.flow().name, "type": job.job.job_type, "props": own_properties(&job)});
    by_size(&plan, || call.answer(NodeData { facts, nodes: plan.is_flow(node).then(|| graph_of(&plan, Some(node))) }))
}

pub async fn job(call: &Call) -> Result<Response> {
    let (project, plan) = find_plan(call, "flowName", Permission::Read).await?;
    let job = definition(call, &project, &plan, find_node(call, &plan, "jobName")?).await?;
    let live = own_properties(&job);
    call.answer(json!({
        "jobName": job.job.id,
        "jobType": job.job.job_type,
        "generalParams": job.uploaded.as_ref().unwrap_or(&live),
        "overrideParams": live,
    }))
}

pub async fn override_job(call: &Call) -> Result<Response> {
    let (project, plan) = find_plan(call, "flowName", Permission::Write).await?;
    let job = plan.id(find_node(call, &plan, "jobName")?);
    let set: Values = call.params.group("jobOverride").map(|(key, value)| (key.into(), value.into())).collect();
    if set.is_empty() {
        return Err(Error::Invalid("Missing required parameter 'jobOverride[key]'.".into()));
    }
    let change = JobOverride { base: OverrideBase::Nothing, set, unset: Vec::new() };
    call.operations.override_job(&call.user, &project.name, &plan.flow().name, &job, &change).await?;
    call.done()
}

pub async fn is_locked(call: &Call) -> Result<Response> {
    let (project, plan) = find_plan(call, "flowName", Permission::Read).await?;
    let flow = &plan.flow().name;
    call.answer(json!({"flowId": flow, "isLocked": project.locked_flows.contains_key(flow)}))
}

pub async fn set_lock(call: &Call) -> Result<Response> {
    let (project, flow) = (call.project(Permission::Admin).await?, call.params.required("flowName")?);
    call.params.required("isLocked")?;
    let is_locked = call.params.is_true("isLocked");
    let message = call.params.get("flowLockErrorMessage").filter(|_| is_locked);
    let lock = is_locked.then(|| message.unwrap_or_default());
    call.operations.lock_flow(&call.user, &project.name, flow, lock).await.if_missing(|| no_flow(flow, &project))?;
    call.answer(json!({"flowId": flow, "isLocked": is_locked, "flowLockErrorMessage": message}))
}
