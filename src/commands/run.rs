pub mod console;
mod report;
pub mod secrets;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use jiff::ZonedDateTime;
use nix::unistd::{Uid, User};
use uuid::Uuid;
use weir_shared::ids::RunId;
use weir_shared::message::Terms;
use weir_shared::project::Project;
use weir_shared::run::{Plan, Rerun, Run, RunOptions, RunSpec, VersionFacts};
use weir_shared::status::Status;
use weir_worker::local::{self, LocalSettings, Workspace};

use crate::options::{DoneByHand, LogicalTime, MachineSettings, RunChoices, SiteSettings};
use crate::{display, exit};

#[derive(clap::Args)]
#[command(after_help = "Ctrl-C kills the jobs. A second Ctrl-C does not wait for them to clean up.")]
pub struct Args {
    /// The project's folder or zip. Jobs work in a copy of it
    path: PathBuf,
    /// The flow to run [default: the only one]
    #[arg(long)]
    flow: Option<String>,
    #[command(flatten)]
    choices: RunChoices,
    #[command(flatten)]
    time: LogicalTime,
    /// The most jobs at once [default: the flow's flow.num.job.threads, else 10]
    #[arg(long, env = "WEIR_SLOTS", value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    slots: Option<u32>,
    /// The size of a pool that jobs name in weir.pool [default: no cap]
    #[arg(long = "pool", value_name = "NAME=SIZE", value_parser = pool_size)]
    pools: Vec<(String, u32)>,
    /// Print only the result, with every job's log, as JSON
    #[arg(long)]
    json: bool,
    /// Work in this folder and keep it, with the jobs' files and logs
    #[arg(long, value_name = "DIR")]
    dir: Option<PathBuf>,
    /// Go on from the failures of the last run in --dir, with the project as it is now
    #[arg(long, requires = "dir", conflicts_with = "flow")]
    rerun: bool,
    /// Remove the earlier run in --dir, with its files
    #[arg(long, requires = "dir", conflicts_with = "rerun")]
    overwrite: bool,
    #[command(flatten)]
    done: DoneByHand,
    /// Take commands on standard input: pause, resume, cancel, retry, kill JOB, mark-done JOB NOTE, edit JOB KEY=VALUE
    #[arg(long)]
    interactive: bool,
    /// A TOML file of NAME = "value" for ${weir.secret.NAME}. A variable WEIR_SECRET_NAME goes before it
    #[arg(long, env = "WEIR_SECRETS_FILE", value_name = "FILE")]
    secrets_file: Option<PathBuf>,
    #[command(flatten)]
    machine: MachineSettings,
    #[command(flatten)]
    site: SiteSettings,
}

fn pool_size(text: &str) -> Result<(String, u32), String> {
    let (name, size) = text.split_once('=').ok_or("write it as NAME=SIZE")?;
    Ok((name.into(), weir_shared::keys::weight(size).map_err(|cause| format!("its size {cause}"))?))
}

