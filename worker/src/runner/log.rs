//! An attempt's log: a file that only grows, holding the start and the end of the output within a limit.
//!
//! Readers follow the file at their own pace, so a slow one never holds a job up.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use bytes::Bytes;
use tokio::sync::watch;
use weir_shared::job::{Masker, Secrets};
use weir_shared::message::{LOG_TAIL_BYTES, LogEnd};
use weir_shared::run::Outcome;

/// Room for the two notes that stand around a cut.
const CUT_NOTES_BYTES: u64 = 256;

pub struct LogWriter {
    path: PathBuf,
    /// Made at the first output, because many jobs have none.
    file: Option<File>,
    written: watch::Sender<Written>,
    length: u64,
    tail: VecDeque<u8>,
    head_limit: u64,
    /// The newest output past the head. It is written when the attempt ends.
    held: VecDeque<u8>,
    held_limit: usize,
    left_out: u64,
    is_cut: bool,
    failure: Option<io::Error>,
    masker: Option<Masker>,
}

#[derive(Clone, Copy, Default)]
struct Written {
    length: u64,
    /// Set at the end: where the tail that travels with the result starts.
    tail_offset: Option<u64>,
}

impl LogWriter {
    pub fn new(path: PathBuf, limit: u64) -> (Self, LogReader) {
        let (written, watching) = watch::channel(Written::default());
        let held_limit = limit / 8;
        let writer = Self {
            path: path.clone(),
            file: None,
            written,
            length: 0,
            tail: VecDeque::new(),
            head_limit: (limit - held_limit).saturating_sub(CUT_NOTES_BYTES),
            held: VecDeque::new(),
            held_limit: held_limit as usize,
            left_out: 0,
            is_cut: false,
            failure: None,
            masker: None,
        };
        (writer, LogReader { path, file: None, watching, offset: 0 })
    }

    /// From now on these reach neither the file nor the reason of an outcome.
    pub(super) fn hide(&mut self, secrets: &Secrets) {
        self.masker = secrets.masker();
    }

    pub fn write(&mut self, bytes: &[u8]) {
        match self.masker.as_mut().map(|masker| masker.feed(bytes)) {
            Some(masked) => self.write_masked(&masked),
            None => self.write_masked(bytes),
        }
    }

    fn flush_masker(&mut self) {
        if let Some(rest) = self.masker.as_mut().map(Masker::flush) {
            self.write_masked(&rest);
        }
    }

    fn write_masked(&mut self, mut bytes: &[u8]) {
        if !self.is_cut {
            let room = self.head_limit.saturating_sub(self.length);
            let (head, rest) = bytes.split_at(bytes.len().min(room as usize));
            self.append(head);
            if rest.is_empty() {
                return;
            }
            self.is_cut = true;
            self.append(b"\nweir: the log is near its limit; its end will follow when the attempt ends\n");
            bytes = rest;
        }
        self.left_out += keep_last(&mut self.held, bytes, self.held_limit) as u64;
    }

    /// A line of Weir's own.
    pub fn note(&mut self, text: &str) {
        self.flush_masker();
        let last = self.held.back().or(self.tail.back());
        let line_break = if last.is_none_or(|&byte| byte == b'\n') { "" } else { "\n" };
        self.write(format!("{line_break}weir: {text}\n").as_bytes());
    }

    /// Ends the log with the reason for anything but a success.
    pub fn note_outcome(&mut self, mut outcome: Outcome) -> Outcome {
        match &mut outcome {
            Outcome::Succeeded { .. } => {}
            Outcome::Failed { reason, .. } | Outcome::Lost { reason } => {
                self.note(reason);
                self.masker.iter().for_each(|masker| *reason = masker.mask(reason));
            }
            Outcome::Killed => self.note("killed"),
        }
        outcome
    }

    /// Makes the file now, for a job that is told its path.
    pub(super) fn create_file(&mut self) {
        if self.file.is_none() && self.failure.is_none() {
            match File::options().append(true).create(true).open(&self.path) {
                Ok(file) => self.file = Some(file),
                Err(error) => self.failure = Some(error),
            }
        }
    }

    fn append(&mut self, bytes: &[u8]) {
        if bytes.is_empty() {
            return;
        }
        keep_last(&mut self.tail, bytes, LOG_TAIL_BYTES);
        self.length += bytes.len() as u64;
        self.create_file();
        match self.file.as_mut().map(|file| file.write_all(bytes)) {
            Some(Ok(())) => self.written.send_modify(|written| written.length = self.length),
            Some(Err(error)) => (self.file, self.failure) = (None, Some(error)),
            None => {}
        }
    }

    pub fn finish(mut self) -> LogEnd {
        self.flush_masker();
        if self.left_out > 0 {
            self.append(format!("weir: {} bytes were left out here\n", self.left_out).as_bytes());
        }
        let mut held = std::mem::take(&mut self.held);
        self.append(held.make_contiguous());
        let on_disk = self.written.borrow().length;
        if let Some(error) = self.failure.as_ref().filter(|_| self.length - on_disk > self.tail.len() as u64) {
            // What the disk refused is gone, so the tail follows directly on what it took.
            let note = format!("\nweir: part of this log is missing, because it could not be written: {error}\n");
            self.tail = note.bytes().chain(self.tail).collect();
            self.length = on_disk + self.tail.len() as u64;
        }
        let end = LogEnd { length: self.length, tail: Vec::from(self.tail).into() };
        self.written.send_modify(|written| written.tail_offset = Some(end.tail_offset()));
        end
    }
}

