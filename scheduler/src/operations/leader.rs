//! Reaches the leader, whichever scheduler that is, through its inbox in the database.

use std::time::Duration;

use weir_shared::access::AuditKind;
use weir_shared::api::RunView;

use super::{Error, Operations, Result, User};
use crate::engine::{Answer, Request, RequestId};
use crate::signals::Topic;
use crate::store;

const ANSWER_WAIT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delivery {
    Done,
    /// No leader has answered yet. The command is stored, and the next one will carry it out.
    Pending,
}

impl Operations {
    /// If this fails, the leader still finds the request at its next tick.
    pub(super) async fn wake_leader(&self) {
        if !self.signals.raise(Topic::Requests) {
            let _ = store::notify(&self.db, &[Topic::Requests.payload()]).await;
        }
    }

    /// Tells every scheduler. If this fails, each still finds out when it next looks.
    pub(super) async fn announce(&self, topic: Topic) {
        self.signals.raise(topic);
        let _ = store::notify(&self.db, &[topic.payload()]).await;
    }

    /// For a stored request. `None` if no answer came in time.
    pub(super) async fn answer_to(&self, id: RequestId) -> Result<Option<Answer>> {
        self.wake_leader().await;
        let look = || store::requests::take_answer(&self.db, id);
        Ok(self.signals.wait_for(Topic::Answered(id), ANSWER_WAIT, look, Option::is_some).await.ok().flatten())
    }

    /// Stores a command with its entry in the audit log.
    pub(super) async fn tell_leader(
        &self,
        user: &User,
        run: Option<&RunView>,
        request: &Request,
        kind: AuditKind,
        told: String,
    ) -> Result<Delivery> {
        let mut transaction = self.db.begin().await?;
        let id = store::requests::add(&mut *transaction, run.map(|run| run.id), request).await?;
        user.audit(&mut transaction, run.map(|run| run.project_id), kind, format!("asked to {told}")).await?;
        transaction.commit().await?;
        match self.answer_to(id).await? {
            Some(Answer::Refused(refusal)) => Err(Error::Conflict(refusal)),
            Some(_) => Ok(Delivery::Done),
            None => Ok(Delivery::Pending),
        }
    }
}
