use anyhow::Result;
use ureq::http::Method;
use weir_shared::project::ProjectView;
use weir_shared::schedule::FlowLock;

use super::start::FlowName;
use crate::client::Server;
use crate::display;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    /// Print the project as JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    server: Server,
}

#[derive(clap::Subcommand)]
enum Command {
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

pub fn main(args: Args) -> Result<()> {
    let client = args.server.client()?;
    let (method, flow, message, done) = match args.command {
        Command::Lock { flow, message } => (Method::PUT, flow, message, "Locked"),
        Command::Unlock(flow) => (Method::DELETE, flow, String::new(), "Unlocked"),
    };
    let project: ProjectView = client.send(method, &format!("{}/lock", flow.path(&client)?), &FlowLock { message })?;
    if args.json { display::json(&project) } else { display::line(done) }
}
