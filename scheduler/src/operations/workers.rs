//! Seeing and steering workers.

use weir_shared::access::AuditKind;
use weir_shared::api::WorkerView;
use weir_shared::ids::WorkerId;

use super::{Delivery, Error, Operations, Result, User};
use crate::engine::{Request, WorkerCommand, WorkerRecord};
use crate::store;

fn view(WorkerRecord { id, name, state, slots, busy, labels, machine, heard_at, .. }: WorkerRecord) -> WorkerView {
    WorkerView { id, name, state, slots, busy, labels, machine, heard_at }
}

impl Operations {
    /// Any user may see them, since jobs are written for their labels.
    pub async fn workers(&self, _: &User) -> Result<Vec<WorkerView>> {
        Ok(store::workers::records(&self.db, None).await?.into_iter().map(view).collect())
    }

    async fn worker(&self, id: WorkerId) -> Result<WorkerView> {
        let found = store::workers::records(&self.db, Some(id)).await?.pop();
        found.map(view).ok_or_else(|| Error::NotFound(format!("there is no worker {id}")))
    }

    pub async fn steer_worker(
        &self,
        user: &User,
        id: WorkerId,
        command: WorkerCommand,
    ) -> Result<(Delivery, WorkerView)> {
        user.require_admin("steer workers")?;
        self.worker(id).await?;
        if self.is_solo && matches!(command, WorkerCommand::Evict { .. }) {
            return Err(Error::Conflict(
                "solo cannot go on without its own worker; drain it, or cancel its runs".into(),
            ));
        }
        let verb = match command {
            WorkerCommand::Drain => "drain",
            WorkerCommand::Resume => "resume",
            WorkerCommand::Evict { force: false } => "evict",
            WorkerCommand::Evict { force: true } => "evict by force",
        };
        let request = Request::Worker { id, command };
        let delivery = self.tell_leader(user, None, &request, AuditKind::Worker, format!("{verb} worker {id}")).await?;
        Ok((delivery, self.worker(id).await?))
    }
}
