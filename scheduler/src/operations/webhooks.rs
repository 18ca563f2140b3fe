//! Managing webhooks, and the records of deliveries.

use base64::prelude::{BASE64_STANDARD, Engine};
use weir_shared::access::{AuditKind, Permission};
use weir_shared::alert::{AlertKind, DeliveryState, DeliveryView, NewWebhook, WebhookFormat, WebhookView};
use weir_shared::ids::RunId;

use super::{Error, Operations, Result, User, random_bytes};
use crate::store::webhooks::WebhookRow;
use crate::{alerts, store};

const USUAL_KINDS: &[AlertKind] = &[AlertKind::Failure, AlertKind::Sla, AlertKind::Firing];
const MOST_RECORDS: u32 = 1_000;

impl Operations {
    /// The guard on addresses does not apply to one of the whole site, so that is for administrators to add.
    pub async fn add_webhook(&self, user: &User, new: NewWebhook) -> Result<WebhookView> {
        let project_id = match &new.project {
            Some(name) => Some(self.project_for(user, name, Permission::Admin).await?.id),
            None => user.require_admin("add a webhook for the whole site").map(|()| None)?,
        };
        let url = alerts::parse_url(&new.url).map_err(Error::Invalid)?;
        let key = random_bytes::<32>()?;
        let format = new.format.unwrap_or(WebhookFormat::Generic);
        let kinds = if new.on.is_empty() { USUAL_KINDS } else { &new.on };
        let target = alerts::Target { url: url.into(), format, signing_key: key, is_site_wide: project_id.is_none() };
        let mut transaction = self.db.begin().await?;
        let vault = self.vault_for(&mut transaction).await?;
        let id = store::webhooks::add(&mut *transaction, vault, project_id, &target, kinds, &user.name).await?;
        let message = format!("added webhook {id}, to {}", alerts::origin(&target.url));
        user.audit(&mut transaction, project_id, AuditKind::Webhook, message).await?;
        transaction.commit().await?;
        Ok(WebhookView {
            secret: Some(format!("whsec_{}", BASE64_STANDARD.encode(key))),
            ..self.webhook(id).await?.view()?
        })
    }

    async fn webhook(&self, id: i32) -> Result<WebhookRow> {
        let found = store::webhooks::rows(&self.db, Some(id)).await?.pop();
        found.ok_or_else(|| Error::NotFound(format!("there is no webhook {id}")))
    }

    pub async fn webhooks(&self, user: &User) -> Result<Vec<WebhookView>> {
        let mut rows = store::webhooks::rows(&self.db, None).await?;
        rows.retain(|row| user.require_on(Permission::Read, row.project_id, "a webhook").is_ok());
        rows.into_iter().map(|row| Ok(row.view()?)).collect()
    }

    pub async fn remove_webhook(&self, user: &User, id: i32) -> Result<WebhookView> {
        let removed = self.webhook(id).await?;
        user.require_on(Permission::Admin, removed.project_id, &format!("webhook {id}"))?;
        let mut transaction = self.db.begin().await?;
        store::webhooks::remove(&mut *transaction, id).await?;
        user.audit(&mut transaction, removed.project_id, AuditKind::Webhook, format!("removed webhook {id}")).await?;
        transaction.commit().await?;
        Ok(removed.view()?)
    }

    /// Newest first.
    pub async fn deliveries(
        &self,
        user: &User,
        project: Option<&str>,
        run: Option<RunId>,
        state: Option<DeliveryState>,
        before: Option<i64>,
        most: u32,
    ) -> Result<Vec<DeliveryView>> {
        let projects = self.scope(user, project).await?;
        let last = before.map_or(i64::MAX, |before| before.saturating_sub(1));
        Ok(store::deliveries::newest(&self.db, projects.as_deref(), run, state, last, most.min(MOST_RECORDS)).await?)
    }

    pub async fn retry_delivery(&self, user: &User, id: i64) -> Result<DeliveryView> {
        let missing = || Error::NotFound(format!("there is no delivery {id}"));
        let project_id = store::deliveries::project_of(&self.db, id).await?.ok_or_else(missing)?;
        user.require_on(Permission::Execute, project_id, &format!("delivery {id}"))?;
        let mut transaction = self.db.begin().await?;
        if !store::deliveries::retry(&mut *transaction, id).await? {
            return Err(Error::Conflict(format!(
                "delivery {id} has already been delivered, or was lost with the secrets key"
            )));
        }
        user.audit(&mut transaction, project_id, AuditKind::Delivery, format!("retried delivery {id}")).await?;
        let retried = store::deliveries::newest(&mut *transaction, None, None, None, id, 1).await?.pop();
        transaction.commit().await?;
        retried.ok_or_else(missing)
    }
}
