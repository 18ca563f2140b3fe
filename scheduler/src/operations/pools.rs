//! Pools, which cap jobs across all runs.

use weir_shared::access::AuditKind;
use weir_shared::keys;
use weir_shared::run::{PoolView, RunSpec};

use super::{Error, Operations, Result, User};
use crate::engine::{Answer, Request};
use crate::store;

impl Operations {
    /// Any user may see them, since jobs are written for them.
    pub async fn pools(&self, _: &User) -> Result<Vec<PoolView>> {
        let (sizes, mut used) = (store::pools::sizes(&self.db).await?, None);
        if !sizes.is_empty()
            && store::site::has_leader(&self.db).await?
            && let Some(Answer::Pools(found)) =
                self.answer_to(store::requests::add(&self.db, None, &Request::ShowPools).await?).await?
        {
            used = Some(found);
        }
        let view = |(name, size)| PoolView {
            used: used.as_ref().map(|used| used.get(&name).copied().unwrap_or(0)),
            name,
            size,
        };
        Ok(sizes.into_iter().map(view).collect())
    }

    /// With no `size`, removes it. Jobs on workers go on either way.
    pub async fn set_pool(&self, user: &User, name: &str, size: Option<u32>) -> Result<()> {
        user.require_admin("change pools")?;
        let name = keys::pool(name).map_err(|cause| Error::Invalid(format!("a pool's name {cause}")))?;
        if size.is_some_and(|size| size > keys::LARGEST_POOL) {
            return Err(Error::Invalid(format!("a pool's size may be at most {}", keys::LARGEST_POOL)));
        }
        let mut transaction = self.db.begin().await?;
        // First, since its row's lock puts the leader's requests in the order of the changes.
        if !store::pools::set(&mut *transaction, &name, size).await? {
            return Err(Error::NotFound(format!("there is no pool `{name}`")));
        }
        let message = size.map_or(format!("removed {name}"), |size| format!("set {name} to {size}"));
        store::requests::add(&mut *transaction, None, &Request::ResizePool { name, size }).await?;
        user.audit(&mut transaction, None, AuditKind::Pool, message).await?;
        transaction.commit().await?;
        self.wake_leader().await;
        Ok(())
    }

    /// Refuses a run whose jobs would wait for a pool that does not exist.
    pub(super) async fn check_pools(&self, spec: &RunSpec) -> Result<()> {
        if spec.needs.pools().next().is_none() {
            return Ok(());
        }
        let sizes = store::pools::sizes(&self.db).await?;
        spec.needs.pools().find(|name| !sizes.contains_key(*name)).map_or(Ok(()), |name| {
            Err(Error::Invalid(format!(
                "there is no pool `{name}`; an administrator makes one with `weir pool set {name} SIZE`"
            )))
        })
    }
}
