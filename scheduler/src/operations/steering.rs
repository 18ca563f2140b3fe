//! Commands for a live run. They are stored as requests, which the leader carries out.

use weir_shared::access::{AuditKind, Permission};
use weir_shared::api::RunView;
use weir_shared::ids::RunId;
use weir_shared::run::Command;

use super::{Delivery, Error, Operations, Result, User};
use crate::engine::Request;

/// For the audit log. It continues "asked to".
fn describe(command: &Command, run: RunId) -> (AuditKind, String) {
    match command {
        Command::Cancel => (AuditKind::Kill, format!("cancel run {run}")),
        Command::KillJob { job } => (AuditKind::Kill, format!("kill `{job}` in run {run}")),
        Command::Pause => (AuditKind::Steer, format!("pause run {run}")),
        Command::Resume => (AuditKind::Steer, format!("resume run {run}")),
        Command::RetryFailed => (AuditKind::Steer, format!("retry the failed jobs of run {run}")),
        Command::MarkDone { job, note } => (AuditKind::Steer, format!("count `{job}` as done in run {run}: {note}")),
        Command::EditJob { job, properties } => {
            let keys = Vec::from_iter(properties.keys().map(String::as_str)).join(", ");
            (AuditKind::PropertyOverride, format!("set {keys} on `{job}` in run {run}"))
        }
    }
}

impl Operations {
    /// Returns the run as it then stands.
    pub async fn command(&self, user: &User, id: RunId, command: Command) -> Result<(Delivery, RunView)> {
        let is_edit = matches!(command, Command::EditJob { .. });
        let permission = if is_edit { Permission::Write } else { Permission::Execute };
        let run = self.run_for(user, id, permission).await?;
        if is_edit {
            self.check_may_change_code(user)?;
        }
        if run.status.is_finished() {
            let remedy = match command {
                Command::RetryFailed => format!("; `weir rerun {id}` goes on from its failures"),
                Command::MarkDone { job, .. } => {
                    format!("; `weir rerun {id} --done {job} --note TEXT` goes on without that job")
                }
                _ => String::new(),
            };
            return Err(Error::Conflict(format!("run {id} has already ended as {}{remedy}", run.status)));
        }
        if let Some(job) = command.job() {
            self.plan_of(&run).await?.require(job).map_err(Error::NotFound)?;
        }
        let (kind, told) = describe(&command, id);
        let request = Request::Command { command, user: user.name.clone() };
        let delivery = self.tell_leader(user, Some(&run), &request, kind, told).await?;
        Ok((delivery, self.run_for(user, id, permission).await?))
    }
}
