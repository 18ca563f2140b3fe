//! A flow's page, with the dialog that starts it.

use askama::Template;
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use weir_shared::access::Permission;
use weir_shared::api::{RunFilter, RunView};
use weir_shared::ids::{RunId, ScheduleId};
use weir_shared::run::{Plan, RunOptions};
use weir_shared::schedule::ScheduleView;
use weir_shared::status::Status;

use super::choices;
use super::grid::{Grid, length, median};
use crate::operations::{Error, Result};
use crate::web::{Frame, Page, Query, Section, Visit, assets, links, render, schedules, show};

const RUNS: u32 = 25;

#[derive(Deserialize)]
pub struct Address {
    project: String,
    flow: String,
    #[serde(default)]
    tab: Tab,
    /// Opens the dialog with this run's options.
    again: Option<RunId>,
    /// For older runs in the grid.
    before: Option<i64>,
    #[serde(default)]
    page: usize,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Tab {
    #[default]
    Graph,
    Runs,
    Schedules,
}

#[derive(Template)]
#[template(path = "runs/flow.html")]
struct FlowPage {
    frame: Frame,
    address: Address,
    project_id: i32,
    version: i32,
    jobs: usize,
    lock: Option<String>,
    /// The newest first.
    runs: Vec<RunView>,
    grid: Option<Grid>,
    schedules: Vec<ScheduleView>,
    /// What the dialog opens with, as JSON.
    options: String,
    may_give_params: bool,
}

pub async fn page(visit: Visit, Query(mut address): Query<Address>) -> Page {
    let Visit { operations, user, .. } = &visit;
    let mut project = operations.project_for(user, &address.project, Permission::Read).await?;
    let (version, plan) = operations.flow_plan(user, &project.name, &address.flow).await?;
    address.project = project.name;
    let (named, flow) = (Some(address.project.clone()), Some(address.flow.clone()));
    let schedules = operations.schedules(user, named.as_deref(), flow.as_deref(), ScheduleId(0), None).await?;
    let filter = RunFilter { project: named, flow, limit: Some(RUNS), ..RunFilter::default() };
    let runs = operations.runs(user, &filter).await?;
    let grid = match (address.tab, address.before) {
        (Tab::Runs, None) => Some(Grid::new(&visit, &plan, &runs, address.page).await?),
        (Tab::Runs, before) => {
            let older = operations.runs(user, &RunFilter { before, ..filter }).await?;
            Some(Grid::new(&visit, &plan, &older, address.page).await?)
        }
        _ => None,
    };
    let options = match address.again {
        Some(run) => options_again(&visit, &plan, &address, run).await?,
        None => RunOptions::default(),
    };
    render(FlowPage {
        frame: visit.frame(Section::Projects, &address.flow),
        project_id: project.id,
        version: version.facts.version,
        jobs: plan.jobs().count(),
        lock: project.locked_flows.remove(&address.flow),
        options: serde_json::to_string(&options).map_err(|error| Error::Internal(error.into()))?,
        may_give_params: operations.may_give_params(user),
        runs,
        grid,
        schedules,
        address,
    })
}

/// With every job that is left out named in `disabled`, which is all that the dialog knows.
async fn options_again(visit: &Visit, plan: &Plan, address: &Address, id: RunId) -> Result<RunOptions> {
    let (run, options) = visit.operations.options_to_repeat(&visit.user, id).await?;
    if (&run.project, &run.flow) != (&address.project, &address.flow) {
        return Err(Error::Invalid(format!("run {id} is of another flow")));
    }
    let is_disabled = options.disabled_nodes(plan);
    let disabled = plan.nodes().filter(|node| is_disabled[node.index()]).map(|node| plan.id(node)).collect();
    Ok(RunOptions { disabled, only: None, with_ancestors: false, ..options })
}

impl FlowPage {
    fn may(&self, permission: Permission) -> bool {
        self.frame.visit.user.may(permission, self.project_id)
    }

    fn can_execute(&self) -> bool {
        self.may(Permission::Execute) && self.lock.is_none()
    }

    fn link(&self) -> String {
        links::flow(&self.address.project, &self.address.flow)
    }

    /// Without its page.
    fn grid_link(&self) -> String {
        let before = self.address.before.map(|run| format!("&before={run}")).unwrap_or_default();
        format!("{}&tab=runs{before}", self.link())
    }

    fn api(&self) -> String {
        links::flow_api(&self.address.project, &self.address.flow)
    }

    /// The query that names the flow.
    fn named(&self) -> String {
        format!("project={}&flow={}", links::encode(&self.address.project), links::encode(&self.address.flow))
    }

    fn successes(&self) -> impl Iterator<Item = &RunView> {
        self.runs.iter().filter(|run| run.status == Status::Succeeded)
    }

    fn ended_runs(&self) -> usize {
        self.runs.iter().filter(|run| run.status.is_finished()).count()
    }

    fn usual_length(&self) -> Option<SignedDuration> {
        median(self.successes().map(length).collect())
    }

    fn next_firing(&self) -> Option<Timestamp> {
        self.schedules.iter().filter(|it| !it.is_paused && !it.is_locked).filter_map(|it| it.next_due).min()
    }
}
