//! A run's own directory: its copy of the project, and beside that the files that Weir gives its jobs.
//!
//! A worker may be root while its jobs are not. So the jobs' folders hang from one that they cannot write to, and no
//! file that a job could have replaced is opened through a link.

use std::collections::HashSet;
use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown, lchown};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use nix::fcntl::OFlag;
use walkdir::WalkDir;
use weir_shared::ids::AttemptId;
use weir_shared::limits::Limits;
use weir_shared::project;

use super::Runner;
use crate::account::Account;

pub struct RunDirectory {
    root: PathBuf,
    /// Its number with the guardians.
    pub(super) number: u32,
    private_files: Mutex<HashSet<PathBuf>>,
}

impl Runner {
    /// A directory at the absolute path `root`, which may not exist yet.
    pub fn directory(&self, root: PathBuf) -> RunDirectory {
        RunDirectory { root, number: self.next_number(), private_files: Mutex::default() }
    }

    /// Makes `directory` from a project's folder or zip, in place of anything that was there. Blocks.
    pub fn fill(&self, directory: &RunDirectory, source: &Path, limits: &Limits) -> Result<(), String> {
        let root = &directory.root;
        let cannot = |error: io::Error| format!("cannot make the run's directory {}: {error}", root.display());
        let fill = || {
            remove_tree(root).map_err(cannot)?;
            fs::DirBuilder::new().mode(0o700).create(root).map_err(cannot)?;
            ["project", "files", "logs"].iter().try_for_each(|name| fs::create_dir(root.join(name))).map_err(cannot)?;
            project::unpack(source, &directory.project(), limits).map_err(|fault| fault.to_string())?;
            match &self.settings.accounts.job_account {
                Some(account) => hand_over(root, account, self.shared_group().is_some()).map_err(cannot),
                None => Ok(()),
            }
        };
        fill().inspect_err(|_| drop(remove_tree(root)))
    }
}

/// The root opens last, so no job can reach the tree while it changes hands.
fn hand_over(root: &Path, account: &Account, is_shared: bool) -> io::Result<()> {
    for entry in WalkDir::new(root.join("project")) {
        let entry = entry?;
        lchown(entry.path(), Some(account.uid), Some(account.gid))?;
        if is_shared && !entry.path_is_symlink() {
            let owner = entry.metadata()?.mode() & 0o700;
            let inherit_group = if entry.file_type().is_dir() { 0o2000 } else { 0 };
            fs::set_permissions(entry.path(), Permissions::from_mode(inherit_group | owner | owner >> 3))?;
        }
    }
    for (path, mode) in [(root.join("files"), 0o1770), (root.join("logs"), 0o750), (root.into(), 0o750)] {
        lchown(&path, None, Some(account.gid))?;
        fs::set_permissions(&path, Permissions::from_mode(mode))?;
    }
    Ok(())
}

/// Removes a tree if it exists, even where a job has made part of it read-only.
pub fn remove_tree(root: &Path) -> io::Result<()> {
    match fs::remove_dir_all(root) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied && !nix::unistd::geteuid().is_root() => {
            let mut folders = vec![root.to_path_buf()];
            while let Some(folder) = folders.pop() {
                fs::set_permissions(&folder, Permissions::from_mode(0o700))?;
                let entries = fs::read_dir(&folder)?.flatten();
                folders.extend(
                    entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path()),
                );
            }
            fs::remove_dir_all(root)
        }
        other => other,
    }
}

impl RunDirectory {
    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn project(&self) -> PathBuf {
        self.root.join("project")
    }

    pub fn log_file(&self, id: AttemptId) -> PathBuf {
        self.root.join(format!("logs/{}.{}.{}.log", id.run, id.node, id.attempt))
    }

    pub(super) fn attempt_file(&self, id: AttemptId, extension: &str) -> PathBuf {
        self.root.join(format!("files/{}.{}.{}.{extension}", id.run, id.node, id.attempt))
    }

    /// All jobs of one type share this file.
    pub(super) fn private_file(&self, job_type: &str) -> PathBuf {
        let name: String = job_type.chars().filter(|c| c.is_alphanumeric() || "-_.".contains(*c)).take(50).collect();
        self.root.join(format!("files/{name}.private.properties"))
    }

    pub(super) fn write_private_file(&self, path: &Path, text: &str) -> io::Result<()> {
        let mut written = self.private_files.lock().unwrap_or_else(PoisonError::into_inner);
        if !written.contains(path) {
            let file = create(path)?;
            file.set_permissions(Permissions::from_mode(0o644))?;
            (&file).write_all(text.as_bytes())?;
            written.insert(path.into());
        }
        Ok(())
    }
}

fn create(path: &Path) -> io::Result<File> {
    let create = || File::options().write(true).create_new(true).mode(0o600).open(path);
    create().or_else(|error| match error.kind() {
        io::ErrorKind::AlreadyExists => fs::remove_file(path).and_then(|()| create()),
        _ => Err(error),
    })
}

/// Writes a file that only the job's account can open.
pub(super) fn give_file(path: &Path, text: &str, account: Option<&Account>) -> io::Result<()> {
    let mut file = create(path)?;
    if let Some(account) = account {
        fchown(&file, Some(account.uid), Some(account.gid))?;
    }
    file.write_all(text.as_bytes())
}

/// Reads what a job wrote to its output file. A file that the job removed holds nothing.
pub(super) fn take_outputs(path: &Path, account: Option<&Account>, limit: u64) -> Result<Vec<u8>, String> {
    let cannot = |error: io::Error| format!("cannot read JOB_OUTPUT_PROP_FILE: {error}");
    let file = match File::options().read(true).custom_flags((OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK).bits()).open(path)
    {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        other => other.map_err(cannot)?,
    };
    let metadata = file.metadata().map_err(cannot)?;
    if !metadata.is_file() || account.is_some_and(|account| account.uid != metadata.uid()) {
        return Err("JOB_OUTPUT_PROP_FILE is no longer a plain file of the job's account".into());
    }
    if metadata.len() > limit {
        return Err(format!(
            "its outputs are {} bytes, over the limit of {limit}; hand large data on in files",
            metadata.len()
        ));
    }
    let mut bytes = Vec::new();
    file.take(metadata.len()).read_to_end(&mut bytes).map_err(cannot)?;
    Ok(bytes)
}
