//! Takes in the users, groups and roles of an `azkaban-users.xml`.

use std::collections::HashMap;

use weir_shared::access::{AuditKind, Imported, UsersFile};

use super::passwords::check_strength;
use super::users::{AccessChange, store_change};
use super::{Error, Operations, Result, User};
use crate::store;

impl Operations {
    /// All or nothing, and safe to repeat. It removes nobody, and users who exist keep their passwords.
    pub async fn import_users(&self, user: &User, xml: &[u8]) -> Result<Imported> {
        user.require_admin("import users")?;
        let UsersFile { users, groups, roles, mut warnings } = UsersFile::read(xml).map_err(Error::Invalid)?;
        // Before the transaction, which must not stand idle.
        let mut hashes = HashMap::new();
        for new in &users {
            let Some(password) = &new.details.password else { continue };
            if store::users::password_hash(&self.db, &new.name).await?.is_none() {
                if check_strength(password).is_err() {
                    warnings.push(format!("`{}` has a short password, and should change it", new.name));
                }
                hashes.insert(&new.name, self.hash_password(password.clone()).await?);
            }
        }
        let mut imported =
            Imported { groups: groups.len() as u32, roles: roles.len() as u32, warnings, ..Imported::default() };
        let mut access = AccessChange::begin(self).await?;
        let admins = store::users::admins(&mut *access.db).await?;
        let known_roles = store::roles::roles(&mut *access.db).await?;
        for role in &roles {
            if let Some(known) = known_roles
                .iter()
                .find(|known| known.name == role.name && known.permissions.reduced() != role.permissions.reduced())
            {
                imported.warnings.push(format!(
                    "the role `{}` had [{}], and now has [{}]",
                    role.name, known.permissions, role.permissions
                ));
            }
            store::roles::set_role(&mut *access.db, &role.name, role.permissions).await?;
            user.audit(
                &mut access.db,
                None,
                AuditKind::Role,
                format!("imported {} with [{}]", role.name, role.permissions),
            )
            .await?;
        }
        for group in &groups {
            store::roles::set_group(&mut *access.db, &group.name, &group.roles).await?;
            let message = format!("imported {} with the roles [{}]", group.name, group.roles.join(", "));
            user.audit(&mut access.db, None, AuditKind::Group, message).await?;
        }
        for new in &users {
            let is_new = store::users::add(&mut *access.db, &new.name).await?;
            let hash = hashes.get(&new.name).filter(|_| is_new).map(String::as_str);
            let told =
                store_change(&mut access.db, &new.name, new.details.clone(), hash).await.map_err(
                    |error| match error {
                        Error::Invalid(cause) => Error::Invalid(format!("user `{}`: {cause}", new.name)),
                        other => other,
                    },
                )?;
            user.audit(&mut access.db, None, AuditKind::User, format!("imported {}: {told}", new.name)).await?;
            if is_new { &mut imported.added } else { &mut imported.updated }.push(new.name.clone());
        }
        let remaining = store::users::admins(&mut *access.db).await?;
        for demoted in admins.iter().filter(|name| !remaining.contains(name)) {
            if *demoted == user.name {
                return Err(Error::Conflict(format!(
                    "the file would take ADMIN from you, `{demoted}`; give you an admin role there, or leave you out"
                )));
            }
            imported.warnings.push(format!("`{demoted}` is no longer an administrator"));
        }
        access.commit().await.map(|()| imported)
    }
}
