//! Finds an installed Postgres.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

/// The folder of `initdb` and `postgres`. Existing data needs the `major` version that made it.
pub fn find(chosen: Option<&Path>, major: Option<&str>) -> Result<PathBuf> {
    let candidates = match chosen {
        Some(folder) => vec![std::path::absolute(folder)?],
        None => on_path().chain(packaged()).collect(),
    };
    let is_complete = |folder: &PathBuf| ["initdb", "postgres"].iter().all(|program| folder.join(program).is_file());
    let fits = |folder: &PathBuf| major.is_none_or(|major| major_version(folder).as_deref() == Some(major));
    candidates.into_iter().filter(is_complete).find(fits).with_context(|| {
        let place = chosen.map_or("installed".into(), |folder| format!("in {}", folder.display()));
        match major {
            Some(major) => format!("this data was made by Postgres {major}, which is not {place}; install it, or set --postgres-bin"),
            None => format!("Postgres is not {place}; install it (on Debian or Ubuntu: `apt install postgresql`), or set --postgres-bin"),
        }
    })
}

fn on_path() -> impl Iterator<Item = PathBuf> {
    let folders = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect::<Vec<_>>();
    folders.into_iter().filter(|folder| folder.is_absolute())
}

/// Where Debian's and Red Hat's packages put it, newest first.
fn packaged() -> impl Iterator<Item = PathBuf> {
    let mut found: Vec<(u32, PathBuf)> = Vec::new();
    for (parent, prefix) in [("/usr/lib/postgresql", ""), ("/usr", "pgsql-")] {
        for entry in std::fs::read_dir(parent).into_iter().flatten().flatten() {
            let major = entry.file_name().to_str().and_then(|name| name.strip_prefix(prefix)?.parse().ok());
            found.extend(major.map(|major| (major, entry.path().join("bin"))));
        }
    }
    found.sort();
    found.into_iter().rev().map(|(_, folder)| folder)
}

/// From `postgres (PostgreSQL) 15.8 (Debian 15.8-1)`.
fn major_version(folder: &Path) -> Option<String> {
    let said = String::from_utf8(Command::new(folder.join("postgres")).arg("--version").output().ok()?.stdout).ok()?;
    Some(said.split_whitespace().nth(2)?.chars().take_while(char::is_ascii_digit).collect())
}
