//! The flows of the simulation, and what its users do.

use std::sync::Arc;

use fastrand::Rng;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use uuid::Uuid;
use weir_shared::api::WorkerState;
use weir_shared::ids::{NodeId, RunId};
use weir_shared::project;
use weir_shared::run::{Command, Concurrency, FailureAction, Plan, RunOptions, RunSpec, VersionFacts};
use weir_shared::status::Status;

use super::store::Store;
use crate::engine::{Request, WorkerCommand};

/// `job: x` is short for a command job named `x`.
const FLOWS: [&str; 4] = [
    "{job: a}, {job: b, dependsOn: [a]}, {job: c, dependsOn: [a]}, {job: d, dependsOn: [b, c]}",
    "{job: a}, {job: b, config: {weir.labels: gpu}}, {job: c}, {job: d}, {job: e, dependsOn: [a, b, c, d], config: {retry.backoff: 3000}}",
    "{job: a}, {name: f, type: flow, dependsOn: [a], config: {weir.placement: spread}, nodes: [{job: x}, {job: y}, {job: z, config: {weir.labels: gpu}}]},
     {job: b, dependsOn: [f]}",
    "{job: a}, {job: b, dependsOn: [a]}, {job: tidy, dependsOn: [b], condition: all_done}",
];

pub fn plans() -> Arc<[Arc<Plan>]> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("p.project"), "azkaban-flow-version: 2.0").unwrap();
    for (number, nodes) in FLOWS.iter().enumerate() {
        let flow = format!("{{nodes: [{}]}}", nodes.replace("job:", "type: command, name:"));
        std::fs::write(folder.path().join(format!("{number}.flow")), flow).unwrap();
    }
    let project = Arc::new(project::load(folder.path(), &Default::default()).project.unwrap());
    project.runnable.keys().map(|flow| Plan::new(project.clone(), flow).unwrap().into()).collect()
}

pub fn submit(store: &mut Store, plans: &[Arc<Plan>], rng: &mut Rng, now: Timestamp) {
    let plan = rng.choice(plans).unwrap();
    let concurrency =
        rng.choice([Concurrency::Ignore, Concurrency::Ignore, Concurrency::Queue, Concurrency::Pipeline]).unwrap();
    let params = [
        ("retries", rng.choice(["0", "3", "3"])),
        ("flowPriority", rng.choice(["1", "5", "9"])),
        ("flow.num.job.threads", rng.choice(["1", "10"])),
        ("weir.placement", rng.choice(["together", "together", "spread"])),
        ("weir.on.worker.loss", rng.choice(["fail", "move"])),
    ];
    let options = RunOptions {
        params: params.into_iter().map(|(key, value)| (key.into(), value.unwrap().into())).collect(),
        on_failure: rng.choice([
            FailureAction::FinishCurrent,
            FailureAction::FinishPossible,
            FailureAction::CancelImmediately,
        ]),
        concurrency,
        pipeline_level: (concurrency == Concurrency::Pipeline).then(|| rng.u8(1..=3)),
        ..RunOptions::default()
    };
    let version = VersionFacts {
        project_id: rng.i32(1..=2),
        project: "p".into(),
        version: 1,
        uploaded_by: "admin".into(),
        uploaded_at: now,
    };
    let (now, uuid) = (now.to_zoned_datetime(TimeZone::UTC), Uuid::from_u128(rng.u128(..)));
    store.add_run(plan.clone(), RunSpec::new(plan, version, options, &Arc::default(), "admin", &now, uuid).unwrap());
}

pub fn steer(store: &mut Store, rng: &mut Rng) {
    let Some(run) = rng.choice(store.unfinished().collect::<Vec<_>>()) else { return };
    let plan = &store.runs[&run].stored.plan;
    let job = plan.id(NodeId(rng.u32(..plan.size() as u32)));
    let commands = [Command::Cancel, Command::Pause, Command::Resume, Command::RetryFailed, Command::KillJob { job }];
    ask(store, run, rng.choice(commands).unwrap());
}

fn ask(store: &mut Store, run: RunId, command: Command) {
    store.request(run, Request::Command { command, user: "admin".into() });
}

pub fn resume_everything(store: &mut Store) {
    let paused: Vec<RunId> =
        store.unfinished().filter(|run| store.runs[run].stored.progress.status == Status::Paused).collect();
    paused.into_iter().for_each(|run| ask(store, run, Command::Resume));
    let is_drained =
        |id: &_| store.workers[id].is_drained && !store.workers[id].is_evicted && store.unfinished().next().is_some();
    let drained: Vec<_> = store
        .workers
        .keys()
        .copied()
        .filter(is_drained)
        .filter(|id| store.workers[id].state != WorkerState::Lost)
        .collect();
    drained.into_iter().for_each(|id| store.request(RunId(0), Request::Worker { id, command: WorkerCommand::Resume }));
}
