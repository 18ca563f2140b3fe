use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use jiff::ZonedDateTime;
use uuid::Uuid;
use weir_shared::ids::RunId;
use weir_shared::job::{Explained, Explanation, Setting};
use weir_shared::project::{self, Project};
use weir_shared::run::{Plan, Run, RunOptions, RunSpec};

use crate::display::{self, plain};
use crate::exit;
use crate::options::{JobTypeSettings, LogicalTime, Parameters, SiteSettings};

#[derive(clap::Args)]
#[command(after_help = "Nothing is run. Give what a parent would write to its outputs with --param.")]
pub struct Args {
    /// The project's folder or zip
    path: PathBuf,
    /// By nested id, outer:inner
    job: String,
    /// [default: the first that has the job]
    #[arg(long)]
    flow: Option<String>,
    #[command(flatten)]
    parameters: Parameters,
    #[command(flatten)]
    time: LogicalTime,
    /// Do not mask values that look like passwords
    #[arg(long)]
    show_passwords: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    job_types: JobTypeSettings,
    #[command(flatten)]
    site: SiteSettings,
}

pub fn main(args: Args) -> Result<()> {
    let (site, job_types) = (Arc::new(args.site.site(None)?), args.job_types.read()?);
    let loaded = super::validate::load(&args.path, &site.limits, &job_types)?;
    display::diagnostics(&loaded.errors, &[]);
    let Some(project) = loaded.project.map(Arc::new) else { return exit::unless(false) };
    let plan = super::run::plan(&project, args.flow.or_else(|| flow_with(&project, &args.job)).as_deref())?;
    let node = plan.require_job(&args.job).map_err(|cause| anyhow!(cause))?;
    let (options, now) = (RunOptions { time: args.time.time, ..args.parameters.into() }, ZonedDateTime::now());
    let version = super::run::local_version(&args.path, now.timestamp())?;
    let user = version.uploaded_by.clone();
    let spec =
        options.check(&plan).and_then(|_| RunSpec::new(&plan, version, options, &site, &user, &now, Uuid::nil()));
    let run = Run::new(RunId(1), plan.clone(), spec.map_err(|cause| anyhow!(cause))?, site.clone());

    // Some job types list the project's folders, for a class path.
    let (mut project_dir, mut unpacked) = (args.path.canonicalize()?, None);
    if !project_dir.is_dir() {
        let folder = unpacked.insert(tempfile::tempdir().context("cannot make a temporary folder")?);
        project::unpack(&args.path, folder.path(), &site.limits).map_err(|fault| anyhow!("{fault}"))?;
        project_dir = folder.path().into();
    }
    let setting =
        Setting { project_dir: &project_dir, job_types: &job_types, limits: &site.limits, list_dir: &list_dir };
    let explanation = setting.explain(&run.job_spec(node), &plan.definition(node).properties, args.show_passwords);
    if args.json {
        display::json(&explanation)?;
    } else {
        let definition = plan.definition(node);
        display::line(plain(&format!(
            "Job {} of {}, of type {} ({})",
            args.job,
            plan.flow().name,
            definition.job_type,
            definition.location
        )))?;
        show(&explanation)?;
    }
    exit::unless(explanation.error.is_none())
}

fn flow_with(project: &Arc<Project>, job: &str) -> Option<String> {
    project
        .runnable
        .keys()
        .find(|flow| Plan::new(project.clone(), flow).is_some_and(|plan| plan.find(job).is_some()))
        .cloned()
}

pub fn list_dir(folder: &Path) -> Vec<String> {
    folder.read_dir().into_iter().flatten().flatten().filter_map(|entry| entry.file_name().into_string().ok()).collect()
}

/// So that a shell would read the same arguments.
fn quoted(words: &[String]) -> String {
    let quote = |word: &String| shlex::try_quote(word).map_or_else(|_| word.clone(), Into::into);
    plain(&words.iter().map(quote).collect::<Vec<_>>().join(" "))
}

pub fn show(explanation: &Explanation) -> Result<()> {
    let Explanation { commands, on_kill, directory, environment, properties, unset, error, warnings } = explanation;
    let section = |title: &str, lines: Vec<String>| {
        if lines.is_empty() {
            Ok(())
        } else {
            display::line(format_args!("\n{}\n  {}", console::style(title).bold(), lines.join("\n  ")))
        }
    };
    section("Commands", commands.iter().map(|words| quoted(words)).collect())?;
    section("After a kill", on_kill.iter().map(|words| quoted(words)).collect())?;
    section("Directory", Vec::from_iter((!commands.is_empty()).then(|| plain(directory))))?;
    section("Environment", environment.iter().map(|(name, value)| plain(&format!("{name}={value}"))).collect())?;
    display::line("")?;
    let row = |Explained { key, value, written, source }: &Explained| {
        let written = written.as_ref().map(|written| format!("   <- {written}")).unwrap_or_default();
        [plain(key), plain(source), plain(&format!("{value}{written}"))]
    };
    display::table(["KEY", "FROM", "VALUE"], properties.iter().map(row))?;
    warnings.iter().for_each(|warning| display::warning(plain(warning)));
    if !unset.is_empty() {
        display::warning(format_args!(
            "nothing sets {}; the job needs a parameter or a parent's output for each",
            unset.join(", ")
        ));
    }
    error.iter().for_each(|cause| display::error(format_args!("the job would fail: {}", plain(cause))));
    Ok(())
}
