use anyhow::Result;
use weir_shared::api::{EventView, RunView};
use weir_shared::ids::RunId;

use super::follow::{self, LONG_WAIT};
use super::status::headline;
use crate::client::{Client, Server};
use crate::display;
use crate::display::progress::Progress;

#[derive(clap::Args)]
pub struct Args {
    run: RunId,
    /// One job, by nested id [default: all of them, each line prefixed]
    job: Option<String>,
    /// Go on until the job's attempt, or the run, has ended
    #[arg(long, short)]
    follow: bool,
    /// Which of the job's attempts, from 0 [default: the last]
    #[arg(long, value_name = "N", requires = "job")]
    attempt: Option<u32>,
    /// The run's own log: every change with its time, and no output
    #[arg(long, conflicts_with = "job")]
    events: bool,
    #[command(flatten)]
    server: Server,
}

pub fn main(args: &Args) -> Result<()> {
    let mut client = args.server.client()?;
    let run = |client: &Client| client.get::<RunView>(&format!("runs/{}", args.run));
    let has_ended = run(&client)?.status.is_finished();
    if args.follow {
        client = client.patient();
    }
    match &args.job {
        Some(job) => job_log(&client, args, job, args.follow || has_ended),
        None if args.events => follow::events(&client, args.run, args.follow, |events| {
            display::bytes(events.iter().map(describe).collect::<String>().as_bytes()).map(|()| LONG_WAIT)
        }),
        None => {
            follow::replay(&client, args.run, Progress::new(None), true, args.follow)?;
            headline(&run(&client)?)
        }
    }
}

fn job_log(client: &Client, args: &Args, job: &str, to_the_end: bool) -> Result<()> {
    let (mut attempt, mut offset) = (args.attempt, 0);
    loop {
        let piece = client.log(args.run, job, attempt, offset, if to_the_end { LONG_WAIT } else { 0 })?;
        display::bytes(&piece.bytes)?;
        if piece.is_complete || !to_the_end && piece.bytes.is_empty() {
            return Ok(());
        }
        (attempt, offset) = (Some(piece.attempt), piece.next_offset);
    }
}

fn describe(event: &EventView) -> String {
    let mut line = format!("{} {}", display::local_time(event.at), event.job.as_deref().unwrap_or("run"));
    line.extend(event.attempt.filter(|&number| number > 0).map(|number| format!(" (retry {number})")));
    line.extend(event.status.map(|status| format!(" {}", display::status(status))));
    line.extend(event.detail.as_deref().map(|detail| format!(": {}", display::plain(detail))));
    line + "\n"
}
