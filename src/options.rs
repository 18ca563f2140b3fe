//! Groups of flags that several subcommands share.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use bytesize::ByteSize;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use jiff::Timestamp;
use strum::VariantNames;
use weir_shared::job::JobTypes;
use weir_shared::limits::Limits;
use weir_shared::properties::{Properties, Property, Values};
use weir_shared::run::{FailureAction, RunOptions, Site, SlaRule};
use weir_shared::{job, keys, project};
use weir_worker::account::Accounts;
use weir_worker::runner::RunnerSettings;

pub fn duration(text: &str) -> Result<Duration, String> {
    keys::duration(text).map(|duration| duration.unsigned_abs()).map_err(|cause| format!("it {cause}"))
}

/// Bytes. `2G` is 2 GiB, as it is in a job's `Xmx`.
#[derive(Clone, Copy)]
pub struct Size(pub u64);

impl std::str::FromStr for Size {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let bytes = job::memory_bytes(text).ok().or_else(|| Some(text.parse::<ByteSize>().ok()?.as_u64()));
        bytes.map(Self).ok_or("write it as in 512MiB or 2G")
    }
}

pub fn key_value(text: &str) -> Result<(String, String), String> {
    let (key, value) = text.split_once('=').ok_or("write it as KEY=VALUE")?;
    Ok((key.into(), value.into()))
}

fn job_key_value(text: &str) -> Result<(String, (String, String)), String> {
    let parsed = text.split_once('=').and_then(|(name, value)| Some((name.rsplit_once(':')?, value)));
    parsed.map(|((job, key), value)| (job.into(), (key.into(), value.into()))).ok_or("write it as JOB:KEY=VALUE".into())
}

pub fn time(text: &str) -> Result<Timestamp, String> {
    text.parse().map_err(|_| "write it as in 2030-01-31T02:00:00Z or 2030-01-31T02:00:00+08:00".into())
}

pub fn one_of<T: VariantNames + std::str::FromStr<Err = strum::ParseError> + Clone + Send + Sync + 'static>()
-> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(T::VARIANTS).try_map(|name| name.parse())
}

#[derive(clap::Args)]
pub struct Parameters {
    /// A flow parameter. It does not override what a job sets itself
    #[arg(long = "param", short = 'p', value_name = "KEY=VALUE", value_parser = key_value)]
    params: Vec<(String, String)>,
    /// A property of one job or embedded flow. It overrides what the job sets
    #[arg(long = "job-param", value_name = "JOB:KEY=VALUE", value_parser = job_key_value)]
    job_params: Vec<(String, (String, String))>,
}

impl From<Parameters> for RunOptions {
    fn from(Parameters { params, job_params }: Parameters) -> Self {
        let mut options = Self { params: params.into_iter().collect(), ..Self::default() };
        for (job, (key, value)) in job_params {
            options.job_params.entry(job).or_default().insert(key, value);
        }
        options
    }
}

#[derive(clap::Args)]
pub struct RunChoices {
    #[command(flatten)]
    parameters: Parameters,
    /// Skip a job or embedded flow. One inside another is named outer:inner
    #[arg(long = "disable", value_name = "JOB")]
    disabled: Vec<String>,
    /// Skip everything but this job or embedded flow
    #[arg(long, value_name = "JOB")]
    only: Option<String>,
    /// With --only: also run what it depends on
    #[arg(long, requires = "only")]
    with_ancestors: bool,
    /// What a failure does to the rest [default: the flow's failure.action, else finish-current]
    #[arg(long, value_name = "ACTION", value_parser = one_of::<FailureAction>())]
    on_failure: Option<FailureAction>,
    /// A limit on time: succeed:2h, finish:90m:kill, or for one job load=finish:10m
    #[arg(long = "sla", value_name = "RULE")]
    slas: Vec<SlaRule>,
}

#[derive(clap::Args)]
pub struct LogicalTime {
    /// The logical time, which azkaban.flow.start.* gives [default: now]
    #[arg(long, value_name = "RFC3339", value_parser = time)]
    pub time: Option<Timestamp>,
}

impl From<RunChoices> for RunOptions {
    fn from(choices: RunChoices) -> Self {
        let RunChoices { parameters, disabled, only, with_ancestors, on_failure, slas } = choices;
        Self { disabled, only, with_ancestors, on_failure, slas, ..parameters.into() }
    }
}

#[derive(clap::Args)]
pub struct DoneByHand {
    /// Do not run this job, because its work was done by hand
    #[arg(long = "done", value_name = "JOB", requires = "note")]
    jobs: Vec<String>,
    /// With --done: what was done
    #[arg(long, requires = "jobs")]
    note: Option<String>,
}

