//! A run as it happens: lines prefixed with their job, and on a terminal a live line beneath them.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::{IsTerminal, Write};
use std::time::Duration;

use anyhow::Result;
use console::style;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use jiff::Timestamp;
use weir_shared::api::EventView;
use weir_shared::status::Status;

use super::{plain, status, took};

/// Output with no line break is cut into lines of about this length.
const LONGEST_LINE: usize = 64 << 10;
const JOBS_NAMED: usize = 8;

pub struct Progress {
    live_line: Option<ProgressBar>,
    pending: Vec<u8>,
    unfinished_lines: HashMap<String, Vec<u8>>,
    running: BTreeMap<String, Timestamp>,
    finished: HashSet<String>,
}

impl Progress {
    /// `jobs` is how many the run has. Without it there is no live line.
    pub fn new(jobs: Option<u64>) -> Self {
        let live_line = jobs.filter(|_| std::io::stdout().is_terminal()).map(|jobs| {
            let bar = ProgressBar::with_draw_target(Some(jobs), ProgressDrawTarget::stdout());
            let template = ProgressStyle::with_template("{spinner:.cyan} {pos}/{len} jobs  {elapsed}  {wide_msg}");
            bar.set_style(template.unwrap_or_else(|_| ProgressStyle::default_spinner()));
            bar.enable_steady_tick(Duration::from_millis(120));
            bar
        });
        Self {
            live_line,
            pending: Vec::new(),
            unfinished_lines: HashMap::new(),
            running: BTreeMap::new(),
            finished: HashSet::new(),
        }
    }

    pub fn event(&mut self, event: &EventView) {
        let name = event.job.as_deref().unwrap_or("run");
        let detail = event.detail.as_deref().map(|detail| format!(": {}", plain(detail))).unwrap_or_default();
        let Some(entered) = event.status else { return self.notice(format_args!("{name}{detail}")) };
        let mut started = None;
        if let Some(job) = event.job.as_ref().filter(|_| event.attempt.is_some()) {
            if entered == Status::Running {
                self.running.insert(job.clone(), event.at);
            } else if entered.is_finished() {
                started = self.running.remove(job);
                self.finished.insert(job.clone());
                self.end_line(job);
            } else if entered != Status::Killing {
                self.finished.remove(job);
            }
        }
        let is_routine = matches!(entered, Status::Preparing | Status::Ready | Status::Disabled | Status::Queued);
        if is_routine || event.job.is_none() && (entered.is_finished() || event.detail.is_none()) {
            return;
        }
        let retry =
            event.attempt.filter(|&number| number > 0).map(|number| format!(" (retry {number})")).unwrap_or_default();
        let took = started.map(|started| format!(" after {}", took(Some(started), Some(event.at)))).unwrap_or_default();
        self.notice(format_args!("{name}{retry} {}{took}{detail}", status(entered)));
    }

    pub fn notice(&mut self, text: impl std::fmt::Display) {
        let _ = writeln!(self.pending, "{} {text}", style("==>").dim());
    }

    pub fn output(&mut self, job: &str, bytes: &[u8]) {
        let prefix = prefix(job);
        let line = self.unfinished_lines.entry(job.into()).or_default();
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            // After a carriage return the terminal writes over the prefix, so it is written again.
            for part in piece.split_inclusive(|&byte| byte == b'\r') {
                if line.ends_with(b"\r") && part != b"\n" {
                    line.extend(prefix.bytes());
                }
                line.extend(part);
            }
            if line.ends_with(b"\n") || line.len() >= LONGEST_LINE {
                push_line(&mut self.pending, &prefix, line);
            }
        }
    }

    fn end_line(&mut self, job: &str) {
        if let Some(mut line) = self.unfinished_lines.remove(job).filter(|line| !line.is_empty()) {
            push_line(&mut self.pending, &prefix(job), &mut line);
        }
    }

    /// Shows all that has come since the last call.
    pub fn flush(&mut self) -> Result<()> {
        let pending = std::mem::take(&mut self.pending);
        let Some(bar) = &self.live_line else { return super::bytes(&pending) };
        bar.set_position(self.finished.len() as u64);
        let names: Vec<&str> = self.running.keys().take(JOBS_NAMED).map(String::as_str).collect();
        bar.set_message(if names.is_empty() { String::new() } else { format!("running: {}", names.join(", ")) });
        if pending.is_empty() { Ok(()) } else { bar.suspend(|| super::bytes(&pending)) }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        let jobs: Vec<String> = self.unfinished_lines.keys().cloned().collect();
        jobs.iter().for_each(|job| self.end_line(job));
        let _ = self.flush();
        self.live_line.iter().for_each(ProgressBar::finish_and_clear);
    }
}

fn prefix(job: &str) -> String {
    format!("{} ", style(format_args!("[{job}]")).cyan())
}

fn push_line(out: &mut Vec<u8>, prefix: &str, line: &mut Vec<u8>) {
    out.extend(prefix.bytes());
    out.append(line);
    if !out.ends_with(b"\n") {
        out.push(b'\n');
    }
}
