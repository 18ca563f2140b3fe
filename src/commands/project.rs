use anyhow::Result;
use ureq::http::Method;
use weir_shared::project::ProjectView;

use crate::client::{Server, escape};
use crate::display;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    /// Print the result as JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    server: Server,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the projects and their flows
    List,
    /// Replace the accounts that a project's jobs may name in user.to.proxy
    SetProxyUsers { project: String, accounts: Vec<String> },
}

pub fn main(args: Args) -> Result<()> {
    let client = args.server.client()?;
    let projects: Vec<ProjectView> = match args.command {
        Command::List => client.get("projects")?,
        Command::SetProxyUsers { project, accounts } => {
            vec![client.send(Method::PUT, &format!("projects/{}/proxy-users", escape(&project)), &accounts)?]
        }
    };
    if args.json {
        return display::json(&projects);
    }
    let row = |project: ProjectView| {
        let version = project.version.map(|version| version.to_string()).unwrap_or_default();
        [
            project.name,
            version,
            describe_flows(&project.flows),
            Vec::from_iter(project.locked_flows.into_keys()).join(", "),
            project.proxy_users.join(", "),
        ]
    };
    display::table(["PROJECT", "VERSION", "FLOWS", "LOCKED", "PROXY USERS"], projects.into_iter().map(row))
}

pub fn describe_flows(flows: &[String]) -> String {
    const NAMED: usize = 10;
    let count = display::count(flows.len(), "flow");
    match flows.len() {
        0 => count,
        1..=NAMED => format!("{count}: {}", flows.join(", ")),
        _ => format!("{count}: {}, ...", flows[..NAMED].join(", ")),
    }
}
