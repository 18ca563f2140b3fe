//! A worker's own folder: the first numbered one in the work directory that no live worker holds.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::sweep;
use crate::guardian::{GuardianMark, kill_marked};

const RECORD: &str = "worker.json";

pub struct Folder {
    pub path: PathBuf,
    pub number: u32,
    pub id: Uuid,
    /// How many workers have started here, this one included.
    pub starts: i64,
    _lock: File,
}

#[derive(Serialize, Deserialize)]
struct Record {
    id: Uuid,
    starts: i64,
    /// Set until a worker flushes its files as it ends. Found in a later boot, it shows that the machine went down.
    unflushed_in_boot: Option<String>,
}

impl Record {
    fn save(&self, folder: &Path) -> io::Result<()> {
        let mut replacement = tempfile::NamedTempFile::new_in(folder)?;
        replacement.write_all(&serde_json::to_vec(self)?)?;
        replacement.as_file().sync_all()?;
        replacement.persist(folder.join(RECORD))?;
        File::open(folder)?.sync_all()
    }
}

impl Folder {
    /// On return, no job of an earlier worker of the folder is alive. Blocks.
    pub fn take(work_dir: &Path) -> Result<Self> {
        let context = || format!("cannot use the work directory {}", work_dir.display());
        fs::create_dir_all(work_dir).with_context(context)?;
        let work_dir = work_dir.canonicalize().with_context(context)?;
        for number in 1.. {
            let path = work_dir.join(number.to_string());
            make(&path, 0o755).with_context(context)?;
            let lock = lock_file(&path.join("worker.lock")).with_context(context)?;
            match lock.try_lock() {
                Ok(()) => return Self::settle_in(path, number, lock).with_context(context),
                Err(TryLockError::WouldBlock) => {}
                Err(TryLockError::Error(error)) => return Err(error).with_context(context),
            }
        }
        unreachable!("the numbers do not end")
    }

    fn settle_in(path: PathBuf, number: u32, lock: File) -> Result<Self> {
        let record_file = path.join(RECORD);
        let mut record = match fs::read(&record_file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                Record { id: Uuid::new_v4(), starts: 0, unflushed_in_boot: None }
            }
            other => {
                serde_json::from_slice(&other?).with_context(|| format!("{} is damaged", record_file.display()))?
            }
        };
        let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id")?.trim().to_owned();
        if record.unflushed_in_boot.is_some_and(|earlier| earlier != boot) {
            sweep::distrust_unflushed(&path.join("runs"))?;
        }
        record = Record { starts: record.starts + 1, unflushed_in_boot: Some(boot), ..record };
        record.save(&path)?;

        let folder = Self { path, number, id: record.id, starts: record.starts, _lock: lock };
        // The last worker's guardians hold this until its jobs are gone. If they were killed too, the jobs are not.
        lock_file(&folder.jobs_lock())?.lock()?;
        if folder.starts > 1 {
            kill_marked(|mark| mark.has_folder_of(GuardianMark::new(folder.id, 0)));
        }
        make(&folder.runs(), 0o711)?;
        make(&folder.archives(), 0o700)?;
        make(&folder.spares(), 0o700)?;
        Ok(folder)
    }

    /// Makes the runs' files safe from a shutdown of the machine. Blocks.
    pub fn close(self) -> Result<()> {
        if sweep::entries(&self.runs()).next().is_some() {
            sweep::flush(&self.path)?;
        }
        Ok(Record { id: self.id, starts: self.starts, unflushed_in_boot: None }.save(&self.path)?)
    }

    pub fn jobs_lock(&self) -> PathBuf {
        self.path.join("jobs.lock")
    }

    pub fn journal(&self) -> PathBuf {
        self.path.join("journal")
    }

    pub fn runs(&self) -> PathBuf {
        self.path.join("runs")
    }

    pub fn spares(&self) -> PathBuf {
        self.path.join("spares")
    }

    pub fn archives(&self) -> PathBuf {
        self.path.join("archives")
    }
}

fn make(folder: &Path, mode: u32) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    fs::set_permissions(folder, fs::Permissions::from_mode(mode))
}

fn lock_file(path: &Path) -> io::Result<File> {
    File::options().create(true).append(true).mode(0o600).open(path)
}
