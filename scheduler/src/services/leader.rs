//! Takes the lead when it is free, and then drives the engine: gather what has come, decide, store, and only then send.
//!
//! Reports that come while one batch is being stored make up the next, so batches grow with the load by themselves.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use tokio::task::JoinSet;
use tokio::time::{Instant, MissedTickBehavior, interval, sleep};
use weir_broker::{Address, Broker, Incoming, Lane, Outbox};
use weir_shared::ids::Ticket;
use weir_shared::message::{Notice, PROTOCOL, Report};

use super::{bulk, inbox};
use crate::engine::{Batch, Engine, EngineSettings};
use crate::operations::Operations;
use crate::signals::Topic;
use crate::store;

/// Keeps the leader's connection from timing out, finds requests whose signal was lost, and expires workers.
const TICK: Duration = Duration::from_secs(2);
const MOST_REPORTS_IN_A_BATCH: usize = 2_000;

pub async fn run(operations: Arc<Operations>, broker: Broker, settings: EngineSettings) {
    let term = || async {
        let ended = lead(&operations, &broker, settings).await;
        operations.metrics.is_leader.set(0);
        operations.metrics.workers.set(0);
        ended
    };
    super::keep_running("scheduling", term).await;
}

async fn lead(operations: &Arc<Operations>, broker: &Broker, settings: EngineSettings) -> Result<Infallible> {
    let mut db = store::connect(&operations.db.connect_options()).await?;
    let epoch = store::site::take_the_lead(&mut db).await?;
    let mut requests = operations.signals.subscribe(Topic::Requests);
    let workers = store::workers::all(&mut db).await?;
    let mut engine = Engine::new(settings, operations.site.clone(), Ticket(epoch), workers, Timestamp::now());
    let unfinished = store::runs::unfinished(&mut db).await?;
    inbox::admit(operations, &mut db, &mut engine, &unfinished).await?;
    tracing::info!("leading, with {} unfinished runs", unfinished.len());
    operations.metrics.is_leader.set(1);

    let (mut reports, outbox) = broker.link::<Report, Notice>(Address::Leader, Lane::Control);
    let mut bulk_service = JoinSet::new();
    bulk_service.spawn(bulk::serve(operations.clone(), broker.link(Address::Leader, Lane::Bulk)));
    let mut ticks = interval(TICK);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        let (mut first, mut has_requests, mut is_tick) = (None, false, false);
        let until_wake =
            engine.next_wake().map(|at| at.duration_since(Timestamp::now()).try_into().unwrap_or_default());
        tokio::select! {
            incoming = reports.next() => first = Some(incoming),
            () = requests.raised() => has_requests = true,
            _ = ticks.tick() => is_tick = true,
            () = async { sleep(until_wake.unwrap_or_default()).await }, if until_wake.is_some() => {}
        }
        // First, while the engine still agrees with the store: a run that it has just ended would look new to it.
        if (requests.take() || has_requests || is_tick) && inbox::read(operations, &mut db, &mut engine).await? {
            operations.signals.raise(Topic::Requests);
        }
        let now = Timestamp::now();
        for incoming in first.into_iter().chain(std::iter::from_fn(|| reports.try_next())).take(MOST_REPORTS_IN_A_BATCH)
        {
            hear(operations, &mut engine, &outbox, incoming, now);
        }
        if is_tick {
            engine.expire_workers(now);
        }
        let batch = engine.flush(now);
        if !batch.is_empty() {
            let topics: Vec<Topic> = announcements(&batch).collect();
            let began = Instant::now();
            store::batch::store(
                &mut db,
                epoch,
                &batch,
                &topics.iter().map(|topic| topic.payload()).collect::<Vec<_>>(),
            )
            .await?;
            batch.notices.iter().for_each(|(session, notice)| outbox.send(Address::Worker(*session), notice));
            operations.metrics.stored(&batch, began.elapsed());
            operations.metrics.workers.set(engine.worker_count() as i64);
            for topic in topics.into_iter().chain(batch.runs.iter().map(|run| Topic::Changed(run.id))) {
                operations.signals.raise(topic);
            }
            log_workers(&batch);
        }
    }
}

fn hear(
    operations: &Operations,
    engine: &mut Engine,
    outbox: &Outbox<Notice>,
    incoming: Incoming<Report>,
    now: Timestamp,
) {
    match incoming {
        Incoming::Message(session, report) => engine.report(session, report, now),
        Incoming::Connected => {
            engine.set_reachable(true, now);
            outbox.send(Address::EveryWorker, &Notice::RollCall);
        }
        Incoming::Disconnected => engine.set_reachable(false, now),
        Incoming::OtherProtocol(session, theirs) => {
            operations.metrics.messages_set_aside.inc();
            let reason = format!("a worker speaks protocol {theirs}, and this scheduler speaks {PROTOCOL}");
            tracing::warn!("{reason}");
            outbox.send(Address::Worker(session), &Notice::Refused(reason));
        }
        Incoming::Malformed(cause) => {
            operations.metrics.messages_set_aside.inc();
            tracing::warn!("set aside {cause}");
        }
    }
}

/// What waiters on any scheduler want to know of a batch.
fn announcements(batch: &Batch) -> impl Iterator<Item = Topic> {
    let answered = batch.answers.iter().map(|(request, _)| Topic::Answered(*request));
    let retries = (!batch.retries.is_empty()).then_some(Topic::Requests);
    batch.ended().map(|run| Topic::Ended(run.id)).chain(answered).chain(retries)
}

fn log_workers(batch: &Batch) {
    for worker in batch.workers.values() {
        match worker.lost_at {
            Some(_) => tracing::warn!("worker {} ({}) is lost: its lease has run out", worker.id, worker.name),
            None => tracing::info!("worker {} ({}) has joined with {} slots", worker.id, worker.name, worker.slots),
        }
    }
}
