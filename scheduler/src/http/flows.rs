//! The flows and jobs of a project's live version.

use axum::Json;
use weir_shared::project::{FlowView, JobDefinition, JobOverride, ProjectView};
use weir_shared::schedule::FlowLock;

use super::State;
use super::credentials::Caller;
use super::extract::{Body, Path};
use crate::operations::Result;

/// Show a flow's jobs and what each depends on.
#[utoipa::path(get, path = "/api/v1/projects/{project}/flows/{flow}", params(("project" = String, Path), ("flow" = String, Path)),
    responses((status = 200, body = FlowView)))]
pub async fn get_flow(
    operations: State,
    user: Caller,
    Path((project, flow)): Path<(String, String)>,
) -> Result<Json<FlowView>> {
    operations.flow(&user, &project, &flow).await.map(Json)
}

/// Show a job's properties, and where each comes from.
#[utoipa::path(get, path = "/api/v1/projects/{project}/flows/{flow}/jobs/{job}",
    params(("project" = String, Path), ("flow" = String, Path), ("job" = String, Path)), responses((status = 200, body = JobDefinition)))]
pub async fn get_job(
    operations: State,
    user: Caller,
    Path((project, flow, job)): Path<(String, String, String)>,
) -> Result<Json<JobDefinition>> {
    operations.job_definition(&user, &project, &flow, &job).await.map(Json)
}

/// Change a job's properties until the next upload. It makes a new version.
#[utoipa::path(patch, path = "/api/v1/projects/{project}/flows/{flow}/jobs/{job}",
    params(("project" = String, Path), ("flow" = String, Path), ("job" = String, Path)), request_body = JobOverride,
    responses((status = 200, body = JobDefinition)))]
pub async fn override_job(
    operations: State,
    user: Caller,
    Path((project, flow, job)): Path<(String, String, String)>,
    Body(change): Body<JobOverride>,
) -> Result<Json<JobDefinition>> {
    operations.override_job(&user, &project, &flow, &job, &change).await.map(Json)
}

/// Lock a flow, so that no run of it is started. Runs that exist go on.
#[utoipa::path(put, path = "/api/v1/projects/{project}/flows/{flow}/lock", params(("project" = String, Path), ("flow" = String, Path)),
    request_body = FlowLock, responses((status = 200, body = ProjectView)))]
pub async fn lock_flow(
    operations: State,
    user: Caller,
    Path((project, flow)): Path<(String, String)>,
    Body(lock): Body<FlowLock>,
) -> Result<Json<ProjectView>> {
    operations.lock_flow(&user, &project, &flow, Some(&lock.message)).await.map(Json)
}

/// Unlock a flow.
#[utoipa::path(delete, path = "/api/v1/projects/{project}/flows/{flow}/lock", params(("project" = String, Path), ("flow" = String, Path)),
    responses((status = 200, body = ProjectView)))]
pub async fn unlock_flow(
    operations: State,
    user: Caller,
    Path((project, flow)): Path<(String, String)>,
) -> Result<Json<ProjectView>> {
    operations.lock_flow(&user, &project, &flow, None).await.map(Json)
}
