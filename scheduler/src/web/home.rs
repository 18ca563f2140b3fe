//! Home: what needs attention after last night.

use askama::Template;
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use weir_shared::access::Permission;
use weir_shared::api::{WorkerState, WorkerView};
use weir_shared::project::ProjectFilter;

use super::charts::{self, Column};
use super::show::{self, Markup};
use super::{Frame, Page, Query, Section, Visit, links, render};
use crate::operations::Error;
use crate::operations::overview::{Endings, Overview, Running, Underway};
use crate::store::overview::Slow;

const WINDOWS: [(i64, &str); 4] = [(12, "12 hours"), (24, "24 hours"), (72, "3 days"), (168, "7 days")];
const MOST_UNDERWAY: u32 = 100;
/// Of each list. The rest are a click away.
const SHOWN: usize = 6;

#[derive(Deserialize)]
pub struct Address {
    hours: Option<i64>,
}

#[derive(Template)]
#[template(path = "home.html")]
struct Home {
    frame: Frame,
    hours: i64,
    since: Timestamp,
    overview: Overview,
    underway: Underway,
    workers: Vec<WorkerView>,
    has_projects: bool,
}

pub async fn page(visit: Visit, Query(address): Query<Address>) -> Page {
    let hours = address.hours.unwrap_or(24);
    let window = WINDOWS.iter().find(|window| window.0 == hours);
    let (_, words) = window.ok_or_else(|| Error::Invalid("`hours` must be 12, 24, 72 or 168".into()))?;
    let (Visit { operations, user, .. }, length) = (&visit, SignedDuration::from_hours(hours));
    let any = ProjectFilter { limit: Some(1), ..ProjectFilter::default() };
    let (overview, underway, workers, projects) = tokio::try_join!(
        operations.overview(user, length),
        operations.underway(user, MOST_UNDERWAY),
        operations.workers(user),
        operations.projects(user, &any),
    )?;
    let (frame, since) = (visit.frame(Section::Home, format!("The last {words}")), Timestamp::now() - length);
    render(Home { frame, hours, since, overview, underway, workers, has_projects: !projects.is_empty() })
}

impl Home {
    fn failed(&self) -> usize {
        self.overview.causes.iter().map(|(_, alike)| alike.len()).sum()
    }

    /// Those that a missed SLA does not already tell of.
    fn overdue(&self) -> Vec<&Running> {
        let is_told = |running: &Running| self.overview.misses.iter().any(|miss| miss.sla.run == Some(running.run.id));
        self.underway.running.iter().filter(|running| running.is_overdue() && !is_told(running)).collect()
    }

    fn late(&self) -> usize {
        self.overview.misses.len() + self.overdue().len()
    }

    fn unstarted(&self) -> usize {
        self.overview.unstarted.iter().map(|firings| firings.count as usize).sum()
    }

    /// Each has a name, a count, an icon, a tone and the id of its section.
    fn tiles(&self) -> [(&'static str, usize, &'static str, &'static str, &'static str); 5] {
        [
            ("Failed", self.failed(), "failed", "bad", "failed"),
            ("Late", self.late(), "warning", "warn", "late"),
            ("Never started", self.unstarted(), "cancelled", "held", "unstarted"),
            ("Running", self.underway.running_count, "running", "busy", "running"),
            ("Waiting", self.underway.waiting_count, "waiting", "warn", "waiting"),
        ]
    }

    fn ended(&self) -> (i64, i64) {
        self.overview.endings.iter().fold((0, 0), |(good, bad), step| (good + step.succeeded, bad + step.failed))
    }

    fn workers_that_are(&self, state: WorkerState) -> usize {
        self.workers.iter().filter(|worker| worker.state == state).count()
    }

    fn chart(&self) -> Markup {
        let column = |&Endings { succeeded, failed }| Column {
            title: format!("{succeeded} succeeded, {failed} did not"),
            link: None,
            parts: vec![("good", succeeded as f64), ("bad", failed as f64)],
        };
        charts::columns("When runs ended", 0, &Vec::from_iter(self.overview.endings.iter().map(column)))
    }

    /// How long it ran and how long it waited, and a bar of both.
    fn split(&self, slow: &Slow) -> (String, Markup) {
        let (running, waiting) = (slow.running_seconds, slow.seconds - slow.running_seconds);
        let [ran, waited] = [running, waiting].map(|seconds| show::duration(SignedDuration::from_secs_f64(seconds)));
        let longest = self.overview.slowest.first().map_or(0.0, |longest| longest.seconds);
        let words = if waiting < 1.0 { format!("Ran {ran}") } else { format!("Ran {ran}, waited {waited}") };
        let bar = charts::bar(&words, longest, [("busy", running), ("warn", waiting)]);
        (words, bar)
    }
}
