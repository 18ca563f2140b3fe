use anyhow::Result;
use ureq::http::Method;
use weir_shared::project::{JobDefinition, JobOverride, OverrideBase, PropertyView};

use crate::client::{Remote, escape};
use crate::display::{self, plain};
use crate::options::key_value;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show a job's properties, and where each comes from
    Show(JobName),
    /// Change a job's properties for later runs, until the next upload. It makes a new version
    #[command(group = clap::ArgGroup::new("change").args(["set", "unset"]).required(true).multiple(true))]
    Edit {
        #[command(flatten)]
        job: JobName,
        #[arg(value_name = "KEY=VALUE", value_parser = key_value)]
        set: Vec<(String, String)>,
        /// Remove a property that the job sets itself
        #[arg(long, value_name = "KEY")]
        unset: Vec<String>,
    },
    /// Give an edited job the properties that it was uploaded with
    Reset(JobName),
}

#[derive(clap::Args)]
pub struct JobName {
    project: String,
    flow: String,
    /// By nested id, outer:inner
    job: String,
}

impl JobName {
    fn path(&self) -> String {
        format!("projects/{}/flows/{}/jobs/{}", escape(&self.project), escape(&self.flow), escape(&self.job))
    }
}

pub fn main(command: Command, remote: &Remote) -> Result<()> {
    let client = remote.client()?;
    let job = match command {
        Command::Show(job) => client.get(&job.path())?,
        Command::Edit { job, set, unset } => {
            let change = JobOverride { base: OverrideBase::Live, set: set.into_iter().collect(), unset };
            client.send(Method::PATCH, &job.path(), &change)?
        }
        Command::Reset(job) => client.send(
            Method::PATCH,
            &job.path(),
            &JobOverride { base: OverrideBase::Uploaded, ..JobOverride::default() },
        )?,
    };
    remote.show(&job, |JobDefinition { job, version, dependents, properties, uploaded }| {
        let edited = if uploaded.is_some() { ", edited since its upload" } else { "" };
        display::line(plain(&format!("Job {} in version {version}{edited}", job.id)))?;
        display::facts([("After", job.depends_on.join(", ")), ("Before", dependents.join(", "))])?;
        display::line("")?;
        let row = |property: &PropertyView| [&property.key, &property.source, &property.value].map(|text| plain(text));
        display::table(["KEY", "FROM", "VALUE"], properties.iter().map(row))
    })
}
