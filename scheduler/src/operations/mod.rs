//! Everything that a user can ask of a scheduler. Each interface is a thin layer over these.

mod accounts;
mod alerting;
mod backfills;
mod callbacks;
mod error;
mod feed;
mod firing;
mod leader;
mod logs;
mod projects;
mod reading;
mod rerun;
mod runs;
mod schedules;
mod webhooks;
mod workers;

use std::sync::Arc;

use jiff::tz::TimeZone;
use sqlx::PgPool;
use tokio::sync::Semaphore;
use weir_shared::run::Site;

pub use self::accounts::{ADMIN, User};
pub use self::error::{Error, Result};
pub use self::leader::Delivery;
pub use self::logs::LogQuery;
use crate::alerts::Courier;
use crate::catalog::Catalog;
use crate::metrics::Metrics;
use crate::signals::Signals;
use crate::store::log_chunks::LogStore;

pub struct Operations {
    pub db: PgPool,
    pub logs: LogStore,
    pub site: Arc<Site>,
    pub signals: Signals,
    pub metrics: Metrics,
    pub courier: Courier,
    zone: TimeZone,
    is_solo: bool,
    catalog: Catalog,
    /// Checking a password and loading a project each take a core and much memory, so few go at once.
    password_checks: Semaphore,
    project_loads: Semaphore,
}

impl Operations {
    pub fn new(db: PgPool, logs: LogStore, site: Site, zone: TimeZone, is_solo: bool, courier: Courier) -> Self {
        Self {
            db,
            logs,
            site: site.into(),
            signals: Signals::default(),
            metrics: Metrics::default(),
            courier,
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
