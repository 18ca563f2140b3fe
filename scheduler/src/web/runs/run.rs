//! A run's page. Every change renders it again, except for its graph, which `js/run.js` paints.

use std::collections::{BTreeMap, BTreeSet};

use askama::Template;
use serde::Deserialize;
use weir_shared::alert::{DeliveryState, DeliveryView};
use weir_shared::api::{EventView, RunFilter, RunView, Statuses, Why};
use weir_shared::ids::{NodeId, RunId};
use weir_shared::run::RunOptions;
use weir_shared::status::Status;

use super::controls::Controls;
use super::jobs::{Group, Job};
use super::timeline::{Timeline, first_turn};
use super::{Paging, choices};
use crate::operations::{Attempts, Error, Result, Watched};
use crate::web::{Frame, Page, Query, Section, Visit, assets, links, render, show};

const ROWS: usize = 200;
const FAILURES_NAMED: usize = 6;
const FAILURE_LINES: usize = 7;

#[derive(Clone, Deserialize)]
pub struct Address {
    execid: RunId,
    #[serde(default)]
    tab: Tab,
    /// The job or embedded flow whose panel is open.
    show: Option<String>,
    only: Option<Group>,
    #[serde(default)]
    search: String,
    #[serde(default)]
    page: usize,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
enum Tab {
    #[default]
    Graph,
    Jobs,
    Timeline,
    Events,
    Details,
    Alerts,
}

impl Address {
    fn tabs(&self) -> [(&'static str, String, bool); 6] {
        [
            (Tab::Graph, "Graph"),
            (Tab::Jobs, "Jobs"),
            (Tab::Timeline, "Timeline"),
            (Tab::Events, "Run log"),
            (Tab::Details, "Details"),
            (Tab::Alerts, "Alerts"),
        ]
        .map(|(tab, name)| (name, format!("{}&tab={tab}", links::run(self.execid)), tab == self.tab))
    }

    /// Without its page.
    fn list(&self) -> String {
        let only = self.only.map(|group| format!("&only={group}")).unwrap_or_default();
        format!("{}&tab={}{only}&search={}", links::run(self.execid), self.tab, links::encode(&self.search))
    }
}

#[derive(Template)]
#[template(path = "runs/run.html")]
struct RunPage {
    frame: Frame,
    address: Address,
    controls: Controls,
    last_event: i32,
    why: Why,
    /// The likeliest cause first.
    failures: Vec<Shown>,
    /// How many jobs depend on the first of them.
    followers: usize,
    selected: Option<Shown>,
    content: Content,
}

struct Shown {
    job: Job,
    last_lines: String,
}

enum Content {
    Graph,
    Jobs(Vec<Job>, Paging),
    /// Each job with whether it is on the critical path.
    Timeline(Timeline, Vec<(Job, bool)>, Paging),
    Events(Vec<EventView>, Paging),
    /// With the last run before it that succeeded.
    Details(Box<RunOptions>, Option<Box<RunView>>),
    Alerts(Vec<DeliveryView>),
}

pub async fn page(visit: Visit, Query(address): Query<Address>) -> Page {
    let watched = visit.operations.watch(&visit.user, address.execid).await?;
    let Watched { run, plan, .. } = &watched;
    let mut why = watched.why(&visit.user, None).await?;
    let selected = match &address.show {
        Some(id) => {
            let node = plan.require(id).map_err(Error::NotFound)?;
            let attempts = watched.attempts_of(node).await?;
            // The answer for the whole run leaves out some jobs of a large one.
            if !why.jobs.contains_key(id) && attempts.last().is_none_or(|last| last.started_at.is_none()) {
                why.jobs.extend(watched.why(&visit.user, Some(id)).await?.jobs);
            }
            let last_lines = if plan.is_flow(node) { String::new() } else { watched.last_lines(node).await? };
            Some(Shown { job: Job::new(plan, node, attempts, &why), last_lines })
        }
        None => None,
    };
    let failed = watched.failures(FAILURES_NAMED).await?;
    let followers = failed.first().map(|(node, ..)| plan.followers(&[*node])).unwrap_or_default();
    let failure = |(node, attempt, log): (NodeId, _, String)| {
        let lines: Vec<&str> = log.lines().collect();
        let last_lines = lines[lines.len().saturating_sub(FAILURE_LINES)..].join("\n");
        Shown { job: Job::new(plan, node, vec![attempt], &why), last_lines }
    };
    render(RunPage {
        frame: visit.frame(
            if run.status.is_finished() { Section::History } else { Section::Executing },
            format!("{} #{}", run.flow, run.id),
        ),
        controls: Controls::new(&visit, &watched).await?,
        last_event: watched.last_event,
        failures: failed.into_iter().map(failure).collect(),
        followers: followers.into_iter().filter(|&node| !plan.is_flow(node)).count(),
        content: content(&visit, &watched, &address, &why).await?,
        selected,
        why,
        address,
    })
}

async fn content(visit: &Visit, watched: &Watched, address: &Address, why: &Why) -> Result<Content> {
    let (Visit { operations, user, .. }, Watched { run, plan, .. }) = (visit, watched);
    let job = |node, all: &Attempts| Job::new(plan, node, all.get(&node).cloned().unwrap_or_default(), why);
    let chosen = |all: &Attempts| {
        let search = address.search.trim().to_lowercase();
        let status = |node| all.get(&node).and_then(|attempts| attempts.last()).map_or(Status::Ready, |it| it.status);
        let jobs = plan.jobs().filter(|&node| address.only.is_none_or(|group| group.holds(status(node))));
        jobs.filter(|&node| search.is_empty() || plan.id(node).to_lowercase().contains(&search)).collect::<Vec<_>>()
    };
    Ok(match address.tab {
        Tab::Graph => Content::Graph,
        Tab::Jobs => {
            let all = watched.all_attempts().await?;
            let nodes = chosen(&all);
            let paging = Paging::new(address.page, ROWS, nodes.len());
            Content::Jobs(nodes[paging.rows()].iter().map(|&node| job(node, &all)).collect(), paging)
        }
        Tab::Timeline => {
            let all = watched.all_attempts().await?;
            let timeline = Timeline::new(run, plan, &all);
            let is_critical = |node| timeline.critical.contains(&node);
            let turns = chosen(&all).into_iter().filter_map(|node| Some((first_turn(all.get(&node)?)?, node)));
            let mut turns: Vec<_> = turns.collect();
            // Where they take several pages, the critical path comes first.
            let is_paged = turns.len() > ROWS;
            turns.sort_unstable_by_key(|&(at, node)| (is_paged && !is_critical(node), at, node));
            let paging = Paging::new(address.page, ROWS, turns.len());
            let rows = turns[paging.rows()].iter().map(|&(_, node)| (job(node, &all), is_critical(node))).collect();
            Content::Timeline(timeline, rows, paging)
        }
        Tab::Events => {
            let paging = Paging::new(address.page, ROWS, watched.last_event as usize);
            Content::Events(watched.latest_events(paging.rows().start, ROWS).await?, paging)
        }
        Tab::Details => {
            let filter = RunFilter {
                project: Some(run.project.clone()),
                flow: Some(run.flow.clone()),
                status: Some(Statuses(vec![Status::Succeeded])),
                before: Some(run.id.0),
                limit: Some(1),
                ..RunFilter::default()
            };
            let good = operations.runs(user, &filter).await?.pop().map(Box::new);
            Content::Details(operations.run_options(user, run.id).await?.into(), good)
        }
        Tab::Alerts => Content::Alerts(operations.deliveries(user, None, Some(run.id), None, None, ROWS as u32).await?),
    })
}

impl RunPage {
    /// Whether something may change without an event of the run: a worker's silence, a delivery, a log's end.
    fn changes_unannounced(&self) -> bool {
        let run = &self.controls.run;
        !run.status.is_finished() || run.retry_pending || self.address.tab == Tab::Alerts
    }

    /// Why the run did not succeed, unless that is the failure which the page shows anyway.
    fn reason_beyond_failure(&self) -> Option<&str> {
        let shown = self.failures.first().map(|failure| format!("`{}` ", failure.job.id));
        self.controls.run.reason.as_deref().filter(|reason| shown.is_none_or(|job| !reason.starts_with(&job)))
    }

    /// Each parameter of this run or the other, with both values.
    fn params_beside(&self, other: &Option<Box<RunView>>) -> Vec<(String, Option<String>, Option<String>)> {
        let (own, none) = (&self.controls.run.params, BTreeMap::new());
        let others = other.as_ref().map_or(&none, |run| &run.params);
        let keys: BTreeSet<&String> = own.keys().chain(others.keys()).collect();
        keys.into_iter().map(|key| (key.clone(), own.get(key).cloned(), others.get(key).cloned())).collect()
    }
}
