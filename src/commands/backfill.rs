use anyhow::Result;
use serde_json::json;
use weir_shared::ids::{BackfillId, ScheduleId};
use weir_shared::run::{PRIORITY_PARAM, RunOptions};
use weir_shared::schedule::{BackfillDate, BackfillRequest, BackfillStatus, BackfillView};

use super::start::FlowName;
use crate::alerting::MailChoices;
use crate::client::{Client, Server};
use crate::display::{self, plain, time_in};
use crate::exit;
use crate::options::RunChoices;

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
    /// Run a flow once for each date of a range
    Start(Box<Start>),
    /// List the latest backfills
    List,
    /// Show a backfill and each of its dates
    Status(Existing),
    /// Kill its runs, and start no more dates
    Cancel(Existing),
    /// Run every failed or cancelled date again from its start, on the project's live version
    Retry(Existing),
}

#[derive(clap::Args)]
struct Existing {
    id: BackfillId,
    /// Wait for the end, and exit with 1 unless every date succeeds
    #[arg(long, short)]
    wait: bool,
}

#[derive(clap::Args)]
struct Start {
    #[command(flatten)]
    flow: FlowName,
    /// The first date, or date and time
    #[arg(long, value_name = "DATE")]
    from: String,
    /// The last, which is included
    #[arg(long, value_name = "DATE")]
    to: String,
    /// Which times get a run [default: the start of each day]
    #[arg(long, value_name = "EXPRESSION")]
    cron: Option<String>,
    /// Take the times, zone and options of this schedule
    #[arg(long, value_name = "ID", conflicts_with_all = ["cron", "zone"])]
    schedule: Option<ScheduleId>,
    /// [default: the site's]
    #[arg(long)]
    zone: Option<String>,
    /// How many dates run at once [default: 1]
    #[arg(long, value_name = "N")]
    parallel: Option<u32>,
    /// Live runs have 5 [default: 1]
    #[arg(long, value_name = "N")]
    priority: Option<i32>,
    /// Only list the dates
    #[arg(long, conflicts_with = "wait")]
    preview: bool,
    /// Wait for the end, and exit with 1 unless every date succeeds
    #[arg(long, short)]
    wait: bool,
    #[command(flatten)]
    choices: RunChoices,
    #[command(flatten)]
    mail: MailChoices,
}

pub fn main(args: Args) -> Result<()> {
    let client = args.server.client()?;
    let (mut backfill, wait): (BackfillView, bool) = match args.command {
        Command::List => return list(&client, args.json),
        Command::Status(Existing { id, wait }) => (client.get(&format!("backfills/{id}"))?, wait),
        Command::Cancel(Existing { id, wait }) => (client.post(&format!("backfills/{id}/cancel"), &json!({}))?, wait),
        Command::Retry(Existing { id, wait }) => (client.post(&format!("backfills/{id}/retry"), &json!({}))?, wait),
        Command::Start(start) => {
            let Start { flow, from, to, cron, schedule, zone, parallel, priority, preview, wait, choices, mail } =
                *start;
            let mut options = RunOptions::from(choices);
            options.params.extend(priority.map(|priority| (PRIORITY_PARAM.into(), priority.to_string())));
            mail.apply(&mut options);
            let request = BackfillRequest { from, to, cron, schedule, zone, parallel, options, preview };
            (client.post(&format!("{}/backfills", flow.path(&client)?), &request)?, wait)
        }
    };
    backfill.warnings.iter().for_each(display::warning);
    let (client, mut shown) = (client.patient(), String::new());
    while let Some(id) = backfill.id.filter(|_| wait && backfill.status.is_under_way()) {
        if !args.json && std::mem::replace(&mut shown, headline(&backfill)) != shown {
            display::line(&shown)?;
        }
        backfill = client.get(&format!("backfills/{id}?wait=1"))?;
    }
    let is_success = !wait || backfill.status == BackfillStatus::Succeeded;
    if args.json {
        display::json(&backfill)?;
    } else {
        let row = |date: &BackfillDate| {
            [
                time_in(date.time, &backfill.zone),
                display::status(date.status).to_string(),
                date.run.map(|run| run.to_string()).unwrap_or_default(),
            ]
        };
        display::table(["DATE", "STATUS", "RUN"], backfill.dates.iter().map(row))?;
        display::line(format_args!("\n{}", headline(&backfill)))?;
    }
    exit::unless(is_success)
}

fn headline(backfill: &BackfillView) -> String {
    let BackfillView { project, flow, status, date_counts, .. } = backfill;
    let Some(id) = backfill.id else {
        return format!(
            "A backfill of {project}/{flow} would make {}. Nothing was started.",
            display::count(backfill.dates.len(), "run")
        );
    };
    let obstacle =
        backfill.obstacle.as_deref().map(|obstacle| format!("\n  waiting: {}", plain(obstacle))).unwrap_or_default();
    format!("Backfill {id} of {project}/{flow} {status} ({}){obstacle}", display::counts(date_counts))
}

fn list(client: &Client, json: bool) -> Result<()> {
    let backfills: Vec<BackfillView> = client.get("backfills")?;
    match () {
        () if json => display::json(&backfills),
        () if backfills.is_empty() => display::line("No backfills yet."),
        () => backfills.iter().map(headline).try_for_each(display::line),
    }
}
