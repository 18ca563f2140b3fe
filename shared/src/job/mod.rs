//! Turns a job's properties into the commands that an attempt runs.

mod argv;
mod budget;
mod built_ins;
mod commands;
mod expansion;
mod explain;
mod expression;
mod listing;
mod masker;
mod numbers;
mod outputs;
mod prepare;
mod resolver;
mod secrets;
mod shell;
mod spec;
mod stand_ins;
#[cfg(test)]
pub(crate) mod testing;
mod text;
mod types;

pub use argv::split_command;
pub use explain::{Explained, Explanation, Setting};
pub use masker::Masker;
pub use numbers::memory_bytes;
pub use outputs::parse_outputs;
pub use prepare::{Host, Launch, prepare};
pub use resolver::Resolver;
pub(crate) use secrets::looks_secret;
pub use secrets::{MASK, Secrets, is_secret_key};
pub(crate) use secrets::{SHORTEST_MASKED, maskable_lines};
pub use spec::JobSpec;
pub(crate) use stand_ins::StandIns;
pub use types::{JobTypes, SHIPPED_TYPES, is_shipped_type};
