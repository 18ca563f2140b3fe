//! The list of projects, which is also the site's search.

use std::time::Duration;

use askama::Template;
use axum::response::{IntoResponse, Redirect};
use serde::Deserialize;
use weir_shared::project::{ProjectFilter, ProjectView};

use super::{Frame, Page, Query, Section, Visit, cut, links, render, show};
use crate::store::recent::Glance;

const LENGTH: u32 = 50;
const FLOWS_SHOWN: usize = 6;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Address {
    search: String,
    after: Option<String>,
    /// On one page, since `azkaban-cli` reads its list of projects from there.
    all: Option<String>,
}

#[derive(Template)]
#[template(path = "projects.html")]
struct Projects {
    frame: Frame,
    search: String,
    projects: Vec<(ProjectView, Vec<Glance>)>,
    next: Option<String>,
    may_create: bool,
}

pub async fn page(visit: Visit, Query(Address { search, after, all }): Query<Address>) -> Page {
    let (Visit { operations, user, .. }, search) = (&visit, search.trim().to_owned());
    if let Ok(id) = search.trim_start_matches('#').parse()
        && operations.run(user, id, Duration::ZERO).await.is_ok()
    {
        return Ok(Redirect::to(&links::run(id)).into_response());
    }
    let filter = ProjectFilter { search: Some(search.clone()), after, limit: all.is_none().then_some(LENGTH + 1) };
    let mut projects = operations.projects(user, &filter).await?;
    let goes_on = all.is_none() && cut(&mut projects, LENGTH);
    let last = projects.last().filter(|_| goes_on);
    let next = last.map(|last| format!("/index?search={}&after={}", links::encode(&search), links::encode(&last.name)));
    let recent = operations.recent_of_projects(user, &projects).await?;
    let (frame, may_create) = (visit.frame(Section::Projects, "Projects"), operations.check_may_create(user).is_ok());
    render(Projects { frame, search, projects: projects.into_iter().zip(recent).collect(), next, may_create })
}

impl Projects {
    /// Those that match the search come first.
    fn flows<'a>(&self, project: &'a ProjectView) -> Vec<&'a String> {
        let (search, mut flows) = (self.search.to_lowercase(), Vec::from_iter(&project.flows));
        flows.sort_by_cached_key(|flow| !flow.to_lowercase().contains(&search));
        flows.truncate(FLOWS_SHOWN);
        flows
    }
}
