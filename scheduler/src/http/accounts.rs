//! Users, groups, roles, tokens and the audit log.

use axum::Json;
use axum::http::{HeaderMap, StatusCode};
use serde::Deserialize;
use utoipa::IntoParams;
use weir_shared::access::{
    AuditEntry, AuditFilter, GroupRoles, GroupView, Imported, NewToken, NewUser, PasswordChange, PermissionList,
    RoleView, TokenRequest, TokenView, UserChange, UserView,
};

use super::State;
use super::credentials::{Caller, Peer, name_and_password};
use super::extract::{Body, Path, Query, Raw, limit};
use crate::operations::{Error, Result};

/// Exchange a password for a bearer token.
#[utoipa::path(post, path = "/api/v1/tokens", security(("password" = [])), request_body = TokenRequest,
    responses((status = 201, body = NewToken)))]
pub async fn log_in(
    operations: State,
    Peer(peer): Peer,
    headers: HeaderMap,
    body: Result<Body<TokenRequest>>,
) -> Result<(StatusCode, Json<NewToken>)> {
    let (name, password) =
        name_and_password(&headers).ok_or(Error::Unauthorized("this needs HTTP basic authentication"))?;
    let user = operations.log_in(&name, password, peer).await?;
    Ok((StatusCode::CREATED, Json(operations.create_token(&user, &name, &body?.0, peer).await?)))
}

/// Make a token for the caller, or as an administrator for any user.
#[utoipa::path(post, path = "/api/v1/users/{user}/tokens", params(("user" = String, Path)), request_body = TokenRequest,
    responses((status = 201, body = NewToken)))]
pub async fn create_token(
    operations: State,
    user: Caller,
    Peer(peer): Peer,
    Path(owner): Path<String>,
    Body(request): Body<TokenRequest>,
) -> Result<(StatusCode, Json<NewToken>)> {
    Ok((StatusCode::CREATED, Json(operations.create_token(&user, &owner, &request, peer).await?)))
}

/// List a user's tokens.
#[utoipa::path(get, path = "/api/v1/users/{user}/tokens", params(("user" = String, Path)), responses((status = 200, body = Vec<TokenView>)))]
pub async fn list_tokens(operations: State, user: Caller, Path(owner): Path<String>) -> Result<Json<Vec<TokenView>>> {
    operations.tokens(&user, &owner).await.map(Json)
}

/// Revoke a token.
#[utoipa::path(delete, path = "/api/v1/tokens/{id}", params(("id" = i64, Path)), responses((status = 200, body = TokenView)))]
pub async fn revoke_token(operations: State, user: Caller, Path(id): Path<i64>) -> Result<Json<TokenView>> {
    operations.revoke_token(&user, id).await.map(Json)
}

/// Show the caller.
#[utoipa::path(get, path = "/api/v1/me", responses((status = 200, body = UserView)))]
pub async fn get_caller(operations: State, user: Caller) -> Result<Json<UserView>> {
    operations.user(&user, &user.name).await.map(Json)
}

/// Change the caller's password. It ends their sessions, and leaves their tokens.
#[utoipa::path(put, path = "/api/v1/me/password", request_body = PasswordChange, responses((status = 204)))]
pub async fn change_password(
    operations: State,
    user: Caller,
    Peer(peer): Peer,
    Body(change): Body<PasswordChange>,
) -> Result<StatusCode> {
    operations.change_password(&user, change, peer).await.map(|()| StatusCode::NO_CONTENT)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct UserPage {
    /// The name of the last user already seen, for the next page.
    after: Option<String>,
    /// 1,000 by default.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<u32>,
}

/// List the users by name.
#[utoipa::path(get, path = "/api/v1/users", params(UserPage), responses((status = 200, body = Vec<UserView>)))]
pub async fn list_users(operations: State, user: Caller, Query(page): Query<UserPage>) -> Result<Json<Vec<UserView>>> {
    operations.users(&user, &page.after.unwrap_or_default(), limit(page.limit, 1_000, 1_000)?).await.map(Json)
}

/// Add a user.
#[utoipa::path(post, path = "/api/v1/users", request_body = NewUser, responses((status = 201, body = UserView)))]
pub async fn create_user(
    operations: State,
    user: Caller,
    Body(new): Body<NewUser>,
) -> Result<(StatusCode, Json<UserView>)> {
    Ok((StatusCode::CREATED, Json(operations.create_user(&user, new).await?)))
}

/// Show a user.
#[utoipa::path(get, path = "/api/v1/users/{user}", params(("user" = String, Path)), responses((status = 200, body = UserView)))]
pub async fn get_user(operations: State, user: Caller, Path(name): Path<String>) -> Result<Json<UserView>> {
    operations.user(&user, &name).await.map(Json)
}

/// Change a user.
#[utoipa::path(patch, path = "/api/v1/users/{user}", params(("user" = String, Path)), request_body = UserChange,
    responses((status = 200, body = UserView)))]
