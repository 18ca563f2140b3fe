use anyhow::Result;

use crate::serving::{BrokerSettings, Logging, SchedulerChoices, StopSignals};

#[derive(clap::Args)]
pub struct Args {
    /// postgres://USER:PASSWORD@HOST:PORT/DATABASE, direct or through a pool in session mode
    #[arg(long, env = "WEIR_DATABASE_URL", value_name = "URL", hide_env_values = true)]
    database_url: String,
    #[command(flatten)]
    broker: BrokerSettings,
    #[command(flatten)]
    logging: Logging,
    #[command(flatten)]
    scheduler: SchedulerChoices,
}

pub fn main(args: Args) -> Result<()> {
    tokio::runtime::Runtime::new()?.block_on(serve(args))
}

async fn serve(args: Args) -> Result<()> {
    args.logging.become_a_server()?;
    let mut signals = StopSignals::listen()?;
    let serving = async {
        let listener = args.scheduler.bind().await?;
        args.scheduler.start(args.database_url, args.broker.broker()?, &listener).await?.serve(listener).await
    };
    tokio::select! {
        ended = serving => ended,
        () = signals.next() => Ok(()),
    }
}