impl DoneByHand {
    pub fn notes(self) -> Values {
        self.jobs.into_iter().map(|job| (job, self.note.clone().unwrap_or_default())).collect()
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Limits")]
pub struct LimitSettings {
    /// The largest zip [default: 1GiB]
    #[arg(long, env = "WEIR_MAX_ARCHIVE", value_name = "SIZE", hide_short_help = true)]
    max_archive: Option<Size>,
    /// The largest project once unpacked [default: 4GiB]
    #[arg(long, env = "WEIR_MAX_UNPACKED", value_name = "SIZE", hide_short_help = true)]
    max_unpacked: Option<Size>,
    /// The most files and folders in a project [default: 200000]
    #[arg(long, env = "WEIR_MAX_ENTRIES", value_name = "N", hide_short_help = true)]
    max_entries: Option<u64>,
    /// The most jobs in a flow, after embedding [default: 200000]
    #[arg(long, env = "WEIR_MAX_JOBS", value_name = "N", hide_short_help = true)]
    max_jobs: Option<u64>,
    /// How deep flows may be embedded [default: 32]
    #[arg(long, env = "WEIR_MAX_NESTING", value_name = "N", hide_short_help = true, value_parser = clap::value_parser!(u32).range(..=200))]
    max_nesting: Option<u32>,
    /// The largest resolved value, and the largest outputs of a job; 4MiB at most [default: 1MiB]
    #[arg(long, env = "WEIR_MAX_VALUE", value_name = "SIZE", hide_short_help = true)]
    max_value: Option<Size>,
    /// How much of a log is kept, from its head and its tail [default: 64MiB]
    #[arg(long, env = "WEIR_MAX_LOG", value_name = "SIZE", hide_short_help = true)]
    max_log: Option<Size>,
    /// The largest Xms that a job may set [default: 1GiB]
    #[arg(long, env = "WEIR_MAX_XMS", value_name = "SIZE", hide_short_help = true)]
    max_xms: Option<Size>,
    /// The largest Xmx that a job may set [default: 2GiB]
    #[arg(long, env = "WEIR_MAX_XMX", value_name = "SIZE", hide_short_help = true)]
    max_xmx: Option<Size>,
}

impl LimitSettings {
    pub fn limits(&self) -> Result<Limits> {
        // Outputs travel in a single message.
        if self.max_value.is_some_and(|size| size.0 > 4 << 20) {
            bail!("--max-value may be 4MiB at most");
        }
        let default = Limits::default();
        let bytes = |size: Option<Size>, default| size.map_or(default, |size| size.0);
        Ok(Limits {
            archive_bytes: bytes(self.max_archive, default.archive_bytes),
            unpacked_bytes: bytes(self.max_unpacked, default.unpacked_bytes),
            entries: self.max_entries.unwrap_or(default.entries),
            jobs: self.max_jobs.unwrap_or(default.jobs),
            nesting: self.max_nesting.unwrap_or(default.nesting),
            value_bytes: bytes(self.max_value, default.value_bytes),
            log_bytes: bytes(self.max_log, default.log_bytes),
            max_xms_bytes: bytes(self.max_xms, default.max_xms_bytes),
            max_xmx_bytes: bytes(self.max_xmx, default.max_xmx_bytes),
        })
    }
}

/// Settings that hold for every job of a site.
#[derive(clap::Args)]
pub struct SiteSettings {
    /// A .properties file that every job sees, beneath its project's own
    #[arg(long, env = "WEIR_SITE_PROPERTIES", value_name = "FILE")]
    site_properties: Option<PathBuf>,
    /// How long a killed job has between SIGTERM and SIGKILL
    #[arg(long, env = "WEIR_KILL_GRACE", value_name = "TIME", default_value = "30s", value_parser = duration)]
    pub kill_grace: Duration,
    #[command(flatten)]
    limits: LimitSettings,
}

impl SiteSettings {
    pub fn site(&self, url: Option<&str>) -> Result<Site> {
        let read = |file: &Path| {
            let bytes = std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
            let properties =
                project::read_properties(&file.to_string_lossy(), &bytes).map_err(|fault| anyhow!("{fault}"))?;
            let check = |property: &Property| keys::check_weir_key(&property.key, &property.value);
            properties.iter().try_for_each(check).map_err(|cause| anyhow!("{}: {cause}", file.display()))?;
            anyhow::Ok(properties)
        };
        let properties: Properties = self.site_properties.as_deref().map(read).transpose()?.unwrap_or_default();
        let url = url.map(|url| url.trim_end_matches('/').into());
        let mut limits = self.limits.limits()?;
        // Azkaban's names for these two.
        for (key, flag, limit) in [
            ("job.max.Xms", self.limits.max_xms, &mut limits.max_xms_bytes),
            ("job.max.Xmx", self.limits.max_xmx, &mut limits.max_xmx_bytes),
        ] {
            if let Some(value) = properties.value(key).filter(|_| flag.is_none()) {
                *limit = job::memory_bytes(value).map_err(|cause| anyhow!("the site's `{key}` {cause}"))?;
            }
        }
        Ok(Site { properties: properties.into(), url, limits })
    }
}

#[derive(clap::Args)]
pub struct JobTypeSettings {
    /// A folder of .toml files that add or replace job types
    #[arg(long, env = "WEIR_JOB_TYPES", value_name = "DIR")]
    job_types: Option<PathBuf>,
}

impl JobTypeSettings {
    pub fn read(&self) -> Result<JobTypes> {
        match &self.job_types {
            Some(folder) => {
                read_job_types(folder).with_context(|| format!("cannot use the job types in {}", folder.display()))
            }
            None => Ok(JobTypes::shipped()),
        }
    }
}

/// Settings of the machine that jobs run on.
#[derive(clap::Args)]
pub struct MachineSettings {
    #[command(flatten)]
    job_types: JobTypeSettings,
    /// Start a job only when this much memory is free beside its Xmx [default: no check]
    #[arg(long, env = "WEIR_MIN_FREE_MEMORY", value_name = "SIZE")]
    min_free_memory: Option<Size>,
}

impl MachineSettings {
    pub fn runner(&self, accounts: Accounts) -> Result<RunnerSettings> {
        Ok(RunnerSettings {
            job_types: self.job_types.read()?,
            accounts,
            min_free_memory: self.min_free_memory.map(|size| size.0),
        })
    }
}

fn read_job_types(folder: &Path) -> Result<JobTypes> {
    let mut files = Vec::new();
    for entry in folder.read_dir()? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        if name.ends_with(".toml") && !name.starts_with('.') {
            let text = std::fs::read_to_string(folder.join(&name)).with_context(|| name.clone())?;
            files.push((name, text));
        }
    }
    JobTypes::with_site_files(files).map_err(|cause| anyhow!(cause))
}
