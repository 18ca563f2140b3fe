//! The run directories in a worker's folder, and the disk that they are on.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use tokio::sync::OnceCell;
use weir_shared::message::DirectoryName;

use super::archives::Archives;
use super::folder::Folder;
use super::spares::Spares;
use super::sweep::{self, KEEP_UNTIL, Kept, entries, set_aside};
use crate::runner::{RunDirectory, Runner, remove_properties_files};

const SWEEP_EVERY: Duration = Duration::from_secs(600);
/// Heartbeats go on mentioning a directory that is gone for this long, in case some are lost.
const MENTION_GONE_FOR: Duration = Duration::from_secs(10);

#[derive(Clone, Copy)]
pub struct DiskLimits {
    pub min_free: u64,
    /// For archives and kept directories together.
    pub max_kept: u64,
    /// For copies of projects that are unpacked ahead.
    pub max_spare: u64,
}

pub struct Directories {
    pub archives: Archives,
    pub spares: Spares,
    runs: PathBuf,
    limits: DiskLimits,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Those not yet released. `None` for one left by an earlier worker and not used since.
    open: HashMap<DirectoryName, Option<Arc<Open>>>,
    gone: Vec<(DirectoryName, Instant)>,
    /// When the last sweep began, unless a directory has been kept since.
    swept_at: Option<Instant>,
    is_sweeping: bool,
}

pub struct Open {
    pub directory: RunDirectory,
    /// Set once the directory is on disk.
    pub ready: OnceCell<()>,
}

/// A directory whose run has ended.
pub struct Closed {
    pub directory: RunDirectory,
    /// Where it was moved to, if it is to be removed.
    pub rubbish: Option<PathBuf>,
}

impl Directories {
    pub fn open(folder: &Folder, limits: DiskLimits) -> Self {
        let mut state = State::default();
        for path in entries(&folder.runs()) {
            if path.extension().is_some() {
                sweep::discard(&path);
            } else if !path.join(KEEP_UNTIL).exists() {
                remove_properties_files(&path);
                state.open.insert(sweep::name_of(&path), None);
            }
        }
        let spares = Spares::new(folder.spares(), limits.max_spare);
        Self { archives: Archives::new(folder.archives()), spares, runs: folder.runs(), limits, state: state.into() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn names(&self) -> Vec<DirectoryName> {
        self.state().open.keys().cloned().collect()
    }

    pub fn is_open(&self, name: &DirectoryName) -> bool {
        self.state().open.contains_key(name)
    }

    /// Whatever the name holds, this stays inside the folder.
    fn path(&self, name: &DirectoryName) -> PathBuf {
        self.runs.join(format!("{:_<1}", name.0.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")))
    }

    /// The directory stays for as long as the result is held.
    pub fn enter(&self, name: &DirectoryName, runner: &Runner) -> Arc<Open> {
        let mut state = self.state();
        let open = state.open.entry(name.clone()).or_default().get_or_insert_with(|| {
            let path = self.path(name);
            let _ = fs::remove_file(path.join(KEEP_UNTIL));
            Arc::new(Open { directory: runner.directory(path), ready: OnceCell::new() })
        });
        open.clone()
    }

    /// Takes a kept directory out of the sweep's reach, until it is released again.
    pub fn reserve(&self, name: &DirectoryName) {
        let mut state = self.state();
        if fs::remove_file(self.path(name).join(KEEP_UNTIL)).is_ok() {
            state.open.entry(name.clone()).or_default();
        }
    }

    /// Closes a directory, unless an attempt or its log still needs it.
    pub fn leave(&self, name: &DirectoryName, keep_for: Option<Duration>, runner: &Runner) -> Option<Closed> {
        let mut state = self.state();
        if state.open.get(name)?.as_ref().is_some_and(|open| Arc::strong_count(open) > 1) {
            return None;
        }
        let path = self.path(name);
        let open = state.open.remove(name)?.and_then(Arc::into_inner);
        let directory = open.map_or_else(|| runner.directory(path.clone()), |open| open.directory);
        let Some(keep_for) = keep_for else { return Some(Closed { directory, rubbish: set_aside(&path) }) };
        state.swept_at = None;
        let marked =
            File::create(path.join(KEEP_UNTIL)).and_then(|file| file.set_modified(SystemTime::now() + keep_for));
        if let Some(error) = marked.err().filter(|error| error.kind() != io::ErrorKind::NotFound) {
            // Nothing would ever sweep it, and the likely cause is a full disk.
            tracing::warn!("cannot keep {}, so it is removed: {error}", path.display());
            state.gone.push((name.clone(), Instant::now()));
            return Some(Closed { directory, rubbish: set_aside(&path) });
        }
        Some(Closed { directory, rubbish: None })
    }

    pub fn note_gone(&self, name: DirectoryName) {
        self.state().gone.push((name, Instant::now()));
    }

    pub fn lately_gone(&self) -> Vec<DirectoryName> {
        let mut state = self.state();
        state.gone.retain(|(_, since)| since.elapsed() < MENTION_GONE_FOR);
        state.gone.iter().map(|(name, _)| name.clone()).collect()
    }

    pub fn has_bad_news(&self) -> bool {
        !self.lately_gone().is_empty() || self.is_disk_full()
    }

    /// What an account other than root may still write. A disk with no inodes left has no room either.
    pub fn free_disk(&self) -> Option<u64> {
        let disk = rustix::fs::statvfs(&self.runs).ok()?;
        Some(if disk.f_files > 0 && disk.f_favail < 16 { 0 } else { disk.f_bavail * disk.f_frsize })
    }

    /// What may be written before the disk counts as full.
    pub fn room(&self) -> u64 {
        self.free_disk().unwrap_or(0).saturating_sub(self.limits.min_free)
    }

    pub fn is_disk_full(&self) -> bool {
        self.free_disk().is_some_and(|free| free < self.limits.min_free)
    }

    /// Whether [`Self::sweep`] is due. If so, it must be called.
    pub fn start_sweep(&self) -> bool {
        let is_disk_full = self.is_disk_full();
        let mut state = self.state();
        let is_due = !state.is_sweeping
            && (self.archives.has_grown.swap(false, Ordering::Relaxed)
                || is_disk_full
                || state.swept_at.is_none_or(|at| at.elapsed() > SWEEP_EVERY));
        if is_due {
            (state.is_sweeping, state.swept_at) = (true, Some(Instant::now()));
        }
        is_due
    }

    /// Removes what is past its time, and then more while there is too much or the disk is full. Blocks.
    pub fn sweep(&self) {
        let kept = sweep::survey(&self.archives.folder, &self.runs);
        let mut total: u64 = kept.iter().map(|kept| kept.bytes).sum();
        for Kept { path, bytes, is_archive, is_expired, .. } in kept {
            if is_expired || total > self.limits.max_kept || self.is_disk_full() {
                let is_removed =
                    if is_archive { self.archives.remove_unless_in_use(&path) } else { self.remove_kept(&path) };
                total -= if is_removed { bytes } else { 0 };
            }
        }
        self.state().is_sweeping = false;
    }

    fn remove_kept(&self, path: &std::path::Path) -> bool {
        let name = sweep::name_of(path);
        // Under the lock, so that a rerun cannot enter it in between.
        let mut state = self.state();
        let Some(rubbish) = (!state.open.contains_key(&name)).then(|| set_aside(path)).flatten() else { return false };
        state.gone.push((name, Instant::now()));
        drop(state);
        sweep::discard(&rubbish);
        true
    }
}
