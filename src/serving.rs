//! What `solo`, `scheduler` and `worker` have in common: settings, logging and signals.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use clap::builder::NonEmptyStringValueParser;
use nix::unistd::Uid;
use tokio::net::TcpListener;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::watch;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use weir_broker::Broker;
use weir_scheduler::{ADMIN, EngineSettings, Scheduler, SchedulerSettings};
use weir_shared::keys;
use weir_shared::message::{HEARTBEAT_EVERY, Intake};
use weir_worker::account::Accounts;
use weir_worker::fleet::{Course, DiskLimits, WorkerSettings};

use crate::access::AccessChoices;
use crate::alerting::AlertChoices;
use crate::display;
use crate::options::{MachineSettings, SiteSettings, Size, duration};
use crate::secrets_key::KeyChoices;

#[derive(clap::Args)]
pub struct Logging {
    /// error, warn, info or debug
    #[arg(long, env = "WEIR_LOG_LEVEL", value_name = "LEVEL", default_value = "info")]
    log_level: Level,
}

impl Logging {
    /// Starts logging, and closes this process's memory and environment to others of its account, such as jobs.
    pub fn become_a_server(&self) -> Result<()> {
        let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
        let lines = lines.with_ansi(std::io::stderr().is_terminal()).log_internal_errors(false);
        tracing_subscriber::registry().with(lines).with(Targets::new().with_target("weir", self.log_level)).init();
        Ok(nix::sys::prctl::set_dumpable(false)?)
    }
}

#[derive(clap::Args)]
pub struct BrokerSettings {
    /// amqp://USER:PASSWORD@HOST:PORT/VHOST
    #[arg(long, env = "WEIR_AMQP_URL", value_name = "URL", hide_env_values = true, required = true)]
    amqp_url: Option<String>,
    /// The start of every name in the broker, so that several fleets can share one
    #[arg(long, env = "WEIR_AMQP_NAMESPACE", value_name = "NAME", default_value = "weir")]
    amqp_namespace: String,
}

impl BrokerSettings {
    pub fn broker(&self) -> Result<Broker> {
        Broker::amqp(self.amqp_url.as_deref().unwrap_or_default(), &self.amqp_namespace)
    }
}

#[derive(clap::Args)]
pub struct SchedulerChoices {
    /// Where to serve HTTP
    #[arg(long, env = "WEIR_LISTEN", value_name = "HOST:PORT", default_value = "127.0.0.1:8081")]
    listen: String,
    /// The password of the user admin [default: made up at the first start, and shown once]
    #[arg(long, env = "WEIR_ADMIN_PASSWORD", value_name = "PASSWORD", hide_env_values = true, value_parser = NonEmptyStringValueParser::new())]
    admin_password: Option<String>,
    /// The site's time zone [default: this machine's at the first start]
    #[arg(long, env = "WEIR_SITE_ZONE", value_name = "ZONE")]
    site_zone: Option<String>,
    /// The address that people open, for links in alerts and the azkaban.link.* properties
    #[arg(long, env = "WEIR_PUBLIC_URL", value_name = "URL")]
    public_url: Option<String>,
    /// How long a worker's jobs go on while it cannot reach a scheduler
    #[arg(long, env = "WEIR_LEASE", value_name = "TIME", default_value = "5m", value_parser = lease)]
    lease: Duration,
    /// How long workers keep the directory of a failed run, for a rerun
    #[arg(long, env = "WEIR_KEEP_DIRECTORIES", value_name = "TIME", default_value = "7d", value_parser = duration)]
    keep_directories: Duration,
    /// Further runs of one flow wait for their turn
    #[arg(long, env = "WEIR_MAX_RUNS_PER_FLOW", value_name = "N", default_value_t = 30, value_parser = clap::value_parser!(u32).range(1..))]
    max_runs_per_flow: u32,
    #[command(flatten)]
    site: SiteSettings,
    #[command(flatten)]
    alerts: AlertChoices,
    #[command(flatten)]
    pub access: AccessChoices,
    #[command(flatten)]
    pub keys: KeyChoices,
}

fn lease(text: &str) -> Result<Duration, String> {
    let shortest = HEARTBEAT_EVERY * 2;
    Some(duration(text)?)
        .filter(|lease| *lease >= shortest)
        .ok_or(format!("it must be at least {}s", shortest.as_secs()))
}

impl SchedulerChoices {
    pub async fn bind(&self) -> Result<TcpListener> {
        TcpListener::bind(&self.listen).await.with_context(|| format!("cannot listen on {}", self.listen))
    }

