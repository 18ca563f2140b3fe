use anyhow::Result;
use weir_shared::api::{WaitReason, Why};
use weir_shared::ids::RunId;

use super::status::headline;
use crate::client::{Server, escape};
use crate::display::{self, plain};

#[derive(clap::Args)]
pub struct Args {
    run: RunId,
    /// One job, by nested id [default: all that wait]
    job: Option<String>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    server: Server,
}

pub fn main(args: &Args) -> Result<()> {
    let client = args.server.client()?;
    let query = args.job.as_deref().map(|job| format!("?job={}", escape(job))).unwrap_or_default();
    let why: Why = client.get(&format!("runs/{}/why{query}", args.run))?;
    if args.json {
        return display::json(&why);
    }
    headline(&client.get(&format!("runs/{}", args.run))?)?;
    if let Some(wait) = why.run.as_ref().filter(|wait| args.job.is_none() || wait.reason == WaitReason::NoLeader) {
        display::line(format_args!("  waiting: {}", plain(&wait.message)))?;
    }
    match &args.job {
        _ if !why.jobs.is_empty() => {
            display::table(["JOB", "WHY"], why.jobs.into_iter().map(|(job, wait)| [job, plain(&wait.message)]))
        }
        Some(job) if why.run.as_ref().is_none_or(|wait| wait.reason != WaitReason::NoLeader) => {
            display::line(format_args!("`{job}` is not waiting."))
        }
        None if why.run.is_none() => display::line("Nothing is waiting."),
        _ => Ok(()),
    }
}
