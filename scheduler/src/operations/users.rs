//! Managing users, groups and roles.

use sqlx::{PgConnection, Postgres, Transaction};
use weir_shared::access::{
    AuditKind, GroupView, NewUser, Permissions, RoleView, UserChange, UserView, check_account, check_email, check_name,
};

use super::passwords::check_strength;

use super::{Error, Operations, Result, User};
use crate::store;

const MOST_LISTED: u32 = 1_000;

pub(super) fn no_user(name: &str) -> Error {
    Error::NotFound(format!("there is no user `{name}`"))
}

/// A change of who may do what. They go one at a time, and none may take away a last admin.
pub(super) struct AccessChange {
    pub db: Transaction<'static, Postgres>,
    already_without_admin: Vec<String>,
}

impl AccessChange {
    pub async fn begin(operations: &Operations) -> Result<Self> {
        let mut db = operations.db.begin().await?;
        store::users::hold_all(&mut db).await?;
        Ok(Self { already_without_admin: store::grants::projects_without_admin(&mut *db).await?, db })
    }

    pub async fn commit(mut self) -> Result<()> {
        if !store::users::any_admin(&mut *self.db).await? {
            return Err(Error::Conflict("that would leave the site with no administrator who can log in".into()));
        }
        let mut orphans = store::grants::projects_without_admin(&mut *self.db).await?;
        orphans.retain(|project| !self.already_without_admin.contains(project));
        if !orphans.is_empty() {
            let more = if orphans.len() > 10 { ", and more" } else { "" };
            let names = orphans[..orphans.len().min(10)].join("`, `");
            return Err(Error::Conflict(format!(
                "that would remove the last admin of `{names}`{more}; first grant ADMIN there to someone else"
            )));
        }
        Ok(self.db.commit().await?)
    }
}

async fn check_roles(db: &mut PgConnection, wanted: &[String]) -> Result<()> {
    let known: Vec<String> = store::roles::roles(db).await?.into_iter().map(|role| role.name).collect();
    match wanted.iter().find(|role| !known.contains(role)) {
        Some(role) => Err(Error::Invalid(format!("there is no role `{role}`; the roles are: {}", known.join(", ")))),
        None => Ok(()),
    }
}

/// Stores it, and says what it was, for the audit log.
pub(super) async fn store_change(
    db: &mut PgConnection,
    name: &str,
    mut change: UserChange,
    password_hash: Option<&str>,
) -> Result<String> {
    let mut told = Vec::from_iter(password_hash.map(|_| "a new password".to_owned()));
    for (what, list) in
        [("roles", &mut change.roles), ("groups", &mut change.groups), ("proxy users", &mut change.proxy_users)]
    {
        if let Some(list) = list {
            list.sort();
            list.dedup();
            told.push(format!("{what} [{}]", list.join(", ")));
        }
    }
    check_roles(db, change.roles.as_deref().unwrap_or_default()).await?;
    change.groups.iter().flatten().try_for_each(|group| check_name("a group", group)).map_err(Error::Invalid)?;
    change.proxy_users.iter().flatten().try_for_each(|account| check_account(account)).map_err(Error::Invalid)?;
    if let Some(email) = &change.email {
        if !email.is_empty() {
            check_email(email).map_err(Error::Invalid)?;
        }
        told.push(format!("email {email:?}"));
    }
    told.extend(change.is_disabled.map(|is_disabled| if is_disabled { "disabled" } else { "enabled" }.into()));
    store::users::change(db, name, &change, password_hash).await?;
    Ok(told.join(", "))
}

impl Operations {
    /// By name.
    pub async fn users(&self, user: &User, after: &str, most: u32) -> Result<Vec<UserView>> {
        user.require_admin("list the users")?;
        Ok(store::users::views(&self.db, None, after, most.min(MOST_LISTED)).await?)
    }

    pub async fn user(&self, user: &User, name: &str) -> Result<UserView> {
        user.require_self_or_admin(name, "see another user")?;
        store::users::views(&self.db, Some(name), "", 1).await?.pop().ok_or_else(|| no_user(name))
    }

    pub async fn create_user(&self, user: &User, new: NewUser) -> Result<UserView> {
        self.write_user(user, &new.name, new.details, true).await
    }

