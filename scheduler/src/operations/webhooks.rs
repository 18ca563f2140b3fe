//! Managing webhooks, and the records of deliveries.

use anyhow::anyhow;
use base64::prelude::{BASE64_STANDARD, Engine};
use weir_shared::alert::{AlertKind, DeliveryState, DeliveryView, NewWebhook, WebhookFormat, WebhookView};
use weir_shared::ids::RunId;

use super::{Error, Operations, Result, User};
use crate::{alerts, store};

const USUAL_KINDS: &[AlertKind] = &[AlertKind::Failure, AlertKind::Sla, AlertKind::Firing];
const MOST_RECORDS: u32 = 1_000;

impl Operations {
    async fn optional_project(&self, name: Option<&str>) -> Result<Option<i32>> {
        Ok(if let Some(name) = name { Some(self.find_project(name).await?.id) } else { None })
    }

    /// The guard on addresses does not apply to one of the whole site, so that is for administrators to add.
    pub async fn add_webhook(&self, user: &User, new: NewWebhook) -> Result<WebhookView> {
        let url = alerts::parse_url(&new.url).map_err(Error::Invalid)?;
        let project_id = self.optional_project(new.project.as_deref()).await?;
        let mut key = [0; 32];
        getrandom::fill(&mut key).map_err(|error| Error::Internal(anyhow!("{error}")))?;
        let format = new.format.unwrap_or(WebhookFormat::Generic);
        let kinds = if new.on.is_empty() { USUAL_KINDS } else { &new.on };
        let id = store::webhooks::add(&self.db, project_id, url.as_str(), format, kinds, &key, &user.name).await?;
        Ok(WebhookView { secret: Some(format!("whsec_{}", BASE64_STANDARD.encode(key))), ..self.webhook(id).await? })
    }

    async fn webhook(&self, id: i32) -> Result<WebhookView> {
        let found = store::webhooks::rows(&self.db, Some(id)).await?.pop();
        Ok(found.ok_or_else(|| Error::NotFound(format!("there is no webhook {id}")))?.view()?)
    }

    pub async fn webhooks(&self) -> Result<Vec<WebhookView>> {
        store::webhooks::rows(&self.db, None).await?.into_iter().map(|row| Ok(row.view()?)).collect()
    }

    pub async fn remove_webhook(&self, id: i32) -> Result<WebhookView> {
        let removed = self.webhook(id).await?;
        store::webhooks::remove(&self.db, id).await?;
        Ok(removed)
    }

    /// Newest first.
    pub async fn deliveries(
        &self,
        project: Option<&str>,
        run: Option<RunId>,
        state: Option<DeliveryState>,
        before: Option<i64>,
        most: u32,
    ) -> Result<Vec<DeliveryView>> {
        let project_id = self.optional_project(project).await?;
        let last = before.map_or(i64::MAX, |before| before.saturating_sub(1));
        Ok(store::deliveries::newest(&self.db, project_id, run, state, last, most.min(MOST_RECORDS)).await?)
    }

    pub async fn retry_delivery(&self, id: i64) -> Result<DeliveryView> {
        let is_retried = store::deliveries::retry(&self.db, id).await?;
        match store::deliveries::newest(&self.db, None, None, None, id, 1).await?.pop().filter(|found| found.id == id) {
            Some(delivery) if is_retried => Ok(delivery),
            Some(_) => Err(Error::Conflict(format!("delivery {id} has already been delivered"))),
            None => Err(Error::NotFound(format!("there is no delivery {id}"))),
        }
    }
}