    pub async fn start(self, database_url: String, broker: Broker, listener: &TcpListener) -> Result<Scheduler> {
        let Self { lease, keep_directories, admin_password, site_zone: zone, .. } = self;
        let max_runs_per_flow = self.max_runs_per_flow as usize;
        let engine = EngineSettings { lease, kill_grace: self.site.kill_grace, keep_directories, max_runs_per_flow };
        let site = self.site.site(self.public_url.as_deref())?;
        let alerts = self.alerts.settings(site.url.clone(), listener.local_addr()?);
        let keys = self.keys.settings()?;
        let scheduler = Scheduler::start(
            SchedulerSettings {
                database_url,
                admin_password,
                zone,
                site,
                engine,
                alerts,
                keys,
                access: self.access.into(),
            },
            broker,
        )
        .await?;
        if let Some(password) = &scheduler.new_admin_password {
            display::aside(format_args!("Log in as {ADMIN} with the password {password}\nIt is shown only this once."));
        }
        tracing::info!("listening on http://{}", listener.local_addr()?);
        Ok(scheduler)
    }
}

#[derive(clap::Args)]
pub struct WorkerChoices {
    /// How many jobs run at once [default: 4 for each core, and at least 10]
    #[arg(long, env = "WEIR_SLOTS", value_name = "N", value_parser = clap::value_parser!(u32).range(1..=10_000))]
    slots: Option<u32>,
    /// What this worker offers, for jobs that set weir.labels
    #[arg(long, env = "WEIR_LABELS", value_name = "LABELS", value_delimiter = ',')]
    labels: Vec<String>,
    /// With less free disk than this, the worker starts no job
    #[arg(long, env = "WEIR_MIN_FREE_DISK", value_name = "SIZE", default_value = "64MiB")]
    min_free_disk: Size,
    /// The most that cached archives and the kept directories of failed runs may take. The oldest go first
    #[arg(long, env = "WEIR_MAX_KEPT", value_name = "SIZE", default_value = "20GiB")]
    max_kept: Size,
    /// The most that copies of recently used projects may take, which are unpacked ahead of their runs. 0 makes none
    #[arg(long, env = "WEIR_MAX_SPARE", value_name = "SIZE", default_value = "2GiB")]
    max_spare: Size,
    /// When started as root: the account that jobs run as [default: weir-job, else nobody]
    #[arg(long, env = "WEIR_JOB_USER", value_name = "ACCOUNT")]
    job_user: Option<String>,
    /// When started as root: run each job as its user.to.proxy
    #[arg(long, env = "WEIR_EXECUTE_AS_USER")]
    execute_as_user: bool,
    /// Accounts that user.to.proxy may never name, beside root
    #[arg(
        long,
        env = "WEIR_PROXY_BLACKLIST",
        value_name = "ACCOUNTS",
        value_delimiter = ',',
        default_value = "azkaban,postgres,rabbitmq,weir"
    )]
    proxy_blacklist: Vec<String>,
    #[command(flatten)]
    machine: MachineSettings,
}

impl WorkerChoices {
    pub fn settings(self, work_dir: PathBuf) -> Result<WorkerSettings> {
        let accounts =
            Accounts::for_server(self.job_user.as_deref(), self.execute_as_user.then_some(self.proxy_blacklist))?;
        let cores = std::thread::available_parallelism().map_or(1, |cores| cores.get() as u32);
        let labels = keys::labels(&self.labels.join(",")).map_err(|cause| anyhow!("--labels {cause}"))?;
        let disk =
            DiskLimits { min_free: self.min_free_disk.0, max_kept: self.max_kept.0, max_spare: self.max_spare.0 };
        Ok(WorkerSettings {
            work_dir,
            labels,
            disk,
            slots: self.slots.unwrap_or((cores * 4).max(10)),
            runner: self.machine.runner(accounts)?,
        })
    }
}

pub fn default_data_folder() -> Result<PathBuf> {
    if Uid::effective().is_root() { Ok("/var/lib/weir".into()) } else { user_folder("XDG_DATA_HOME", ".local/share") }
}

/// Weir's folder under one of the XDG base directories.
pub fn user_folder(variable: &str, under_home: &str) -> Result<PathBuf> {
    let chosen = std::env::var_os(variable).map(PathBuf::from).filter(|folder| folder.is_absolute());
    let base = chosen.or_else(|| Some(std::env::home_dir()?.join(under_home)));
    Ok(base.with_context(|| format!("neither HOME nor {variable} is set"))?.join("weir"))
}

/// SIGINT and SIGTERM, which mean the same to Weir.
pub struct StopSignals([Signal; 2]);

impl StopSignals {
    pub fn listen() -> Result<Self> {
        Ok(Self([signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?]))
    }

    pub async fn next(&mut self) {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }

    /// The first signal narrows a worker's intake, and the second stops it.
    pub fn steer_worker(mut self, intake: Intake) -> watch::Receiver<Course> {
        let (steer, course) = watch::channel(Course::Work(Intake::Open));
        tokio::spawn(async move {
            self.next().await;
            let work = if intake == Intake::OwnRuns { "runs" } else { "jobs" };
            tracing::info!("stopping once the {work} under way have finished; a second signal kills them");
            steer.send_replace(Course::Work(intake));
            self.next().await;
            steer.send_replace(Course::Stop);
            steer.closed().await;
        });
        course
    }
}
