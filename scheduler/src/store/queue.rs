//! Whether the site's queue is held.

use sqlx::{PgExecutor, Result};

pub async fn is_held(db: impl PgExecutor<'_>) -> Result<bool> {
    sqlx::query_scalar("SELECT is_queue_held FROM site").fetch_one(db).await
}

pub async fn set_held(db: impl PgExecutor<'_>, is_held: bool) -> Result<()> {
    sqlx::query("UPDATE site SET is_queue_held = $1").bind(is_held).execute(db).await.map(drop)
}
