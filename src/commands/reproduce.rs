use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use weir_shared::ids::RunId;
use weir_shared::job::Setting;
use weir_shared::message::Terms;
use weir_shared::properties::Properties;
use weir_shared::run::{Outcome, Recipe};
use weir_worker::local::{self, LocalSettings, Update, Workspace};

use super::run::{console, secrets};
use crate::client::{Server, escape, query};
use crate::display::{self, plain};
use crate::exit;
use crate::options::{MachineSettings, SiteSettings, key_value};

#[derive(clap::Args)]
#[command(
    after_help = "The job really runs, as you, and does here whatever it did there: look first with --dry-run.\n\
    It starts from the project as it was uploaded, without the files that earlier jobs wrote. Secrets are not fetched."
)]
pub struct Args {
    run: RunId,
    /// By nested id, outer:inner
    job: String,
    /// From 0 [default: the last]
    #[arg(long, value_name = "N")]
    attempt: Option<u32>,
    /// Override a property, as for a password that is withheld or a host to try it against
    #[arg(long = "set", value_name = "KEY=VALUE", value_parser = key_value)]
    values: Vec<(String, String)>,
    /// Show what would run, and run nothing
    #[arg(long)]
    dry_run: bool,
    /// Work in this empty or new folder, and keep it
    #[arg(long, value_name = "DIR")]
    dir: Option<PathBuf>,
    /// A TOML file of NAME = "value" for ${weir.secret.NAME}. A variable WEIR_SECRET_NAME goes before it
    #[arg(long, env = "WEIR_SECRETS_FILE", value_name = "FILE")]
    secrets_file: Option<PathBuf>,
    #[command(flatten)]
    machine: MachineSettings,
    #[command(flatten)]
    server: Server,
    #[command(flatten)]
    site: SiteSettings,
}

pub fn main(args: Args) -> Result<()> {
    let (client, site) = (args.server.client()?, Arc::new(args.site.site(None)?));
    let which = query([("attempt", args.attempt.map(|number| number.to_string()))]);
    let mut recipe: Recipe = client.get(&format!("runs/{}/jobs/{}/recipe?{which}", args.run, escape(&args.job)))?;
    recipe.set(&args.values.into_iter().collect());
    recipe.spec.site = Arc::new(recipe.spec.site.iter().chain(site.properties.iter()).cloned().collect());
    let Recipe { project, version, attempt, time, withheld, spec } = recipe;
    let when = display::time_in(time, &spec.zone);
    display::aside(plain(&format!(
        "Attempt {attempt} of {} in run {}, from version {version} of {project}, for {when}",
        spec.job, args.run
    )));
    if !withheld.is_empty() {
        display::warning(plain(&format!(
            "these look like passwords, and were not fetched: {}; give them with --set",
            withheld.join(", ")
        )));
    }
    let mut zip = tempfile::NamedTempFile::with_suffix(".zip").context("cannot make a temporary file")?;
    client.download(&format!("projects/{}/versions/{version}/zip", escape(&project)), &mut zip)?;

    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let mut controls = console::listen(&runtime, false)?;
    let runner = args.machine.runner(Default::default())?;
    let job_types = runner.job_types.clone();
    let mut workspace = Workspace::open(runner, zip.path(), args.dir.as_deref())?;
    anyhow::ensure!(!workspace.holds_a_run(), "--dir holds an earlier run; choose an empty or new folder");
    workspace.start_afresh(&site.limits)?;
    if args.dry_run {
        let project_dir = &workspace.directory.project();
        let setting =
            Setting { project_dir, job_types: &job_types, limits: &site.limits, list_dir: &super::explain::list_dir };
        let explanation = setting.explain(&spec, &Properties::default(), false);
        return super::explain::show(&explanation).and_then(|()| exit::unless(explanation.error.is_none()));
    }
    let settings = LocalSettings {
        terms: Terms { limits: site.limits, kill_grace: args.site.kill_grace },
        slots: 1,
        pools: Default::default(),
        secrets: secrets::gather(args.secrets_file.as_deref())?,
        observer: Some(Arc::new(|update| {
            if let Update::Output { bytes, .. } = update {
                let _ = display::bytes(&bytes);
            }
        })),
        site,
    };
    let Outcome::Succeeded { outputs } = runtime.block_on(local::run_alone(spec, &workspace, &settings, &mut controls))
    else {
        display::aside("It did not succeed.");
        return exit::unless(false);
    };
    outputs.iter().for_each(|(key, value)| display::aside(plain(&format!("Output {key}={value}"))));
    display::aside("It succeeded.");
    Ok(())
}
