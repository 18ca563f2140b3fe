//! Reading the site's events.

use std::time::Duration;

use tokio::time::Instant;
use weir_shared::access::Permission;
use weir_shared::feed::{CloudEvent, EventPage, Filter};

use super::{Error, Operations, Result, User};
use crate::signals::Topic;
use crate::store;

const MOST_EVENTS: u32 = 1_000;
/// One request looks at no more than this, however few of them its filter admits.
const MOST_SCANNED: i64 = 20_000;

impl Operations {
    /// Checks a reader's start and filter. With no `after`, it starts at the present.
    pub async fn open_feed(&self, user: &User, after: Option<i64>, mut filter: Filter) -> Result<(i64, Filter)> {
        if let Some(name) = &mut filter.project {
            *name = self.project_for(user, name, Permission::Read).await?.name;
        }
        if let Some(run) = filter.run {
            self.run_for(user, run, Permission::Read).await?;
        }
        let head = store::feed::state(&self.db).await?.head;
        match after.unwrap_or(head) {
            after if (0..=head).contains(&after) => Ok((after, filter)),
            after => Err(Error::Invalid(format!("`after` must be from 0 to {head}, the latest event, not {after}"))),
        }
    }

    /// The events past `after` that the filter admits and the user may read. If there are none yet, waits for some.
    pub async fn read_feed(
        &self,
        user: &User,
        after: i64,
        filter: &Filter,
        most: u32,
        wait: Duration,
    ) -> Result<EventPage> {
        let (deadline, most) = (Instant::now() + wait, most.clamp(1, MOST_EVENTS) as usize);
        let (mut events, mut next) = (Vec::new(), after);
        loop {
            let (left, look) = (deadline.saturating_duration_since(Instant::now()), || store::feed::state(&self.db));
            let state = self.signals.wait_for(Topic::Feed, left, look, |state| state.head > next).await?;
            let mut last = state.head.clamp(next, next + i64::from(MOST_EVENTS));
            let mut entries = if last > next { store::feed::between(&self.db, next, last).await? } else { Vec::new() };
            entries.retain(|entry| filter.admits(&entry.change));
            if !entries.is_empty() {
                // Rights may have changed during the wait.
                let user = self.refresh(user).await?;
                entries.retain(|entry| entry.project_id.is_none_or(|id| user.may(Permission::Read, id)));
            }
            for entry in entries {
                events.push(CloudEvent::new(state.source, entry.position, entry.at, entry.change));
                if events.len() == most {
                    last = entry.position;
                    break;
                }
            }
            next = last;
            let more = next < state.head;
            if !events.is_empty() || next - after >= MOST_SCANNED || !more && Instant::now() >= deadline {
                return Ok(EventPage { events, next, more });
            }
        }
    }
}
