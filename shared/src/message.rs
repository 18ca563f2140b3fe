//! What schedulers and workers say to each other.
//!
//! Any message may be lost, repeated or delayed. Each side therefore repeats itself until it is answered, and every
//! message is safe to receive twice.

use std::time::Duration;

use bytes::Bytes;
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use uuid::Uuid;

use crate::ids::{AttemptId, Ticket, WorkerId};
use crate::job::JobSpec;
use crate::limits::Limits;
use crate::run::{Labels, Outcome};
use crate::secret::SecretValues;

/// Rises with any change to the types below.
pub const PROTOCOL: u8 = 1;
pub const HEARTBEAT_EVERY: Duration = Duration::from_secs(2);
/// A job whose spec is larger than this travels by reference.
pub const LARGEST_INLINE_JOB: usize = 1 << 20;
/// Past this size a batch is split. RabbitMQ refuses messages over 16 MiB.
pub const BATCH_BYTES: usize = 2 << 20;
/// Blobs are stored and sent in pieces of this size.
pub const PIECE_BYTES: usize = 512 << 10;
/// How much of a log's end travels with the result.
pub const LOG_TAIL_BYTES: usize = 4 << 10;

/// One start of one worker, and the address of its messages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SessionId(pub Uuid);

/// The name of a run's directory on its worker. A rerun takes over the directory of the run that it continues.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct DirectoryName(pub String);

/// Stored content, named by its SHA-256.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Blob {
    pub hash: [u8; 32],
    pub length: u64,
}

impl Blob {
    pub fn pieces(&self) -> u32 {
        self.length.div_ceil(PIECE_BYTES as u64) as u32
    }
}

impl std::fmt::Display for Blob {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}-{}", hex::encode(self.hash), self.length)
    }
}

impl std::str::FromStr for Blob {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let (hash, length) = text.split_once('-').ok_or(())?;
        Ok(Self { hash: hex::FromHex::from_hex(hash).map_err(drop)?, length: length.parse().map_err(drop)? })
    }
}

/// Names content as it passes by.
#[derive(Default)]
pub struct BlobHasher {
    hasher: Sha256,
    length: u64,
}

impl BlobHasher {
    pub fn update(&mut self, bytes: &[u8]) {
        self.hasher.update(bytes);
        self.length += bytes.len() as u64;
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    pub fn finish(self) -> Blob {
        Blob { hash: self.hasher.finalize().into(), length: self.length }
    }
}

impl std::io::Write for BlobHasher {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// From a worker to the leader.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    /// By the worker's clock, like the times below, so that the leader can move them onto its own.
    pub sent_at: Timestamp,
    pub heartbeat: Option<Heartbeat>,
    pub started: Vec<(Ticket, Timestamp)>,
    pub finished: Vec<Finished>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Heartbeat {
    /// Names the worker's folder, and so outlives restarts.
    pub folder: Uuid,
    /// How many times a worker has started on that folder.
    pub starts: i64,
    pub name: String,
    pub slots: u32,
    pub labels: Labels,
    pub intake: Intake,
    pub machine: Machine,
    /// The worker's uptime when it sent this. The lease counts from here.
    pub uptime: Duration,
    /// Attempts that it is running, or whose results are not acknowledged.
    pub holding: Vec<Ticket>,
    /// Directories that it has not been told to release.
    pub directories: Vec<DirectoryName>,
    /// Directories that it has lately removed before their time, or found missing.
    pub gone: Vec<DirectoryName>,
}

/// How a worker's machine is doing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Machine {
    /// In bytes.
    pub free_memory: u64,
    /// The load average of the last minute, divided by the number of cores.
    pub load: f32,
    /// In bytes, where the worker's folder is.
    pub free_disk: u64,
    /// The worker takes no jobs until there is more room.
    pub is_disk_full: bool,
}

/// Which work a worker takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Intake {
    #[default]
    Open,
    /// Only the remaining jobs of runs whose files it holds.
    OwnRuns,
    Closed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finished {
    pub ticket: Ticket,
    /// `None` if nothing of it ran.
    pub started_at: Option<Timestamp>,
    pub ended_at: Timestamp,
    pub outcome: Outcome,
    pub log: LogEnd,
}

/// The end of a log, which may arrive before the rest.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LogEnd {
    pub length: u64,
    pub tail: Bytes,
}

