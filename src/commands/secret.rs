use std::fs::File;
use std::io::{IsTerminal, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use ureq::http::Method;
use weir_shared::secret::{self, LONGEST_VALUE, NewSecret, SecretView};

use crate::client::{Remote, escape};
use crate::display::{self, plain};
use crate::prompt;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List a project's secrets. Their values cannot be read
    List { project: String },
    /// Add or change a secret. The value is asked for on a terminal, and otherwise read from standard input
    Set {
        project: String,
        name: String,
        /// Read the value from this file
        #[arg(long, value_name = "FILE")]
        file: Option<PathBuf>,
        /// Taken only to be refused without being repeated.
        #[arg(hide = true)]
        value: Option<String>,
    },
    /// Remove a secret
    Remove { project: String, name: String },
}

pub fn main(command: Command, remote: &Remote) -> Result<()> {
    let client = remote.client()?;
    let secrets = |project: &str| format!("projects/{}/secrets", escape(project));
    let one = |project: &str, name: &str| {
        secret::check_name(name).map(|()| format!("{}/{name}", secrets(project))).map_err(|cause| anyhow!(cause))
    };
    let (deed, view): (_, SecretView) = match command {
        Command::List { project } => {
            let row = |one: &SecretView| [plain(&one.name), plain(&one.set_by), display::local_time(one.set_at)];
            let table = |all: &Vec<_>| display::table(["SECRET", "SET BY", "AT"], all.iter().map(row));
            return remote.show(&client.get(&secrets(&project))?, table);
        }
        Command::Set { project, name, file, value } => {
            ensure!(
                value.is_none(),
                "other processes and the shell's history can read an argument; give the value on standard input or with --file"
            );
            let path = one(&project, &name)?;
            ("Set", client.send(Method::PUT, &path, &NewSecret { value: read_value(&name, file.as_deref())? })?)
        }
        Command::Remove { project, name } => ("Removed", client.send(Method::DELETE, &one(&project, &name)?, &())?),
    };
    remote.show(&view, |view| display::line(format_args!("{deed} the secret {}", plain(&view.name))))
}

fn read_value(name: &str, file: Option<&Path>) -> Result<String> {
    let source: Box<dyn Read> = match file {
        Some(file) => Box::new(File::open(file).with_context(|| format!("cannot read {}", file.display()))?),
        None if std::io::stdin().is_terminal() => {
            return prompt::password(&format!("Value of {name} (one line; --file takes more)"));
        }
        None => Box::new(std::io::stdin()),
    };
    let mut bytes = Vec::new();
    let most = LONGEST_VALUE + "\r\n".len();
    ensure!(
        source.take(most as u64 + 1).read_to_end(&mut bytes)? <= most,
        "a secret may be at most {LONGEST_VALUE} bytes"
    );
    let text = String::from_utf8(bytes).ok().context("a secret must be UTF-8; encode binary data, as with `base64`")?;
    // `echo` and editors end a password with a line break that is not meant, while a key file needs its last one.
    Ok(if text.lines().count() == 1 { text.lines().collect() } else { text })
}
