//! Turns due schedules into runs, and judges deadlines.
//!
//! Any scheduler may do this. One transaction takes a schedule's row, records each firing with its run, and moves the
//! schedule on, so a firing is recorded exactly once whoever dies and whenever.

use jiff::Timestamp;
use sqlx::PgConnection;
use weir_shared::ids::RunId;
use weir_shared::occurrence::{Firing, FiringOutcome, Occurrence, SlaMissed, What};
use weir_shared::run::{Command, RunOptions, Source};
use weir_shared::schedule::{Due, ScheduleDefinition, Timing, overdue};

use super::runs::{check_unlocked, new_run, take_turn};
use super::{Error, Operations, Result};
use crate::engine::{Home, Request};
use crate::store;
use crate::store::deadlines::{Deadline, Reached};
use crate::store::schedules::ScheduleRow;
use crate::store::turns::Flows;

/// Each holds a lock until the transaction ends, and Postgres has room for a few thousand.
const AT_A_TIME: usize = 100;

/// What one transaction writes beside its runs.
#[derive(Default)]
struct Records {
    firings: Vec<Firing>,
    occurrences: Vec<Occurrence>,
    deadlines: Vec<Deadline>,
}

impl Records {
    fn tell(&mut self, row: &ScheduleRow, firing: Firing, at: Timestamp) {
        let (project_id, project, flow) = (row.project_id, row.project.clone(), row.flow.clone());
        self.occurrences.push(Occurrence { project_id, project, flow, at, what: What::Firing(firing) });
    }

    /// A stretch of firings that made no run for one reason is told of once, and has one deadline: that of its last.
    fn add(
        &mut self,
        row: &ScheduleRow,
        definition: &ScheduleDefinition,
        timing: &Timing,
        firings: Vec<Firing>,
        now: Timestamp,
    ) {
        for stretch in firings.chunk_by(|a, b| a.run.is_none() && a.outcome == b.outcome) {
            let told = Firing { count: stretch.iter().map(|firing| firing.count).sum(), ..stretch[0].clone() };
            self.tell(row, told, now);
            let Firing { due_at, run, .. } = stretch[stretch.len() - 1];
            for rule in &definition.options.slas {
                let deadline = rule.deadline_after(due_at, &timing.zone);
                self.deadlines.extend(deadline.map(|deadline| Deadline {
                    schedule: row.id(),
                    due_at,
                    deadline,
                    rule: rule.clone(),
                    has_run: run.is_some(),
                }));
            }
        }
        self.firings.extend(firings);
    }
}

impl Operations {
    /// Says whether it found any.
    pub async fn fire_due_schedules(&self, now: Timestamp) -> Result<bool> {
        let mut transaction = self.db.begin().await?;
        let rows = store::schedules::take_due(&mut *transaction, now, AT_A_TIME).await?;
        if rows.is_empty() {
            return Ok(false);
        }
        let mut flows =
            store::turns::lock(&mut transaction, rows.iter().map(|row| (row.project_id, row.flow.clone()))).await?;
        let (mut records, mut next) = (Records::default(), Vec::new());
        for row in &rows {
            let first = row.next_due().unwrap_or(now);
            let record = |due_at, count, made: std::result::Result<RunId, (FiringOutcome, String)>| match made {
                Ok(run) => Firing {
                    schedule: row.id(),
                    due_at,
                    count,
                    outcome: FiringOutcome::Started,
                    run: Some(run),
                    reason: None,
                },
                Err((outcome, reason)) => {
                    Firing { schedule: row.id(), due_at, count, outcome, run: None, reason: Some(reason) }
                }
            };
            let read = row
                .definition()
                .map_err(|error| error.to_string())
                .and_then(|definition| Ok((definition.timing()?, definition)));
            let (timing, definition) = match read {
                Ok(read) => read,
                Err(cause) => {
                    // This scheduler may only lack the zone, and no other schedule should wait for it.
                    let stopped = record(
                        first,
                        1,
                        Err((FiringOutcome::Refused, format!("{cause}; it is stopped until it is replaced"))),
                    );
                    records.tell(row, stopped.clone(), now);
                    records.firings.push(stopped);
                    next.push((row.id(), None));
                    continue;
                }
            };
            let found = overdue(&timing, definition.catch_up, first, now);
            let mut firings = Vec::new();
            for due in found.firings {
                firings.push(match (due, hindrance(row)) {
                    (Due::Missed { at, count }, Some(hindrance)) => record(at, count, Err(hindrance)),
                    (Due::Run { at, .. }, Some(hindrance)) => record(at, 1, Err(hindrance)),
                    (Due::Missed { at, count }, None) => {
                        let reason = format!(
                            "no scheduler took it up in time, and the schedule's catch-up is `{}`",
                            definition.catch_up
                        );
                        record(at, count, Err((FiringOutcome::Missed, reason)))
                    }
                    (Due::Run { at, is_backlog }, None) => {
                        let options = RunOptions { time: Some(at), ..definition.options.clone() };
                        record(at, 1, self.fire(&mut transaction, &mut flows, row, options, &timing, is_backlog).await?)
                    }
                });
            }
            records.add(row, &definition, &timing, firings, now);
            next.push((row.id(), found.next_due));
        }
        store::firings::add(&mut *transaction, &records.firings).await?;
        store::occurrences::add(&mut *transaction, &records.occurrences).await?;
        if !records.deadlines.is_empty() {
            store::deadlines::add(&mut *transaction, &records.deadlines).await?;
        }
        store::schedules::move_on(&mut *transaction, &next).await?;
        transaction.commit().await?;
        self.wake_leader().await;
        Ok(true)
    }

