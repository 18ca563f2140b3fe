//! Starting runs, and reading them.

use axum::Json;
use axum::http::header::{CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use serde::Deserialize;
use utoipa::IntoParams;
use weir_shared::api::{
    Accepted, AttemptView, EventView, IDEMPOTENCY_HEADER, JobPage, LOG_ATTEMPT_HEADER, LOG_COMPLETE_HEADER,
    LOG_NEXT_HEADER, Problem, RerunOptions, RunFilter, RunView, Why,
};
use weir_shared::ids::RunId;
use weir_shared::run::RunOptions;

use super::State;
use super::credentials::Caller;
use super::extract::{Body, Path, Query, limit, wait};
use crate::operations::{LogQuery, Result};

/// Start a run of a flow.
#[utoipa::path(post, path = "/api/v1/projects/{project}/flows/{flow}/runs",
    params(("project" = String, Path), ("flow" = String, Path),
        ("Idempotency-Key" = Option<String>, Header, description = "The same caller and key get the same run, however often they ask")),
    request_body = Option<RunOptions>,
    responses((status = 201, body = Accepted), (status = 409, description = "The flow is already running", body = Problem)))]
pub async fn start(
    operations: State,
    user: Caller,
    Path((project, flow)): Path<(String, String)>,
    headers: HeaderMap,
    Body(options): Body<RunOptions>,
) -> Result<(StatusCode, Json<Accepted>)> {
    let key = headers.get(IDEMPOTENCY_HEADER).map(|key| String::from_utf8_lossy(key.as_bytes()));
    Ok((StatusCode::CREATED, Json(operations.start(&user, &project, &flow, options, key.as_deref()).await?)))
}

/// Start a run that goes on from the failures of a finished one.
#[utoipa::path(post, path = "/api/v1/runs/{id}/rerun", params(("id" = i64, Path)), request_body = Option<RerunOptions>,
    responses((status = 201, body = Accepted), (status = 409, body = Problem,
        description = "It cannot be rerun, or (code `directory-gone`) only with `fresh_directory`")))]
pub async fn rerun(
    operations: State,
    user: Caller,
    Path(id): Path<RunId>,
    Body(options): Body<RerunOptions>,
) -> Result<(StatusCode, Json<Accepted>)> {
    Ok((StatusCode::CREATED, Json(operations.rerun(&user, id, options).await?)))
}

#[derive(Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Repetition {
    /// In place of the earlier run's. A value that is still masked stands for the one that it had.
    options: Option<RunOptions>,
}

/// Start the whole flow again on the live version, with a run's options and logical time.
#[utoipa::path(post, path = "/api/v1/runs/{id}/repeat", params(("id" = i64, Path)), request_body = Option<Repetition>,
    responses((status = 201, body = Accepted), (status = 409, description = "The flow is already running", body = Problem)))]
pub async fn repeat(
    operations: State,
    user: Caller,
    Path(id): Path<RunId>,
    Body(body): Body<Repetition>,
) -> Result<(StatusCode, Json<Accepted>)> {
    Ok((StatusCode::CREATED, Json(operations.repeat(&user, id, body.options).await?)))
}

