//! The form that makes or changes a schedule, and the firings that it would have.

use askama::Template;
use axum::Json;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use weir_shared::access::Permission;
use weir_shared::ids::ScheduleId;
use weir_shared::schedule::ScheduleDefinition;

use super::{Frame, Page, Query, Section, Visit, links, render, schedules, show};

const FIRINGS: usize = 10;
const JOBS_SUGGESTED: usize = 500;
const PRESETS: [(&str, &str); 5] = [
    ("Hourly", "0 * * * *"),
    ("Nightly", "0 2 * * *"),
    ("Weekdays", "0 7 * * MON-FRI"),
    ("Weekly", "0 3 * * MON"),
    ("Monthly", "0 4 1 * *"),
];

#[derive(Template)]
#[template(path = "schedules/editor.html")]
struct Editor {
    frame: Frame,
    project: String,
    flow: String,
    id: Option<ScheduleId>,
    /// As JSON. The form changes what it shows, and keeps the rest.
    definition: String,
    jobs: Vec<String>,
    may_give_params: bool,
}

async fn editor(
    visit: Visit,
    project: String,
    flow: String,
    id: Option<ScheduleId>,
    definition: ScheduleDefinition,
) -> Page {
    let Visit { operations, user, .. } = &visit;
    let (_, plan) = operations.flow_plan(user, &project, &flow).await?;
    let jobs = plan.jobs().take(JOBS_SUGGESTED).map(|job| plan.id(job)).collect();
    let frame =
        visit.frame(Section::Schedules, id.map_or(format!("Schedule {flow}"), |id| format!("Edit schedule {id}")));
    let (definition, may_give_params) = (serde_json::json!(definition).to_string(), operations.may_give_params(user));
    render(Editor { frame, project, flow, id, definition, jobs, may_give_params })
}

#[derive(Deserialize)]
pub struct New {
    project: String,
    flow: String,
}

pub async fn new(visit: Visit, Query(New { project, flow }): Query<New>) -> Page {
    let project = visit.operations.project_for(&visit.user, &project, Permission::Schedule).await?.name;
    let (cron, zone) = (Some(PRESETS[1].1.into()), Some(visit.operations.zone_name().into()));
    editor(visit, project, flow, None, ScheduleDefinition { cron, zone, ..ScheduleDefinition::default() }).await
}

#[derive(Deserialize)]
pub struct Edit {
    id: ScheduleId,
}

pub async fn edit(visit: Visit, Query(Edit { id }): Query<Edit>) -> Page {
    visit.operations.schedule_for(&visit.user, id, Permission::Schedule).await?;
    let schedule = visit.operations.schedule(&visit.user, id).await?;
    editor(visit, schedule.project, schedule.flow, Some(id), schedule.definition).await
}

/// A half-typed expression is no failure of the request, so it is answered with 200 too.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Preview {
    Fires { rhythm: String, firings: Vec<(Timestamp, String)> },
    Refused { refusal: String },
}

pub async fn preview(visit: Visit, Query(mut definition): Query<ScheduleDefinition>) -> Json<Preview> {
    let now = Timestamp::now();
    let fires = definition.settle(visit.operations.zone(), now).map(|timing| {
        let times = std::iter::successors(timing.next_after(now), |&at| timing.next_after(at)).take(FIRINGS);
        let on_its_clock = |at| (at, timing.zone.to_datetime(at).strftime("%a %-d %b %Y, %H:%M:%S").to_string());
        Preview::Fires { rhythm: schedules::rhythm(&definition), firings: times.map(on_its_clock).collect() }
    });
    Json(fires.unwrap_or_else(|refusal| Preview::Refused { refusal }))
}
