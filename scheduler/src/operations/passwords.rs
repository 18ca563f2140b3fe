//! Passwords. Only their hashes are stored.

use std::net::IpAddr;

use anyhow::anyhow;
use argon2::password_hash::phc::PasswordHash;
use argon2::password_hash::{PasswordHasher, PasswordVerifier};
use argon2::{Argon2, Params};
use sha2::{Digest, Sha256};
use sqlx::{PgConnection, PgPool};
use tokio::task::spawn_blocking;
use weir_shared::access::{AuditKind, PasswordChange, Permissions, UserChange};

use super::access::Credential;
use super::{Error, Operations, Result, User, on_a_thread, random_bytes};
use crate::store;

pub const ADMIN: &str = "admin";
/// The name in the audit log of whoever can start Weir's processes.
const OPERATOR: &str = "(server)";
const SHORTEST: usize = 8;
const LONGEST: usize = 1_024;

/// With OWASP's setting of 46 MiB and one pass. The allocator gives a block this large straight back to the system.
fn hash(password: &str) -> Result<String> {
    let hasher = Params::new(46 << 10, 1, 1, None).map(Argon2::from).unwrap_or_default();
    hasher
        .hash_password(password.as_bytes())
        .map(|hash| hash.to_string())
        .map_err(|error| Error::Internal(anyhow!("{error}")))
}

/// As slow with no hash, so that the time taken does not tell which names exist.
fn matches(password: &str, stored: Option<&str>) -> bool {
    match stored.and_then(|stored| PasswordHash::new(stored).ok()) {
        Some(stored) => Argon2::default().verify_password(password.as_bytes(), &stored).is_ok(),
        None => hash(password).is_ok_and(|_| false),
    }
}

pub(super) fn check_strength(password: &str) -> Result<()> {
    if password.chars().count() < SHORTEST || password.len() > LONGEST {
        return Err(Error::Invalid(format!("a password must be {SHORTEST} to {LONGEST} characters long")));
    }
    Ok(())
}

/// Whoever has one IPv6 address has the 64 bits after its network's.
fn network_of(address: IpAddr) -> String {
    match address.to_canonical() {
        IpAddr::V4(address) => address.to_string(),
        IpAddr::V6(address) => ipnet::Ipv6Net::new_assert(address, 64).trunc().to_string(),
    }
}

/// Makes `admin` an administrator who can log in with this password.
async fn restore_admin(db: &mut PgConnection, password_hash: Option<&str>) -> Result<()> {
    store::users::add(&mut *db, ADMIN).await?;
    store::roles::set_role(&mut *db, ADMIN, Permissions::ADMIN).await?;
    let mut roles =
        store::users::views(&mut *db, Some(ADMIN), "", 1).await?.pop().map(|user| user.roles).unwrap_or_default();
    if !roles.iter().any(|role| role == ADMIN) {
        roles.push(ADMIN.into());
    }
    let change = UserChange { roles: Some(roles), is_disabled: Some(false), ..UserChange::default() };
    Ok(store::users::change(db, ADMIN, &change, password_hash).await?)
}

/// For whoever can reach the database. Returns the new password, which is made up.
pub async fn reset_admin_password(db: &PgPool) -> Result<String> {
    let password = hex::encode(random_bytes::<12>()?);
    let password_hash = hash(&password)?;
    let mut transaction = db.begin().await?;
    store::users::hold_all(&mut transaction).await?;
    restore_admin(&mut transaction, Some(&password_hash)).await?;
    store::login_failures::forget(&mut *transaction, None, &Sha256::digest(ADMIN)).await?;
    store::audit::add(&mut *transaction, OPERATOR, None, AuditKind::User, "reset the password of admin").await?;
    transaction.commit().await?;
    Ok(password)
}

