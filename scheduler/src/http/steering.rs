//! Commands for a live run. Each answers with the run as it then stands.

use axum::Json;
use axum::http::StatusCode;
use utoipa::IntoResponses;
use weir_shared::api::{JobEdit, Note, Problem, RunView};
use weir_shared::ids::RunId;
use weir_shared::run::Command;

use super::State;
use super::credentials::Caller;
use super::extract::{Body, Path};
use crate::operations::{Result, User};

type Answer = Result<(StatusCode, Json<RunView>)>;

#[derive(IntoResponses)]
#[expect(dead_code, reason = "it only describes the answers")]
enum Answers {
    /// Done.
    #[response(status = 200)]
    Done(RunView),
    /// Stored. No scheduler leads at the moment, and the next one will carry it out.
    #[response(status = 202)]
    Pending(RunView),
    /// Refused, because of the state of the run or job.
    #[response(status = 409)]
    Refused(Problem),
}

async fn steer(operations: &State, user: &User, id: RunId, command: Command) -> Answer {
    let (delivery, run) = operations.command(user, id, command).await?;
    Ok((delivery.into(), Json(run)))
}

/// Kill the run's jobs and cancel the rest.
#[utoipa::path(post, path = "/api/v1/runs/{id}/cancel", params(("id" = i64, Path)), responses(Answers))]
pub async fn cancel(operations: State, user: Caller, Path(id): Path<RunId>) -> Answer {
    steer(&operations, &user, id, Command::Cancel).await
}

/// Let queued and running jobs finish, and queue no more.
#[utoipa::path(post, path = "/api/v1/runs/{id}/pause", params(("id" = i64, Path)), responses(Answers))]
pub async fn pause(operations: State, user: Caller, Path(id): Path<RunId>) -> Answer {
    steer(&operations, &user, id, Command::Pause).await
}

/// Let a paused run go on.
#[utoipa::path(post, path = "/api/v1/runs/{id}/resume", params(("id" = i64, Path)), responses(Answers))]
pub async fn resume(operations: State, user: Caller, Path(id): Path<RunId>) -> Answer {
    steer(&operations, &user, id, Command::Resume).await
}

/// Give a live run's failed jobs another attempt.
#[utoipa::path(post, path = "/api/v1/runs/{id}/retry-failed", params(("id" = i64, Path)), responses(Answers))]
pub async fn retry_failed(operations: State, user: Caller, Path(id): Path<RunId>) -> Answer {
    steer(&operations, &user, id, Command::RetryFailed).await
}

/// Kill one job. It is retried if it has retries left.
#[utoipa::path(post, path = "/api/v1/runs/{id}/jobs/{job}/kill", params(("id" = i64, Path), ("job" = String, Path)),
    responses(Answers))]
pub async fn kill_job(operations: State, user: Caller, Path((id, job)): Path<(RunId, String)>) -> Answer {
    steer(&operations, &user, id, Command::KillJob { job }).await
}

/// Count a job as done, because its work was done by hand.
#[utoipa::path(post, path = "/api/v1/runs/{id}/jobs/{job}/mark-done", params(("id" = i64, Path), ("job" = String, Path)),
    request_body = Note, responses(Answers))]
pub async fn mark_done(
    operations: State,
    user: Caller,
    Path((id, job)): Path<(RunId, String)>,
    Body(body): Body<Note>,
) -> Answer {
    steer(&operations, &user, id, Command::MarkDone { job, note: body.note }).await
}

/// Set properties for a job's next attempt, in this run and its reruns.
#[utoipa::path(patch, path = "/api/v1/runs/{id}/jobs/{job}", params(("id" = i64, Path), ("job" = String, Path)),
    request_body = JobEdit, responses(Answers))]
pub async fn edit_job(
    operations: State,
    user: Caller,
    Path((id, job)): Path<(RunId, String)>,
    Body(body): Body<JobEdit>,
) -> Answer {
    steer(&operations, &user, id, Command::EditJob { job, properties: body.properties }).await
}
