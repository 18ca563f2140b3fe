//! Takes the lead when it is free, and then drives the engine: gather what has come, decide, store, and only then send.
//!
//! Reports that come while one batch is being stored make up the next, so batches grow with the load by themselves.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use sqlx::PgConnection;
use tokio::task::JoinSet;
use tokio::time::{Instant, MissedTickBehavior, interval, sleep, timeout};
use weir_broker::{Address, Broker, Inbox, Incoming, Lane, Outbox};
use weir_shared::api::WorkerState;
use weir_shared::ids::{Ticket, WorkerId};
use weir_shared::message::{Notice, PROTOCOL, Report};

use super::{bulk, companions, inbox, quarantine};
use crate::engine::{Batch, Engine, EngineSettings};
use crate::operations::Operations;
use crate::signals::Topic;
use crate::store;

/// Keeps the leader's connection from timing out, finds requests whose signal was lost, and checks on workers.
const TICK: Duration = Duration::from_secs(2);
const MOST_REPORTS_IN_A_BATCH: usize = 2_000;
/// A connection that has been cut without a word is given up after this, plus time for each row.
const DATABASE_WAIT: Duration = Duration::from_secs(20);
const DATABASE_WAIT_PER_ROW: Duration = Duration::from_millis(1);

pub async fn run(operations: Arc<Operations>, broker: Broker, settings: EngineSettings) {
    let term = || async {
        let ended = lead(&operations, &broker, settings).await;
        operations.metrics.is_leader.set(0);
        operations.metrics.workers.set(0);
        ended
    };
    super::keep_running("scheduling", term).await;
}

/// Leases are timed by this. It reads as the wall clock did when the term began, and never jumps.
#[derive(Clone, Copy)]
struct SteadyClock {
    wall: Timestamp,
    steady: Instant,
}

impl SteadyClock {
    fn now(self) -> Timestamp {
        self.wall + self.steady.elapsed()
    }

    /// A new term then starts from the right time.
    fn check(self) -> Result<()> {
        ensure!(
            self.now().duration_since(Timestamp::now()).unsigned_abs() < TICK * 2,
            "the system's clock has been set"
        );
        Ok(())
    }
}

struct Term<'a> {
    operations: &'a Operations,
    db: PgConnection,
    epoch: i64,
    engine: Engine,
    reports: Inbox<Report>,
    outbox: Outbox<Notice>,
    clock: SteadyClock,
    /// What was last logged of each worker: its start and its state.
    logged: HashMap<WorkerId, (i64, WorkerState)>,
}

async fn lead(operations: &Arc<Operations>, broker: &Broker, settings: EngineSettings) -> Result<Infallible> {
    let mut db = store::connect(&operations.db.connect_options()).await?;
    // One that lacks the database's key leaves the lead to those that have it.
    patiently(0, operations.check_key(&mut db)).await?;
    patiently(0, store::site::prepare_to_lead(&mut db)).await?;
    // A statement that waited for the lock would hold a snapshot, and with it every dead row.
    let epoch = loop {
        match patiently(0, store::site::try_to_lead(&mut db)).await? {
            Some(epoch) => break epoch,
            None => sleep(Duration::from_millis(250)).await,
        }
    };
    let clock = SteadyClock { wall: Timestamp::now(), steady: Instant::now() };
    let mut requests = operations.signals.subscribe(Topic::Requests);
    let workers = patiently(0, store::workers::records(&mut db, None)).await?;
    let logged = workers.iter().map(|worker| (worker.id, (worker.starts, worker.state))).collect();
    let mut engine = Engine::new(settings, operations.site.clone(), Ticket(epoch), workers, clock.now());
    engine.is_queue_held = patiently(0, store::queue::is_held(&mut db)).await?;
    patiently(0, store::pools::sizes(&mut db))
        .await?
        .into_iter()
        .for_each(|(name, size)| engine.pools.resize(&name, Some(size)));
    let unfinished = patiently(0, store::runs::unfinished(&mut db)).await?;
    patiently(unfinished.len() * 1_000, inbox::admit(operations, &mut db, &mut engine, &unfinished, clock.now()))
        .await?;
    tracing::info!("leading, with {} unfinished runs", unfinished.len());
    operations.metrics.is_leader.set(1);

    let (reports, outbox) = broker.link(Address::Leader, Lane::Control);
    let mut bulk_service = JoinSet::new();
    bulk_service.spawn(bulk::serve(operations.clone(), broker.link(Address::Leader, Lane::Bulk)));
    let _companions = companions::start(operations, broker);
    let mut term = Term { operations, db, epoch, engine, reports, outbox, clock, logged };
    let mut ticks = interval(TICK);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut is_first = true;
    loop {
        let (mut first, mut has_requests, mut is_tick) = (None, false, false);
        let until_wake =
            term.engine.next_wake().map(|at| at.duration_since(clock.now()).try_into().unwrap_or_default());
        tokio::select! {
            incoming = term.reports.next() => first = Some(incoming),
            () = requests.raised() => has_requests = true,
            _ = ticks.tick() => is_tick = true,
            () = async { sleep(until_wake.unwrap_or_default()).await }, if until_wake.is_some() => {}
        }
        // First, while the engine still agrees with the store: a run that it has just ended would look new to it.
        if requests.take() || has_requests || is_tick || is_first {
            patiently(0, inbox::read(operations, &mut term.db, &mut term.engine, clock.now())).await?;
            is_first = false;
        }
        term.gather(first);
        if is_tick {
            clock.check()?;
            patiently(0, operations.check_key(&mut term.db)).await?;
            term.engine.check_workers(clock.now());
        }
        term.commit().await?;
    }
}

