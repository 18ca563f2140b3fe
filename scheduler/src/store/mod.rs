//! All SQL, in a file for each table.

pub mod attempts;
pub mod audit;
pub mod backfills;
pub mod batch;
pub mod blobs;
pub mod deadlines;
pub mod deliveries;
pub mod events;
pub mod feed;
pub mod firings;
pub mod grants;
pub mod log_chunks;
pub mod login_failures;
pub mod occurrences;
pub mod overview;
pub mod pools;
pub mod projects;
pub mod queue;
pub mod recent;
pub mod requests;
pub mod retries;
pub mod roles;
pub mod run_states;
pub mod run_views;
pub mod runs;
pub mod schedules;
pub mod secrets;
pub mod secrets_key;
pub mod site;
pub mod sizes;
pub mod tokens;
pub mod turns;
pub mod users;
mod values;
pub mod versions;
pub mod watching;
pub mod webhooks;
pub mod workers;

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use sqlx::migrate::MigrateError;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{ConnectOptions, Connection, Executor, PgConnection, PgPool};

pub use self::values::Time;

/// The channel of notifications between schedulers.
pub const CHANNEL: &str = "weir";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// `idle_session_timeout`, which takes the lead from a frozen scheduler, came with this version.
const OLDEST_POSTGRES: u32 = 14;

/// What is acknowledged must be on disk, and a scheduler that freezes must not hold its locks against the others.
const SESSION: &str = "SET idle_in_transaction_session_timeout = '20s';
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";

/// Connects, and brings the schema up to date.
pub async fn open(url: &str) -> Result<PgPool> {
    let is_postgres = ["postgres://", "postgresql://"].iter().any(|scheme| url.starts_with(scheme));
    // The parser's own message may quote the URL, password and all.
    let options: PgConnectOptions = url
        .parse()
        .ok()
        .filter(|_| is_postgres)
        .context("the database's URL is not of the form postgres://USER:PASSWORD@HOST:PORT/DATABASE")?;
    let options = options.application_name("weir").disable_statement_logging();
    let mut connection = connect(&options).await?;
    if let Some(major) =
        connection.server_version_num().map(|version| version / 10_000).filter(|&major| major < OLDEST_POSTGRES)
    {
        bail!("Weir needs Postgres {OLDEST_POSTGRES} or newer, and this server is version {major}");
    }
    let settings = sqlx::query_as("SELECT current_setting('server_encoding'), current_setting('fsync')");
    let (encoding, fsync): (String, String) = settings.fetch_one(&mut connection).await?;
    if !matches!(encoding.as_str(), "UTF8" | "SQL_ASCII") {
        bail!("the database's encoding is {encoding}, which cannot hold every name; create it with ENCODING 'UTF8'");
    }
    if fsync == "off" {
        tracing::warn!("Postgres has fsync off, so a crash of its machine can lose runs or repeat jobs");
    }
    sqlx::migrate!("../migrations").run(&mut connection).await.map_err(|error| match error {
        MigrateError::VersionMissing(_) => anyhow!("a newer version of Weir has used this database; run that version"),
        other => anyhow!("cannot bring the database's schema up to date: {other}"),
    })?;
    connection.close().await?;
    // A connection that has only just been used is trusted without a round trip.
    let pool = PgPoolOptions::new().max_connections(10).acquire_timeout(CONNECT_TIMEOUT).test_before_acquire(false);
    let pool = pool.before_acquire(|connection, history| {
        Box::pin(async move { Ok(history.idle_for < Duration::from_secs(1) || connection.ping().await.is_ok()) })
    });
    let pool = pool.after_connect(|connection, _| Box::pin(async move { connection.execute(SESSION).await.map(drop) }));
    Ok(pool.connect_lazy_with(options))
}

/// One connection outside the pool.
pub async fn connect(options: &PgConnectOptions) -> Result<PgConnection> {
    let cause = match tokio::time::timeout(CONNECT_TIMEOUT, options.connect()).await {
        Ok(Ok(connection)) => return Ok(connection),
        Ok(Err(sqlx::Error::Io(error))) => error.to_string(),
        Ok(Err(sqlx::Error::Database(error))) => error.message().to_owned(),
        Ok(Err(error)) => error.to_string(),
        Err(_) => format!("no answer within {} s", CONNECT_TIMEOUT.as_secs()),
    };
    let place = match options.get_socket() {
        Some(socket) => socket.display().to_string(),
        None => format!("{}:{}", options.get_host(), options.get_port()),
    };
    bail!("cannot connect to Postgres at {place}: {cause}")
}

pub async fn notify(db: impl sqlx::PgExecutor<'_>, topics: &[String]) -> sqlx::Result<()> {
    sqlx::query("SELECT pg_notify($1, topic) FROM unnest($2) AS topic").bind(CHANNEL).bind(topics).execute(db).await?;
    Ok(())
}
