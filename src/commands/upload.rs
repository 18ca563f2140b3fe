use std::fs::File;
use std::io::Seek;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use weir_shared::project::Uploaded;
use weir_shared::project::{self, Diagnostic};

use crate::client::{Refused, Server, escape};
use crate::options::LimitSettings;
use crate::{display, exit};

#[derive(clap::Args)]
pub struct Args {
    /// The project's folder or zip
    path: PathBuf,
    /// The project, which an upload creates if need be [default: the folder's or zip's name]
    #[arg(long, value_name = "NAME")]
    project: Option<String>,
    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    server: Server,
    #[command(flatten)]
    limits: LimitSettings,
}

impl Args {
    /// Posts the project as a zip to `action`. Returns the project's name and the answer, or shows the project's errors.
    pub fn send<T: DeserializeOwned>(&self, action: &str) -> Result<(String, T)> {
        let client = self.server.client()?;
        let name = self.project.clone().map_or_else(|| super::run::project_name(&self.path), Ok)?;
        let zip = if self.path.is_dir() {
            let (mut zip, spinner) = (tempfile::tempfile()?, display::transfer("Packing", None));
            let packed = project::pack(&self.path, &mut zip, &self.limits.limits()?);
            drop(spinner);
            packed.map_err(|fault| self.refuse(&[fault], "the folder cannot be packed, so nothing was uploaded"))?;
            zip.rewind()?;
            zip
        } else {
            File::open(&self.path).with_context(|| format!("cannot open {}", self.path.display()))?
        };
        let answer = client.post_zip(&format!("projects/{}/{action}", escape(&name)), zip).map_err(|error| match error
            .downcast_ref::<Refused>()
            .filter(|refused| !refused.0.errors.is_empty())
        {
            Some(Refused(problem)) => self.refuse(&problem.errors, &problem.detail),
            None => error,
        });
        Ok((name, answer?))
    }

    fn refuse(&self, errors: &[Diagnostic], outcome: &str) -> anyhow::Error {
        if !self.json {
            display::diagnostics(errors, &[]);
            display::aside(format_args!("Refused: {outcome}"));
        } else if let Err(unwritable) = display::json(&serde_json::json!({ "errors": errors })) {
            return unwritable;
        }
        exit::Unsuccessful.into()
    }
}

pub fn main(args: &Args) -> Result<()> {
    let (_, uploaded): (_, Uploaded) = args.send("versions?create=true")?;
    if args.json {
        return display::json(&uploaded);
    }
    display::diagnostics(&[], &uploaded.warnings);
    let Uploaded { project, version, flows, .. } = uploaded;
    display::line(format_args!("Uploaded {project} version {version}, with {}", super::project::describe_flows(&flows)))
}
