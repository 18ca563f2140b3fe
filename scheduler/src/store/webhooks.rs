//! Webhooks, of a project or of the whole site.

use sqlx::{FromRow, PgExecutor, Result};
use weir_shared::alert::{AlertKind, WebhookView};

use super::values::{named, to_json};
use crate::alerts::{Target, origin};
use crate::vault::{Place, Vault};

#[derive(FromRow)]
pub struct WebhookRow {
    pub id: i32,
    pub project_id: Option<i32>,
    project: Option<String>,
    pub origin: String,
    format: String,
    kinds: Vec<String>,
    pub target: Vec<u8>,
    created_by: String,
}

impl WebhookRow {
    pub fn hears(&self, project_id: i32, kind: AlertKind) -> bool {
        self.project_id.is_none_or(|own| own == project_id) && self.kinds.contains(&kind.to_string())
    }

    pub fn place(&self) -> Place<'_> {
        Place::Webhook { project_id: self.project_id }
    }

    pub fn view(self) -> Result<WebhookView> {
        Ok(WebhookView {
            id: self.id,
            project: self.project,
            origin: self.origin,
            format: named(&self.format)?,
            on: self.kinds.iter().map(|kind| named(kind)).collect::<Result<_>>()?,
            created_by: self.created_by,
            secret: None,
        })
    }
}

pub async fn add(
    db: impl PgExecutor<'_>,
    vault: &Vault,
    project_id: Option<i32>,
    target: &Target,
    kinds: &[AlertKind],
    user: &str,
) -> Result<i32> {
    let added = sqlx::query_scalar(
        "INSERT INTO webhooks (project_id, origin, format, kinds, target, created_by)
         VALUES ($1, $2, $3, $4, $5, $6) RETURNING id",
    );
    let kinds: Vec<String> = kinds.iter().map(ToString::to_string).collect();
    added
        .bind(project_id)
        .bind(origin(&target.url))
        .bind(target.format.to_string())
        .bind(kinds)
        .bind(vault.seal(Place::Webhook { project_id }, &to_json(target)))
        .bind(user)
        .fetch_one(db)
        .await
}

/// One webhook, or all of them.
pub async fn rows(db: impl PgExecutor<'_>, id: Option<i32>) -> Result<Vec<WebhookRow>> {
    let rows = sqlx::query_as(
        "SELECT *, (SELECT name FROM projects WHERE projects.id = project_id) AS project
         FROM webhooks WHERE $1::integer IS NULL OR id = $1 ORDER BY id",
    );
    rows.bind(id).fetch_all(db).await
}

pub async fn remove(db: impl PgExecutor<'_>, id: i32) -> Result<()> {
    sqlx::query("DELETE FROM webhooks WHERE id = $1").bind(id).execute(db).await.map(drop)
}
