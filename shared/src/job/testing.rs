//! Builds jobs for tests.

use std::path::Path;

use jiff::{Timestamp, ZonedDateTime};
use proptest::test_runner::{Config, RngSeed};

use super::{Host, JobSpec, JobTypes, Launch, prepare};
use crate::ids::{AttemptId, NodeId, RunId};
use crate::limits::Limits;
use crate::properties::{Location, Origin, Properties, Property};
use crate::secret::SecretValues;

/// In Shanghai it is already Friday the first of March.
const TIME: &str = "2024-02-29T19:04:05.017Z";
const ZONE: &str = "Asia/Shanghai";

pub fn now() -> ZonedDateTime {
    TIME.parse::<Timestamp>().unwrap().in_tz(ZONE).unwrap()
}

/// The same cases on every run.
pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}

/// A property for each `key=value` line, as if from `a.job`.
pub fn from_lines(lines: &str) -> Properties {
    let properties = lines.lines().zip(1..).map(|(text, line)| {
        let (key, value) = text.trim_start().split_once('=').unwrap();
        Property::new(key, value, Origin::File(Location { file: "a.job".into(), line }))
    });
    properties.collect()
}

/// The job `outer:load` of run 42, in the folder `etl` of a project at `/run`.
pub struct Job {
    pub spec: JobSpec,
    pub types: JobTypes,
    pub limits: Limits,
    pub secrets: SecretValues,
    /// Absolute paths.
    pub files: Vec<&'static str>,
}

impl Job {
    pub fn of_type(job_type: &str, lines: &str) -> Self {
        static SHIPPED: std::sync::LazyLock<JobTypes> = std::sync::LazyLock::new(JobTypes::shipped);
        let spec = JobSpec {
            id: AttemptId { run: RunId(42), node: NodeId(0), attempt: 0 },
            project: "sales".into(),
            flow: "inner".to_owned(),
            job: "outer:load".to_owned(),
            job_type: job_type.into(),
            directory: "etl".into(),
            submitted_by: "ann".into(),
            time: TIME.parse().unwrap(),
            zone: ZONE.into(),
            site: Properties::default().into(),
            properties: from_lines(lines),
            notes: Vec::new(),
        };
        Self {
            spec,
            types: SHIPPED.clone(),
            limits: Limits::default(),
            secrets: SecretValues::default(),
            files: Vec::new(),
        }
    }

    pub fn command(lines: &str) -> Self {
        Self::of_type("command", lines)
    }

    pub fn with(mut self, key: &str, value: &str, origin: Origin) -> Self {
        self.spec.properties =
            self.spec.properties.iter().cloned().chain([Property::new(key, value, origin)]).collect();
        self
    }

    pub fn with_secret(mut self, name: &str, value: &str) -> Self {
        self.secrets.0.insert(name.into(), value.into());
        self
    }

    pub fn with_files(self, files: &[&'static str]) -> Self {
        Self { files: files.to_vec(), ..self }
    }

    pub fn with_site_files(self, files: &[(&str, &str)]) -> Self {
        Self { types: site_types(files).unwrap(), ..self }
    }

    pub fn prepare(&self) -> Result<Launch, String> {
        let list_dir = |folder: &Path| {
            let inside = self.files.iter().map(Path::new).filter(|file| file.parent() == Some(folder));
            inside.map(|file| file.file_name().unwrap().to_str().unwrap().to_owned()).collect()
        };
        let host = Host {
            project_dir: Path::new("/run"),
            log_file: Path::new("/attempt/log"),
            attachment_file: Path::new("/attempt/attach"),
            properties_file: Path::new("/attempt/properties"),
            output_file: Path::new("/attempt/output"),
            private_file: Path::new("/attempt/private"),
            job_types: &self.types,
            limits: &self.limits,
            secrets: &self.secrets,
            list_dir: &list_dir,
        };
        prepare(&self.spec, &host)
    }

    #[track_caller]
    pub fn launch(&self) -> Launch {
        self.prepare().unwrap()
    }

    /// The first command, with `|` between its arguments.
    #[track_caller]
    pub fn argv(&self) -> String {
        self.launch().commands[0].join("|")
    }

    #[track_caller]
    pub fn variable(&self, name: &str) -> Option<String> {
        self.launch().env.into_iter().find(|(known, _)| known == name).map(|(_, value)| value)
    }

    #[track_caller]
    pub fn assert_fails(&self, with: &str) {
        assert_mentions(&self.prepare().unwrap_err(), with);
    }
}

pub fn site_types(files: &[(&str, &str)]) -> Result<JobTypes, String> {
    JobTypes::with_site_files(files.iter().map(|(name, text)| (name.to_string(), text.to_string())))
}

#[track_caller]
pub fn assert_mentions(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}
