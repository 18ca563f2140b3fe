//! A project that is a zip. Nothing that the zip says about itself is trusted.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};

use zip::CompressionMethod;
use zip::read::{Config, OwnedZipFileEntry, ZipReadOptions};
use zip::unstable::read::ZipIterable;

use super::layout::{Kind, Layout, MAX_PATH_BYTES, Refusal, too_large};
use super::{Contents, unreadable};
use crate::limits::Limits;
use crate::project::diagnostic::{Diagnostic, Size};

const ZIP_AGAIN: &str = "give the project's folder, or a zip of it, as made by `zip -r project.zip .` in that folder";

pub(super) struct Zip {
    reader: Buffered,
    files: Vec<OwnedZipFileEntry>,
}

impl Zip {
    pub fn list(file: File, name: &str, limits: &Limits, layout: &mut Layout) -> Result<Self, Diagnostic> {
        let mut reader = Buffered { inner: BufReader::with_capacity(32 << 10, file), position: 0 };
        let length = reader.seek(SeekFrom::End(0)).map_err(|error| unreadable(name, &error))?;
        check_length(name, length, limits)?;
        let broken = |cause: &dyn std::fmt::Display| {
            Diagnostic::of(name, format!("the file is not a complete zip ({cause})"), ZIP_AGAIN)
        };
        // `ZipArchive` would hide all but the last of a repeated name, and index any number of entries.
        let mut directory = ZipIterable::try_new(&mut reader, Config::default()).map_err(|error| broken(&error))?;
        // One entry past the limit is enough for the layout to refuse.
        let most = usize::try_from(limits.entries).unwrap_or(usize::MAX).saturating_add(1);
        let entries = directory.files().and_then(|entries| entries.take(most).map(|entry| Ok(entry?.into())).collect());
        let entries: Vec<OwnedZipFileEntry> = entries.map_err(|error| broken(&error))?;
        // Entries that share their data could make a small zip take hours to read.
        if entries.iter().map(|entry| u128::from(entry.compressed_size())).sum::<u128>() > length.into() {
            return Err(broken(&"its entries claim more data than it holds"));
        }
        let mut zip = Self { reader, files: entries };
        for content in 0..zip.files.len() {
            let kind = zip.kind(content);
            layout.add(zip.files[content].name_raw(), kind)?;
        }
        Ok(zip)
    }

    fn kind(&mut self, content: usize) -> Result<Kind, Refusal> {
        let entry = &self.files[content];
        let (size, mode) = (entry.size(), entry.unix_mode().unwrap_or_default());
        if matches!(entry.name_raw().last(), Some(b'/' | b'\\')) || (mode & 0o170_000 == 0o040_000 && size == 0) {
            return Ok(Kind::Folder);
        }
        if entry.encrypted() {
            return Err(("the file is encrypted".to_owned(), "make the zip without a password"));
        }
        if !matches!(entry.compression(), CompressionMethod::Stored | CompressionMethod::Deflated) {
            return Err(("the file is compressed by a method other than deflate".to_owned(), ZIP_AGAIN));
        }
        if !entry.is_symlink() {
            return Ok(Kind::File { size, executable: mode & 0o111 != 0, content });
        }
        if size > MAX_PATH_BYTES as u64 {
            return Err(("the link's target is too long".to_owned(), "shorten it"));
        }
        let target = self.open(content, size).and_then(io::read_to_string);
        target.map(|target| Kind::Link { target }).map_err(|error| (damaged(&error), ZIP_AGAIN))
    }
}

pub(super) fn check_length(name: &str, length: u64, limits: &Limits) -> Result<(), Diagnostic> {
    if length > limits.archive_bytes {
        return Err(too_large(name, &format!("is larger than {} zipped", Size(limits.archive_bytes))));
    }
    Ok(())
}

fn damaged(error: &io::Error) -> String {
    format!("the zip's copy of this file is damaged ({error})")
}

impl Contents for Zip {
    fn open(&mut self, content: usize, size: u64) -> io::Result<Box<dyn Read + '_>> {
        let inner = self.files[content].as_ref().with_reader(&mut self.reader, ZipReadOptions::new())?;
        Ok(Box::new(Exact { inner, left: size }))
    }

    fn fault(&self, path: &str, error: &io::Error) -> Diagnostic {
        Diagnostic::of(path, damaged(error), ZIP_AGAIN)
    }
}

/// Fails as soon as the data proves longer or shorter than declared.
struct Exact<R> {
    inner: R,
    left: u64,
}

impl<R: Read> Read for Exact<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        let ended_early = count == 0 && self.left > 0 && !buffer.is_empty();
        let left = self.left.checked_sub(count as u64).filter(|_| !ended_early);
        self.left = left.ok_or_else(|| io::Error::other("its size is not the one declared"))?;
        Ok(count)
    }
}

/// Keeps its buffer across seeks, which `BufReader` does not: neighbouring entries then cost no system call.
struct Buffered {
    inner: BufReader<File>,
    position: u64,
}

impl Read for Buffered {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for Buffered {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let distance = match to {
            SeekFrom::Start(position) => position.checked_signed_diff(self.position),
            SeekFrom::Current(distance) => Some(distance),
            SeekFrom::End(_) => None,
        };
        match distance {
            Some(distance) => {
                self.inner.seek_relative(distance)?;
                self.position = self.position.saturating_add_signed(distance);
            }
            None => self.position = self.inner.seek(to)?,
        }
        Ok(self.position)
    }
}
