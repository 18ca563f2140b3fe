//! What an upload would change, and what an attempt was given.

use axum::Json;
use weir_shared::api::Problem;
use weir_shared::ids::RunId;
use weir_shared::project::Preview;
use weir_shared::run::Recipe;

use super::State;
use super::credentials::Caller;
use super::extract::{Path, Query};
use super::versions::{Zip, pieces_of};
use crate::operations::Result;

/// Show what uploading a zip would change, and change nothing.
#[utoipa::path(post, path = "/api/v1/projects/{project}/plan", params(("project" = String, Path)),
    request_body(content = inline(Zip), content_type = "application/zip"),
    responses((status = 200, body = Preview), (status = 422, description = "The project has errors", body = Problem)))]
pub async fn plan_upload(
    operations: State,
    user: Caller,
    Path(project): Path<String>,
    zip: axum::body::Body,
) -> Result<Json<Preview>> {
    let (length, zip) = pieces_of(zip);
    operations.preview_upload(&user, &project, length, zip).await.map(Json)
}

#[derive(serde::Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct WhichAttempt {
    /// From 0. The default is the last that was made.
    attempt: Option<u32>,
}

/// Show all that an attempt was given, but for secrets and passwords, so that it can be run again elsewhere.
#[utoipa::path(get, path = "/api/v1/runs/{id}/jobs/{job}/recipe", params(("id" = i64, Path), ("job" = String, Path), WhichAttempt),
    responses((status = 200, body = Recipe)))]
pub async fn get_recipe(
    operations: State,
    user: Caller,
    Path((id, job)): Path<(RunId, String)>,
    Query(which): Query<WhichAttempt>,
) -> Result<Json<Recipe>> {
    operations.recipe(&user, id, &job, which.attempt).await.map(Json)
}
