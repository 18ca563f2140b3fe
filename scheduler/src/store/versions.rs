//! Uploaded versions of projects. A version never changes.

use sqlx::{PgExecutor, Result};
use weir_shared::message::Blob;
use weir_shared::project::{Project, VersionView};
use weir_shared::run::VersionFacts;

use super::projects::ProjectRow;
use super::values::{Time, from_json, to_json};

/// A project as it is stored. Large ones take a while to convert either way.
pub struct Definition(Vec<u8>);

impl Definition {
    pub fn encode(project: &Project) -> Self {
        Self(to_json(project))
    }

    pub fn decode(&self) -> Result<Project> {
        from_json(&self.0)
    }
}

pub async fn add(
    db: impl PgExecutor<'_>,
    facts: &VersionFacts,
    archive: Blob,
    definition: &Definition,
    flows: &[String],
    edit_of: Option<i32>,
) -> Result<()> {
    sqlx::query(
        "INSERT INTO versions (project_id, version, archive_hash, archive_length, definition, flows, uploaded_by, uploaded_at,
                               edit_of, replaced)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, (SELECT live_version FROM projects WHERE id = $1))",
    )
    .bind(facts.project_id)
    .bind(facts.version)
    .bind(archive.hash)
    .bind(archive.length as i64)
    .bind(&definition.0)
    .bind(flows)
    .bind(&facts.uploaded_by)
    .bind(Time(facts.uploaded_at)).bind(edit_of)
    .execute(db)
    .await
    .map(drop)
}

/// Among the versions that have this flow.
pub async fn live_or_newest_with(db: impl PgExecutor<'_>, project_id: i32, flow: &str) -> Result<Option<i32>> {
    let found = sqlx::query_scalar(
        "SELECT version FROM versions JOIN projects ON id = project_id WHERE project_id = $1 AND $2 = ANY (flows)
         ORDER BY version = live_version DESC, version DESC LIMIT 1",
    );
    found.bind(project_id).bind(flow).fetch_optional(db).await
}

pub async fn load(db: impl PgExecutor<'_>, project_id: i32, version: i32) -> Result<(VersionFacts, Blob, Definition)> {
    let row = sqlx::query_as(
        "SELECT name, uploaded_by, uploaded_at, archive_hash, archive_length, definition
         FROM versions JOIN projects ON id = project_id WHERE project_id = $1 AND version = $2",
    );
    let (name, uploaded_by, Time(uploaded_at), hash, length, definition): (String, _, _, _, i64, _) =
        row.bind(project_id).bind(version).fetch_one(db).await?;
    let facts = VersionFacts { project_id, project: name.into(), version, uploaded_by, uploaded_at };
    Ok((facts, Blob { hash, length: length as u64 }, Definition(definition)))
}

/// The version that was live when this one was made.
pub async fn replaced_by(db: impl PgExecutor<'_>, project_id: i32, version: i32) -> Result<Option<i32>> {
    let found = sqlx::query_scalar("SELECT replaced FROM versions WHERE project_id = $1 AND version = $2");
    found.bind(project_id).bind(version).fetch_one(db).await
}

/// Hold the project first.
pub async fn next_number(db: impl PgExecutor<'_>, project_id: i32) -> Result<i32> {
    let next = sqlx::query_scalar("SELECT coalesce(max(version), 0) + 1 FROM versions WHERE project_id = $1");
    next.bind(project_id).fetch_one(db).await
}

/// Up to and including `last`.
pub async fn newest(db: impl PgExecutor<'_>, project: &ProjectRow, last: i32, most: u32) -> Result<Vec<VersionView>> {
    let rows = sqlx::query_as(
        "SELECT version, edit_of, uploaded_by, uploaded_at, archive_length, encode(archive_hash, 'hex'), flows
         FROM versions WHERE project_id = $1 AND version <= $2 ORDER BY version DESC LIMIT $3",
    );
    let view = |(version, edit_of, uploaded_by, Time(uploaded_at), bytes, sha256, flows): (_, _, _, _, i64, _, _)| {
        let is_live = project.live_version == Some(version);
        VersionView { version, is_live, edit_of, uploaded_by, uploaded_at, bytes: bytes as u64, sha256, flows }
    };
    Ok(rows.bind(project.id).bind(last).bind(i64::from(most)).fetch_all(db).await?.into_iter().map(view).collect())
}
