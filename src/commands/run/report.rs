//! What `weir run` prints at the end.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};

use anyhow::Result;
use serde::{Serialize, Serializer};
use weir_shared::api::JobView;
use weir_shared::ids::NodeId;
use weir_shared::status::Status;
use weir_worker::local::{Ended, Workspace};

use crate::display;
use crate::display::summary::{self, Headline, TAIL_BYTES};

/// The last bytes of a job's last log. A job with no output has no file.
fn log(ended: &Ended, workspace: &Workspace, node: Option<NodeId>, most: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    if let Some(attempt) = node.and_then(|node| ended.last_attempt(node)) {
        let _ = File::open(workspace.directory.log_file(attempt)).and_then(|mut file| {
            file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(most)))?;
            file.read_to_end(&mut bytes)
        });
    }
    bytes
}

pub fn summary(ended: &Ended, workspace: &Workspace, is_kept: bool) -> Result<()> {
    let (plan, progress) = (ended.run.plan(), ended.run.progress());
    summary::failures(plan.jobs().map(|node| ended.job(node)), |job| {
        Ok(log(ended, workspace, plan.find(&job.id), TAIL_BYTES))
    })?;
    let (status, reason, counts) = (progress.status, progress.reason.as_deref(), ended.run.job_counts());
    Headline {
        name: &plan.flow().name,
        status,
        reason,
        counts,
        started_at: progress.started_at,
        ended_at: progress.ended_at,
    }
    .show()?;
    if is_kept {
        display::line(format_args!("Its files are in {}", workspace.directory.project().display()))?;
    }
    Ok(())
}

pub fn json(ended: &Ended, workspace: &Workspace) -> Result<()> {
    let progress = ended.run.progress();
    display::json(&Document {
        status: progress.status,
        reason: progress.reason.as_deref(),
        jobs: Jobs(ended, workspace),
    })
}

#[derive(Serialize)]
struct Document<'a> {
    status: Status,
    reason: Option<&'a str>,
    jobs: Jobs<'a>,
}

/// Only one log is in memory at a time.
struct Jobs<'a>(&'a Ended, &'a Workspace);

#[derive(Serialize)]
struct Job {
    status: Status,
    attempts: u32,
    reason: Option<String>,
    exit_code: Option<i32>,
    log: String,
}

impl Serialize for Jobs<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(ended, workspace) = self;
        serializer.collect_map(ended.run.plan().nodes().map(|node| {
            let JobView { id, status, attempts, reason, exit_code, .. } = ended.job(node);
            let log = String::from_utf8_lossy(&log(ended, workspace, Some(node), u64::MAX)).into_owned();
            (id, Job { status, attempts, reason, exit_code, log })
        }))
    }
}
