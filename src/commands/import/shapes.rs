//! Azkaban's answers, and what they become in Weir.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, bail, ensure};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Deserialize;
use weir_shared::access::{Permission, Permissions};
use weir_shared::keys;
use weir_shared::properties::Values;
use weir_shared::run::{Concurrency, FailureAction, Goal, RunOptions, SlaRule};
use weir_shared::schedule::{CatchUp, ScheduleDefinition};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Project {
    pub project_id: i64,
    pub project_name: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Flow {
    pub flow_id: String,
}

#[derive(Deserialize)]
pub struct Holder {
    pub username: String,
    permission: Vec<String>,
}

impl Holder {
    pub fn permissions(&self) -> Permissions {
        let known = self.permission.iter().filter_map(|name| name.parse().ok());
        known.filter(|permission| Permission::OF_PROJECTS.contains(permission)).collect::<Permissions>().reduced()
    }
}

/// An item of the list of all schedules.
#[derive(Deserialize)]
pub struct Listed {
    pub projectname: String,
    pub flowname: String,
    /// The first firing, in milliseconds.
    time: i64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Schedule {
    pub schedule_id: String,
    first_sched_time: String,
    next_exec_time: String,
    period: Option<String>,
    cron_expression: Option<String>,
    #[serde(default)]
    back_execute_once: bool,
    execution_options: Option<Options>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Options {
    concurrent_option: Option<String>,
    pipeline_level: Option<u8>,
    failure_action: Option<String>,
    failure_action_overridden: Option<bool>,
    failure_emails: Option<Vec<String>>,
    failure_emails_overridden: Option<bool>,
    success_emails: Option<Vec<String>>,
    success_emails_overridden: Option<bool>,
    notify_on_first_failure: Option<bool>,
    flow_parameters: Option<Values>,
    runtime_properties: Option<BTreeMap<String, Values>>,
    disabled_jobs: Option<Vec<Disabled>>,
}

/// Releases of Azkaban write it in these ways.
#[derive(Deserialize)]
#[serde(untagged)]
enum Disabled {
    Job(String),
    Node {
        #[serde(alias = "id")]
        name: String,
        children: Option<Vec<Disabled>>,
    },
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Slas {
    settings: Vec<Sla>,
    sla_emails: Vec<String>,
}

#[derive(Deserialize)]
struct Sla {
    id: Option<String>,
    rule: String,
    duration: String,
    actions: Vec<String>,
}

impl Disabled {
    fn nested_ids(self) -> Vec<String> {
        match self {
            Self::Job(name) | Self::Node { name, children: None } => vec![name],
            Self::Node { name, children: Some(children) } => {
                children.into_iter().flat_map(Self::nested_ids).map(|inner| format!("{name}:{inner}")).collect()
            }
        }
    }
}

impl From<Options> for RunOptions {
    fn from(options: Options) -> Self {
        let concurrency = match options.concurrent_option.as_deref() {
            None | Some("skip") => Concurrency::Skip,
            Some("pipeline") => Concurrency::Pipeline,
            // Azkaban never implemented `queue`, so that too has run alongside.
            Some(_) => Concurrency::Ignore,
        };
        let mut job_params = options.runtime_properties.unwrap_or_default();
        let mut params = job_params.remove("ROOT").unwrap_or_default();
        params.extend(options.flow_parameters.unwrap_or_default());
        let is_chosen = |action: &FailureAction| {
            options.failure_action_overridden == Some(true) || *action != FailureAction::default()
        };
        Self {
            params,
            job_params,
            concurrency,
            disabled: options.disabled_jobs.into_iter().flatten().flat_map(Disabled::nested_ids).collect(),
            on_failure: options.failure_action.as_deref().and_then(FailureAction::named).filter(is_chosen),
            pipeline_level: options.pipeline_level.filter(|_| concurrency == Concurrency::Pipeline),
            failure_emails: options.failure_emails.filter(|_| options.failure_emails_overridden == Some(true)),
            success_emails: options.success_emails.filter(|_| options.success_emails_overridden == Some(true)),
            notify_first_failure: options.notify_on_first_failure,
            ..Self::default()
        }
    }
}

impl Slas {
    fn rules(&self) -> Result<Vec<SlaRule>> {
        let rule = |sla: &Sla| {
            let has = |action: &str| sla.actions.iter().any(|given| given == action);
            keys::duration(&sla.duration).map_err(|cause| anyhow!("an SLA's duration {cause}"))?;
            Ok(SlaRule {
                job: sla.id.clone().filter(|job| !job.is_empty()),
                must: if sla.rule == "FINISH" { Goal::Finish } else { Goal::Succeed },
                within: Some(sla.duration.clone()),
                by: None,
                alert: has("EMAIL"),
                kill: has("KILL"),
                emails: self.sla_emails.clone(),
            })
        };
        self.settings.iter().map(rule).collect()
    }
}

/// From the form `2 day(s)`.
fn period(text: &str) -> Result<String> {
    let (count, unit) = text.trim_end_matches("(s)").split_once(' ').unwrap_or_default();
    let count: u32 = count.parse().with_context(|| format!("cannot read the period {text:?}"))?;
    Ok(match unit {
        "year" => format!("{count}y"),
        "month" => format!("{count}mo"),
        "week" | "day" | "hour" | "minute" | "second" => format!("{count}{}", &unit[..1]),
        _ => bail!("cannot read the period {text:?}"),
    })
}

impl Schedule {
    /// The API gives the first firing both as an instant and on the server's clock, which shows a wrong zone up.
    pub fn check_zone(&self, listed: &Listed, zone: &TimeZone) -> Result<()> {
        let ours = Timestamp::from_millisecond(listed.time)?
            .to_zoned_datetime(zone.clone())
            .strftime("%Y-%m-%d %H:%M:%S")
            .to_string();
        let (theirs, name) = (&self.first_sched_time, zone.iana_name().unwrap_or_default());
        ensure!(
            ours == *theirs || theirs == "-",
            "Azkaban's zone is not {name}: it shows {theirs} for what is {ours} there"
        );
        Ok(())
    }

    pub fn definition(self, slas: &Slas, zone: &TimeZone) -> Result<ScheduleDefinition> {
        // From the next firing and not the first, because Azkaban's months drift.
        let next = Some(self.next_exec_time.replace(' ', "T"));
        let when = match (self.cron_expression, self.period.filter(|period| period != "null")) {
            (Some(cron), _) => ScheduleDefinition { cron: Some(cron), ..Default::default() },
            (None, Some(every)) => {
                ScheduleDefinition { every: Some(period(&every)?), start: next, ..Default::default() }
            }
            (None, None) => ScheduleDefinition { at: next, ..Default::default() },
        };
        Ok(ScheduleDefinition {
            zone: zone.iana_name().map(Into::into),
            catch_up: if self.back_execute_once { CatchUp::Latest } else { CatchUp::None },
            options: RunOptions { slas: slas.rules()?, ..self.execution_options.unwrap_or_default().into() },
            ..when
        })
    }
}
