use anyhow::{Result, bail};
use weir_shared::ids::WorkerId;
use weir_shared::project::ProjectView;
use weir_shared::run::{Concurrency, PRIORITY_PARAM, RunOptions, WORKER_PARAM};

use super::follow::AfterStart;
use crate::alerting::MailChoices;
use crate::client::{Client, Server, escape};
use crate::options::{LogicalTime, RunChoices, one_of};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    flow: FlowName,
    #[command(flatten)]
    after: AfterStart,
    #[command(flatten)]
    time: LogicalTime,
    /// Repeating the command with the same key gives the same run, and starts no other
    #[arg(long, value_name = "KEY")]
    idempotency_key: Option<String>,
    #[command(flatten)]
    choices: ServerRunChoices,
    #[command(flatten)]
    server: Server,
}

#[derive(clap::Args)]
pub struct FlowName {
    project: String,
    /// [default: the project's only flow]
    flow: Option<String>,
}

impl FlowName {
    /// In the API.
    pub fn path(&self, client: &Client) -> Result<String> {
        let project = format!("projects/{}", escape(&self.project));
        let flow = match &self.flow {
            Some(flow) => flow.clone(),
            None => match &client.get::<ProjectView>(&project)?.flows[..] {
                [only] => only.clone(),
                flows => bail!("name the flow; `{}` has {}", self.project, super::project::describe_flows(flows)),
            },
        };
        Ok(format!("{project}/flows/{}", escape(&flow)))
    }
}

/// For a run that is started by hand or by a schedule.
#[derive(clap::Args)]
pub struct ServerRunChoices {
    #[command(flatten)]
    choices: RunChoices,
    /// What to do if the flow has an unfinished run
    #[arg(long, value_name = "CHOICE", default_value = "skip", value_parser = one_of::<Concurrency>())]
    concurrency: Concurrency,
    /// With pipeline, a job waits for: 1 itself in the run before, 2 also its children, 3 that whole run
    #[arg(long, value_name = "LEVEL")]
    pipeline_level: Option<u8>,
    /// Higher gets free slots first [default: 5]
    #[arg(long, value_name = "N")]
    priority: Option<i32>,
    /// Run only on this worker, as `weir worker list` numbers it
    #[arg(long, value_name = "ID")]
    worker: Option<WorkerId>,
    #[command(flatten)]
    pub mail: MailChoices,
}

impl From<ServerRunChoices> for RunOptions {
    fn from(args: ServerRunChoices) -> Self {
        let mut options =
            Self { concurrency: args.concurrency, pipeline_level: args.pipeline_level, ..args.choices.into() };
        options.params.extend(args.priority.map(|priority| (PRIORITY_PARAM.into(), priority.to_string())));
        options.params.extend(args.worker.map(|worker| (WORKER_PARAM.into(), worker.to_string())));
        args.mail.apply(&mut options);
        options
    }
}

pub fn main(args: Args) -> Result<()> {
    let client = args.server.client()?;
    let options = RunOptions { time: args.time.time, ..args.choices.into() };
    let accepted =
        client.post_once(&format!("{}/runs", args.flow.path(&client)?), args.idempotency_key.as_deref(), &options)?;
    args.after.carry_out(client, &accepted)
}
