use anyhow::{Result, bail};
use weir_shared::api::ProjectView;
use weir_shared::ids::WorkerId;
use weir_shared::run::{Concurrency, PRIORITY_PARAM, RunOptions, WORKER_PARAM};

use super::follow::AfterStart;
use crate::alerting::MailChoices;
use crate::client::{Server, escape};
use crate::options::{RunChoices, one_of};

#[derive(clap::Args)]
pub struct Args {
    project: String,
    /// [default: the project's only flow]
    flow: Option<String>,
    #[command(flatten)]
    after: AfterStart,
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
    mail: MailChoices,
    #[command(flatten)]
    server: Server,
}

pub fn main(args: Args) -> Result<()> {
    let client = args.server.client()?;
    let project = format!("projects/{}", escape(&args.project));
    let flow = match args.flow {
        Some(flow) => flow,
        None => match &client.get::<ProjectView>(&project)?.flows[..] {
            [only] => only.clone(),
            flows => bail!("name the flow; `{}` has {}", args.project, super::project::describe_flows(flows)),
        },
    };
    let mut options =
        RunOptions { concurrency: args.concurrency, pipeline_level: args.pipeline_level, ..args.choices.into() };
    options.params.extend(args.priority.map(|priority| (PRIORITY_PARAM.into(), priority.to_string())));
    options.params.extend(args.worker.map(|worker| (WORKER_PARAM.into(), worker.to_string())));
    args.mail.apply(&mut options);
    let accepted = client.post(&format!("{project}/flows/{}/runs", escape(&flow)), &options)?;
    args.after.carry_out(client, &accepted)
}
