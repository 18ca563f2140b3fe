use anyhow::Result;
use ureq::http::Method;
use weir_shared::alert::{AlertKind, NewWebhook, WebhookFormat, WebhookView};

use crate::client::Server;
use crate::display::{self, plain};
use crate::options::one_of;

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
    /// List the webhooks
    List,
    /// Send alerts to a URL, and print the secret that they are signed with
    Add {
        /// With -, it is read from standard input, which keeps it out of the list of processes
        #[arg(value_name = "URL")]
        target: String,
        /// Only this project's alerts [default: those of the whole site]
        #[arg(long)]
        project: Option<String>,
        /// [default: generic]
        #[arg(long, value_parser = one_of::<WebhookFormat>())]
        format: Option<WebhookFormat>,
        /// Which alerts [default: failure,sla,firing]
        #[arg(long, value_name = "KINDS", value_delimiter = ',', value_parser = one_of::<AlertKind>())]
        on: Vec<AlertKind>,
    },
    /// Remove a webhook
    Remove { id: i32 },
}

pub fn main(args: Args) -> Result<()> {
    let client = args.server.client()?;
    let one: WebhookView = match args.command {
        Command::List => {
            let all: Vec<WebhookView> = client.get("webhooks")?;
            return if args.json { display::json(&all) } else { table(&all) };
        }
        Command::Add { target, project, format, on } => {
            let url = if target == "-" { std::io::read_to_string(std::io::stdin())?.trim().into() } else { target };
            client.post("webhooks", &NewWebhook { url, project, format, on })?
        }
        Command::Remove { id } => client.send(Method::DELETE, &format!("webhooks/{id}"), &())?,
    };
    if args.json {
        return display::json(&one);
    }
    table(std::slice::from_ref(&one))?;
    one.secret.iter().try_for_each(|secret| display::line(format_args!("\nIts secret, shown only this once: {secret}")))
}

fn table(webhooks: &[WebhookView]) -> Result<()> {
    let row = |webhook: &WebhookView| {
        let kinds: Vec<String> = webhook.on.iter().map(ToString::to_string).collect();
        let project = plain(webhook.project.as_deref().unwrap_or("(all)"));
        [webhook.id.to_string(), project, plain(&webhook.origin), webhook.format.to_string(), kinds.join(",")]
    };
    display::table(["WEBHOOK", "PROJECT", "TO", "FORMAT", "ON"], webhooks.iter().map(row))
}
