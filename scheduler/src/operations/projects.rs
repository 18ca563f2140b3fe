//! Projects.

use sqlx::PgConnection;
use weir_shared::access::{AuditKind, Permission, check_account, check_plain_name};
use weir_shared::api::RunFilter;
use weir_shared::project::{NewProject, ProjectFilter, ProjectView};

use super::access::no_project;
use super::{Error, Operations, Result, User};
use crate::store;
use crate::store::projects::ProjectRow;

const LONGEST_DESCRIPTION: usize = 2_048;

pub(super) fn check_name(name: &str) -> Result<()> {
    check_plain_name("a project", name).map_err(Error::Invalid)
}

pub(super) fn deleted() -> Error {
    Error::NotFound("the project has been deleted".into())
}

fn check_description(description: &str) -> Result<()> {
    if description.chars().count() > LONGEST_DESCRIPTION {
        return Err(Error::Invalid(format!("a description may be at most {LONGEST_DESCRIPTION} characters long")));
    }
    Ok(())
}

/// Until the transaction ends, the project stays as this returns it.
pub(super) async fn hold(db: &mut PgConnection, project: &ProjectRow) -> Result<ProjectRow> {
    store::projects::hold(db, project.id).await?.ok_or_else(|| no_project(&project.name))
}

pub(super) async fn add(db: &mut PgConnection, user: &User, new: &NewProject) -> Result<ProjectRow> {
    let id = store::projects::add(&mut *db, &new.name, &new.description, &user.name).await?;
    let id = id.ok_or_else(|| Error::Conflict(format!("there is already a project `{}`", new.name)))?;
    user.audit(db, id, AuditKind::Created, "").await?;
    Ok(ProjectRow { id, name: new.name.clone(), live_version: None, locked_flows: Default::default() })
}

impl Operations {
    pub async fn create_project(&self, user: &User, new: &NewProject) -> Result<ProjectView> {
        self.check_may_create(user)?;
        check_name(&new.name)?;
        check_description(&new.description)?;
        let mut transaction = self.db.begin().await?;
        let project = add(&mut transaction, user, new).await?;
        transaction.commit().await?;
        let permissions = weir_shared::access::Permissions::ADMIN;
        Ok(ProjectView { permissions, ..self.project_view(user, &project).await? })
    }

    /// For work that a user asked for earlier.
    pub(super) async fn project_by_id(&self, id: i32) -> Result<ProjectRow> {
        store::projects::by_id(&self.db, id).await?.ok_or_else(deleted)
    }

    pub(super) async fn project_view(&self, user: &User, project: &ProjectRow) -> Result<ProjectView> {
        let found =
            store::projects::views(&self.db, Some(&[project.id]), &ProjectFilter::default(), &user.rights).await?;
        found.into_iter().next().ok_or_else(|| no_project(&project.name))
    }

    pub async fn project(&self, user: &User, name: &str) -> Result<ProjectView> {
        self.project_view(user, &self.project_for(user, name, Permission::Read).await?).await
    }

    /// By name. With no limit, all that the user may read.
    pub async fn projects(&self, user: &User, filter: &ProjectFilter) -> Result<Vec<ProjectView>> {
        Ok(store::projects::views(&self.db, self.scope(user, None).await?.as_deref(), filter, &user.rights).await?)
    }

    pub async fn set_description(&self, user: &User, project: &str, description: &str) -> Result<ProjectView> {
        let project = self.project_for(user, project, Permission::Write).await?;
        check_description(description)?;
        let mut transaction = self.db.begin().await?;
        store::projects::set_description(&mut *transaction, project.id, description).await?;
        user.audit(&mut transaction, project.id, AuditKind::Description, description).await?;
        transaction.commit().await?;
        self.project_view(user, &project).await
    }

    pub async fn set_proxy_users(&self, user: &User, project: &str, accounts: &[String]) -> Result<ProjectView> {
        self.change_proxy_users(user, project, |listed| *listed = accounts.into()).await
    }

    /// A project's admin may add only their own name, and the accounts that the site has given them.
    pub async fn change_proxy_users(
        &self,
        user: &User,
        project: &str,
        change: impl FnOnce(&mut Vec<String>),
    ) -> Result<ProjectView> {
        let project = self.project_for(user, project, Permission::Admin).await?;
        let mut transaction = self.db.begin().await?;
        let before = store::projects::hold_proxy_users(&mut *transaction, project.id).await?;
        let mut accounts = before.clone();
        change(&mut accounts);
        accounts.iter().try_for_each(|account| check_account(account)).map_err(Error::Invalid)?;
        store::projects::set_proxy_users(&mut *transaction, project.id, &accounts).await?;
        let is_theirs = |account: &String| *account == user.name || user.proxy_users.contains(account);
        if let Some(account) = accounts.iter().find(|account| !before.contains(account) && !is_theirs(account)) {
            user.require_admin(&format!("add `{account}`, which is not among the proxy users of {}", user.name))?;
        }
        let message = format!("the proxy users are now [{}]", accounts.join(", "));
        user.audit(&mut transaction, project.id, AuditKind::ProxyUser, message).await?;
        transaction.commit().await?;
        self.project_view(user, &project).await
    }

    /// With its schedules and webhooks. Its runs stay in the history, and its name is free again.
    pub async fn delete_project(&self, user: &User, project: &str) -> Result<()> {
        let project = self.project_for(user, project, Permission::Admin).await?;
        let mut transaction = self.db.begin().await?;
        hold(&mut transaction, &project).await?;
        store::projects::delete(&mut transaction, project.id).await?;
        let unfinished = RunFilter { ended: Some(false), ..RunFilter::default() };
        if let Some(run) = store::run_views::newest(&mut *transaction, Some(&[project.id]), &unfinished, 1).await?.pop()
        {
            return Err(Error::Conflict(format!(
                "run {} of `{}` has not ended; wait for it, or cancel it",
                run.id, run.flow
            )));
        }
        user.audit(&mut transaction, project.id, AuditKind::Deleted, "").await?;
        Ok(transaction.commit().await?)
    }

    /// Drops the zips of the deleted projects that have this name or id.
    pub async fn purge_project(&self, user: &User, project: &str) -> Result<()> {
        let mut deleted = store::projects::deleted(&self.db, project).await?;
        let first =
            deleted.first().ok_or_else(|| Error::NotFound(format!("there is no deleted project `{project}`")))?.id;
        deleted.retain(|row| user.may(Permission::Admin, row.id));
        user.require(
            Permission::Admin,
            deleted.first().map_or(first, |row| row.id),
            format_args!("project `{project}`"),
        )?;
        let mut transaction = self.db.begin().await?;
        for row in deleted {
            store::blobs::remove_archives(&mut transaction, row.id).await?;
            user.audit(&mut transaction, row.id, AuditKind::Purge, "").await?;
        }
        Ok(transaction.commit().await?)
    }
}
