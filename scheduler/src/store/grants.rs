//! What each project allows users and groups.

use sqlx::{PgExecutor, Result};
use weir_shared::access::{Grant, Holder, Permissions};

/// Each with its project.
pub async fn of_projects(db: impl PgExecutor<'_>, ids: &[i32]) -> Result<Vec<(i32, Grant)>> {
    let rows = sqlx::query_as(
        "SELECT project_id, is_group, name, permissions FROM grants WHERE project_id = ANY ($1) ORDER BY 1, 2, 3",
    );
    let grant = |(project_id, is_group, name, bits)| {
        let holder = if is_group { Holder::Group } else { Holder::User };
        (project_id, Grant { holder, name, permissions: Permissions(bits) })
    };
    Ok(rows.bind(ids).fetch_all(db).await?.into_iter().map(grant).collect())
}

/// With no permissions, removes it. A group that does not exist yet is made.
pub async fn set(db: impl PgExecutor<'_>, project_id: i32, grant: &Grant) -> Result<()> {
    let set = sqlx::query(
        "WITH removed AS (DELETE FROM grants WHERE project_id = $1 AND is_group = $2 AND name = $3 AND $4 = 0),
              made AS (INSERT INTO groups (name) SELECT $3 WHERE $2 AND $4 <> 0 ON CONFLICT DO NOTHING)
         INSERT INTO grants SELECT $1, $2, $3, $4 WHERE $4 <> 0
         ON CONFLICT (project_id, is_group, name) DO UPDATE SET permissions = $4",
    );
    let set = set.bind(project_id).bind(grant.holder == Holder::Group).bind(&grant.name).bind(grant.permissions.0);
    set.execute(db).await.map(drop)
}

/// The names of projects that grant `ADMIN` to nobody, or only to groups with no members.
pub async fn projects_without_admin(db: impl PgExecutor<'_>) -> Result<Vec<String>> {
    let found = sqlx::query_scalar(
        "SELECT name FROM projects WHERE deleted_at IS NULL AND id NOT IN (
             SELECT project_id FROM grants
             WHERE permissions & $1 <> 0 AND (NOT is_group OR name IN (SELECT unnest(groups) FROM users))
         ) ORDER BY name",
    );
    found.bind(Permissions::ADMIN.0).fetch_all(db).await
}
