//! The site at a glance: what went wrong lately, and what is under way.

use jiff::{SignedDuration, Timestamp};
use weir_shared::access::Permission;
use weir_shared::api::{RunFilter, RunView, Statuses};
use weir_shared::cause::Cause;
use weir_shared::ids::{NodeId, ScheduleId};
use weir_shared::occurrence::{SlaMissed, What};
use weir_shared::status::Status;

use super::{Operations, Result, User};
use crate::store;
use crate::store::overview::{FailureRow, Slow, Unstarted, Upcoming};

const MOST_FAILURES: u32 = 100;
const MOST_MISSES: u32 = 1_000;
const MOST_LISTED: u32 = 5;
const MOST_STARTED: u32 = 1_000;
const STEPS: i32 = 48;
/// A run is overdue once it has taken twice its usual time, and at least this much more.
const OVERDUE_BY: SignedDuration = SignedDuration::from_mins(5);

pub struct Overview {
    /// In equal steps.
    pub endings: Vec<Endings>,
    /// Of failures that no later run has fixed. The most widely shared comes first.
    pub causes: Vec<(Cause, Vec<Failure>)>,
    pub fixed: Vec<Failure>,
    /// There are older failures than these.
    pub is_cut_short: bool,
    pub misses: Vec<Miss>,
    pub unstarted: Vec<Unstarted>,
    pub upcoming: Vec<Upcoming>,
    pub slowest: Vec<Slow>,
}

pub struct Endings {
    pub succeeded: i64,
    pub failed: i64,
}

pub struct Failure {
    pub run: FailureRow,
    pub status: Status,
    pub job: Option<String>,
}

pub struct Miss {
    pub project: String,
    pub flow: String,
    pub at: Timestamp,
    pub sla: SlaMissed,
}

/// The unfinished runs, oldest first. Each list may be cut short, and its count is not.
pub struct Underway {
    pub running: Vec<Running>,
    pub running_count: usize,
    pub waiting: Vec<RunView>,
    pub waiting_count: usize,
}

pub struct Running {
    pub run: RunView,
    /// The median of its flow's last good runs.
    pub usual: Option<SignedDuration>,
}

impl Running {
    pub fn is_overdue(&self) -> bool {
        let so_far = Timestamp::now().duration_since(self.run.started_at.unwrap_or(self.run.submitted_at));
        self.usual.is_some_and(|usual| so_far > usual + usual.max(OVERDUE_BY))
    }
}

impl Failure {
    fn cause(&self) -> Cause {
        let FailureRow { project, flow, reason, job_reason, exit_code, log_tail, .. } = &self.run;
        match (&self.job, job_reason, exit_code) {
            (Some(job), Some(reason), Some(_)) => {
                Cause::logged(&format!("{project} {flow} {job}"), reason, log_tail.as_deref().unwrap_or_default())
            }
            _ => Cause::stated(job_reason.as_deref().or(reason.as_deref()).unwrap_or("no reason was recorded")),
        }
    }
}

fn by_cause(failures: Vec<Failure>) -> Vec<(Cause, Vec<Failure>)> {
    let mut causes: Vec<(Cause, Vec<Failure>)> = Vec::new();
    for failure in failures {
        let cause = failure.cause();
        match causes.iter_mut().find(|(known, _)| known.signature == cause.signature) {
            Some((_, alike)) => alike.push(failure),
            None => causes.push((cause, vec![failure])),
        }
    }
    causes.sort_by_key(|(_, alike)| std::cmp::Reverse(alike.len()));
    causes
}

