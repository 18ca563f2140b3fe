//! The one place that decides access. Every operation that acts for a user starts with one of these.

use weir_shared::access::{AuditKind, Permission, Permissions, Rights};
use weir_shared::api::RunView;
use weir_shared::ids::RunId;
use weir_shared::run::{RunOptions, is_reserved};

use super::{Error, Operations, Result};
use crate::store;
use crate::store::projects::ProjectRow;
use crate::store::users::ActiveUser;

/// What a site asks for beyond a project's own permissions.
#[derive(Clone, Copy, Debug, Default)]
pub struct Lockdown {
    pub creating: bool,
    pub uploading: bool,
    /// Jobs can reach Weir's own data, so to choose what a job runs is to administer the site.
    pub code: bool,
}

/// Someone whose credentials have been checked, with the rights that they had at that moment.
#[derive(Clone, Debug)]
pub struct User {
    pub name: String,
    pub groups: Vec<String>,
    /// The accounts that they may add to a project's proxy users.
    pub proxy_users: Vec<String>,
    pub(super) rights: Rights,
    pub(super) credential: Credential,
}

/// What a user has shown, with its hash.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Credential {
    Password,
    Token([u8; 32]),
    Session(super::Kind, [u8; 32]),
}

impl User {
    pub(super) fn new(user: ActiveUser, credential: Credential) -> Self {
        Self { rights: user.rights(), name: user.name, groups: user.groups, proxy_users: user.proxy_users, credential }
    }

    /// Of the whole site.
    pub fn is_admin(&self) -> bool {
        self.rights.everywhere.allow(Permission::Admin)
    }

    pub fn may(&self, permission: Permission, project_id: i32) -> bool {
        self.permissions(project_id).allow(permission)
    }

    pub fn permissions(&self, project_id: i32) -> Permissions {
        self.rights.on(project_id)
    }

    /// The projects on which this is allowed. `None` means all.
    pub fn projects_allowing(&self, permission: Permission) -> Option<Vec<i32>> {
        self.rights.projects_allowing(permission)
    }

    /// `thing` is what was asked for. The refusal names it and not its project, which the user may not know of.
    pub(super) fn require(
        &self,
        permission: Permission,
        project_id: i32,
        thing: std::fmt::Arguments<'_>,
    ) -> Result<()> {
        if self.may(permission, project_id) {
            return Ok(());
        }
        let message = format!("{} lacks {permission} on {thing}; an admin of the project can grant it", self.name);
        Err(Error::Forbidden(permission, message))
    }

    /// `deed` continues "only an administrator of the site may".
    pub fn require_admin(&self, deed: &str) -> Result<()> {
        let refusal = || Error::Forbidden(Permission::Admin, format!("only an administrator of the site may {deed}"));
        if self.is_admin() { Ok(()) } else { Err(refusal()) }
    }

    pub(super) fn require_self_or_admin(&self, name: &str, deed: &str) -> Result<()> {
        if self.name == name { Ok(()) } else { self.require_admin(deed) }
    }

    /// What belongs to no project belongs to the site.
    pub(super) fn require_on(&self, permission: Permission, project_id: Option<i32>, thing: &str) -> Result<()> {
        match project_id {
            Some(id) => self.require(permission, id, format_args!("the project of {thing}")),
            None => self.require_admin(&format!("do this to {thing}")),
        }
    }

    fn require_role(&self, is_locked_down: bool, permission: Permission) -> Result<()> {
        if !is_locked_down || self.rights.everywhere.allow(permission) {
            return Ok(());
        }
        Err(Error::Forbidden(permission, format!("on this site that takes a role with {permission}")))
    }

    /// Call it in the transaction that makes the change.
    pub(super) async fn audit(
        &self,
        db: &mut sqlx::PgConnection,
        project_id: impl Into<Option<i32>>,
        kind: AuditKind,
        message: impl AsRef<str>,
    ) -> Result<()> {
        Ok(store::audit::add(db, &self.name, project_id.into(), kind, message.as_ref()).await?)
    }
}

pub(super) fn no_project(name: &str) -> Error {
    Error::NotFound(format!("there is no project `{name}`"))
}

pub(super) fn no_run(id: RunId) -> Error {
    Error::NotFound(format!("there is no run {id}"))
}

impl Operations {
    pub async fn project_for(&self, user: &User, name: &str, permission: Permission) -> Result<ProjectRow> {
        let project = store::projects::find(&self.db, name).await?.ok_or_else(|| no_project(name))?;
        user.require(permission, project.id, format_args!("project `{name}`"))?;
        Ok(project)
    }

    pub async fn run_for(&self, user: &User, id: RunId, permission: Permission) -> Result<RunView> {
        let run = store::run_views::view(&self.db, id).await?.ok_or_else(|| no_run(id))?;
        user.require(permission, run.project_id, format_args!("the project of run {id}"))?;
        Ok(run)
    }

    /// The projects that a list may draw on: the one that is named, else all that the user may read. `None` means all.
    pub async fn scope(&self, user: &User, project: Option<&str>) -> Result<Option<Vec<i32>>> {
        Ok(match project {
            Some(name) => Some(vec![self.project_for(user, name, Permission::Read).await?.id]),
            None => user.projects_allowing(Permission::Read),
        })
    }

    pub fn check_may_create(&self, user: &User) -> Result<()> {
        user.require_role(self.lockdown.creating, Permission::CreateProjects)
    }

    /// For an upload, a rollback or an edit of a job, beside `WRITE` on the project.
    pub fn check_may_change_code(&self, user: &User) -> Result<()> {
        user.require_role(self.lockdown.uploading, Permission::UploadProjects)?;
        self.check_may_choose_code(user, "upload or edit jobs")
    }

    pub(super) fn check_may_choose_code(&self, user: &User, deed: &str) -> Result<()> {
        if !self.lockdown.code {
            return Ok(());
        }
        user.require_admin(&format!(
            "{deed}, because jobs here run under Weir's own account; start `weir solo` as root, or with --trust-users"
        ))
    }

    /// Checks the parameters that the user adds to those of `earlier`, and notes who stands behind them.
    pub(super) fn vet_params(
        &self,
        user: &User,
        project_id: i32,
        options: &mut RunOptions,
        earlier: &RunOptions,
    ) -> Result<()> {
        options.note_giver(earlier, user.may(Permission::Write, project_id));
        options.params_beyond(earlier).try_for_each(|(key, value)| {
            if is_reserved(key, value) {
                user.require_admin(&format!("set `{key}`"))?;
            }
            // A parameter can be a command, or reach one.
            self.check_may_choose_code(user, "give parameters")
        })
    }
}
