//! What a worker and its guardian say over their socket: frames of a length and a message.

use std::path::PathBuf;
use std::time::Duration;

use bytes::{Buf, Bytes, BytesMut};
use nix::time::{ClockId, clock_gettime};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use weir_shared::message;

use super::GuardianMark;
use crate::account::Account;

/// The clock of leases. It is the same in every process, and counts the time that a machine spends suspended.
pub fn uptime() -> Duration {
    clock_gettime(ClockId::CLOCK_BOOTTIME).expect("Linux has had this clock since 2.6.39").into()
}

/// One attempt, within the group of attempts that share a directory. The numbers only rise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct JobKey {
    pub directory: u32,
    pub attempt: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Target {
    Job(JobKey),
    Directory(u32),
    /// Every attempt up to this number, and whatever has lost its marks.
    UpTo(u32),
}

impl Target {
    pub fn covers(self, job: JobKey) -> bool {
        match self {
            Self::Job(target) => target == job,
            Self::Directory(directory) => directory == job.directory,
            Self::UpTo(last) => job.attempt <= last,
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Setup {
    pub mark: GuardianMark,
    /// A file to hold locked for as long as any job may be alive.
    pub lock: Option<PathBuf>,
    pub account: Option<Account>,
    /// A group through which several accounts share a run's directory.
    pub shared_group: Option<u32>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Spawn {
    pub job: JobKey,
    pub argv: Vec<String>,
    pub env: Vec<(String, String)>,
    pub directory: PathBuf,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    Setup(Setup),
    Spawn(Spawn),
    /// SIGTERM now, SIGKILL after `grace`, and [`Reply::Stopped`] once nothing is left.
    Stop {
        id: u64,
        target: Target,
        grace: Duration,
    },
    Lease {
        until: Duration,
        grace: Duration,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    Ready,
    Output(JobKey, Bytes),
    /// `left_nothing` is false wherever that is not certain.
    Exited {
        job: JobKey,
        exit: Exit,
        left_nothing: bool,
    },
    Stopped {
        id: u64,
    },
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Exit {
    Code(i32),
    Signal(i32),
    NotStarted(String),
    LeaseEnded,
}

pub fn push_frame(message: &impl Serialize, buffer: &mut Vec<u8>) {
    let start = buffer.len();
    buffer.extend([0; 4]);
    *buffer = message::encode(message, std::mem::take(buffer));
    let length = (buffer.len() - start - 4) as u32;
    buffer[start..start + 4].copy_from_slice(&length.to_le_bytes());
}

/// The first message in `buffer`, once all of it is there.
pub fn pop_frame<T: DeserializeOwned>(buffer: &mut BytesMut) -> std::io::Result<Option<T>> {
    let Some((length, rest)) = buffer.split_first_chunk::<4>() else { return Ok(None) };
    let length = u32::from_le_bytes(*length) as usize;
    let Some(body) = rest.get(..length) else { return Ok(None) };
    let message = message::decode(body).map_err(std::io::Error::other)?;
    buffer.advance(4 + length);
    Ok(Some(message))
}
