use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

use crate::options::{JobTypeSettings, LimitSettings};
use crate::{display, exit};

#[derive(clap::Args)]
pub struct Args {
    /// The project's folder or zip
    path: PathBuf,
    /// The flow to draw [default: the only one]
    #[arg(long)]
    flow: Option<String>,
    /// Draw each embedded flow as one box, without its jobs
    #[arg(long)]
    closed: bool,
    #[command(flatten)]
    job_types: JobTypeSettings,
    #[command(flatten)]
    limits: LimitSettings,
}

pub fn main(args: &Args) -> Result<()> {
    let loaded = super::validate::load(&args.path, &args.limits.limits()?, &args.job_types.read()?)?;
    display::diagnostics(&loaded.errors, &loaded.warnings);
    let Some(project) = loaded.project.map(Arc::new) else { return exit::unless(false) };
    let plan = super::run::plan(&project, args.flow.as_deref())?;
    display::bytes(weir_shared::graph::svg(&plan, &|_| !args.closed).as_bytes())
}
