//! Holding the site's queue: runs are still accepted, and none begins.

use weir_shared::access::AuditKind;
use weir_shared::api::Queue;

use super::{Operations, Result, User};
use crate::engine::Request;
use crate::store;

impl Operations {
    pub async fn queue(&self, _: &User) -> Result<Queue> {
        Ok(Queue { is_held: store::queue::is_held(&self.db).await? })
    }

    /// The leader learns of it before it sees any run that is accepted afterwards.
    pub async fn set_queue_held(&self, user: &User, is_held: bool) -> Result<()> {
        user.require_admin("hold or release the queue")?;
        let mut transaction = self.db.begin().await?;
        store::queue::set_held(&mut *transaction, is_held).await?;
        store::requests::add(&mut *transaction, None, &Request::HoldQueue(is_held)).await?;
        user.audit(
            &mut transaction,
            None,
            AuditKind::Worker,
            if is_held { "held the queue" } else { "released the queue" },
        )
        .await?;
        transaction.commit().await?;
        self.wake_leader().await;
        Ok(())
    }
}
