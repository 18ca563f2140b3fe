mod manage;

use std::path::PathBuf;

use anyhow::Result;
use weir_shared::message::Intake;
use weir_worker::fleet::Worker;

use crate::serving::{BrokerSettings, Logging, StopSignals, WorkerChoices, default_data_folder};

#[derive(clap::Args)]
#[command(subcommand_negates_reqs = true)]
#[command(after_help = "SIGTERM or Ctrl-C lets the worker finish its runs. A second one kills their jobs.")]
pub struct Args {
    #[command(subcommand)]
    command: Option<manage::Command>,
    /// Where runs work. Several workers may share it [default: /var/lib/weir/work as root, else ~/.local/share/weir/work]
    #[arg(long, env = "WEIR_WORK_DIR", value_name = "DIR")]
    work_dir: Option<PathBuf>,
    #[command(flatten)]
    broker: BrokerSettings,
    #[command(flatten)]
    worker: WorkerChoices,
    #[command(flatten)]
    logging: Logging,
}

pub fn main(mut args: Args) -> Result<()> {
    match args.command.take() {
        Some(command) => manage::main(command),
        None => serve(args),
    }
}

/// One thread is enough, since the jobs are other processes, and it saves a wake-up at every step.
#[tokio::main(flavor = "current_thread")]
async fn serve(args: Args) -> Result<()> {
    args.logging.become_a_server()?;
    let settings =
        args.worker.settings(args.work_dir.map_or_else(|| anyhow::Ok(default_data_folder()?.join("work")), Ok)?)?;
    let broker = args.broker.broker()?;
    broker.check().await?;
    let worker = Worker::start(settings, &broker).await?;
    worker.run(StopSignals::listen()?.steer_worker(Intake::OwnRuns)).await
}
