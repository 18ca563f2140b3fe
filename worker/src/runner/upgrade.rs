//! Which version of its project a run directory holds, and how a rerun moves it to another.
//!
//! Only the files that differ between the two versions change, so what earlier jobs wrote stays.

use std::fs;
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, symlink};
use std::path::{Path, PathBuf};

use cap_std::ambient_authority;
use cap_std::fs::Dir;
use walkdir::WalkDir;
use weir_shared::limits::Limits;
use weir_shared::message::{Blob, BlobHasher};
use weir_shared::project;

use super::{RunDirectory, Runner, remove_tree};
use crate::account::Account;

/// A link whose target names the archive. A directory without it was never finished, or is not to be trusted.
const RECORD: &str = "archive";

fn record(directory: &RunDirectory) -> PathBuf {
    directory.root().join(RECORD)
}

/// Leaves the files for a person to look at, but no job will go on with them.
pub fn distrust(root: &Path) -> io::Result<()> {
    fs::remove_file(root.join(RECORD))
        .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

pub fn archive_of(directory: &RunDirectory) -> Option<Blob> {
    fs::read_link(record(directory)).ok()?.to_str()?.parse().ok()
}

pub fn record_archive(directory: &RunDirectory, archive: Blob) -> Result<(), String> {
    let (link, target) = (record(directory), archive.to_string());
    let replacement = link.with_extension("new");
    let replace = |_| {
        let _ = fs::remove_file(&replacement);
        symlink(&target, &replacement).and_then(|()| fs::rename(&replacement, &link))
    };
    symlink(&target, &link).or_else(replace).map_err(|error| format!("cannot write {}: {error}", link.display()))
}

/// Blocks. Safe to repeat after a crash.
pub fn upgrade(
    runner: &Runner,
    directory: &RunDirectory,
    from: &Path,
    to: &Path,
    owner: Option<&Account>,
    limits: &Limits,
) -> Result<(), String> {
    let cannot = |error: io::Error| format!("cannot bring {} to the new version: {error}", directory.root().display());
    // Only the worker can enter this, so no job can change the two versions while they are compared.
    let scratch = directory.root().with_extension("upgrading");
    let (old, new) = (scratch.join("old"), runner.directory(scratch.join("new")));
    let upgrade = || {
        remove_tree(&scratch).map_err(cannot)?;
        fs::DirBuilder::new().mode(0o700).create(&scratch).map_err(cannot)?;
        fs::create_dir(&old).map_err(cannot)?;
        project::unpack(from, &old, limits).map_err(|fault| fault.to_string())?;
        runner.fill(&new, to, owner, limits)?;
        apply_difference(&old, &new.project(), &directory.project()).map_err(cannot)
    };
    let upgraded = upgrade();
    let _ = remove_tree(&scratch);
    upgraded
}

fn apply_difference(old: &Path, new: &Path, live: &Path) -> io::Result<()> {
    // Jobs have had the run of the live tree, so it is reached through a handle that no link can lead out of.
    let live = Dir::open_ambient_dir(live, ambient_authority())?;
    let source = Dir::open_ambient_dir(new, ambient_authority())?;
    for entry in WalkDir::new(old).min_depth(1).contents_first(true) {
        let entry = entry?;
        let path = entry.path().strip_prefix(old).map_err(io::Error::other)?;
        let is_folder = entry.file_type().is_dir();
        if !source.symlink_metadata(path).is_ok_and(|kept| kept.is_dir() == is_folder) {
            // A folder that jobs have put files in stays.
            let _ = if is_folder { live.remove_dir(path) } else { live.remove_file(path) };
        }
    }
    let mut entries = WalkDir::new(new).min_depth(1).sort_by_file_name().into_iter();
    while let Some(entry) = entries.next().transpose()? {
        let path = entry.path().strip_prefix(new).map_err(io::Error::other)?;
        if entry.file_type().is_dir() {
            if live.is_dir(path) {
                continue;
            }
            entries.skip_current_dir();
        } else if fingerprint(&old.join(path)).ok() == Some(fingerprint(entry.path())?) {
            continue;
        }
        source.rename(path, &live, path).map_err(|error| io::Error::other(format!("{}: {error}", path.display())))?;
    }
    Ok(())
}

/// A file's content and whether it is executable, or a link's target.
fn fingerprint(path: &Path) -> io::Result<(Blob, Option<bool>)> {
    let metadata = fs::symlink_metadata(path)?;
    let mut hasher = BlobHasher::default();
    if metadata.is_symlink() {
        hasher.update(fs::read_link(path)?.as_os_str().as_encoded_bytes());
    } else {
        io::copy(&mut fs::File::open(path)?, &mut hasher)?;
    }
    Ok((hasher.finish(), metadata.is_file().then(|| metadata.mode() & 0o100 != 0)))
}
