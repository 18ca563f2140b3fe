//! API tokens and sessions, by their hashes.

use std::time::Duration;

use sqlx::{PgExecutor, Result};
use weir_shared::access::TokenView;

use super::users::{ActiveUser, select_active};
use super::values::{Time, timestamp};

pub const API: &str = "api";

type Row = (i64, String, String, Time, Option<Time>, Time);

fn view((id, user, name, Time(created_at), used_at, Time(expires_at)): Row) -> TokenView {
    TokenView { id, user, name, created_at, used_at: timestamp(used_at), expires_at }
}

/// A session's life starts anew with each use. The user's lapsed sessions go. `None` if there is no such user.
pub async fn add(
    db: impl PgExecutor<'_>,
    user: &str,
    kind: &str,
    name: &str,
    hash: &[u8],
    life: Duration,
) -> Result<Option<TokenView>> {
    let added = sqlx::query_as(
        "WITH owner AS (SELECT id, make_interval(secs => $5) AS life FROM users WHERE name = $1), lapsed AS (
             DELETE FROM tokens WHERE user_id = (SELECT id FROM owner) AND kind = $2 AND kind <> $6 AND expires_at < now()
         )
         INSERT INTO tokens (user_id, kind, name, hash, expires_at, renewal)
         SELECT id, $2, $3, $4, now() + life, CASE WHEN $2 <> $6 THEN life END FROM owner
         RETURNING id, $1, name, created_at, used_at, expires_at",
    );
    let added = added.bind(user).bind(kind).bind(name).bind(hash).bind(life.as_secs_f64()).bind(API);
    Ok(added.fetch_optional(db).await?.map(view))
}

/// Notes the use, but seldom, so that reading stays free of writes.
pub async fn owner(db: impl PgExecutor<'_>, kind: &str, hash: &[u8]) -> Result<Option<ActiveUser>> {
    let owner = sqlx::query_as(concat!(
        "WITH used AS (
             UPDATE tokens SET used_at = now(), expires_at = coalesce(now() + renewal, expires_at)
             WHERE hash = $2 AND kind = $1 AND expires_at > now()
                 AND coalesce(used_at < now() - least(interval '1 minute', renewal / 10), true)
         ) ",
        select_active!(),
        "WHERE id = (SELECT user_id FROM tokens WHERE hash = $2 AND kind = $1 AND expires_at > now())"
    ));
    owner.bind(kind).bind(hash).fetch_optional(db).await
}

/// API tokens, of one user or with one id.
pub async fn views(db: impl PgExecutor<'_>, user: Option<&str>, id: Option<i64>) -> Result<Vec<TokenView>> {
    let rows = sqlx::query_as(
        "SELECT tokens.id, users.name, tokens.name, tokens.created_at, used_at, expires_at
         FROM tokens JOIN users ON users.id = user_id WHERE kind = $1 AND (users.name = $2 OR tokens.id = $3) ORDER BY 1",
    );
    Ok(rows.bind(API).bind(user).bind(id).persistent(false).fetch_all(db).await?.into_iter().map(view).collect())
}

pub async fn remove(db: impl PgExecutor<'_>, id: i64) -> Result<()> {
    sqlx::query("DELETE FROM tokens WHERE id = $1").bind(id).execute(db).await.map(drop)
}

/// Returns whose it was.
pub async fn remove_session(db: impl PgExecutor<'_>, hash: &[u8]) -> Result<Option<String>> {
    let removed = sqlx::query_scalar(
        "DELETE FROM tokens WHERE hash = $1 AND kind <> $2 RETURNING (SELECT name FROM users WHERE id = user_id)",
    );
    removed.bind(hash).bind(API).fetch_optional(db).await
}
