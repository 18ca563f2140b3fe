//! Content by its hash, in pieces.

use sqlx::{PgConnection, PgExecutor, Result};
use weir_shared::ids::RunId;
use weir_shared::message::Blob;

/// The advisory lock that uploads share, and that the removal of archives takes alone: "zips" in ASCII.
const ARCHIVES_LOCK: i64 = 0x7a69_7073;

/// Whether an archive is stored. If so, it stays until the transaction ends.
pub async fn keep(db: &mut PgConnection, blob: Blob) -> Result<bool> {
    sqlx::query("SELECT pg_advisory_xact_lock_shared($1)").bind(ARCHIVES_LOCK).execute(&mut *db).await?;
    // All of a blob's pieces are added in one transaction, so one piece shows that it is whole.
    let found = sqlx::query_scalar("SELECT EXISTS (SELECT FROM blobs WHERE hash = $1 AND piece = 0)");
    found.bind(blob.hash).fetch_one(db).await
}

/// Those of a deleted project, unless one that is not deleted has them too.
pub async fn remove_archives(db: &mut PgConnection, project_id: i32) -> Result<()> {
    sqlx::query("SELECT pg_advisory_xact_lock($1)").bind(ARCHIVES_LOCK).execute(&mut *db).await?;
    let removed = sqlx::query(
        "DELETE FROM blobs WHERE hash IN (
             SELECT archive_hash FROM versions WHERE project_id = $1
             EXCEPT SELECT archive_hash FROM versions JOIN projects ON id = project_id WHERE deleted_at IS NULL
         )",
    );
    removed.bind(project_id).execute(db).await.map(drop)
}

pub async fn add_piece(db: impl PgExecutor<'_>, blob: Blob, piece: u32, data: &[u8], run: Option<RunId>) -> Result<()> {
    let added =
        sqlx::query("INSERT INTO blobs (hash, piece, data, run_id) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING");
    added.bind(blob.hash).bind(piece as i32).bind(data).bind(run.map(|run| run.0)).execute(db).await.map(drop)
}

pub async fn piece(db: impl PgExecutor<'_>, hash: [u8; 32], piece: u32) -> Result<Option<Vec<u8>>> {
    let found = sqlx::query_scalar("SELECT data FROM blobs WHERE hash = $1 AND piece = $2");
    found.bind(hash).bind(piece as i32).fetch_optional(db).await
}
