use anyhow::Result;
use ureq::http::Method;
use weir_shared::access::{Grant, GroupView, Holder, Permission, PermissionList, Permissions};

use crate::client::{Remote, escape};
use crate::display;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List what a project grants
    List { project: String },
    /// Replace what a project grants to a user or group
    Set {
        #[command(flatten)]
        holder: Who,
        /// Of admin, read, write, execute and schedule. Only admin implies others
        #[arg(value_delimiter = ',', required = true, value_parser = parse)]
        permissions: Vec<Permission>,
    },
    /// Take away what a project grants to a user or group
    Remove(Who),
}

#[derive(clap::Args)]
pub struct Who {
    project: String,
    /// A user, or with --group a group
    name: String,
    /// NAME is a group
    #[arg(long)]
    group: bool,
}

impl Who {
    fn path(&self) -> String {
        let holder = if self.group { Holder::Group } else { Holder::User };
        format!("projects/{}/permissions/{holder}/{}", escape(&self.project), escape(&self.name))
    }
}

pub fn parse(word: &str) -> Result<Permission, &'static str> {
    word.trim().parse().map_err(|_| "it is not a permission such as admin, read, write, execute or schedule")
}

pub fn main(command: Command, remote: &Remote) -> Result<()> {
    let client = remote.client()?;
    let grants: Vec<Grant> = match command {
        Command::List { project } => client.get(&format!("projects/{}/permissions", escape(&project)))?,
        Command::Set { holder, permissions } => {
            let permissions = Permissions::from(permissions);
            let grants =
                client.send(Method::PUT, &holder.path(), &PermissionList { permissions }).map_err(|error| {
                    if error.to_string().starts_with("there is no user") {
                        anyhow::anyhow!("{error}; for a group, add --group")
                    } else {
                        error
                    }
                })?;
            // Only administrators may see groups.
            let groups: Vec<GroupView> =
                if holder.group { client.get("groups").unwrap_or_default() } else { Vec::new() };
            if groups.iter().any(|group| group.name == holder.name && group.members.is_empty()) {
                display::warning(format_args!("the group `{}` has no members", holder.name));
            }
            if !permissions.allow(Permission::Read) {
                display::warning("without READ, this shows them neither the project nor its runs");
            }
            grants
        }
        Command::Remove(holder) => client.send(Method::DELETE, &holder.path(), &())?,
    };
    let row = |grant: &Grant| [grant.holder.to_string(), grant.name.clone(), grant.permissions.to_string()];
    remote.show(&grants, |grants| display::table(["HOLDER", "NAME", "PERMISSIONS"], grants.iter().map(row)))
}
