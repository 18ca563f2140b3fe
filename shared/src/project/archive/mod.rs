//! A project's files, from a folder or a zip. Both become one checked layout, so they load, unpack and pack alike.

mod folder;
mod layout;
#[cfg(test)]
mod tests;
mod zipped;

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Seek, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;
use std::sync::Arc;

use zip::write::SimpleFileOptions;
use zip::{DateTime, ZipWriter};

use self::folder::Folder;
use self::layout::{Entry, Kind, Layout};
use self::zipped::Zip;
use super::Fingerprints;
use super::diagnostic::Diagnostic;
use crate::limits::Limits;
use crate::message::BlobHasher;

pub(super) const IGNORED_FOLDER: &str = ".git";

/// Gives a run its own copy of a project's folder or zip. `destination` must exist and be empty.
///
/// Nothing is written outside it. After a failure it may hold part of the project.
pub fn unpack(source: &Path, destination: &Path, limits: &Limits) -> Result<(), Diagnostic> {
    let Archive { layout, mut files } = Archive::open(source, limits)?.sound()?;
    // No entry lies beneath a link, and none replaces another, so no write passes through a link.
    for entry in layout.entries() {
        let path = destination.join(&*entry.path);
        let failed = |error: io::Error| unwritable(&path.to_string_lossy(), &error);
        match &entry.kind {
            Kind::Folder => fs::DirBuilder::new().mode(mode(true)).create(&path).map_err(failed)?,
            Kind::Link { target } => std::os::unix::fs::symlink(target, &path).map_err(failed)?,
            Kind::File { executable, .. } => {
                let file = File::options().write(true).create_new(true).mode(mode(*executable)).open(&path);
                files.copy(entry, &mut file.map_err(failed)?, &failed)?;
            }
        }
    }
    Ok(())
}

/// About how much disk [`unpack`] takes: each entry counts as a block of 4 KiB beside its content.
pub fn unpacked_size(source: &Path, limits: &Limits) -> Result<u64, Diagnostic> {
    let content = |entry: &Entry| if let Kind::File { size, .. } = entry.kind { size } else { 0 };
    Ok(Archive::open(source, limits)?.layout.entries().iter().map(|entry| 4096 + content(entry)).sum())
}

/// Zips a project's folder into `out`, which must be empty. The same files always give the same bytes.
pub fn pack(folder: &Path, out: &mut File, limits: &Limits) -> Result<(), Diagnostic> {
    let name = folder.to_string_lossy();
    let Archive { layout, mut files } = Archive::open(folder, limits)?.sound()?;
    let failed = |error: io::Error| unwritable(&format!("the zip of {name}"), &error);
    let options = SimpleFileOptions::default().last_modified_time(DateTime::DEFAULT);
    let mut zip = ZipWriter::new(BufWriter::new(out));
    for entry in layout.entries() {
        let started = match &entry.kind {
            Kind::Folder => zip.add_directory(&*entry.path, options),
            Kind::Link { target } => zip.add_symlink(&entry.path, target, options),
            Kind::File { size, executable, .. } => {
                // Deflate can make a file slightly larger, so the 64-bit form starts well short of 4 GiB.
                zip.start_file(&entry.path, options.unix_permissions(mode(*executable)).large_file(*size >= 1 << 31))
            }
        };
        started.map_err(|error| failed(error.into()))?;
        files.copy(entry, &mut zip, &failed)?;
    }
    let mut out = zip.finish().map_err(|error| failed(error.into()))?;
    let length = out.flush().and_then(|()| out.stream_position()).map_err(failed)?;
    zipped::check_length(&name, length, limits)
}

/// Of a zip's files and links. Definitions are left out, since they are compared by what they mean.
pub fn fingerprints(zip: File, name: &str, limits: &Limits) -> Result<Fingerprints, Diagnostic> {
    let Archive { layout, mut files } = Archive::open_zip(zip, name, limits)?.sound()?;
    // Flow 2.0 leaves `.job` and `.properties` files to its jobs.
    let has = |ending| layout.entries().iter().any(|entry| entry.path.ends_with(ending));
    let definitions = if has(".flow") { [".flow", ".project"] } else { [".job", ".properties"] };
    let mut fingerprints = Fingerprints::new();
    for entry in layout.entries().iter().filter(|entry| !definitions.iter().any(|ending| entry.path.ends_with(ending)))
    {
        let mut hasher = BlobHasher::default();
        match &entry.kind {
            Kind::Folder => continue,
            Kind::Link { target } => hasher.update(target.as_bytes()),
            Kind::File { .. } => drop(files.read_into(entry, &mut hasher)?),
        }
        fingerprints.insert(entry.path.clone(), hasher.finish());
    }
    Ok(fingerprints)
}

