//! The web pages. They only read: their scripts make every change through the REST API.
//!
//! To add a page:
//! 1. Write a handler that takes a [`Visit`] and a [`Query`], and returns [`render`] of a template that has a field
//!    `frame`, from [`Visit::frame`]. A `?` on an operation shows the error page.
//! 2. Write `templates/NAME.html`, extending `base.html`, which lists its blocks. [`show`] has statuses, times and
//!    icons, and [`links`] has addresses. `assets/css/components.css` has the components.
//! 3. Route it below. Azkaban tells several pages apart by their parameters alone, as [`manager`] does.
//!
//! Every file in `assets/` is served at [`assets::url`]. `js/forms.js` makes buttons, forms and dialogs work from
//! their attributes, and `js/live.js` keeps a page current. The content security policy allows no inline script and no
//! `style` attribute, so data for a script goes in a `data-` attribute.

mod alerts;
pub mod assets;
mod audit;
mod backfills;
mod charts;
mod executing;
mod headers;
mod history;
mod home;
mod job;
pub mod links;
mod login;
mod page;
mod people;
mod project;
mod projects;
mod runs;
mod schedule_editor;
mod schedules;
pub mod show;
mod workers;

use std::collections::HashMap;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::handler::Handler;
use axum::http::HeaderMap;
use axum::http::header::ACCEPT;
use axum::middleware::{from_fn_with_state, map_response};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use tower_http::CompressionLevel;
use tower_http::compression::CompressionLayer;

pub use self::login::login_page;
use self::page::Failure;
pub use self::page::{Frame, Page, Query, Section, Visit, cut, render};
use crate::operations::{Error, Operations};

type Shared = State<Arc<Operations>>;
type Parameters = Query<HashMap<String, String>>;

pub fn router(operations: &Arc<Operations>) -> Router<Arc<Operations>> {
    Router::new()
        .route("/", get(home::page))
        .route("/index", get(projects::page))
        .route("/history", get(history::page))
        .route("/schedule", get(schedule))
        .route("/backfill", get(backfill))
        .route("/workers", get(workers::page))
        .route("/account", get(people::account))
        .route("/users", get(people::users))
        .route("/groups", get(people::groups))
        .route("/alerts", get(alerts::page))
        .route("/audit", get(audit::page))
        .route("/ui/firings", get(schedule_editor::preview))
        .route("/manager", get(manager))
        .route("/executor", get(executor))
        .merge(runs::router())
        .route_layer(from_fn_with_state(operations.clone(), login::require_session))
        .route("/login", get(async || login_page()).post(login::log_in))
        .route("/logout", post(login::log_out))
        .route("/flowtrigger", get(async || Redirect::to("/schedule")))
        .route("/flowtriggerinstance", get(async || Redirect::to("/schedule")))
        .route("/assets/{version}/{*path}", get(assets::serve))
        .layer(map_response(headers::protect))
        .layer(CompressionLayer::new().quality(CompressionLevel::Fastest))
}

async fn manager(State(operations): Shared, Query(given): Parameters, request: Request) -> Response {
    match (given.contains_key("flow"), given.contains_key("job")) {
        (false, false) => project::page.call(request, operations).await,
        (true, false) => runs::flow_page.call(request, operations).await,
        (_, true) => job::page.call(request, operations).await,
    }
}

async fn executor(State(operations): Shared, Query(given): Parameters, request: Request) -> Response {
    match (given.contains_key("execid"), given.contains_key("job")) {
        (false, _) => executing::page.call(request, operations).await,
        (true, false) => runs::run_page.call(request, operations).await,
        (true, true) => runs::log_page.call(request, operations).await,
    }
}

async fn schedule(State(operations): Shared, Query(given): Parameters, request: Request) -> Response {
    match ["id", "edit", "new"].map(|name| given.contains_key(name)) {
        [true, true, _] => schedule_editor::edit.call(request, operations).await,
        [true, false, _] => schedules::one.call(request, operations).await,
        [false, _, true] => schedule_editor::new.call(request, operations).await,
        [false, _, false] => schedules::list.call(request, operations).await,
    }
}

async fn backfill(State(operations): Shared, Query(given): Parameters, request: Request) -> Response {
    match (given.contains_key("id"), given.contains_key("flow")) {
        (true, _) => backfills::one.call(request, operations).await,
        (false, true) => backfills::form.call(request, operations).await,
        (false, false) => backfills::list.call(request, operations).await,
    }
}

/// For an address that no route has. A client that is no browser gets the API's own answer.
pub fn refuse(asked: &HeaderMap, error: Error) -> Response {
    let wants_a_page = asked.get(ACCEPT).is_some_and(|types| types.as_bytes().starts_with(b"text/html"));
    if wants_a_page { headers::protected(Failure::from(error).bare_page()) } else { error.into_response() }
}
