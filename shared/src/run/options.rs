//! What may be chosen when a run is started, and the settings that follow from it and from the flow.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp, ZonedDateTime};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::mail::check_addresses;
use super::{Plan, Site, SlaRule};
use crate::ids::{NodeId, WorkerId};
use crate::job::{Resolver, is_secret_key, looks_secret};
use crate::properties::{Origin, Properties, Property, Values};
use crate::{keys, secret};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RunOptions {
    /// Flow parameters. They do not override what a job sets itself.
    #[schema(value_type = BTreeMap<String, String>)]
    pub params: Values,
    /// Properties for single jobs or embedded flows, by nested id. They override what the job sets.
    #[schema(value_type = BTreeMap<String, BTreeMap<String, String>>)]
    pub job_params: BTreeMap<String, Values>,
    /// Nested ids of jobs or embedded flows to skip.
    pub disabled: Vec<String>,
    /// Skip everything but this job or embedded flow.
    pub only: Option<String>,
    /// With `only`: also run what it depends on.
    pub with_ancestors: bool,
    /// The default is the flow's `failure.action`, else `finish-current`.
    pub on_failure: Option<FailureAction>,
    pub concurrency: Concurrency,
    /// With `pipeline` concurrency: 1, 2 or 3.
    pub pipeline_level: Option<u8>,
    /// Who is mailed if it fails, in place of the project's list.
    pub failure_emails: Option<Vec<String>>,
    /// Who is mailed if it succeeds, in place of the project's list.
    pub success_emails: Option<Vec<String>>,
    /// Whether mail also goes at the first failure, before the run ends. The default is true.
    pub notify_first_failure: Option<bool>,
    pub slas: Vec<SlaRule>,
    /// The logical time. The default is the moment of submission.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub time: Option<Timestamp>,
    /// The keys of the parameters that were given by someone without `WRITE`. The server fills it in. They go with the
    /// options to every later version, where they must not reach a secret.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub unvouched: BTreeSet<String>,
}

/// What a failure that no condition handles does to the rest of the run.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::EnumString, strum::VariantNames,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum FailureAction {
    #[default]
    FinishCurrent,
    FinishPossible,
    CancelImmediately,
}

/// What to do when the flow already has an unfinished run.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::EnumString, strum::VariantNames,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Concurrency {
    #[default]
    Skip,
    Ignore,
    Queue,
    Pipeline,
}

/// Fixed when a run is accepted, and stored with it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub on_failure: FailureAction,
    pub max_jobs: u32,
    /// Higher goes first.
    pub priority: i64,
    pub pinned_to: Option<WorkerId>,
    pub moves_on_worker_loss: bool,
    pub max_duration: Option<SignedDuration>,
    pub retry: FlowRetry,
}

/// When a failed run is followed by a new one without anyone asking.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FlowRetry {
    pub on_failure: bool,
    pub on_worker_loss: bool,
    pub max: u32,
    pub keeps_successes: bool,
}

pub(super) const MASK: &str = "***";
pub const PRIORITY_PARAM: &str = "flowPriority";
pub const WORKER_PARAM: &str = "useExecutor";
pub const FAILURE_ACTION: &str = "failure.action";
/// As in Azkaban, these do nothing in a project's own properties. A project that has them there is not run twice.
pub const PARAMETER_ONLY: [&str; 6] = [
    PRIORITY_PARAM,
    WORKER_PARAM,
    "flow.retry.statuses",
    "flow.max.retries",
    "flow.retry.strategy",
    "allow.restart.on.execution.stopped",
];

impl RunOptions {
    /// Refuses what cannot be meant, and returns warnings about the rest.
    pub fn check(&self, plan: &Plan) -> Result<Vec<String>, String> {
        for job in self.job_params.keys().chain(&self.only) {
            plan.require(job)?;
        }
        std::iter::once(&self.params).chain(self.job_params.values()).try_for_each(check_given)?;
        self.failure_emails.iter().chain(&self.success_emails).try_for_each(|list| check_addresses(list))?;
        SlaRule::check_all(&self.slas, plan)?;
        if self.with_ancestors && self.only.is_none() {
            return Err("`with_ancestors` needs `only` to name a job".into());
        }
        match (self.concurrency, self.pipeline_level) {
            (Concurrency::Pipeline, Some(1..=3)) => {}
            (Concurrency::Pipeline, _) => return Err("pipeline concurrency needs a pipeline level of 1, 2 or 3".into()),
            (_, Some(_)) => return Err("a pipeline level needs pipeline concurrency".into()),
            (_, None) => {}
        }
        // A stored list of disabled jobs outlives the jobs, so an unknown name is no reason to refuse.
        let unknown = self.disabled.iter().filter_map(|job| plan.require(job).err());
        Ok(unknown.map(|cause| format!("nothing was disabled: {cause}")).collect())
    }

