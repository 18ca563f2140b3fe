//! A project's zip, in and out.

use std::sync::PoisonError;

use axum::body::Body;
use axum::http::StatusCode;
use axum::http::header::{
    CONTENT_DISPOSITION, CONTENT_LENGTH, CONTENT_TYPE, HeaderName, LOCATION, SET_COOKIE, USER_AGENT,
};
use axum::response::{IntoResponse, Response};
use serde_json::json;
use url::form_urlencoded::byte_serialize;
use weir_shared::access::Permission;
use weir_shared::project::{Diagnostic, Uploaded};

use super::call::{Call, describe};
use super::projects::page;
use super::wire::html;
use crate::operations::{Error, Result};
use crate::store::projects::ProjectRow;

/// Only a missing project may be 410, or end in "doesn't exist.": `azkaban` then creates it and tries again, for ever.
pub fn status_of(error: &Error) -> StatusCode {
    match error {
        Error::NotFound(_) => StatusCode::GONE,
        Error::Forbidden(Permission::Write, _) => StatusCode::BAD_REQUEST,
        Error::Forbidden(..) => StatusCode::FORBIDDEN,
        Error::TooLarge(_) => StatusCode::PAYLOAD_TOO_LARGE,
        Error::InvalidProject(_) | Error::Internal(_) => StatusCode::INTERNAL_SERVER_ERROR,
        Error::Unavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
        _ => StatusCode::BAD_REQUEST,
    }
}

fn lines(diagnostics: &[Diagnostic]) -> String {
    diagnostics.iter().map(|diagnostic| html(&diagnostic.to_string()).replace('\n', "<br>") + "<br>").collect()
}

async fn find_project(call: &Call) -> Result<ProjectRow> {
    let name = call.params.filled("project").ok_or_else(|| Error::Invalid("No project name found.".into()))?;
    call.operations.project_for(&call.user, name, Permission::Write).await
}

async fn store(call: &Call, project: &ProjectRow) -> Result<Uploaded> {
    let zip = call.zip.lock().unwrap_or_else(PoisonError::into_inner).take();
    let zip = zip.ok_or_else(|| Error::Invalid("No file found. Send the zip as the multipart field 'file'.".into()))?;
    call.operations.upload(&call.user, &project.name, Default::default(), None, zip).await
}

pub async fn upload(call: &Call) -> Result<Response> {
    let (project, outcome) = match find_project(call).await {
        Ok(project) => (Some(project.clone()), store(call, &project).await),
        Err(error) => (None, Err(error)),
    };
    let name = call.params.get("project").unwrap_or_default();
    let (status, mut body) = match outcome {
        Ok(Uploaded { project_id, version, warnings, .. }) => {
            let mut body = json!({"projectId": project_id.to_string(), "version": version.to_string()});
            if !warnings.is_empty() {
                body["warn"] = lines(&warnings).into();
            }
            (StatusCode::OK, body)
        }
        Err(error) => {
            let is_shown = matches!(error, Error::InvalidProject(_) | Error::TooLarge(_)) && hides_failures(call);
            (if is_shown { StatusCode::OK } else { status_of(&error) }, json!({"error": in_words(call, name, error)}))
        }
    };
    if let Some(project) = project.filter(|_| body.get("error").is_some()) {
        body["projectId"] = project.id.to_string().into();
        body["version"] = project.live_version.unwrap_or(0).to_string().into();
    }
    if call.params.get("ajax").is_none() {
        return Ok(redirect(&format!("/{}", page(name)), body["error"].as_str()));
    }
    Ok((status, call.answer(body)?).into_response())
}

/// The client `azkaban` shows an upload's error only under status 200. Of Python's clients it alone sends no length.
fn hides_failures(call: &Call) -> bool {
    let agent = call.headers.get(USER_AGENT);
    !call.headers.contains_key(CONTENT_LENGTH)
        && agent.is_some_and(|agent| agent.as_bytes().starts_with(b"python-requests"))
}

fn in_words(call: &Call, project: &str, error: Error) -> String {
    match error {
        Error::NotFound(_) => format!("Installation Failed. Project '{} doesn't exist.", html(project)),
        Error::Forbidden(Permission::Write, _) => {
            format!("Installation Failed. User '{}' does not have write access.", call.user.name)
        }
        Error::InvalidProject(errors) => format!("Installation Failed.<br>{}", lines(&errors)),
        Error::Invalid(cause) => html(&cause),
        other => format!("Installation Failed.<br>{}<br>", html(&describe(other))),
    }
}

/// How Azkaban answers a browser. No page of Weir's prints the cookie.
fn redirect(to: &str, failure: Option<&str>) -> Response {
    let (kind, message) = failure.map_or(("success", "Installation succeeded."), |cause| ("failure", cause));
    let message: String = byte_serialize(&message.as_bytes()[..message.floor_char_boundary(512)]).collect();
    let cookie = format!("azkaban.{kind}.message={message}; Path=/; Max-Age=10; HttpOnly; SameSite=Strict");
    (StatusCode::FOUND, [(LOCATION, to.to_owned()), (SET_COOKIE, cookie)]).into_response()
}

pub async fn download(call: &Call) -> Result<Response> {
    let find = async {
        let project = call.project(Permission::Read).await?;
        let version = call.params.optional_number("version")?.filter(|&version| version != -1);
        call.operations.download(&call.user, &project.name, version).await
    };
    let zip = match find.await {
        Ok(zip) => zip,
        Err(error) => return Ok(redirect("/", Some(&describe(error)))),
    };
    let name: String = byte_serialize(zip.facts.project.as_bytes()).collect();
    let headers = [
        (CONTENT_TYPE, "application/zip".into()),
        (CONTENT_LENGTH, zip.length.to_string()),
        (CONTENT_DISPOSITION, format!("attachment; filename=\"{name}.zip\"")),
        (HeaderName::from_static("version"), zip.facts.version.to_string()),
        (HeaderName::from_static("projectid"), zip.facts.project_id.to_string()),
    ];
    Ok((headers, Body::from_stream(zip.pieces)).into_response())
}

/// Weir has no upload lock, so whoever has `WRITE` may always upload.
pub async fn setting(call: &Call) -> Result<Response> {
    call.project(Permission::Read).await?;
    call.answer(json!({"isUploadLocked": false, "adhocUpload": true}))
}

pub async fn change_setting(call: &Call) -> Result<Response> {
    super::site::require_admin(call)?;
    call.params.required("adhocUpload")?;
    if !call.params.is_true("adhocUpload") {
        return Err(Error::Invalid("Weir has no upload lock. Grant WRITE to the deployment account alone.".into()));
    }
    call.done()
}