    pub async fn change_user(&self, user: &User, name: &str, change: UserChange) -> Result<UserView> {
        self.write_user(user, name, change, false).await
    }

    async fn write_user(&self, user: &User, name: &str, mut change: UserChange, is_new: bool) -> Result<UserView> {
        user.require_admin("add or change users")?;
        let mut password_hash = None;
        if let Some(password) = change.password.take() {
            check_strength(&password)?;
            password_hash = Some(self.hash_password(password).await?);
        }
        let mut access = AccessChange::begin(self).await?;
        if is_new {
            check_name("a user", name).map_err(Error::Invalid)?;
            if !store::users::add(&mut *access.db, name).await? {
                return Err(Error::Conflict(format!("there is already a user `{name}`")));
            }
        }
        let told = store_change(&mut access.db, name, change, password_hash.as_deref()).await?;
        let written =
            store::users::views(&mut *access.db, Some(name), "", 1).await?.pop().ok_or_else(|| no_user(name))?;
        let message = format!("{} {name}: {told}", if is_new { "added" } else { "changed" });
        user.audit(&mut access.db, None, AuditKind::User, message.trim_end_matches([':', ' '])).await?;
        access.commit().await.map(|()| written)
    }

    /// Their schedules go on firing.
    pub async fn remove_user(&self, user: &User, name: &str) -> Result<UserView> {
        user.require_admin("remove users")?;
        let removed = self.user(user, name).await?;
        let mut access = AccessChange::begin(self).await?;
        store::users::remove(&mut *access.db, name).await?;
        user.audit(&mut access.db, None, AuditKind::User, format!("removed {name}")).await?;
        access.commit().await.map(|()| removed)
    }

    pub async fn groups(&self, user: &User) -> Result<Vec<GroupView>> {
        user.require_admin("list the groups")?;
        Ok(store::roles::groups(&self.db, None).await?)
    }

    /// Makes it if need be.
    pub async fn set_group(&self, user: &User, name: &str, roles: &[String]) -> Result<GroupView> {
        user.require_admin("change groups")?;
        check_name("a group", name).map_err(Error::Invalid)?;
        let mut access = AccessChange::begin(self).await?;
        check_roles(&mut access.db, roles).await?;
        store::roles::set_group(&mut *access.db, name, roles).await?;
        let group = store::roles::groups(&mut *access.db, Some(name)).await?.pop().unwrap_or_default();
        user.audit(&mut access.db, None, AuditKind::Group, format!("gave {name} the roles [{}]", roles.join(", ")))
            .await?;
        access.commit().await.map(|()| group)
    }

    pub async fn remove_group(&self, user: &User, name: &str) -> Result<()> {
        user.require_admin("change groups")?;
        let mut access = AccessChange::begin(self).await?;
        if !store::roles::remove_group(&mut *access.db, name).await? {
            return Err(Error::NotFound(format!("there is no group `{name}`")));
        }
        user.audit(&mut access.db, None, AuditKind::Group, format!("removed {name}")).await?;
        access.commit().await
    }

    pub async fn roles(&self, user: &User) -> Result<Vec<RoleView>> {
        user.require_admin("list the roles")?;
        Ok(store::roles::roles(&self.db).await?)
    }

    /// Makes it if need be.
    pub async fn set_role(&self, user: &User, name: &str, permissions: Permissions) -> Result<RoleView> {
        user.require_admin("change roles")?;
        check_name("a role", name).map_err(Error::Invalid)?;
        let permissions = permissions.reduced();
        let mut access = AccessChange::begin(self).await?;
        store::roles::set_role(&mut *access.db, name, permissions).await?;
        user.audit(&mut access.db, None, AuditKind::Role, format!("gave {name} [{permissions}]")).await?;
        access.commit().await.map(|()| RoleView { name: name.into(), permissions })
    }

    pub async fn remove_role(&self, user: &User, name: &str) -> Result<()> {
        user.require_admin("change roles")?;
        let mut access = AccessChange::begin(self).await?;
        if !store::roles::remove_role(&mut *access.db, name).await? {
            return Err(Error::NotFound(format!("there is no role `{name}`")));
        }
        user.audit(&mut access.db, None, AuditKind::Role, format!("removed {name}")).await?;
        access.commit().await
    }
}
