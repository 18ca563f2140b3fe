//! Why a run or a job is waiting.

use jiff::Timestamp;
use weir_shared::api::{Wait, WaitReason, Why, WorkerState};
use weir_shared::ids::{NodeId, RunId, WorkerId};
use weir_shared::run::{Labels, Plan, RunSpec};
use weir_shared::status::Status;

use super::Engine;
use super::lines::Line;
use super::runs::LiveRun;

const MOST_JOBS: usize = 1_000;

impl Engine {
    pub(super) fn explain(&self, id: RunId, job: Option<&str>, now: Timestamp) -> Why {
        let not_begun = |plan: &Plan, spec: &RunSpec| {
            let wait = self.wait_to_begin(id, plan, spec);
            Why { jobs: job.map(|job| (job.into(), wait.clone())).into_iter().collect(), run: Some(wait) }
        };
        let live = match (self.runs.get(&id), self.dormant.get(&id)) {
            (Some(live), _) if live.run.progress().status == Status::Preparing => {
                return not_begun(live.run.plan(), live.run.spec());
            }
            (Some(live), _) => live,
            (None, Some(stored)) => return not_begun(&stored.plan, &stored.spec),
            (None, None) => return Why::default(),
        };
        let (run, plan) = (&live.run, live.run.plan());
        let nodes = || plan.nodes().filter(|&node| !run.attempt(node).status.is_finished());
        let under_way = || nodes().filter(|&node| !run.attempt(node).is_waiting() && !plan.is_flow(node));
        let explained = |node| Some((plan.id(node), self.wait_of(live, node, now)?));
        let jobs = match job {
            Some(job) => plan.find(job).and_then(explained).into_iter().collect(),
            None => under_way()
                .chain(nodes().filter(|&node| run.attempt(node).is_waiting()))
                .filter_map(explained)
                .take(MOST_JOBS)
                .collect(),
        };
        // The run waits if none of its jobs is at work. Then what holds up the first that could be speaks for it.
        let waits: Option<Vec<Wait>> = under_way().take(MOST_JOBS).map(|node| self.wait_of(live, node, now)).collect();
        let is_at_work = waits.is_none()
            || under_way()
                .any(|node| run.attempt(node).status == Status::Running && self.wait_of(live, node, now).is_none());
        let run = match run.progress().status {
            Status::Paused => {
                Some(WaitReason::Paused.because(format!("the run is paused; `weir resume {id}` lets it go on")))
            }
            _ if is_at_work => None,
            _ => waits.into_iter().flatten().min_by_key(|wait| wait.reason == WaitReason::RunLimit),
        };
        Why { run, jobs }
    }

    fn wait_to_begin(&self, id: RunId, plan: &Plan, spec: &RunSpec) -> Wait {
        if self.is_queue_held {
            return WaitReason::Paused.because("the site's queue is held; `weir queue release` lets it begin");
        }
        WaitReason::EarlierRun.because(match self.run_before(id, plan, spec).filter(|_| !self.is_at_cap(plan, spec)) {
            Some(earlier) => format!("it is queued behind run {earlier}"),
            None => format!("the flow has as many runs under way as it may ({})", self.settings.max_runs_per_flow),
        })
    }

    fn wait_of(&self, live: &LiveRun, node: NodeId, now: Timestamp) -> Option<Wait> {
        let (run, attempt) = (&live.run, live.run.attempt(node));
        if let Some(binding) = attempt.live_binding() {
            let worker = self.workers.get(&binding.worker)?;
            let is_in_doubt = matches!(worker.state(now), WorkerState::Silent | WorkerState::Evicting);
            let stopping =
                || WaitReason::Worker.because(format!("its worker {} is stopping its processes", binding.worker));
            return is_in_doubt
                .then(|| self.wait_for_worker(binding.worker, now))
                .or_else(|| (attempt.status == Status::Killing).then(stopping));
        }
        if attempt.status != Status::Queued {
            return run.wait_of(node);
        }
        if let Some((earlier, awaited)) = self.awaited(run, node) {
            let job =
                awaited.map(|node| format!("`{}` of ", self.runs[&earlier].run.plan().id(node))).unwrap_or_default();
            return Some(WaitReason::EarlierRun.because(format!("its pipeline waits for {job}run {earlier}")));
        }
        run.wait_of(node).or_else(|| self.pools.wait_of(run, node)).or_else(|| {
            match live.line_for(run.spec().needs.of(node)) {
                Line::Worker(worker) => Some(self.wait_for_worker(worker, now)),
                Line::Shared(labels) => Some(self.wait_for_any_worker(&labels, now)),
            }
        })
    }

    fn wait_for_worker(&self, id: WorkerId, now: Timestamp) -> Wait {
        let Some(worker) = self.workers.get(&id) else {
            return WaitReason::Worker.because(format!("its worker {id} is lost"));
        };
        let name = format!("its worker {id} ({})", worker.record.name);
        if worker.takes_jobs(now) {
            return WaitReason::NoFreeSlot.because(format!("{name} has no free slot of its {}", worker.record.slots));
        }
        WaitReason::Worker.because(match worker.state(now) {
            _ if self.listening_since.is_none() => "the scheduler cannot reach the broker".into(),
            state @ (WorkerState::Silent | WorkerState::Stopped | WorkerState::Evicting) => {
                format!(
                    "{name} is {state}, and will be given up at {:.0} unless it is heard from",
                    worker.given_up_at()
                )
            }
            WorkerState::DiskFull => format!("the disk of {name} is full"),
            _ if worker.intake.is_none() => format!("{name} has not been heard since this scheduler took the lead"),
            _ => format!("{name} is stopping"),
        })
    }

    fn wait_for_any_worker(&self, labels: &Labels, now: Timestamp) -> Wait {
        let with_labels: Vec<_> =
            self.workers.values().filter(|worker| labels.is_subset(&worker.record.labels)).collect();
        let kind = match labels.len() {
            0 => "worker".into(),
            count => format!(
                "worker with the label{} {}",
                if count > 1 { "s" } else { "" },
                Vec::from_iter(labels.iter().map(|label| format!("`{label}`"))).join(", ")
            ),
        };
        if with_labels.iter().any(|worker| worker.takes_jobs(now) && worker.takes_new_runs()) {
            return WaitReason::NoFreeSlot.because(format!("no {kind} has a free slot"));
        }
        let states =
            with_labels.iter().take(5).map(|worker| format!("worker {} is {}", worker.record.id, worker.state(now)));
        WaitReason::NoWorker.because(match () {
            () if self.listening_since.is_none() => "the scheduler cannot reach the broker".into(),
            () if with_labels.is_empty() => format!("there is no {kind}"),
            () => format!("no {kind} takes work: {}", states.collect::<Vec<_>>().join(", ")),
        })
    }
}
