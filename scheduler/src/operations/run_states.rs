//! All of a run's state at once, with the time of each node's last change.

use std::collections::HashMap;
use std::sync::Arc;

use weir_shared::api::RunView;
use weir_shared::ids::{NodeId, RunId};
use weir_shared::run::{Attempt, Plan, RunSpec};

use super::access::no_run;
use super::{Operations, Result, User, by_size};
use crate::store;

pub struct RunState {
    pub run: RunView,
    pub plan: Arc<Plan>,
    /// Its options are masked.
    pub spec: RunSpec,
    attempts: Vec<(NodeId, Attempt)>,
    updates: HashMap<NodeId, i64>,
    /// In milliseconds. Whatever changes after this state was read gets a later time.
    pub last_update: i64,
}

impl RunState {
    /// In order.
    pub fn attempts(&self, node: NodeId) -> &[(NodeId, Attempt)] {
        let from = &self.attempts[self.attempts.partition_point(|(of, _)| *of < node)..];
        &from[..from.partition_point(|(of, _)| *of == node)]
    }

    pub fn last_update_of(&self, node: NodeId) -> Option<i64> {
        self.updates.get(&node).copied()
    }
}

impl Operations {
    pub async fn run_state(&self, user: &User, id: RunId) -> Result<RunState> {
        let (_, plan) = self.run_plan(user, id).await?;
        let mut snapshot = store::run_states::snapshot(&self.db).await?;
        let run = store::run_views::view(&mut *snapshot, id).await?.ok_or_else(|| no_run(id))?;
        let mut spec = store::runs::rows(&mut *snapshot, &[id]).await?.pop().ok_or_else(|| no_run(id))?.spec()?;
        let attempts = store::attempts::of_run(&mut *snapshot, id, 0..plan.size() as u32, false).await?;
        let updates = store::run_states::updates(&mut *snapshot, id).await?;
        snapshot.commit().await?;
        spec.options.mask();
        let last_update = updates.iter().map(|&(_, at)| at).max().unwrap_or(-1);
        let of_nodes = updates.into_iter().filter_map(|(job, at)| Some((plan.find(&job?)?, at)));
        let updates = by_size(&plan, || of_nodes.collect());
        Ok(RunState { run, plan, spec, attempts, updates, last_update })
    }
}
