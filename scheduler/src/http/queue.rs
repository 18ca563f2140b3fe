//! Holding the site's queue.

use axum::Json;
use weir_shared::api::Queue;

use super::State;
use super::credentials::Caller;
use super::extract::Body;
use crate::operations::Result;

/// Show whether the site's queue is held.
#[utoipa::path(get, path = "/api/v1/queue", responses((status = 200, body = Queue)))]
pub async fn get_queue(operations: State, user: Caller) -> Result<Json<Queue>> {
    operations.queue(&user).await.map(Json)
}

/// Hold or release the site's queue.
#[utoipa::path(put, path = "/api/v1/queue", request_body = Queue, responses((status = 200, body = Queue)))]
pub async fn set_queue(operations: State, user: Caller, Body(queue): Body<Queue>) -> Result<Json<Queue>> {
    operations.set_queue_held(&user, queue.is_held).await.map(|()| Json(queue))
}
