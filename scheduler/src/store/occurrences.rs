//! Firings and missed SLAs, for the event feed.

use sqlx::{PgExecutor, Result};
use weir_shared::occurrence::Occurrence;

use super::values::to_json;

/// Call this in the transaction that causes them.
pub async fn add(db: impl PgExecutor<'_>, occurrences: &[Occurrence]) -> Result<()> {
    let bodies: Vec<Vec<u8>> = occurrences.iter().map(to_json).collect();
    sqlx::query("INSERT INTO occurrences (body) SELECT * FROM unnest($1)").bind(bodies).execute(db).await.map(drop)
}
