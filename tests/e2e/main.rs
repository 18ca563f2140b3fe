//! Tests of the real binary, against real processes, Postgres and RabbitMQ. `scripts/test` starts the services.
//!
//! They are one test binary, because each takes a while to link.

mod accounts;
mod ajax_access;
mod ajax_clients;
mod ajax_safety;
mod ajax_shapes;
mod alerts;
mod api;
mod backfills;
mod bad_input;
mod control;
mod events;
mod example;
mod faults;
mod fleet;
mod fuzz;
mod harness;
mod import;
mod job_types;
mod limits;
mod local;
mod overlap;
mod pages;
mod placement;
mod pools;
mod previews;
mod processes;
mod projects;
mod recorded;
mod rerun;
mod routes;
mod schedule_alerts;
mod schedules;
mod secrets;
mod settings;
mod soak;
mod solo;
mod spares;
mod users;
