//! The site's changes as CloudEvents, and how they are routed and filtered.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use strum::VariantNames;
use utoipa::ToSchema;
use uuid::Uuid;

use crate::api::WorkerState;
use crate::ids::{RunId, WorkerId};
use crate::occurrence::{Firing, FiringOutcome, JobEdited, SlaMissed};
use crate::status::Status;

/// Two names and the words before them must fit in the 255 bytes of a routing key.
const LONGEST_WORD: usize = 100;
const NOTE: &str = "note";
const MISSED: &str = "missed";
const JOB_EDITED: &str = "job-edited";

/// One change, in the JSON format of CloudEvents 1.0.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct CloudEvent {
    pub specversion: String,
    /// Its position in the site's feed: a number from 1, without gaps.
    pub id: String,
    /// The same for all events of one site.
    pub source: String,
    /// `weir.KIND.CHANGE.v1`.
    #[serde(rename = "type")]
    pub event_type: String,
    pub subject: String,
    #[schema(value_type = String, format = DateTime)]
    pub time: Timestamp,
    pub datacontenttype: String,
    pub data: Change,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(untagged)]
pub enum Change {
    Run(RunChange),
    Worker(WorkerChange),
    Firing {
        project: String,
        flow: String,
        #[serde(flatten)]
        firing: Firing,
    },
    Sla {
        project: String,
        flow: String,
        #[serde(flatten)]
        missed: SlaMissed,
    },
    Project {
        project: String,
        flow: String,
        #[serde(flatten)]
        edited: JobEdited,
    },
}

