//! Brings stored runs and requests to the engine.

use anyhow::Result;
use jiff::Timestamp;
use sqlx::PgConnection;
use weir_shared::ids::RunId;

use crate::engine::{Engine, Request};
use crate::operations::{Error, Operations};
use crate::store;

const PAGE: usize = 500;

/// Says whether more requests may be waiting.
pub async fn read(operations: &Operations, db: &mut PgConnection, engine: &mut Engine) -> Result<bool> {
    let requests = store::requests::oldest(&mut *db, PAGE).await?;
    let unknown: Vec<RunId> =
        requests.iter().filter_map(|&(_, run, _)| run).filter(|&run| !engine.knows(run)).collect();
    admit(operations, db, engine, &unknown).await?;
    let is_full = requests.len() == PAGE;
    for (id, run, request) in requests {
        let run = run.unwrap_or_default();
        let request =
            request.inspect_err(|error| tracing::warn!("set aside a request that cannot be read: {error}")).ok();
        if request == Some(Request::Retry) {
            match operations.retry(run).await {
                Err(Error::Unavailable(error)) => return Err(error),
                Err(error) => tracing::warn!(%run, "the run is not retried: {error}"),
                Ok(()) => {}
            }
        }
        engine.request(id, run, request, Timestamp::now());
    }
    Ok(is_full)
}

/// Loads those of `runs` that have not ended.
pub async fn admit(operations: &Operations, db: &mut PgConnection, engine: &mut Engine, runs: &[RunId]) -> Result<()> {
    for page in runs.chunks(PAGE) {
        for row in store::runs::rows(&mut *db, page).await?.into_iter().filter(|row| !row.has_ended()) {
            match operations.load_run(db, &row).await {
                Ok(run) => engine.admit(run, Timestamp::now()),
                Err(sqlx::Error::Decode(cause)) => {
                    tracing::error!(run = %row.id(), "the run's stored state cannot be read: {cause}");
                    store::runs::fail_unreadable(
                        &mut *db,
                        row.id(),
                        &format!("its stored state cannot be read: {cause}"),
                    )
                    .await?;
                }
                Err(error) => return Err(error.into()),
            }
        }
    }
    Ok(())
}
