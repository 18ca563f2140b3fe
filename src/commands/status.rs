use anyhow::Result;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;
use weir_shared::api::{AttemptView, JobPage, JobView, RunFilter, RunView, Statuses, Why};
use weir_shared::ids::RunId;
use weir_shared::schedule::moment;
use weir_shared::status::Status;

use crate::client::{Client, Server, escape};
use crate::display::summary::Headline;
use crate::display::{self, local_time, plain, took};

#[derive(clap::Args)]
pub struct Args {
    /// [default: list the latest runs]
    run: Option<RunId>,
    /// List this job's attempts
    job: Option<String>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    filter: Filter,
    #[command(flatten)]
    server: Server,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Which runs to list")]
#[group(conflicts_with = "run")]
struct Filter {
    /// Only this project's
    #[arg(long, value_name = "NAME")]
    project: Option<String>,
    /// Only those of flows with this name
    #[arg(long, value_name = "NAME")]
    flow: Option<String>,
    /// Part of the project's or the flow's name
    #[arg(long, value_name = "TEXT")]
    search: Option<String>,
    /// Only those that this user started
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
    /// Such as failed,killed
    #[arg(long, value_name = "STATUSES", value_parser = |list: &str| Statuses::try_from(list.to_owned()))]
    status: Option<Statuses>,
    /// Only those that have not ended
    #[arg(long)]
    live: bool,
    /// Submitted on or after this date or time
    #[arg(long, value_name = "TIME", value_parser = |text: &str| moment("from", text, &TimeZone::system(), false))]
    from: Option<Timestamp>,
    /// Submitted on or before this date or time
    #[arg(long, value_name = "TIME", value_parser = |text: &str| moment("to", text, &TimeZone::system(), true))]
    to: Option<Timestamp>,
    /// Only those with a lower id
    #[arg(long, value_name = "RUN")]
    before: Option<i64>,
    /// How many [default: 20]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1000))]
    limit: Option<u32>,
}

impl From<Filter> for RunFilter {
    fn from(Filter { project, flow, search, user, status, live, from, to, before, limit }: Filter) -> Self {
        Self {
            project,
            flow,
            search,
            user,
            status,
            ended: live.then_some(false),
            from,
            to,
            before,
            limit,
            ..Self::default()
        }
    }
}

#[derive(Serialize)]
pub struct Detail {
    #[serde(flatten)]
    pub run: RunView,
    pub jobs: Vec<JobView>,
}

pub fn main(args: Args) -> Result<()> {
    let client = args.server.client()?;
    let Some(id) = args.run else { return list(&client, args.filter.into(), args.json) };
    if let Some(job) = &args.job {
        return attempts(&client, id, job, args.json);
    }
    let detail = Detail { run: client.get(&format!("runs/{id}"))?, jobs: jobs(&client, id)? };
    if args.json {
        return display::json(&detail);
    }
    let run = &detail.run;
    let mut why: Why = if run.status.is_finished() { Why::default() } else { client.get(&format!("runs/{id}/why"))? };
    headline(run)?;
    why.run.iter().try_for_each(|wait| display::line(format_args!("  waiting: {}", plain(&wait.message))))?;
    let mut facts = vec![
        format!("version {}", run.version),
        format!("started by {}", run.submitted_by),
        format!("logical time {}", display::time_in(run.time, &run.zone)),
    ];
    facts.extend(run.schedule.map(|id| format!("from schedule {id}")));
    facts.extend(run.backfill.map(|id| format!("from backfill {id}")));
    facts.extend(run.worker.map(|worker| format!("on worker {worker}")));
    facts.extend(run.rerun_of.map(|earlier| format!("goes on from run {earlier}")));
    facts.extend(run.continued_by.map(|later| format!("continued by run {later}")));
    display::line(format_args!("  {}", facts.join(", ")))?;
    run.params.iter().try_for_each(|(key, value)| display::line(plain(&format!("  {key}={value}"))))?;
    display::line("")?;
    let row = |job: JobView| {
        let reason = why.jobs.remove(&job.id).map(|wait| wait.message).or(job.reason);
        let attempts = if job.attempts == 0 { String::new() } else { job.attempts.to_string() };
        let (started, reason) =
            (job.started_at.map(local_time).unwrap_or_default(), plain(&reason.unwrap_or_default()));
        [job.id, display::status(job.status).to_string(), attempts, started, took(job.started_at, job.ended_at), reason]
    };
    display::table(["JOB", "STATUS", "ATTEMPTS", "STARTED", "TOOK", "REASON"], detail.jobs.into_iter().map(row))
}

fn attempts(client: &Client, run: RunId, job: &str, json: bool) -> Result<()> {
    let attempts: Vec<AttemptView> = client.get(&format!("runs/{run}/jobs/{}/attempts", escape(job)))?;
    if json {
        return display::json(&attempts);
    }
    let row = |attempt: AttemptView| {
        let (status, started) =
            (display::status(attempt.status).to_string(), attempt.started_at.map(local_time).unwrap_or_default());
        let (worker, reason) =
            (attempt.worker.map(|id| id.to_string()).unwrap_or_default(), plain(&attempt.reason.unwrap_or_default()));
        [attempt.number.to_string(), status, worker, started, took(attempt.started_at, attempt.ended_at), reason]
    };
    display::table(["ATTEMPT", "STATUS", "WORKER", "STARTED", "TOOK", "REASON"], attempts.into_iter().map(row))
}

fn list(client: &Client, filter: RunFilter, json: bool) -> Result<()> {
    let filter = serde_urlencoded::to_string(filter)?;
    let runs: Vec<RunView> = client.get(&format!("runs?{filter}"))?;
    if json {
        return display::json(&runs);
    }
    if runs.is_empty() {
        return display::line(if filter.is_empty() {
            "No runs yet. `weir start PROJECT FLOW` starts one."
        } else {
            "No runs match."
        });
    }
    let row = |run: RunView| {
        let (status, took) = (display::status(run.status).to_string(), took(run.started_at, run.ended_at));
        let failed: u32 =
            [Status::Failed, Status::FailedSucceeded].iter().filter_map(|status| run.job_counts.get(status)).sum();
        let failed = if failed > 0 { failed.to_string() } else { String::new() };
        [run.id.to_string(), run.project, run.flow, status, local_time(run.submitted_at), took, failed]
    };
    display::table(["RUN", "PROJECT", "FLOW", "STATUS", "SUBMITTED", "TOOK", "FAILED JOBS"], runs.into_iter().map(row))
}

pub fn headline(run: &RunView) -> Result<()> {
    let name = &format!("Run {} of {}/{}", run.id, run.project, run.flow);
    let (reason, counts) = (run.reason.as_deref(), &run.job_counts);
    Headline { name, status: run.status, reason, counts, started_at: run.started_at, ended_at: run.ended_at }.show()
}

pub fn jobs(client: &Client, id: RunId) -> Result<Vec<JobView>> {
    let (mut jobs, mut next) = (Vec::new(), Some(0));
    while let Some(offset) = next {
        let page: JobPage = client.get(&format!("runs/{id}/jobs?offset={offset}&limit=10000"))?;
        jobs.extend(page.jobs);
        next = page.next;
    }
    Ok(jobs)
}
