//! The sizes past which Weir refuses, so that one project or job cannot exhaust a server.

use serde::{Deserialize, Serialize};

const MIB: u64 = 1 << 20;
const GIB: u64 = 1 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Limits {
    /// A project's zip.
    pub archive_bytes: u64,
    /// All of a project's files, unpacked.
    pub unpacked_bytes: u64,
    /// The files, folders and links of a project.
    pub entries: u64,
    /// The jobs of one flow, counting each use of an embedded flow.
    pub jobs: u64,
    /// How deep flows may be embedded in each other.
    pub nesting: u32,
    /// A resolved value, or all of a job's outputs.
    pub value_bytes: u64,
    /// What is kept of one attempt's log.
    pub log_bytes: u64,
    /// The largest `Xms` that a job may ask for.
    pub max_xms_bytes: u64,
    /// The largest `Xmx` that a job may ask for.
    pub max_xmx_bytes: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            archive_bytes: GIB,
            unpacked_bytes: 4 * GIB,
            entries: 200_000,
            jobs: 200_000,
            nesting: 32,
            value_bytes: MIB,
            log_bytes: 64 * MIB,
            max_xms_bytes: GIB,
            max_xmx_bytes: 2 * GIB,
        }
    }
}
