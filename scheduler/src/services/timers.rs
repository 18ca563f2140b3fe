//! Fires schedules and judges their deadlines, each at its time. Safe to run on every scheduler at once.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use crate::operations::Operations;
use crate::signals::Topic;
use crate::store;

/// For a change whose signal was lost, and for a clock that was set.
const LOOK_EVERY: Duration = Duration::from_secs(2);
/// While another scheduler holds what is due, in case it dies with it.
const LOOK_AGAIN: Duration = Duration::from_millis(50);

pub async fn run(operations: Arc<Operations>) {
    let serve = || async {
        let mut changed = operations.signals.subscribe(Topic::Schedules);
        loop {
            let (firing, deadline) =
                (store::schedules::first_due(&operations.db).await?, store::deadlines::first(&operations.db).await?);
            let until = |at: Timestamp| Duration::try_from(at.duration_since(Timestamp::now())).unwrap_or_default();
            let wait = firing.into_iter().chain(deadline).map(until).fold(LOOK_EVERY, Duration::min);
            if tokio::time::timeout(wait, changed.raised()).await.is_ok() {
                continue;
            }
            let now = Timestamp::now();
            let [fires, judges] = [firing, deadline].map(|at| at.is_some_and(|at| at <= now));
            let has_fired = fires && operations.fire_due_schedules(now).await?;
            let has_judged = judges && operations.judge_deadlines(now).await?;
            if (fires || judges) && !has_fired && !has_judged {
                tokio::time::sleep(LOOK_AGAIN).await;
            }
        }
    };
    super::keep_running("firing schedules", serve).await;
}
