//! The settings for the key that encrypts secrets, and the key that solo makes for itself.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use weir_scheduler::{KeySettings, SecretsKey};

#[derive(clap::Args)]
pub struct KeyChoices {
    /// Encrypts secrets, webhooks and unsent alerts: 32 or more random characters, the same on every scheduler
    #[arg(long, env = "WEIR_SECRETS_KEY", value_name = "KEY", hide_env_values = true)]
    secrets_key: Option<String>,
    /// A file that holds that key [default for solo: secrets.key in --data, made at the first start]
    #[arg(long, env = "WEIR_SECRETS_KEY_FILE", value_name = "FILE")]
    secrets_key_file: Option<PathBuf>,
    /// To change keys: a file with the old one. All that it has encrypted moves to the new key
    #[arg(long, env = "WEIR_PREVIOUS_SECRETS_KEY_FILE", value_name = "FILE")]
    previous_secrets_key_file: Option<PathBuf>,
    /// Gives up the key with this fingerprint, and removes all that it has encrypted
    #[arg(long, env = "WEIR_LOST_SECRETS_KEY", value_name = "FINGERPRINT")]
    lost_secrets_key: Option<String>,
}

impl KeyChoices {
    /// Unless a key is given, uses the one in `folder`, and makes it if there is none.
    pub fn default_to_own_in(&mut self, folder: &Path) -> Result<()> {
        if self.text().is_none() && self.secrets_key_file.is_none() {
            let file = self.secrets_key_file.insert(folder.join("secrets.key"));
            if !file.try_exists()? {
                create(folder, file).with_context(|| format!("cannot make {}", file.display()))?;
            }
        }
        Ok(())
    }

    /// A template for a deployment leaves the variable empty when it has no key.
    fn text(&self) -> Option<&str> {
        self.secrets_key.as_deref().filter(|text| !text.is_empty())
    }

    pub fn settings(self) -> Result<KeySettings> {
        let key = match (self.text(), &self.secrets_key_file) {
            (Some(_), Some(_)) => bail!("both --secrets-key and --secrets-key-file are set; keep one"),
            (Some(text), None) => Some(SecretsKey::new(text).map_err(|cause| anyhow!("--secrets-key: {cause}"))?),
            (None, file) => file.as_deref().map(read).transpose()?,
        };
        let previous = self.previous_secrets_key_file.as_deref().map(read).transpose()?;
        Ok(KeySettings { key, previous, lost: self.lost_secrets_key })
    }
}

fn read(file: &Path) -> Result<SecretsKey> {
    let context = || format!("cannot use the secrets key in {}", file.display());
    let text = fs::read_to_string(file).with_context(context)?;
    if file.metadata()?.mode() & 0o004 != 0 {
        tracing::warn!("every account may read the secrets key in {}; `chmod o-r` closes it", file.display());
    }
    SecretsKey::new(&text).map_err(|cause| anyhow!(cause)).with_context(context)
}

/// Only its owner can open it, and it is whole on disk before anything is encrypted with it.
fn create(folder: &Path, file: &Path) -> std::io::Result<()> {
    let mut new = tempfile::NamedTempFile::new_in(folder)?;
    writeln!(new, "{}", SecretsKey::generate())?;
    new.as_file().sync_all()?;
    new.persist_noclobber(file)?;
    File::open(folder)?.sync_all()
}
