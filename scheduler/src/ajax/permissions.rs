//! A project's grants and proxy users.

use axum::response::Response;
use serde_json::{Value, json};
use weir_shared::access::{Grant, Holder, Permission};

use super::call::{Call, Reword};
use crate::operations::{Error, Result};

async fn list(call: &Call, holder: Holder) -> Result<Response> {
    let grants = call.operations.grants(&call.user, &call.project(Permission::Read).await?.name).await?;
    let held = grants.into_iter().filter(|grant| grant.holder == holder);
    let held: Vec<Value> = held.map(|grant| json!({"username": grant.name, "permission": grant.permissions})).collect();
    call.answer(json!({"permissions": held}))
}

pub async fn of_users(call: &Call) -> Result<Response> {
    list(call, Holder::User).await
}

pub async fn of_groups(call: &Call) -> Result<Response> {
    list(call, Holder::Group).await
}

async fn set(call: &Call, is_new: bool) -> Result<Response> {
    let project = call.project(Permission::Admin).await?.name;
    let name = call.params.required("name")?;
    let (holder, label) = if call.params.is_true("group") { (Holder::Group, "Group") } else { (Holder::User, "User") };
    let mut permissions = Vec::new();
    for permission in Permission::OF_PROJECTS {
        // All five, so that a misspelt one does not quietly take a right away.
        let field = format!("permissions[{}]", permission.to_string().to_lowercase());
        call.params.required(&field)?;
        permissions.extend(call.params.is_true(&field).then_some(permission));
    }
    let grants = call.operations.grants(&call.user, &project).await?;
    match (is_new, grants.iter().any(|grant| grant.holder == holder && grant.name == name)) {
        (true, true) => return Err(Error::Conflict(format!("{label} permission already exists."))),
        (false, false) => return Err(Error::NotFound(format!("Permissions for {name} cannot be found."))),
        _ => {}
    }
    let grant = Grant { holder, name: name.into(), permissions: permissions.into() };
    call.operations.set_grant(&call.user, &project, grant).await.if_missing(|| "User is invalid.".into())?;
    call.done()
}

pub async fn add(call: &Call) -> Result<Response> {
    set(call, true).await
}

pub async fn change(call: &Call) -> Result<Response> {
    set(call, false).await
}

pub async fn proxy_users(call: &Call) -> Result<Response> {
    let project = call.operations.project(&call.user, &call.project(Permission::Read).await?.name).await?;
    call.answer(json!({"proxyUsers": project.proxy_users}))
}

async fn set_proxy_user(call: &Call, is_listed: bool) -> Result<Response> {
    let (project, name) = (call.project(Permission::Admin).await?.name, call.params.required("name")?);
    let change = |accounts: &mut Vec<String>| {
        accounts.retain(|account| account != name);
        accounts.extend(is_listed.then(|| name.into()));
    };
    let changed = call.operations.change_proxy_users(&call.user, &project, change).await;
    changed.if_forbidden(|| format!("User {} has no permission to add {name} as proxy user.", call.user.name))?;
    call.done()
}

pub async fn add_proxy_user(call: &Call) -> Result<Response> {
    set_proxy_user(call, true).await
}

pub async fn remove_proxy_user(call: &Call) -> Result<Response> {
    set_proxy_user(call, false).await
}
