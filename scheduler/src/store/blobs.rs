//! Content by its hash, in pieces.

use sqlx::{PgExecutor, Result};
use weir_shared::ids::RunId;
use weir_shared::message::Blob;

/// All of a blob's pieces are added in one transaction, so one piece shows that it is whole.
pub async fn exists(db: impl PgExecutor<'_>, blob: Blob) -> Result<bool> {
    sqlx::query_scalar("SELECT EXISTS (SELECT FROM blobs WHERE hash = $1 AND piece = 0)")
        .bind(blob.hash)
        .fetch_one(db)
        .await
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
