use std::path::PathBuf;

use anyhow::{Context, Result};
use ureq::http::Method;
use weir_shared::access::{Imported, NewUser, PasswordChange, UserChange, UserView};

use crate::client::{Client, Remote, escape};
use crate::display::{self, count};
use crate::prompt::{self, Confirmation};

#[derive(clap::Subcommand)]
#[command(after_help = "Passwords are asked for on a terminal, and otherwise read from standard input, a line each.")]
pub enum Command {
    /// List the users
    List,
    /// Show a user
    Show { name: String },
    /// Add a user
    Add {
        name: String,
        /// For a program, which will use only tokens
        #[arg(long)]
        no_password: bool,
        #[command(flatten)]
        details: Details,
    },
    /// Change a user. Each list that is given replaces the old one, and '' empties it
    Edit {
        name: String,
        /// They cannot log in, and their tokens stop working
        #[arg(long)]
        disable: bool,
        /// Undo --disable
        #[arg(long, conflicts_with = "disable")]
        enable: bool,
        #[command(flatten)]
        details: Details,
    },
    /// Change your own password, or as an administrator set another's. It ends their sessions
    Password { name: Option<String> },
    /// Remove a user with their tokens and permissions. Their schedules go on
    Remove {
        name: String,
        #[command(flatten)]
        confirmation: Confirmation,
    },
    /// Add or update the users, groups and roles of an azkaban-users.xml. Users who exist keep their passwords
    Import { file: PathBuf },
}

#[derive(clap::Args)]
pub struct Details {
    /// Their mail address
    #[arg(long, value_name = "ADDRESS")]
    email: Option<String>,
    /// A role's permissions hold on every project. The role admin administers the site
    #[arg(long, alias = "role", value_delimiter = ',')]
    roles: Option<Vec<String>>,
    /// A group that does not exist yet is made
    #[arg(long, alias = "group", value_delimiter = ',')]
    groups: Option<Vec<String>>,
    /// The accounts that they may add to a project's proxy users
    #[arg(long, value_name = "ACCOUNTS", value_delimiter = ',')]
    proxy_users: Option<Vec<String>>,
}

/// As a comma list is typed.
pub fn names(list: Vec<String>) -> Vec<String> {
    list.iter().map(|name| name.trim().to_owned()).filter(|name| !name.is_empty()).collect()
}

impl From<Details> for UserChange {
    fn from(Details { email, roles, groups, proxy_users }: Details) -> Self {
        let [roles, groups, proxy_users] = [roles, groups, proxy_users].map(|list| list.map(names));
        Self { email, roles, groups, proxy_users, ..Self::default() }
    }
}

pub fn main(command: Command, remote: &Remote) -> Result<()> {
    let client = remote.client()?;
    let path = |name: &str| format!("users/{}", escape(name));
    let user: UserView = match command {
        Command::List => {
            let users = client.get_all("users?", |user: &UserView| user.name.clone())?;
            return remote.show(&users, |users| table(users));
        }
        Command::Show { name } => client.get(&path(&name))?,
        Command::Add { name, no_password, details } => {
            let password = (!no_password).then(|| prompt::new_password(&name)).transpose()?;
            client.post("users", &NewUser { name, details: UserChange { password, ..details.into() } })?
        }
        Command::Edit { name, disable, enable, details } => {
            let change = UserChange { is_disabled: (disable || enable).then_some(disable), ..details.into() };
            client.send(Method::PATCH, &path(&name), &change)?
        }
        Command::Password { name } => {
            let user = set_password(&client, name)?;
            return remote.show(&user, |user| display::line(format_args!("Changed the password of {}", user.name)));
        }
        Command::Remove { name, confirmation } => {
            confirmation.require("remove the user", &name)?;
            let user: UserView = client.send(Method::DELETE, &path(&name), &())?;
            return remote.show(&user, |user| display::line(format_args!("Removed {}", user.name)));
        }
        Command::Import { file } => {
            let xml = std::fs::read(&file).with_context(|| format!("cannot read {}", file.display()))?;
            let imported = client
                .post_bytes("user-imports", "application/xml", xml)
                .with_context(|| file.display().to_string())?;
            return remote.show(&imported, tell_of_import);
        }
    };
    remote.show(&user, |user| table(std::slice::from_ref(user)))
}

pub fn whoami(remote: &Remote) -> Result<()> {
    let client = remote.client()?;
    remote.show(&client.get("me")?, |me: &UserView| {
        display::line(format_args!("{} at {}", me.name, client.url))?;
        display::facts([
            ("Groups", me.groups.join(", ")),
            ("Roles", me.roles.join(", ")),
            ("On every project", me.permissions.to_string()),
        ])
    })
}

fn set_password(client: &Client, name: Option<String>) -> Result<UserView> {
    let me: UserView = client.get("me")?;
    if let Some(other) = name.filter(|name| *name != me.name) {
        let change = UserChange { password: Some(prompt::new_password(&other)?), ..UserChange::default() };
        return client.send(Method::PATCH, &format!("users/{}", escape(&other)), &change);
    }
    let change =
        PasswordChange { current: prompt::password("Current password")?, new: prompt::new_password(&me.name)? };
    client.send(Method::PUT, "me/password", &change).map(|()| me)
}

fn tell_of_import(imported: &Imported) -> Result<()> {
    imported.warnings.iter().for_each(|warning| display::warning(display::plain(warning)));
    let (added, updated) = (count(imported.added.len(), "user"), imported.updated.len());
    let (groups, roles) = (count(imported.groups as usize, "group"), count(imported.roles as usize, "role"));
    display::line(format_args!("Added {added} and updated {updated}, with {groups} and {roles}"))?;
    display::line(
        "Weir keeps only hashes of the passwords. The file holds them in the clear, so remove it when Azkaban is gone.",
    )
}

fn table(users: &[UserView]) -> Result<()> {
    let row = |user: &UserView| {
        let state = match (user.is_disabled, user.has_password) {
            (true, _) => "disabled",
            (false, true) => "active",
            (false, false) => "tokens only",
        };
        let [roles, groups, proxy_users] = [&user.roles, &user.groups, &user.proxy_users].map(|list| list.join(", "));
        [user.name.clone(), state.into(), roles, groups, proxy_users, user.email.clone().unwrap_or_default()]
    };
    display::table(["USER", "STATE", "ROLES", "GROUPS", "PROXY USERS", "EMAIL"], users.iter().map(row))
}
