//! Brings one project over, and records what came of each part of it.

use std::fs::File;
use std::io::Seek;

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;
use ureq::http::Method;
use weir_shared::access::{Grant, Holder, PermissionList, UserView};
use weir_shared::limits::Limits;
use weir_shared::message::BlobHasher;
use weir_shared::project::{NewProject, Preview, ProjectView, Uploaded, VersionView};
use weir_shared::schedule::{FlowLock, ScheduleDefinition, ScheduleView};

use super::shapes;
use super::source::Source;
use crate::client::{Client, Refused, escape};

#[derive(Clone, Copy, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Outcome {
    Copied,
    WouldCopy,
    Same,
    /// Weir has another, which is left as it is.
    Differs,
    Note,
    Failed,
}

#[derive(Serialize)]
pub struct Item {
    pub project: String,
    pub item: String,
    pub outcome: Outcome,
    pub detail: String,
}

pub struct Copying<'a> {
    pub source: &'a Source,
    pub weir: &'a Client,
    pub project: &'a shapes::Project,
    /// Each with its flow.
    pub schedules: Vec<(String, ScheduleDefinition)>,
    pub limits: Limits,
    pub is_dry_run: bool,
    pub may_update: bool,
    pub report: &'a mut Vec<Item>,
}

/// What Weir has in a part's place.
enum Found {
    Nothing,
    Same,
    Other,
}

impl Found {
    fn of(is_same: Option<bool>) -> Self {
        is_same.map_or(Self::Nothing, |is_same| if is_same { Self::Same } else { Self::Other })
    }
}

fn if_any<T>(answer: Result<T>) -> Result<Option<T>> {
    match answer {
        Err(error) if error.downcast_ref::<Refused>().is_some_and(|refused| refused.0.status == 404) => Ok(None),
        answer => answer.map(Some),
    }
}

fn describe(error: &anyhow::Error) -> String {
    let faults = error.downcast_ref::<Refused>().map(|refused| &refused.0.errors[..]).unwrap_or_default();
    match faults {
        [] => format!("{error:#}"),
        [first, ..] => format!(
            "{first} ({} in all; `weir validate` on its zip lists them)",
            crate::display::count(faults.len(), "error")
        ),
    }
}

