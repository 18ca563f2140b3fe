//! Workers. A command answers with the worker as it then stands, or with 202 if no scheduler leads.

use axum::Json;
use axum::http::StatusCode;
use weir_shared::api::{Eviction, WorkerView};
use weir_shared::ids::WorkerId;

use super::State;
use super::credentials::Caller;
use super::extract::{Body, Path};
use crate::engine::WorkerCommand;
use crate::operations::{Result, User};

type Answer = Result<(StatusCode, Json<WorkerView>)>;

async fn steer(operations: &State, user: &User, id: WorkerId, command: WorkerCommand) -> Answer {
    let (delivery, worker) = operations.steer_worker(user, id, command).await?;
    Ok((delivery.into(), Json(worker)))
}

/// List the workers that have joined.
#[utoipa::path(get, path = "/api/v1/workers", responses((status = 200, body = Vec<WorkerView>)))]
pub async fn list_workers(operations: State, user: Caller) -> Result<Json<Vec<WorkerView>>> {
    operations.workers(&user).await.map(Json)
}

/// Let a worker finish its runs, and give it no others until it is resumed or restarted.
#[utoipa::path(post, path = "/api/v1/workers/{id}/drain", params(("id" = i32, Path)), responses((status = "2XX", body = WorkerView)))]
pub async fn drain(operations: State, user: Caller, Path(id): Path<WorkerId>) -> Answer {
    steer(&operations, &user, id, WorkerCommand::Drain).await
}

/// Give a drained worker new runs again.
#[utoipa::path(post, path = "/api/v1/workers/{id}/resume", params(("id" = i32, Path)), responses((status = "2XX", body = WorkerView)))]
pub async fn resume_worker(operations: State, user: Caller, Path(id): Path<WorkerId>) -> Answer {
    steer(&operations, &user, id, WorkerCommand::Resume).await
}

/// Stop a worker's jobs and give it up, so that its runs move or fail.
#[utoipa::path(post, path = "/api/v1/workers/{id}/evict", params(("id" = i32, Path)), request_body = Option<Eviction>,
    responses((status = "2XX", body = WorkerView)))]
pub async fn evict(
    operations: State,
    user: Caller,
    Path(id): Path<WorkerId>,
    Body(Eviction { force }): Body<Eviction>,
) -> Answer {
    steer(&operations, &user, id, WorkerCommand::Evict { force }).await
}