    /// The run, or why there is none.
    async fn fire(
        &self,
        db: &mut PgConnection,
        flows: &mut Flows,
        row: &ScheduleRow,
        options: RunOptions,
        timing: &Timing,
        is_backlog: bool,
    ) -> Result<std::result::Result<RunId, (FiringOutcome, String)>> {
        let prepared = async {
            let (version, plan) = self.plan_in(&row.project_row(), &row.flow).await?;
            let (spec, _) = self.settle(&version, &plan, options, &row.owner, &timing.zone)?;
            self.check_worker(&spec, &Home::default()).await?;
            Result::Ok((plan, spec))
        };
        let (plan, mut spec) = match prepared.await {
            Ok(prepared) => prepared,
            Err(error @ Error::Unavailable(_)) => return Err(error),
            Err(refusal) => return Ok(Err((FiringOutcome::Refused, refusal.to_string()))),
        };
        (spec.source, spec.schedule, spec.is_backlog) = (Source::Schedule, Some(row.id()), is_backlog);
        let flow = flows.entry((row.project_id, row.flow.clone())).or_default();
        if let Err(other) = take_turn(flow, &mut spec) {
            return Ok(Err((FiringOutcome::Overlap, format!("run {other} had not ended"))));
        }
        let id =
            store::runs::add(db, new_run(&plan, &spec, Home::default(), format!("fired by schedule {}", row.id())))
                .await?;
        if is_backlog {
            flow.has_backlog = true;
        } else {
            flow.live.get_or_insert(id);
        }
        Ok(Ok(id))
    }

    /// Says whether it found any.
    pub async fn judge_deadlines(&self, now: Timestamp) -> Result<bool> {
        let mut transaction = self.db.begin().await?;
        let reached = store::deadlines::take_reached(&mut *transaction, now, AT_A_TIME).await?;
        if reached.is_empty() {
            return Ok(false);
        }
        let mut occurrences = Vec::new();
        for Reached {
            deadline: Deadline { schedule, due_at, deadline, rule, .. },
            project_id,
            project,
            flow,
            no_run_because,
            is_paused,
            runs,
        } in reached
        {
            if runs
                .iter()
                .any(|&(_, status, end)| rule.must.is_met_by(status) && end.is_some_and(|end| end <= deadline))
            {
                continue;
            }
            for &(run, ..) in runs.iter().filter(|(_, status, _)| rule.kill && !status.is_finished()) {
                let cancel = Request::Command {
                    command: Command::Cancel,
                    user: format!("its SLA, as {}", rule.describe_miss()),
                };
                store::requests::add(&mut *transaction, Some(run), &cancel).await?;
            }
            let state = match runs.first() {
                Some((run, status, _)) => format!("run {run} is {status}"),
                None => {
                    format!("no run was started, because {}", no_run_because.as_deref().unwrap_or("of its schedule"))
                }
            };
            let (run, mut description) =
                (runs.first().map(|&(run, ..)| run), format!("{}: {state}", rule.describe_miss()));
            let mut alerts = rule.alert;
            // One alert catches a pause that was forgotten. More would punish one that is meant.
            if alerts && is_paused && run.is_none() {
                alerts = store::schedules::claim_pause_alert(&mut *transaction, schedule, due_at).await?;
                description.push_str("; its later firings will not alert while it stays paused");
            }
            let missed = SlaMissed {
                run,
                schedule: Some(schedule),
                job: None,
                time: due_at,
                description,
                alerts,
                emails: rule.emails,
            };
            occurrences.push(Occurrence { project_id, project, flow, at: now, what: What::SlaMissed(missed) });
        }
        store::occurrences::add(&mut *transaction, &occurrences).await?;
        transaction.commit().await?;
        self.wake_leader().await;
        Ok(true)
    }
}

/// What keeps a schedule from making any run at the moment.
fn hindrance(row: &ScheduleRow) -> Option<(FiringOutcome, String)> {
    if row.is_paused {
        return Some((FiringOutcome::Paused, "the schedule was paused".into()));
    }
    if row.is_orphaned {
        return Some((FiringOutcome::Orphaned, format!("the project's live version has no flow `{}`", row.flow)));
    }
    check_unlocked(&row.project_row(), &row.flow).err().map(|locked| (FiringOutcome::Locked, locked.to_string()))
}