impl Copying<'_> {
    fn path(&self, rest: &str) -> String {
        format!("projects/{}{rest}", escape(&self.project.project_name))
    }

    fn ask<T: serde::de::DeserializeOwned + Default>(
        &self,
        operation: &str,
        more: &[(&str, &str)],
        key: &str,
    ) -> Result<T> {
        self.source.ask("manager", operation, &[&[("project", self.project.project_name.as_str())], more].concat(), key)
    }

    fn record(&mut self, item: impl Into<String>, outcome: Outcome, detail: impl Into<String>) {
        self.report.push(Item {
            project: self.project.project_name.clone(),
            item: item.into(),
            outcome,
            detail: detail.into(),
        });
    }

    /// Copies a part unless it is there. `copy` is told whether only to check. Returns false if it failed.
    fn settle(&mut self, item: String, found: Found, copy: impl FnOnce(&Self, bool) -> Result<String>) -> bool {
        let (outcome, detail) = match found {
            Found::Same => (Outcome::Same, String::new()),
            Found::Other if !self.may_update => {
                (Outcome::Differs, "left as it is in Weir; --update replaces it".into())
            }
            _ => match copy(self, self.is_dry_run) {
                Ok(detail) => (if self.is_dry_run { Outcome::WouldCopy } else { Outcome::Copied }, detail),
                Err(error) => (Outcome::Failed, describe(&error)),
            },
        };
        self.record(item, outcome, detail);
        outcome != Outcome::Failed
    }

    pub fn carry_out(mut self) {
        if let Err(error) = self.all_parts() {
            self.record("project", Outcome::Failed, describe(&error));
        }
    }

    fn all_parts(&mut self) -> Result<()> {
        let flows: Vec<shapes::Flow> = self.ask("fetchprojectflows", &[], "flows")?;
        let existing: Option<ProjectView> = if_any(self.weir.get(&self.path("")))?;
        let is_made = self.settle("project".into(), Found::of(existing.as_ref().map(|_| true)), |this, only_check| {
            let new = NewProject {
                name: this.project.project_name.clone(),
                description: format!("Imported from {}", this.source.url),
            };
            if only_check {
                Ok(String::new())
            } else {
                this.weir.post("projects", &new).map(|_: ProjectView| String::new())
            }
        });
        if !is_made {
            return Ok(());
        }
        self.permissions(existing.as_ref())?;
        if flows.is_empty() || !self.zip()? {
            return Ok(());
        }
        self.note_edits()?;
        flows.iter().try_for_each(|flow| self.lock(&flow.flow_id, existing.as_ref()))
    }

    fn zip(&mut self) -> Result<bool> {
        let mut zip: File = self.source.download(&self.project.project_name, self.limits.archive_bytes)?;
        let mut hasher = BlobHasher::default();
        std::io::copy(&mut zip, &mut hasher).and_then(|_| zip.rewind())?;
        let hash: String = hasher.finish().hash.iter().map(|byte| format!("{byte:02x}")).collect();
        let versions: Vec<VersionView> = if_any(self.weir.get(&self.path("/versions?limit=1000")))?.unwrap_or_default();
        // Any version counts, so that a later upload or rollback in Weir is not undone.
        let found = Found::of((!versions.is_empty()).then(|| versions.iter().any(|version| version.sha256 == hash)));
        let is_there = self.settle("zip".into(), found, |this, only_check| {
            let warnings = if only_check {
                this.weir.post_zip::<Preview>(&this.path("/plan"), zip)?.warnings
            } else {
                this.weir.post_zip::<Uploaded>(&this.path("/versions?paused=true"), zip)?.warnings
            };
            Ok(warnings
                .first()
                .map(|first| format!("{first} ({} in all)", crate::display::count(warnings.len(), "warning")))
                .unwrap_or_default())
        });
        if is_there {
            std::mem::take(&mut self.schedules)
                .into_iter()
                .try_for_each(|(flow, definition)| self.schedule(&flow, &definition))?;
        }
        Ok(is_there)
    }

    fn permissions(&mut self, existing: Option<&ProjectView>) -> Result<()> {
        let grants: Vec<Grant> = if_any(self.weir.get(&self.path("/permissions")))?.unwrap_or_default();
        for (holder, operation) in [(Holder::User, "getPermissions"), (Holder::Group, "getGroupPermissions")] {
            for theirs in self.ask::<Vec<shapes::Holder>>(operation, &[], "permissions")? {
                let (name, permissions) = (&theirs.username, theirs.permissions());
                let ours = grants.iter().find(|grant| grant.holder == holder && grant.name == *name);
                self.settle(
                    format!("{holder} {name}"),
                    Found::of(ours.map(|ours| ours.permissions == permissions)),
                    |this, only_check| {
                        if holder == Holder::User
                            && if_any(this.weir.get::<UserView>(&format!("users/{}", escape(name))))?.is_none()
                        {
                            anyhow::bail!(
                                "Weir has no such user; add them, or use `weir user import`, and import again"
                            );
                        }
                        if !only_check {
                            let path = this.path(&format!("/permissions/{holder}/{}", escape(name)));
                            this.weir.send::<Vec<Grant>>(Method::PUT, &path, &PermissionList { permissions })?;
                        }
                        Ok(permissions.to_string())
                    },
                );
            }
        }
        let mut accounts: Vec<String> = self.ask("getProxyUsers", &[], "proxyUsers")?;
        accounts.sort();
        let ours = existing.map(|project| &project.proxy_users).filter(|ours| !ours.is_empty());
        if !accounts.is_empty() {
            self.settle("proxy users".into(), Found::of(ours.map(|ours| *ours == accounts)), |this, only_check| {
                if !only_check {
                    this.weir.send::<ProjectView>(Method::PUT, &this.path("/proxy-users"), &accounts)?;
                }
                Ok(accounts.join(", "))
            });
        }
        Ok(())
    }

    fn schedule(&mut self, flow: &str, definition: &ScheduleDefinition) -> Result<()> {
        if let Some((key, _)) = definition.options.params.iter().find(|(_, value)| *value == "***") {
            self.record(
                format!("schedule of {flow}"),
                Outcome::Note,
                format!("the source hides the value of `{key}`, so set it again"),
            );
        }
        let listed = format!("schedules?project={}&flow={}", escape(&self.project.project_name), escape(flow));
        let ours: Vec<ScheduleView> = if_any(self.weir.get(&listed))?.unwrap_or_default();
        let ours = ours.into_iter().find(|schedule| !schedule.is_from_trigger);
        let is_same = |ours: &ScheduleView| {
            let mut theirs = ScheduleDefinition { start: ours.definition.start.clone(), ..definition.clone() };
            theirs.options.mask();
            theirs == ours.definition
        };
        self.settle(format!("schedule of {flow}"), Found::of(ours.as_ref().map(is_same)), |this, only_check| {
            let schedule: ScheduleView = match &ours {
                _ if only_check => {
                    return definition.timing().map(|_| definition.describe()).map_err(anyhow::Error::msg);
                }
                Some(ours) => this.weir.send(Method::PUT, &format!("schedules/{}", ours.id), definition)?,
                None => {
                    this.weir.post(&this.path(&format!("/flows/{}/schedules?paused=true", escape(flow))), definition)?
                }
            };
            let state = if schedule.is_paused { "paused" } else { "active" };
            Ok([vec![format!("{}, as schedule {}, {state}", definition.describe(), schedule.id)], schedule.warnings]
                .concat()
                .join("; "))
        });
        Ok(())
    }

    /// After the schedules, which a locked flow refuses.
    fn lock(&mut self, flow: &str, existing: Option<&ProjectView>) -> Result<()> {
        // Releases from before flow locks refuse the question.
        if self.ask("isFlowLocked", &[("flowName", flow)], "isLocked").or_else(|error| {
            if error.to_string().contains("Cannot execute command") { Ok(false) } else { Err(error) }
        })? {
            let is_locked = existing.is_some_and(|project| project.locked_flows.contains_key(flow));
            self.settle(format!("lock of {flow}"), Found::of(is_locked.then_some(true)), |this, only_check| {
                if !only_check {
                    let (path, message) =
                        (this.path(&format!("/flows/{}/lock", escape(flow))), "it was locked in Azkaban".into());
                    this.weir.send::<ProjectView>(Method::PUT, &path, &FlowLock { message })?;
                }
                Ok(String::new())
            });
        }
        Ok(())
    }

    /// Edits made in Azkaban's pages are not in its zip.
    fn note_edits(&mut self) -> Result<()> {
        let log: Vec<Vec<Value>> = self.ask("fetchProjectLogs", &[], "logData")?;
        let is_kind = |entry: &[Value], kind: &str| entry.get(2).is_some_and(|given| given == kind);
        for entry in log
            .iter()
            .take_while(|entry| !is_kind(entry, "UPLOADED"))
            .filter(|entry| is_kind(entry, "PROPERTY_OVERRIDE"))
        {
            // The rest of the message gives the values, which may be passwords.
            let what =
                entry.get(3).and_then(Value::as_str).and_then(|message| message.lines().next()).unwrap_or_default();
            let what = weir_shared::job::Secrets::default().conceal(what);
            self.record(
                "edit of a job",
                Outcome::Note,
                format!("not in the zip, so make it again with `weir job edit`: {what}"),
            );
        }
        Ok(())
    }
}
