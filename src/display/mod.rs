//! What people read. Results go to standard output, and warnings and errors to standard error.

pub mod progress;
pub mod summary;

use std::fmt::Display;
use std::io::{self, BufWriter, Write};

use anyhow::Result;
use console::{StyledObject, measure_text_width, style};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;
use weir_shared::project::Diagnostic;
use weir_shared::run::JobCounts;
use weir_shared::status::Status;

#[derive(Debug, thiserror::Error)]
#[error("cannot write to standard output: {0}")]
pub struct OutputError(pub io::Error);

pub fn bytes(bytes: &[u8]) -> Result<()> {
    let mut out = io::stdout().lock();
    Ok(out.write_all(bytes).and_then(|()| out.flush()).map_err(OutputError)?)
}

pub fn line(text: impl Display) -> Result<()> {
    bytes(format!("{text}\n").as_bytes())
}

pub fn json(document: &impl Serialize) -> Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    let written = serde_json::to_writer_pretty(&mut out, document).map_err(io::Error::from);
    Ok(written.and_then(|()| writeln!(out)).and_then(|()| out.flush()).map_err(OutputError)?)
}

pub fn aside(text: impl Display) {
    let _ = io::stderr().write_all(format!("{text}\n").as_bytes());
}

pub fn warning(text: impl Display) {
    aside(format_args!("{} {text}", style("warning:").for_stderr().yellow().bold()));
}

pub fn error(text: impl Display) {
    aside(format_args!("{} {text}", style("error:").for_stderr().red().bold()));
}

pub fn diagnostics(errors: &[Diagnostic], warnings: &[Diagnostic]) {
    warnings.iter().for_each(warning);
    errors.iter().for_each(error);
}

/// Text from a project or a person, on one line and unable to steer the terminal.
pub fn plain(text: &str) -> String {
    text.replace(char::is_control, " ")
}

pub fn status(status: Status) -> StyledObject<Status> {
    match status {
        Status::Succeeded => style(status).green(),
        Status::Failed | Status::FailedFinishing | Status::Killed | Status::Killing => style(status).red(),
        Status::FailedSucceeded | Status::Paused => style(status).yellow(),
        Status::Running => style(status).cyan(),
        _ => style(status).dim(),
    }
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn local_time(at: Timestamp) -> String {
    on_the_clock(at, TimeZone::system())
}

/// In the zone of a run or a schedule.
pub fn time_in(at: Timestamp, zone: &str) -> String {
    on_the_clock(at, TimeZone::get(zone).unwrap_or(TimeZone::UTC))
}

fn on_the_clock(at: Timestamp, zone: TimeZone) -> String {
    at.to_zoned_datetime(zone).strftime("%Y-%m-%d %H:%M:%S %Z").to_string()
}

pub fn counts(counts: &JobCounts) -> String {
    let counts =
        counts.iter().map(|(status, count)| format!("{count} {}", status.to_string().to_lowercase().replace('_', "-")));
    counts.collect::<Vec<_>>().join(", ")
}

/// How long something took, or has taken so far.
pub fn took(from: Option<Timestamp>, to: Option<Timestamp>) -> String {
    let Some(from) = from else { return String::new() };
    let millis = to.unwrap_or_else(Timestamp::now).duration_since(from).as_millis().max(0);
    match millis / 1000 {
        0 => format!("{millis}ms"),
        seconds @ ..60 => format!("{seconds}.{}s", millis % 1000 / 100),
        seconds @ ..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h{:02}m", seconds / 3600, seconds % 3600 / 60),
    }
}

/// A bar on standard error, if that is a terminal. With no `bytes`, a spinner. It goes when it is dropped.
pub fn transfer(verb: impl Into<std::borrow::Cow<'static, str>>, bytes: Option<u64>) -> ProgressBar {
    let template = match bytes {
        Some(_) => "{spinner:.cyan} {msg} {wide_bar:.cyan} {bytes}/{total_bytes} {bytes_per_sec}",
        None => "{spinner:.cyan} {msg}",
    };
    let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_spinner());
    let bar = ProgressBar::with_draw_target(bytes, ProgressDrawTarget::stderr());
    let bar = bar.with_style(style).with_message(verb).with_finish(ProgressFinish::AndClear);
    if !bar.is_hidden() {
        bar.enable_steady_tick(std::time::Duration::from_millis(120));
    }
    bar
}

/// Those that have a value, a line each.
pub fn facts<const FACTS: usize>(facts: [(&str, String); FACTS]) -> Result<()> {
    let facts = Vec::from_iter(facts.iter().filter(|(_, value)| !value.is_empty()));
    let width = facts.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
    facts.iter().try_for_each(|(name, value)| line(format_args!("  {:width$}  {}", style(name).dim(), plain(value))))
}

pub fn table<const COLUMNS: usize>(
    heads: [&str; COLUMNS],
    rows: impl IntoIterator<Item = [String; COLUMNS]>,
) -> Result<()> {
    let rows: Vec<_> = std::iter::once(heads.map(|head| style(head).dim().to_string())).chain(rows).collect();
    let widths: [usize; COLUMNS] =
        std::array::from_fn(|at| rows.iter().map(|row| measure_text_width(&row[at])).max().unwrap_or(0));
    let mut text = String::new();
    for row in &rows {
        for (cell, width) in row.iter().zip(widths) {
            text.push_str(cell);
            text.extend(std::iter::repeat_n(' ', width + 2 - measure_text_width(cell)));
        }
        text.truncate(text.trim_end_matches(' ').len());
        text.push('\n');
    }
    bytes(text.as_bytes())
}
