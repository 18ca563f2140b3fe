use anyhow::Result;
use jiff::Timestamp;
use ureq::http::Method;
use weir_shared::access::{NewToken, Permission, TokenRequest, TokenView, UserView};

use crate::client::{Remote, escape};
use crate::display::{self, local_time, plain};
use crate::prompt;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List tokens
    List(Owner),
    /// Make a token for WEIR_TOKEN, and print it. Unless you administer the site, it asks for your password
    Create {
        /// What it is for
        name: String,
        /// Until it expires [default: 90]
        #[arg(long, value_name = "N")]
        days: Option<u32>,
        #[command(flatten)]
        owner: Owner,
    },
    /// Revoke a token
    Revoke { id: i64 },
}

#[derive(clap::Args)]
pub struct Owner {
    /// For administrators: whose [default: yours]
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
}

pub fn main(command: Command, remote: &Remote) -> Result<()> {
    let client = remote.client()?;
    let me: UserView = client.get("me")?;
    let path = |owner: &Owner| format!("users/{}/tokens", escape(owner.user.as_ref().unwrap_or(&me.name)));
    match command {
        Command::List(owner) => remote.show(&client.get(&path(&owner))?, |tokens: &Vec<_>| table(tokens)),
        Command::Create { name, days, owner } => {
            let is_admin = me.permissions.allow(Permission::Admin);
            let password = (!is_admin).then(|| prompt::password(&format!("Password for {}", me.name))).transpose()?;
            let made: NewToken = client.post(&path(&owner), &TokenRequest { name, days, password })?;
            remote.show(&made, |NewToken { token, details }| {
                let until = local_time(details.expires_at);
                display::aside(format_args!(
                    "Token {} of {} lasts until {until}. It is shown only this once.",
                    details.id, details.user
                ));
                display::line(token)
            })
        }
        Command::Revoke { id } => {
            let token: TokenView = client.send(Method::DELETE, &format!("tokens/{id}"), &())?;
            remote.show(&token, |token| display::line(format_args!("Revoked token {id} of {}", token.user)))
        }
    }
}

fn table(tokens: &[TokenView]) -> Result<()> {
    let row = |token: &TokenView| {
        let expires = if token.expires_at < Timestamp::now() { "expired".into() } else { local_time(token.expires_at) };
        let used = token.used_at.map_or("never".into(), local_time);
        [token.id.to_string(), plain(&token.name), local_time(token.created_at), used, expires]
    };
    display::table(["TOKEN", "NAME", "MADE", "LAST USED", "EXPIRES"], tokens.iter().map(row))
}
