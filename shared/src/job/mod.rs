//! Turns a job's properties into the commands that an attempt runs.

mod spec;

pub use spec::JobSpec;
