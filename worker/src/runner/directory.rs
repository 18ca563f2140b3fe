//! A run's own directory: its copy of the project, and beside that the files that Weir gives its jobs.
//!
//! A worker may be root while its jobs are not. So the jobs' folders hang from one that they cannot write to.

use std::collections::HashSet;
use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, lchown};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use walkdir::WalkDir;
use weir_shared::ids::AttemptId;
use weir_shared::job::{JobSpec, Resolver};
use weir_shared::limits::Limits;
use weir_shared::project;

use super::files::{JobFiles, create};
use super::{Runner, remove_tree};
use crate::account::Account;

pub struct RunDirectory {
    root: PathBuf,
    /// Its number with the guardians.
    pub(super) number: u32,
    private_files: Mutex<HashSet<PathBuf>>,
    spare_files: Mutex<Vec<JobFiles>>,
}

impl Runner {
    /// A directory at the absolute path `root`, which may not exist yet.
    pub fn directory(&self, root: PathBuf) -> RunDirectory {
        RunDirectory {
            root,
            number: self.next_number(),
            private_files: Mutex::default(),
            spare_files: Mutex::default(),
        }
    }

    /// The account that a job will run as. The run's files are given to its first job's, since only an owner can `chmod`.
    pub(crate) fn owner_for(&self, spec: &JobSpec, proxy_users: &[String], limits: &Limits) -> Option<Account> {
        self.shared_group()?;
        let time = spec.time.in_tz(&spec.zone).ok()?;
        let asked = Resolver::new(&spec.properties, &time, limits).get("user.to.proxy").ok()?;
        self.settings.accounts.choose(asked.as_deref().map(str::trim), &spec.submitted_by, proxy_users).ok()?
    }

    /// Makes `directory` from a project's folder or zip, in place of anything that was there. Blocks.
    pub fn fill(
        &self,
        directory: &RunDirectory,
        source: &Path,
        owner: Option<&Account>,
        limits: &Limits,
    ) -> Result<(), String> {
        let root = &directory.root;
        let cannot = |error: io::Error| format!("cannot make the run's directory {}: {error}", root.display());
        let fill = || {
            remove_tree(root).map_err(cannot)?;
            fs::DirBuilder::new().mode(0o700).create(root).map_err(cannot)?;
            ["project", "files", "logs"].iter().try_for_each(|name| fs::create_dir(root.join(name))).map_err(cannot)?;
            project::unpack(source, &directory.project(), limits).map_err(|fault| fault.to_string())?;
            match &self.settings.accounts.job_account {
                Some(account) => hand_over(root, owner.unwrap_or(account).uid, account, self.shared_group().is_some())
                    .map_err(cannot),
                None => Ok(()),
            }
        };
        fill().inspect_err(|_| drop(remove_tree(root)))
    }
}

/// The root opens last, so no job can reach the tree while it changes hands.
fn hand_over(root: &Path, owner: u32, account: &Account, is_shared: bool) -> io::Result<()> {
    for entry in WalkDir::new(root.join("project")) {
        let entry = entry?;
        lchown(entry.path(), Some(owner), Some(account.gid))?;
        if is_shared && !entry.path_is_symlink() {
            let rights = entry.metadata()?.mode() & 0o700;
            let inherit_group = if entry.file_type().is_dir() { 0o2000 } else { 0 };
            fs::set_permissions(entry.path(), Permissions::from_mode(inherit_group | rights | rights >> 3))?;
        }
    }
    for (path, mode) in [(root.join("files"), 0o1770), (root.join("logs"), 0o750), (root.into(), 0o750)] {
        lchown(&path, None, Some(account.gid))?;
        fs::set_permissions(&path, Permissions::from_mode(mode))?;
    }
    Ok(())
}

/// For a worker that was killed before it could remove its jobs' properties, secrets and all.
pub(crate) fn remove_properties_files(root: &Path) {
    let files = fs::read_dir(root.join("files")).into_iter().flatten().flatten().map(|entry| entry.path());
    for file in files.filter(|file| file.extension().is_some_and(|extension| extension == "properties")) {
        let _ = fs::remove_file(file);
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

    pub(super) fn attachment_file(&self, id: AttemptId) -> PathBuf {
        self.root.join(format!("files/{}.{}.{}.attach", id.run, id.node, id.attempt))
    }

    /// Spare ones, or else new ones that are named after the attempt.
    pub(super) fn job_files(&self, id: AttemptId) -> JobFiles {
        let spare = self.spare_files().pop();
        spare.unwrap_or_else(|| JobFiles::at(&self.attachment_file(id)))
    }

    pub(super) fn spare_files(&self) -> MutexGuard<'_, Vec<JobFiles>> {
        self.spare_files.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// All jobs of one type share this file.
    pub(super) fn private_file(&self, job_type: &str) -> PathBuf {
        let name: String = job_type.chars().filter(|c| c.is_alphanumeric() || "-_.".contains(*c)).take(50).collect();
        self.root.join(format!("files/{name}.private.properties"))
    }

    pub(super) fn write_private_file(&self, path: &Path, text: &str) -> io::Result<()> {
        let mut written = self.private_files.lock().unwrap_or_else(PoisonError::into_inner);
        if !written.contains(path) {
            let file = create(path, None)?;
            file.set_permissions(Permissions::from_mode(0o644))?;
            (&file).write_all(text.as_bytes())?;
            written.insert(path.into());
        }
        Ok(())
    }
}
