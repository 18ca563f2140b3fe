//! A project's versions.

use axum::Json;
use axum::body::HttpBody;
use axum::http::StatusCode;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_LENGTH, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use futures_util::{Stream, TryStreamExt};
use serde::Deserialize;
use utoipa::IntoParams;
use weir_shared::api::Problem;
use weir_shared::project::{Rollback, Uploaded, VersionView};

use super::State;
use super::credentials::Caller;
use super::extract::{Body, Path, Query, limit};
use crate::operations::{Arrival, Download, Error, Result};

#[derive(utoipa::ToSchema)]
#[schema(value_type = String, format = Binary)]
pub struct Zip(#[expect(dead_code, reason = "it only describes a body")] Vec<u8>);

/// With the length that the sender announced.
pub fn pieces_of(zip: axum::body::Body) -> (Option<u64>, impl Stream<Item = Result<bytes::Bytes>>) {
    (
        zip.size_hint().exact(),
        zip.into_data_stream().map_err(|error| Error::Invalid(format!("the upload broke off: {error}"))),
    )
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct Creation {
    /// Create the project if there is none of this name, and the zip loads.
    create: Option<bool>,
    /// The schedules that its triggers add start out paused.
    paused: Option<bool>,
}

/// Upload a zip as the project's live version.
#[utoipa::path(post, path = "/api/v1/projects/{project}/versions", params(("project" = String, Path), Creation),
    request_body(content = inline(Zip), content_type = "application/zip"),
    responses((status = 201, body = Uploaded), (status = 422, description = "The project has errors", body = Problem)))]
pub async fn upload(
    operations: State,
    user: Caller,
    Path(project): Path<String>,
    Query(Creation { create, paused }): Query<Creation>,
    zip: axum::body::Body,
) -> Result<(StatusCode, Json<Uploaded>)> {
    let (length, zip) = pieces_of(zip);
    let how = Arrival { may_create: create == Some(true), is_paused: paused == Some(true) };
    Ok((StatusCode::CREATED, Json(operations.upload(&user, &project, how, length, zip).await?)))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct VersionPage {
    /// Only lower versions, for the next page.
    before: Option<i32>,
    /// 20 by default.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<u32>,
}

/// List a project's versions, newest first.
#[utoipa::path(get, path = "/api/v1/projects/{project}/versions", params(("project" = String, Path), VersionPage),
    responses((status = 200, body = Vec<VersionView>)))]
pub async fn list_versions(
    operations: State,
    user: Caller,
    Path(project): Path<String>,
    Query(page): Query<VersionPage>,
) -> Result<Json<Vec<VersionView>>> {
    operations.versions(&user, &project, page.before, limit(page.limit, 20, 1_000)?).await.map(Json)
}

impl<Pieces: Stream<Item = Result<Vec<u8>>> + Send + 'static> IntoResponse for Download<Pieces> {
    fn into_response(self) -> Response {
        let name = self.facts.project.replace(|c: char| !c.is_ascii_alphanumeric() && !"-.".contains(c), "_");
        let disposition = format!("attachment; filename=\"{name}-{}.zip\"", self.facts.version);
        let headers = [
            (CONTENT_TYPE, "application/zip".into()),
            (CONTENT_LENGTH, self.length.to_string()),
            (CONTENT_DISPOSITION, disposition),
        ];
        (headers, axum::body::Body::from_stream(self.pieces)).into_response()
    }
}

/// Download a version's zip, as it was uploaded.
#[utoipa::path(get, path = "/api/v1/projects/{project}/versions/{version}/zip",
    params(("project" = String, Path), ("version" = i32, Path)),
    responses((status = 200, body = inline(Zip), content_type = "application/zip")))]
pub async fn download(
    operations: State,
    user: Caller,
    Path((project, version)): Path<(String, i32)>,
) -> Result<Response> {
    Ok(operations.download(&user, &project, Some(version)).await?.into_response())
}

/// Make another version the live one. Runs that exist keep theirs.
#[utoipa::path(post, path = "/api/v1/projects/{project}/rollback", params(("project" = String, Path)),
    request_body = Option<Rollback>, responses((status = 200, body = Uploaded)))]
pub async fn roll_back(
    operations: State,
    user: Caller,
    Path(project): Path<String>,
    Body(Rollback { version }): Body<Rollback>,
) -> Result<Json<Uploaded>> {
    operations.roll_back(&user, &project, version).await.map(Json)
}
