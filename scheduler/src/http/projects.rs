//! Projects and uploads.

use axum::body::HttpBody;
use axum::http::StatusCode;
use axum::{Extension, Json};
use futures_util::TryStreamExt;
use weir_shared::api::{Named, Problem, ProjectView, Uploaded};

use super::State;
use super::extract::{Body, Path, Query};
use crate::operations::{Error, Result, User};

/// List the projects.
#[utoipa::path(get, path = "/api/v1/projects", responses((status = 200, body = Vec<ProjectView>)))]
pub async fn list_projects(operations: State) -> Result<Json<Vec<ProjectView>>> {
    operations.projects().await.map(Json)
}

/// Create an empty project.
#[utoipa::path(post, path = "/api/v1/projects", request_body = Named,
    responses((status = 201, body = ProjectView), (status = 409, description = "The name is taken", body = Problem)))]
pub async fn create_project(
    operations: State,
    user: Extension<User>,
    Body(body): Body<Named>,
) -> Result<(StatusCode, Json<ProjectView>)> {
    Ok((StatusCode::CREATED, Json(operations.create_project(&user, &body.name).await?)))
}

/// Show a project and its flows.
#[utoipa::path(get, path = "/api/v1/projects/{project}", params(("project" = String, Path)),
    responses((status = 200, body = ProjectView)))]
pub async fn get_project(operations: State, Path(project): Path<String>) -> Result<Json<ProjectView>> {
    operations.project(&project).await.map(Json)
}

#[derive(serde::Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct Creation {
    /// Create the project if there is none of this name, and the zip loads.
    create: Option<bool>,
}

/// Upload a zip as the project's live version.
#[utoipa::path(post, path = "/api/v1/projects/{project}/versions", params(("project" = String, Path), Creation),
    request_body(content_type = "application/zip"),
    responses((status = 201, body = Uploaded), (status = 422, description = "The project has errors", body = Problem)))]
pub async fn upload(
    operations: State,
    user: Extension<User>,
    Path(project): Path<String>,
    Query(Creation { create }): Query<Creation>,
    zip: axum::body::Body,
) -> Result<(StatusCode, Json<Uploaded>)> {
    let length = zip.size_hint().exact();
    let zip = zip.into_data_stream().map_err(|error| Error::Invalid(format!("the upload broke off: {error}")));
    Ok((StatusCode::CREATED, Json(operations.upload(&user, &project, create.unwrap_or(false), length, zip).await?)))
}

/// Replace the accounts that the project's jobs may name in `user.to.proxy`.
#[utoipa::path(put, path = "/api/v1/projects/{project}/proxy-users", params(("project" = String, Path)),
    request_body = Vec<String>, responses((status = 200, body = ProjectView)))]
pub async fn set_proxy_users(
    operations: State,
    Path(project): Path<String>,
    Body(users): Body<Vec<String>>,
) -> Result<Json<ProjectView>> {
    operations.set_proxy_users(&project, &users).await.map(Json)
}
