use std::io::IsTerminal;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use console::Term;
use weir_shared::access::{NewToken, TokenRequest};

use crate::client::{Client, Login};
use crate::display;

#[derive(clap::Args)]
#[command(after_help = "The password is asked for on a terminal, and otherwise read from standard input.")]
pub struct Args {
    /// The server's address [default: the last login's, else http://127.0.0.1:8081]
    #[arg(env = "WEIR_URL")]
    address: Option<String>,
    /// The same as ADDRESS
    #[arg(long, hide = true)]
    url: Option<String>,
    #[arg(long, short, default_value = weir_scheduler::ADMIN)]
    user: String,
    /// Print a token for WEIR_TOKEN, and save nothing
    #[arg(long)]
    print_token: bool,
}

pub fn main(args: &Args) -> Result<()> {
    let credentials = BASE64_STANDARD.encode(format!("{}:{}", args.user, password(&args.user)?));
    let client = Client::new(args.url.as_deref().or(args.address.as_deref()), format!("Basic {credentials}"))?;
    let name = format!("weir login on {}", nix::unistd::gethostname()?.to_string_lossy());
    let NewToken { token, .. } = client.post("tokens", &TokenRequest { name, days: None })?;
    if args.print_token {
        return display::line(token);
    }
    Login { url: client.url.clone(), token }.save()?;
    display::line(format_args!("Logged in to {} as {}", client.url, args.user))
}

fn password(user: &str) -> Result<String> {
    if std::io::stdin().is_terminal() {
        Term::stderr().write_str(&format!("Password for {user}: "))?;
        return Ok(Term::stderr().read_secure_line()?);
    }
    Ok(std::io::stdin().lines().next().transpose()?.unwrap_or_default())
}
