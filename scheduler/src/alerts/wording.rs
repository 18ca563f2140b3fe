//! Which changes make an alert, and what it says. The titles are the subjects of Azkaban's mail, which filters rely on.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use weir_shared::alert::AlertKind;
use weir_shared::feed::{Change, RunChange};
use weir_shared::job::{MASK, is_secret_key};
use weir_shared::message::LogEnd;
use weir_shared::occurrence::{Firing, FiringOutcome};
use weir_shared::run::FailureAction;
use weir_shared::status::Status;

const LOG_LINES: usize = 20;

/// A job's note is given as an edit, which it may turn out not to be.
pub fn kind(change: &Change) -> Option<AlertKind> {
    match change {
        Change::Run(RunChange { job: Some(_), status, .. }) => status.is_none().then_some(AlertKind::Edit),
        Change::Run(RunChange { status, .. }) => match (*status)? {
            Status::FailedFinishing => Some(AlertKind::FirstFailure),
            Status::Succeeded => Some(AlertKind::Success),
            status => status.is_finished().then_some(AlertKind::Failure),
        },
        Change::Firing { firing, .. } => {
            let is_trouble =
                matches!(firing.outcome, FiringOutcome::Missed | FiringOutcome::Orphaned | FiringOutcome::Refused);
            is_trouble.then_some(AlertKind::Firing)
        }
        Change::Sla { missed, .. } => missed.alerts.then_some(AlertKind::Sla),
        Change::Project { .. } => Some(AlertKind::Edit),
        Change::Worker(_) => None,
    }
}

/// Of the changes with one cause, only the first is told.
pub fn cause(change: &Change, position: i64) -> String {
    match change {
        // A run enters this status again whenever it is resumed.
        Change::Run(RunChange { run, job: None, status: Some(Status::FailedFinishing), .. }) => {
            format!("first failure of run {run}")
        }
        // A broken schedule fails at every firing, perhaps each second.
        Change::Firing { firing, .. } if firing.outcome != FiringOutcome::Missed => {
            format!("schedule {} {} in hour {}", firing.schedule, firing.outcome, firing.due_at.as_second() / 3600)
        }
        _ => format!("event {position}"),
    }
}

/// On one line, so that it can be a header.
pub fn title(change: &Change, site: &str) -> String {
    let title = match change {
        Change::Run(RunChange { job: Some(_), .. }) | Change::Project { .. } => {
            "[Project Property Overridden Alert]".into()
        }
        Change::Run(RunChange { flow, status, .. }) => match status {
            Some(Status::FailedFinishing) => format!("Flow '{flow}' has encountered a failure on {site}"),
            Some(Status::Succeeded) => format!("Flow '{flow}' has succeeded on {site}"),
            Some(Status::Killed) => format!("Flow '{flow}' was KILLED on {site}"),
            _ => format!("Flow '{flow}' has FAILED on {site}"),
        },
        Change::Firing { firing: Firing { outcome: FiringOutcome::Missed, .. }, .. } => {
            "Missed Azkaban Schedule Notification".into()
        }
        Change::Firing { flow, .. } => format!("Flow '{flow}' could not be started on {site}"),
        Change::Sla { flow, missed, .. } => match &missed.job {
            Some(job) => format!("SLA violation for {flow}:{job} on {site}"),
            None => format!("SLA violation for {flow} on {site}"),
        },
        Change::Worker(worker) => format!("Worker {} is {} on {site}", worker.worker, worker.state),
    };
    clip(&title.replace(char::is_control, " "), 500)
}

pub fn what_follows(action: FailureAction) -> &'static str {
    match action {
        FailureAction::FinishCurrent => "The jobs under way will finish, and no others will start.",
        FailureAction::FinishPossible => "All jobs that do not depend on the failure will run.",
        FailureAction::CancelImmediately => "The jobs under way are being killed.",
    }
}

pub fn no_run(firing: &Firing, zone: &TimeZone) -> String {
    let mut line = format!("Schedule {} made no run for {}", firing.schedule, local_time(firing.due_at, zone));
    line.extend((firing.count > 1).then(|| format!(" and the {} times after it", firing.count - 1)));
    line.extend(firing.reason.as_ref().map(|reason| format!(": {reason}")));
    line
}

pub fn difference(key: &str, old: Option<&str>, new: Option<&str>) -> String {
    let show = |value| if is_secret_key(key) { MASK } else { value };
    format!("{key}: {} -> {}", old.map_or("(not set)", show), new.map_or("(not set)", show))
}

pub fn local_time(at: Timestamp, zone: &TimeZone) -> String {
    at.to_zoned_datetime(zone.clone()).strftime("%Y-%m-%d %H:%M:%S %Z").to_string()
}

pub fn clip(text: &str, bytes: usize) -> String {
    if text.len() <= bytes { text.into() } else { format!("{}...", &text[..text.floor_char_boundary(bytes)]) }
}

/// Without a line that was cut short, and without a terminal's colours and other controls.
pub fn last_lines(log: &LogEnd) -> String {
    let text = String::from_utf8_lossy(&log.tail);
    let mut lines: Vec<&str> = text.lines().collect();
    if log.tail_offset() > 0 && lines.len() > 1 {
        lines.remove(0);
    }
    let text = lines[lines.len().saturating_sub(LOG_LINES)..].join("\n");
    let mut parts = text.split("\x1b[");
    let first = parts.next();
    let after_codes = parts.map(|part| part.split_once(|c| matches!(c, '@'..='~')).map_or("", |(_, rest)| rest));
    let kept = first.into_iter().chain(after_codes).flat_map(str::chars);
    kept.filter(|&c| !c.is_control() || matches!(c, '\n' | '\t')).collect()
}

/// The addresses of Azkaban's pages, as in the `azkaban.link.*` properties.
pub fn link(site: &str, page: &str, query: &[(&str, &str)]) -> String {
    format!("{site}/{page}?{}", url::form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish())
}

#[cfg(test)]
mod tests {
    use weir_shared::ids::ScheduleId;

    use super::*;

    #[test]
    fn a_logs_end_is_whole_lines_of_plain_text() {
        let end = |tail: &str, length| last_lines(&LogEnd { length, tail: tail.as_bytes().to_vec().into() });
        assert_eq!(end("ut short\n\x1b[1;31mred\x1b[0m\0\r\nlast\n", 9_000), "red\nlast");
        assert_eq!(end(&"line\n".repeat(30), 150).lines().count(), 20);
    }

    #[test]
    fn a_schedule_that_keeps_failing_is_told_of_once_an_hour() {
        let firing = |outcome, second| {
            let due_at = Timestamp::from_second(second).unwrap();
            let firing = Firing { schedule: ScheduleId(1), due_at, count: 1, outcome, run: None, reason: None };
            Change::Firing { project: "p".into(), flow: "f".into(), firing }
        };
        let [first, soon, later] = [1, 2, 3601].map(|second| cause(&firing(FiringOutcome::Refused, second), second));
        assert!(first == soon && soon != later);
        assert_eq!(kind(&firing(FiringOutcome::Overlap, 1)), None);
    }
}
