use std::fs::File;
use std::io::Seek;
use std::path::PathBuf;

use anyhow::{Context, Result};
use weir_shared::project::Uploaded;
use weir_shared::project::{self, Diagnostic};

use crate::client::{Refused, Server, escape};
use crate::options::LimitSettings;
use crate::{display, exit};

#[derive(clap::Args)]
pub struct Args {
    /// The project's folder or zip
    path: PathBuf,
    /// The project, which is created if need be [default: the folder's or zip's name]
    #[arg(long, value_name = "NAME")]
    project: Option<String>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    server: Server,
    #[command(flatten)]
    limits: LimitSettings,
}

pub fn main(args: &Args) -> Result<()> {
    let client = args.server.client()?;
    let name = args.project.clone().map_or_else(|| super::run::project_name(&args.path), Ok)?;
    let zip = if args.path.is_dir() {
        let mut zip = tempfile::tempfile()?;
        let spinner = display::transfer("Packing", None);
        let packed = project::pack(&args.path, &mut zip, &args.limits.limits()?);
        drop(spinner);
        if let Err(fault) = packed {
            return refuse(args, &[fault], "the folder cannot be packed, so nothing was uploaded");
        }
        zip.rewind()?;
        zip
    } else {
        File::open(&args.path).with_context(|| format!("cannot open {}", args.path.display()))?
    };
    let uploaded: Uploaded = match client.post_zip(&format!("projects/{}/versions?create=true", escape(&name)), zip) {
        Ok(uploaded) => uploaded,
        Err(error) => match error.downcast_ref::<Refused>().filter(|refused| !refused.0.errors.is_empty()) {
            Some(Refused(problem)) => return refuse(args, &problem.errors, &problem.detail),
            None => return Err(error),
        },
    };
    if args.json {
        return display::json(&uploaded);
    }
    display::diagnostics(&[], &uploaded.warnings);
    let Uploaded { project, version, flows, .. } = uploaded;
    display::line(format_args!("Uploaded {project} version {version}, with {}", super::project::describe_flows(&flows)))
}

fn refuse(args: &Args, errors: &[Diagnostic], outcome: &str) -> Result<()> {
    if args.json {
        display::json(&serde_json::json!({ "errors": errors }))?;
    } else {
        display::diagnostics(errors, &[]);
        display::aside(format_args!("Refused: {outcome}"));
    }
    exit::unless(false)
}
