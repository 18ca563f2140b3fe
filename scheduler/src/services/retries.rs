//! Starts the automatic retries of failed runs. Safe to run on every scheduler at once: a run is continued only once.

use std::sync::Arc;
use std::time::Duration;

use crate::operations::{Error, Operations};
use crate::signals::Topic;
use crate::store;

/// For a retry whose signal was lost, or that could not be stored at first.
const LOOK_EVERY: Duration = Duration::from_secs(5);

pub async fn run(operations: Arc<Operations>) {
    let serve = || async {
        let mut wanted = operations.signals.subscribe(Topic::Retries);
        loop {
            for run in store::retries::all(&operations.db).await? {
                let refusal = match operations.retry(run).await {
                    Err(Error::Unavailable(cause) | Error::Internal(cause)) => {
                        tracing::warn!(%run, "the run's retry is put off: {cause}");
                        continue;
                    }
                    // A conflict means that the run has been continued already.
                    Ok(()) | Err(Error::Conflict(_)) => None,
                    Err(refusal) => Some(refusal.to_string()),
                };
                store::retries::remove(&operations.db, run, refusal.as_deref()).await?;
            }
            let _ = tokio::time::timeout(LOOK_EVERY, wanted.raised()).await;
        }
    };
    super::keep_running("retrying failed runs", serve).await;
}
