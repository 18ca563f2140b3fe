//! How a run ended: the last lines of the jobs that failed, and then one line for the whole.

use anyhow::Result;
use console::style;
use jiff::Timestamp;
use weir_shared::api::JobView;
use weir_shared::run::JobCounts;
use weir_shared::status::Status;

use super::{count, line, plain, status, took};

pub const TAIL_BYTES: u64 = 4 << 10;
const TAIL_LINES: usize = 15;
const FAILURES_SHOWN: usize = 5;

pub struct Headline<'a> {
    pub name: &'a str,
    pub status: Status,
    pub reason: Option<&'a str>,
    pub counts: &'a JobCounts,
    pub started_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
}

impl Headline<'_> {
    pub fn show(&self) -> Result<()> {
        let time = self.started_at.map(|_| {
            format!(
                " {} {}",
                if self.status.is_finished() { "after" } else { "for" },
                took(self.started_at, self.ended_at)
            )
        });
        let name = style(self.name).bold();
        line(format_args!(
            "{name} {}{} ({})",
            status(self.status),
            time.unwrap_or_default(),
            super::counts(self.counts)
        ))?;
        self.reason.map_or(Ok(()), |reason| line(format_args!("  {}", plain(reason))))
    }
}

/// `tail` gives up to [`TAIL_BYTES`] from the end of a job's log.
pub fn failures(jobs: impl Iterator<Item = JobView>, tail: impl Fn(&JobView) -> Result<Vec<u8>>) -> Result<()> {
    let mut failed = jobs.filter(|job| job.status == Status::Failed && job.attempts > 0);
    for job in failed.by_ref().take(FAILURES_SHOWN) {
        let attempts = if job.attempts > 1 { format!(" {} times", job.attempts) } else { String::new() };
        line(format_args!("\n{} failed{attempts}. Its last lines:", style(&job.id).red().bold()))?;
        let tail = tail(&job)?;
        let text = String::from_utf8_lossy(&tail);
        let lines: Vec<&str> = text.lines().collect();
        lines[lines.len().saturating_sub(TAIL_LINES)..].iter().try_for_each(|text| line(format_args!("  | {text}")))?;
    }
    match failed.count() {
        0 => line(""),
        more => line(format_args!("\n{} failed too.\n", count(more, "more job"))),
    }
}
