//! Every run that has not ended, and the last few that have.

use askama::Template;
use weir_shared::access::Permission;
use weir_shared::api::{RunFilter, RunView};

use super::{Frame, Page, Section, Visit, charts, links, render, show};
use crate::operations::overview::Underway;

const MOST_UNDERWAY: u32 = 200;

#[derive(Template)]
#[template(path = "executing.html")]
struct Executing {
    frame: Frame,
    underway: Underway,
    ended: Vec<RunView>,
}

pub async fn page(visit: Visit) -> Page {
    let Visit { operations, user, .. } = &visit;
    let latest = RunFilter { ended: Some(true), limit: Some(10), ..RunFilter::default() };
    let (underway, ended) = tokio::try_join!(operations.underway(user, MOST_UNDERWAY), operations.runs(user, &latest))?;
    render(Executing { frame: visit.frame(Section::Executing, "Executing"), underway, ended })
}
