//! A worker's cache of project archives, by content.

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::SystemTime;

use weir_shared::message::Blob;

use super::bulk::Bulk;

pub struct Archives {
    pub folder: PathBuf,
    /// Set when one is added.
    pub has_grown: AtomicBool,
    in_use: Mutex<HashMap<PathBuf, Weak<Archive>>>,
}

/// It stays in the cache for as long as this is held.
pub struct Archive {
    pub path: PathBuf,
    download: tokio::sync::Mutex<()>,
}

impl Archives {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, has_grown: false.into(), in_use: Mutex::default() }
    }

    fn in_use(&self) -> MutexGuard<'_, HashMap<PathBuf, Weak<Archive>>> {
        let mut in_use = self.in_use.lock().unwrap_or_else(PoisonError::into_inner);
        in_use.retain(|_, archive| archive.strong_count() > 0);
        in_use
    }

    /// Fetches it if it is not in the cache.
    pub async fn get(&self, blob: Blob, bulk: &Bulk) -> Result<Arc<Archive>, String> {
        let path = self.folder.join(format!("{blob}.zip"));
        let archive = {
            let mut in_use = self.in_use();
            let archive = in_use.get(&path).and_then(Weak::upgrade);
            let archive =
                archive.unwrap_or_else(|| Arc::new(Archive { path: path.clone(), download: Default::default() }));
            in_use.insert(path.clone(), Arc::downgrade(&archive));
            archive
        };
        let only_one = archive.download.lock().await;
        // The modification time tells the sweep when it was last used.
        if File::open(&path).and_then(|file| file.set_modified(SystemTime::now())).is_err() {
            download(blob, bulk, &path)
                .await
                .map_err(|cause| format!("cannot fetch the project's archive: {cause}"))?;
            self.has_grown.store(true, Ordering::Relaxed);
        }
        drop(only_one);
        Ok(archive)
    }

    /// Says whether it did.
    pub fn remove_unless_in_use(&self, path: &Path) -> bool {
        let in_use = self.in_use();
        !in_use.contains_key(&path.with_extension("zip")) && fs::remove_file(path).is_ok()
    }
}

async fn download(blob: Blob, bulk: &Bulk, path: &Path) -> Result<(), String> {
    let partial =
        tempfile::TempPath::try_from_path(path.with_extension("partial")).map_err(|error| error.to_string())?;
    let mut file = tokio::fs::File::create(&partial).await.map_err(|error| error.to_string())?;
    bulk.fetch(blob, &mut file).await?;
    file.sync_all().await.map_err(|error| error.to_string())?;
    partial.persist(path).map_err(|error| error.to_string())
}
