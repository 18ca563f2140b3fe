//! The fingerprint of the key, and all that the key encrypts, in whichever table.

use sqlx::{PgConnection, PgExecutor, Result};

use crate::vault::Place;

const ROWS_AT_A_TIME: i64 = 500;

/// The fingerprint, which cannot change until the transaction ends.
pub async fn hold(db: impl PgExecutor<'_>) -> Result<Option<String>> {
    sqlx::query_scalar("SELECT fingerprint FROM secrets_key FOR SHARE").fetch_one(db).await
}

/// The fingerprint. Until the transaction ends, nobody else encrypts anything.
pub async fn take(db: impl PgExecutor<'_>) -> Result<Option<String>> {
    sqlx::query_scalar("SELECT fingerprint FROM secrets_key FOR UPDATE").fetch_one(db).await
}

pub async fn record(db: impl PgExecutor<'_>, fingerprint: Option<&str>) -> Result<()> {
    sqlx::query("UPDATE secrets_key SET fingerprint = $1").bind(fingerprint).execute(db).await.map(drop)
}

/// The fingerprint, and whether anything is encrypted.
pub async fn state(db: impl PgExecutor<'_>) -> Result<(Option<String>, bool)> {
    let state = sqlx::query_as(
        "SELECT fingerprint, fingerprint IS NOT NULL AND (
             EXISTS (SELECT FROM secrets) OR EXISTS (SELECT FROM webhooks WHERE get_byte(target, 0) = 0)
             OR EXISTS (SELECT FROM deliveries WHERE payload IS NOT NULL AND get_byte(payload, 0) = 0)
         ) FROM secrets_key",
    );
    state.fetch_one(db).await
}

/// Replaces each value that is in the clear, and with `encrypted_too` every value. `None` leaves one as it is.
pub async fn rewrite(
    db: &mut PgConnection,
    encrypted_too: bool,
    change: impl Fn(Place<'_>, &[u8]) -> Option<Vec<u8>>,
) -> Result<()> {
    let secrets = sqlx::query_as::<_, (i32, String, Vec<u8>)>("SELECT project_id, name, value FROM secrets WHERE $1");
    for (project_id, name, value) in secrets.bind(encrypted_too).fetch_all(&mut *db).await? {
        let set = sqlx::query("UPDATE secrets SET value = coalesce($3, value) WHERE project_id = $1 AND name = $2");
        let value = change(Place::Secret { project_id, name: &name }, &value);
        set.bind(project_id).bind(&name).bind(value).execute(&mut *db).await?;
    }
    let webhooks = sqlx::query_as::<_, (i32, Option<i32>, Vec<u8>)>(
        "SELECT id, project_id, target FROM webhooks WHERE $1 OR get_byte(target, 0) <> 0",
    );
    for (id, project_id, target) in webhooks.bind(encrypted_too).fetch_all(&mut *db).await? {
        let set = sqlx::query("UPDATE webhooks SET target = coalesce($2, target) WHERE id = $1");
        set.bind(id).bind(change(Place::Webhook { project_id }, &target)).execute(&mut *db).await?;
    }
    let mut after = 0;
    loop {
        let page = sqlx::query_as::<_, (i64, String, Vec<u8>)>(
            "SELECT id, key, payload FROM deliveries
             WHERE payload IS NOT NULL AND ($1 OR get_byte(payload, 0) <> 0) AND id > $2 ORDER BY id LIMIT $3 FOR UPDATE",
        );
        let page = page.bind(encrypted_too).bind(after).bind(ROWS_AT_A_TIME).fetch_all(&mut *db).await?;
        let Some(&(last, ..)) = page.last() else { return Ok(()) };
        let changed =
            page.iter().filter_map(|(id, key, payload)| Some((*id, change(Place::Delivery { key }, payload)?)));
        let (ids, payloads): (Vec<i64>, Vec<Vec<u8>>) = changed.unzip();
        let set = sqlx::query(
            "UPDATE deliveries SET payload = new.payload FROM unnest($1, $2) AS new (id, payload) WHERE deliveries.id = new.id",
        );
        set.bind(ids).bind(payloads).execute(&mut *db).await?;
        after = last;
    }
}

/// Removes all that is encrypted, and describes each secret and webhook that was.
pub async fn remove_encrypted(db: impl PgExecutor<'_>) -> Result<Vec<String>> {
    let removed = sqlx::query_scalar(
        "WITH secret AS (DELETE FROM secrets RETURNING project_id, name),
         webhook AS (DELETE FROM webhooks WHERE get_byte(target, 0) = 0 RETURNING id, origin),
         delivery AS (
             UPDATE deliveries SET state = 'failed', payload = NULL, due_at = NULL, detail = 'the secrets key was lost'
             WHERE payload IS NOT NULL AND get_byte(payload, 0) = 0
         )
         SELECT format('the secret %s of the project %s', secret.name, projects.name)
         FROM secret JOIN projects ON projects.id = project_id
         UNION ALL SELECT format('webhook %s, to %s', id, origin) FROM webhook",
    );
    removed.fetch_all(db).await
}
