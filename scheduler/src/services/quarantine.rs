//! Finds the run that makes Postgres refuse a whole batch, and ends it, so that it holds no other up.

use std::collections::BTreeMap;

use anyhow::Result;
use sqlx::{Connection, PgConnection};
use weir_shared::ids::RunId;

use crate::engine::Batch;
use crate::store;

/// What Postgres said, if it refused the data itself: bad values, a broken constraint, or one of its limits.
pub fn refusal(error: &anyhow::Error) -> Option<&str> {
    let refusal = error.downcast_ref::<sqlx::Error>()?.as_database_error()?;
    let code = refusal.code()?;
    ["22", "23", "54"].iter().any(|class| code.starts_with(class)).then(|| refusal.message())
}

/// Tries each run's part of a refused batch alone, keeping none. Returns the runs that it ended.
///
/// Such a run is not retried, since what was refused may have been a success. Its jobs are killed as strays.
pub async fn end_the_guilty(db: &mut PgConnection, epoch: i64, batch: Batch) -> Result<Vec<RunId>> {
    let mut parts: BTreeMap<RunId, Batch> = BTreeMap::new();
    batch
        .attempts
        .into_iter()
        .for_each(|(id, attempt)| _ = parts.entry(id.run).or_default().attempts.insert(id, attempt));
    batch.events.into_iter().for_each(|event| parts.entry(event.0).or_default().events.push(event));
    batch.runs.into_iter().for_each(|change| parts.entry(change.id).or_default().runs.push(change));
    batch.specs.into_iter().for_each(|(run, spec)| _ = parts.entry(run).or_default().specs.insert(run, spec));
    let mut guilty = Vec::new();
    for (run, part) in parts {
        let mut trial = db.begin().await?;
        let tried = store::batch::store(&mut trial, epoch, &part, &[]).await;
        trial.rollback().await?;
        if let Some(cause) = tried.as_ref().err().and_then(refusal) {
            let reason = format!("its state could not be stored, so what its last jobs did is not known: {cause}");
            store::runs::fail_directly(&mut *db, run, &reason).await?;
            guilty.push(run);
        }
    }
    Ok(guilty)
}
