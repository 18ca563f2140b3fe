//! Users, groups, roles, tokens, grants and the audit log, as the REST API has them.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::openapi::{ObjectBuilder, RefOr, Schema};
use utoipa::{PartialSchema, ToSchema};

use super::{Permission, Permissions};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct UserView {
    pub name: String,
    pub email: Option<String>,
    pub roles: Vec<String>,
    pub groups: Vec<String>,
    /// The accounts that they may add to the proxy users of a project that they administer.
    pub proxy_users: Vec<String>,
    /// What their own roles and those of their groups allow on every project.
    #[schema(value_type = Vec<Permission>)]
    pub permissions: Permissions,
    pub has_password: bool,
    pub is_disabled: bool,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Timestamp,
}

/// What is left out stays as it is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct UserChange {
    /// At least 8 characters. Setting it ends the user's sessions. A user with none can use only tokens.
    pub password: Option<String>,
    /// Empty for none.
    pub email: Option<String>,
    pub roles: Option<Vec<String>>,
    /// A group that does not exist yet is made.
    pub groups: Option<Vec<String>>,
    pub proxy_users: Option<Vec<String>>,
    /// Disabling ends their sessions. They cannot log in, and their tokens do not work, until they are enabled.
    pub is_disabled: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewUser {
    pub name: String,
    #[serde(flatten)]
    pub details: UserChange,
}

/// The derived schema would ask for both parts, and each forbids the other's fields.
impl PartialSchema for NewUser {
    fn schema() -> RefOr<Schema> {
        let RefOr::T(Schema::Object(details)) = UserChange::schema() else { return UserChange::schema() };
        ObjectBuilder::from(details)
            .description(None::<String>)
            .property("name", String::schema())
            .required("name")
            .into()
    }
}

impl ToSchema for NewUser {}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PasswordChange {
    pub current: String,
    pub new: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct GroupView {
    pub name: String,
    pub roles: Vec<String>,
    pub members: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct GroupRoles {
    pub roles: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct RoleView {
    pub name: String,
    /// They hold on every project.
    #[schema(value_type = Vec<Permission>)]
    pub permissions: Permissions,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PermissionList {
    #[schema(value_type = Vec<Permission>)]
    pub permissions: Permissions,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Imported {
    pub added: Vec<String>,
    /// Users who already existed. They keep their passwords.
    pub updated: Vec<String>,
    pub groups: u32,
    pub roles: u32,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TokenRequest {
    pub name: String,
    /// Until it expires: 90 by default, 3,650 at most.
    #[serde(default)]
    #[schema(minimum = 1, maximum = 3650)]
    pub days: Option<u32>,
    /// The caller's own. It is needed unless the request has it already, or comes with an administrator's token.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub password: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct TokenView {
    pub id: i64,
    pub user: String,
    pub name: String,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Timestamp,
    /// Right to within a minute.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub used_at: Option<Timestamp>,
    #[schema(value_type = String, format = DateTime)]
    pub expires_at: Timestamp,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct NewToken {
    /// Shown only this once.
    pub token: String,
    #[serde(flatten)]
    pub details: TokenView,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Holder {
    User,
    Group,
}

/// What a project allows one user or group.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Grant {
    pub holder: Holder,
    pub name: String,
    #[schema(value_type = Vec<Permission>)]
    pub permissions: Permissions,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct AuditEntry {
    pub id: i64,
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
    pub user: String,
    /// Absent for a change to the site, and for a login.
    pub project: Option<String>,
    pub kind: AuditKind,
    pub message: String,
}

/// Up to `PROPERTY_OVERRIDE`, these are Azkaban's.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    ToSchema,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE", ascii_case_insensitive)]
pub enum AuditKind {
    Created,
    Deleted,
    Purge,
    Uploaded,
    Description,
    UserPermission,
    GroupPermission,
    ProxyUser,
    Schedule,
    Sla,
    PropertyOverride,
    Rollback,
    FlowLock,
    Secret,
    Webhook,
    Delivery,
    /// A run was started.
    Run,
    /// A run or a job was to be killed.
    Kill,
    /// Any other command for a live run.
    Steer,
    Backfill,
    Worker,
    Pool,
    Login,
    FailedLogin,
    Logout,
    Token,
    User,
    Group,
    Role,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct AuditFilter {
    pub project: Option<String>,
    pub user: Option<String>,
    #[param(inline)]
    pub kind: Option<AuditKind>,
    /// Only entries with a lower id, for the next page.
    pub before: Option<i64>,
    /// 100 by default.
    #[param(minimum = 1, maximum = 1000)]
    pub limit: Option<u32>,
}
