use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use serde_json::json;
use ureq::http::Method;
use weir_shared::project::{Description, NewProject, ProjectView, Rollback, Uploaded, VersionView};

use crate::client::{Client, Remote, escape, query};
use crate::display::{self, local_time, plain};
use crate::prompt::Confirmation;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the projects and their flows
    List {
        /// Part of the name, of the description or of a flow's name
        #[arg(long, value_name = "TEXT")]
        search: Option<String>,
    },
    /// Show a project
    Show { project: String },
    /// Create an empty project, with you as its admin. `weir upload` also does this
    Create {
        project: String,
        /// What it is for
        #[arg(long, short, default_value_t, hide_default_value = true)]
        description: String,
    },
    /// Change a project's description
    Describe { project: String, description: String },
    /// List a project's versions, newest first
    Versions {
        project: String,
        /// How many to list
        #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..=1000))]
        limit: u32,
    },
    /// Save a version's zip, as it was uploaded
    Download {
        project: String,
        /// [default: the live one]
        #[arg(long, value_name = "N")]
        version: Option<i32>,
        /// It must not exist yet [default: PROJECT-VERSION.zip]
        #[arg(long, short, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Make another version the live one. Runs that exist keep theirs
    Rollback {
        project: String,
        /// [default: the one that the live version replaced]
        version: Option<i32>,
    },
    /// Replace the accounts that a project's jobs may name in user.to.proxy
    SetProxyUsers { project: String, accounts: Vec<String> },
    /// Delete a project with its schedules, webhooks and secrets. Its runs stay in the history
    Delete(ForGood),
    /// Drop the stored zips of a deleted project
    Purge(ForGood),
}

#[derive(clap::Args)]
pub struct ForGood {
    project: String,
    #[command(flatten)]
    confirmation: Confirmation,
}

fn path(project: &str, rest: &str) -> String {
    format!("projects/{}{rest}", escape(project))
}

pub fn main(command: Command, remote: &Remote) -> Result<()> {
    let client = remote.client()?;
    let project: ProjectView = match command {
        Command::Show { project } => client.get(&path(&project, ""))?,
        Command::Create { project, description } => {
            client.post("projects", &NewProject { name: project, description })?
        }
        Command::Describe { project, description } => {
            client.send(Method::PATCH, &path(&project, ""), &Description { description })?
        }
        Command::SetProxyUsers { project, accounts } => {
            client.send(Method::PUT, &path(&project, "/proxy-users"), &accounts)?
        }
        Command::List { search } => {
            let listed = format!("projects?{}", query([("search", search)]));
            return remote.show(&client.get_all(&listed, |project: &ProjectView| project.name.clone())?, |projects| {
                list(projects)
            });
        }
        Command::Versions { project, limit } => {
            return remote.show(&client.get(&path(&project, &format!("/versions?limit={limit}")))?, |all: &Vec<_>| {
                versions(all)
            });
        }
        Command::Download { project, version, output } => {
            let file = download(&client, &project, version, output)?;
            return remote.show(&json!({ "file": file }), |_| display::line(format_args!("Saved {}", file.display())));
        }
        Command::Rollback { project, version } => {
            let live: Uploaded = client.post(&path(&project, "/rollback"), &Rollback { version })?;
            return remote.show(&live, |Uploaded { project, version, flows, warnings, .. }| {
                display::diagnostics(&[], warnings);
                display::line(format_args!("Version {version} of {project} is live, with {}", describe_flows(flows)))
            });
        }
        Command::Delete(ForGood { project, confirmation }) => {
            confirmation.require("delete the project", &project)?;
            return remote
                .done(client.send(Method::DELETE, &path(&project, ""), &())?, format_args!("Deleted {project}"));
        }
        Command::Purge(ForGood { project, confirmation }) => {
            confirmation.require("drop the zips of", &project)?;
            return remote.done(client.post(&path(&project, "/purge"), &())?, format_args!("Purged {project}"));
        }
    };
    remote.show(&project, show)
}

fn show(project: &ProjectView) -> Result<()> {
    let by = |user: &str, at| format!("by {user} at {}", local_time(at));
    let locks = project.locked_flows.iter().map(|(flow, message)| format!("{flow}: {message}"));
    display::line(format_args!("Project {}", project.name))?;
    display::facts([
        ("Description", project.description.clone()),
        ("Created", by(&project.created_by, project.created_at)),
        (
            "Version",
            project
                .version
                .map(|live| format!("{live}, {}", by(&project.changed_by, project.changed_at)))
                .unwrap_or_default(),
        ),
        ("Flows", project.flows.join(", ")),
        ("Locked", locks.collect::<Vec<_>>().join("; ")),
        ("Proxy users", project.proxy_users.join(", ")),
        ("You have", project.permissions.to_string()),
    ])
}

fn list(projects: &[ProjectView]) -> Result<()> {
    if projects.is_empty() {
        return display::line("No projects that you may read. `weir upload FOLDER` makes one.");
    }
    let row = |project: &ProjectView| {
        let version = project.version.map(|version| version.to_string()).unwrap_or_default();
        let locked = Vec::from_iter(project.locked_flows.keys().cloned()).join(", ");
        [project.name.clone(), version, describe_flows(&project.flows), locked, project.description.clone()]
            .map(|text| plain(&text))
    };
    display::table(["PROJECT", "VERSION", "FLOWS", "LOCKED", "DESCRIPTION"], projects.iter().map(row))
}

fn versions(versions: &[VersionView]) -> Result<()> {
    let row = |version: &VersionView| {
        let number = format!("{}{}", version.version, if version.is_live { " (live)" } else { "" });
        let zip = version.edit_of.map_or(ByteSize(version.bytes).to_string(), |upload| format!("edit of {upload}"));
        [
            number,
            local_time(version.uploaded_at),
            version.uploaded_by.clone(),
            zip,
            plain(&describe_flows(&version.flows)),
        ]
    };
    display::table(["VERSION", "AT", "BY", "ZIP", "FLOWS"], versions.iter().map(row))
}

/// Under another name first, so that a download that breaks off leaves nothing.
fn download(client: &Client, project: &str, version: Option<i32>, output: Option<PathBuf>) -> Result<PathBuf> {
    let live: ProjectView = client.get(&path(project, ""))?;
    let version = version.or(live.version).with_context(|| format!("nothing has been uploaded to `{project}`"))?;
    let target = output.unwrap_or_else(|| format!("{}-{version}.zip", escape(&live.name)).into());
    ensure!(!target.exists(), "{} already exists; name another file with --output", target.display());
    let cannot = || format!("cannot write {}", target.display());
    let mut file = tempfile::NamedTempFile::new_in(target.parent().unwrap_or(Path::new("."))).with_context(cannot)?;
    client.download(&path(project, &format!("/versions/{version}/zip")), &mut file)?;
    file.persist_noclobber(&target).with_context(cannot)?;
    Ok(target)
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
