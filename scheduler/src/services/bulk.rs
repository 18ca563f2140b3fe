//! Stores workers' logs and serves them archives. Whatever fails here goes unanswered, and the worker asks again.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;
use weir_broker::{Address, Inbox, Incoming, Outbox};
use weir_shared::message::{BulkAsk, BulkReply, BulkRequest, LogChunk, PIECE_BYTES, SessionId};

use crate::operations::Operations;
use crate::signals::Topic;
use crate::store;

/// Fewer than either pool has connections, so that readers of logs and of state always find one.
const AT_ONCE: usize = 3;
/// If no task ends within this, their connections are taken to be cut.
const HUNG_AFTER: Duration = Duration::from_secs(30);
const MOST_IN_A_COPY: usize = 16;

pub async fn serve(operations: Arc<Operations>, (mut inbox, outbox): (Inbox<BulkRequest>, Outbox<BulkReply>)) {
    let mut tasks = JoinSet::new();
    loop {
        let first = inbox.next().await;
        let mut chunks = Vec::new();
        let requests: Vec<_> =
            std::iter::once(first).chain(std::iter::from_fn(|| inbox.try_next())).take(MOST_IN_A_COPY).collect();
        for incoming in requests {
            if matches!(incoming, Incoming::Connected) {
                outbox.send(Address::EveryWorker, &BulkReply::Repeat);
            }
            let Incoming::Message(from, BulkRequest { id, ask }) = incoming else { continue };
            match ask {
                BulkAsk::StoreLog(chunk) if chunk.data.len() <= PIECE_BYTES => chunks.push((from, id, chunk)),
                BulkAsk::StoreLog(_) => _ = operations.metrics.messages_set_aside.inc(),
                BulkAsk::Fetch { hash, piece } => {
                    make_room(&mut tasks).await;
                    let (operations, outbox) = (operations.clone(), outbox.clone());
                    tasks.spawn(async move {
                        match store::blobs::piece(&operations.db, hash, piece).await {
                            Ok(data) => {
                                outbox.send(Address::Worker(from), &BulkReply::Done { id, data: data.map(Into::into) })
                            }
                            Err(error) => tracing::warn!("cannot read an archive: {error}"),
                        }
                    });
                }
            }
        }
        if !chunks.is_empty() {
            make_room(&mut tasks).await;
            tasks.spawn(store_logs(operations.clone(), outbox.clone(), chunks));
        }
    }
}

async fn make_room(tasks: &mut JoinSet<()>) {
    while tasks.len() >= AT_ONCE {
        if tokio::time::timeout(HUNG_AFTER, tasks.join_next()).await.is_err() {
            tasks.shutdown().await;
        }
    }
}

async fn store_logs(operations: Arc<Operations>, outbox: Outbox<BulkReply>, chunks: Vec<(SessionId, u64, LogChunk)>) {
    if let Err(error) = operations.logs.add(chunks.iter().map(|(.., chunk)| chunk)).await {
        return tracing::warn!("cannot store logs: {error:#}");
    }
    for (from, id, chunk) in chunks {
        outbox.send(Address::Worker(from), &BulkReply::Done { id, data: None });
        operations.signals.raise(Topic::Changed(chunk.attempt.run));
    }
}
