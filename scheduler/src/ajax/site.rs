//! The site as a whole: its health, its workers and its queue.

use axum::response::Response;
use serde_json::json;
use weir_shared::access::Permission;
use weir_shared::api::WorkerState;

use super::call::{Call, respond};
use super::session::{Sender, Visit};
use super::wire::Layout;
use crate::operations::{Error, Result};

/// Anyone gets the keys and the database's health. The rest is blank but for an administrator.
pub async fn status(visit: &Visit) -> Response {
    let is_up = visit.operations.check_ready().await.is_ok();
    let mut status = json!({
        "version": "", "pid": "", "installationPath": "", "usedMemory": 0, "xmx": 0,
        "isDatabaseUp": is_up, "executorStatusMap": {},
    });
    let states = if is_up { visit.operations.worker_states().await.unwrap_or_default() } else { Vec::new() };
    for (id, state) in
        states.into_iter().filter(|(_, state)| !matches!(state, WorkerState::Lost | WorkerState::Stopped))
    {
        status["executorStatusMap"][id.to_string()] =
            json!({"id": id, "host": "", "port": 0, "isActive": state == WorkerState::Ready});
    }
    if is_up
        && let Ok(Sender::Known { user, .. }) = visit.sender().await
        && user.is_admin()
    {
        status["version"] = env!("CARGO_PKG_VERSION").into();
        status["pid"] = std::process::id().to_string().into();
        status["installationPath"] = std::env::current_exe().unwrap_or_default().to_string_lossy().into();
        for worker in visit.operations.workers(&user).await.unwrap_or_default() {
            if let Some(entry) = status["executorStatusMap"].get_mut(worker.id.to_string()) {
                entry["host"] = worker.name.into();
            }
        }
    }
    respond(&status, Layout::Indented)
}

/// For the operations that Weir has no use for, which still answer only those whom Azkaban would.
pub fn require_admin(call: &Call) -> Result<()> {
    let refusal = || Error::Forbidden(Permission::Admin, "Permission denied. Need the admin role.".into());
    if call.user.is_admin() { Ok(()) } else { Err(refusal()) }
}

/// Workers join and leave by themselves, so the list is never stale.
pub async fn reload_workers(call: &Call) -> Result<Response> {
    require_admin(call)?;
    call.answer(json!({"status": "success"}))
}

async fn set_queue_held(call: &Call, is_held: bool) -> Result<Response> {
    call.operations.set_queue_held(&call.user, is_held).await?;
    call.answer(json!({"status": "success"}))
}

pub async fn hold_queue(call: &Call) -> Result<Response> {
    set_queue_held(call, true).await
}

pub async fn release_queue(call: &Call) -> Result<Response> {
    set_queue_held(call, false).await
}
