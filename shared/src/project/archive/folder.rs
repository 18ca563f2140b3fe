//! A project that is a folder on disk.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::layout::{Kind, Layout};
use super::{Contents, IGNORED_FOLDER, unreadable};
use crate::project::diagnostic::Diagnostic;

pub(super) struct Folder {
    files: Vec<PathBuf>,
}

impl Folder {
    /// Lists everything but `.git` and what a zip cannot hold, such as sockets and pipes.
    pub fn list(root: &Path, layout: &mut Layout) -> Result<Self, Diagnostic> {
        let mut folder = Self { files: Vec::new() };
        let walk = WalkDir::new(root).min_depth(1).sort_by(|a, b| a.path().as_os_str().cmp(b.path().as_os_str()));
        for entry in walk.into_iter().filter_entry(|entry| entry.file_name() != IGNORED_FOLDER) {
            let entry = entry.map_err(|error| {
                let path = error.path().unwrap_or(root).display().to_string();
                unreadable(&path, &error.into_io_error().unwrap_or(io::ErrorKind::Other.into()))
            })?;
            let name = entry.path().strip_prefix(root).unwrap_or(entry.path());
            let kind = folder.kind(&entry).map_err(|error| unreadable(&name.to_string_lossy(), &error))?;
            if let Some(kind) = kind {
                layout.add(name.as_os_str().as_bytes(), Ok(kind))?;
            }
        }
        Ok(folder)
    }

    fn kind(&mut self, entry: &DirEntry) -> io::Result<Option<Kind>> {
        let file_type = entry.file_type();
        Ok(if file_type.is_dir() {
            Some(Kind::Folder)
        } else if file_type.is_symlink() {
            let target = fs::read_link(entry.path())?.into_os_string().into_string();
            Some(Kind::Link { target: target.map_err(|_| io::Error::other("the link's target is not UTF-8 text"))? })
        } else if file_type.is_file() {
            let metadata = entry.metadata()?;
            let content = self.files.len();
            self.files.push(entry.path().to_owned());
            Some(Kind::File { size: metadata.len(), executable: metadata.mode() & 0o111 != 0, content })
        } else {
            None
        })
    }
}

impl Contents for Folder {
    /// A file that has grown since it was listed is cut at its listed size, so the limits hold.
    fn open(&mut self, content: usize, size: u64) -> io::Result<Box<dyn Read + '_>> {
        Ok(Box::new(File::open(&self.files[content])?.take(size)))
    }

    fn fault(&self, path: &str, error: &io::Error) -> Diagnostic {
        unreadable(path, error)
    }
}
