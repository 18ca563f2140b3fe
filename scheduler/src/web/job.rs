//! A job as its project defines it, and how it has done.

use askama::Template;
use axum::response::{IntoResponse, Redirect};
use jiff::SignedDuration;
use serde::Deserialize;
use weir_shared::access::Permission;
use weir_shared::api::{RunFilter, RunView};
use weir_shared::project::{JobDefinition, PropertyView};
use weir_shared::run::is_structural;

use super::charts::{self, Column};
use super::show::{self, Markup};
use super::{Frame, Page, Query, Section, Visit, cut, links, render};
use crate::operations::recent::median_duration;
use crate::store::recent::JobGlance;

const LENGTH: u32 = 40;
const NEIGHBOURS_SHOWN: usize = 30;

#[derive(Deserialize)]
pub struct Address {
    project: String,
    /// Azkaban's address of a job's history has none.
    flow: Option<String>,
    job: String,
    history: Option<String>,
    before: Option<i64>,
}

#[derive(Template)]
#[template(path = "job.html")]
struct Job {
    frame: Frame,
    project: String,
    flow: String,
    definition: JobDefinition,
    /// Newest first.
    history: Vec<(RunView, Option<JobGlance>)>,
    shows_history: bool,
    older: Option<String>,
    api: String,
    may_edit: bool,
}

pub async fn page(visit: Visit, Query(Address { project, flow, job, history, before }): Query<Address>) -> Page {
    let (Visit { operations, user, .. }, shows_history) = (&visit, history.is_some());
    let Some(flow) = flow else {
        let flow = operations.flow_with_job(user, &project, &job).await?;
        return Ok(Redirect::to(&(links::job(project, flow, job) + "&history")).into_response());
    };
    let (limit, any) = (Some(LENGTH + 1), RunFilter::default());
    let filter = RunFilter { project: Some(project.clone()), flow: Some(flow.clone()), before, limit, ..any };
    let (row, definition, mut history) = tokio::try_join!(
        operations.project_for(user, &project, Permission::Read),
        operations.job_definition(user, &project, &flow, &job),
        operations.job_history(user, &filter, &job),
    )?;
    let goes_on = cut(&mut history, LENGTH);
    let last = history.last().filter(|_| goes_on);
    render(Job {
        frame: visit.frame(Section::Projects, format!("{job} · {flow}")),
        older: last.map(|(run, _)| format!("{}&history&before={}", links::job(&project, &flow, &job), run.id)),
        api: format!("{}/jobs/{}", links::flow_api(&project, &flow), links::encode(&job)),
        may_edit: user.may(Permission::Write, row.id) && operations.check_may_change_code(user).is_ok(),
        project: row.name,
        flow,
        definition,
        history,
        shows_history,
    })
}

fn if_tried(glance: &Option<JobGlance>) -> Option<&JobGlance> {
    glance.as_ref().filter(|glance| glance.attempts > 0)
}

impl Job {
    fn glances(&self) -> impl DoubleEndedIterator<Item = &JobGlance> {
        self.history.iter().filter_map(|(_, glance)| if_tried(glance))
    }

    fn usual(&self) -> Option<SignedDuration> {
        median_duration(self.glances().map(|glance| glance.last))
    }

    fn longest(&self) -> Option<SignedDuration> {
        self.glances().filter_map(|glance| glance.last.duration()).max()
    }

    fn successes(&self) -> usize {
        self.glances().filter(|glance| glance.last.status().is_success()).count()
    }

    fn chart(&self) -> Markup {
        let column = |JobGlance { last, .. }: &JobGlance| {
            let (length, status) = (last.duration()?, last.status());
            Some(Column {
                title: format!("Run {}: {} after {}", last.run, show::words(status), show::duration(length)),
                link: Some(links::log(last.run, &self.definition.job.id)),
                parts: vec![(show::look(status).1, length.as_secs_f64())],
            })
        };
        let columns = Vec::from_iter(self.glances().rev().filter_map(column));
        charts::columns("How long it took in each run", LENGTH as usize / 3, &columns)
    }

    /// Its own come first.
    fn properties(&self) -> Vec<&PropertyView> {
        let mut properties = Vec::from_iter(&self.definition.properties);
        properties.sort_by_key(|property| !property.is_own);
        properties
    }

    fn as_uploaded(&self, property: &PropertyView) -> Option<&String> {
        self.definition.uploaded.as_ref()?.get(&property.key).filter(|value| **value != property.value)
    }
}
