//! The real engine and the real worker sessions, on a virtual clock, over a network that drops, repeats, delays and
//! reorders, with crashes at any step. The promises are checked as it goes.
//!
//! `SEED=123 cargo test -p weir-scheduler simulation` replays one seed.

mod evidence;
mod machine;
mod store;
mod workload;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use jiff::Timestamp;
use weir_shared::api::WorkerState;
use weir_shared::ids::{RunId, Ticket};
use weir_shared::message::{Notice, Report, SessionId};
use weir_shared::run::Plan;
use weir_shared::status::Status;

use self::evidence::Evidence;
use self::machine::Machine;
use self::store::Store;
use super::lines::Line;
use super::{Engine, EngineSettings, Request, WorkerCommand};

const SEEDS: u64 = 1_000;
const STORM: Duration = Duration::from_secs(120);
const CALM: Duration = Duration::from_secs(900);
const KILL_GRACE: Duration = Duration::from_secs(8);

fn clock(uptime: Duration) -> Timestamp {
    Timestamp::constant(1_900_000_000, 0) + uptime
}

fn millis(rng: &mut Rng, most: u64) -> Duration {
    Duration::from_millis(rng.u64(..most))
}

#[derive(Clone)]
enum Message {
    ToLeader(SessionId, Report),
    ToWorker(SessionId, Notice),
}

struct World {
    rng: Rng,
    now: Duration,
    /// Whether machines and long outages are spared. Then no attempt may be lost.
    is_mild: bool,
    settings: EngineSettings,
    plans: Arc<[Arc<Plan>]>,
    store: Store,
    leader: Option<Engine>,
    next_tick: Duration,
    leader_returns_at: Duration,
    broker_returns_at: Duration,
    in_flight: BTreeMap<(Duration, u64), Message>,
    machines: Vec<Machine>,
    evidence: Evidence,
}

impl World {
    fn new(seed: u64, plans: Arc<[Arc<Plan>]>) -> Self {
        let is_mild = seed.is_multiple_of(4);
        let lease = Duration::from_secs(if is_mild { 300 } else { 12 });
        Self {
            rng: Rng::with_seed(seed),
            now: Duration::ZERO,
            is_mild,
            settings: EngineSettings { lease, kill_grace: KILL_GRACE, keep_directories: CALM, max_runs_per_flow: 2 },
            plans,
            store: Store::default(),
            leader: None,
            next_tick: Duration::ZERO,
            leader_returns_at: Duration::ZERO,
            broker_returns_at: Duration::ZERO,
            in_flight: BTreeMap::new(),
            machines: (0..3).map(Machine::new).collect(),
            evidence: Evidence::default(),
        }
    }

    /// True about once in `steps` steps of the storm.
    fn strikes(&mut self, steps: u32) -> bool {
        self.now < STORM && self.rng.u32(..steps) == 0
    }

    fn send(&mut self, message: Message) {
        let copies =
            if self.now < self.broker_returns_at || self.strikes(6) { 0 } else { 1 + u8::from(self.strikes(6)) };
        for _ in 0..copies {
            let longest = if self.strikes(12) { 45_000 } else { 600 };
            self.in_flight.insert((self.now + millis(&mut self.rng, longest), self.rng.u64(..)), message.clone());
        }
    }

    fn step(&mut self) {
        self.now += millis(&mut self.rng, 700);
        self.act_as_users();
        self.cause_faults();
        let later = self.in_flight.split_off(&(self.now, 0));
        let mut reports = Vec::new();
        for message in std::mem::replace(&mut self.in_flight, later).into_values() {
            match message {
                Message::ToLeader(from, report) => reports.push((from, report)),
                Message::ToWorker(to, notice) => {
                    self.machines.iter_mut().for_each(|machine| machine.receive(to, &notice))
                }
            }
        }
        for at in 0..self.machines.len() {
            let said = self.machines[at].step(self.now, &mut self.rng, &mut self.evidence, &self.store);
            said.into_iter().for_each(|(from, report)| self.send(Message::ToLeader(from, report)));
        }
        self.lead(reports);
    }

    fn act_as_users(&mut self) {
        if self.strikes(25) {
            workload::submit(&mut self.store, &self.plans, &mut self.rng, clock(self.now));
        }
        if self.strikes(25) {
            workload::steer(&mut self.store, &mut self.rng);
        }
        if !self.is_mild && self.strikes(150) {
            let command = self.rng.choice([WorkerCommand::Drain, WorkerCommand::Evict { force: false }]).unwrap();
            if let Some(&id) = self.rng.choice(self.store.workers.keys()) {
                self.store.request(RunId(0), Request::Worker { id, command });
            }
        }
    }

    fn cause_faults(&mut self) {
        let longest = if self.is_mild { 10_000 } else { 60_000 };
        if self.strikes(200) {
            self.broker_returns_at = self.now + millis(&mut self.rng, longest);
            self.in_flight.clear();
        }
        if self.strikes(300) {
            self.leader_returns_at = self.now + millis(&mut self.rng, longest);
            self.leader = None;
        }
        if !self.is_mild && self.strikes(50) {
            let at = self.rng.usize(..self.machines.len());
            self.machines[at].suffer(self.now, &mut self.rng);
        }
    }