async fn patiently<T, E: Into<anyhow::Error>>(rows: usize, work: impl Future<Output = Result<T, E>>) -> Result<T> {
    let wait = DATABASE_WAIT + DATABASE_WAIT_PER_ROW.saturating_mul(rows.try_into().unwrap_or(u32::MAX));
    timeout(wait, work).await.ok().context("Postgres does not answer")?.map_err(Into::into)
}

impl Term<'_> {
    fn gather(&mut self, mut first: Option<Incoming<Report>>) {
        for _ in 0..MOST_REPORTS_IN_A_BATCH {
            let Some(incoming) = first.take().or_else(|| self.reports.try_next()) else { return };
            self.hear(incoming, self.clock.now());
        }
    }

    fn hear(&mut self, incoming: Incoming<Report>, now: Timestamp) {
        match incoming {
            Incoming::Message(from, report) => self.engine.report(from, report, now),
            Incoming::Connected => {
                self.engine.set_reachable(true, now);
                self.outbox.send(Address::EveryWorker, &Notice::RollCall);
            }
            Incoming::Disconnected => self.engine.set_reachable(false, now),
            Incoming::OtherProtocol(from, theirs) => {
                let reason = format!("a worker speaks protocol {theirs}, and this scheduler speaks {PROTOCOL}");
                self.set_aside(&format!("a message: {reason}"));
                self.outbox.send(Address::Worker(from), &Notice::Refused(reason));
            }
            Incoming::Malformed(cause) => self.set_aside(&cause),
        }
    }

    fn set_aside(&self, what: &str) {
        self.operations.metrics.messages_set_aside.inc();
        tracing::warn!("set aside {what}");
    }

    async fn commit(&mut self) -> Result<()> {
        let mut batch = self.engine.flush(self.clock.now());
        if batch.is_empty() {
            return Ok(());
        }
        let topics: Vec<Topic> = announcements(&batch).collect();
        let payloads: Vec<String> = topics.iter().map(|topic| topic.payload()).collect();
        let began = Instant::now();
        let storing = store::batch::store(&mut self.db, self.epoch, &batch, &payloads);
        if let Err(error) = patiently(batch.attempts.len() + batch.events.len(), storing).await {
            if quarantine::refusal(&error).is_some() {
                let trials = batch.runs.len() * 100;
                for run in patiently(trials, quarantine::end_the_guilty(&mut self.db, self.epoch, batch)).await? {
                    self.set_aside(&format!("run {run}, whose state cannot be stored"));
                }
            }
            return Err(error);
        }
        if !batch.secrets.is_empty() {
            self.add_secrets(&mut batch).await?;
        }
        batch.notices.iter().for_each(|(session, notice)| self.outbox.send(Address::Worker(*session), notice));
        for topic in topics.into_iter().chain(batch.runs.iter().map(|run| Topic::Changed(run.id))) {
            self.operations.signals.raise(topic);
        }
        if !(batch.events.is_empty() && batch.handled.is_empty() && batch.workers.is_empty()) {
            self.operations.signals.raise(Topic::Unsequenced);
        }
        self.operations.metrics.stored(&batch, began.elapsed());
        self.operations.metrics.workers.set(self.engine.worker_count() as i64);
        for worker in batch.workers.values() {
            if self.logged.insert(worker.id, (worker.starts, worker.state)) != Some((worker.starts, worker.state)) {
                tracing::info!("worker {} ({}) is {}", worker.id, worker.name, worker.state);
            }
        }
        Ok(())
    }

    /// They are read for each sending, so an attempt gets the values of the moment, whichever scheduler has set them.
    async fn add_secrets(&mut self, batch: &mut Batch) -> Result<()> {
        let wanted = batch.secrets.values().flat_map(|(project, names)| names.iter().map(|name| (*project, &**name)));
        let values = patiently(0, self.operations.secret_values(&mut self.db, wanted.collect())).await?;
        for (session, notice) in std::mem::take(&mut batch.notices) {
            let Notice::Orders(mut orders) = notice else {
                batch.notices.push((session, notice));
                continue;
            };
            for assignment in &mut orders.assign {
                let own = batch.secrets.get(&assignment.ticket);
                let own = own.and_then(|(project, names)| Some(values.get(project)?.only(names)));
                assignment.secrets = own.unwrap_or_default();
            }
            batch.notices.extend(orders.split().map(|orders| (session, Notice::Orders(orders))));
        }
        Ok(())
    }
}

/// What waiters on any scheduler want to know of a batch.
fn announcements(batch: &Batch) -> impl Iterator<Item = Topic> {
    let answered = batch.answers.iter().map(|(request, _)| Topic::Answered(*request));
    let retries = (!batch.retries.is_empty()).then_some(Topic::Retries);
    batch.ended().map(|run| Topic::Ended(run.id)).chain(answered).chain(retries)
}