impl Operations {
    /// Of the `length` of time up to now.
    pub async fn overview(&self, user: &User, length: SignedDuration) -> Result<Overview> {
        let (projects, db) = (self.scope(user, None).await?, &self.db);
        let (projects, since) = (projects.as_deref(), Timestamp::now() - length);
        let (endings, rows, misses, unstarted, upcoming, slowest) = tokio::try_join!(
            store::overview::endings(db, projects, since, length / STEPS),
            store::overview::failures(db, projects, since, MOST_FAILURES),
            store::overview::missed_slas(db, projects, MOST_MISSES),
            store::overview::unstarted(db, projects, since),
            store::overview::upcoming(db, projects, MOST_LISTED),
            store::overview::slowest(db, projects, since, MOST_LISTED),
        )?;
        let is_cut_short = rows.len() == MOST_FAILURES as usize;
        let mut failures = Vec::new();
        for run in rows {
            let mut job = None;
            if let Some(node) = run.node {
                job = Some(
                    self.catalog.plan(db, run.project_id, run.version, &run.flow).await?.1.id(NodeId(node as u32)),
                );
            }
            failures.push(Failure { status: run.status()?, job, run });
        }
        let (fixed, open) = failures.into_iter().partition(|failure| failure.run.fixed_by.is_some());
        let misses = misses.into_iter().filter(|it| it.at >= since);
        let misses = misses.filter_map(|it| match it.what {
            What::SlaMissed(sla) => Some(Miss { project: it.project, flow: it.flow, at: it.at, sla }),
            _ => None,
        });
        let endings = endings.into_iter().take(STEPS as usize);
        Ok(Overview {
            endings: endings.map(|(succeeded, failed)| Endings { succeeded, failed }).collect(),
            causes: by_cause(open),
            fixed,
            is_cut_short,
            misses: misses.collect(),
            unstarted,
            upcoming,
            slowest,
        })
    }

    /// A run counts as waiting while none of its jobs is running.
    pub async fn underway(&self, user: &User, most: u32) -> Result<Underway> {
        let unfinished = RunFilter { ended: Some(false), ..RunFilter::default() };
        let with = |statuses: &[Status], limit| RunFilter {
            status: Some(Statuses(statuses.into())),
            limit: Some(limit),
            ..unfinished.clone()
        };
        let started = with(&[Status::Running, Status::Paused, Status::FailedFinishing, Status::Killing], MOST_STARTED);
        let accepted = with(&[Status::Preparing], most);
        let (started, accepted, count) = tokio::try_join!(
            self.runs(user, &started),
            self.runs(user, &accepted),
            self.count_runs(user, &unfinished)
        )?;
        let is_at_work = |run: &RunView| {
            [Status::Running, Status::Killing].iter().any(|status| run.job_counts.get(status).is_some_and(|&n| n > 0))
        };
        let (mut running, waiting): (Vec<_>, Vec<_>) = started.into_iter().rev().partition(is_at_work);
        let running_count = running.len();
        running.truncate(most as usize);
        let usual = self.usual_durations(&Vec::from_iter(&running)).await?;
        Ok(Underway {
            running: running.into_iter().zip(usual).map(|(run, usual)| Running { run, usual }).collect(),
            running_count,
            waiting: waiting.into_iter().chain(accepted.into_iter().rev()).take(most as usize).collect(),
            waiting_count: (count as usize).saturating_sub(running_count),
        })
    }

    /// The first and last moment of the latest stretch in which a schedule's firings made no run.
    pub async fn last_gap(&self, user: &User, id: ScheduleId) -> Result<Option<(Timestamp, Timestamp)>> {
        self.schedule_for(user, id, Permission::Read).await?;
        let (first, resumed) = store::overview::last_gap(&self.db, id.0).await?;
        let last = resumed.map_or(Timestamp::now(), |resumed| resumed.0 - SignedDuration::from_secs(1));
        Ok(first.map(|first| (first.0, last)))
    }

    /// In bytes, largest first.
    pub async fn table_sizes(&self, user: &User) -> Result<Vec<(String, i64)>> {
        user.require_admin("see the size of the database")?;
        Ok(store::sizes::of_tables(&self.db).await?)
    }

    /// The position of the site's latest event.
    pub async fn feed_head(&self) -> Result<i64> {
        Ok(store::feed::state(&self.db).await?.head)
    }
}
