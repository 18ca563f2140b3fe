//! Recent wrong passwords. They are kept here so that all schedulers count them together.

use std::time::Duration;

use sqlx::{PgExecutor, Result};
use weir_shared::access::Failures;

pub async fn recent(db: impl PgExecutor<'_>, address: &str, name_hash: &[u8]) -> Result<Failures> {
    let rows = sqlx::query_as(
        "SELECT name_hash = $2, count, extract(epoch FROM now() - at)::float8 FROM login_failures
         WHERE address = $1 AND at > now() - interval '15 minutes' ORDER BY at",
    );
    let rows: Vec<(bool, i32, f64)> = rows.bind(address).bind(name_hash).fetch_all(db).await?;
    let mut failures = Failures::default();
    for (is_this_name, count, seconds) in rows {
        let since = Duration::try_from_secs_f64(seconds).unwrap_or_default();
        failures.names = (failures.names.0 + 1, since);
        if is_this_name {
            failures.of_name = (count as u32, since);
        }
    }
    Ok(failures)
}

pub async fn add(db: impl PgExecutor<'_>, address: &str, name_hash: &[u8]) -> Result<()> {
    let added = sqlx::query(
        "WITH old AS (
             DELETE FROM login_failures WHERE at <= now() - interval '15 minutes' AND (address, name_hash) <> ($1, $2)
         )
         INSERT INTO login_failures AS known VALUES ($1, $2, 1, now()) ON CONFLICT (address, name_hash)
         DO UPDATE SET count = CASE WHEN known.at > now() - interval '15 minutes' THEN known.count ELSE 0 END + 1, at = now()",
    );
    added.bind(address).bind(name_hash).execute(db).await.map(drop)
}

/// From one address, or from all.
pub async fn forget(db: impl PgExecutor<'_>, address: Option<&str>, name_hash: &[u8]) -> Result<()> {
    let forgotten =
        sqlx::query("DELETE FROM login_failures WHERE ($1::text IS NULL OR address = $1) AND name_hash = $2");
    forgotten.bind(address).bind(name_hash).execute(db).await.map(drop)
}
