//! Starts a Postgres program so that it shuts down when solo dies, even by SIGKILL.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use nix::sys::signal::Signal;
use nix::unistd::getppid;
use weir_worker::account::Account;

/// The hidden subcommand of `weir` that calls [`exec_tied`].
pub const SUBCOMMAND: &str = "tied";

/// The program is told to stop when the thread that spawns this ends.
pub fn command(program: &Path, account: Option<&Account>) -> Command {
    let mut command = weir_worker::helper_process(SUBCOMMAND);
    command.arg(std::process::id().to_string()).arg(account.map_or("", |account| &account.name)).arg(program);
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"PG")) {
        command.env_remove(name);
    }
    // A group of its own keeps Ctrl-C from stopping the database under the jobs that are still finishing.
    command.stdin(Stdio::null()).process_group(0);
    command
}

/// Takes the arguments that [`command`] gave, and returns only if the program cannot start.
pub fn exec_tied(arguments: &[OsString]) -> Result<()> {
    let [parent, account, program, rest @ ..] = arguments else { bail!("only `weir solo` can use this command") };
    if let Some(name) = account.to_str().filter(|name| !name.is_empty()) {
        Account::named(name)?.context("the account is gone")?.assume(None)?;
    }
    // After the change of account, which would clear it. To Postgres, SIGINT means a fast and clean shutdown.
    nix::sys::prctl::set_pdeathsig(Signal::SIGINT)?;
    ensure!(*parent == *getppid().to_string(), "solo has already ended");
    Err(Command::new(program).args(rest).exec()).with_context(|| format!("cannot start {}", program.display()))
}
