//! The sizes of pools.

use std::collections::BTreeMap;

use sqlx::{PgExecutor, Result};

pub async fn sizes(db: impl PgExecutor<'_>) -> Result<BTreeMap<String, u32>> {
    let rows: Vec<(String, i32)> = sqlx::query_as("SELECT name, size FROM pools").fetch_all(db).await?;
    Ok(rows.into_iter().map(|(name, size)| (name, size as u32)).collect())
}

/// With no `size`, removes it, and says whether there was one.
pub async fn set(db: impl PgExecutor<'_>, name: &str, size: Option<u32>) -> Result<bool> {
    let set = match size {
        Some(size) => sqlx::query("INSERT INTO pools VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET size = $2")
            .bind(name)
            .bind(size as i32),
        None => sqlx::query("DELETE FROM pools WHERE name = $1").bind(name),
    };
    Ok(set.execute(db).await?.rows_affected() == 1)
}
