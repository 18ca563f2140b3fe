//! A server's settings for who may do what.

use std::net::IpAddr;
use std::time::Duration;

use ipnet::IpNet;
use weir_scheduler::{AccessSettings, Lockdown};

use crate::options::duration;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Deed {
    Create,
    Upload,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Access")]
pub struct AccessChoices {
    /// To create projects, or to upload, also takes a role with CREATEPROJECTS or UPLOADPROJECTS
    #[arg(long, env = "WEIR_LOCKDOWN", value_name = "DEEDS", value_delimiter = ',')]
    lockdown: Vec<Deed>,
    /// A browser's or an Ajax client's session ends after this long without use
    #[arg(long, env = "WEIR_SESSION_IDLE", value_name = "TIME", default_value = "24h", value_parser = session_life)]
    session_idle: Duration,
    /// The addresses or networks of your reverse proxies. Only their X-Forwarded-For is believed
    #[arg(long, env = "WEIR_TRUSTED_PROXIES", value_name = "NETWORKS", value_delimiter = ',', value_parser = network)]
    trusted_proxies: Vec<IpNet>,
    #[arg(skip)]
    pub jobs_reach_the_data: bool,
}

fn session_life(text: &str) -> Result<Duration, String> {
    let is_sane = |life: &Duration| (Duration::from_secs(1)..=Duration::from_hours(366 * 24)).contains(life);
    Some(duration(text)?).filter(is_sane).ok_or("it must be from a second to a year".into())
}

fn network(text: &str) -> Result<IpNet, &'static str> {
    let network = text.trim().parse().or_else(|_| text.trim().parse::<IpAddr>().map(IpNet::from));
    network.map_err(|_| "write an address, or a network such as 10.0.0.0/8")
}

impl From<AccessChoices> for AccessSettings {
    fn from(choices: AccessChoices) -> Self {
        let [creating, uploading] = [Deed::Create, Deed::Upload].map(|deed| choices.lockdown.contains(&deed));
        let lockdown = Lockdown { creating, uploading, code: choices.jobs_reach_the_data };
        Self { lockdown, session_life: choices.session_idle, trusted_proxies: choices.trusted_proxies }
    }
}
