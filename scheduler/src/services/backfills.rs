//! Starts the next dates of backfills as earlier ones end. Safe to run on every scheduler at once.

use std::sync::Arc;
use std::time::Duration;

use crate::operations::Operations;
use crate::signals::Topic;

const LOOK_EVERY: Duration = Duration::from_secs(5);
/// On a busy site runs end all the time, and most are no backfill's.
const REST: Duration = Duration::from_millis(20);

pub async fn run(operations: Arc<Operations>) {
    let serve = || async {
        let (mut changed, mut ended) =
            (operations.signals.subscribe(Topic::Backfills), operations.signals.subscribe(Topic::AnyEnded));
        loop {
            let is_active = operations.advance_backfills().await?;
            tokio::select! {
                () = changed.raised() => {}
                () = ended.raised(), if is_active => tokio::time::sleep(REST).await,
                () = tokio::time::sleep(LOOK_EVERY) => {}
            }
        }
    };
    super::keep_running("backfilling", serve).await;
}