impl Operations {
    /// Makes sure that there is an administrator. Returns the password if one had to be made up.
    pub async fn set_up_admin(&self, chosen: Option<String>) -> Result<Option<String>> {
        let mut transaction = self.db.begin().await?;
        store::users::hold_all(&mut transaction).await?;
        let is_chosen = chosen.is_some();
        if !is_chosen && store::users::any_exists(&mut *transaction).await? {
            return Ok(None);
        }
        let password = chosen.map_or_else(|| random_bytes::<12>().map(hex::encode), Ok)?;
        let (stored, given) =
            (store::users::password_hash(&mut *transaction, ADMIN).await?.flatten(), password.clone());
        // Storing the same password again would end its sessions at every start.
        let new_hash =
            move || (stored.is_none() || !matches(&given, stored.as_deref())).then(|| hash(&given)).transpose();
        let new_hash = on_a_thread(&self.password_checks, new_hash).await??;
        restore_admin(&mut transaction, new_hash.as_deref()).await?;
        if new_hash.is_some() {
            store::audit::add(&mut *transaction, OPERATOR, None, AuditKind::User, "set the password of admin").await?;
        }
        transaction.commit().await?;
        Ok((!is_chosen).then_some(password))
    }

    pub(super) async fn hash_password(&self, password: String) -> Result<String> {
        on_a_thread(&self.password_checks, move || hash(&password)).await?
    }

    /// Checks a password that came from `peer`. Failures are recorded, and slow that address's further tries.
    pub async fn log_in(&self, name: &str, password: String, peer: IpAddr) -> Result<User> {
        // What was typed as a name may be a password, so it is not stored.
        let (network, name_hash, name) = (network_of(peer), Sha256::digest(name), name.replace('\0', ","));
        // Held until a failure is counted, so that tries cannot outrun the count by coming at once.
        let _turn = self.password_checks.acquire().await;
        let failures = store::login_failures::recent(&self.db, &network, &name_hash).await?;
        if !failures.pause().is_zero() {
            return Err(Error::TooManyTries(failures.pause().as_secs() + 1));
        }
        let stored = store::users::password_hash(&self.db, &name).await?;
        let actor = if stored.is_some() { &name } else { "(unknown user)" };
        let is_right = spawn_blocking(move || matches(&password, stored.flatten().as_deref())).await;
        if is_right.unwrap_or(false)
            && let Some(user) = store::users::active(&self.db, &name).await?
        {
            if failures.of_name.0 > 0 {
                store::login_failures::forget(&self.db, Some(&network), &name_hash).await?;
            }
            store::audit::add(&self.db, actor, None, AuditKind::Login, &format!("from {peer}")).await?;
            return Ok(User::new(user, Credential::Password));
        }
        let mut transaction = self.db.begin().await?;
        store::login_failures::add(&mut *transaction, &network, &name_hash).await?;
        store::audit::add(&mut *transaction, actor, None, AuditKind::FailedLogin, &format!("from {peer}")).await?;
        transaction.commit().await?;
        Err(Error::Unauthorized("the user name or the password is wrong"))
    }

    pub(super) async fn confirm_password(&self, user: &User, password: String, peer: IpAddr) -> Result<()> {
        // Not as unauthorized, which would tell a client that its token has expired.
        self.log_in(&user.name, password, peer).await.map(drop).map_err(|error| match error {
            Error::Unauthorized(_) => Error::Invalid("the current password is wrong".into()),
            other => other,
        })
    }

    /// Ends all of the user's sessions. Their tokens go on.
    pub async fn change_password(&self, user: &User, change: PasswordChange, peer: IpAddr) -> Result<()> {
        check_strength(&change.new)?;
        self.confirm_password(user, change.current, peer).await?;
        let password_hash = self.hash_password(change.new).await?;
        let mut transaction = self.db.begin().await?;
        store::users::change(&mut *transaction, &user.name, &UserChange::default(), Some(&password_hash)).await?;
        user.audit(&mut transaction, None, AuditKind::User, "changed their own password").await?;
        Ok(transaction.commit().await?)
    }
}