impl LogEnd {
    pub fn tail_offset(&self) -> u64 {
        self.length.saturating_sub(self.tail.len() as u64)
    }
}

/// From the leader to a worker.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[expect(clippy::large_enum_variant, reason = "nearly all are orders")]
pub enum Notice {
    Orders(Orders),
    /// A new leader wants a heartbeat now.
    RollCall,
    /// This worker must not carry on.
    Refused(String),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Orders {
    /// Every lower ticket has been received or given up, so the worker may forget those and must not start them.
    pub floor: Ticket,
    pub lease: Option<Lease>,
    /// Results that are now stored.
    pub stored: Vec<Ticket>,
    pub kill: Vec<Ticket>,
    pub assign: Vec<Assignment>,
    pub release: Vec<Release>,
    /// Kept directories that a rerun is waiting to use.
    pub reserve: Vec<DirectoryName>,
}

impl Orders {
    /// As messages of a size that the broker takes. There is always at least one.
    pub fn split(mut self) -> impl Iterator<Item = Self> {
        let floor = self.floor;
        let assignments = batches(std::mem::take(&mut self.assign)).into_iter();
        assignments.map(move |assign| Self { floor, assign, ..std::mem::take(&mut self) })
    }
}

/// The answer to a heartbeat.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lease {
    pub worker: WorkerId,
    /// The worker's uptime at which its jobs must be stopped, unless a later lease has come.
    pub until: Duration,
    pub terms: Terms,
    /// The worker asked to wind down, and nothing is left for it to do.
    pub may_stop: bool,
}

/// Settings of the fleet that every worker follows.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    pub limits: Limits,
    /// Between SIGTERM and SIGKILL.
    pub kill_grace: Duration,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Assignment {
    pub ticket: Ticket,
    pub id: AttemptId,
    pub archive: Blob,
    pub directory: DirectoryName,
    /// Earlier jobs have worked in the directory, so a fresh copy of the project will not do.
    pub needs_earlier_files: bool,
    /// The accounts that the project may name in `user.to.proxy`.
    pub proxy_users: Vec<String>,
    pub job: JobPayload,
    /// Those that the job names. They are kept out of its spec, which may be stored.
    pub secrets: SecretValues,
}

/// An encoded [`JobSpec`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum JobPayload {
    Inline(Bytes),
    Stored(Blob),
}

pub fn encode_job(spec: &JobSpec) -> Bytes {
    encode(spec, Vec::with_capacity(2048)).into()
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Release {
    pub directory: DirectoryName,
    /// How long to keep it for a rerun. `None` removes it now.
    pub keep_for: Option<Duration>,
}

/// From a worker, on the lane for bulk data. It is repeated until a [`BulkReply`] with its id comes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BulkRequest {
    pub id: u64,
    pub ask: BulkAsk,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum BulkAsk {
    StoreLog(LogChunk),
    Fetch { hash: [u8; 32], piece: u32 },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LogChunk {
    pub attempt: AttemptId,
    pub offset: u64,
    pub data: Bytes,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum BulkReply {
    /// With the piece that was asked for, if it exists.
    Done { id: u64, data: Option<Bytes> },
    /// A leader has begun to listen, so whatever is unanswered should be sent now.
    Repeat,
}

/// Appends `message` to `buffer`.
pub fn encode<T: Serialize>(message: &T, buffer: Vec<u8>) -> Vec<u8> {
    postcard::to_extend(message, buffer).expect("messages are plain data, and a Vec has no size limit")
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    postcard::from_bytes(bytes).map_err(|error| format!("a malformed message: {error}"))
}

/// Splits `items` into batches that each stay near [`BATCH_BYTES`]. There is always at least one.
pub fn batches<T: Serialize>(items: impl IntoIterator<Item = T>) -> Vec<Vec<T>> {
    let (mut full, mut batch, mut bytes) = (Vec::new(), Vec::new(), 0);
    for item in items {
        if bytes > BATCH_BYTES {
            full.push(std::mem::take(&mut batch));
            bytes = 0;
        }
        bytes += postcard::serialize_with_flavor(&item, postcard::ser_flavors::Size::default()).unwrap_or(0);
        batch.push(item);
    }
    full.push(batch);
    full
}
