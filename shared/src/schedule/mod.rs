//! When flows run by themselves: schedules, what to do about firings that are overdue, and backfills.

mod api;
mod catch_up;
#[cfg(test)]
mod tests;
mod timing;
mod turn;
mod words;

pub use api::{
    BackfillDate, BackfillRequest, BackfillStatus, BackfillView, CatchUp, FlowLock, ScheduleDefinition, ScheduleView,
    Selection,
};
pub use catch_up::{Due, Overdue, overdue};
pub use timing::{Timing, moment};
pub use turn::Occupancy;
pub use words::cron_in_words;
