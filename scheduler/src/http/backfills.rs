//! Backfills.

use axum::http::StatusCode;
use axum::{Extension, Json};
use weir_shared::ids::BackfillId;
use weir_shared::schedule::{BackfillRequest, BackfillView};

use super::State;
use super::extract::{Body, Path, Query, wait};
use super::runs::Wait;
use crate::operations::{Result, User};

/// Run a flow for a range of past dates, or preview the dates.
#[utoipa::path(post, path = "/api/v1/projects/{project}/flows/{flow}/backfills", params(("project" = String, Path), ("flow" = String, Path)),
    request_body = BackfillRequest, responses((status = 201, body = BackfillView), (status = 200, description = "A preview", body = BackfillView)))]
pub async fn start_backfill(
    operations: State,
    user: Extension<User>,
    Path((project, flow)): Path<(String, String)>,
    Body(request): Body<BackfillRequest>,
) -> Result<(StatusCode, Json<BackfillView>)> {
    let status = if request.preview { StatusCode::OK } else { StatusCode::CREATED };
    Ok((status, Json(operations.start_backfill(&user, &project, &flow, request).await?)))
}

/// List the 50 newest backfills.
#[utoipa::path(get, path = "/api/v1/backfills", responses((status = 200, body = Vec<BackfillView>)))]
pub async fn list_backfills(operations: State) -> Result<Json<Vec<BackfillView>>> {
    operations.backfills().await.map(Json)
}

/// Show a backfill and each of its dates.
#[utoipa::path(get, path = "/api/v1/backfills/{id}", params(("id" = i32, Path), Wait), responses((status = 200, body = BackfillView)))]
pub async fn get_backfill(
    operations: State,
    Path(id): Path<BackfillId>,
    Query(query): Query<Wait>,
) -> Result<Json<BackfillView>> {
    operations.backfill(id, wait(query.wait)?).await.map(Json)
}

/// Kill a backfill's runs, and start no more of its dates.
#[utoipa::path(post, path = "/api/v1/backfills/{id}/cancel", params(("id" = i32, Path)), responses((status = 200, body = BackfillView)))]
pub async fn cancel_backfill(
    operations: State,
    user: Extension<User>,
    Path(id): Path<BackfillId>,
) -> Result<Json<BackfillView>> {
    operations.cancel_backfill(&user, id).await.map(Json)
}

/// Run every failed or cancelled date again, from its start and on the project's live version.
#[utoipa::path(post, path = "/api/v1/backfills/{id}/retry", params(("id" = i32, Path)), responses((status = 200, body = BackfillView)))]
pub async fn retry_backfill(operations: State, Path(id): Path<BackfillId>) -> Result<Json<BackfillView>> {
    operations.retry_backfill(id).await.map(Json)
}
