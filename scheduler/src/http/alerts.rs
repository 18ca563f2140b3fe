//! Webhooks, and the records of mail, webhooks and callbacks.

use axum::Json;
use axum::http::StatusCode;
use serde::Deserialize;
use utoipa::IntoParams;
use weir_shared::alert::{DeliveryState, DeliveryView, NewWebhook, WebhookView};
use weir_shared::api::Problem;
use weir_shared::ids::RunId;

use super::State;
use super::credentials::Caller;
use super::extract::{Body, Path, Query, limit};
use crate::operations::Result;

/// List the webhooks.
#[utoipa::path(get, path = "/api/v1/webhooks", responses((status = 200, body = Vec<WebhookView>)))]
pub async fn list_webhooks(operations: State, user: Caller) -> Result<Json<Vec<WebhookView>>> {
    operations.webhooks(&user).await.map(Json)
}

/// Send the alerts of a project, or of the whole site, to a URL.
#[utoipa::path(post, path = "/api/v1/webhooks", request_body = NewWebhook, responses((status = 201, body = WebhookView)))]
pub async fn add_webhook(
    operations: State,
    user: Caller,
    Body(new): Body<NewWebhook>,
) -> Result<(StatusCode, Json<WebhookView>)> {
    Ok((StatusCode::CREATED, Json(operations.add_webhook(&user, new).await?)))
}

/// Remove a webhook. Its pending deliveries fail.
#[utoipa::path(delete, path = "/api/v1/webhooks/{id}", params(("id" = i32, Path)), responses((status = 200, body = WebhookView)))]
pub async fn remove_webhook(operations: State, user: Caller, Path(id): Path<i32>) -> Result<Json<WebhookView>> {
    operations.remove_webhook(&user, id).await.map(Json)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct DeliveryFilter {
    project: Option<String>,
    run: Option<i64>,
    #[param(inline)]
    state: Option<DeliveryState>,
    /// Only records with a lower id, for the next page.
    before: Option<i64>,
    /// 20 by default.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<u32>,
}

/// List the records of mail, webhooks and job callbacks, newest first.
#[utoipa::path(get, path = "/api/v1/deliveries", params(DeliveryFilter), responses((status = 200, body = Vec<DeliveryView>)))]
pub async fn list_deliveries(
    operations: State,
    user: Caller,
    Query(filter): Query<DeliveryFilter>,
) -> Result<Json<Vec<DeliveryView>>> {
    let DeliveryFilter { project, run, state, before, limit: most } = filter;
    operations
        .deliveries(&user, project.as_deref(), run.map(RunId), state, before, limit(most, 20, 1_000)?)
        .await
        .map(Json)
}

/// Try a pending or failed delivery again now.
#[utoipa::path(post, path = "/api/v1/deliveries/{id}/retry", params(("id" = i64, Path)),
    responses((status = 200, body = DeliveryView), (status = 409, description = "It has been delivered", body = Problem)))]
pub async fn retry_delivery(operations: State, user: Caller, Path(id): Path<i64>) -> Result<Json<DeliveryView>> {
    operations.retry_delivery(&user, id).await.map(Json)
}