    /// For a run that no schedule makes.
    pub fn check_no_deadline(&self) -> Result<(), String> {
        if self.slas.iter().any(|rule| rule.by.is_some()) {
            return Err("an SLA rule with `by` is for a schedule; use `within` here".into());
        }
        Ok(())
    }

    /// Hides the values that look like passwords, for showing.
    pub fn mask(&mut self) {
        let values = std::iter::once(&mut self.params).chain(self.job_params.values_mut()).flatten();
        values.for_each(|(key, value)| *value = shown(key, value).into());
    }

    /// Gives values that came back masked the ones that they stood for.
    pub fn unmask(&mut self, stored: &Self) {
        let for_jobs =
            self.job_params.iter_mut().filter_map(|(job, values)| Some((values, stored.job_params.get(job)?)));
        for (values, stored) in std::iter::once((&mut self.params, &stored.params)).chain(for_jobs) {
            for (key, value) in values.iter_mut().filter(|(_, value)| *value == MASK) {
                stored.get(key).into_iter().for_each(|stored| value.clone_from(stored));
            }
        }
    }

    /// Makes the flow's default parameters part of these, so that a rerun on another version keeps them.
    pub(super) fn adopt_defaults(&mut self, plan: &Plan) {
        for (key, value) in &plan.flow().default_params {
            self.params.entry(key.clone()).or_insert_with(|| value.clone());
        }
    }

    pub(super) fn parameters(&self) -> impl Iterator<Item = Property> {
        as_properties(&self.params, Origin::Parameter)
    }

    /// For each node of `plan`, whether it is to be skipped.
    pub fn disabled_nodes(&self, plan: &Plan) -> Vec<bool> {
        let only = self.only.as_deref().and_then(|job| plan.find(job));
        let mut disabled = vec![only.is_some(); plan.size()];
        if let Some(only) = only {
            let path: Vec<NodeId> = std::iter::once(only).chain(plan.containers(only)).collect();
            let mut whole = vec![only];
            if self.with_ancestors {
                whole.extend(path.iter().flat_map(|&node| plan.parents(node)));
            }
            while let Some(node) = whole.pop() {
                if std::mem::take(&mut disabled[node.index()]) {
                    plan.inside(node).for_each(|inner| disabled[inner.index()] = false);
                    whole.extend(plan.parents(node).iter().filter(|_| self.with_ancestors));
                }
            }
            path.iter().for_each(|node| disabled[node.index()] = false);
        }
        self.disabled.iter().filter_map(|job| plan.find(job)).for_each(|node| disabled[node.index()] = true);
        disabled
    }
}

/// A value as people may see it. One that only refers to another gives nothing away.
pub(crate) fn shown<'a>(key: &str, value: &'a str) -> &'a str {
    let is_reference =
        value.strip_prefix("${").is_some_and(|rest| rest.find('}').is_some_and(|end| end + 1 == rest.len()));
    if !is_reference && (is_secret_key(key) || looks_secret(value)) { MASK } else { value }
}

/// For parameters and for edits of a live run, which no version records: a version's files tell whether it uses secrets.
pub(super) fn check_given(values: &Values) -> Result<(), String> {
    match values.iter().find(|(_, value)| value.contains(secret::REFERENCE_START)) {
        Some((key, _)) => Err(format!("`{key}` refers to a secret, and only the project's own files may")),
        None => check_values(values),
    }
}

pub(super) fn check_values(values: &Values) -> Result<(), String> {
    values.iter().try_for_each(|(key, value)| match () {
        () if key.is_empty() => Err("a property's name cannot be empty".into()),
        () if key.contains('\0') || value.contains('\0') => Err(format!("{key:?} holds a NUL character")),
        () => keys::check_weir_key(key, value),
    })
}

/// Resolves and parses one property. An empty value counts as unset.
pub(super) fn read<T>(
    resolver: &mut Resolver<'_>,
    key: &str,
    parse: impl Fn(&str) -> Result<T, String>,
) -> Result<Option<T>, String> {
    let value = resolver.get(key)?.filter(|value| !value.trim().is_empty());
    value.map(|value| parse(&value).map_err(|cause| format!("`{key}` {cause}"))).transpose()
}

