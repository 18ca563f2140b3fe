//! Projects and their permissions.

use axum::Json;
use axum::http::StatusCode;
use weir_shared::access::{Grant, Holder, PermissionList, Permissions};
use weir_shared::api::Problem;
use weir_shared::project::{Description, NewProject, ProjectFilter, ProjectView};

use super::State;
use super::credentials::Caller;
use super::extract::{Body, Path, Query, limit};
use crate::operations::Result;

/// List the projects that the caller may read, by name.
#[utoipa::path(get, path = "/api/v1/projects", params(ProjectFilter), responses((status = 200, body = Vec<ProjectView>)))]
pub async fn list_projects(
    operations: State,
    user: Caller,
    Query(mut filter): Query<ProjectFilter>,
) -> Result<Json<Vec<ProjectView>>> {
    filter.limit = Some(limit(filter.limit, 1_000, 1_000)?);
    operations.projects(&user, &filter).await.map(Json)
}

/// Create an empty project, with the caller as its admin.
#[utoipa::path(post, path = "/api/v1/projects", request_body = NewProject,
    responses((status = 201, body = ProjectView), (status = 409, description = "The name is taken", body = Problem)))]
pub async fn create_project(
    operations: State,
    user: Caller,
    Body(new): Body<NewProject>,
) -> Result<(StatusCode, Json<ProjectView>)> {
    Ok((StatusCode::CREATED, Json(operations.create_project(&user, &new).await?)))
}

/// Show a project and its flows.
#[utoipa::path(get, path = "/api/v1/projects/{project}", params(("project" = String, Path)),
    responses((status = 200, body = ProjectView)))]
pub async fn get_project(operations: State, user: Caller, Path(project): Path<String>) -> Result<Json<ProjectView>> {
    operations.project(&user, &project).await.map(Json)
}

/// Change a project's description.
#[utoipa::path(patch, path = "/api/v1/projects/{project}", params(("project" = String, Path)), request_body = Description,
    responses((status = 200, body = ProjectView)))]
pub async fn describe_project(
    operations: State,
    user: Caller,
    Path(project): Path<String>,
    Body(body): Body<Description>,
) -> Result<Json<ProjectView>> {
    operations.set_description(&user, &project, &body.description).await.map(Json)
}

/// Delete a project with its schedules, webhooks and secrets. Its runs stay in the history.
#[utoipa::path(delete, path = "/api/v1/projects/{project}", params(("project" = String, Path)),
    responses((status = 204), (status = 409, description = "It has a run that has not ended", body = Problem)))]
pub async fn delete_project(operations: State, user: Caller, Path(project): Path<String>) -> Result<StatusCode> {
    operations.delete_project(&user, &project).await.map(|()| StatusCode::NO_CONTENT)
}

/// Drop the stored zips of the deleted projects that have this name or id.
#[utoipa::path(post, path = "/api/v1/projects/{project}/purge", params(("project" = String, Path)), responses((status = 204)))]
pub async fn purge_project(operations: State, user: Caller, Path(project): Path<String>) -> Result<StatusCode> {
    operations.purge_project(&user, &project).await.map(|()| StatusCode::NO_CONTENT)
}

/// Replace the accounts that the project's jobs may name in `user.to.proxy`.
#[utoipa::path(put, path = "/api/v1/projects/{project}/proxy-users", params(("project" = String, Path)),
    request_body = Vec<String>, responses((status = 200, body = ProjectView)))]
pub async fn set_proxy_users(
    operations: State,
    user: Caller,
    Path(project): Path<String>,
    Body(accounts): Body<Vec<String>>,
) -> Result<Json<ProjectView>> {
    operations.set_proxy_users(&user, &project, &accounts).await.map(Json)
}

/// List what a project grants to users and groups.
#[utoipa::path(get, path = "/api/v1/projects/{project}/permissions", params(("project" = String, Path)),
    responses((status = 200, body = Vec<Grant>)))]
pub async fn list_grants(operations: State, user: Caller, Path(project): Path<String>) -> Result<Json<Vec<Grant>>> {
    operations.grants(&user, &project).await.map(Json)
}

/// Replace what a project grants to one user or group. Answers with all of its grants.
#[utoipa::path(put, path = "/api/v1/projects/{project}/permissions/{holder}/{name}",
    params(("project" = String, Path), ("holder" = Holder, Path), ("name" = String, Path)), request_body = PermissionList,
    responses((status = 200, body = Vec<Grant>), (status = 409, description = "It is the last admin", body = Problem)))]
pub async fn set_grant(
    operations: State,
    user: Caller,
    Path((project, holder, name)): Path<(String, Holder, String)>,
    Body(PermissionList { permissions }): Body<PermissionList>,
) -> Result<Json<Vec<Grant>>> {
    operations.set_grant(&user, &project, Grant { holder, name, permissions }).await.map(Json)
}

/// Take away what a project grants to one user or group. Answers with the grants that remain.
#[utoipa::path(delete, path = "/api/v1/projects/{project}/permissions/{holder}/{name}",
    params(("project" = String, Path), ("holder" = Holder, Path), ("name" = String, Path)),
    responses((status = 200, body = Vec<Grant>), (status = 409, description = "It is the last admin", body = Problem)))]
pub async fn remove_grant(
    operations: State,
    user: Caller,
    Path((project, holder, name)): Path<(String, Holder, String)>,
) -> Result<Json<Vec<Grant>>> {
    operations.set_grant(&user, &project, Grant { holder, name, permissions: Permissions::default() }).await.map(Json)
}
