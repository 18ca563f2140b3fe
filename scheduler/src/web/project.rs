//! One project, with a tab for each side of it.

use askama::Template;
use serde::Deserialize;
use weir_shared::access::{AuditFilter, Grant, Holder, Permission};
use weir_shared::ids::ScheduleId;
use weir_shared::project::{ProjectView, VersionView};
use weir_shared::schedule::ScheduleView;
use weir_shared::secret::SecretView;

use super::alerts::Alerts;
use super::audit::AuditLog;
use super::{Frame, Page, Parameters, Query, Section, Visit, cut, links, render, schedules, show};
use crate::operations::Result;
use crate::store::recent::Glance;

const FLOWS: usize = 100;
const VERSIONS: u32 = 30;
/// As in Azkaban, a parameter with no value chooses the tab.
const TABS: [(&str, &str); 7] = [
    ("", "Flows"),
    ("versions", "Versions"),
    ("permissions", "Permissions"),
    ("secrets", "Secrets"),
    ("alerts", "Alerts"),
    ("logs", "Audit log"),
    ("settings", "Settings"),
];

#[derive(Deserialize)]
pub struct Address {
    project: String,
    before: Option<i64>,
    /// How many flows to skip.
    #[serde(default)]
    skip: usize,
}

struct FlowRow {
    name: String,
    recent: Vec<Glance>,
    schedules: Vec<ScheduleView>,
}

enum Tab {
    Flows(Vec<FlowRow>),
    Versions(Vec<VersionView>),
    Permissions(Vec<Grant>),
    Secrets(Vec<SecretView>),
    Alerts(Alerts),
    Audit(AuditLog),
    Settings,
}

#[derive(Template)]
#[template(path = "project/page.html")]
struct Project {
    frame: Frame,
    project: ProjectView,
    key: &'static str,
    tab: Tab,
    next: Option<String>,
    api: String,
    may_upload: bool,
}

async fn flows(Visit { operations, user, .. }: &Visit, project: &ProjectView, skip: usize) -> Result<Vec<FlowRow>> {
    let names = Vec::from_iter(project.flows.iter().skip(skip).take(FLOWS).cloned());
    let (recent, mut schedules) = tokio::try_join!(
        operations.recent_of_flows(user, &project.name, &names),
        operations.schedules(user, Some(&project.name), None, ScheduleId(0), None),
    )?;
    let row = |(name, recent): (String, _)| {
        let schedules = schedules.extract_if(.., |schedule| schedule.flow == name).collect();
        FlowRow { name, recent, schedules }
    };
    Ok(names.into_iter().zip(recent).map(row).collect())
}

pub async fn page(visit: Visit, Query(address): Query<Address>, Query(given): Parameters) -> Page {
    let Visit { operations, user, .. } = &visit;
    let project = operations.project(user, &address.project).await?;
    let key = TABS.iter().map(|tab| tab.0).find(|&key| given.contains_key(key)).unwrap_or_default();
    let (name, link, mut next) = (&project.name, links::project(&project.name), None);
    let tab = match key {
        "versions" => {
            let before = address.before.and_then(|before| before.try_into().ok());
            let mut versions = operations.versions(user, name, before, VERSIONS + 1).await?;
            let goes_on = cut(&mut versions, VERSIONS);
            next = versions.last().filter(|_| goes_on).map(|last| format!("{link}&versions&before={}", last.version));
            Tab::Versions(versions)
        }
        "permissions" => Tab::Permissions(operations.grants(user, name).await?),
        "secrets" => Tab::Secrets(operations.secrets(user, name).await?),
        "alerts" => Tab::Alerts(Alerts::read(&visit, Some(&project)).await?),
        "logs" => {
            let filter = AuditFilter { project: Some(name.clone()), before: address.before, ..AuditFilter::default() };
            Tab::Audit(AuditLog::read(&visit, filter, format!("{link}&logs")).await?)
        }
        "settings" => Tab::Settings,
        _ => {
            let end = address.skip.saturating_add(FLOWS);
            next = (end < project.flows.len()).then(|| format!("{link}&skip={end}"));
            Tab::Flows(flows(&visit, &project, address.skip).await?)
        }
    };
    let may_upload = user.may(Permission::Write, project.id) && operations.check_may_change_code(user).is_ok();
    let (frame, api) = (visit.frame(Section::Projects, name), links::project_api(name));
    render(Project { frame, project, key, tab, next, api, may_upload })
}

impl Project {
    fn may(&self, permission: Permission) -> bool {
        self.frame.may(permission, self.project.id)
    }

    fn is_for_viewer(&self, grant: &Grant) -> bool {
        let viewer = &self.frame.visit.user;
        if grant.holder == Holder::Group { viewer.groups.contains(&grant.name) } else { viewer.name == grant.name }
    }

    fn tabs(&self) -> impl Iterator<Item = (&'static str, String, bool)> {
        let link = |key: &str| format!("{}&{key}", links::project(&self.project.name)).trim_end_matches('&').into();
        let tabs = TABS.into_iter().filter(|tab| tab.0 != "settings" || self.may(Permission::Write));
        tabs.map(move |(key, name)| (name, link(key), key == self.key))
    }
}
