//! Passwords and tokens. Only their hashes are stored.

use anyhow::anyhow;
use argon2::password_hash::phc::PasswordHash;
use argon2::password_hash::{PasswordHasher, PasswordVerifier};
use argon2::{Argon2, Params};
use sha2::{Digest, Sha256};

use super::{Error, Operations, Result, on_a_thread};
use crate::store;

pub const ADMIN: &str = "admin";

/// Someone whose credentials have been checked.
#[derive(Clone, Debug)]
pub struct User {
    pub name: String,
}

/// OWASP's setting of 46 MiB and one pass. The allocator gives a block this large straight back to the system.
fn hasher() -> Argon2<'static> {
    Params::new(46 << 10, 1, 1, None).map(Argon2::from).unwrap_or_default()
}

fn random_hex<const BYTES: usize>() -> Result<String> {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes).map_err(|error| Error::Internal(anyhow!("{error}")))?;
    Ok(hex::encode(bytes))
}

impl Operations {
    /// Makes sure that there is an administrator. Returns the password if one had to be made up.
    pub async fn set_up_admin(&self, chosen: Option<String>) -> Result<Option<String>> {
        if chosen.is_none() && store::users::password_hash(&self.db, ADMIN).await?.is_some() {
            return Ok(None);
        }
        let is_chosen = chosen.is_some();
        let password = chosen.map_or_else(random_hex::<12>, Ok)?;
        let hash = self.hash(password.clone()).await?;
        let is_stored = store::users::set_password(&self.db, ADMIN, &hash, is_chosen).await?;
        Ok((is_stored && !is_chosen).then_some(password))
    }

    async fn hash(&self, password: String) -> Result<String> {
        let hash = move || hasher().hash_password(password.as_bytes()).map(|hash| hash.to_string());
        on_a_thread(&self.password_checks, hash).await?.map_err(|error| Error::Internal(anyhow!("{error}")))
    }

    pub async fn user_by_password(&self, name: &str, password: String) -> Result<User> {
        let wrong = Error::Unauthorized("the user name or the password is wrong");
        let Some(hash) = store::users::password_hash(&self.db, name).await? else {
            // As slow as a check, so that the time taken does not tell which names exist.
            self.hash(password).await?;
            return Err(wrong);
        };
        let matches = move || {
            PasswordHash::new(&hash)
                .is_ok_and(|hash| Argon2::default().verify_password(password.as_bytes(), &hash).is_ok())
        };
        if on_a_thread(&self.password_checks, matches).await? { Ok(User { name: name.into() }) } else { Err(wrong) }
    }

    pub async fn user_by_token(&self, token: &str) -> Result<User> {
        let name = store::users::owner_of_token(&self.db, &Sha256::digest(token)).await?;
        name.map(|name| User { name }).ok_or(Error::Unauthorized("the token is not valid"))
    }

    pub async fn create_token(&self, user: &User, name: &str) -> Result<String> {
        if name.is_empty() || name.len() > 200 {
            return Err(Error::Invalid("a token's name must be 1 to 200 bytes long".into()));
        }
        let token = format!("weir_{}", random_hex::<24>()?);
        store::users::add_token(&self.db, &user.name, name, &Sha256::digest(&token)).await?;
        Ok(token)
    }
}
