//! What a command asks its user. Passwords are never arguments, which every process on the machine can read.

use std::io::IsTerminal;

use anyhow::{Result, ensure};
use console::Term;

/// Hidden on a terminal, and otherwise the next line of standard input.
pub fn password(question: &str) -> Result<String> {
    if std::io::stdin().is_terminal() {
        Term::stderr().write_str(&format!("{question}: "))?;
        return Ok(Term::stderr().read_secure_line()?);
    }
    Ok(std::io::stdin().lines().next().transpose()?.unwrap_or_default())
}

/// Only on a terminal. Elsewhere `flag` has to give it.
pub fn line(question: &str, flag: &str) -> Result<String> {
    ensure!(std::io::stdin().is_terminal(), "{question} is needed; give it with {flag}");
    Term::stderr().write_str(&format!("{question}: "))?;
    Ok(Term::stderr().read_line()?)
}

pub fn new_password(user: &str) -> Result<String> {
    let first = password(&format!("New password for {user}"))?;
    ensure!(!std::io::stdin().is_terminal() || password("Again")? == first, "the two passwords differ");
    Ok(first)
}

#[derive(clap::Args)]
pub struct Confirmation {
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
}

impl Confirmation {
    /// For what cannot be undone. The user types its name.
    pub fn require(&self, deed: &str, name: &str) -> Result<()> {
        if self.yes {
            return Ok(());
        }
        ensure!(std::io::stdin().is_terminal(), "this would {deed} {name} for good; add --yes to go ahead");
        Term::stderr().write_str(&format!("This will {deed} {name} for good. Type its name to go ahead: "))?;
        ensure!(Term::stderr().read_line()?.trim() == name, "that is not its name, so nothing was done");
        Ok(())
    }
}
