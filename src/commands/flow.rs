use anyhow::Result;
use ureq::http::Method;
use weir_shared::project::{FlowJob, FlowView, ProjectView};
use weir_shared::schedule::FlowLock;

use super::start::FlowName;
use crate::client::Remote;
use crate::display::{self, plain};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List a flow's jobs, and what each depends on
    Show(FlowName),
    /// Let no run of a flow be started, by hand or by a schedule. Runs that exist go on
    Lock {
        #[command(flatten)]
        flow: FlowName,
        /// Why, for whoever tries
        #[arg(long, short)]
        message: String,
    },
    /// Let runs be started again
    Unlock(FlowName),
}

pub fn main(command: Command, remote: &Remote) -> Result<()> {
    let client = remote.client()?;
    let (method, flow, message, done) = match command {
        Command::Show(flow) => return remote.show(&client.get(&flow.path(&client)?)?, show),
        Command::Lock { flow, message } => (Method::PUT, flow, message, "Locked"),
        Command::Unlock(flow) => (Method::DELETE, flow, String::new(), "Unlocked"),
    };
    let project: ProjectView = client.send(method, &format!("{}/lock", flow.path(&client)?), &FlowLock { message })?;
    remote.show(&project, |_| display::line(done))
}

fn show(flow: &FlowView) -> Result<()> {
    display::line(plain(&format!("Flow {}/{} in version {}", flow.project, flow.name, flow.version)))?;
    display::facts([("Locked", flow.lock.clone().unwrap_or_default())])?;
    display::line("")?;
    let row = |job: &FlowJob| [&job.id, &job.job_type, &job.depends_on.join(", ")].map(|text| plain(text));
    display::table(["JOB", "TYPE", "AFTER"], flow.jobs.iter().map(row))
}
