//! Who may do what. The rules are here, and the scheduler's operations apply them.

mod api;
mod throttle;
mod users_file;

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use strum::VariantArray;
use utoipa::ToSchema;

pub use self::api::*;
pub use self::throttle::Failures;
pub use self::users_file::UsersFile;

/// Their order gives the bits that are stored, so a new one goes last.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    ToSchema,
    strum::Display,
    strum::EnumString,
    strum::VariantArray,
)]
#[serde(rename_all = "UPPERCASE")]
#[strum(serialize_all = "UPPERCASE", ascii_case_insensitive)]
pub enum Permission {
    /// The only one that implies others: all of them.
    Admin,
    Read,
    Write,
    Execute,
    Schedule,
    /// For roles. It matters only where the site is locked down.
    CreateProjects,
    /// For roles. It matters only where the site is locked down.
    UploadProjects,
}

impl Permission {
    /// Those that a project can grant.
    pub const OF_PROJECTS: [Self; 5] = [Self::Admin, Self::Read, Self::Write, Self::Execute, Self::Schedule];
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Vec<Permission>", into = "Vec<Permission>")]
pub struct Permissions(pub i32);

impl Permissions {
    pub const ADMIN: Self = Self(1 << Permission::Admin as i32);

    pub fn contains(self, permission: Permission) -> bool {
        self.0 & (1 << permission as i32) != 0
    }

    pub fn allow(self, permission: Permission) -> bool {
        self.contains(permission) || self.contains(Permission::Admin)
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn iter(self) -> impl Iterator<Item = Permission> {
        Permission::VARIANTS.iter().copied().filter(move |&permission| self.contains(permission))
    }

    /// Without those that `ADMIN` makes redundant.
    pub fn reduced(self) -> Self {
        if self.contains(Permission::Admin) { Self::ADMIN } else { self }
    }
}

impl FromIterator<Permission> for Permissions {
    fn from_iter<I: IntoIterator<Item = Permission>>(permissions: I) -> Self {
        Self(permissions.into_iter().fold(0, |bits, permission| bits | 1 << permission as i32))
    }
}

impl From<Vec<Permission>> for Permissions {
    fn from(permissions: Vec<Permission>) -> Self {
        permissions.into_iter().collect()
    }
}

impl From<Permissions> for Vec<Permission> {
    fn from(permissions: Permissions) -> Self {
        permissions.iter().collect()
    }
}

impl std::fmt::Display for Permissions {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.iter().map(|permission| permission.to_string()).collect::<Vec<_>>().join(", "))
    }
}

/// All that one user may do: the union of their roles and of the grants to them and their groups. Nothing denies.
#[derive(Clone, Debug, Default)]
pub struct Rights {
    /// From roles.
    pub everywhere: Permissions,
    /// By project id.
    pub granted: HashMap<i32, Permissions>,
}

impl Rights {
    pub fn on(&self, project_id: i32) -> Permissions {
        Permissions(self.everywhere.0 | self.granted.get(&project_id).map_or(0, |granted| granted.0))
    }

    /// The projects on which this is allowed. `None` means all.
    pub fn projects_allowing(&self, permission: Permission) -> Option<Vec<i32>> {
        let granted = self.granted.iter().filter(|(_, granted)| granted.allow(permission)).map(|(&id, _)| id);
        (!self.everywhere.allow(permission)).then(|| granted.collect())
    }
}

/// For users, groups and roles. HTTP basic authentication rules out `:`, and lists rule out `,`.
pub fn check_name(kind: &str, name: &str) -> Result<(), String> {
    let is_allowed = |c: char| c.is_alphanumeric() || "_-.@+ ".contains(c);
    let is_edge = |c: char| c.is_alphanumeric() || c == '_';
    if name.starts_with(is_edge) && !name.ends_with(' ') && name.chars().all(is_allowed) && name.len() <= 128 {
        return Ok(());
    }
    Err(format!(
        "{name:?} cannot name {kind}: use up to 128 letters, digits, spaces, `_`, `-`, `.`, `+` or `@`, and start with a letter or digit"
    ))
}

/// For projects and accounts, whose names go into paths.
pub fn check_plain_name(kind: &str, name: &str) -> Result<(), String> {
    let is_allowed = |c: char| c.is_alphanumeric() || "_-.|".contains(c);
    if name.starts_with(|c: char| c.is_alphanumeric() || c == '_')
        && name.chars().all(is_allowed)
        && name.chars().count() <= 64
    {
        return Ok(());
    }
    Err(format!(
        "{name:?} cannot name {kind}: use 1 to 64 letters, digits, `_`, `-` or `.`, and start with a letter or digit"
    ))
}

/// For a proxy user.
pub fn check_account(account: &str) -> Result<(), String> {
    if account == "root" { Err("jobs never run as root".into()) } else { check_plain_name("an account", account) }
}

pub fn check_email(address: &str) -> Result<(), String> {
    crate::run::check_addresses(&[address.to_owned()])
}

#[cfg(test)]
mod tests {
    use super::Permission::*;
    use super::*;

    #[test]
    fn only_admin_implies_other_permissions() {
        for &held in Permission::VARIANTS {
            let allowed = Permission::VARIANTS.iter().filter(|&&wanted| Permissions::from(vec![held]).allow(wanted));
            assert_eq!(allowed.count(), if held == Admin { Permission::VARIANTS.len() } else { 1 });
        }
    }

    #[test]
    fn the_stored_bits_never_change() {
        let bits = [Admin, Read, Write, Execute, Schedule, CreateProjects, UploadProjects];
        assert_eq!(bits.map(|permission| Permissions::from(vec![permission]).0), [1, 2, 4, 8, 16, 32, 64]);
    }

    #[test]
    fn rights_are_the_union_of_roles_and_grants() {
        let granted = [(1, vec![Execute].into()), (2, Permissions::ADMIN)].into();
        let rights = Rights { everywhere: vec![Read].into(), granted };
        assert_eq!((rights.on(1).to_string(), rights.on(3).to_string()), ("READ, EXECUTE".into(), "READ".into()));
        assert_eq!((rights.projects_allowing(Read), rights.projects_allowing(Write)), (None, Some(vec![2])));
    }
}