pub async fn change_user(
    operations: State,
    user: Caller,
    Path(name): Path<String>,
    Body(change): Body<UserChange>,
) -> Result<Json<UserView>> {
    operations.change_user(&user, &name, change).await.map(Json)
}

/// Remove a user with their tokens and grants. Their schedules go on.
#[utoipa::path(delete, path = "/api/v1/users/{user}", params(("user" = String, Path)), responses((status = 200, body = UserView)))]
pub async fn remove_user(operations: State, user: Caller, Path(name): Path<String>) -> Result<Json<UserView>> {
    operations.remove_user(&user, &name).await.map(Json)
}

/// Add or update the users, groups and roles of an azkaban-users.xml.
#[utoipa::path(post, path = "/api/v1/user-imports", request_body(content = String, content_type = "application/xml"),
    responses((status = 200, body = Imported)))]
pub async fn import_users(operations: State, user: Caller, Raw(xml): Raw) -> Result<Json<Imported>> {
    operations.import_users(&user, &xml).await.map(Json)
}

/// List the groups.
#[utoipa::path(get, path = "/api/v1/groups", responses((status = 200, body = Vec<GroupView>)))]
pub async fn list_groups(operations: State, user: Caller) -> Result<Json<Vec<GroupView>>> {
    operations.groups(&user).await.map(Json)
}

/// Add a group, or replace its roles. Its members are set on each user.
#[utoipa::path(put, path = "/api/v1/groups/{group}", params(("group" = String, Path)), request_body = GroupRoles,
    responses((status = 200, body = GroupView)))]
pub async fn set_group(
    operations: State,
    user: Caller,
    Path(name): Path<String>,
    Body(body): Body<GroupRoles>,
) -> Result<Json<GroupView>> {
    operations.set_group(&user, &name, &body.roles).await.map(Json)
}

/// Remove a group with its memberships and grants.
#[utoipa::path(delete, path = "/api/v1/groups/{group}", params(("group" = String, Path)), responses((status = 204)))]
pub async fn remove_group(operations: State, user: Caller, Path(name): Path<String>) -> Result<StatusCode> {
    operations.remove_group(&user, &name).await.map(|()| StatusCode::NO_CONTENT)
}

/// List the roles.
#[utoipa::path(get, path = "/api/v1/roles", responses((status = 200, body = Vec<RoleView>)))]
pub async fn list_roles(operations: State, user: Caller) -> Result<Json<Vec<RoleView>>> {
    operations.roles(&user).await.map(Json)
}

/// Add a role, or replace its permissions. They hold on every project.
#[utoipa::path(put, path = "/api/v1/roles/{role}", params(("role" = String, Path)), request_body = PermissionList,
    responses((status = 200, body = RoleView)))]
pub async fn set_role(
    operations: State,
    user: Caller,
    Path(name): Path<String>,
    Body(body): Body<PermissionList>,
) -> Result<Json<RoleView>> {
    operations.set_role(&user, &name, body.permissions).await.map(Json)
}

/// Remove a role, from its holders too.
#[utoipa::path(delete, path = "/api/v1/roles/{role}", params(("role" = String, Path)), responses((status = 204)))]
pub async fn remove_role(operations: State, user: Caller, Path(name): Path<String>) -> Result<StatusCode> {
    operations.remove_role(&user, &name).await.map(|()| StatusCode::NO_CONTENT)
}

/// List the audit log of a project or of the whole site, newest first.
#[utoipa::path(get, path = "/api/v1/audit", params(AuditFilter), responses((status = 200, body = Vec<AuditEntry>)))]
pub async fn read_audit(
    operations: State,
    user: Caller,
    Query(filter): Query<AuditFilter>,
) -> Result<Json<Vec<AuditEntry>>> {
    limit(filter.limit, 100, 1_000)?;
    operations.audit_log(&user, &filter, 0).await.map(Json)
}
