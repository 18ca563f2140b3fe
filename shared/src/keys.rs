//! The properties that Weir itself interprets, and how each value is read.
//!
//! Every reader ignores surrounding whitespace, and its error says what the value should be.

use std::collections::BTreeSet;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Span, SpanRelativeTo};

use crate::secret;

pub const RETRIES: &str = "retries";
pub const RETRY_BACKOFF: &str = "retry.backoff";
pub const SUCCEED_ON_FAILURE: &str = "job.succeed.on.failure";

pub const TIMEOUT: &str = "weir.timeout";
pub const BACKOFF_GROWTH: &str = "weir.retry.backoff";
pub const ON_KILL: &str = "weir.on.kill";
pub const SHELL: &str = "weir.shell";
pub const PLACEMENT: &str = "weir.placement";
pub const LABELS: &str = "weir.labels";
pub const POOL: &str = "weir.pool";
pub const POOL_WEIGHT: &str = "weir.pool.weight";
pub const ON_WORKER_LOSS: &str = "weir.on.worker.loss";

pub const LARGEST_POOL: u32 = 1_000_000;

type Check = fn(&str) -> Result<(), String>;

/// Every `weir.` key that a project or a parameter may set, with the check of its value.
const WEIR_KEYS: &[(&str, Check)] = &[
    (TIMEOUT, |value| duration(value).map(drop)),
    (BACKOFF_GROWTH, |value| is_exponential(value).map(drop)),
    (ON_KILL, |_| Ok(())),
    (SHELL, |value| choice(value, "false", "true").map(drop)),
    (PLACEMENT, |value| is_spread(value).map(drop)),
    (LABELS, |value| labels(value).map(drop)),
    (POOL, |value| if value.trim().is_empty() { Ok(()) } else { pool(value).map(drop) }),
    (POOL_WEIGHT, |value| weight(value).map(drop)),
    (ON_WORKER_LOSS, |value| moves_on_loss(value).map(drop)),
];

/// Checks a property if its key starts with `weir.`. A value that holds `${` or `$(` is judged once it is resolved.
pub fn check_weir_key(key: &str, value: &str) -> Result<(), String> {
    if !key.starts_with("weir.") {
        return Ok(());
    }
    if key.starts_with(secret::KEY_PREFIX) {
        return Err(format!("`{key}` cannot be set as a property; `weir secret set` stores a secret"));
    }
    match WEIR_KEYS.iter().find(|(known, _)| *known == key) {
        Some(_) if value.contains("${") || value.contains("$(") => Ok(()),
        Some((_, check)) => check(value).map_err(|cause| format!("`{key}` {cause}")),
        None => {
            let known = WEIR_KEYS.iter().map(|(known, _)| *known);
            let nearest = known.min_by_key(|known| strsim::damerau_levenshtein(key, known)).unwrap_or_default();
            Err(format!("`{key}` is not a key that Weir knows; the nearest is `{nearest}`"))
        }
    }
}

/// Azkaban's rule: anything but `true` is false.
pub fn boolean(value: &str) -> bool {
    value.trim().eq_ignore_ascii_case("true")
}

pub fn integer(value: &str) -> Result<i64, String> {
    value.trim().parse().map_err(|_| format!("must be a whole number, not `{value}`"))
}

/// A positive length of time with its unit: `90s`, `2h`, `1h30m`, `3d`.
pub fn duration(value: &str) -> Result<SignedDuration, String> {
    let span = value.trim().parse::<Span>();
    span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()))
        .ok()
        .filter(SignedDuration::is_positive)
        .ok_or_else(|| format!("must be a length of time such as `90s` or `2h`, not `{value}`"))
}

pub fn is_exponential(value: &str) -> Result<bool, String> {
    choice(value, "fixed", "exponential")
}

pub fn is_spread(value: &str) -> Result<bool, String> {
    choice(value, "together", "spread")
}

/// A list with commas, such as `gpu, zone=eu`.
pub fn labels(value: &str) -> Result<BTreeSet<String>, String> {
    let is_plain =
        |label: &str| label.len() <= 100 && label.chars().all(|c| c.is_alphanumeric() || "-_.=:/".contains(c));
    let labels = value.split(',').map(str::trim).filter(|label| !label.is_empty());
    let labels = labels.map(|label| is_plain(label).then(|| label.to_owned())).collect::<Option<_>>();
    labels.ok_or_else(|| format!("must be labels of letters, digits and `-_.=:/` with commas between, not `{value}`"))
}

pub fn pool(value: &str) -> Result<String, String> {
    let name = value.trim();
    let is_plain = name.starts_with(char::is_alphanumeric)
        && name.len() <= 100
        && name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
    is_plain.then(|| name.into()).ok_or_else(|| format!("must be one word of letters, digits and `-_.`, not `{value}`"))
}

pub fn weight(value: &str) -> Result<u32, String> {
    let weight = value.trim().parse().ok().filter(|weight| (1..=LARGEST_POOL).contains(weight));
    weight.ok_or_else(|| format!("must be a whole number from 1 to {LARGEST_POOL}, not `{value}`"))
}

pub fn moves_on_loss(value: &str) -> Result<bool, String> {
    choice(value, "fail", "move")
}

/// Whether `value` is the second of two words.
pub fn choice(value: &str, no: &str, yes: &str) -> Result<bool, String> {
    match value.trim() {
        word if word.eq_ignore_ascii_case(yes) => Ok(true),
        word if word.eq_ignore_ascii_case(no) => Ok(false),
        _ => Err(format!("must be `{no}` or `{yes}`, not `{value}`")),
    }
}

pub fn zone(name: &str) -> Result<TimeZone, String> {
    let zone = TimeZone::get(name.trim()).ok().filter(|zone| !zone.is_unknown());
    zone.ok_or_else(|| format!("`{name}` is not a time zone; write one such as `Europe/Berlin` or `UTC`"))
}
