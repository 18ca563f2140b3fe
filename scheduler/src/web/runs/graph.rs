//! A flow's picture, with the outline that its script searches and walks.

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::Json;
use axum::extract::Path;
use serde::{Deserialize, Serialize};
use weir_shared::ids::{NodeId, RunId};
use weir_shared::run::Plan;

use crate::operations::{Error, Result};
use crate::web::{Query, Visit};

/// A flow with no more nodes than this starts with its embedded flows open.
const MOST_OPEN_AT_FIRST: usize = 24;
const MOST_DRAWN: usize = 25_000;

#[derive(Deserialize)]
pub struct Flow {
    project: String,
    flow: String,
}

#[derive(Deserialize)]
pub struct Opened {
    /// A comma list of the embedded flows' positions.
    open: Option<String>,
}

#[derive(Serialize)]
pub struct Graph {
    svg: String,
    open: BTreeSet<NodeId>,
    nodes: Vec<Node>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Node {
    id: String,
    parents: Vec<NodeId>,
    container: Option<NodeId>,
    is_flow: bool,
}

pub async fn of_flow(visit: Visit, Query(named): Query<Flow>, Query(opened): Query<Opened>) -> Result<Json<Graph>> {
    draw(visit.operations.flow_plan(&visit.user, &named.project, &named.flow).await?.1, opened).await
}

pub async fn of_run(visit: Visit, Path(id): Path<RunId>, Query(opened): Query<Opened>) -> Result<Json<Graph>> {
    draw(visit.operations.run_plan(&visit.user, id).await?.1, opened).await
}

async fn draw(plan: Arc<Plan>, Opened { open }: Opened) -> Result<Json<Graph>> {
    let drawing = tokio::task::spawn_blocking(move || {
        let open: BTreeSet<NodeId> = match open {
            Some(list) => list.split(',').filter_map(|node| node.parse().ok()).collect(),
            None => plan.nodes().filter(|&node| plan.size() <= MOST_OPEN_AT_FIRST && plan.is_flow(node)).collect(),
        };
        let drawn = plan.nodes().filter(|&node| plan.containers(node).all(|flow| open.contains(&flow))).count();
        if drawn > MOST_DRAWN {
            let remedy = "`weir graph` draws any number";
            return Err(Error::TooLarge(format!("a page draws at most {MOST_DRAWN} jobs, not {drawn}; {remedy}")));
        }
        let node = |node| Node {
            id: plan.id(node),
            parents: plan.parents(node).to_vec(),
            container: plan.container(node),
            is_flow: plan.is_flow(node),
        };
        let svg = weir_shared::graph::svg(&plan, &|flow| open.contains(&flow));
        Ok(Json(Graph { svg, open, nodes: plan.nodes().map(node).collect() }))
    });
    drawing.await.map_err(|error| Error::Internal(error.into()))?
}
