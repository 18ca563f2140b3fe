//! The audit log.

use sqlx::{PgExecutor, Result};
use weir_shared::access::{AuditEntry, AuditFilter, AuditKind};

use super::values::{Time, named, text};

const LONGEST_MESSAGE: usize = 10_000;

pub async fn add(
    db: impl PgExecutor<'_>,
    actor: &str,
    project_id: Option<i32>,
    kind: AuditKind,
    message: &str,
) -> Result<()> {
    let added = sqlx::query("INSERT INTO audit (actor, project_id, kind, message) VALUES ($1, $2, $3, $4)");
    let message = text(&message[..message.floor_char_boundary(LONGEST_MESSAGE)]);
    added.bind(text(actor)).bind(project_id).bind(kind.to_string()).bind(message).execute(db).await.map(drop)
}

/// Newest first: of one project, or of everything.
pub async fn newest(
    db: impl PgExecutor<'_>,
    project_id: Option<i32>,
    filter: &AuditFilter,
    skip: u32,
    most: u32,
) -> Result<Vec<AuditEntry>> {
    let rows = sqlx::query_as(
        "SELECT id, at, actor, (SELECT name FROM projects WHERE projects.id = project_id), kind, message FROM audit
         WHERE ($1::integer IS NULL OR project_id = $1) AND ($2::text IS NULL OR actor = $2)
             AND ($3::text IS NULL OR kind = $3) AND ($4::bigint IS NULL OR id < $4)
         ORDER BY id DESC OFFSET $5 LIMIT $6",
    );
    let rows =
        rows.bind(project_id).bind(&filter.user).bind(filter.kind.map(|kind| kind.to_string())).bind(filter.before);
    let entry = |(id, Time(at), user, project, kind, message): (_, _, _, _, String, _)| {
        Ok(AuditEntry { id, at, user, project, kind: named(&kind)?, message })
    };
    rows.bind(i64::from(skip))
        .bind(i64::from(most))
        .persistent(false)
        .fetch_all(db)
        .await?
        .into_iter()
        .map(entry)
        .collect()
}