/// Appends `bytes`, keeps the last `limit`, and returns how many were dropped.
fn keep_last(kept: &mut VecDeque<u8>, bytes: &[u8], limit: usize) -> usize {
    let excess = (kept.len() + bytes.len()).saturating_sub(limit);
    let from_kept = excess.min(kept.len());
    kept.drain(..from_kept);
    kept.extend(&bytes[excess - from_kept..]);
    excess
}

/// Reads a log as it grows, up to where the tail in its [`LogEnd`] takes over.
pub struct LogReader {
    path: PathBuf,
    file: Option<File>,
    watching: watch::Receiver<Written>,
    offset: u64,
}

impl LogReader {
    /// For a log whose writer is gone.
    pub fn finished(path: PathBuf, end: &LogEnd) -> Self {
        let (_, watching) = watch::channel(Written { length: end.length, tail_offset: Some(end.tail_offset()) });
        Self { path, file: None, watching, offset: 0 }
    }

    /// How much has been read.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// Waits until there is something to read. False if there never will be.
    pub async fn wait(&mut self) -> bool {
        let offset = self.offset;
        let _ = self.watching.wait_for(|written| written.tail_offset.is_some() || written.length > offset).await;
        self.unread() > 0
    }

    /// Waits until `bytes` are there to read, or the log has ended.
    pub async fn wait_for(&mut self, bytes: u64) {
        let wanted = self.offset + bytes;
        let _ = self.watching.wait_for(|written| written.tail_offset.is_some() || written.length >= wanted).await;
    }

    pub fn unread(&self) -> u64 {
        let written = *self.watching.borrow();
        written.tail_offset.unwrap_or(u64::MAX).min(written.length).saturating_sub(self.offset)
    }

    /// Up to `most` bytes of what is there now.
    pub fn read(&mut self, most: usize) -> io::Result<Bytes> {
        let mut bytes = vec![0; self.unread().min(most as u64) as usize];
        if !bytes.is_empty() {
            let file = match &self.file {
                Some(file) => file,
                None => self.file.insert(File::open(&self.path)?),
            };
            file.read_exact_at(&mut bytes, self.offset)?;
            self.offset += bytes.len() as u64;
        }
        Ok(bytes.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn whole(mut reader: LogReader, end: &LogEnd) -> String {
        let mut bytes = reader.read(usize::MAX).unwrap().to_vec();
        bytes.extend(&end.tail);
        assert_eq!(bytes.len() as u64, end.length);
        String::from_utf8(bytes).unwrap()
    }

    #[test]
    fn a_flood_keeps_its_head_and_its_tail_within_the_limit() {
        let folder = tempfile::tempdir().unwrap();
        let (mut log, reader) = LogWriter::new(folder.path().join("log"), 80_000);
        (0..100_000).for_each(|line| log.write(format!("line {line}\n").as_bytes()));
        log.note("the end");
        let end = log.finish();
        let text = whole(reader, &end);
        assert!(text.len() <= 80_000 && text.len() > 79_000, "{}", text.len());
        assert!(text.starts_with("line 0\nline 1\n"));
        assert!(text.contains(" bytes were left out here\n"));
        assert!(text.ends_with("line 99999\nweir: the end\n"));
    }

    #[test]
    fn a_secret_is_masked_across_writes_at_the_cut_and_in_the_reason() {
        let folder = tempfile::tempdir().unwrap();
        let (mut log, reader) = LogWriter::new(folder.path().join("log"), 8_000);
        log.hide(&Secrets::from_iter(["QZXJQZXJ"]));
        "a QZXJQZXJ\n".repeat(5_000).as_bytes().chunks(7).for_each(|piece| log.write(piece));
        assert_eq!(log.note_outcome(Outcome::failed("no QZXJQZXJ")), Outcome::failed("no ********"));
        let end = log.finish();
        let text = whole(reader, &end);
        assert!(text.contains("left out") && text.ends_with("a ********\nweir: no ********\n"), "{text}");
        assert!(!text.contains(['Q', 'Z', 'X', 'J']), "{text}");
    }

    #[test]
    fn a_note_starts_on_a_line_of_its_own() {
        let folder = tempfile::tempdir().unwrap();
        let (mut log, reader) = LogWriter::new(folder.path().join("log"), 80_000);
        log.write(b"no line break");
        log.note("failed");
        let end = log.finish();
        assert_eq!(whole(reader, &end), "no line break\nweir: failed\n");
    }

    #[test]
    fn a_log_that_the_disk_refuses_still_ends_with_its_last_lines() {
        let (mut log, reader) = LogWriter::new("/dev/full".into(), 1 << 20);
        (0..2_000).for_each(|line| log.write(format!("line {line}\n").as_bytes()));
        let end = log.finish();
        let text = whole(reader, &end);
        assert!(text.contains("could not be written: No space left") && text.ends_with("line 1999\n"), "{text}");
    }
}
