//! Pools.

use axum::Json;
use axum::http::StatusCode;
use weir_shared::run::{PoolSize, PoolView};

use super::State;
use super::credentials::Caller;
use super::extract::{Body, Path};
use crate::operations::Result;

/// List the pools, with how much of each is in use.
#[utoipa::path(get, path = "/api/v1/pools", responses((status = 200, body = Vec<PoolView>)))]
pub async fn list_pools(operations: State, user: Caller) -> Result<Json<Vec<PoolView>>> {
    operations.pools(&user).await.map(Json)
}

/// Add a pool, or change its size. Jobs on workers go on.
#[utoipa::path(put, path = "/api/v1/pools/{pool}", params(("pool" = String, Path)), request_body = PoolSize, responses((status = 204)))]
pub async fn set_pool(
    operations: State,
    user: Caller,
    Path(name): Path<String>,
    Body(body): Body<PoolSize>,
) -> Result<StatusCode> {
    operations.set_pool(&user, &name, Some(body.size)).await.map(|()| StatusCode::NO_CONTENT)
}

/// Remove a pool. Runs that name it can no longer be started, and its queued jobs wait until it is added again.
#[utoipa::path(delete, path = "/api/v1/pools/{pool}", params(("pool" = String, Path)), responses((status = 204)))]
pub async fn remove_pool(operations: State, user: Caller, Path(name): Path<String>) -> Result<StatusCode> {
    operations.set_pool(&user, &name, None).await.map(|()| StatusCode::NO_CONTENT)
}