    /// One turn of the leader's loop, which may die before its commit or between that and its sending.
    fn lead(&mut self, reports: Vec<(SessionId, Report)>) {
        let now = clock(self.now);
        if self.now < self.leader_returns_at {
            return;
        }
        let mut engine = self.leader.take().unwrap_or_else(|| {
            self.store.epoch += 1 << 32;
            let workers = self.store.workers.values().cloned().collect();
            let mut engine = Engine::new(self.settings, Arc::default(), Ticket(self.store.epoch), workers, now);
            self.store.unfinished().for_each(|run| engine.admit(self.store.load(run), now));
            engine
        });
        let is_reachable = self.now >= self.broker_returns_at;
        if is_reachable != engine.listening_since.is_some() {
            engine.set_reachable(is_reachable, now);
        }
        for (_, run, _) in &self.store.requests {
            if !engine.knows(*run) && self.store.unfinished().any(|unfinished| unfinished == *run) {
                engine.admit(self.store.load(*run), now);
            }
        }
        self.store.requests.iter().for_each(|(id, run, request)| engine.request(*id, *run, Some(request.clone()), now));
        reports.into_iter().for_each(|(from, report)| engine.report(from, report, now));
        if self.next_tick <= self.now {
            self.next_tick = self.now + Duration::from_secs(2);
            engine.check_workers(now);
        }
        let batch = engine.flush(now);
        check_nothing_waits_in_vain(&mut engine, now);
        if self.strikes(80) {
            return;
        }
        self.store.commit(&batch);
        self.evidence.check_stored(&batch, self.is_mild);
        if self.strikes(80) {
            return;
        }
        batch.notices.into_iter().for_each(|(to, notice)| self.send(Message::ToWorker(to, notice)));
        self.leader = Some(engine);
    }

    /// After the storm, an operator resumes what is paused or drained, and every machine that can come back does.
    fn run(&mut self) {
        while self.now < STORM {
            self.step();
        }
        self.machines.push(Machine::new(3));
        while self.store.unfinished().next().is_some()
            || !self.store.requests.is_empty()
            || !self.machines.iter().all(Machine::is_tidy)
        {
            assert!(
                self.now < STORM + CALM,
                "stuck: {:?}",
                self.store.unfinished().map(|run| self.explain(run)).collect::<Vec<_>>()
            );
            if self.store.requests.is_empty() {
                workload::resume_everything(&mut self.store);
            }
            self.step();
        }
        self.store.check_ends();
    }

    fn explain(&self, run: RunId) -> String {
        format!("run {run}: {:?}", self.leader.as_ref().map(|engine| engine.explain(run, None, clock(self.now))))
    }
}

/// No slot is idle beside a job that could use it, and every queued job can say what it waits for.
fn check_nothing_waits_in_vain(engine: &mut Engine, now: Timestamp) {
    for id in Vec::from_iter(engine.runs.keys().copied()) {
        let live = engine.runs.get_mut(&id).unwrap();
        for need in live.run.spec().needs.all() {
            let Some(node) = live.run.next_job_with(need) else { continue };
            let fits = |worker: &&super::workers::Worker| match live.line_for(need) {
                Line::Worker(only) => worker.record.id == only,
                Line::Shared(labels) => {
                    worker.state(now) == WorkerState::Ready && labels.is_subset(&worker.record.labels)
                }
            };
            assert!(
                engine.workers.values().filter(fits).all(|worker| worker.free_slots(now) == 0),
                "node {node} of run {id} waits beside a free slot"
            );
        }
        let run = &engine.runs[&id].run;
        let waiting = run
            .plan()
            .jobs()
            .find(|&node| run.attempt(node).status == Status::Queued && run.attempt(node).binding.is_none());
        if let Some(job) = waiting.filter(|_| now.as_millisecond() % 8 == 0).map(|node| run.plan().id(node)) {
            assert!(
                engine.explain(id, Some(&job), now).jobs.contains_key(&job),
                "`{job}` of run {id} waits for no reason"
            );
        }
    }
}

#[test]
fn the_promises_hold_through_a_thousand_storms() {
    let plans = workload::plans();
    let seeds = std::env::var("SEED").map_or(0..SEEDS, |seed| seed.parse().map(|seed| seed..seed + 1).unwrap());
    let mut endings: BTreeMap<Status, usize> = BTreeMap::new();
    let mut reasons = String::new();
    for seed in seeds.clone() {
        let mut world = World::new(seed, plans.clone());
        if std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| world.run())).is_err() {
            panic!("seed {seed} failed at {:?}; replay it with SEED={seed}", world.now);
        }
        for run in world.store.runs.values() {
            *endings.entry(run.stored.progress.status).or_default() += 1;
            reasons.extend(
                run.events
                    .iter()
                    .filter_map(|event| event.detail.as_deref())
                    .filter(|detail| detail.contains("worker")),
            );
        }
    }
    if seeds.count() > 1 {
        // Or the storms would be too gentle, or too wild, to prove anything.
        assert!(endings.len() == 3 && endings.values().all(|&runs| runs > 500), "{endings:?}");
        for fault in [
            "restarted",
            "lost with worker",
            "lost with the run's files",
            "goes on in a new directory",
            "evicted",
            "lease",
        ] {
            assert!(reasons.matches(fault).count() > 20, "too few runs met this: {fault}");
        }
    }
}
