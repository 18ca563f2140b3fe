//! A project's permissions, and the audit log.

use weir_shared::access::{AuditEntry, AuditFilter, AuditKind, Grant, Holder, Permission, check_name};

use super::users::{AccessChange, no_user};
use super::{Error, Operations, Result, User};
use crate::store;

const MOST_ENTRIES: u32 = 1_000;

impl Operations {
    pub async fn grants(&self, user: &User, project: &str) -> Result<Vec<Grant>> {
        self.grants_of(self.project_for(user, project, Permission::Read).await?.id).await
    }

    async fn grants_of(&self, project_id: i32) -> Result<Vec<Grant>> {
        Ok(store::grants::of_projects(&self.db, &[project_id]).await?.into_iter().map(|(_, grant)| grant).collect())
    }

    /// Replaces what the holder has. With no permissions, removes the grant. Returns all of the project's.
    pub async fn set_grant(&self, user: &User, project: &str, mut grant: Grant) -> Result<Vec<Grant>> {
        let project = self.project_for(user, project, Permission::Admin).await?;
        if let Some(odd) = grant.permissions.iter().find(|permission| !Permission::OF_PROJECTS.contains(permission)) {
            return Err(Error::Invalid(format!("{odd} is for roles, and a project cannot grant it")));
        }
        grant.permissions = grant.permissions.reduced();
        let Grant { holder, name, permissions } = &grant;
        let mut access = AccessChange::begin(self).await?;
        let kind = match holder {
            Holder::Group => {
                check_name("a group", name).map(|()| AuditKind::GroupPermission).map_err(Error::Invalid)?
            }
            Holder::User if store::users::password_hash(&mut *access.db, name).await?.is_none() => {
                return Err(no_user(name));
            }
            Holder::User => AuditKind::UserPermission,
        };
        store::grants::set(&mut *access.db, project.id, &grant).await?;
        let has = if permissions.is_empty() { "nothing".into() } else { permissions.to_string() };
        user.audit(&mut access.db, project.id, kind, format!("{holder} {name} now has {has}")).await?;
        access.commit().await?;
        self.grants_of(project.id).await
    }

    /// Newest first, after skipping `skip`. With no project, it is the whole site's.
    pub async fn audit_log(&self, user: &User, filter: &AuditFilter, skip: u32) -> Result<Vec<AuditEntry>> {
        let project_id = match &filter.project {
            Some(name) => Some(match self.project_for(user, name, Permission::Read).await {
                // Who deleted it is just what people ask.
                Err(missing @ Error::NotFound(_)) => {
                    let deleted = store::projects::deleted(&self.db, name).await?;
                    deleted.into_iter().map(|row| row.id).find(|&id| user.may(Permission::Read, id)).ok_or(missing)?
                }
                found => found?.id,
            }),
            None => user.require_admin("read the whole audit log; name a project").map(|()| None)?,
        };
        let most = filter.limit.unwrap_or(100).min(MOST_ENTRIES);
        Ok(store::audit::newest(&self.db, project_id, filter, skip, most).await?)
    }
}
