//! Rules on how long a run or a job may take. Their timers follow from stored start times, so they outlive a leader.

use jiff::civil::Time;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::mail::check_addresses;
use super::{Effect, Plan, Run};
use crate::cron::first_showing;
use crate::ids::NodeId;
use crate::keys;
use crate::status::Status;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SlaRule {
    /// A job's nested id. Without it, the rule is on the whole run.
    pub job: Option<String>,
    pub must: Goal,
    /// Such as `90m`, from the start of the run or of the job's attempt.
    pub within: Option<String>,
    /// In place of `within`, for a whole run of a schedule: the first such time of day after its firing, as `07:00`.
    pub by: Option<String>,
    #[serde(default = "yes")]
    pub alert: bool,
    #[serde(default)]
    pub kill: bool,
    /// The default is the flow's failure addresses.
    #[serde(default)]
    pub emails: Vec<String>,
}

fn yes() -> bool {
    true
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display, strum::EnumString)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Goal {
    Finish,
    Succeed,
}

impl Goal {
    pub fn is_met_by(self, status: Status) -> bool {
        if self == Self::Finish { status.is_finished() } else { status.is_success() }
    }
}

impl SlaRule {
    pub const MOST: usize = 100;

    pub fn check_all(rules: &[Self], plan: &Plan) -> Result<(), String> {
        if rules.len() > Self::MOST {
            return Err(format!("there may be at most {} SLA rules", Self::MOST));
        }
        rules.iter().try_for_each(|rule| rule.check(plan).map_err(|cause| format!("an SLA rule is not right: {cause}")))
    }

    fn check(&self, plan: &Plan) -> Result<(), String> {
        self.job.as_deref().map(|job| plan.require_job(job)).transpose()?;
        if !self.alert && !self.kill {
            return Err("it neither alerts nor kills".into());
        }
        check_addresses(&self.emails)?;
        match (&self.within, &self.by) {
            (Some(within), None) => keys::duration(within).map(drop).map_err(|cause| format!("`within` {cause}")),
            (None, Some(_)) if self.job.is_some() => Err("`by` is for a whole run; use `within` for a job".into()),
            (None, Some(by)) => by
                .parse::<Time>()
                .map(drop)
                .map_err(|_| format!("`by` must be a time of day such as 07:00, not `{by}`")),
            _ => Err("give exactly one of `within` and `by`".into()),
        }
    }

    /// For a rule with `by`.
    pub fn deadline_after(&self, due: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        let (time, date) = (self.by.as_ref()?.parse::<Time>().ok()?, zone.to_datetime(due).date());
        [date, date.tomorrow().ok()?]
            .into_iter()
            .filter_map(|date| first_showing(date.to_datetime(time), zone))
            .find(|&at| at > due)
    }

    fn limit(&self) -> String {
        self.within.as_ref().map_or_else(
            || format!("by {}", self.by.as_deref().unwrap_or_default()),
            |within| format!("within {within}"),
        )
    }

    pub fn describe_miss(&self) -> String {
        format!("it did not {} {}", self.must, self.limit())
    }
}

impl std::fmt::Display for SlaRule {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let subject = self.job.as_ref().map_or("the run".into(), |job| format!("`{job}`"));
        write!(f, "{subject} must {} {}{}", self.must, self.limit(), if self.kill { ", or is killed" } else { "" })
    }
}

/// As on the command line: `[JOB=]finish|succeed:TIME[:kill]`.
impl std::str::FromStr for SlaRule {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORM: &str = "write it as in succeed:2h, finish:90m:kill or load=finish:10m";
        let (job, rule) = text.rsplit_once('=').map_or((None, text), |(job, rule)| (Some(job.into()), rule));
        let (rule, kill) = rule.strip_suffix(":kill").map_or((rule, false), |rule| (rule, true));
        let (must, within) = rule.split_once(':').filter(|(_, within)| !within.contains(':')).ok_or(FORM)?;
        Ok(Self {
            job,
            must: must.parse().map_err(|_| FORM)?,
            within: Some(within.into()),
            by: None,
            alert: true,
            kill,
            emails: Vec::new(),
        })
    }
}

/// A rule's clock, on the run or on one attempt.
struct Watch {
    rule: usize,
    node: Option<NodeId>,
    attempt: u32,
    deadline: Timestamp,
    status: Status,
    ended_at: Option<Timestamp>,
}

impl Run {
    /// The rules that are running, and have been neither met nor reported.
    fn watches(&self) -> impl Iterator<Item = Watch> {
        self.spec.options.slas.iter().enumerate().filter_map(|(rule, sla)| {
            let within: SignedDuration = keys::duration(sla.within.as_ref()?).ok()?;
            let node = if let Some(job) = &sla.job { Some(self.plan.find(job)?) } else { None };
            let (attempt, status, started_at, ended_at) = match node.map(|node| self.attempt(node)) {
                Some(attempt) => (attempt.number, attempt.status, attempt.started_at, attempt.ended_at),
                None => (0, self.progress.status, self.progress.started_at, self.progress.ended_at),
            };
            let deadline = started_at?.checked_add(within).ok()?;
            let is_met = sla.must.is_met_by(status) && ended_at.is_some_and(|at| at <= deadline);
            (!is_met && !self.spec.slas_missed.contains(&(rule, attempt))).then_some(Watch {
                rule,
                node,
                attempt,
                deadline,
                status,
                ended_at,
            })
        })
    }

    pub(super) fn next_sla_deadline(&self) -> Option<Timestamp> {
        self.watches().map(|watch| watch.deadline).min()
    }

    /// Once the run has ended, a rule that can no longer be met is reported without waiting for its deadline.
    pub(super) fn check_slas(&mut self, now: Timestamp) {
        let missed: Vec<Watch> = self.watches().filter(|watch| watch.deadline <= now || self.is_finished()).collect();
        for Watch { rule, node, attempt, status, ended_at, .. } in missed {
            let sla = self.spec.options.slas[rule].clone();
            let reason = format!("missed its SLA: {}", sla.describe_miss());
            self.spec.slas_missed.insert((rule, attempt));
            self.effects.push(Effect::Edited);
            self.effects.push(Effect::SlaMissed { node, rule: sla.clone(), at: now });
            match node.filter(|&node| self.attempt(node).status == Status::Running) {
                _ if !sla.kill || ended_at.is_some() || status == Status::Killing => {}
                Some(node) => self.kill_job(node, reason, now),
                None if sla.job.is_none() => self.kill(reason, now),
                None => {}
            }
        }
    }
}
