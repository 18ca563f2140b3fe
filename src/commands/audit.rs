use anyhow::Result;
use weir_shared::access::{AuditEntry, AuditFilter, AuditKind};

use crate::client::Remote;
use crate::display::{self, local_time, plain};

#[derive(clap::Args)]
pub struct Args {
    /// [default: the whole site, for its administrators]
    #[arg(long, value_name = "NAME")]
    project: Option<String>,
    /// Only what this user did
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
    /// Only entries of this kind, such as uploaded, run, kill or failed_login
    #[arg(long, value_parser = kind)]
    kind: Option<AuditKind>,
    /// Only entries with a lower id
    #[arg(long, value_name = "ID")]
    before: Option<i64>,
    /// How many entries to show
    #[arg(long, value_name = "N", default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..=1000))]
    limit: u32,
    #[command(flatten)]
    remote: Remote,
}

fn kind(word: &str) -> Result<AuditKind, String> {
    let kinds = || <AuditKind as strum::VariantNames>::VARIANTS.join(", ").to_lowercase();
    word.replace('-', "_").parse().map_err(|_| format!("the kinds are: {}", kinds()))
}

pub fn main(Args { project, user, kind, before, limit, remote }: Args) -> Result<()> {
    let filter = serde_urlencoded::to_string(AuditFilter { project, user, kind, before, limit: Some(limit) })?;
    let entries: Vec<AuditEntry> = remote.client()?.get(&format!("audit?{filter}"))?;
    let row = |entry: &AuditEntry| {
        let project = entry.project.clone().unwrap_or_default();
        [
            entry.id.to_string(),
            local_time(entry.at),
            plain(&entry.user),
            project,
            entry.kind.to_string(),
            plain(&entry.message),
        ]
    };
    remote.show(&entries, |entries| {
        display::table(["ID", "AT", "USER", "PROJECT", "KIND", "WHAT"], entries.iter().map(row))
    })
}
