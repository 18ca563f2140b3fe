//! The guardian: a small process that starts every command, and so can find and stop all that they leave behind.
//!
//! It is the subreaper of its descendants, so even one that calls `setsid` stays in its tree. It stops them when
//! asked, when the lease ends, and when its worker dies. Being small, it also spawns at a speed that does not depend
//! on the size of the worker.

mod client;
mod marks;
mod processes;
mod protocol;
mod serve;
mod spawn;
mod stops;

pub(crate) use client::{Guardian, Heard};
pub(crate) use marks::{GuardianMark, kill_marked};
pub(crate) use protocol::{Exit, JobKey, Setup, Spawn, Target, uptime};
pub use serve::serve;

/// The hidden subcommand of `weir` that calls [`serve`].
pub const SUBCOMMAND: &str = "guardian";
