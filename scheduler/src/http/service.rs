//! The service itself: health, metrics and tokens.

use axum::Json;
use axum::http::header::{CONTENT_TYPE, HeaderName};
use axum::http::{HeaderMap, StatusCode};
use weir_shared::api::{Named, NewToken};

use super::State;
use super::extract::{Body, name_and_password};
use crate::operations::{Error, Result};

/// Whether the process is alive.
#[utoipa::path(get, path = "/healthz", security(()), responses((status = 200, body = String)))]
pub async fn health() -> &'static str {
    "ok\n"
}

/// Whether this scheduler can accept work.
#[utoipa::path(get, path = "/readyz", security(()), responses((status = 200, body = String), (status = 503)))]
pub async fn readiness(operations: State) -> Result<&'static str> {
    operations.check_ready().await.map(|()| "ok\n")
}

/// Metrics for Prometheus. They name no project, flow or user.
#[utoipa::path(get, path = "/metrics", security(()), responses((status = 200, body = String)))]
pub async fn metrics(operations: State) -> ([(HeaderName, &'static str); 1], String) {
    ([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], operations.metrics.render())
}

/// Exchange a password for a bearer token.
#[utoipa::path(post, path = "/api/v1/tokens", security(("password" = [])), request_body = Named,
    responses((status = 201, body = NewToken)))]
pub async fn create_token(
    operations: State,
    headers: HeaderMap,
    body: Result<Body<Named>>,
) -> Result<(StatusCode, Json<NewToken>)> {
    let (name, password) =
        name_and_password(&headers).ok_or(Error::Unauthorized("this needs HTTP basic authentication"))?;
    let user = operations.user_by_password(&name, password).await?;
    Ok((StatusCode::CREATED, Json(NewToken { token: operations.create_token(&user, &body?.0.name).await? })))
}
