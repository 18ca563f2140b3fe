//! Brings stored runs and requests to the engine.

use anyhow::Result;
use jiff::Timestamp;
use sqlx::PgConnection;
use weir_shared::ids::RunId;

use crate::engine::{Engine, Request};
use crate::operations::Operations;
use crate::store;

const RUNS_AT_A_TIME: usize = 500;

/// Takes all that is waiting, so that no job starts while a cancel of its run lies unread.
pub async fn read(operations: &Operations, db: &mut PgConnection, engine: &mut Engine, now: Timestamp) -> Result<()> {
    let mut requests = store::requests::unanswered(&mut *db).await?;
    let unknown: Vec<RunId> =
        requests.iter().filter_map(|&(_, run, _)| run).filter(|&run| !engine.knows(run)).collect();
    admit(operations, db, engine, &unknown, now).await?;
    // Questions go last, because the engine starts what it can before it answers one.
    requests.sort_by_key(|(.., request)| matches!(request, Ok(Request::Explain { .. })));
    for (id, run, request) in requests {
        let request = request.inspect_err(|error| tracing::warn!("set aside a request that cannot be read: {error}"));
        engine.request(id, run.unwrap_or_default(), request.ok(), now);
    }
    Ok(())
}

/// Loads those of `runs` that have not ended.
pub async fn admit(
    operations: &Operations,
    db: &mut PgConnection,
    engine: &mut Engine,
    runs: &[RunId],
    now: Timestamp,
) -> Result<()> {
    for page in runs.chunks(RUNS_AT_A_TIME) {
        for row in store::runs::rows(&mut *db, page).await?.into_iter().filter(|row| !row.has_ended()) {
            match operations.load_run(db, &row).await {
                Ok(run) => engine.admit(run, now),
                Err(sqlx::Error::Decode(cause)) => {
                    tracing::error!(run = %row.id(), "the run's stored state cannot be read: {cause}");
                    store::runs::fail_directly(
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
