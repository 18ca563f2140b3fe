//! Results that the leader has not yet stored, kept on disk for the next worker of this folder.
//!
//! It is not flushed: it has to survive the worker, not the machine. A result that is lost with the machine makes a
//! lost attempt, which is safe.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use weir_shared::ids::{AttemptId, Ticket};
use weir_shared::message::{DirectoryName, Finished};

/// The file is rewritten when it has grown by this much.
const COMPACT_AFTER_BYTES: usize = 256 << 10;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub result: Finished,
    pub attempt: AttemptId,
    pub directory: DirectoryName,
}

struct Pending {
    entry: Entry,
    awaits_result: bool,
    awaits_log: bool,
}

pub struct Journal {
    path: PathBuf,
    file: File,
    appended: usize,
    pending: BTreeMap<Ticket, Pending>,
}

impl Journal {
    /// Also returns what is in it. Some of that may have been stored already, and reporting it again is harmless.
    pub fn open(path: PathBuf) -> Result<(Self, Vec<Entry>)> {
        let context = || format!("cannot use the journal {}", path.display());
        let bytes = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            other => other.with_context(context)?,
        };
        // Lines of JSON: a line torn by a crash spoils no other, and a later version of Weir can read them.
        let lines = bytes.split(|&byte| byte == b'\n');
        let entries: Vec<Entry> = lines.filter_map(|line| serde_json::from_slice(line).ok()).collect();
        let file = rewrite(&path, entries.iter()).with_context(context)?;
        let pending = entries.iter().map(|entry| (entry.result.ticket, Pending::new(entry.clone()))).collect();
        Ok((Self { path, file, appended: 0, pending }, entries))
    }

    pub fn add(&mut self, entry: Entry) {
        if let Err(error) = self.append(&entry) {
            tracing::warn!("cannot write the journal, so a restart now would lose a result: {error}");
        }
        self.pending.insert(entry.result.ticket, Pending::new(entry));
    }

    fn append(&mut self, entry: &Entry) -> io::Result<()> {
        if self.appended > COMPACT_AFTER_BYTES {
            self.file = rewrite(&self.path, self.pending.values().map(|pending| &pending.entry))?;
            self.appended = 0;
        }
        let line = line(entry)?;
        self.appended += line.len();
        self.file.write_all(&line)
    }

    pub fn result_stored(&mut self, ticket: Ticket) {
        self.settle(ticket, |pending| pending.awaits_result = false);
    }

    pub fn log_stored(&mut self, ticket: Ticket) {
        self.settle(ticket, |pending| pending.awaits_log = false);
    }

    fn settle(&mut self, ticket: Ticket, change: impl FnOnce(&mut Pending)) {
        if let Some(pending) = self.pending.get_mut(&ticket) {
            change(pending);
            if !pending.awaits_result && !pending.awaits_log {
                self.pending.remove(&ticket);
            }
        }
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        let _ = rewrite(&self.path, self.pending.values().map(|pending| &pending.entry));
    }
}

impl Pending {
    fn new(entry: Entry) -> Self {
        Self { entry, awaits_result: true, awaits_log: true }
    }
}

fn line(entry: &Entry) -> io::Result<Vec<u8>> {
    let mut line = vec![b'\n'];
    serde_json::to_writer(&mut line, entry)?;
    Ok(line)
}

fn rewrite<'a>(path: &Path, entries: impl Iterator<Item = &'a Entry>) -> io::Result<File> {
    let replacement = path.with_extension("new");
    let mut file = File::options().write(true).create(true).truncate(true).mode(0o600).open(&replacement)?;
    for entry in entries {
        file.write_all(&line(entry)?)?;
    }
    fs::rename(&replacement, path)?;
    Ok(file)
}
