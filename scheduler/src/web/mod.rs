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

pub mod assets;
mod headers;
pub mod links;
mod login;
mod page;
mod runs;
pub mod show;

use std::collections::HashMap;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::handler::Handler;
use axum::middleware::{from_fn_with_state, map_response};
use axum::response::Response;
use axum::routing::{get, post};
use tower_http::CompressionLevel;
use tower_http::compression::CompressionLayer;

pub use self::login::login_page;
pub use self::page::{Frame, Page, Query, Section, Visit, render};
use crate::operations::{Error, Operations};

type Shared = State<Arc<Operations>>;
type Parameters = Query<HashMap<String, String>>;

pub fn router(operations: &Arc<Operations>) -> Router<Arc<Operations>> {
    Router::new()
        .route("/", get(missing))
        .route("/manager", get(manager))
        .route("/executor", get(executor))
        .merge(runs::router())
        .route_layer(from_fn_with_state(operations.clone(), login::require_session))
        .route("/login", get(async || login_page()).post(login::log_in))
        .route("/logout", post(login::log_out))
        .route("/assets/{version}/{*path}", get(assets::serve))
        .layer(map_response(headers::protect))
        .layer(CompressionLayer::new().quality(CompressionLevel::Fastest))
}

async fn manager(State(operations): Shared, Query(given): Parameters, request: Request) -> Response {
    match (given.contains_key("flow"), given.contains_key("job")) {
        (false, _) => missing.call(request, operations).await,
        (true, false) => runs::flow_page.call(request, operations).await,
        (true, true) => missing.call(request, operations).await,
    }
}

async fn executor(State(operations): Shared, Query(given): Parameters, request: Request) -> Response {
    match (given.contains_key("execid"), given.contains_key("job")) {
        (false, _) => missing.call(request, operations).await,
        (true, false) => runs::run_page.call(request, operations).await,
        (true, true) => runs::log_page.call(request, operations).await,
    }
}

async fn missing() -> Page {
    Err(Error::NotFound("there is no page at this address".into()).into())
}
