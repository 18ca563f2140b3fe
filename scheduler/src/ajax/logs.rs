//! Windows on the log of a job or of a run. Offsets and lengths count the raw bytes.

use std::time::Duration;

use axum::response::Response;
use jiff::tz::TimeZone;
use serde_json::{Value, json};
use weir_shared::access::Permission;
use weir_shared::api::EventView;
use weir_shared::keys;

use super::call::{Call, Reword};
use super::wire::html;
use crate::operations::{Error, LogQuery, Result};

/// Escaping can make this several times larger.
const MOST_BYTES: usize = 1 << 20;

fn asked(call: &Call) -> Result<(u64, usize)> {
    let offset = call.params.number::<u64>("offset")?.min(i64::MAX as u64);
    Ok((offset, (call.params.count("length")? as usize).min(MOST_BYTES)))
}

/// `bytes` stand for `length` bytes of the log from `offset` on. The window shrinks to whole characters.
fn window(offset: u64, length: u64, bytes: &[u8], is_last: bool) -> Value {
    let is_inside_character = |byte: &&u8| offset > 0 && **byte & 0xc0 == 0x80;
    let skipped = bytes.iter().take(3).take_while(is_inside_character).count();
    let bytes = &bytes[skipped..];
    let tail = bytes.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
    let is_cut = !is_last && str::from_utf8(tail).is_err_and(|error| error.error_len().is_none());
    let held_back = if is_cut { tail.len() } else { 0 };
    json!({
        "data": html(&String::from_utf8_lossy(&bytes[..bytes.len() - held_back])),
        "offset": offset + skipped as u64,
        "length": length.saturating_sub((skipped + held_back) as u64),
    })
}

fn no_job(job: &str, run: impl std::fmt::Display) -> String {
    format!("Job {job} doesn't exist in {run}")
}

pub async fn of_job(call: &Call) -> Result<Response> {
    let (run, job) = (call.run(Permission::Read).await?.id, call.params.required("jobId")?);
    let ((offset, most), attempt) = (asked(call)?, call.params.optional_number("attempt")?);
    let query = LogQuery { attempt, offset: offset as i64, most: Some(most), wait: Duration::ZERO };
    let read = call.operations.log(&call.user, run, job, query).await;
    let piece = if attempt.unwrap_or(0) == 0 { read.if_missing(|| no_job(job, run))? } else { read? };
    if most == 0 {
        return call.answer(window(offset, 0, &[], false));
    }
    call.answer(window(offset, piece.next_offset - offset, &piece.bytes, piece.is_complete))
}

/// In the form of Azkaban's lines.
fn line(event: &EventView, flow: &str, zone: &TimeZone) -> String {
    let at = event.at.to_zoned_datetime(zone.clone());
    let level = if event.status.is_some_and(|status| status.is_failure()) { "ERROR" } else { "INFO" };
    let mut line = format!("{} {flow} {level} - ", at.strftime("%d-%m-%Y %H:%M:%S %Z"));
    line.push_str(&event.job.as_ref().map_or("Flow".into(), |job| format!("Job {job}")));
    line.extend(event.attempt.filter(|&number| number > 0).map(|number| format!(" (retry {number})")));
    line.extend(event.status.map(|status| format!(" {status}")));
    line.extend(event.detail.as_ref().map(|detail| format!(": {}", detail.replace(char::is_control, " "))));
    line + "\n"
}

pub async fn of_run(call: &Call) -> Result<Response> {
    let (run, (offset, most)) = (call.run(Permission::Read).await?, asked(call)?);
    let zone = keys::zone(&run.zone).unwrap_or(TimeZone::UTC);
    let (mut bytes, mut to_skip, mut after) = (Vec::new(), offset, 0);
    while bytes.len() < most {
        let events = call.operations.events(&call.user, run.id, after, Duration::ZERO).await?;
        let Some(last) = events.last() else { break };
        after = last.number;
        for line in events.iter().map(|event| line(event, &run.flow, &zone)) {
            let skipped = to_skip.min(line.len() as u64);
            to_skip -= skipped;
            bytes.extend(line.bytes().skip(skipped as usize).take(most - bytes.len()));
        }
    }
    call.answer(window(offset, bytes.len() as u64, &bytes, false))
}

/// Only Azkaban's Hadoop plugins write any.
pub async fn job_stats(call: &Call) -> Result<Response> {
    let (run, job) = (call.run(Permission::Read).await?.id, call.params.required("jobid")?);
    let (_, plan) = call.operations.run_plan(&call.user, run).await?;
    plan.find(job).ok_or_else(|| Error::NotFound(no_job(job, run)))?;
    call.answer(json!({"jobStats": []}))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_shrinks_to_whole_characters() {
        let log = "é<€".as_bytes();
        assert_eq!(window(1, 4, &log[1..5], false), json!({"data": "&lt;", "offset": 2, "length": 1}));
        assert_eq!(window(0, 6, log, false), json!({"data": "&#233;&lt;&#8364;", "offset": 0, "length": 6}));
    }

    #[test]
    fn bytes_that_are_not_text_never_hold_a_reader_up() {
        assert_eq!(window(0, 2, b"\x80\xff", false)["length"], 2);
        assert_eq!(window(0, 2, b"\xe2\x82", true)["length"], 2);
    }
}
