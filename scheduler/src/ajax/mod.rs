//! Azkaban's Ajax API, as a thin layer over the operations.
//!
//! It shares its addresses with the pages, so it stands in front of the router and claims the requests that are its own.

mod body;
mod call;
mod catalogue;
mod flows;
mod logs;
mod multipart;
mod options;
mod params;
mod permissions;
mod progress;
mod projects;
mod runs;
mod schedules;
mod session;
mod site;
mod sla;
mod timing;
mod upload;
mod wire;

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{FromRequestParts, Request, State};
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::http::{HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use serde_json::{Map, json};

use self::body::Incoming;
use self::call::{Call, Refusal, Reword, no_project, respond};
use self::catalogue::NamedBy;
pub use self::catalogue::{OPERATIONS, Operation};
use self::multipart::{Multipart, Zip};
use self::params::Params;
use self::session::{Sender, Visit};
use self::wire::Layout;
use crate::http::credentials::Peer;
use crate::operations::{Error, Operations, Result};

const PATHS: [&str; 7] = ["/", "/index", "/manager", "/executor", "/schedule", "/history", "/status"];

pub async fn claim(State(operations): State<Arc<Operations>>, request: Request, next: Next) -> Response {
    // Clients append their paths to an address that may end in a slash.
    let asked = request.uri().path().trim_matches('/');
    let path = PATHS.into_iter().find(|path| path[1..] == *asked);
    let Some(path) = path.filter(|&path| path == "/status" || [Method::GET, Method::POST].contains(request.method()))
    else {
        return next.run(request).await;
    };
    let params = match Params::parse(request.uri().query().unwrap_or_default()) {
        Ok(params) => params,
        Err(error) => return error.into_response(),
    };
    let is_ours = request.method() == Method::POST
        || path == "/status"
        || ["ajax", "action", "logout"].iter().any(|name| params.get(name).is_some())
        || Operation::find(path, &params).is_some();
    if !is_ours {
        return next.run(request).await;
    }
    let (mut head, body) = request.into_parts();
    let visit = match Peer::from_request_parts(&mut head, &operations).await {
        Ok(Peer(peer)) => Visit { operations, head, params, peer },
        Err(error) => return error.into_response(),
    };
    let is_multipart = visit.is_multipart();
    let mut response = serve(visit, path, body).await.unwrap_or_else(|error| {
        // Only an upload's faults have a status of their own.
        let status = if is_multipart { upload::status_of(&error) } else { StatusCode::OK };
        (status, respond(&Refusal::Both.of(error), Layout::Indented)).into_response()
    });
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}

async fn serve(mut visit: Visit, path: &'static str, body: Body) -> Result<Response> {
    let body = Incoming::new(body);
    if path == "/status" {
        return Ok(site::status(&visit).await);
    }
    if !visit.is_post() && visit.params.get("logout").is_some() {
        return visit.log_out().await;
    }
    if visit.is_post() && visit.params.get("password").is_some() {
        return Ok("Login error. Must pass username and password in request body".into_response());
    }
    let _share;
    let (sender, zip) = if visit.is_multipart() {
        read_multipart(&mut visit, body).await?
    } else {
        if visit.is_post() && visit.has_content_type("application/x-www-form-urlencoded") {
            _share = body.add_form(&mut visit.params).await?;
        }
        if visit.is_post() && visit.params.get("action") == Some("login") {
            return visit.log_in().await;
        }
        (visit.sender().await?, None)
    };
    let (user, is_cross_site) = match sender {
        Sender::Known { user, is_cross_site } => (user, is_cross_site),
        Sender::Stranger => return Ok(visit.ask_to_log_in()),
        Sender::Refused(cause) => return Ok(format!("Login error: {cause}").into_response()),
    };
    let (is_post, Visit { operations, head, params, .. }) = (visit.is_post(), visit);
    let mut call = Call { operations, user, params, headers: head.headers, zip: zip.into(), echo: Map::new() };
    let operation = Operation::find(path, &call.params);
    if is_cross_site && operation.is_some_and(|operation| operation.is_change) {
        return call.answer(json!({"error": "CSRF validation failed."}));
    }
    let outcome = dispatch(&mut call, path, operation, is_post).await;
    outcome.or_else(|error| call.answer(operation.map_or(Refusal::Error, |operation| operation.refusal).of(error)))
}

/// Reads no more of a file than it must before it knows who sends it, and for which project.
async fn read_multipart(visit: &mut Visit, body: Incoming) -> Result<(Sender, Option<Zip>)> {
    let limit = visit.operations.site.limits.archive_bytes;
    if body.announced.is_some_and(|length| length > limit.saturating_add(multipart::FRAMING_BYTES)) {
        return Err(Error::TooLarge(format!("the zip is larger than the limit of {limit} bytes")));
    }
    let mut form = Multipart::new(visit.header(CONTENT_TYPE).unwrap_or_default(), body)?;
    let file = form.read_to_file(&mut visit.params).await?;
    let sender = visit.sender().await?;
    let Some(file) = file else { return Ok((sender, None)) };
    let has = |name| visit.params.get(name).is_some();
    match sender {
        Sender::Known { .. } if has("project") && (has("ajax") || has("action")) => {
            Ok((sender, Some(form.pass_on(file))))
        }
        Sender::Known { .. } => Ok((sender, Some(form.spool(file, &mut visit.params, true, limit).await?))),
        Sender::Stranger if !has(session::PARAMETER) => {
            let zip = form.spool(file, &mut visit.params, false, limit).await?;
            Ok((visit.sender().await?, Some(zip)))
        }
        _ => Ok((sender, None)),
    }
}

async fn dispatch(call: &mut Call, path: &str, operation: Option<&Operation>, is_post: bool) -> Result<Response> {
    let (ajax, action) = (call.params.get("ajax"), call.params.get("action"));
    if path == "/manager" && ajax.is_some_and(|name| name != "upload") {
        let name = call.params.required("project")?;
        call.echo.insert("project".into(), name.into());
        let id = call.operations.project_id(&call.user, name).await.if_missing(|| no_project(name))?;
        call.echo.insert("projectId".into(), id.into());
    }
    let Some(operation) = operation else {
        return match (path, ajax.or(action)) {
            // This is how a client asks whether its session is alive.
            (_, None) => Ok(().into_response()),
            ("/manager", Some(name)) => Err(Error::Invalid(format!("Cannot execute command {name}"))),
            ("/executor", _) => call.answer(json!({"project": call.params.get("project")})),
            _ => call.done(),
        };
    };
    let must_be_post = (ajax.is_none()).then_some(operation.named_by != NamedBy::Flag);
    if must_be_post.is_some_and(|must_be_post| must_be_post != is_post) {
        let method = if is_post { "GET" } else { "POST" };
        return Err(Error::WrongMethod(format!("{} takes only {method}.", operation.name)));
    }
    (operation.answer)(call).await
}
