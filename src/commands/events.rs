use anyhow::Result;
use weir_shared::feed::{Change, CloudEvent, EventPage};
use weir_shared::ids::RunId;

use super::follow::LONG_WAIT;
use crate::client::{Server, query};
use crate::display;

#[derive(clap::Args)]
pub struct Args {
    /// Go on with new events as they come
    #[arg(long, short)]
    follow: bool,
    /// Start past the event with this id [default: 0, or with --follow the latest]
    #[arg(long, value_name = "ID")]
    after: Option<u64>,
    /// Only this project's
    #[arg(long)]
    project: Option<String>,
    /// Only those of flows with this name
    #[arg(long)]
    flow: Option<String>,
    /// Only this run's
    #[arg(long, value_name = "ID")]
    run: Option<RunId>,
    /// Only these kinds (run, job, worker, firing, sla, project) or changes, as in run.failed,sla
    #[arg(long = "type", value_name = "TYPES")]
    types: Option<String>,
    /// Print CloudEvents: one array, or with --follow one event on each line
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    server: Server,
}

pub fn main(args: &Args) -> Result<()> {
    let mut client = args.server.client()?;
    let path = |after: Option<String>, wait: u32| {
        let query = query([
            ("after", after),
            ("wait", Some(wait.to_string())),
            ("project", args.project.clone()),
            ("flow", args.flow.clone()),
            ("run", args.run.map(|run| run.to_string())),
            ("type", args.types.clone()),
        ]);
        format!("events?{query}")
    };
    // The first request does not wait, so that the place is fixed before any outage.
    let start = args.after.or((!args.follow).then_some(0));
    let mut page: EventPage = client.get(&path(start.map(|after| after.to_string()), 0))?;
    if args.follow {
        client = client.patient();
    }
    let mut all = Vec::new();
    loop {
        match (args.json, args.follow) {
            (true, false) => all.append(&mut page.events),
            (true, true) => page.events.iter().try_for_each(|event| display::line(serde_json::to_string(event)?))?,
            (false, _) => display::bytes(page.events.iter().map(describe).collect::<String>().as_bytes())?,
        }
        if !page.more && !args.follow {
            return if args.json { display::json(&all) } else { Ok(()) };
        }
        page = client.get(&path(Some(page.next.to_string()), if args.follow { LONG_WAIT } else { 0 }))?;
    }
}

fn describe(event: &CloudEvent) -> String {
    let detail = match &event.data {
        Change::Run(change) => change.detail.clone(),
        Change::Worker(change) => Some(change.name.clone()),
        Change::Firing { firing, .. } => firing.reason.clone(),
        Change::Sla { missed, .. } => Some(missed.describe()),
        Change::Project { edited, .. } => Some(edited.describe()),
    };
    let mut line = format!("{} {} {}", event.id, display::local_time(event.time), event.data.name());
    line.extend(event.data.project_and_flow().map(|(project, flow)| format!(" {project}/{flow}")));
    line.push_str(&format!(" {}", event.subject));
    line.extend(detail.map(|detail| format!(": {detail}")));
    display::plain(&line) + "\n"
}
