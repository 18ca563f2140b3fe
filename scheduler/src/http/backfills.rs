//! Backfills.

use axum::Json;
use axum::http::StatusCode;
use weir_shared::ids::BackfillId;
use weir_shared::schedule::{BackfillRequest, BackfillView};

use super::State;
use super::credentials::Caller;
use super::extract::{Body, Path, Query, limit, wait};
use super::runs::Wait;
use crate::operations::Result;

/// Run a flow for a range of past dates, or preview the dates.
#[utoipa::path(post, path = "/api/v1/projects/{project}/flows/{flow}/backfills", params(("project" = String, Path), ("flow" = String, Path)),
    request_body = BackfillRequest, responses((status = 201, body = BackfillView), (status = 200, description = "A preview", body = BackfillView)))]
pub async fn start_backfill(
    operations: State,
    user: Caller,
    Path((project, flow)): Path<(String, String)>,
    Body(request): Body<BackfillRequest>,
) -> Result<(StatusCode, Json<BackfillView>)> {
    let status = if request.preview { StatusCode::OK } else { StatusCode::CREATED };
    Ok((status, Json(operations.start_backfill(&user, &project, &flow, request).await?)))
}

#[derive(serde::Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct BackfillFilter {
    project: Option<String>,
    /// Only those with a lower id, for the next page.
    before: Option<i32>,
    /// 50 by default.
    #[param(minimum = 1, maximum = 100)]
    limit: Option<u32>,
}

/// List backfills, newest first.
#[utoipa::path(get, path = "/api/v1/backfills", params(BackfillFilter), responses((status = 200, body = Vec<BackfillView>)))]
pub async fn list_backfills(
    operations: State,
    user: Caller,
    Query(filter): Query<BackfillFilter>,
) -> Result<Json<Vec<BackfillView>>> {
    operations.backfills(&user, filter.project.as_deref(), filter.before, limit(filter.limit, 50, 100)?).await.map(Json)
}

/// Show a backfill and each of its dates.
#[utoipa::path(get, path = "/api/v1/backfills/{id}", params(("id" = i32, Path), Wait), responses((status = 200, body = BackfillView)))]
pub async fn get_backfill(
    operations: State,
    user: Caller,
    Path(id): Path<BackfillId>,
    Query(query): Query<Wait>,
) -> Result<Json<BackfillView>> {
    operations.backfill(&user, id, wait(query.wait)?).await.map(Json)
}

/// Kill a backfill's runs, and start no more of its dates.
#[utoipa::path(post, path = "/api/v1/backfills/{id}/cancel", params(("id" = i32, Path)), responses((status = 200, body = BackfillView)))]
pub async fn cancel_backfill(
    operations: State,
    user: Caller,
    Path(id): Path<BackfillId>,
) -> Result<Json<BackfillView>> {
    operations.cancel_backfill(&user, id).await.map(Json)
}

/// Run every failed or cancelled date again, from its start and on the project's live version.
#[utoipa::path(post, path = "/api/v1/backfills/{id}/retry", params(("id" = i32, Path)), responses((status = 200, body = BackfillView)))]
pub async fn retry_backfill(operations: State, user: Caller, Path(id): Path<BackfillId>) -> Result<Json<BackfillView>> {
    operations.retry_backfill(&user, id).await.map(Json)
}
