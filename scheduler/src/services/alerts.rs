//! Reads the feed, and puts the mail, webhooks and callbacks that it calls for in the outbox.

use std::convert::Infallible;
use std::time::Duration;

use anyhow::Result;

use super::feed::{Stretch, next_stretch, promptly, within};
use crate::operations::Operations;
use crate::signals::Topic;
use crate::store;
use crate::store::feed::Reader;

/// Ample for a stretch of nothing but large failed runs, which would otherwise time out at every try.
const WORK_WAIT: Duration = Duration::from_secs(600);

/// A stretch that is read twice adds nothing, because deliveries have keys.
pub async fn run(operations: &Operations) -> Result<Infallible> {
    loop {
        let Some(Stretch { source, entries, last }) = next_stretch(operations, Reader::Alerts).await? else { continue };
        let deliveries = within(WORK_WAIT, operations.deliveries_for(source, &entries)).await?;
        if !deliveries.is_empty() {
            let add = async {
                let mut transaction = operations.db.begin().await?;
                let vault = operations.vault_for(&mut transaction).await?;
                store::deliveries::add(&mut transaction, vault, &deliveries).await?;
                anyhow::Ok(transaction.commit().await?)
            };
            promptly(add).await?;
            operations.signals.raise(Topic::Deliveries);
        }
        promptly(store::feed::advance(&operations.db, Reader::Alerts, last)).await?;
    }
}
