//! Finds what a worker keeps that no unfinished run needs.

use std::cell::LazyCell;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use walkdir::WalkDir;
use weir_shared::message::DirectoryName;

use crate::runner::{remove_tree, upgrade};

/// In a directory that is kept for a rerun. Its modification time is when the directory may go, and its text is the
/// directory's size, once its files have been flushed to disk and measured.
pub const KEEP_UNTIL: &str = "keep-until";
const KEEP_UNUSED_ARCHIVE: Duration = Duration::from_secs(7 * 24 * 3600);

pub struct Kept {
    pub path: PathBuf,
    pub bytes: u64,
    pub is_archive: bool,
    pub is_expired: bool,
    until: SystemTime,
}

/// In the order in which they should go: archives, which can be fetched again, before directories; the oldest first.
pub fn survey(archives: &Path, runs: &Path) -> Vec<Kept> {
    let (now, flushed) = (SystemTime::now(), LazyCell::new(|| flush(runs).is_ok()));
    let archives = entries(archives).filter_map(|path| {
        let metadata = path.metadata().ok()?;
        let until = metadata.modified().ok()? + KEEP_UNUSED_ARCHIVE;
        Some(Kept { path, bytes: metadata.len(), is_archive: true, is_expired: until <= now, until })
    });
    let directories = entries(runs).filter(|path| path.extension().is_none()).filter_map(|path| {
        let until = path.join(KEEP_UNTIL).metadata().ok()?.modified().ok()?;
        Some(Kept {
            bytes: size_of(&path, until, || *flushed),
            path,
            is_archive: false,
            is_expired: until <= now,
            until,
        })
    });
    let mut kept: Vec<Kept> = archives.chain(directories).collect();
    kept.sort_by_key(|kept| (!kept.is_expired, !kept.is_archive, kept.until));
    kept
}

fn size_of(directory: &Path, until: SystemTime, flush: impl Fn() -> bool) -> u64 {
    let marker = directory.join(KEEP_UNTIL);
    stored_size(directory).unwrap_or_else(|| {
        let files = WalkDir::new(directory).into_iter().flatten().filter_map(|entry| entry.metadata().ok());
        let bytes = files.map(|file| file.blocks() * 512).sum::<u64>();
        if flush()
            && let Ok(mut file) = File::options().write(true).open(&marker)
        {
            let _ = (file.write_all(bytes.to_string().as_bytes()), file.set_modified(until));
        }
        bytes
    })
}

fn stored_size(directory: &Path) -> Option<u64> {
    fs::read_to_string(directory.join(KEEP_UNTIL)).ok()?.parse().ok()
}

/// Writes out the whole file system that `folder` is on.
pub fn flush(folder: &Path) -> io::Result<()> {
    Ok(rustix::fs::syncfs(File::open(folder)?)?)
}

/// After a crash of the machine, files may be cut short, and an empty script would succeed.
pub fn distrust_unflushed(runs: &Path) -> io::Result<()> {
    entries(runs)
        .filter(|directory| stored_size(directory).is_none())
        .try_for_each(|directory| upgrade::distrust(&directory))
}

pub fn name_of(directory: &Path) -> DirectoryName {
    DirectoryName(directory.file_name().unwrap_or_default().to_string_lossy().into())
}

/// Removal takes time, and a half-removed directory must never pass for a whole one.
pub fn set_aside(path: &Path) -> Option<PathBuf> {
    let rubbish = path.with_extension("removing");
    fs::rename(path, &rubbish).ok().map(|()| rubbish)
}

pub fn discard(path: &Path) {
    if let Err(error) = remove_tree(path) {
        tracing::warn!("cannot remove {}: {error}", path.display());
    }
}

pub fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}
