//! Projects. Names are unique whatever their case.

use std::collections::BTreeMap;

use sqlx::types::Json;
use sqlx::{FromRow, PgExecutor, Result};
use weir_shared::api::ProjectView;

#[derive(Clone, Debug, FromRow)]
pub struct ProjectRow {
    pub id: i32,
    pub name: String,
    pub live_version: Option<i32>,
    pub locked_flows: Json<BTreeMap<String, String>>,
}

/// False if the name is taken.
pub async fn add(db: impl PgExecutor<'_>, name: &str, user: &str) -> Result<bool> {
    let added = sqlx::query("INSERT INTO projects (name, created_by) VALUES ($1, $2) ON CONFLICT DO NOTHING");
    Ok(added.bind(name).bind(user).execute(db).await?.rows_affected() == 1)
}

pub async fn find(db: impl PgExecutor<'_>, name: &str) -> Result<Option<ProjectRow>> {
    let found =
        sqlx::query_as("SELECT id, name, live_version, locked_flows FROM projects WHERE lower(name) = lower($1)");
    found.bind(name).fetch_optional(db).await
}

/// One project, or all of them.
pub async fn views(db: impl PgExecutor<'_>, id: Option<i32>) -> Result<Vec<ProjectView>> {
    let rows = sqlx::query_as(
        "SELECT name, live_version, coalesce(flows, '{}'), proxy_users, locked_flows
         FROM projects LEFT JOIN versions ON project_id = id AND version = live_version
         WHERE $1::integer IS NULL OR id = $1 ORDER BY lower(name)",
    );
    let view = |(name, version, flows, proxy_users, Json(locked_flows))| ProjectView {
        name,
        version,
        flows,
        proxy_users,
        locked_flows,
    };
    Ok(rows.bind(id).fetch_all(db).await?.into_iter().map(view).collect())
}

/// Makes the next version the live one, and holds the project's row until the transaction ends.
pub async fn next_version(db: impl PgExecutor<'_>, id: i32) -> Result<i32> {
    let next = sqlx::query_scalar(
        "UPDATE projects SET live_version = coalesce(live_version, 0) + 1 WHERE id = $1 RETURNING live_version",
    );
    next.bind(id).fetch_one(db).await
}

pub async fn set_proxy_users(db: impl PgExecutor<'_>, id: i32, users: &[String]) -> Result<()> {
    sqlx::query("UPDATE projects SET proxy_users = $2 WHERE id = $1").bind(id).bind(users).execute(db).await.map(drop)
}

/// With no `message`, unlocks the flow.
pub async fn set_lock(db: impl PgExecutor<'_>, id: i32, flow: &str, message: Option<&str>) -> Result<()> {
    let set = sqlx::query(
        "UPDATE projects SET locked_flows = jsonb_strip_nulls(locked_flows || jsonb_build_object($2::text, $3::text)) WHERE id = $1",
    );
    set.bind(id).bind(flow).bind(message).execute(db).await.map(drop)
}