fn mode(executable: bool) -> u32 {
    if executable { 0o755 } else { 0o644 }
}

fn unreadable(path: &str, error: &io::Error) -> Diagnostic {
    Diagnostic::of(path, format!("cannot be read: {error}"), "check that it exists and that this account may read it")
}

fn unwritable(path: &str, error: &io::Error) -> Diagnostic {
    Diagnostic::of(path, format!("cannot be written: {error}"), "check the directory's free space and permissions")
}

/// The bytes of a source's files, by the numbers that it gave them.
trait Contents {
    fn open(&mut self, content: usize, size: u64) -> io::Result<Box<dyn Read + '_>>;

    /// Explains a failure to read the file at `path`.
    fn fault(&self, path: &str, error: &io::Error) -> Diagnostic;
}

struct Files {
    contents: Box<dyn Contents>,
    is_zip: bool,
    buffer: Vec<u8>,
}

impl Files {
    /// Writes the bytes of `entry`, if it is a file.
    fn copy(
        &mut self,
        entry: &Entry,
        out: &mut dyn Write,
        write_failed: &dyn Fn(io::Error) -> Diagnostic,
    ) -> Result<(), Diagnostic> {
        let Kind::File { size, content, .. } = entry.kind else { return Ok(()) };
        let read_error = match self.contents.open(content, size) {
            Err(error) => error,
            Ok(mut reader) => loop {
                match reader.read(&mut self.buffer) {
                    Ok(0) => return Ok(()),
                    Ok(count) => out.write_all(&self.buffer[..count]).map_err(write_failed)?,
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                    Err(error) => break error,
                }
            },
        };
        Err(self.contents.fault(&entry.path, &read_error))
    }

    fn read_into(&mut self, entry: &Entry, out: &mut dyn Write) -> Result<(), Diagnostic> {
        self.copy(entry, out, &|error| unreadable(&entry.path, &error))
    }
}

pub(super) struct Archive {
    layout: Layout,
    files: Files,
}

impl Archive {
    pub fn open(path: &Path, limits: &Limits) -> Result<Self, Diagnostic> {
        let name = path.to_string_lossy();
        let metadata = fs::metadata(path).map_err(|error| unreadable(&name, &error))?;
        if metadata.is_file() {
            return Self::open_zip(File::open(path).map_err(|error| unreadable(&name, &error))?, &name, limits);
        }
        if !metadata.is_dir() {
            return Err(Diagnostic::of(&name, "this is not a folder or a file", "name a project's folder or zip"));
        }
        let mut layout = Layout::new(&name, limits);
        let folder = Folder::list(path, &mut layout)?;
        Ok(Self::new(layout, Box::new(folder), false))
    }

    pub fn open_zip(file: File, name: &str, limits: &Limits) -> Result<Self, Diagnostic> {
        let mut layout = Layout::new(name, limits);
        let zip = Zip::list(file, name, limits, &mut layout)?;
        Ok(Self::new(layout, Box::new(zip), true))
    }

    fn new(mut layout: Layout, contents: Box<dyn Contents>, is_zip: bool) -> Self {
        layout.check_links();
        Self { layout, files: Files { contents, is_zip, buffer: vec![0; 128 << 10] } }
    }

    fn sound(self) -> Result<Self, Diagnostic> {
        self.layout.faults.first().cloned().map_or(Ok(self), Err)
    }

    /// Every reason why the project would not unpack. A zip is read through to find them.
    pub fn faults(&mut self) -> Vec<Diagnostic> {
        let mut faults = std::mem::take(&mut self.layout.faults);
        if self.files.is_zip {
            let entries = self.layout.entries().iter();
            faults.extend(entries.filter_map(|entry| self.files.read_into(entry, &mut io::sink()).err()));
        }
        faults
    }

    /// The paths of files and links, in byte order.
    pub fn file_paths(&self) -> Vec<Arc<str>> {
        let files = self.layout.entries().iter().filter(|entry| !matches!(entry.kind, Kind::Folder));
        let mut paths: Vec<_> = files.map(|entry| entry.path.clone()).collect();
        paths.sort_unstable();
        paths
    }

    /// `None` for a link that leads to no file.
    pub fn size(&self, path: &str) -> Option<u64> {
        match self.layout.file(path)?.kind {
            Kind::File { size, .. } => Some(size),
            _ => None,
        }
    }

    /// The caller has checked that the file's size is reasonable.
    pub fn read(&mut self, path: &str) -> Result<Vec<u8>, Diagnostic> {
        let dangling = || Diagnostic::of(path, "the link leads to no file", "point it at a file in the project");
        let entry = self.layout.file(path).ok_or_else(dangling)?;
        let mut bytes = Vec::new();
        self.files.read_into(entry, &mut bytes)?;
        Ok(bytes)
    }
}
