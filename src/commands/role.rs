use anyhow::Result;
use ureq::http::Method;
use weir_shared::access::{Permission, PermissionList, RoleView};

use crate::client::{Remote, escape};
use crate::display;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the roles
    List,
    /// Add a role, or replace its permissions. They hold on every project
    Set {
        name: String,
        /// Of admin, read, write, execute, schedule, createprojects and uploadprojects
        #[arg(value_delimiter = ',', required = true, value_parser = super::permission::parse)]
        permissions: Vec<Permission>,
    },
    /// Remove a role, from its holders too
    Remove { name: String },
}

pub fn main(command: Command, remote: &Remote) -> Result<()> {
    let client = remote.client()?;
    let path = |name: &str| format!("roles/{}", escape(name));
    match command {
        Command::List => remote.show(&client.get("roles")?, |roles: &Vec<_>| table(roles)),
        Command::Set { name, permissions } => {
            let role = client.send(Method::PUT, &path(&name), &PermissionList { permissions: permissions.into() })?;
            remote.show(&role, |role| table(std::slice::from_ref(role)))
        }
        Command::Remove { name } => {
            remote.done(client.send(Method::DELETE, &path(&name), &())?, format_args!("Removed the role {name}"))
        }
    }
}

fn table(roles: &[RoleView]) -> Result<()> {
    display::table(["ROLE", "PERMISSIONS"], roles.iter().map(|role| [role.name.clone(), role.permissions.to_string()]))
}
