//! Which server a command calls, and as whom.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{Client, DEFAULT_URL, full_url};
use crate::display;
use crate::serving::user_folder;

#[derive(clap::Args)]
#[command(next_help_heading = "Server")]
pub struct Server {
    /// The server's address [default: the last login's, else http://127.0.0.1:8081]
    #[arg(long, env = "WEIR_URL", global = true)]
    url: Option<String>,
    /// A bearer token [default: the last login's]
    #[arg(long, env = "WEIR_TOKEN", hide_env_values = true, global = true)]
    token: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Login {
    pub url: String,
    pub user: String,
    pub token: String,
    pub token_id: i64,
}

impl Login {
    fn file() -> Result<PathBuf> {
        Ok(user_folder("XDG_CONFIG_HOME", ".config")?.join("login.json"))
    }

    pub fn read() -> Option<Self> {
        serde_json::from_slice(&std::fs::read(Self::file().ok()?).ok()?).ok()
    }

    pub fn forget() -> Result<()> {
        Ok(std::fs::remove_file(Self::file()?)?)
    }

    pub fn client(&self) -> Result<Client> {
        Client::new(Some(&self.url), format!("Bearer {}", self.token))
    }

    /// In a file that only its owner can read.
    pub fn save(&self) -> Result<()> {
        let path = Self::file()?;
        let save = || {
            let folder = path.parent().context("it has no folder")?;
            std::fs::create_dir_all(folder)?;
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(&serde_json::to_vec_pretty(self)?)?;
            anyhow::Ok(file.persist(&path)?)
        };
        save().map(drop).with_context(|| format!("cannot save the login in {}", path.display()))
    }
}

impl Server {
    pub fn client(&self) -> Result<Client> {
        let saved = Login::read();
        let url = full_url(self.url.as_deref().or(saved.as_ref().map(|login| &*login.url)).unwrap_or(DEFAULT_URL));
        // A saved token goes only to the server that gave it.
        let token = self.token.clone().or(saved.filter(|login| login.url == url).map(|login| login.token));
        let token = token.with_context(|| format!("not logged in to {url}; run `weir login`, or set WEIR_TOKEN"))?;
        Client::new(Some(&url), format!("Bearer {}", token.trim()))
    }
}

/// The flags of a command that calls a server and shows its answer.
#[derive(clap::Args)]
pub struct Remote {
    /// Print the result as JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    server: Server,
}

impl Remote {
    pub fn client(&self) -> Result<Client> {
        self.server.client()
    }

    pub fn show<T: Serialize>(&self, answer: &T, for_people: impl FnOnce(&T) -> Result<()>) -> Result<()> {
        if self.json { display::json(answer) } else { for_people(answer) }
    }

    /// For an answer with no body.
    pub fn done(&self, (): (), message: impl std::fmt::Display) -> Result<()> {
        self.show(&serde_json::json!({}), |_| display::line(message))
    }
}

/// A command with subcommands that share these flags.
#[derive(clap::Args)]
pub struct OnServer<Command: clap::Subcommand> {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub remote: Remote,
}
