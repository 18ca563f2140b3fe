//! Starting a run as Azkaban does: past a cap on a flow's unfinished runs it is turned away, and does not wait.

use weir_shared::access::Permission;
use weir_shared::ids::RunId;
use weir_shared::run::RunOptions;

use super::runs::{add_run, new_run, take_turn};
use super::{Operations, Result, User};
use crate::engine::Home;
use crate::store;
use crate::store::runs::{ByHand, NewRun};

pub enum Start {
    /// `beside` are the flow's other unfinished runs, backlog aside.
    Made {
        id: RunId,
        beside: Vec<RunId>,
    },
    Skipped,
    AtCap,
    /// With the message of whoever locked the flow.
    Locked(String),
}

impl Operations {
    /// Backlog does not count towards `cap`.
    pub async fn start_capped(
        &self,
        user: &User,
        project: &str,
        flow: &str,
        mut options: RunOptions,
        cap: usize,
    ) -> Result<Start> {
        let project = self.project_to_run(user, project, &mut options, Permission::Execute).await?;
        if let Some(message) = project.locked_flows.get(flow) {
            return Ok(Start::Locked(message.clone()));
        }
        let (version, plan) = self.plan_in(&project, flow).await?;
        let (mut spec, _) = self.settle(&version, &plan, options, &user.name, &self.zone)?;
        self.check_worker(&spec, &Home::default()).await?;
        let mut transaction = self.db.begin().await?;
        let flows = store::turns::lock(&mut transaction, [(project.id, flow.into())]).await?;
        if flows.values().any(|flow| take_turn(flow, &mut spec).is_err()) {
            return Ok(Start::Skipped);
        }
        let beside = store::run_states::unfinished(&mut *transaction, project.id, flow, false).await?;
        if beside.len() >= cap {
            return Ok(Start::AtCap);
        }
        let run = new_run(&plan, &spec, Home::default(), format!("started by {}", user.name));
        let id = add_run(&mut *transaction, NewRun { by_hand: Some(ByHand::default()), ..run }).await?;
        transaction.commit().await?;
        self.wake_leader().await;
        Ok(Start::Made { id, beside })
    }

    /// Oldest first. It is for those who may start or stop them, and shows nothing but ids.
    pub async fn unfinished_runs(&self, user: &User, project: &str, flow: &str) -> Result<Vec<RunId>> {
        let project = self.project_for(user, project, Permission::Execute).await?;
        Ok(store::run_states::unfinished(&self.db, project.id, flow, true).await?)
    }
}
