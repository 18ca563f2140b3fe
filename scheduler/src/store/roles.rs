//! Roles, and the groups that hand them to their members.

use sqlx::{PgExecutor, Result};
use weir_shared::access::{GroupView, Permissions, RoleView};

pub async fn roles(db: impl PgExecutor<'_>) -> Result<Vec<RoleView>> {
    let rows = sqlx::query_as("SELECT name, permissions FROM roles ORDER BY name").fetch_all(db).await?;
    Ok(rows.into_iter().map(|(name, bits)| RoleView { name, permissions: Permissions(bits) }).collect())
}

pub async fn set_role(db: impl PgExecutor<'_>, name: &str, permissions: Permissions) -> Result<()> {
    let set = sqlx::query("INSERT INTO roles VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET permissions = $2");
    set.bind(name).bind(permissions.0).execute(db).await.map(drop)
}

/// Also from its holders. False if there is none.
pub async fn remove_role(db: impl PgExecutor<'_>, name: &str) -> Result<bool> {
    let removed = sqlx::query(
        "WITH of_users AS (UPDATE users SET roles = array_remove(roles, $1) WHERE $1 = ANY (roles)),
              of_groups AS (UPDATE groups SET roles = array_remove(roles, $1) WHERE $1 = ANY (roles))
         DELETE FROM roles WHERE name = $1",
    );
    Ok(removed.bind(name).execute(db).await?.rows_affected() == 1)
}

/// One group, or all of them.
pub async fn groups(db: impl PgExecutor<'_>, name: Option<&str>) -> Result<Vec<GroupView>> {
    let rows = sqlx::query_as(
        "SELECT name, roles, coalesce(members, '{}') FROM groups LEFT JOIN (
             SELECT joined AS name, array_agg(name ORDER BY name) AS members FROM users, unnest(groups) AS joined GROUP BY 1
         ) AS membership USING (name) WHERE $1::text IS NULL OR name = $1 ORDER BY name",
    );
    let rows = rows.bind(name).fetch_all(db).await?;
    Ok(rows.into_iter().map(|(name, roles, members)| GroupView { name, roles, members }).collect())
}

pub async fn set_group(db: impl PgExecutor<'_>, name: &str, roles: &[String]) -> Result<()> {
    let set = sqlx::query("INSERT INTO groups VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET roles = $2");
    set.bind(name).bind(roles).execute(db).await.map(drop)
}

/// With its memberships and grants. False if there is none.
pub async fn remove_group(db: impl PgExecutor<'_>, name: &str) -> Result<bool> {
    let removed = sqlx::query(
        "WITH left_it AS (UPDATE users SET groups = array_remove(groups, $1) WHERE $1 = ANY (groups)),
              revoked AS (DELETE FROM grants WHERE is_group AND name = $1)
         DELETE FROM groups WHERE name = $1",
    );
    Ok(removed.bind(name).execute(db).await?.rows_affected() == 1)
}
