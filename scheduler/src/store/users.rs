//! Users and their tokens.

use sqlx::{PgExecutor, Result};

pub async fn password_hash(db: impl PgExecutor<'_>, name: &str) -> Result<Option<String>> {
    sqlx::query_scalar("SELECT password_hash FROM users WHERE name = $1").bind(name).fetch_optional(db).await
}

/// Whether the password was stored. Without `replace`, an existing user keeps theirs.
pub async fn set_password(db: impl PgExecutor<'_>, name: &str, hash: &str, replace: bool) -> Result<bool> {
    let stored = sqlx::query(
        "INSERT INTO users (name, password_hash) VALUES ($1, $2)
         ON CONFLICT (name) DO UPDATE SET password_hash = $2 WHERE $3",
    );
    Ok(stored.bind(name).bind(hash).bind(replace).execute(db).await?.rows_affected() == 1)
}

pub async fn add_token(db: impl PgExecutor<'_>, user: &str, name: &str, hash: &[u8]) -> Result<()> {
    let added = sqlx::query("INSERT INTO tokens (user_id, name, hash) SELECT id, $2, $3 FROM users WHERE name = $1");
    added.bind(user).bind(name).bind(hash).execute(db).await.map(drop)
}

pub async fn owner_of_token(db: impl PgExecutor<'_>, hash: &[u8]) -> Result<Option<String>> {
    let owner = sqlx::query_scalar("SELECT users.name FROM tokens JOIN users ON users.id = user_id WHERE hash = $1");
    owner.bind(hash).fetch_optional(db).await
}
