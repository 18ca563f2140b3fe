use std::path::PathBuf;

use anyhow::Result;
use weir_cluster::Cluster;

use crate::display;
use crate::serving::default_data_folder;

#[derive(clap::Args)]
#[command(
    after_help = "Run it on a server, with the server's settings. It works whether or not the server is running.\n\
    While WEIR_ADMIN_PASSWORD is set for a server, that becomes the password again at its next start."
)]
pub struct Args {
    /// A fleet's database
    #[arg(long, env = "WEIR_DATABASE_URL", value_name = "URL", hide_env_values = true)]
    database_url: Option<String>,
    /// The data folder of weir solo [default: as for weir solo, unless there is a --database-url]
    #[arg(long, env = "WEIR_DATA", value_name = "DIR")]
    data: Option<PathBuf>,
    /// The folder of initdb and postgres, as for weir solo
    #[arg(long, env = "WEIR_POSTGRES_BIN", value_name = "DIR")]
    postgres_bin: Option<PathBuf>,
}

pub fn main(args: Args) -> Result<()> {
    let (url, _started) = match args.database_url.filter(|_| args.data.is_none()) {
        Some(url) => (url, None),
        None => Cluster::reach(&args.data.map_or_else(default_data_folder, Ok)?, args.postgres_bin.as_deref())?,
    };
    let password = tokio::runtime::Runtime::new()?.block_on(weir_scheduler::reset_admin_password(&url))?;
    display::aside(format_args!("Log in as {} with this password. It is shown only this once.", weir_scheduler::ADMIN));
    display::line(password)
}
