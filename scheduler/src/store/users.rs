//! Users, and the rights that they have.

use sqlx::{FromRow, PgConnection, PgExecutor, Result};
use weir_shared::access::{Permissions, Rights, UserChange, UserView};

use super::values::Time;

/// The advisory lock under which administrators are added and taken away: "user" in ASCII.
const ADMINS_LOCK: i64 = 0x7573_6572;

#[derive(FromRow)]
pub struct ActiveUser {
    pub name: String,
    pub groups: Vec<String>,
    pub proxy_users: Vec<String>,
    everywhere: i32,
    projects: Option<Vec<i32>>,
    granted: Option<Vec<i32>>,
}

impl ActiveUser {
    pub fn rights(&self) -> Rights {
        let mut rights = Rights { everywhere: Permissions(self.everywhere), ..Rights::default() };
        for (&project, granted) in self.projects.iter().flatten().zip(self.granted.iter().flatten()) {
            rights.granted.entry(project).or_default().0 |= granted;
        }
        rights
    }
}

/// Selects an [`ActiveUser`] from `active_users`.
macro_rules! select_active {
    () => {
        "SELECT name, groups, proxy_users, everywhere, projects, granted FROM active_users, LATERAL (
             SELECT array_agg(project_id) AS projects, array_agg(permissions) AS granted FROM grants
             WHERE NOT is_group AND grants.name = active_users.name OR is_group AND grants.name = ANY (groups)
         ) AS granted "
    };
}
pub(super) use select_active;

pub async fn active(db: impl PgExecutor<'_>, name: &str) -> Result<Option<ActiveUser>> {
    sqlx::query_as(concat!(select_active!(), "WHERE name = $1")).bind(name).fetch_optional(db).await
}

/// The outer `None` is for no such user.
pub async fn password_hash(db: impl PgExecutor<'_>, name: &str) -> Result<Option<Option<String>>> {
    sqlx::query_scalar("SELECT password_hash FROM users WHERE name = $1").bind(name).fetch_optional(db).await
}

pub async fn any_exists(db: impl PgExecutor<'_>) -> Result<bool> {
    sqlx::query_scalar("SELECT EXISTS (SELECT FROM users)").fetch_one(db).await
}

/// Until the transaction ends, no other changes users, groups, roles or grants.
pub async fn hold_all(db: &mut PgConnection) -> Result<()> {
    sqlx::query("SELECT pg_advisory_xact_lock($1)").bind(ADMINS_LOCK).execute(db).await.map(drop)
}

/// Whether anyone who can log in administers the site.
pub async fn any_admin(db: impl PgExecutor<'_>) -> Result<bool> {
    let found = sqlx::query_scalar(
        "SELECT EXISTS (SELECT FROM active_users WHERE everywhere & $1 <> 0 AND password_hash IS NOT NULL)",
    );
    found.bind(Permissions::ADMIN.0).fetch_one(db).await
}

pub async fn admins(db: impl PgExecutor<'_>) -> Result<Vec<String>> {
    sqlx::query_scalar("SELECT name FROM active_users WHERE everywhere & $1 <> 0")
        .bind(Permissions::ADMIN.0)
        .fetch_all(db)
        .await
}

/// False if the name is taken.
pub async fn add(db: impl PgExecutor<'_>, name: &str) -> Result<bool> {
    let added = sqlx::query("INSERT INTO users (name) VALUES ($1) ON CONFLICT DO NOTHING");
    Ok(added.bind(name).execute(db).await?.rows_affected() == 1)
}

/// A new password ends the user's sessions, and so does disabling them.
pub async fn change(
    db: impl PgExecutor<'_>,
    name: &str,
    change: &UserChange,
    password_hash: Option<&str>,
) -> Result<()> {
    let changed = sqlx::query(
        "WITH changed AS (
             UPDATE users SET password_hash = coalesce($2, password_hash), email = nullif(coalesce($3, email), ''),
                 roles = coalesce($4, roles), groups = coalesce($5, groups), proxy_users = coalesce($6, proxy_users),
                 is_disabled = coalesce($7, is_disabled)
             WHERE name = $1 RETURNING id
         ), made AS (
             INSERT INTO groups (name) SELECT unnest($5) ON CONFLICT DO NOTHING
         )
         DELETE FROM tokens WHERE user_id = (SELECT id FROM changed) AND renewal IS NOT NULL AND ($2 IS NOT NULL OR $7)",
    );
    let changed = changed.bind(name).bind(password_hash).bind(&change.email).bind(&change.roles).bind(&change.groups);
    changed.bind(&change.proxy_users).bind(change.is_disabled).execute(db).await.map(drop)
}

/// With their grants, so that a later user of this name inherits nothing.
pub async fn remove(db: impl PgExecutor<'_>, name: &str) -> Result<()> {
    let removed = sqlx::query(
        "WITH revoked AS (DELETE FROM grants WHERE NOT is_group AND name = $1) DELETE FROM users WHERE name = $1",
    );
    removed.bind(name).execute(db).await.map(drop)
}

/// By name: one user, or those after `after`.
pub async fn views(db: impl PgExecutor<'_>, name: Option<&str>, after: &str, most: u32) -> Result<Vec<UserView>> {
    let rows = sqlx::query_as(
        "SELECT name, email, roles, groups, proxy_users, password_hash IS NOT NULL, is_disabled, created_at,
                coalesce((SELECT everywhere FROM active_users WHERE id = users.id), 0)
         FROM users WHERE ($1::text IS NULL OR name = $1) AND name > $2 ORDER BY name LIMIT $3",
    );
    let view =
        |(name, email, roles, groups, proxy_users, has_password, is_disabled, Time(created_at), bits)| UserView {
            name,
            email,
            roles,
            groups,
            proxy_users,
            permissions: Permissions(bits),
            has_password,
            is_disabled,
            created_at,
        };
    Ok(rows.bind(name).bind(after).bind(i64::from(most)).fetch_all(db).await?.into_iter().map(view).collect())
}
