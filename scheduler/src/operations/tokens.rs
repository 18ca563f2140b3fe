//! API tokens and sessions. Only their hashes are stored, and any scheduler honours them.

use std::net::IpAddr;
use std::time::Duration;

use sha2::{Digest, Sha256};
use weir_shared::access::{AuditKind, NewToken, TokenRequest, TokenView};

use super::access::Credential;
use super::users::no_user;
use super::{Error, Operations, Result, User, random_bytes};
use crate::store;
use crate::store::tokens::API;

const USUAL_DAYS: u32 = 90;
const MOST_DAYS: u32 = 3_650;

/// Of a session. One kind is never taken for the other, because Ajax changes things on a GET.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Ajax,
    Browser,
}

impl Kind {
    fn name(self) -> &'static str {
        match self {
            Self::Ajax => "ajax",
            Self::Browser => "browser",
        }
    }
}

impl Operations {
    async fn owner(&self, credential: Credential) -> Result<User> {
        let (kind, hash, refusal) = match credential {
            Credential::Token(hash) => (API, hash, "the token is not valid: it may have expired or been revoked"),
            Credential::Session(kind, hash) => (kind.name(), hash, "the session has ended; log in again"),
            Credential::Password => return Err(Error::Unauthorized("this needs a token or a session")),
        };
        let owner = store::tokens::owner(&self.db, kind, &hash).await?;
        owner.map(|user| User::new(user, credential)).ok_or(Error::Unauthorized(refusal))
    }

    pub async fn user_by_token(&self, token: &str) -> Result<User> {
        self.owner(Credential::Token(Sha256::digest(token).into())).await
    }

    pub async fn user_by_session(&self, kind: Kind, id: &str) -> Result<User> {
        self.owner(Credential::Session(kind, Sha256::digest(id).into())).await
    }

    /// The same user as they now stand. A stream calls this before it sends more.
    pub async fn refresh(&self, user: &User) -> Result<User> {
        self.owner(user.credential).await
    }

    /// Returns its id.
    pub async fn open_session(&self, user: &User, kind: Kind) -> Result<String> {
        let id = uuid::Builder::from_random_bytes(random_bytes()?).into_uuid().to_string();
        let added =
            store::tokens::add(&self.db, &user.name, kind.name(), "", &Sha256::digest(&id), self.session_life).await?;
        added.map(|_| id).ok_or_else(|| no_user(&user.name))
    }

    /// It is no error if there is none.
    pub async fn close_session(&self, id: &str) -> Result<()> {
        let mut transaction = self.db.begin().await?;
        if let Some(name) = store::tokens::remove_session(&mut *transaction, &Sha256::digest(id)).await? {
            store::audit::add(&mut *transaction, &name, None, AuditKind::Logout, "").await?;
        }
        Ok(transaction.commit().await?)
    }

    pub async fn create_token(
        &self,
        user: &User,
        owner: &str,
        request: &TokenRequest,
        peer: IpAddr,
    ) -> Result<NewToken> {
        user.require_self_or_admin(owner, "make a token for another user")?;
        // Otherwise a stolen token or session could outlive its expiry and its revocation.
        match (user.credential, &request.password) {
            (Credential::Password, _) => {}
            (_, Some(password)) => self.confirm_password(user, password.clone(), peer).await?,
            (Credential::Token(_), None) if user.is_admin() => {}
            (_, None) => return Err(Error::Invalid("to make a token, give your `password` again".into())),
        }
        let (name, days) = (&request.name, request.days.unwrap_or(USUAL_DAYS));
        if name.is_empty() || name.len() > 200 {
            return Err(Error::Invalid("a token's name must be 1 to 200 bytes long".into()));
        }
        if !(1..=MOST_DAYS).contains(&days) {
            return Err(Error::Invalid(format!("a token must last 1 to {MOST_DAYS} days")));
        }
        let token = format!("weir_{}", hex::encode(random_bytes::<24>()?));
        let life = Duration::from_hours(u64::from(days) * 24);
        let mut transaction = self.db.begin().await?;
        let details = store::tokens::add(&mut *transaction, owner, API, name, &Sha256::digest(&token), life).await?;
        let details = details.ok_or_else(|| no_user(owner))?;
        let message = format!("made token {} ({name}) of {owner}, for {days} days", details.id);
        user.audit(&mut transaction, None, AuditKind::Token, message).await?;
        transaction.commit().await?;
        Ok(NewToken { token, details })
    }

    pub async fn tokens(&self, user: &User, owner: &str) -> Result<Vec<TokenView>> {
        self.user(user, owner).await?;
        Ok(store::tokens::views(&self.db, Some(owner), None).await?)
    }

    pub async fn revoke_token(&self, user: &User, id: i64) -> Result<TokenView> {
        let token = store::tokens::views(&self.db, None, Some(id)).await?.pop();
        let token = token.ok_or_else(|| Error::NotFound(format!("there is no token {id}")))?;
        user.require_self_or_admin(&token.user, "revoke another user's token")?;
        let mut transaction = self.db.begin().await?;
        store::tokens::remove(&mut *transaction, id).await?;
        let message = format!("revoked token {id} ({}) of {}", token.name, token.user);
        user.audit(&mut transaction, None, AuditKind::Token, message).await?;
        transaction.commit().await?;
        Ok(token)
    }
}
