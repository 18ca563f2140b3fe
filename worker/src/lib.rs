//! Runs jobs.
//!
//! [`runner`] runs one attempt, the same way in every mode. [`guardian`] is the small process that starts the commands
//! and outlives its worker to stop them. [`fleet`] takes attempts from a scheduler, and [`local`] drives a
//! whole run with no services.

pub mod account;
pub mod fleet;
pub mod guardian;
pub mod local;
pub mod runner;

use std::os::unix::process::CommandExt;
use std::process::Command;

/// This binary again, for one of its hidden subcommands. Weir's own settings are left out of its environment, and so
/// out of whatever it starts.
pub fn helper_process(subcommand: &str) -> Command {
    // This path still works after an upgrade has replaced the binary on disk.
    let mut command = Command::new("/proc/self/exe");
    command.arg0("weir").arg(subcommand).current_dir("/");
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"WEIR_")) {
        command.env_remove(name);
    }
    command
}
