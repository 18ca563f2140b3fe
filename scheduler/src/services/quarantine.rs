//! Finds the one result that makes Postgres refuse a whole batch, so that it holds no other up.
//!
//! After such a refusal, the results of that batch are stored one at a time as their workers repeat them. One that is
//! refused on its own is replaced by a failure that says so.

use std::collections::{HashMap, HashSet};

use weir_shared::ids::Ticket;
use weir_shared::message::{Finished, LogEnd, Report, SessionId};
use weir_shared::run::Outcome;

#[derive(Default)]
pub struct Quarantine {
    /// The results in the batch that is being made.
    in_batch: Vec<Ticket>,
    suspects: HashSet<Ticket>,
    /// With what Postgres said.
    guilty: HashMap<Ticket, String>,
    /// Suspects that wait for a batch of their own.
    held: Vec<(SessionId, Report)>,
}

impl Quarantine {
    /// Takes the suspects out of a report, and defuses the guilty.
    pub fn screen(&mut self, from: SessionId, report: &mut Report) {
        for result in report.finished.extract_if(.., |result| self.suspects.contains(&result.ticket)) {
            self.held.push((
                from,
                Report { sent_at: report.sent_at, heartbeat: None, started: Vec::new(), finished: vec![result] },
            ));
        }
        for result in &mut report.finished {
            if let Some(cause) = self.guilty.get(&result.ticket) {
                let outcome = Outcome::Lost { reason: format!("its result could not be stored: {cause}") };
                *result = Finished { outcome, log: LogEnd::default(), ..*result };
            }
            self.in_batch.push(result.ticket);
        }
    }

    /// A report that must be the only one in its batch.
    pub fn next_alone(&mut self) -> Option<(SessionId, Report)> {
        let (from, report) = self.held.pop()?;
        self.in_batch.extend(report.finished.iter().map(|result| result.ticket));
        Some((from, report))
    }

    pub fn stored(&mut self) {
        for ticket in self.in_batch.drain(..) {
            self.suspects.remove(&ticket);
            self.guilty.remove(&ticket);
        }
    }

    /// Says whether a result has been found guilty.
    pub fn refused(&mut self, error: &anyhow::Error) -> bool {
        let tickets = std::mem::take(&mut self.in_batch);
        self.held.clear();
        let refusal = error.downcast_ref::<sqlx::Error>().and_then(sqlx::Error::as_database_error);
        // By class: bad data, a broken constraint, and a limit of the server.
        let is_about_data =
            |code: std::borrow::Cow<'_, str>| ["22", "23", "54"].iter().any(|class| code.starts_with(class));
        let Some(refusal) = refusal.filter(|refusal| refusal.code().is_some_and(is_about_data)) else { return false };
        match tickets[..] {
            [ticket] if self.suspects.remove(&ticket) => self.guilty.insert(ticket, refusal.message().into()).is_none(),
            _ => {
                self.suspects.extend(tickets);
                false
            }
        }
    }
}
