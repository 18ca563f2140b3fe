//! The list of schedules, and one schedule with its firings.

use askama::Template;
use jiff::Timestamp;
use serde::Deserialize;
use weir_shared::access::Permission;
use weir_shared::api::{RunFilter, RunView};
use weir_shared::ids::ScheduleId;
use weir_shared::occurrence::{Firing, FiringOutcome};
use weir_shared::schedule::{ScheduleDefinition, ScheduleView, cron_in_words};
use weir_shared::status::Status;

use super::{Frame, Page, Query, Section, Visit, cut, links, render, show};

const LENGTH: u32 = 200;
const FIRINGS: u32 = 30;
const NEXT: usize = 5;

/// When it fires, in words where they are clearer.
pub fn rhythm(definition: &ScheduleDefinition) -> String {
    match (&definition.cron, &definition.every, &definition.at) {
        (Some(cron), ..) => cron_in_words(cron).unwrap_or_else(|| cron.clone()),
        (_, Some(every), _) => format!("Every {every}"),
        (.., at) => format!("Once, at {}", at.as_deref().unwrap_or_default().replacen('T', " ", 1)),
    }
}

/// Its words, icon and tone.
pub fn state(schedule: &ScheduleView) -> (&'static str, &'static str, &'static str) {
    match schedule {
        ScheduleView { is_orphaned: true, .. } => ("Flow is gone", "warning", "bad"),
        ScheduleView { is_paused: true, .. } => ("Paused", "paused", "held"),
        ScheduleView { is_locked: true, .. } => ("Locked", "lock", "held"),
        ScheduleView { next_due: None, .. } => ("Ended", "disabled", "idle"),
        _ => ("Active", "succeeded", "good"),
    }
}

fn has_just_missed(schedule: &ScheduleView) -> bool {
    !schedule.is_orphaned && schedule.last_firing.as_ref().is_some_and(|firing| firing.run.is_none())
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ListAddress {
    project: Option<String>,
    flow: Option<String>,
    after: ScheduleId,
}

#[derive(Template)]
#[template(path = "schedules/list.html")]
struct List {
    frame: Frame,
    project: Option<String>,
    schedules: Vec<ScheduleView>,
    next: Option<String>,
    /// What "all" means here, as the REST API takes it.
    all: serde_json::Value,
    may_change: bool,
}

pub async fn list(visit: Visit, Query(ListAddress { project, flow, after }): Query<ListAddress>) -> Page {
    let Visit { operations, user, .. } = &visit;
    let mut schedules =
        operations.schedules(user, project.as_deref(), flow.as_deref(), after, Some(LENGTH + 1)).await?;
    let goes_on = cut(&mut schedules, LENGTH);
    let [of_project, of_flow] = [&project, &flow].map(|name| links::encode(name.as_deref().unwrap_or_default()));
    let last = schedules.last().filter(|_| goes_on);
    let next = last.map(|last| format!("/schedule?project={of_project}&flow={of_flow}&after={}", last.id));
    schedules.sort_by(|a, b| (&a.project, &a.flow).cmp(&(&b.project, &b.flow)));
    let all = match (&project, flow) {
        (_, Some(_)) => serde_json::json!({ "ids": Vec::from_iter(schedules.iter().map(|schedule| schedule.id)) }),
        (Some(project), None) => serde_json::json!({ "project": project }),
        (None, None) => serde_json::json!({ "all": true }),
    };
    let may_change = schedules.iter().any(|schedule| user.may(Permission::Schedule, schedule.project_id));
    render(List { frame: visit.frame(Section::Schedules, "Schedules"), project, schedules, next, all, may_change })
}

impl List {
    fn paused(&self) -> usize {
        self.schedules.iter().filter(|schedule| schedule.is_paused).count()
    }
}

#[derive(Deserialize)]
pub struct Address {
    id: ScheduleId,
    before: Option<Timestamp>,
}

#[derive(Template)]
#[template(path = "schedules/one.html")]
struct One {
    frame: Frame,
    schedule: ScheduleView,
    firings: Vec<Firing>,
    runs: Vec<RunView>,
    older: Option<String>,
}

pub async fn one(visit: Visit, Query(Address { id, before }): Query<Address>) -> Page {
    let Visit { operations, user, .. } = &visit;
    let (schedule, mut firings) =
        tokio::try_join!(operations.schedule(user, id), operations.firings(user, id, before, FIRINGS + 1))?;
    let goes_on = cut(&mut firings, FIRINGS);
    let older =
        firings.last().filter(|_| goes_on).map(|last| format!("{}&before={}", links::schedule(id), last.due_at));
    let made = RunFilter {
        project: Some(schedule.project.clone()),
        flow: Some(schedule.flow.clone()),
        schedule: Some(id.0),
        before: Some(firings.iter().filter_map(|firing| firing.run).max().map_or(0, |newest| newest.0 + 1)),
        // Reruns may lie between them.
        limit: Some(4 * FIRINGS),
        ..RunFilter::default()
    };
    let runs = operations.runs(user, &made).await?;
    let frame = visit.frame(Section::Schedules, format!("Schedule {id} · {}", schedule.flow));
    render(One { frame, schedule, firings, runs, older })
}

impl One {
    fn status_of(&self, firing: &Firing) -> Option<Status> {
        self.runs.iter().find(|run| Some(run.id) == firing.run).map(|run| run.status)
    }

    fn coming(&self) -> Vec<Timestamp> {
        let Ok(timing) = self.schedule.definition.timing() else { return Vec::new() };
        std::iter::successors(self.schedule.next_due, |&at| timing.next_after(at)).take(NEXT).collect()
    }

    fn has_gap(&self) -> bool {
        self.firings.iter().any(|firing| firing.outcome != FiringOutcome::Started)
    }
}
