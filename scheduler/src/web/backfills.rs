//! Backfills: the list, the form that starts one, and the progress of one.

use std::time::Duration;

use askama::Template;
use jiff::{Timestamp, ToSpan};
use serde::Deserialize;
use weir_shared::access::Permission;
use weir_shared::ids::{BackfillId, ScheduleId};
use weir_shared::keys;
use weir_shared::schedule::{BackfillStatus, BackfillView, ScheduleView, moment};
use weir_shared::status::Status;

use super::{Frame, Page, Query, Section, Visit, charts, cut, links, render, schedules, show};
use crate::operations::Error;

const LENGTH: u32 = 20;
const DATES: usize = 500;

fn status(backfill: &BackfillView) -> Status {
    match backfill.status {
        BackfillStatus::Preview => Status::Ready,
        BackfillStatus::Running => Status::Running,
        BackfillStatus::Cancelling => Status::Killing,
        BackfillStatus::Succeeded => Status::Succeeded,
        BackfillStatus::Failed => Status::Failed,
        BackfillStatus::Cancelled => Status::Cancelled,
    }
}

/// "3 of 7 dates succeeded".
fn tally(backfill: &BackfillView) -> String {
    let (good, all) = (backfill.date_counts.get(&Status::Succeeded), backfill.date_counts.values().sum::<u32>());
    format!("{} of {} succeeded", good.unwrap_or(&0), show::count(all, "date"))
}

#[derive(Deserialize)]
pub struct ListAddress {
    before: Option<i32>,
}

#[derive(Template)]
#[template(path = "backfills/list.html")]
struct List {
    frame: Frame,
    backfills: Vec<BackfillView>,
    older: Option<String>,
}

pub async fn list(visit: Visit, Query(ListAddress { before }): Query<ListAddress>) -> Page {
    let mut backfills = visit.operations.backfills(&visit.user, None, before, LENGTH + 1).await?;
    let goes_on = cut(&mut backfills, LENGTH);
    let older =
        backfills.last().and_then(|last| last.id).filter(|_| goes_on).map(|id| format!("/backfill?before={id}"));
    render(List { frame: visit.frame(Section::Schedules, "Backfills"), backfills, older })
}

#[derive(Deserialize)]
pub struct Address {
    id: BackfillId,
    /// How many dates to skip.
    #[serde(default)]
    skip: usize,
}

#[derive(Template)]
#[template(path = "backfills/one.html")]
struct One {
    frame: Frame,
    id: BackfillId,
    backfill: BackfillView,
    skip: usize,
    next: Option<String>,
    may_steer: bool,
}

pub async fn one(visit: Visit, Query(Address { id, skip }): Query<Address>) -> Page {
    let Visit { operations, user, .. } = &visit;
    let backfill = operations.backfill(user, id, Duration::ZERO).await?;
    let may_steer = operations.project_for(user, &backfill.project, Permission::Execute).await.is_ok();
    let end = skip.saturating_add(DATES);
    let next = (end < backfill.dates.len()).then(|| format!("{}&skip={end}", links::backfill(id)));
    render(One {
        frame: visit.frame(Section::Schedules, format!("Backfill {id}")),
        id,
        backfill,
        skip,
        next,
        may_steer,
    })
}

#[derive(Deserialize)]
pub struct FormAddress {
    project: String,
    flow: String,
    schedule: Option<ScheduleId>,
    /// The range is that of the schedule's latest firings that made no run.
    missed: Option<String>,
}

#[derive(Template)]
#[template(path = "backfills/form.html")]
struct Form {
    frame: Frame,
    project: String,
    flow: String,
    schedules: Vec<ScheduleView>,
    chosen: Option<ScheduleId>,
    /// Dates, or dates with times.
    range: [String; 2],
    zone: String,
    may_give_params: bool,
}

fn fires_within(schedule: &ScheduleView, [from, to]: &[String; 2]) -> Option<bool> {
    let timing = schedule.definition.timing().ok()?;
    let (first, last) = (moment("from", from, &timing.zone, false).ok()?, moment("to", to, &timing.zone, true).ok()?);
    Some(timing.between(first, last).next().is_some())
}

pub async fn form(visit: Visit, Query(FormAddress { project, flow, schedule, missed }): Query<FormAddress>) -> Page {
    let Visit { operations, user, .. } = &visit;
    let project = operations.project_for(user, &project, Permission::Execute).await?.name;
    operations.flow_plan(user, &project, &flow).await?;
    let schedules = operations.schedules(user, Some(&project), Some(&flow), ScheduleId(0), None).await?;
    let today = operations.zone().to_datetime(Timestamp::now()).date();
    let mut range = [7, 1].map(|days| today.saturating_sub(days.days()).to_string());
    if let Some(chosen) = schedules.iter().find(|one| Some(one.id) == schedule && missed.is_some())
        && let Some(gap) = operations.last_gap(user, chosen.id).await?
    {
        let zone = keys::zone(chosen.definition.zone.as_deref().unwrap_or("UTC")).map_err(Error::Invalid)?;
        range = <[Timestamp; 2]>::from(gap).map(|at| zone.to_datetime(at).strftime("%Y-%m-%dT%H:%M:%S").to_string());
    }
    let (zone, may_give_params) = (operations.zone_name().into(), operations.may_give_params(user));
    let frame = visit.frame(Section::Schedules, format!("Backfill {flow}"));
    // A flow's only schedule has the times and parameters that people want made up for.
    let only = schedules.first().filter(|only| schedules.len() == 1 && fires_within(only, &range) == Some(true));
    let chosen = schedule.or(only.map(|only| only.id));
    render(Form { frame, project, flow, schedules, chosen, range, zone, may_give_params })
}
