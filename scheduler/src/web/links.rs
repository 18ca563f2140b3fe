//! The addresses of pages, and of the REST routes that they call.

use std::fmt::Display;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// Text as one segment of a path, or one value of a query.
pub fn encode(text: impl Display) -> String {
    utf8_percent_encode(&text.to_string(), RESERVED).to_string()
}

fn of_flow(path: &str, project: impl Display, flow: impl Display) -> String {
    format!("{path}?project={}&flow={}", encode(project), encode(flow))
}

pub fn project(project: impl Display) -> String {
    format!("/manager?project={}", encode(project))
}

pub fn versions(name: impl Display) -> String {
    format!("{}&versions", project(name))
}

pub fn flow(project: impl Display, flow: impl Display) -> String {
    of_flow("/manager", project, flow)
}

pub fn job(project: impl Display, flow: impl Display, job: impl Display) -> String {
    format!("{}&job={}", of_flow("/manager", project, flow), encode(job))
}

pub fn run(run: impl Display) -> String {
    format!("/executor?execid={run}")
}

pub fn log(run: impl Display, job: impl Display) -> String {
    format!("/executor?execid={run}&job={}", encode(job))
}

pub fn history(project: impl Display, flow: impl Display) -> String {
    of_flow("/history", project, flow)
}

pub fn schedule(schedule: impl Display) -> String {
    format!("/schedule?id={schedule}")
}

pub fn new_schedule(project: impl Display, flow: impl Display) -> String {
    of_flow("/schedule", project, flow) + "&new"
}

pub fn backfill(backfill: impl Display) -> String {
    format!("/backfill?id={backfill}")
}

pub fn new_backfill(project: impl Display, flow: impl Display) -> String {
    of_flow("/backfill", project, flow)
}

/// The backfill form, set to the schedule's latest firings that made no run.
pub fn catch_up(project: impl Display, flow: impl Display, schedule: impl Display) -> String {
    format!("{}&schedule={schedule}&missed", new_backfill(project, flow))
}

pub fn project_api(project: impl Display) -> String {
    format!("/api/v1/projects/{}", encode(project))
}

pub fn flow_api(project: impl Display, flow: impl Display) -> String {
    format!("{}/flows/{}", project_api(project), encode(flow))
}