pub fn main(args: Args) -> Result<()> {
    let site = Arc::new(args.site.site(None)?);
    let runner = args.machine.runner(Default::default())?;
    let secrets = secrets::gather(args.secrets_file.as_deref())?;
    let loaded = super::validate::load(&args.path, &site.limits, &runner.job_types)?;
    display::diagnostics(&loaded.errors, &loaded.warnings);
    let Some(project) = loaded.project.map(Arc::new) else {
        if args.json {
            display::json(&serde_json::json!({"status": Status::Failed, "jobs": {}, "errors": loaded.errors}))?;
        }
        return exit::unless(false);
    };

    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    // Before there is a folder to clean up.
    let mut controls = console::listen(&runtime, args.interactive)?;
    let mut workspace = Workspace::open(runner, &args.path, args.dir.as_deref())?;
    let now = ZonedDateTime::now();
    let version = local_version(&args.path, now.timestamp())?;
    let user = version.uploaded_by.clone();
    let mut options = RunOptions { time: args.time.time, ..args.choices.into() };
    let (id, plan, spec) = if args.rerun {
        let earlier = workspace.earlier_run()?;
        ensure!(earlier.has_work_left, "the last run there has no failure to go on from");
        let asked = Rerun { user: &user, done: args.done.notes(), params: std::mem::take(&mut options.params) };
        ensure!(
            options == RunOptions::default(),
            "a rerun keeps the first run's choices; only --param can change them"
        );
        let (id, plan) = (RunId(earlier.id.0 + 1), plan(&project, Some(&earlier.flow))?);
        let (spec, warnings) = earlier.rerun(&plan, asked, Uuid::new_v4()).map_err(|cause| anyhow!(cause))?;
        warnings.iter().for_each(display::warning);
        let spec = spec.on_version(&plan, version, &site);
        (id, plan, spec)
    } else {
        ensure!(args.done.notes().is_empty(), "--done is for a rerun; --disable skips a job");
        ensure!(
            args.overwrite || !workspace.holds_a_run(),
            "--dir holds an earlier run; --rerun goes on from it, and --overwrite removes it"
        );
        let plan = plan(&project, args.flow.as_deref())?;
        options.check(&plan).map_err(|cause| anyhow!(cause))?.iter().for_each(display::warning);
        let spec = RunSpec::new(&plan, version, options, &site, &user, &now, Uuid::new_v4());
        (RunId(1), plan, spec)
    };
    let spec = spec.map_err(|cause| anyhow!(cause))?;
    if args.rerun { workspace.go_on(&site.limits) } else { workspace.start_afresh(&site.limits) }?;

    let printer =
        (!args.json).then(|| console::Printer::start((!args.interactive).then(|| plan.jobs().count() as u64)));
    let settings = LocalSettings {
        terms: Terms { limits: site.limits, kill_grace: args.site.kill_grace },
        slots: args.slots.map_or(usize::MAX, |slots| slots as usize),
        pools: args.pools.into_iter().collect(),
        observer: printer.as_ref().map(console::Printer::observer),
        site: site.clone(),
        secrets,
    };
    let run = Run::new(id, plan, spec, site);
    let ended = runtime.block_on(local::run_with_retries(run, &mut workspace, &settings, &mut controls))?;
    printer.into_iter().for_each(console::Printer::finish);
    let shown = if args.json {
        report::json(&ended, &workspace)
    } else {
        report::summary(&ended, &workspace, args.dir.is_some())
    };
    exit::unless(ended.run.progress().status == Status::Succeeded).and(shown)
}

pub fn plan(project: &Arc<Project>, flow: Option<&str>) -> Result<Arc<Plan>> {
    let only = project.runnable.keys().next().filter(|_| project.runnable.len() == 1);
    ensure!(!project.runnable.is_empty(), "the project has no flow to run");
    let flow = flow
        .or(only.map(String::as_str))
        .with_context(|| format!("choose a flow with --flow; {}", project.list_flows()))?;
    Plan::new(project.clone(), flow)
        .map(Arc::new)
        .with_context(|| format!("the project has no flow `{flow}`; {}", project.list_flows()))
}

/// The folder's name, or the zip's without its extension.
pub fn project_name(path: &Path) -> Result<String> {
    let path = path.canonicalize().with_context(|| format!("cannot open {}", path.display()))?;
    let name = if path.is_dir() { path.file_name() } else { path.file_stem() };
    Ok(name.unwrap_or("project".as_ref()).to_string_lossy().into())
}

/// As if the caller had just uploaded it.
pub fn local_version(path: &Path, now: jiff::Timestamp) -> Result<VersionFacts> {
    Ok(VersionFacts {
        project_id: 1,
        project: project_name(path)?.into(),
        version: 1,
        uploaded_by: caller(),
        uploaded_at: now,
    })
}

fn caller() -> String {
    User::from_uid(Uid::effective()).ok().flatten().map_or_else(|| Uid::effective().to_string(), |user| user.name)
}
