//! The REST API. Its OpenAPI document is made from the handlers.

mod accounts;
mod alerts;
mod backfills;
mod connections;
pub mod credentials;
mod document;
mod extract;
mod feed;
mod flows;
mod pools;
mod previews;
mod problem;
mod projects;
mod queue;
mod runs;
mod schedules;
mod secrets;
mod service;
mod steering;
mod versions;
mod workers;

use std::sync::Arc;

use axum::Json;
use axum::http::{HeaderMap, Method, Uri};
use axum::middleware::from_fn_with_state;
use axum::routing::get;

use tokio::net::TcpListener;

use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::operations::{Error, Operations};

type State = axum::extract::State<Arc<Operations>>;

pub async fn serve(listener: TcpListener, operations: Arc<Operations>) -> std::convert::Infallible {
    // A route is closed unless it is listed as open.
    let closed = OpenApiRouter::new()
        .routes(routes!(projects::list_projects, projects::create_project))
        .routes(routes!(projects::get_project, projects::describe_project, projects::delete_project))
        .routes(routes!(projects::purge_project))
        .routes(routes!(projects::list_grants))
        .routes(routes!(projects::set_grant, projects::remove_grant))
        .routes(routes!(versions::list_versions, versions::upload))
        .routes(routes!(versions::download))
        .routes(routes!(previews::plan_upload))
        .routes(routes!(previews::get_recipe))
        .routes(routes!(versions::roll_back))
        .routes(routes!(flows::get_flow))
        .routes(routes!(flows::get_job, flows::override_job))
        .routes(routes!(flows::lock_flow, flows::unlock_flow))
        .routes(routes!(accounts::get_caller))
        .routes(routes!(accounts::change_password))
        .routes(routes!(accounts::list_users, accounts::create_user))
        .routes(routes!(accounts::get_user, accounts::change_user, accounts::remove_user))
        .routes(routes!(accounts::import_users))
        .routes(routes!(accounts::list_tokens, accounts::create_token))
        .routes(routes!(accounts::revoke_token))
        .routes(routes!(accounts::list_groups))
        .routes(routes!(accounts::set_group, accounts::remove_group))
        .routes(routes!(accounts::list_roles))
        .routes(routes!(accounts::set_role, accounts::remove_role))
        .routes(routes!(accounts::read_audit))
        .routes(routes!(runs::get_options))
        .routes(routes!(runs::list_attempts))
        .routes(routes!(projects::set_proxy_users))
        .routes(routes!(secrets::list_secrets))
        .routes(routes!(secrets::set_secret, secrets::remove_secret))
        .routes(routes!(runs::start))
        .routes(routes!(runs::list_runs))
        .routes(routes!(runs::get_run))
        .routes(routes!(runs::list_jobs))
        .routes(routes!(runs::list_events))
        .routes(routes!(runs::why))
        .routes(routes!(runs::read_log))
        .routes(routes!(runs::rerun))
        .routes(routes!(runs::repeat))
        .routes(routes!(schedules::create_schedule))
        .routes(routes!(schedules::list_schedules))
        .routes(routes!(schedules::get_schedule, schedules::replace_schedule, schedules::remove_schedule))
        .routes(routes!(schedules::pause_schedules))
        .routes(routes!(schedules::resume_schedules))
        .routes(routes!(schedules::list_firings))
        .routes(routes!(backfills::start_backfill))
        .routes(routes!(backfills::list_backfills))
        .routes(routes!(backfills::get_backfill))
        .routes(routes!(backfills::cancel_backfill))
        .routes(routes!(backfills::retry_backfill))
        .routes(routes!(steering::cancel))
        .routes(routes!(steering::pause))
        .routes(routes!(steering::resume))
        .routes(routes!(steering::retry_failed))
        .routes(routes!(steering::kill_job))
        .routes(routes!(steering::mark_done))
        .routes(routes!(steering::edit_job))
        .routes(routes!(feed::read_feed))
        .routes(routes!(feed::stream_feed))
        .routes(routes!(alerts::list_webhooks, alerts::add_webhook))
        .routes(routes!(alerts::remove_webhook))
        .routes(routes!(alerts::list_deliveries))
        .routes(routes!(alerts::retry_delivery))
        .routes(routes!(queue::get_queue, queue::set_queue))
        .routes(routes!(pools::list_pools))
        .routes(routes!(pools::set_pool, pools::remove_pool))
        .routes(routes!(workers::list_workers))
        .routes(routes!(workers::drain))
        .routes(routes!(workers::resume_worker))
        .routes(routes!(workers::evict))
        .route_layer(from_fn_with_state(operations.clone(), credentials::require_user));
    let (router, api) = OpenApiRouter::new()
        .routes(routes!(service::health))
        .routes(routes!(service::readiness))
        .routes(routes!(service::metrics))
        .routes(routes!(accounts::log_in))
        .merge(closed)
        .split_for_parts();
    let api = Arc::new(document::complete(api));
    let router = router
        .route("/api/v1/openapi.json", get(async move || Json(api)))
        .merge(crate::web::router(&operations))
        .fallback(async |method: Method, uri: Uri, headers: HeaderMap| {
            crate::web::refuse(&headers, Error::NotFound(format!("there is nothing at {method} {}", uri.path())))
        })
        .method_not_allowed_fallback(async |method: Method, uri: Uri| {
            Error::WrongMethod(format!("{} does not take {method}", uri.path()))
        })
        .with_state(operations.clone());
    let router = axum::Router::new().fallback_service(router).layer(from_fn_with_state(operations, crate::ajax::claim));
    connections::serve(listener, router).await
}
