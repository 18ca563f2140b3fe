//! Projects' secrets. Values come and go encrypted.

use sqlx::{FromRow, PgExecutor, Result};
use weir_shared::secret::SecretView;

use super::values::Time;

#[derive(FromRow)]
struct ViewRow {
    name: String,
    set_by: String,
    set_at: Time,
}

impl From<ViewRow> for SecretView {
    fn from(row: ViewRow) -> Self {
        Self { name: row.name, set_by: row.set_by, set_at: row.set_at.0 }
    }
}

/// By name.
pub async fn views(db: impl PgExecutor<'_>, project_id: i32) -> Result<Vec<SecretView>> {
    let rows =
        sqlx::query_as::<_, ViewRow>("SELECT name, set_by, set_at FROM secrets WHERE project_id = $1 ORDER BY name");
    Ok(rows.bind(project_id).fetch_all(db).await?.into_iter().map(Into::into).collect())
}

pub async fn set(db: impl PgExecutor<'_>, project_id: i32, name: &str, value: &[u8], user: &str) -> Result<SecretView> {
    let set = sqlx::query_as::<_, ViewRow>(
        "INSERT INTO secrets (project_id, name, value, set_by) VALUES ($1, $2, $3, $4)
         ON CONFLICT (project_id, name) DO UPDATE SET value = $3, set_by = $4, set_at = now()
         RETURNING name, set_by, set_at",
    );
    set.bind(project_id).bind(name).bind(value).bind(user).fetch_one(db).await.map(Into::into)
}

pub async fn remove(db: impl PgExecutor<'_>, project_id: i32, name: &str) -> Result<Option<SecretView>> {
    let removed = sqlx::query_as::<_, ViewRow>(
        "DELETE FROM secrets WHERE project_id = $1 AND name = $2 RETURNING name, set_by, set_at",
    );
    Ok(removed.bind(project_id).bind(name).fetch_optional(db).await?.map(Into::into))
}

/// Those of `wanted` that are set, each with its project and name.
pub async fn values<'a>(
    db: impl PgExecutor<'_>,
    wanted: impl IntoIterator<Item = (i32, &'a str)>,
) -> Result<Vec<(i32, String, Vec<u8>)>> {
    let (projects, names): (Vec<i32>, Vec<&str>) = wanted.into_iter().unzip();
    let found = sqlx::query_as(
        "SELECT project_id, name, value FROM unnest($1, $2) AS wanted (project_id, name) JOIN secrets USING (project_id, name)",
    );
    found.bind(projects).bind(names).fetch_all(db).await
}
