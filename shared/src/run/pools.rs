//! Caps on jobs across all runs.
//!
//! Nothing here is stored. What a pool has in use is the unfinished attempts that are bound to workers, so it cannot drift from them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Run;
use crate::api::{Wait, WaitReason};
use crate::ids::{AttemptId, NodeId, RunId};

/// What a job takes of a pool while a worker has it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    pub pool: Arc<str>,
    pub weight: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct PoolView {
    pub name: String,
    pub size: u32,
    /// The sum of the weights of its jobs on workers. Absent while no scheduler leads.
    pub used: Option<u32>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PoolSize {
    /// With 0, none of its jobs starts.
    #[schema(maximum = 1_000_000)]
    pub size: u32,
}

/// The lowest goes first: by the run's priority, and then by how long the job has been queued.
type Turn = (Reverse<i64>, Option<Timestamp>, RunId, NodeId);

#[derive(Default)]
struct Pool {
    /// `None` if jobs name it and the site has no such pool.
    size: Option<u32>,
    used: u32,
    /// With their weights. Some may have stopped waiting.
    waiting: BTreeMap<Turn, u32>,
}

impl Pool {
    /// A job that is heavier than the whole pool runs alone, rather than never.
    fn has_room(&self, used: u32, weight: u32) -> bool {
        self.size.is_some_and(|size| size > 0 && used.saturating_add(weight.min(size)) <= size)
    }

    /// A light job does not pass a heavy one, which might otherwise wait for ever.
    fn lets_in(&self, turn: &Turn, weight: u32) -> bool {
        self.has_room(self.used, weight) && self.waiting.range(..turn).next().is_none()
    }
}

#[derive(Default)]
pub struct Pools {
    pools: BTreeMap<Arc<str>, Pool>,
    holders: HashMap<AttemptId, Claim>,
}

fn turn(run: &Run, node: NodeId) -> Turn {
    (Reverse(run.spec().settings.priority), run.attempt(node).queued_at, run.id(), node)
}

impl Pools {
    /// With no `size`, its jobs wait until it has one again.
    pub fn resize(&mut self, name: &str, size: Option<u32>) {
        self.pools.entry(name.into()).or_default().size = size;
    }

    pub fn used(&self) -> BTreeMap<String, u32> {
        self.pools.iter().map(|(name, pool)| (name.to_string(), pool.used)).collect()
    }

    /// Sets the run's next job aside if its pool makes it wait. Says whether it did.
    pub fn park(&mut self, run: &mut Run, node: NodeId) -> bool {
        let Some(claim) = run.spec().needs.claim(node) else { return false };
        let (pool, turn) = (self.pools.entry(claim.pool.clone()).or_default(), turn(run, node));
        if pool.lets_in(&turn, claim.weight) {
            return false;
        }
        pool.waiting.insert(turn, claim.weight);
        run.set_aside(node);
        true
    }

    pub fn take(&mut self, attempt: AttemptId, claim: Option<&Claim>) {
        if let Some(claim) = claim
            && self.holders.insert(attempt, claim.clone()).is_none()
        {
            self.pools.entry(claim.pool.clone()).or_default().used += claim.weight;
        }
    }

    pub fn give_back(&mut self, attempt: AttemptId) {
        if let Some(claim) = self.holders.remove(&attempt) {
            self.pools.entry(claim.pool).or_default().used -= claim.weight;
        }
    }

    /// The parked jobs that now have room, to be put back in line. Call it again after they have had their chance: one
    /// that finds no worker must not keep the room from the rest.
    pub fn wake<'a>(&mut self, find: impl Fn(RunId) -> Option<&'a Run>) -> Vec<(RunId, NodeId)> {
        let mut woken = Vec::new();
        for pool in self.pools.values_mut() {
            let mut used = pool.used;
            while let Some((&first @ (.., id, node), &weight)) = pool.waiting.first_key_value() {
                if find(id).is_some_and(|run| run.can_start(node) && turn(run, node) == first) {
                    if !pool.has_room(used, weight) {
                        break;
                    }
                    used = used.saturating_add(weight);
                    woken.push((id, node));
                }
                pool.waiting.pop_first();
            }
        }
        woken
    }

    /// For a queued job.
    pub fn wait_of(&self, run: &Run, node: NodeId) -> Option<Wait> {
        let Claim { pool: name, weight } = run.spec().needs.claim(node)?;
        let message = match self.pools.get(name).and_then(|pool| Some((pool, pool.size?))) {
            None => format!("there is no pool `{name}`; `weir pool set {name} SIZE` makes it"),
            Some((pool, _)) if pool.lets_in(&turn(run, node), *weight) => return None,
            Some((pool, size)) if pool.has_room(pool.used, *weight) => {
                format!("a heavier job is ahead of it in the pool `{name}`, which has {} of {size} in use", pool.used)
            }
            Some((pool, size)) => {
                format!("it needs {weight} of the pool `{name}`, which has {} of {size} in use", pool.used)
            }
        };
        Some(WaitReason::Pool.because(message))
    }
}
