//! Who did what, in one project or on the whole site.

use askama::Template;
use serde::Deserialize;
use strum::VariantNames;
use weir_shared::access::{AuditEntry, AuditFilter, AuditKind};

use super::{Frame, Page, Query, Section, Visit, cut, links, render, show};
use crate::operations::Result;

const LENGTH: u32 = 100;

#[derive(Template)]
#[template(path = "audit.html")]
pub struct AuditLog {
    entries: Vec<AuditEntry>,
    is_of_site: bool,
    older: Option<String>,
}

fn words(kind: impl ToString) -> String {
    let name = kind.to_string();
    if name == "SLA" { name } else { format!("{}{}", &name[..1], name[1..].to_lowercase().replace('_', " ")) }
}

impl AuditLog {
    /// `link` is the address of its first page.
    pub async fn read(Visit { operations, user, .. }: &Visit, filter: AuditFilter, link: String) -> Result<Self> {
        let is_of_site = filter.project.is_none();
        let mut entries = operations.audit_log(user, &AuditFilter { limit: Some(LENGTH + 1), ..filter }, 0).await?;
        let goes_on = cut(&mut entries, LENGTH);
        let older = entries.last().filter(|_| goes_on).map(|last| format!("{link}&before={}", last.id));
        Ok(Self { entries, is_of_site, older })
    }
}

#[derive(Deserialize)]
pub struct Address {
    user: Option<String>,
    kind: Option<AuditKind>,
    before: Option<i64>,
}

#[derive(Template)]
#[template(path = "admin/audit.html")]
struct SiteAudit {
    frame: Frame,
    user: String,
    kind: String,
    log: AuditLog,
}

pub async fn page(visit: Visit, Query(Address { user, kind, before }): Query<Address>) -> Page {
    let filter = AuditFilter { user: user.clone(), kind, before, ..AuditFilter::default() };
    let (user, kind) = (user.unwrap_or_default(), kind.map(|kind| kind.to_string()).unwrap_or_default());
    let log = AuditLog::read(&visit, filter, format!("/audit?user={}&kind={kind}", links::encode(&user))).await?;
    render(SiteAudit { frame: visit.frame(Section::Other, "Audit log"), user, kind, log })
}
