//! A project's secrets. No operation gives a value back.

use std::collections::HashSet;

use sqlx::PgExecutor;
use weir_shared::access::{AuditKind, Permission};
use weir_shared::ids::ScheduleId;
use weir_shared::project::{Diagnostic, Flow, Project};
use weir_shared::run::{Plan, RunOptions};
use weir_shared::secret::{self, MOST_IN_A_PROJECT, SecretView};

use super::access::no_project;
use super::{Error, Operations, Result, User};
use crate::catalog::Version;
use crate::store;
use crate::store::projects::ProjectRow;
use crate::vault::{HOW_TO_SET_A_KEY, Place};

impl Operations {
    /// By name.
    pub async fn secrets(&self, user: &User, project: &str) -> Result<Vec<SecretView>> {
        let project = self.project_for(user, project, Permission::Read).await?;
        Ok(store::secrets::views(&self.db, project.id).await?)
    }

    /// `WRITE` is enough, since whoever can upload a job can have it print a secret in a form that no mask knows.
    pub async fn set_secret(&self, user: &User, project: &str, name: &str, value: &str) -> Result<SecretView> {
        let project = self.project_for(user, project, Permission::Write).await?;
        // A secret can be a command, or reach one.
        self.check_may_choose_code(user, "set secrets")?;
        secret::check_name(name).and_then(|()| secret::check_value(value)).map_err(Error::Invalid)?;
        if self.vault.0.is_none() {
            return Err(Error::Conflict(format!(
                "this scheduler has no key to encrypt secrets with; {HOW_TO_SET_A_KEY}"
            )));
        }
        let mut transaction = self.db.begin().await?;
        store::projects::hold(&mut *transaction, project.id).await?.ok_or_else(|| no_project(&project.name))?;
        let earlier = store::secrets::views(&mut *transaction, project.id).await?;
        let is_new = earlier.iter().all(|other| other.name != name);
        if is_new && earlier.len() >= MOST_IN_A_PROJECT {
            return Err(Error::Conflict(format!("a project may have {MOST_IN_A_PROJECT} secrets; remove one first")));
        }
        let place = Place::Secret { project_id: project.id, name };
        let encrypted = self.vault_for(&mut transaction).await?.seal(place, value.as_bytes());
        let view = store::secrets::set(&mut *transaction, project.id, name, &encrypted, &user.name).await?;
        let message = format!("{} the secret {name}", if is_new { "added" } else { "changed" });
        user.audit(&mut transaction, project.id, AuditKind::Secret, message).await?;
        transaction.commit().await?;
        Ok(view)
    }

    pub async fn remove_secret(&self, user: &User, project: &str, name: &str) -> Result<SecretView> {
        let project = self.project_for(user, project, Permission::Write).await?;
        secret::check_name(name).map_err(Error::Invalid)?;
        let mut transaction = self.db.begin().await?;
        let removed = store::secrets::remove(&mut *transaction, project.id, name).await?;
        let removed = removed.ok_or_else(|| Error::NotFound(format!("`{}` has no secret `{name}`", project.name)))?;
        user.audit(&mut transaction, project.id, AuditKind::Secret, format!("removed the secret {name}")).await?;
        transaction.commit().await?;
        Ok(removed)
    }

    /// For a start. A version that names no secret costs no query.
    pub(super) async fn warn_of_unset_secrets(&self, version: &Version) -> Result<Option<String>> {
        if version.secrets.is_empty() {
            return Ok(None);
        }
        let set = names_in(&self.db, version.facts.project_id).await?;
        let unset: Vec<&str> =
            version.secrets.iter().filter(|name| !set.contains(*name)).map(String::as_str).take(20).collect();
        Ok((!unset.is_empty())
            .then(|| format!("jobs fail if they name a secret that is not set: {}", unset.join(", "))))
    }
}

/// Any other key could choose what a job runs or where it connects, and so make it give a secret away. That holds for
/// jobs that name none too, since a run's jobs share their files.
fn closed_key<'a>(flow: &Flow, options: &'a RunOptions) -> Option<&'a String> {
    options.unvouched.iter().find(|key| !secret::is_open(flow, key))
}

/// For every run that is made, on whichever version, however long ago its options were given.
pub(super) fn guard_secrets(version: &Version, plan: &Plan, options: &RunOptions) -> Result<()> {
    let Some(key) = closed_key(plan.flow(), options).filter(|_| !version.secrets.is_empty()) else { return Ok(()) };
    let project = &version.facts.project;
    let refusal = format!(
        "`{project}` uses secrets, so setting `{key}` takes WRITE, unless the flow offers it with `param.override.{key}`"
    );
    Err(Error::Forbidden(Permission::Write, refusal))
}

/// For a version that goes live: the schedules whose runs [`guard_secrets`] would then refuse.
pub(super) async fn guarded_schedules(
    db: impl PgExecutor<'_>,
    row: &ProjectRow,
    project: &Project,
) -> Result<Vec<Diagnostic>> {
    let mut warnings = Vec::new();
    if secret::mentions_in_project(project).next().is_some() {
        for schedule in store::schedules::list(db, Some(&[row.id]), None, ScheduleId(0), u32::MAX).await? {
            let options = schedule.definition()?.options;
            warnings.extend(project.runnable.get(&schedule.flow).and_then(|&flow| closed_key(&project.flows[flow], &options)).map(|key| {
                let message = format!("schedule {} makes no runs of this version, which uses secrets: `{key}` was set without WRITE", schedule.id());
                Diagnostic::of(&row.name, message, format!("offer it with `param.override.{key}`, or have someone with WRITE replace the schedule"))
            }));
        }
    }
    Ok(warnings)
}

/// For a version that goes live: the first place that names each secret which is not set.
pub(super) async fn unset_secrets(
    db: impl PgExecutor<'_>,
    project_id: i32,
    project: &Project,
) -> Result<Vec<Diagnostic>> {
    let mut known = names_in(db, project_id).await?;
    let warnings = secret::mentions_in_project(project).filter_map(|mention| {
        let name = mention.name.filter(|name| known.insert((*name).into()))?;
        let message = format!("the secret `{name}` is not set, so a job that names it fails");
        Some(Diagnostic::at(mention.location?, message, "set it with `weir secret set`"))
    });
    Ok(warnings.take(MOST_IN_A_PROJECT).collect())
}

async fn names_in(db: impl PgExecutor<'_>, project_id: i32) -> Result<HashSet<String>> {
    Ok(store::secrets::views(db, project_id).await?.into_iter().map(|secret| secret.name).collect())
}