impl Settings {
    pub(super) fn read(plan: &Plan, options: &RunOptions, site: &Site, time: &ZonedDateTime) -> Result<Self, String> {
        let properties = flow_properties(plan, options, site);
        let flow = &mut Resolver::new(&properties, time, &site.limits);
        let server = &mut Resolver::new(&site.properties, time, &site.limits);
        let max_minutes = read(server, "azkaban.server.flow.max.running.minutes", keys::integer)?.unwrap_or(14_400);
        let retry_limit = read(server, "azkaban.flow.retry.limit", number_within(0, u32::MAX))?.unwrap_or(2);
        Ok(Self {
            on_failure: match options.on_failure {
                Some(action) => action,
                None => {
                    read(flow, FAILURE_ACTION, |word| Ok(FailureAction::named(word)))?.flatten().unwrap_or_default()
                }
            },
            max_jobs: read(flow, "flow.num.job.threads", number_within(1, u32::MAX))?.unwrap_or(10),
            priority: read(flow, PRIORITY_PARAM, keys::integer)?.unwrap_or(5),
            pinned_to: read(flow, WORKER_PARAM, number_within(1, i32::MAX as u32))?.map(|id| WorkerId(id as i32)),
            moves_on_worker_loss: read(flow, keys::ON_WORKER_LOSS, keys::moves_on_loss)?.unwrap_or(false),
            max_duration: (max_minutes > 0).then(|| SignedDuration::from_secs(max_minutes.saturating_mul(60))),
            retry: FlowRetry::read(flow, retry_limit)?,
        })
    }
}

impl FlowRetry {
    fn read(flow: &mut Resolver<'_>, limit: u32) -> Result<Self, String> {
        let statuses = |list: &str| -> Result<Vec<bool>, String> {
            let words = list.split(',').filter(|word| !word.trim().is_empty());
            words.map(|word| keys::choice(word, "EXECUTION_STOPPED", "FAILED")).collect()
        };
        let is_failed = read(flow, "flow.retry.statuses", statuses)?.unwrap_or_default();
        let older_spelling = read(flow, "allow.restart.on.execution.stopped", |value| Ok(keys::boolean(value)))?;
        let strategy = |word: &str| keys::choice(word, "retryAsNew", "disableSucceededNodes");
        Ok(Self {
            on_failure: is_failed.contains(&true),
            // A run that loses its worker ends FAILED here, so either status covers it.
            on_worker_loss: !is_failed.is_empty() || older_spelling == Some(true),
            max: read(flow, "flow.max.retries", number_within(0, limit))?.unwrap_or(limit.min(1)),
            keeps_successes: read(flow, "flow.retry.strategy", strategy)?.unwrap_or(false),
        })
    }
}

pub(super) fn flow_properties(plan: &Plan, options: &RunOptions, site: &Site) -> Properties {
    let mut layers = Vec::new();
    // A Flow 1.0 flow has no file of its own: its end job speaks for it.
    for end in plan.ends(None).map(|end| plan.definition(end)).filter(|end| end.location.file.ends_with(".job")) {
        layers.extend(plan.project().shared_properties(end));
        layers.push(&end.properties);
    }
    layers.push(&plan.flow().config);
    let own =
        layers.into_iter().flat_map(Properties::iter).filter(|property| !PARAMETER_ONLY.contains(&&*property.key));
    site.properties.iter().chain(own).cloned().chain(options.parameters()).collect()
}

pub(super) fn as_properties(values: &Values, origin: Origin) -> impl Iterator<Item = Property> {
    values.iter().map(move |(key, value)| Property::new(key.as_str(), value.as_str(), origin.clone()))
}

fn number_within(least: u32, most: u32) -> impl Fn(&str) -> Result<u32, String> {
    move |value| match keys::integer(value)? {
        number if number < least.into() => Err(format!("must be at least {least}, not {number}")),
        number if number > most.into() => Err(format!("must be at most {most}, not {number}")),
        number => Ok(number as u32),
    }
}

impl FailureAction {
    /// By any of its names: in Azkaban's flow files, in Azkaban's API, or in Weir's.
    pub fn named(word: &str) -> Option<Self> {
        match word.trim().replace(['_', '-'], "").to_ascii_lowercase().as_str() {
            "finishcurrentlyrunning" | "finishcurrent" => Some(Self::FinishCurrent),
            "finishallpossible" | "finishpossible" => Some(Self::FinishPossible),
            "cancelall" | "cancelimmediately" => Some(Self::CancelImmediately),
            _ => None,
        }
    }
}
