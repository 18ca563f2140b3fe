use anyhow::Result;
use serde_json::json;
use weir_shared::alert::{DeliveryState, DeliveryView};
use weir_shared::ids::RunId;

use crate::client::{Server, query};
use crate::display::{self, local_time, plain};
use crate::options::one_of;

#[derive(clap::Args)]
pub struct Args {
    /// Only this project's
    #[arg(long)]
    project: Option<String>,
    /// Only this run's
    #[arg(long, value_name = "ID")]
    run: Option<RunId>,
    /// Only those in this state
    #[arg(long, value_parser = one_of::<DeliveryState>())]
    state: Option<DeliveryState>,
    /// How many, newest first
    #[arg(long, value_name = "N", default_value_t = 20)]
    limit: u32,
    /// Try these pending or failed deliveries again now
    #[arg(long, value_name = "IDS", value_delimiter = ',', conflicts_with_all = ["project", "run", "state", "limit"])]
    retry: Vec<i64>,
    /// Print the records as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    server: Server,
}

pub fn main(args: Args) -> Result<()> {
    let client = args.server.client()?;
    let records: Vec<DeliveryView> = if args.retry.is_empty() {
        let query = query([
            ("project", args.project),
            ("run", args.run.map(|run| run.to_string())),
            ("state", args.state.map(|state| state.to_string())),
            ("limit", Some(args.limit.to_string())),
        ]);
        client.get(&format!("deliveries?{query}"))?
    } else {
        args.retry.iter().map(|id| client.post(&format!("deliveries/{id}/retry"), &json!({}))).collect::<Result<_>>()?
    };
    if args.json {
        return display::json(&records);
    }
    let row = |record: DeliveryView| {
        let next = record.due_at.map(|at| format!("next try at {}", local_time(at)));
        [
            record.id.to_string(),
            local_time(record.created_at),
            record.run.map(|run| run.to_string()).unwrap_or_default(),
            plain(&format!("{} {}", record.channel, record.recipient)),
            plain(&record.subject),
            record.state.to_string(),
            record.tries.to_string(),
            plain(&Vec::from_iter(record.detail.into_iter().chain(next)).join("; ")),
        ]
    };
    display::table(
        ["DELIVERY", "MADE", "RUN", "TO", "SUBJECT", "STATE", "TRIES", "DETAIL"],
        records.into_iter().map(row),
    )
}
