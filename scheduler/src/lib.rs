//! The scheduler. Any number may run: all of them serve HTTP, and one at a time leads.
//!
//! `engine` decides, `store` holds the SQL, `services` run in the background, and `http` is a thin layer over
//! `operations`.

mod ajax;
mod alerts;
mod catalog;
mod engine;
mod http;
mod metrics;
mod operations;
mod services;
mod signals;
mod store;
mod vault;
mod web;

use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use jiff::tz::TimeZone;
use tokio::net::TcpListener;
use weir_broker::Broker;
use weir_shared::run::Site;

pub use self::ajax::{OPERATIONS as AJAX_OPERATIONS, Operation as AjaxOperation};
pub use self::alerts::AlertSettings;
pub use self::engine::EngineSettings;
pub use self::operations::{ADMIN, AccessSettings, Lockdown};
use self::operations::{Operations, Storage};
use self::store::log_chunks::LogStore;
pub use self::vault::{KeySettings, SecretsKey};

pub struct SchedulerSettings {
    pub database_url: String,
    /// While it is set, this is the administrator's password.
    pub admin_password: Option<String>,
    /// Changes the site's zone, which is otherwise this machine's at the first start.
    pub zone: Option<String>,
    pub site: Site,
    pub engine: EngineSettings,
    pub alerts: AlertSettings,
    pub keys: KeySettings,
    pub access: AccessSettings,
}

/// Lets `admin` log in as an administrator again, and returns the password that it makes up.
pub async fn reset_admin_password(database_url: &str) -> Result<String> {
    Ok(operations::reset_admin_password(&store::open(database_url).await?).await?)
}

pub struct Scheduler {
    operations: Arc<Operations>,
    broker: Broker,
    engine: EngineSettings,
    /// The administrator's password, if it was made up at this start. It cannot be shown again.
    pub new_admin_password: Option<String>,
}

impl Scheduler {
    /// Fails at once if the database or the broker cannot be reached. Later outages are ridden out.
    pub async fn start(settings: SchedulerSettings, broker: Broker) -> Result<Self> {
        let find_zone = |name: &str| weir_shared::keys::zone(name).map_err(|cause| anyhow!(cause));
        settings.zone.as_deref().map(find_zone).transpose()?;
        let courier = alerts::Courier::new(settings.alerts)?;
        let (db, linked) = tokio::join!(store::open(&settings.database_url), broker.check());
        let db = db?;
        linked?;
        let logs = LogStore::open(&settings.database_url).await?;
        let machine = TimeZone::system();
        let zone = store::site::zone(&db, settings.zone.as_deref(), machine.iana_name().unwrap_or("UTC")).await?;
        let vault = operations::adopt_key(&db, settings.keys).await?;
        let operations = Arc::new(Operations::new(
            Storage { db, logs, vault },
            settings.site,
            find_zone(&zone)?,
            broker.is_local(),
            courier,
            settings.access,
        ));
        let new_admin_password = operations.set_up_admin(settings.admin_password).await?;
        tracing::info!("the site's time zone is {zone}");
        Ok(Self { operations, broker, engine: settings.engine, new_admin_password })
    }

    /// Runs until it is dropped, which is safe at any moment: all that was acknowledged is in the database.
    pub async fn serve(self, listener: TcpListener) -> Result<()> {
        let mut services = tokio::task::JoinSet::new();
        services.spawn(services::leader::run(self.operations.clone(), self.broker, self.engine));
        services.spawn(services::timers::run(self.operations.clone()));
        services.spawn(services::backfills::run(self.operations.clone()));
        services.spawn(services::retries::run(self.operations.clone()));
        services.spawn(services::listener::run(self.operations.clone()));
        tokio::select! {
            never = http::serve(listener, self.operations) => match never {},
            Some(Err(panic)) = services.join_next() => Err(panic).context("a background service stopped"),
        }
    }
}
