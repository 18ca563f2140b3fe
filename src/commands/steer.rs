//! The commands for a live run. Each is one request.

use anyhow::Result;
use serde_json::json;
use ureq::http::Method;
use weir_shared::api::{JobEdit, Note, RunView};
use weir_shared::ids::RunId;

use crate::client::{Server, escape};
use crate::display;
use crate::options::key_value;

#[derive(clap::Subcommand)]
pub enum Steer {
    /// Kill a run's jobs, and cancel those that have not started
    Cancel(OnRun),
    /// Let a run's queued and running jobs finish, and queue no more
    Pause(OnRun),
    /// Let a paused run go on
    Resume(OnRun),
    /// Give the failed jobs of a live run another attempt
    Retry(OnRun),
    /// Kill one job. It is retried if it has retries left
    Kill(OnJob),
    /// Count a job of a live run as done, because its work was done by hand
    MarkDone {
        /// What was done
        #[arg(long)]
        note: String,
        #[command(flatten)]
        on: OnJob,
    },
    /// Set properties of a job that has not started, or has failed, in one live run
    Edit {
        #[command(flatten)]
        on: OnJob,
        #[arg(value_name = "KEY=VALUE", required = true, value_parser = key_value, help_heading = None::<&str>)]
        properties: Vec<(String, String)>,
    },
}

#[derive(clap::Args)]
pub struct OnRun {
    run: RunId,
    /// Print the run as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    server: Server,
}

#[derive(clap::Args)]
pub struct OnJob {
    #[command(flatten)]
    run: OnRun,
    /// By nested id, outer:inner
    #[arg(help_heading = None::<&str>)]
    job: String,
}

pub fn main(steer: Steer) -> Result<()> {
    let job = |on: &OnJob, action: &str| format!("jobs/{}{action}", escape(&on.job));
    let (method, path, body, on) = match steer {
        Steer::Cancel(on) => (Method::POST, "cancel".into(), json!({}), on),
        Steer::Pause(on) => (Method::POST, "pause".into(), json!({}), on),
        Steer::Resume(on) => (Method::POST, "resume".into(), json!({}), on),
        Steer::Retry(on) => (Method::POST, "retry-failed".into(), json!({}), on),
        Steer::Kill(on) => (Method::POST, job(&on, "/kill"), json!({}), on.run),
        Steer::MarkDone { on, note } => (Method::POST, job(&on, "/mark-done"), json!(Note { note }), on.run),
        Steer::Edit { on, properties } => {
            (Method::PATCH, job(&on, ""), json!(JobEdit { properties: properties.into_iter().collect() }), on.run)
        }
    };
    let run: RunView = on.server.client()?.send(method, &format!("runs/{}/{path}", on.run), &body)?;
    if on.json { display::json(&run) } else { super::status::headline(&run) }
}
