//! What `/metrics` shows. Runs, jobs and workers are counted by the leader alone.

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use weir_shared::status::Status;

use crate::engine::Batch;

type ByStatus = Family<[(&'static str, &'static str); 1], Counter>;

pub struct Metrics {
    registry: Registry,
    pub is_leader: Gauge,
    pub workers: Gauge,
    pub messages_set_aside: Counter,
    runs_ended: ByStatus,
    attempts_ended: ByStatus,
    commit_seconds: Histogram,
}

impl Default for Metrics {
    fn default() -> Self {
        let mut this = Self {
            registry: Registry::with_prefix("weir"),
            is_leader: Gauge::default(),
            workers: Gauge::default(),
            messages_set_aside: Counter::default(),
            runs_ended: ByStatus::default(),
            attempts_ended: ByStatus::default(),
            commit_seconds: Histogram::new(exponential_buckets(0.000_25, 4.0, 8)),
        };
        let registry = &mut this.registry;
        registry.register("leader", "1 if this scheduler leads", this.is_leader.clone());
        registry.register("workers", "Workers that have joined and are not lost", this.workers.clone());
        registry.register("messages_set_aside", "Messages that could not be read", this.messages_set_aside.clone());
        registry.register("runs_ended", "Runs that have ended", this.runs_ended.clone());
        registry.register("attempts_ended", "Attempts that have ended on a worker", this.attempts_ended.clone());
        registry.register("commit_seconds", "Time taken to store a batch", this.commit_seconds.clone());
        this
    }
}

impl Metrics {
    pub fn stored(&self, batch: &Batch, took: Duration) {
        let count = |family: &ByStatus, status: Status| _ = family.get_or_create(&[("status", status.into())]).inc();
        batch.ended().for_each(|run| count(&self.runs_ended, run.progress.status));
        for (attempt, _) in batch.attempts.values().filter(|(attempt, _)| attempt.binding.is_some()) {
            if attempt.status.is_finished() {
                count(&self.attempts_ended, attempt.status);
            }
        }
        self.commit_seconds.observe(took.as_secs_f64());
    }

    pub fn render(&self) -> String {
        let mut text = String::new();
        let _ = prometheus_client::encoding::text::encode(&mut text, &self.registry);
        text
    }
}
