//! Requests on the lane for logs and archives. Each is repeated until it is answered.
//!
//! A worker has only a window's worth of bytes under way, so bulk data cannot fill the broker's memory.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::{Notify, Semaphore, oneshot};
use tokio::task::JoinSet;
use weir_broker::{Address, Broker, Inbox, Incoming, Lane, Outbox};
use weir_shared::message::{Blob, BlobHasher, BulkAsk, BulkReply, BulkRequest, LogChunk, PIECE_BYTES};

const WINDOW_BYTES: usize = 2 << 20;
/// What a request counts for at least, which bounds their number too.
const SMALLEST_SHARE: usize = 32 << 10;
const FIRST_REPEAT: Duration = Duration::from_secs(1);
const SLOWEST_REPEAT: Duration = Duration::from_secs(16);

pub struct Bulk {
    outbox: Outbox<BulkRequest>,
    shared: Arc<Shared>,
    last_id: AtomicU64,
    log_window: Semaphore,
    fetch_window: Semaphore,
    _listener: JoinSet<()>,
}

#[derive(Default)]
struct Shared {
    waiting: Mutex<HashMap<u64, oneshot::Sender<Option<Bytes>>>>,
    reconnected: Notify,
}

impl Shared {
    fn waiting(&self) -> MutexGuard<'_, HashMap<u64, oneshot::Sender<Option<Bytes>>>> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn listen(self: Arc<Self>, mut inbox: Inbox<BulkReply>) {
        loop {
            match inbox.next().await {
                Incoming::Message(_, BulkReply::Done { id, data }) => {
                    drop(self.waiting().remove(&id).map(|asker| asker.send(data)))
                }
                Incoming::Message(_, BulkReply::Repeat) | Incoming::Connected => self.reconnected.notify_waiters(),
                _ => {}
            }
        }
    }
}

impl Bulk {
    pub fn start(broker: &Broker, address: Address) -> Self {
        let (inbox, outbox) = broker.link(address, Lane::Bulk);
        let shared = Arc::new(Shared::default());
        let mut listener = JoinSet::new();
        listener.spawn(shared.clone().listen(inbox));
        let (log_window, fetch_window) = (Semaphore::new(WINDOW_BYTES), Semaphore::new(WINDOW_BYTES));
        Self { outbox, shared, last_id: 0.into(), log_window, fetch_window, _listener: listener }
    }

    async fn ask(&self, ask: BulkAsk) -> Option<Bytes> {
        let request = BulkRequest { id: self.last_id.fetch_add(1, Ordering::Relaxed), ask };
        let (answer, mut answered) = oneshot::channel();
        self.shared.waiting().insert(request.id, answer);
        let mut pause = FIRST_REPEAT;
        loop {
            let reconnected = self.shared.reconnected.notified();
            self.outbox.send(Address::Leader, &request);
            tokio::select! {
                data = &mut answered => return data.ok().flatten(),
                () = reconnected => {}
                () = tokio::time::sleep(pause) => pause = (pause * 2).min(SLOWEST_REPEAT),
            }
        }
    }

    /// Stores the chunk that `read` makes. It is called only once there is room, so waiting logs stay on disk.
    pub async fn store_log<E>(&self, size: usize, read: impl FnOnce() -> Result<LogChunk, E>) -> Result<(), E> {
        let _room = self.log_window.acquire_many(size.max(SMALLEST_SHARE) as u32).await;
        self.ask(BulkAsk::StoreLog(read()?)).await;
        Ok(())
    }

    /// Writes a blob to `out`, and checks it against its name.
    pub async fn fetch(&self, blob: Blob, out: &mut (impl AsyncWrite + Unpin)) -> Result<(), String> {
        let piece = |piece| async move {
            let _room = self.fetch_window.acquire_many(PIECE_BYTES as u32).await;
            self.ask(BulkAsk::Fetch { hash: blob.hash, piece }).await
        };
        let mut pieces = stream::iter(0..blob.pieces()).map(piece).buffered(WINDOW_BYTES / PIECE_BYTES);
        let mut hasher = BlobHasher::default();
        while let Some(piece) = pieces.next().await {
            let piece = piece.ok_or("the scheduler no longer has it")?;
            hasher.update(&piece);
            out.write_all(&piece).await.map_err(|error| error.to_string())?;
        }
        out.flush().await.map_err(|error| error.to_string())?;
        if hasher.finish() != blob {
            return Err("what arrived does not match its checksum".into());
        }
        Ok(())
    }
}
