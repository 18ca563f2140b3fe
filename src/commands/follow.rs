//! Follows a run on a server: its events, and if asked its jobs' output.

use std::collections::BTreeMap;

use std::io::IsTerminal;

use anyhow::Result;
use weir_shared::api::{Accepted, EventView, RunView};
use weir_shared::ids::RunId;
use weir_shared::status::Status;

use super::status::{Detail, headline, jobs};
use crate::client::Client;
use crate::display::progress::Progress;
use crate::display::summary::{self, TAIL_BYTES};
use crate::{display, exit};

pub const LONG_WAIT: u32 = 30;

#[derive(clap::Args)]
pub struct AfterStart {
    /// Wait for the end, and exit with 1 unless the run succeeds
    #[arg(long, short)]
    wait: bool,
    /// Like --wait, and show the jobs' output
    #[arg(long, short, conflicts_with = "json")]
    follow: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

impl AfterStart {
    pub fn carry_out(&self, client: Client, accepted: &Accepted) -> Result<()> {
        accepted.warnings.iter().for_each(display::warning);
        let (mut id, client) = (accepted.id, client.patient());
        if !self.json {
            let is_watched = (self.wait || self.follow) && std::io::stdout().is_terminal();
            let hint = if is_watched { ". Ctrl-C stops watching, and leaves it running." } else { "" };
            display::line(format_args!("Started run {id}{hint}"))?;
        }
        if !self.wait && !self.follow {
            return if self.json { display::json(accepted) } else { Ok(()) };
        }
        loop {
            if !self.json {
                let total = client.get::<RunView>(&format!("runs/{id}"))?.job_counts.values().sum::<u32>();
                replay(&client, id, Progress::new(Some(total.into())), self.follow, true)?;
            }
            let run = wait_for_end(&client, id)?;
            let Some(retry) = run.continued_by else { return self.conclude(&client, run) };
            id = retry;
            if !self.json {
                headline(&run)?;
                display::line(format_args!("Going on as run {id}"))?;
            }
        }
    }

    fn conclude(&self, client: &Client, run: RunView) -> Result<()> {
        let is_success = run.status == Status::Succeeded;
        if self.json {
            display::json(&Detail { jobs: jobs(client, run.id)?, run })?;
        } else {
            let jobs = if run.job_counts.contains_key(&Status::Failed) { jobs(client, run.id)? } else { Vec::new() };
            summary::failures(jobs.into_iter(), |job| {
                Ok(client.log(run.id, &job.id, None, -(TAIL_BYTES as i64), 0)?.bytes)
            })?;
            headline(&run)?;
        }
        exit::unless(is_success)
    }
}

fn wait_for_end(client: &Client, id: RunId) -> Result<RunView> {
    loop {
        let run: RunView = client.get(&format!("runs/{id}?wait={LONG_WAIT}"))?;
        if run.retry_pending {
            std::thread::sleep(std::time::Duration::from_millis(50));
        } else if run.status.is_finished() {
            return Ok(run);
        }
    }
}

/// Gives each page of a run's events to `show`, which says how long to wait for the next. Stops at the run's end, or
/// at the present unless `to_the_end`.
pub fn events(
    client: &Client,
    id: RunId,
    to_the_end: bool,
    mut show: impl FnMut(&[EventView]) -> Result<u32>,
) -> Result<()> {
    let (mut after, mut wait) = (0, 0);
    loop {
        let events: Vec<EventView> =
            client.get(&format!("runs/{id}/events?after={after}&wait={}", if to_the_end { wait } else { 0 }))?;
        wait = show(&events)?;
        match events.last() {
            // The notes of SLAs that the end has settled come after it.
            _ if events.iter().any(EventView::ends_the_run) => return Ok(()),
            Some(last) => after = last.number,
            None if to_the_end => {}
            None => return Ok(()),
        }
    }
}

/// Shows a run from its beginning, as `weir run` would.
pub fn replay(client: &Client, id: RunId, mut progress: Progress, with_output: bool, to_the_end: bool) -> Result<()> {
    let mut offsets: BTreeMap<(String, u32), i64> = BTreeMap::new();
    events(client, id, to_the_end, |events| {
        for event in events {
            if let (true, Some(job), Some(attempt), Some(status)) =
                (with_output, &event.job, event.attempt, event.status)
            {
                let key = (job.clone(), attempt);
                if status == Status::Running {
                    offsets.insert(key, 0);
                } else if let Some(mut offset) = status.is_finished().then(|| offsets.remove(&key)).flatten() {
                    copy_log(client, id, &key, &mut offset, LONG_WAIT, &mut progress)?;
                }
            }
            progress.event(event);
        }
        for (key, offset) in &mut offsets {
            copy_log(client, id, key, offset, 0, &mut progress)?;
        }
        progress.flush()?;
        Ok(if offsets.is_empty() { LONG_WAIT } else { 1 })
    })
}

/// With no `wait`, only what is there now. Otherwise to the log's end.
fn copy_log(
    client: &Client,
    id: RunId,
    (job, attempt): &(String, u32),
    offset: &mut i64,
    wait: u32,
    progress: &mut Progress,
) -> Result<()> {
    loop {
        let piece = client.log(id, job, Some(*attempt), *offset, wait)?;
        *offset = piece.next_offset;
        progress.output(job, &piece.bytes);
        progress.flush()?;
        if piece.is_complete || wait == 0 && piece.bytes.is_empty() {
            return Ok(());
        }
    }
}
