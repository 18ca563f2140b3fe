//! Everything that a user can ask of a scheduler. Each interface is a thin layer over these.

mod access;
mod alerting;
mod backfills;
mod callbacks;
mod capped;
mod encryption;
mod error;
mod feed;
mod firing;
mod flow_schedules;
mod flows;
mod grants;
mod leader;
mod logs;
mod lookups;
pub mod overview;
mod passwords;
mod pools;
mod previews;
mod projects;
mod queue;
mod reading;
pub mod recent;
mod repeat;
mod rerun;
mod run_states;
mod runs;
mod schedules;
mod secrets;
mod steering;
mod tokens;
mod user_import;
mod users;
mod versions;
mod watching;
mod webhooks;
mod whole_logs;
mod workers;

use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;
use ipnet::IpNet;

use jiff::tz::TimeZone;
use sqlx::PgPool;
use tokio::sync::Semaphore;
use weir_shared::run::Site;

pub use self::access::{Lockdown, User};
pub use self::capped::Start;
pub use self::encryption::adopt_key;
pub use self::error::{Error, Result};
pub use self::leader::Delivery;
pub use self::logs::LogQuery;
pub use self::passwords::{ADMIN, reset_admin_password};
pub use self::run_states::RunState;
pub use self::runs::by_size;
pub use self::tokens::Kind;
pub use self::versions::{Arrival, Download};
pub use self::watching::{Attempts, Watched};
pub use self::whole_logs::Occurrences;
use crate::alerts::Courier;
use crate::catalog::Catalog;
use crate::metrics::Metrics;
use crate::signals::Signals;
use crate::store::log_chunks::LogStore;
use crate::vault::Vault;

pub struct AccessSettings {
    pub lockdown: Lockdown,
    /// A session ends after this long without use.
    pub session_life: Duration,
    /// Those whose `X-Forwarded-For` is believed.
    pub trusted_proxies: Vec<IpNet>,
}

/// What stands between users and this scheduler.
pub struct Front {
    pub is_https: bool,
    pub trusted_proxies: Vec<IpNet>,
}

pub struct Storage {
    pub db: PgPool,
    pub logs: LogStore,
    pub vault: Vault,
}

pub struct Operations {
    pub db: PgPool,
    pub logs: LogStore,
    pub site: Arc<Site>,
    pub signals: Signals,
    pub metrics: Metrics,
    pub courier: Courier,
    vault: Vault,
    zone: TimeZone,
    is_solo: bool,
    lockdown: Lockdown,
    session_life: Duration,
    pub front: Front,
    catalog: Catalog,
    /// Checking a password and loading a project each take a core and much memory, so few go at once.
    password_checks: Semaphore,
    project_loads: Semaphore,
}

impl Operations {
    pub fn new(
        Storage { db, logs, vault }: Storage,
        site: Site,
        zone: TimeZone,
        is_solo: bool,
        courier: Courier,
        access: AccessSettings,
    ) -> Self {
        Self {
            front: Front {
                is_https: site.url.as_ref().is_some_and(|url| url.starts_with("https:")),
                trusted_proxies: access.trusted_proxies,
            },
            lockdown: access.lockdown,
            session_life: access.session_life,
            db,
            logs,
            site: site.into(),
            signals: Signals::default(),
            metrics: Metrics::default(),
            courier,
            vault,
            zone,
            is_solo,
            catalog: Catalog::default(),
            password_checks: Semaphore::new(2),
            project_loads: Semaphore::new(2),
        }
    }

    pub async fn check_ready(&self) -> Result<()> {
        Ok(crate::store::site::ping(&self.db).await?)
    }
}

async fn on_a_thread<T: Send + 'static>(turns: &Semaphore, work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    let _turn = turns.acquire().await;
    tokio::task::spawn_blocking(work).await.map_err(|error| Error::Internal(error.into()))
}

fn random_bytes<const BYTES: usize>() -> Result<[u8; BYTES]> {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes).map(|()| bytes).map_err(|error| Error::Internal(anyhow!("{error}")))
}
