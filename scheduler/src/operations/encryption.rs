//! Keeps every scheduler to the database's one key, and reads what that key has encrypted.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Result, anyhow};
use sqlx::{PgConnection, PgExecutor, PgPool};
use weir_shared::secret::SecretValues;

use super::Operations;
use crate::store;
use crate::vault::{KeySettings, Place, Vault};

/// Records the first key, changes keys or gives a lost one up, and then encrypts whatever is still in the clear.
pub async fn adopt_key(db: &PgPool, settings: KeySettings) -> Result<Vault> {
    let (vault, previous) = (Vault(settings.key), Vault(settings.previous));
    let mut transaction = db.begin().await?;
    let stored = store::secrets_key::take(&mut *transaction).await?;
    let is_replaced = |fingerprint: Option<&str>| {
        stored.is_some() && stored.as_deref() == fingerprint && fingerprint != vault.fingerprint()
    };
    let is_change = vault.0.is_some() && is_replaced(previous.fingerprint());
    let is_lost = !is_change && is_replaced(settings.lost.as_deref());
    let removed = if is_lost { store::secrets_key::remove_encrypted(&mut *transaction).await? } else { Vec::new() };
    if stored.is_none() || is_change || is_lost {
        store::secrets_key::record(&mut *transaction, vault.fingerprint()).await?;
    }
    check_key(&vault, &mut *transaction).await?;
    if vault.0.is_some() {
        let seal_anew = |place: Place<'_>, value: &[u8]| Some(vault.seal(place, &previous.open(place, value)?));
        store::secrets_key::rewrite(&mut transaction, is_change, seal_anew).await?;
    }
    transaction.commit().await?;
    removed.iter().for_each(|what| tracing::warn!("removed with the lost key: {what}"));
    vault.fingerprint().inspect(|fingerprint| tracing::info!("the secrets key has the fingerprint {fingerprint}"));
    Ok(vault)
}

async fn check_key(vault: &Vault, db: impl PgExecutor<'_>) -> Result<()> {
    let (stored, is_anything_encrypted) = store::secrets_key::state(db).await?;
    vault.check(stored.as_deref(), is_anything_encrypted).map_err(|refusal| anyhow!(refusal))
}

impl Operations {
    /// Another scheduler may have brought a key, or changed it, since this one started.
    pub async fn check_key(&self, db: impl PgExecutor<'_>) -> Result<()> {
        check_key(&self.vault, db).await
    }

    /// For what `transaction` stores. The database's key cannot change until that ends.
    pub async fn vault_for(&self, transaction: &mut PgConnection) -> super::Result<&Vault> {
        let stored = store::secrets_key::hold(transaction).await?;
        self.vault.check(stored.as_deref(), false).map_err(super::Error::Conflict)?;
        Ok(&self.vault)
    }

    /// `None` if the value is damaged. If it is this scheduler's key that is wrong, that is an error.
    pub async fn decrypt(&self, place: Place<'_>, stored: &[u8]) -> Result<Option<Vec<u8>>> {
        let opened = self.vault.open(place, stored);
        if opened.is_none() {
            self.check_key(&self.db).await?;
            tracing::error!("what is stored for {place:?} is damaged, and cannot be decrypted");
        }
        Ok(opened)
    }

    /// By project: the values, as they are now, of those of `wanted` that are set.
    pub async fn secret_values(
        &self,
        db: impl PgExecutor<'_>,
        wanted: BTreeSet<(i32, &str)>,
    ) -> Result<HashMap<i32, SecretValues>> {
        let mut found: HashMap<i32, SecretValues> = HashMap::new();
        if wanted.is_empty() {
            return Ok(found);
        }
        for (project_id, name, stored) in store::secrets::values(db, wanted).await? {
            let value = self.decrypt(Place::Secret { project_id, name: &name }, &stored).await?;
            let value = value.and_then(|value| String::from_utf8(value).ok());
            found.entry(project_id).or_default().0.extend(value.map(|value| (name, value)));
        }
        Ok(found)
    }
}
