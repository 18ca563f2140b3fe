//! How much room the database takes.

use sqlx::{PgExecutor, Result};

/// Each table's name and bytes, with its indexes. Largest first.
pub async fn of_tables(db: impl PgExecutor<'_>) -> Result<Vec<(String, i64)>> {
    let sizes = sqlx::query_as(
        "SELECT relname::text, pg_total_relation_size(oid) FROM pg_class
         WHERE relkind = 'r' AND relnamespace = current_schema()::regnamespace ORDER BY 2 DESC",
    );
    sizes.fetch_all(db).await
}
