use anyhow::{Result, anyhow, ensure};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use weir_shared::cron::Cron;

use crate::{display, options};

#[derive(clap::Args)]
pub struct Args {
    /// Quartz's six or seven fields, crontab's five, or a form such as @daily
    expression: String,
    /// The zone that the expression is read in [default: this machine's]
    #[arg(long)]
    zone: Option<String>,
    /// Show firings after this time [default: now]
    #[arg(long, value_name = "RFC3339", value_parser = options::time)]
    after: Option<Timestamp>,
    /// How many to show
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    count: u32,
    /// Print them as a JSON list, in UTC
    #[arg(long)]
    json: bool,
}

pub fn main(args: &Args) -> Result<()> {
    let cron = Cron::parse(&args.expression).map_err(|cause| anyhow!(cause))?;
    let zone = args.zone.as_deref().map(weir_shared::keys::zone).transpose().map_err(|cause| anyhow!(cause))?;
    let zone = zone.unwrap_or_else(TimeZone::system);
    let first = cron.next_after(args.after.unwrap_or_else(Timestamp::now), &zone);
    ensure!(first.is_some(), "`{}` does not fire again; check its day, month and year", args.expression);
    let mut firings = std::iter::successors(first, |&at| cron.next_after(at, &zone)).take(args.count as usize);
    if args.json {
        return display::json(&firings.collect::<Vec<_>>());
    }
    firings.try_for_each(|at| display::line(at.to_zoned_datetime(zone.clone()).strftime("%a %Y-%m-%d %H:%M:%S %Z")))
}
