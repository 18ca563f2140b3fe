use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use serde::{Serialize, Serializer};
use weir_shared::job::JobTypes;
use weir_shared::limits::Limits;
use weir_shared::project::{self, Diagnostic, Loaded, Project};
use weir_shared::run::Plan;

use crate::options::{JobTypeSettings, LimitSettings};
use crate::{display, exit};

#[derive(clap::Args)]
pub struct Args {
    /// The project's folder or zip
    path: PathBuf,
    /// Print the result, with every flow's jobs, as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    job_types: JobTypeSettings,
    #[command(flatten)]
    limits: LimitSettings,
}

/// A path that does not exist is a mistake in the command, and not in a project.
pub fn load(path: &Path, limits: &Limits, job_types: &JobTypes) -> Result<Loaded> {
    path.metadata().with_context(|| format!("cannot open {}", path.display()))?;
    let mut loaded = project::load(path, limits);
    loaded.warnings.retain(|warning| job_types.names().all(|name| warning.unknown_type.as_deref() != Some(name)));
    Ok(loaded)
}

pub fn main(args: &Args) -> Result<()> {
    let Loaded { project, errors, warnings } = load(&args.path, &args.limits.limits()?, &args.job_types.read()?)?;
    let valid = project.is_some();
    let project = Arc::new(project.unwrap_or_default());
    if args.json {
        display::json(&Document { valid, errors: &errors, warnings: &warnings, flows: Flows(&project) })?;
        return exit::unless(valid);
    }
    display::diagnostics(&errors, &warnings);
    let (path, warned) = (args.path.display(), display::count(warnings.len(), "warning"));
    if valid {
        display::line(format_args!("{path} is valid, with {warned}; {}", project.list_flows()))?;
    } else {
        display::line(format_args!("{path} is not valid: {} and {warned}", display::count(errors.len(), "error")))?;
    }
    exit::unless(valid)
}

#[derive(Serialize)]
struct Document<'a> {
    valid: bool,
    errors: &'a [Diagnostic],
    warnings: &'a [Diagnostic],
    flows: Flows<'a>,
}

/// Written one flow at a time, because together they can be far larger than the project.
struct Flows<'a>(&'a Arc<Project>);

impl Serialize for Flows<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer
            .collect_map(self.0.runnable.keys().filter_map(|name| Some((name, Jobs(Plan::new(self.0.clone(), name)?)))))
    }
}

struct Jobs(Plan);

#[derive(Serialize)]
struct Job<'a> {
    #[serde(rename = "type")]
    job_type: &'a str,
    depends_on: Vec<String>,
}

impl Serialize for Jobs {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let plan = &self.0;
        serializer.collect_map(plan.nodes().map(|node| {
            let depends_on = plan.parents(node).iter().map(|&parent| plan.id(parent)).collect();
            (plan.id(node), Job { job_type: &plan.definition(node).job_type, depends_on })
        }))
    }
}
