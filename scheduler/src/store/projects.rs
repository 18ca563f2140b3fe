//! Projects. Names are unique whatever their case. A deleted one keeps its row, for its runs, and frees its name.

use std::collections::BTreeMap;

use sqlx::types::Json;
use sqlx::{FromRow, PgConnection, PgExecutor, Result};
use weir_shared::access::{Permissions, Rights};
use weir_shared::project::{ProjectFilter, ProjectView};

use super::values::Time;

#[derive(Clone, Debug, FromRow)]
pub struct ProjectRow {
    pub id: i32,
    pub name: String,
    pub live_version: Option<i32>,
    pub locked_flows: Json<BTreeMap<String, String>>,
}

/// Its creator becomes its admin. `None` if the name is taken.
pub async fn add(db: impl PgExecutor<'_>, name: &str, description: &str, user: &str) -> Result<Option<i32>> {
    let added = sqlx::query_scalar(
        "WITH project AS (
             INSERT INTO projects (name, description, created_by) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING RETURNING id
         )
         INSERT INTO grants SELECT id, false, $3, $4 FROM project RETURNING project_id",
    );
    added.bind(name).bind(description).bind(user).bind(Permissions::ADMIN.0).fetch_optional(db).await
}

macro_rules! select_rows {
    ($rest:literal) => {
        sqlx::query_as(concat!("SELECT id, name, live_version, locked_flows FROM projects WHERE ", $rest))
    };
}

pub async fn find(db: impl PgExecutor<'_>, name: &str) -> Result<Option<ProjectRow>> {
    select_rows!("deleted_at IS NULL AND lower(name) = lower($1)").bind(name).fetch_optional(db).await
}

pub async fn by_id(db: impl PgExecutor<'_>, id: i32) -> Result<Option<ProjectRow>> {
    select_rows!("deleted_at IS NULL AND id = $1").bind(id).fetch_optional(db).await
}

/// Like [`by_id`], and no other transaction changes or deletes it until this one ends.
pub async fn hold(db: impl PgExecutor<'_>, id: i32) -> Result<Option<ProjectRow>> {
    select_rows!("deleted_at IS NULL AND id = $1 FOR NO KEY UPDATE").bind(id).fetch_optional(db).await
}

/// By name or id, the latest first.
pub async fn deleted(db: impl PgExecutor<'_>, name: &str) -> Result<Vec<ProjectRow>> {
    select_rows!("deleted_at IS NOT NULL AND (lower(name) = lower($1) OR id::text = $1) ORDER BY id DESC")
        .bind(name)
        .fetch_all(db)
        .await
}

#[derive(FromRow)]
struct ViewRow {
    #[sqlx(flatten)]
    row: ProjectRow,
    description: String,
    flows: Option<Vec<String>>,
    proxy_users: Vec<String>,
    created_by: String,
    created_at: Time,
    uploaded_by: Option<String>,
    uploaded_at: Option<Time>,
}

/// By name, among `ids` if they are given.
pub async fn views(
    db: impl PgExecutor<'_>,
    ids: Option<&[i32]>,
    filter: &ProjectFilter,
    rights: &Rights,
) -> Result<Vec<ProjectView>> {
    let rows = sqlx::query_as(
        "SELECT id, name, live_version, locked_flows, description, flows, proxy_users, created_by, created_at, uploaded_by,
                uploaded_at
         FROM projects LEFT JOIN versions ON project_id = id AND version = live_version
         WHERE deleted_at IS NULL AND ($1::integer[] IS NULL OR id = ANY ($1)) AND ($2::text IS NULL OR lower(name) > lower($2))
             AND ($3::text IS NULL OR strpos(lower(concat_ws(E'\\n', name, description, array_to_string(flows, E'\\n'))), lower($3)) > 0)
         ORDER BY lower(name) LIMIT $4",
    );
    let view = |project: ViewRow| ProjectView {
        id: project.row.id,
        permissions: rights.on(project.row.id).reduced(),
        name: project.row.name,
        description: project.description,
        version: project.row.live_version,
        flows: project.flows.unwrap_or_default(),
        proxy_users: project.proxy_users,
        locked_flows: project.row.locked_flows.0,
        changed_by: project.uploaded_by.unwrap_or_else(|| project.created_by.clone()),
        changed_at: project.uploaded_at.unwrap_or(project.created_at).0,
        created_by: project.created_by,
        created_at: project.created_at.0,
    };
    let rows = rows.bind(ids).bind(&filter.after).bind(&filter.search).bind(filter.limit.map(i64::from));
    Ok(rows.persistent(false).fetch_all(db).await?.into_iter().map(view).collect())
}

pub async fn set_live_version(db: impl PgExecutor<'_>, id: i32, version: i32) -> Result<()> {
    sqlx::query("UPDATE projects SET live_version = $2 WHERE id = $1")
        .bind(id)
        .bind(version)
        .execute(db)
        .await
        .map(drop)
}

pub async fn set_description(db: impl PgExecutor<'_>, id: i32, description: &str) -> Result<()> {
    sqlx::query("UPDATE projects SET description = $2 WHERE id = $1")
        .bind(id)
        .bind(description)
        .execute(db)
        .await
        .map(drop)
}

/// They stay as they are until the transaction ends.
pub async fn hold_proxy_users(db: impl PgExecutor<'_>, id: i32) -> Result<Vec<String>> {
    sqlx::query_scalar("SELECT proxy_users FROM projects WHERE id = $1 FOR NO KEY UPDATE").bind(id).fetch_one(db).await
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

/// With all that could make it run or send again. Its grants stay, for its history.
pub async fn delete(db: &mut PgConnection, id: i32) -> Result<()> {
    // This waits for the runs that are being stored, and makes later ones wait.
    sqlx::query("SELECT FROM projects WHERE id = $1 FOR UPDATE").bind(id).execute(&mut *db).await?;
    let deleted = sqlx::query(
        "WITH unscheduled AS (DELETE FROM schedules WHERE project_id = $1),
              unhooked AS (DELETE FROM webhooks WHERE project_id = $1),
              forgotten AS (DELETE FROM secrets WHERE project_id = $1),
              cancelled AS (UPDATE backfills SET is_cancelled = true, obstacle = NULL WHERE project_id = $1
                            AND id IN (SELECT backfill_id FROM backfill_dates WHERE is_pending))
         UPDATE projects SET deleted_at = now() WHERE id = $1",
    );
    deleted.bind(id).execute(db).await.map(drop)
}
