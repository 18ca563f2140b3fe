//! What every page has: who asks, the frame around its content, and the page that an error becomes.

use std::sync::Arc;

use askama::Template;
use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{Html, IntoResponse, Response};
use serde::de::DeserializeOwned;

use crate::operations::{Error, Operations, User};

pub type Page = Result<Response, Failure>;

/// A request from someone who is logged in.
#[derive(Clone)]
pub struct Visit {
    pub operations: Arc<Operations>,
    pub user: User,
    pub(super) csrf_token: String,
    pub(super) theme: &'static str,
    /// The site's latest event before anything was read, so that a live page misses no change.
    pub(super) feed_head: i64,
}

/// The entry of the top bar that a page belongs under.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Section {
    Home,
    Projects,
    Executing,
    History,
    Schedules,
    Workers,
    Other,
}

/// What `base.html` needs.
pub struct Frame {
    pub title: String,
    pub section: Section,
    pub visit: Visit,
}

impl Visit {
    pub fn frame(&self, section: Section, title: impl Into<String>) -> Frame {
        Frame { title: title.into(), section, visit: self.clone() }
    }
}

impl Frame {
    pub fn sections(&self) -> [(&'static str, &'static str, bool); 6] {
        [
            (Section::Home, "Home", "/"),
            (Section::Projects, "Projects", "/index"),
            (Section::Executing, "Executing", "/executor"),
            (Section::History, "History", "/history"),
            (Section::Schedules, "Schedules", "/schedule"),
            (Section::Workers, "Workers", "/workers"),
        ]
        .map(|(section, name, address)| (name, address, section == self.section))
    }
}

impl<S: Sync> FromRequestParts<S> for Visit {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Failure> {
        Ok(parts.extensions.get().cloned().ok_or(Error::Unauthorized("this page needs a login"))?)
    }
}

/// A page's parameters. Those that it does not know are ignored.
pub struct Query<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Failure> {
        let query = axum::extract::Query::try_from_uri(&parts.uri).map_err(|rejection| {
            let text = rejection.body_text();
            Error::Invalid(format!("the address is not right: {}", text.split_once(": ").map_or(&*text, |it| it.1)))
        })?;
        Ok(Self(query.0))
    }
}

pub fn render(template: impl Template) -> Page {
    let html = template.render().map_err(|error| Error::Internal(error.into()))?;
    Ok(Html(without_markers(html)).into_response())
}

/// Azkaban's clients take any answer that holds one of these for the login page. Its other markers start with `<`,
/// which escaping keeps out of users' text.
fn without_markers(mut html: String) -> String {
    for marker in ["Login error", r#""error" : "session""#] {
        if html.contains(marker) {
            html = html.replace(marker, &marker.replace(' ', "&#32;"));
        }
    }
    html
}

/// An error on its way to becoming a page, which needs the [`Visit`].
#[derive(Clone)]
pub struct Failure {
    status: StatusCode,
    message: String,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { message: error.to_string(), status: error.into_response().status() }
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.status, axum::Extension(self)).into_response()
    }
}

#[derive(Template)]
#[template(path = "error.html")]
struct ErrorPage {
    frame: Frame,
    failure: Failure,
}

#[derive(Template)]
#[template(path = "outage.html")]
struct Outage {
    message: String,
}

impl Failure {
    /// For when it cannot be told who asks. The login page would make a client log in again for nothing.
    pub(super) fn bare_page(self) -> Response {
        (self.status, render(Outage { message: self.message })).into_response()
    }

    pub(super) fn page(self, visit: &Visit) -> Response {
        let title = match self.status {
            StatusCode::FORBIDDEN => "You do not have access",
            StatusCode::NOT_FOUND => "Not found",
            StatusCode::SERVICE_UNAVAILABLE => "Weir is not available",
            status if status.is_client_error() => "This cannot be shown",
            _ => "Something went wrong",
        };
        (self.status, render(ErrorPage { frame: visit.frame(Section::Other, title), failure: self })).into_response()
    }
}
