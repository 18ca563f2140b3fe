//! Schedules and backfills as the REST API has them.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::ids::{BackfillId, RunId, ScheduleId};
use crate::occurrence::Firing;
use crate::run::RunOptions;
use crate::status::Status;

/// Exactly one of `cron`, `every` and `at` says when. A time is RFC 3339, or a date or date and time in the zone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ScheduleDefinition {
    /// Quartz's six or seven fields, crontab's five, or a form such as `@daily`.
    pub cron: Option<String>,
    /// A period such as `90m`, `1d` or `1mo`, counted from `start`.
    pub every: Option<String>,
    /// One time only.
    pub at: Option<String>,
    /// The default is the site's.
    pub zone: Option<String>,
    /// Nothing fires before this. The default is now.
    pub start: Option<String>,
    /// Nothing fires after this. A date alone includes that day.
    pub end: Option<String>,
    pub catch_up: CatchUp,
    /// For each of its runs.
    pub options: RunOptions,
}

/// Which of the firings that fell due while no scheduler was running still make a run.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    ToSchema,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum CatchUp {
    #[default]
    Latest,
    /// The last 100, one after another.
    All,
    None,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ScheduleView {
    pub id: ScheduleId,
    pub project_id: i32,
    pub project: String,
    pub flow: String,
    /// With its zone and start filled in. Parameters whose keys look like a password's are masked.
    pub definition: ScheduleDefinition,
    pub owner: String,
    /// It comes from the flow's own `trigger`, so only an upload changes it.
    pub is_from_trigger: bool,
    pub is_paused: bool,
    pub is_locked: bool,
    /// The project's live version has no such flow.
    pub is_orphaned: bool,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub next_due: Option<Timestamp>,
    pub last_firing: Option<Firing>,
    /// Only in the answer that creates or replaces it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

/// Exactly one of these.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Selection {
    pub ids: Vec<ScheduleId>,
    pub project: Option<String>,
    pub all: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct FlowLock {
    /// Shown to whoever tries to start the flow.
    pub message: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct BackfillRequest {
    /// Both ends are included. Each is RFC 3339, or a date or date and time in the zone.
    pub from: String,
    pub to: String,
    /// Which times in the range get a run. The default is the start of each day.
    pub cron: Option<String>,
    /// In place of `cron`: the times, zone and options of this schedule. Parameters and mail options given here replace its own.
    pub schedule: Option<ScheduleId>,
    /// The default is the site's.
    pub zone: Option<String>,
    /// How many dates run at once. The default is 1.
    pub parallel: Option<u32>,
    /// For each run. The priority is 1 unless the parameter `flowPriority` says otherwise.
    #[serde(default)]
    pub options: RunOptions,
    /// Only list the dates.
    #[serde(default)]
    pub preview: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct BackfillView {
    /// Absent in a preview.
    pub id: Option<BackfillId>,
    pub project: String,
    pub flow: String,
    pub status: BackfillStatus,
    pub zone: String,
    pub parallel: u32,
    /// Why its next date cannot be started.
    pub obstacle: Option<String>,
    /// How many dates are in each status. One that waits for its run is `READY`.
    #[schema(value_type = BTreeMap<String, u32>)]
    pub date_counts: BTreeMap<Status, u32>,
    /// Left out of lists.
    pub dates: Vec<BackfillDate>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum BackfillStatus {
    Preview,
    Running,
    /// It starts no more dates, and some of its runs have yet to end.
    Cancelling,
    Succeeded,
    Failed,
    Cancelled,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct BackfillDate {
    #[schema(value_type = String, format = DateTime)]
    pub time: Timestamp,
    pub status: Status,
    /// Its latest run.
    pub run: Option<RunId>,
}

impl BackfillStatus {
    pub fn of(date_counts: &BTreeMap<Status, u32>, is_cancelled: bool) -> Self {
        let is_unfinished = date_counts.keys().any(|status| !status.is_finished());
        match () {
            () if is_unfinished && is_cancelled => Self::Cancelling,
            () if is_unfinished => Self::Running,
            () if date_counts.keys().all(|status| status.is_success()) => Self::Succeeded,
            () if is_cancelled => Self::Cancelled,
            () => Self::Failed,
        }
    }

    pub fn is_under_way(self) -> bool {
        matches!(self, Self::Running | Self::Cancelling)
    }
}
