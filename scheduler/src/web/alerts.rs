//! Webhooks and what was sent, of one project or of the site.

use askama::Template;
use weir_shared::access::Permission;
use weir_shared::alert::{DeliveryState, DeliveryView, WebhookView};
use weir_shared::project::ProjectView;

use super::{Frame, Page, Section, Visit, links, render, show};
use crate::operations::Result;

const DELIVERIES: u32 = 50;
/// Each with its name, and whether a new webhook hears of it.
const KINDS: [(&str, &str, bool); 6] = [
    ("failure", "A run fails", true),
    ("sla", "An SLA is missed", true),
    ("firing", "A firing makes no run", true),
    ("first-failure", "A job fails, before its run ends", false),
    ("success", "A run succeeds", false),
    ("edit", "A job is edited", false),
];

#[derive(Template)]
#[template(path = "alerts.html")]
pub struct Alerts {
    /// What a new webhook's body starts from.
    owner: serde_json::Value,
    webhooks: Vec<WebhookView>,
    deliveries: Vec<DeliveryView>,
    may_change: bool,
    may_retry: bool,
}

impl Alerts {
    pub async fn read(Visit { operations, user, .. }: &Visit, project: Option<&ProjectView>) -> Result<Self> {
        let name = project.map(|project| project.name.as_str());
        let (mut webhooks, deliveries) = tokio::try_join!(
            operations.webhooks(user),
            operations.deliveries(user, name, None, None, None, DELIVERIES)
        )?;
        webhooks.retain(|webhook| webhook.project.as_deref() == name);
        let may = |permission| project.map_or(user.is_admin(), |project| user.may(permission, project.id));
        let (may_change, may_retry) = (may(Permission::Admin), may(Permission::Execute));
        Ok(Self { owner: serde_json::json!({ "project": name }), webhooks, deliveries, may_change, may_retry })
    }
}

#[derive(Template)]
#[template(path = "admin/alerts.html")]
struct SiteAlerts {
    frame: Frame,
    alerts: Alerts,
}

pub async fn page(visit: Visit) -> Page {
    visit.user.require_admin("see the site's alerts; a project's are on its page")?;
    render(SiteAlerts { alerts: Alerts::read(&visit, None).await?, frame: visit.frame(Section::Other, "Alerts") })
}
