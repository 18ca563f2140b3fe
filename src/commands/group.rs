use anyhow::Result;
use ureq::http::Method;
use weir_shared::access::{GroupRoles, GroupView};

use crate::client::{Remote, escape};
use crate::display;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the groups and their members
    List,
    /// Add a group, or replace its roles. `weir user edit` sets who is in it
    Set {
        name: String,
        /// Each member gets them
        #[arg(long, value_delimiter = ',')]
        roles: Vec<String>,
    },
    /// Remove a group with its memberships and permissions
    Remove { name: String },
}

pub fn main(command: Command, remote: &Remote) -> Result<()> {
    let client = remote.client()?;
    let path = |name: &str| format!("groups/{}", escape(name));
    match command {
        Command::List => remote.show(&client.get("groups")?, |groups: &Vec<_>| table(groups)),
        Command::Set { name, roles } => {
            let group = client.send(Method::PUT, &path(&name), &GroupRoles { roles: super::user::names(roles) })?;
            remote.show(&group, |group| table(std::slice::from_ref(group)))
        }
        Command::Remove { name } => {
            remote.done(client.send(Method::DELETE, &path(&name), &())?, format_args!("Removed the group {name}"))
        }
    }
}

fn table(groups: &[GroupView]) -> Result<()> {
    let row = |group: &GroupView| [group.name.clone(), group.roles.join(", "), group.members.join(", ")];
    display::table(["GROUP", "ROLES", "MEMBERS"], groups.iter().map(row))
}
