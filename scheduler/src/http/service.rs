//! The service itself: health and metrics.

use axum::http::header::{CONTENT_TYPE, HeaderName};

use super::State;
use crate::operations::Result;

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
#[utoipa::path(get, path = "/metrics", security(()),
    responses((status = 200, body = String, content_type = "application/openmetrics-text")))]
pub async fn metrics(operations: State) -> ([(HeaderName, &'static str); 1], String) {
    ([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], operations.metrics.render())
}
