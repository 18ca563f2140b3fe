//! Seeing and steering workers.

use weir_shared::api::WorkerView;
use weir_shared::ids::WorkerId;

use super::{Delivery, Error, Operations, Result};
use crate::engine::{Request, WorkerCommand, WorkerRecord};
use crate::store;

fn view(WorkerRecord { id, name, state, slots, busy, labels, machine, heard_at, .. }: WorkerRecord) -> WorkerView {
    WorkerView { id, name, state, slots, busy, labels, machine, heard_at }
}

impl Operations {
    pub async fn workers(&self) -> Result<Vec<WorkerView>> {
        Ok(store::workers::records(&self.db, None).await?.into_iter().map(view).collect())
    }

    async fn worker(&self, id: WorkerId) -> Result<WorkerView> {
        let found = store::workers::records(&self.db, Some(id)).await?.pop();
        found.map(view).ok_or_else(|| Error::NotFound(format!("there is no worker {id}")))
    }

    pub async fn steer_worker(&self, id: WorkerId, command: WorkerCommand) -> Result<(Delivery, WorkerView)> {
        self.worker(id).await?;
        if self.is_solo && matches!(command, WorkerCommand::Evict { .. }) {
            return Err(Error::Conflict(
                "solo cannot go on without its own worker; drain it, or cancel its runs".into(),
            ));
        }
        let delivery = self.tell_leader(None, &Request::Worker { id, command }).await?;
        Ok((delivery, self.worker(id).await?))
    }
}