/// A change of a run, or of one of its jobs or embedded flows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct RunChange {
    pub project: String,
    pub flow: String,
    pub version: i32,
    pub run: RunId,
    #[schema(value_type = String, format = DateTime)]
    pub logical_time: Timestamp,
    /// From 1, without gaps within the run.
    pub number: i32,
    /// Absent for the run itself.
    pub job: Option<String>,
    /// From 0. Absent for the run, an embedded flow or a note.
    pub attempt: Option<u32>,
    /// The status that was entered. Absent for a note.
    pub status: Option<Status>,
    pub detail: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct WorkerChange {
    pub worker: WorkerId,
    pub name: String,
    pub state: WorkerState,
    /// How often it has been started.
    pub starts: i64,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct EventPage {
    pub events: Vec<CloudEvent>,
    /// The `after` of the next request. It moves past events that the filters left out.
    pub next: i64,
    /// Whether the feed already goes on past `next`.
    pub more: bool,
}

impl CloudEvent {
    pub fn new(source: Uuid, position: i64, time: Timestamp, data: Change) -> Self {
        Self {
            specversion: "1.0".into(),
            id: position.to_string(),
            source: source.urn().to_string(),
            event_type: format!("weir.{}.v1", data.name()),
            subject: data.subject(),
            time,
            datacontenttype: "application/json".into(),
            data,
        }
    }
}

impl Change {
    /// `KIND.CHANGE`, such as `run.failed`.
    pub fn name(&self) -> String {
        match self {
            Self::Run(RunChange { job, status, .. }) => {
                let status = change_word(status.map_or(NOTE, <&str>::from));
                format!("{}.{status}", if job.is_some() { "job" } else { "run" })
            }
            Self::Worker(change) => format!("worker.{}", change.state),
            Self::Firing { firing, .. } => format!("firing.{}", firing.outcome),
            Self::Sla { .. } => format!("sla.{MISSED}"),
            Self::Project { .. } => format!("project.{JOB_EDITED}"),
        }
    }

    fn subject(&self) -> String {
        match self {
            Self::Run(RunChange { run, job: Some(job), .. }) => format!("runs/{run}/jobs/{job}"),
            Self::Run(RunChange { run, .. }) | Self::Sla { missed: SlaMissed { run: Some(run), .. }, .. } => {
                format!("runs/{run}")
            }
            Self::Worker(change) => format!("workers/{}", change.worker),
            Self::Firing { firing, .. } => format!("schedules/{}", firing.schedule),
            Self::Sla { project, flow, .. } => format!("projects/{project}/flows/{flow}"),
            Self::Project { project, flow, edited } => format!("projects/{project}/flows/{flow}/jobs/{}", edited.job),
        }
    }

    pub fn project_and_flow(&self) -> Option<(&str, &str)> {
        match self {
            Self::Run(RunChange { project, flow, .. })
            | Self::Firing { project, flow, .. }
            | Self::Sla { project, flow, .. }
            | Self::Project { project, flow, .. } => Some((project, flow)),
            Self::Worker(_) => None,
        }
    }

    pub fn run(&self) -> Option<RunId> {
        match self {
            Self::Run(change) => Some(change.run),
            Self::Firing { firing, .. } => firing.run,
            Self::Sla { missed, .. } => missed.run,
            Self::Worker(_) | Self::Project { .. } => None,
        }
    }

    /// `KIND.CHANGE.PROJECT.FLOW`. A worker's has only the first two words.
    pub fn routing_key(&self) -> String {
        match self.project_and_flow() {
            Some((project, flow)) => format!("{}.{}.{}", self.name(), word(project), word(flow)),
            None => self.name(),
        }
    }
}

fn change_word(status: &str) -> String {
    status.to_ascii_lowercase().replace('_', "-")
}

/// Each kind, with its changes.
fn kinds() -> [(&'static str, Vec<String>); 6] {
    let statuses = [Status::VARIANTS, &[NOTE]].concat();
    [
        ("run", &statuses[..]),
        ("job", &statuses[..]),
        ("worker", WorkerState::VARIANTS),
        ("firing", FiringOutcome::VARIANTS),
        ("sla", &[MISSED][..]),
        ("project", &[JOB_EDITED][..]),
    ]
    .map(|(kind, changes)| (kind, changes.iter().copied().map(change_word).collect()))
}

/// A name as one word of a routing key. Different names give different words.
fn word(name: &str) -> String {
    let mut word = String::with_capacity(name.len());
    for character in name.chars() {
        match character {
            '.' | '*' | '#' | '%' | '~' => word.push_str(&format!("%{:02X}", character as u8)),
            _ => word.push(character),
        }
    }
    if word.len() <= LONGEST_WORD {
        return word;
    }
    format!("{}~{}", &word[..word.floor_char_boundary(LONGEST_WORD - 17)], hex::encode(&Sha256::digest(name)[..8]))
}

/// An event must meet every part that is set.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub project: Option<String>,
    pub flow: Option<String>,
    pub run: Option<RunId>,
    /// Each is a `KIND` or a `KIND.CHANGE`, and any of them will do.
    pub types: Vec<String>,
}

impl Filter {
    /// Reads a comma list for [`Self::types`].
    pub fn read_types(list: &str) -> Result<Vec<String>, String> {
        let kinds = kinds();
        let read = |name: &str| {
            let (kind, change) = name.split_once('.').map_or((name, None), |(kind, change)| (kind, Some(change)));
            let Some((_, changes)) = kinds.iter().find(|(known, _)| *known == kind) else {
                let kinds = kinds.each_ref().map(|(kind, _)| *kind).join(", ");
                return Err(format!("{name:?} is not a type; write one of {kinds}, or as in `run.failed`"));
            };
            if change.is_some_and(|change| changes.iter().all(|known| known != change)) {
                return Err(format!("{name:?} is not a type; after `{kind}.` write one of {}", changes.join(", ")));
            }
            Ok(name.to_owned())
        };
        list.split(',').map(str::trim).map(read).collect()
    }

    pub fn admits(&self, change: &Change) -> bool {
        let (project, flow) = change.project_and_flow().unzip();
        let is_of_type = |wanted: &String| {
            change.name().strip_prefix(wanted.as_str()).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        self.project.as_deref().is_none_or(|wanted| project == Some(wanted))
            && self.flow.as_deref().is_none_or(|wanted| flow == Some(wanted))
            && self.run.is_none_or(|wanted| change.run() == Some(wanted))
            && (self.types.is_empty() || self.types.iter().any(is_of_type))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ids::ScheduleId;

    fn run_change(project: &str, flow: &str, status: Status) -> Change {
        Change::Run(RunChange {
            project: project.into(),
            flow: flow.into(),
            version: 1,
            run: RunId(7),
            logical_time: Timestamp::UNIX_EPOCH,
            number: 3,
            job: None,
            attempt: None,
            status: Some(status),
            detail: None,
        })
    }

    #[test]
    fn a_name_is_one_word_of_a_routing_key_whatever_it_holds() {
        let key = |project: &str, flow: &str| run_change(project, flow, Status::FailedFinishing).routing_key();
        assert_eq!(key("sales.eu", "#"), "run.failed-finishing.sales%2Eeu.%23");
        assert_ne!(key("a.b", "f"), key("a%2Eb", "f"));
        let long = "数".repeat(64);
        let [first, second] = ["1", "2"].map(|end| key(&long, &(".".repeat(300) + end)));
        assert!(first.len() <= 255 && first != second, "{first}");
        assert_eq!(first.split('.').count(), 4);
    }

    #[test]
    fn a_type_filter_matches_whole_words() {
        let admits = |types, status| {
            Filter { types: Filter::read_types(types).unwrap(), ..Filter::default() }
                .admits(&run_change("p", "f", status))
        };
        assert!(admits("run", Status::Failed) && admits("job, run.failed", Status::Failed));
        assert!(!admits("run.failed", Status::FailedFinishing) && !admits("job", Status::Failed));
    }

    #[test]
    fn a_type_that_no_event_has_is_refused_with_the_choices() {
        for (name, choice) in [("runs", "worker"), ("run.faild", "failed-finishing"), ("worker.failed", "disk-full")] {
            assert!(Filter::read_types(name).unwrap_err().contains(choice), "{name}");
        }
        assert!(["run.", "run.FAILED", "run.failed.p", ""].iter().all(|name| Filter::read_types(name).is_err()));
    }

    #[test]
    fn each_kind_of_event_is_read_back_as_itself() {
        let (project, flow, at, run) = (String::from("p"), String::from("f"), Timestamp::UNIX_EPOCH, Some(RunId(7)));
        let outcome = FiringOutcome::Started;
        let firing = Firing { schedule: ScheduleId(1), due_at: at, count: 1, outcome, run, reason: None };
        let description = "late".into();
        let missed = SlaMissed { run, schedule: None, job: None, time: at, description, alerts: true, emails: vec![] };
        let edited = JobEdited { job: "j".into(), user: "u".into(), version: 2, earlier_version: 1, keys: vec![] };
        for change in [
            Change::Project { project: project.clone(), flow: flow.clone(), edited },
            run_change("p", "f", Status::Failed),
            Change::Worker(WorkerChange { worker: WorkerId(1), name: "w".into(), state: WorkerState::Lost, starts: 2 }),
            Change::Firing { project: project.clone(), flow: flow.clone(), firing },
            Change::Sla { project, flow, missed },
        ] {
            assert_eq!(Filter::read_types(&change.name()), Ok(vec![change.name()]));
            let event = CloudEvent::new(Uuid::nil(), 1, at, change);
            assert_eq!(serde_json::from_str::<CloudEvent>(&serde_json::to_string(&event).unwrap()).unwrap(), event);
        }
    }
}
