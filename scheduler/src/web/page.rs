//! What every page has: who asks, the frame around its content, and the page that an error becomes.

use std::borrow::Borrow;
use std::sync::Arc;

use askama::Template;
use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{Html, IntoResponse, Response};
use serde::de::DeserializeOwned;
use weir_shared::access::Permission;

use super::login::AJAX_PARAMETER;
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
    pub fn may(&self, permission: Permission, project_id: impl Borrow<i32>) -> bool {
        self.visit.user.may(permission, *project_id.borrow())
    }

    pub fn is_admin(&self) -> bool {
        self.visit.user.is_admin()
    }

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

/// A page's parameters. Those that it does not know are ignored, and so is a form's field that was left empty.
pub struct Query<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Failure> {
        let is_meant = |pair: &&str| !matches!(pair.split_once('='), Some((_, "") | (AJAX_PARAMETER, _)));
        let filled = parts.uri.query().unwrap_or_default().split('&').filter(is_meant);
        let filled = Vec::from_iter(filled).join("&");
        let pairs = serde_urlencoded::Deserializer::new(url::form_urlencoded::parse(filled.as_bytes()));
        let query = serde_path_to_error::deserialize(pairs);
        Ok(Self(query.map_err(|error| Error::Invalid(format!("the address is not right: {error}")))?))
    }
}

/// Takes a list that was asked for with room for one more, and says whether it goes on.
pub fn cut<T>(list: &mut Vec<T>, length: u32) -> bool {
    let goes_on = list.len() > length as usize;
    list.truncate(length as usize);
    goes_on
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
#[template(path = "bare_error.html")]
struct BareErrorPage {
    failure: Failure,
}

impl Failure {
    fn title(&self) -> &'static str {
        match self.status {
            StatusCode::FORBIDDEN => "You do not have access",
            StatusCode::NOT_FOUND => "Not found",
            StatusCode::SERVICE_UNAVAILABLE => "Weir is not available",
            status if status.is_client_error() => "This cannot be shown",
            _ => "Something went wrong",
        }
    }

    pub(super) fn page(self, visit: &Visit) -> Response {
        let frame = visit.frame(Section::Other, self.title());
        (self.status, render(ErrorPage { frame, failure: self })).into_response()
    }

    /// For when it is not known who asks.
    pub(super) fn bare_page(self) -> Response {
        (self.status, render(BareErrorPage { failure: self })).into_response()
    }
}
