//! A file for each subcommand.

pub mod backfill;
pub mod cron;
pub mod deliveries;
pub mod events;
pub mod flow;
mod follow;
pub mod graph;
pub mod login;
pub mod logs;
pub mod project;
pub mod rerun;
pub mod run;
pub mod schedule;
pub mod scheduler;
pub mod solo;
pub mod start;
pub mod status;
pub mod steer;
pub mod upload;
pub mod validate;
pub mod webhook;
pub mod why;
pub mod worker;
