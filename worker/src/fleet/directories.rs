//! The run directories and cached archives in a worker's folder.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, SystemTime};

use anyhow::Result;
use tokio::sync::OnceCell;
use weir_shared::message::{Blob, DirectoryName};

use super::bulk::Bulk;
use super::folder::Folder;
use crate::runner::{RunDirectory, Runner, remove_tree};

/// In a directory that is kept for a rerun. Its modification time is when the directory may go.
const KEEP_UNTIL: &str = "keep-until";
const KEEP_UNUSED_ARCHIVE: Duration = Duration::from_secs(7 * 24 * 3600);

pub struct Directories {
    runs: PathBuf,
    archives: PathBuf,
    open: Mutex<OpenByName>,
    downloads: Mutex<HashMap<Blob, Weak<tokio::sync::Mutex<()>>>>,
}

/// The directories not yet released. `None` for one left by an earlier worker and not used since.
type OpenByName = HashMap<DirectoryName, Option<Arc<Open>>>;

pub struct Open {
    pub directory: RunDirectory,
    /// Set once the directory is on disk.
    pub ready: OnceCell<()>,
}

impl Directories {
    pub fn open(folder: &Folder) -> Result<Self> {
        let mut open = OpenByName::new();
        for path in entries(&folder.runs()) {
            if path.extension().is_some() {
                remove_tree(&path)?;
            } else if let Some(name) = path.file_name().filter(|_| !path.join(KEEP_UNTIL).exists()) {
                open.insert(DirectoryName(name.to_string_lossy().into()), None);
            }
        }
        Ok(Self { runs: folder.runs(), archives: folder.archives(), open: open.into(), downloads: Mutex::default() })
    }

    fn lock(&self) -> MutexGuard<'_, OpenByName> {
        self.open.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn names(&self) -> Vec<DirectoryName> {
        self.lock().keys().cloned().collect()
    }

    pub fn is_open(&self, name: &DirectoryName) -> bool {
        self.lock().contains_key(name)
    }

    /// Whatever the name holds, this stays inside the folder.
    fn path(&self, name: &DirectoryName) -> PathBuf {
        self.runs.join(format!("{:_<1}", name.0.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")))
    }

    /// The directory stays for as long as the result is held.
    pub fn enter(&self, name: &DirectoryName, runner: &Runner) -> Arc<Open> {
        let mut all = self.lock();
        let open = all.entry(name.clone()).or_default().get_or_insert_with(|| {
            let path = self.path(name);
            let _ = fs::remove_file(path.join(KEEP_UNTIL));
            Arc::new(Open { directory: runner.directory(path), ready: OnceCell::new() })
        });
        open.clone()
    }

    /// Closes a directory, unless an attempt or its log still needs it.
    pub fn leave(&self, name: &DirectoryName, keep_for: Option<Duration>, runner: &Runner) -> Option<Closed> {
        let mut all = self.lock();
        if all.get(name)?.as_ref().is_some_and(|open| Arc::strong_count(open) > 1) {
            return None;
        }
        let path = self.path(name);
        let open = all.remove(name)?.and_then(Arc::into_inner);
        let directory = open.map_or_else(|| runner.directory(path.clone()), |open| open.directory);
        let Some(keep_for) = keep_for else { return Some(Closed { directory, rubbish: set_aside(&path) }) };
        let marked =
            File::create(path.join(KEEP_UNTIL)).and_then(|file| file.set_modified(SystemTime::now() + keep_for));
        if let Some(error) = marked.err().filter(|error| error.kind() != io::ErrorKind::NotFound) {
            tracing::warn!("cannot mark {} as kept: {error}", path.display());
        }
        Some(Closed { directory, rubbish: None })
    }

    /// The path of an archive, which is fetched if it is not in the cache.
    pub async fn archive(&self, blob: Blob, bulk: &Bulk) -> Result<PathBuf, String> {
        let download = {
            let mut downloads = self.downloads.lock().unwrap_or_else(PoisonError::into_inner);
            downloads.retain(|_, download| download.strong_count() > 0);
            let download = downloads.get(&blob).and_then(Weak::upgrade).unwrap_or_default();
            downloads.insert(blob, Arc::downgrade(&download));
            download
        };
        let _only_one = download.lock().await;
        let path = self.archives.join(format!("{blob}.zip"));
        if File::open(&path).and_then(|file| file.set_modified(SystemTime::now())).is_ok() {
            return Ok(path);
        }
        let cannot = |cause: &dyn std::fmt::Display| format!("cannot fetch the project's archive: {cause}");
        let (file, partial) =
            tempfile::NamedTempFile::new_in(&self.archives).map_err(|error| cannot(&error))?.into_parts();
        let mut file = tokio::fs::File::from_std(file);
        bulk.fetch(blob, &mut file).await.map_err(|cause| cannot(&cause))?;
        file.sync_all().await.map_err(|error| cannot(&error))?;
        partial.persist(&path).map_err(|error| cannot(&error))?;
        Ok(path)
    }

    /// Removes kept directories whose time is up, and archives that no run has used for a week. Blocks.
    pub fn sweep(&self) {
        let age = |path: &Path| fs::metadata(path).ok()?.modified().ok()?.elapsed().ok();
        for path in entries(&self.runs) {
            // Under the lock, so that a rerun cannot enter it in between.
            let rubbish = {
                let _all = self.lock();
                age(&path.join(KEEP_UNTIL)).and_then(|_| set_aside(&path))
            };
            rubbish.iter().for_each(|path| discard(path));
        }
        for path in entries(&self.archives).filter(|path| age(path).is_some_and(|age| age > KEEP_UNUSED_ARCHIVE)) {
            let _ = fs::remove_file(path);
        }
    }
}

/// A directory whose run has ended.
pub struct Closed {
    pub directory: RunDirectory,
    /// Where it was moved to, if it is to be removed.
    pub rubbish: Option<PathBuf>,
}

/// Removal takes time, and a half-removed directory must never pass for a whole one.
fn set_aside(path: &Path) -> Option<PathBuf> {
    let rubbish = path.with_extension("removing");
    fs::rename(path, &rubbish).ok().map(|()| rubbish)
}

pub fn discard(path: &Path) {
    if let Err(error) = remove_tree(path) {
        tracing::warn!("cannot remove {}: {error}", path.display());
    }
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}
