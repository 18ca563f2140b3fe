//! Schedules and their firings.

use axum::Json;
use axum::http::StatusCode;
use jiff::Timestamp;
use serde::Deserialize;
use utoipa::IntoParams;

use weir_shared::ids::ScheduleId;
use weir_shared::occurrence::Firing;
use weir_shared::schedule::{ScheduleDefinition, ScheduleView, Selection};

use super::State;
use super::credentials::Caller;
use super::extract::{Body, Path, Query, limit};
use crate::operations::Result;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct Beginning {
    /// It starts out paused.
    paused: Option<bool>,
}

/// Add a schedule to a flow, which may have several.
#[utoipa::path(post, path = "/api/v1/projects/{project}/flows/{flow}/schedules",
    params(("project" = String, Path), ("flow" = String, Path), Beginning),
    request_body = ScheduleDefinition, responses((status = 201, body = ScheduleView)))]
pub async fn create_schedule(
    operations: State,
    user: Caller,
    Path((project, flow)): Path<(String, String)>,
    Query(Beginning { paused }): Query<Beginning>,
    Body(definition): Body<ScheduleDefinition>,
) -> Result<(StatusCode, Json<ScheduleView>)> {
    Ok((
        StatusCode::CREATED,
        Json(operations.create_schedule(&user, &project, &flow, definition, paused == Some(true)).await?),
    ))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct ScheduleFilter {
    project: Option<String>,
    flow: Option<String>,
    /// Only those with a higher id, for the next page.
    after: Option<i32>,
    /// 1,000 by default.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<u32>,
}

/// List schedules.
#[utoipa::path(get, path = "/api/v1/schedules", params(ScheduleFilter), responses((status = 200, body = Vec<ScheduleView>)))]
pub async fn list_schedules(
    operations: State,
    user: Caller,
    Query(filter): Query<ScheduleFilter>,
) -> Result<Json<Vec<ScheduleView>>> {
    operations
        .schedules(
            &user,
            filter.project.as_deref(),
            filter.flow.as_deref(),
            ScheduleId(filter.after.unwrap_or(0)),
            Some(limit(filter.limit, 1_000, 1_000)?),
        )
        .await
        .map(Json)
}

/// Show a schedule.
#[utoipa::path(get, path = "/api/v1/schedules/{id}", params(("id" = i32, Path)), responses((status = 200, body = ScheduleView)))]
pub async fn get_schedule(operations: State, user: Caller, Path(id): Path<ScheduleId>) -> Result<Json<ScheduleView>> {
    operations.schedule(&user, id).await.map(Json)
}

/// Replace a schedule's definition. It keeps its id and its firings, and a parameter sent back masked keeps its value.
#[utoipa::path(put, path = "/api/v1/schedules/{id}", params(("id" = i32, Path)), request_body = ScheduleDefinition,
    responses((status = 200, body = ScheduleView)))]
pub async fn replace_schedule(
    operations: State,
    user: Caller,
    Path(id): Path<ScheduleId>,
    Body(definition): Body<ScheduleDefinition>,
) -> Result<Json<ScheduleView>> {
    operations.replace_schedule(&user, id, definition).await.map(Json)
}

/// Remove a schedule and the record of its firings. Its runs stay.
#[utoipa::path(delete, path = "/api/v1/schedules/{id}", params(("id" = i32, Path)), responses((status = 200, body = ScheduleView)))]
pub async fn remove_schedule(
    operations: State,
    user: Caller,
    Path(id): Path<ScheduleId>,
) -> Result<Json<ScheduleView>> {
    operations.remove_schedule(&user, id).await.map(Json)
}

/// Pause schedules. Answers with those that were not paused already.
#[utoipa::path(post, path = "/api/v1/schedules/pause", request_body = Selection, responses((status = 200, body = Vec<ScheduleId>)))]
pub async fn pause_schedules(
    operations: State,
    user: Caller,
    Body(selection): Body<Selection>,
) -> Result<Json<Vec<ScheduleId>>> {
    operations.set_paused(&user, selection, true).await.map(Json)
}

/// Resume schedules, with no catching up. Answers with those that were paused.
#[utoipa::path(post, path = "/api/v1/schedules/resume", request_body = Selection, responses((status = 200, body = Vec<ScheduleId>)))]
pub async fn resume_schedules(
    operations: State,
    user: Caller,
    Body(selection): Body<Selection>,
) -> Result<Json<Vec<ScheduleId>>> {
    operations.set_paused(&user, selection, false).await.map(Json)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct FiringPage {
    /// Only those due before this, for the next page.
    #[param(value_type = Option<String>, format = DateTime)]
    before: Option<Timestamp>,
    /// 20 by default.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<u32>,
}

/// List a schedule's firings, newest first.
#[utoipa::path(get, path = "/api/v1/schedules/{id}/firings", params(("id" = i32, Path), FiringPage), responses((status = 200, body = Vec<Firing>)))]
pub async fn list_firings(
    operations: State,
    user: Caller,
    Path(id): Path<ScheduleId>,
    Query(page): Query<FiringPage>,
) -> Result<Json<Vec<Firing>>> {
    operations.firings(&user, id, page.before, limit(page.limit, 20, 1_000)?).await.map(Json)
}