/// List runs, newest first.
#[utoipa::path(get, path = "/api/v1/runs", params(RunFilter), responses((status = 200, body = Vec<RunView>)))]
pub async fn list_runs(operations: State, user: Caller, Query(filter): Query<RunFilter>) -> Result<Json<Vec<RunView>>> {
    limit(filter.limit, 20, 1_000)?;
    operations.runs(&user, &filter).await.map(Json)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct Wait {
    /// Seconds to wait for its end, 600 at most.
    pub wait: Option<f64>,
}

/// Show a run.
#[utoipa::path(get, path = "/api/v1/runs/{id}", params(("id" = i64, Path), Wait), responses((status = 200, body = RunView)))]
pub async fn get_run(
    operations: State,
    user: Caller,
    Path(id): Path<RunId>,
    Query(query): Query<Wait>,
) -> Result<Json<RunView>> {
    operations.run(&user, id, wait(query.wait)?).await.map(Json)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct Page {
    offset: Option<u32>,
    /// 1,000 by default.
    #[param(minimum = 1, maximum = 10000)]
    limit: Option<u32>,
}

/// List a run's jobs and embedded flows.
#[utoipa::path(get, path = "/api/v1/runs/{id}/jobs", params(("id" = i64, Path), Page), responses((status = 200, body = JobPage)))]
pub async fn list_jobs(
    operations: State,
    user: Caller,
    Path(id): Path<RunId>,
    Query(page): Query<Page>,
) -> Result<Json<JobPage>> {
    operations.jobs(&user, id, page.offset.unwrap_or(0), limit(page.limit, 1_000, 10_000)?).await.map(Json)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct After {
    /// The number of the last event already seen.
    after: Option<i32>,
    /// Seconds to wait for a new event, 600 at most.
    wait: Option<f64>,
}

/// List a run's events in order, 5,000 at a time.
#[utoipa::path(get, path = "/api/v1/runs/{id}/events", params(("id" = i64, Path), After),
    responses((status = 200, body = Vec<EventView>)))]
pub async fn list_events(
    operations: State,
    user: Caller,
    Path(id): Path<RunId>,
    Query(query): Query<After>,
) -> Result<Json<Vec<EventView>>> {
    operations.events(&user, id, query.after.unwrap_or(0), wait(query.wait)?).await.map(Json)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct LogWindow {
    /// From 0. The default is the last that was made.
    attempt: Option<u32>,
    /// In bytes. A negative one counts back from the end.
    offset: Option<i64>,
    /// In bytes: 4 MiB by default.
    #[param(minimum = 1, maximum = 4194304)]
    limit: Option<u32>,
    /// Seconds to wait for output past the offset, 600 at most.
    wait: Option<f64>,
}

/// Read part of an attempt's log, as the bytes that the job wrote.
#[utoipa::path(get, path = "/api/v1/runs/{id}/jobs/{job}/log", params(("id" = i64, Path), ("job" = String, Path), LogWindow),
    responses((status = 200, body = String, headers(
        ("weir-attempt" = u32, description = "The attempt that this is of"),
        ("weir-next-offset" = u64, description = "The offset to ask for next"),
        ("weir-log-complete" = bool, description = "Whether the attempt has ended and nothing follows")))))]
pub async fn read_log(
    operations: State,
    user: Caller,
    Path((id, job)): Path<(RunId, String)>,
    Query(window): Query<LogWindow>,
) -> Result<impl IntoResponse> {
    let query = LogQuery {
        attempt: window.attempt,
        offset: window.offset.unwrap_or(0),
        most: Some(limit(window.limit, 4 << 20, 4 << 20)? as usize),
        wait: wait(window.wait)?,
    };
    let piece = operations.log(&user, id, &job, query).await?;
    let position = [
        (LOG_ATTEMPT_HEADER, piece.attempt.to_string()),
        (LOG_NEXT_HEADER, piece.next_offset.to_string()),
        (LOG_COMPLETE_HEADER, piece.is_complete.to_string()),
    ];
    Ok(([(CONTENT_TYPE, "text/plain; charset=utf-8"), (X_CONTENT_TYPE_OPTIONS, "nosniff")], position, piece.bytes))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct OneJob {
    /// Only this job, by nested id.
    job: Option<String>,
}

/// Say what a run and its jobs wait for.
#[utoipa::path(get, path = "/api/v1/runs/{id}/why", params(("id" = i64, Path), OneJob), responses((status = 200, body = Why)))]
pub async fn why(
    operations: State,
    user: Caller,
    Path(id): Path<RunId>,
    Query(query): Query<OneJob>,
) -> Result<Json<Why>> {
    operations.why(&user, id, query.job).await.map(Json)
}

/// Show the options that a run was started with. Values that look like passwords are masked.
#[utoipa::path(get, path = "/api/v1/runs/{id}/options", params(("id" = i64, Path)), responses((status = 200, body = RunOptions)))]
pub async fn get_options(operations: State, user: Caller, Path(id): Path<RunId>) -> Result<Json<RunOptions>> {
    operations.run_options(&user, id).await.map(Json)
}

/// List a job's attempts in order.
#[utoipa::path(get, path = "/api/v1/runs/{id}/jobs/{job}/attempts", params(("id" = i64, Path), ("job" = String, Path)),
    responses((status = 200, body = Vec<AttemptView>)))]
pub async fn list_attempts(
    operations: State,
    user: Caller,
    Path((id, job)): Path<(RunId, String)>,
) -> Result<Json<Vec<AttemptView>>> {
    operations.attempts(&user, id, &job).await.map(Json)
}
