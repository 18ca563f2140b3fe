//! A close look at one run as it goes on, and at the same jobs across several runs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use weir_shared::access::Permission;
use weir_shared::api::{EventView, RunView, Why};
use weir_shared::ids::{NodeId, RunId};
use weir_shared::message::{LOG_TAIL_BYTES, LogEnd};
use weir_shared::run::{Attempt, Plan};

use super::access::no_run;
use super::{LogQuery, Operations, Result, User};
use crate::alerts::wording::last_lines;
use crate::signals::Topic;
use crate::store;

/// Past this many events, reading every attempt is cheaper than finding out which have changed.
const MOST_EVENTS: u32 = 1_000;
const LEADER_WAIT: Duration = Duration::from_secs(2);
/// For a signal that was lost.
const LOOK_EVERY: Duration = Duration::from_secs(2);

/// Each node's attempts, in order. A node that nothing has happened to has none.
pub type Attempts = BTreeMap<NodeId, Vec<Attempt>>;

/// A run that the user may read.
pub struct Watched {
    operations: Arc<Operations>,
    pub run: RunView,
    pub plan: Arc<Plan>,
    /// No later than anything else that is read, so that following from here misses no change.
    pub last_event: i32,
}

pub struct Changes {
    pub last_event: i32,
    pub has_ended: bool,
    pub attempts: Attempts,
}

fn by_node(mut all: Vec<(NodeId, Attempt)>) -> Attempts {
    all.sort_by_key(|(node, attempt)| (*node, attempt.number));
    let mut attempts = Attempts::new();
    all.into_iter().for_each(|(node, attempt)| attempts.entry(node).or_default().push(attempt));
    attempts
}

impl Operations {
    pub async fn watch(self: &Arc<Self>, user: &User, id: RunId) -> Result<Watched> {
        let (last_event, _) = store::watching::head(&self.db, id).await?.unwrap_or_default();
        let (run, plan) = self.run_plan(user, id).await?;
        Ok(Watched { operations: self.clone(), run, plan, last_event })
    }

    /// For each job, by nested id, its last attempt in each of `runs`. `None` where a run's version lacks the job.
    pub async fn across_runs(
        &self,
        user: &User,
        runs: &[RunView],
        jobs: &[String],
    ) -> Result<Vec<Vec<Option<Attempt>>>> {
        let mut plans = Vec::with_capacity(runs.len());
        for run in runs {
            user.require(Permission::Read, run.project_id, format_args!("run {}", run.id))?;
            plans.push((run.id, self.plan_of(run).await?));
        }
        let places = |job| plans.iter().map(move |(run, plan)| Some((*run, plan.find(job)?)));
        let wanted: Vec<_> = jobs.iter().flat_map(|job| places(job).flatten()).collect();
        let mut found = store::watching::last_attempts(&self.db, &wanted).await?.into_iter();
        Ok(jobs.iter().map(|job| places(job).map(|place| place.and_then(|_| found.next())).collect()).collect())
    }
}

impl Watched {
    /// What the run waits for, and its jobs or only one. A page does not wait long for a leader that is slow.
    pub async fn why(&self, user: &User, job: Option<&str>) -> Result<Why> {
        let asking = self.operations.why(user, self.run.id, job.map(Into::into));
        tokio::time::timeout(LEADER_WAIT, asking).await.unwrap_or_else(|_| Ok(Why::default()))
    }

    pub async fn all_attempts(&self) -> Result<Attempts> {
        Ok(by_node(store::attempts::of_run(&self.operations.db, self.run.id, 0..self.plan.size() as u32, false).await?))
    }

    pub async fn attempts_of(&self, node: NodeId) -> Result<Vec<Attempt>> {
        let attempts = store::attempts::of_run(&self.operations.db, self.run.id, node.0..node.0 + 1, false).await?;
        Ok(attempts.into_iter().map(|(_, attempt)| attempt).collect())
    }

    /// The jobs whose last attempt failed or was killed, the likeliest cause first, each with its log's last lines.
    pub async fn failures(&self, most: usize) -> Result<Vec<(NodeId, Attempt, String)>> {
        let failed = store::attempts::failed(&self.operations.db, self.run.id, most).await?.into_iter();
        let jobs = failed.filter(|(node, ..)| !self.plan.is_flow(*node));
        Ok(jobs.map(|(node, attempt, log)| (node, attempt, log.as_ref().map(last_lines).unwrap_or_default())).collect())
    }

    /// The last lines of a job's latest log, even while it is being written.
    pub async fn last_lines(&self, node: NodeId) -> Result<String> {
        let query = LogQuery {
            attempt: None,
            offset: -(LOG_TAIL_BYTES as i64),
            most: Some(LOG_TAIL_BYTES),
            wait: Duration::ZERO,
        };
        let piece = self.operations.read_log(self.run.id, node, &self.plan.id(node), &query).await?;
        Ok(last_lines(&LogEnd { length: piece.next_offset, tail: piece.bytes.into() }))
    }

    /// Newest first, after skipping some.
    pub async fn latest_events(&self, skipped: usize, most: usize) -> Result<Vec<EventView>> {
        let last = (self.last_event as usize).saturating_sub(skipped);
        let after = last.saturating_sub(most);
        let events =
            store::events::after(&self.operations.db, self.run.id, after as i32, (last - after) as u32).await?;
        Ok(events.into_iter().rev().collect())
    }

    /// Whether a rerun would have to do without the files that this run's jobs wrote.
    pub async fn is_directory_gone(&self) -> Result<bool> {
        let db = &self.operations.db;
        let Some(row) = store::runs::rows(db, &[self.run.id]).await?.pop() else { return Ok(false) };
        Ok(row.has_ended() && row.home().has_files && !super::rerun::is_home_kept(db, &row).await?)
    }

    /// Waits for an event past number `after`, or for the end, and gives the nodes that have changed since.
    pub async fn changes(&self, after: i32) -> Result<Changes> {
        let (Operations { db, signals, .. }, id) = (&*self.operations, self.run.id);
        // The leader hears of a change at once, and the other schedulers when it reaches the feed.
        let (mut here, mut elsewhere) = (signals.subscribe(Topic::Changed(id)), signals.subscribe(Topic::Feed));
        let (last_event, has_ended) = loop {
            match store::watching::head(db, id).await?.ok_or_else(|| no_run(id))? {
                (last, false) if last <= after => tokio::select! {
                    () = here.raised() => {}
                    () = elsewhere.raised() => {}
                    () = tokio::time::sleep(LOOK_EVERY) => {}
                },
                head => break head,
            }
        };
        let attempts = if after <= 0 || last_event - after > MOST_EVENTS as i32 {
            self.all_attempts().await?
        } else {
            let events = store::events::after(db, id, after, MOST_EVENTS).await?;
            let nodes: BTreeSet<_> = events.iter().filter_map(|event| self.plan.find(event.job.as_ref()?)).collect();
            by_node(store::attempts::of_nodes(db, id, &nodes).await?)
        };
        Ok(Changes { last_event, has_ended, attempts })
    }
}
