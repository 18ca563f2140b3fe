//! The site's one row, and who leads.

use sqlx::{PgConnection, PgExecutor, Result};

/// The advisory lock that the leader holds: "weir" in ASCII.
const LEADER_LOCK: i64 = 0x7765_6972;

/// The site's zone. `chosen` changes it; `fallback` only sets it at the first start.
pub async fn zone(db: impl PgExecutor<'_>, chosen: Option<&str>, fallback: &str) -> Result<String> {
    sqlx::query_scalar(
        "INSERT INTO site (zone) VALUES (coalesce($1, $2))
         ON CONFLICT (is_only) DO UPDATE SET zone = coalesce($1, site.zone) RETURNING zone",
    )
    .bind(chosen)
    .bind(fallback)
    .fetch_one(db)
    .await
}

/// The leader writes only through this connection. Postgres ends it when it falls silent, which frees the lock and
/// stops the old leader's writes in one step.
pub async fn prepare_to_lead(connection: &mut PgConnection) -> Result<()> {
    sqlx::raw_sql(super::SESSION).execute(&mut *connection).await?;
    // The plans are made once, perhaps while the tables are still empty, and must stay good as they grow.
    sqlx::raw_sql(
        "SET idle_session_timeout = '10s'; SET idle_in_transaction_session_timeout = '10s'; SET tcp_user_timeout = '10s';
         SET statement_timeout = 0; SET lock_timeout = 0; SET jit = off; SET plan_cache_mode = force_generic_plan;
         SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off",
    )
    .execute(connection)
    .await
    .map(drop)
}

/// The new epoch, if this connection now holds the lead.
pub async fn try_to_lead(connection: &mut PgConnection) -> Result<Option<i64>> {
    if !sqlx::query_scalar::<_, bool>("SELECT pg_try_advisory_lock($1)")
        .bind(LEADER_LOCK)
        .fetch_one(&mut *connection)
        .await?
    {
        return Ok(None);
    }
    // Tickets count up from the epoch. Taking it from the clock keeps them rising even past a restored backup.
    sqlx::query_scalar(
        "UPDATE site SET epoch = greatest(epoch + (1::bigint << 32), (extract(epoch FROM now()) * 1e9)::bigint)
         RETURNING epoch",
    )
    .fetch_one(connection)
    .await
    .map(Some)
}

pub async fn has_leader(db: impl PgExecutor<'_>) -> Result<bool> {
    let held = sqlx::query_scalar(
        "SELECT EXISTS (
             SELECT FROM pg_locks WHERE locktype = 'advisory' AND classid = 0 AND objid = $1::oid AND objsubid = 1
             AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
         )",
    );
    held.bind(LEADER_LOCK).fetch_one(db).await
}

pub async fn ping(db: impl PgExecutor<'_>) -> Result<()> {
    sqlx::query("SELECT FROM site").execute(db).await.map(drop)
}
