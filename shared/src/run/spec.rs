//! What is settled about a run when it is accepted.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Carried, Needs, Plan, RunOptions, Settings};
use crate::ids::{BackfillId, RunId, ScheduleId};
use crate::limits::Limits;
use crate::properties::{Properties, Values};

/// What all runs of one installation share.
#[derive(Clone, Debug, Default)]
pub struct Site {
    /// Every job sees these, beneath all of its project's properties.
    pub properties: Arc<Properties>,
    /// The address that people open, for the `azkaban.link.*` properties.
    pub url: Option<String>,
    pub limits: Limits,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct VersionFacts {
    pub project_id: i32,
    pub project: Arc<str>,
    pub version: i32,
    pub uploaded_by: String,
    pub uploaded_at: Timestamp,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Source {
    #[default]
    Adhoc,
    Schedule,
    Retry,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunSpec {
    pub uuid: Uuid,
    pub version: VersionFacts,
    pub options: RunOptions,
    pub settings: Settings,
    pub needs: Needs,
    pub submitted_by: Arc<str>,
    pub source: Source,
    /// The logical time.
    pub time: Timestamp,
    /// An IANA name.
    pub zone: Arc<str>,
    pub schedule: Option<ScheduleId>,
    pub backfill: Option<BackfillId>,
    /// It makes up for the past, and so never makes another start skip.
    pub is_backlog: bool,
    /// Each rule that has been reported, by its position, with the attempt that missed it.
    pub slas_missed: BTreeSet<(usize, u32)>,
    pub rerun_of: Option<RunId>,
    /// How many automatic retries of the flow led to this run.
    pub retries_before: u32,
    pub carried: Vec<Carried>,
    /// Properties set on jobs while the run was live, by nested id.
    pub edits: BTreeMap<String, Values>,
    /// Set, with the reason, once the worker that held its directory is lost.
    pub abandoned: Option<String>,
}

impl RunSpec {
    /// A first run. `now` also gives the run's zone.
    pub fn new(
        plan: &Arc<Plan>,
        version: VersionFacts,
        mut options: RunOptions,
        site: &Arc<Site>,
        submitted_by: &str,
        now: &ZonedDateTime,
        uuid: Uuid,
    ) -> Result<Self, String> {
        options.adopt_defaults(plan);
        let time = options.time.unwrap_or(now.timestamp());
        let spec = Self {
            uuid,
            needs: Needs::default(),
            abandoned: None,
            version,
            settings: Settings::read(plan, &options, site, &time.to_zoned_datetime(now.time_zone().clone()))?,
            options,
            submitted_by: submitted_by.into(),
            source: Source::Adhoc,
            time,
            zone: now.time_zone().iana_name().unwrap_or("UTC").into(),
            schedule: None,
            backfill: None,
            is_backlog: false,
            slas_missed: BTreeSet::new(),
            rerun_of: None,
            retries_before: 0,
            carried: Vec::new(),
            edits: BTreeMap::new(),
        };
        spec.with_needs(plan, site)
    }

    /// Settles a rerun anew, since its version of the project or its parameters may differ from the first run's.
    pub fn on_version(mut self, plan: &Arc<Plan>, version: VersionFacts, site: &Arc<Site>) -> Result<Self, String> {
        if let Some(only) = &self.options.only {
            plan.require(only)?;
        }
        self.options.adopt_defaults(plan);
        self.settings = Settings::read(plan, &self.options, site, &self.logical_time())?;
        self.version = version;
        self.with_needs(plan, site)
    }

    /// Whether any property tells the flow's jobs which date the run is for.
    pub fn mentions_logical_time(&self, plan: &Plan, site: &Site) -> bool {
        let own = plan.nodes().map(|node| plan.definition(node));
        let layers = own.flat_map(|node| plan.project().shared_properties(node).into_iter().chain([&node.properties]));
        let written = layers
            .chain([&plan.flow().config, &*site.properties])
            .flat_map(Properties::iter)
            .map(|property| &*property.value);
        let given =
            std::iter::once(&self.options.params).chain(self.options.job_params.values()).flat_map(Values::values);
        written.chain(given.map(String::as_str)).any(super::dates::uses_logical_time)
    }

    pub fn logical_time(&self) -> ZonedDateTime {
        self.time.to_zoned_datetime(TimeZone::get(&self.zone).unwrap_or(TimeZone::UTC))
    }
}
