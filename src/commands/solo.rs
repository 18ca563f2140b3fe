use std::path::PathBuf;

use anyhow::Result;
use tokio::task::block_in_place;
use weir_broker::Broker;
use weir_cluster::Cluster;
use weir_shared::message::Intake;
use weir_worker::fleet::Worker;

use crate::serving::{Logging, SchedulerChoices, StopSignals, WorkerChoices, default_data_folder};

#[derive(clap::Args)]
#[command(
    after_help = "SIGTERM or Ctrl-C lets running jobs finish, and their runs go on at the next start. A second one kills them."
)]
pub struct Args {
    /// Where the database and the runs are kept [default: /var/lib/weir as root, else ~/.local/share/weir]
    #[arg(long, env = "WEIR_DATA", value_name = "DIR")]
    data: Option<PathBuf>,
    /// The folder of initdb and postgres [default: found on PATH or where packages put it]
    #[arg(long, env = "WEIR_POSTGRES_BIN", value_name = "DIR")]
    postgres_bin: Option<PathBuf>,
    /// When not started as root: let users who are not administrators upload, edit jobs and give parameters,
    /// although their jobs can then reach all of Weir's data
    #[arg(long, env = "WEIR_TRUST_USERS")]
    trust_users: bool,
    #[command(flatten)]
    worker: WorkerChoices,
    #[command(flatten)]
    logging: Logging,
    #[command(flatten)]
    scheduler: SchedulerChoices,
}

pub fn main(args: Args) -> Result<()> {
    args.logging.become_a_server()?;
    let runtime = tokio::runtime::Runtime::new()?;
    let mut cluster = None;
    let served = runtime.block_on(serve(args, &mut cluster));
    // The scheduler goes first, so that it never sees its database vanish.
    drop(runtime);
    drop(cluster);
    served
}

async fn serve(mut args: Args, cluster: &mut Option<Cluster>) -> Result<()> {
    let data = args.data.map_or_else(default_data_folder, Ok)?;
    let mut settings = args.worker.settings(data.join("work"))?;
    let listener = args.scheduler.bind().await?;
    let accounts = &mut settings.runner.accounts;
    args.scheduler.access.jobs_reach_the_data = accounts.job_account.is_none() && !args.trust_users;
    let cluster = cluster
        .insert(block_in_place(|| Cluster::start(&data, args.postgres_bin.as_deref(), accounts.job_account.as_ref()))?);
    if let Some(blacklist) = &mut accounts.proxy_blacklist {
        blacklist.extend(cluster.account.iter().map(|account| account.name.clone()));
    }
    args.scheduler.keys.default_to_own_in(&data)?;
    let broker = Broker::local();
    let worker = Worker::start(settings, &broker).await?;
    let course = StopSignals::listen()?.steer_worker(Intake::Closed);
    let scheduler = args.scheduler.start(cluster.url(), broker, &listener).await?;
    tokio::select! {
        ended = tokio::spawn(scheduler.serve(listener)) => ended?,
        ended = tokio::spawn(worker.run(course)) => ended?,
    }
}
