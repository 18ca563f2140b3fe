//! Weir's decisions. Nothing here touches a database, a broker or a clock: time is always an argument.

pub mod access;
pub mod alert;
pub mod api;
pub mod cause;
pub mod condition;
pub mod cron;
pub mod feed;
pub mod graph;
pub mod ids;
pub mod job;
pub mod keys;
pub mod limits;
pub mod message;
pub mod occurrence;
pub mod project;
pub mod properties;
pub mod run;
pub mod schedule;
pub mod secret;
pub mod status;
