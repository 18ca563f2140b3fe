//! The two files that a job is given: its properties, and one for its outputs.
//!
//! A worker may be root while its jobs are not, so no file that a job could have replaced is opened through a link.

use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};

use nix::fcntl::OFlag;

use crate::account::Account;

/// Making and removing files costs as much as a short job does, so an attempt that leaves no trace on these hands them
/// to the next. They may hold passwords, and are removed when dropped.
pub struct JobFiles {
    pub properties: PathBuf,
    pub output: PathBuf,
    /// As they were made, once they have been.
    made: Option<[Identity; 2]>,
    owner: Option<u32>,
}

/// Inode, mode, owner and number of links.
type Identity = (u64, u32, u32, u64);

fn identity(file: &Metadata) -> Identity {
    (file.ino(), file.mode(), file.uid(), file.nlink())
}

/// Never waits, even for a pipe that a job has put in the file's place.
fn open(path: &Path, for_writing: bool) -> io::Result<(File, Metadata)> {
    let flags = (OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK).bits();
    let file = File::options().read(!for_writing).write(for_writing).custom_flags(flags).open(path)?;
    let metadata = file.metadata()?;
    Ok((file, metadata))
}

/// A new, empty file that only its owner can open.
pub fn create(path: &Path, account: Option<&Account>) -> io::Result<File> {
    let create = || File::options().write(true).create_new(true).mode(0o600).open(path);
    let file = create().or_else(|error| match error.kind() {
        io::ErrorKind::AlreadyExists => fs::remove_file(path).and_then(|()| create()),
        _ => Err(error),
    })?;
    account.map(|account| fchown(&file, Some(account.uid), Some(account.gid))).transpose()?;
    Ok(file)
}

impl JobFiles {
    /// Nothing is made yet.
    pub fn at(stem: &Path) -> Self {
        Self {
            properties: stem.with_extension("properties"),
            output: stem.with_extension("output"),
            made: None,
            owner: None,
        }
    }

    pub fn give(&mut self, properties: &str, account: Option<&Account>) -> io::Result<()> {
        let owner = account.map(|account| account.uid);
        let spare = self
            .made
            .filter(|_| self.owner == owner)
            .and_then(|[made, _]| open(&self.properties, true).ok().filter(|(_, metadata)| identity(metadata) == made));
        let (file, old_length) = match spare {
            Some((file, metadata)) => (file, metadata.len()),
            None => {
                (self.made, self.owner) = (Some(Default::default()), owner);
                let [file, output] = [create(&self.properties, account)?, create(&self.output, account)?];
                self.made = Some([identity(&file.metadata()?), identity(&output.metadata()?)]);
                (file, 0)
            }
        };
        file.write_all_at(properties.as_bytes(), 0)?;
        if old_length > properties.len() as u64 { file.set_len(properties.len() as u64) } else { Ok(()) }
    }

    /// What the job wrote. `None` if it did not touch the file, which can then serve again.
    pub fn outputs(&self, limit: u64) -> Result<Option<Vec<u8>>, String> {
        let cannot = |error: io::Error| format!("cannot read JOB_OUTPUT_PROP_FILE: {error}");
        let (file, metadata) = match open(&self.output, false) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Some(Vec::new())),
            other => other.map_err(cannot)?,
        };
        if metadata.len() == 0 && self.made.is_some_and(|[_, made]| made == identity(&metadata)) {
            return Ok(None);
        }
        if !metadata.is_file() || self.owner.is_some_and(|owner| owner != metadata.uid()) {
            return Err("JOB_OUTPUT_PROP_FILE is no longer a plain file of the job's account".into());
        }
        if metadata.len() > limit {
            return Err(format!(
                "its outputs are {} bytes, over the limit of {limit}; hand large data on in files",
                metadata.len()
            ));
        }
        let mut bytes = Vec::new();
        file.take(metadata.len()).read_to_end(&mut bytes).map_err(cannot)?;
        Ok(Some(bytes))
    }
}

impl Drop for JobFiles {
    fn drop(&mut self) {
        if self.made.is_some() {
            let _ = (fs::remove_file(&self.properties), fs::remove_file(&self.output));
        }
    }
}
