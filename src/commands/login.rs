use anyhow::{Context, Result};
use ureq::http::Method;
use weir_shared::access::{NewToken, TokenRequest, TokenView};

use crate::client::{Client, Login, Refused};
use crate::{display, prompt};

#[derive(clap::Args)]
#[command(after_help = "The password is asked for on a terminal, and otherwise read from standard input.")]
pub struct Args {
    /// The server's address [default: the last login's, else http://127.0.0.1:8081]
    #[arg(env = "WEIR_URL")]
    address: Option<String>,
    /// The same as ADDRESS
    #[arg(long, hide = true)]
    url: Option<String>,
    /// [default: the last login's, else admin]
    #[arg(long, short)]
    user: Option<String>,
    /// Print a token for WEIR_TOKEN, and save nothing
    #[arg(long)]
    print_token: bool,
}

pub fn main(args: Args) -> Result<()> {
    let user = args.user.or(Login::read().map(|login| login.user)).unwrap_or(weir_scheduler::ADMIN.into());
    let client = Client::with_password(
        args.url.or(args.address).as_deref(),
        &user,
        &prompt::password(&format!("Password for {user}"))?,
    )?;
    let name = format!("weir login on {}", nix::unistd::gethostname()?.to_string_lossy());
    let NewToken { token, details } = client.post("tokens", &TokenRequest { name, days: None, password: None })?;
    if args.print_token {
        return display::line(token);
    }
    // Once it is forgotten, no logout could revoke it.
    if let Some(earlier) = Login::read().filter(|earlier| earlier.url == client.url) {
        let _ = revoke(&earlier);
    }
    Login { url: client.url.clone(), user, token, token_id: details.id }.save()?;
    let until = display::local_time(details.expires_at);
    display::line(format_args!("Logged in to {} as {}, until {until}", client.url, details.user))
}

fn revoke(login: &Login) -> Result<TokenView> {
    login.client()?.send(Method::DELETE, &format!("tokens/{}", login.token_id), &())
}

pub fn log_out() -> Result<()> {
    let login = Login::read().context("not logged in")?;
    let revoked = revoke(&login);
    Login::forget()?;
    match revoked {
        Err(error) if error.downcast_ref::<Refused>().is_none_or(|refused| refused.0.status != 401) => {
            Err(error
                .context(format!("the login is forgotten here, but its token, {}, was not revoked", login.token_id)))
        }
        _ => display::line(format_args!("Logged out of {}", login.url)),
    }
}
