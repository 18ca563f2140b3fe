//! Hears what other schedulers have stored, and raises the same signals here.

use std::sync::Arc;

use sqlx::postgres::PgListener;

use crate::operations::Operations;
use crate::signals::Topic;
use crate::store::CHANNEL;

pub async fn run(operations: Arc<Operations>) {
    let listen = || async {
        let mut listener = PgListener::connect_with(&operations.db).await?;
        listener.listen(CHANNEL).await?;
        loop {
            if let Some(topic) = Topic::from_payload(listener.recv().await?.payload()) {
                operations.signals.raise(topic);
            }
        }
    };
    super::keep_running("listening to other schedulers", listen).await;
}
