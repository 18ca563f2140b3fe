//! Small pieces of markup that many pages use. No `Markup` holds a user's text.

use std::borrow::Borrow;
use std::fmt::{self, Display};

use askama::filters::HtmlSafe;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use weir_shared::status::Status;

use crate::store::Time;

pub struct Markup(pub(super) String);

impl HtmlSafe for Markup {}

impl Display for Markup {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

/// One of `templates/icons.html`.
pub fn icon(name: &'static str) -> Markup {
    Markup(format!(r##"<svg class="icon" aria-hidden="true"><use href="#i-{name}"/></svg>"##))
}

/// The name of a status's icon, and the class that sets `--tone` and `--tone-soft` for it.
pub fn look(status: impl Borrow<Status>) -> (&'static str, &'static str) {
    match status.borrow() {
        Status::Ready => ("ready", "idle"),
        Status::Disabled => ("disabled", "idle"),
        Status::Preparing | Status::Queued => ("waiting", "warn"),
        Status::Running => ("running", "busy"),
        Status::Paused => ("paused", "held"),
        Status::FailedFinishing => ("warning", "bad"),
        Status::Killing => ("killed", "warn"),
        Status::Succeeded => ("succeeded", "good"),
        Status::FailedSucceeded => ("warning", "good"),
        Status::Skipped => ("skipped", "idle"),
        Status::Failed => ("failed", "bad"),
        Status::Killed => ("killed", "bad"),
        Status::Cancelled => ("cancelled", "idle"),
    }
}

/// `FAILED_FINISHING` reads "Failed, finishing".
pub fn words(status: impl Borrow<Status>) -> String {
    let name = <&str>::from(*status.borrow());
    format!("{}{}", &name[..1], name[1..].to_lowercase().replace('_', ", "))
}

/// An icon and a word in the status's colour.
pub fn status(status: impl Borrow<Status>) -> Markup {
    let status = *status.borrow();
    let (name, tone) = look(status);
    Markup(format!(r#"<span class="status {tone}" data-status="{status}">{}{}</span>"#, icon(name), words(status)))
}

/// The icon alone, named for a screen reader.
pub fn status_icon(status: impl Borrow<Status>) -> Markup {
    let status = *status.borrow();
    let ((name, tone), words) = (look(status), words(status));
    Markup(format!(
        r#"<span class="mark {tone}" role="img" aria-label="{words}" title="{words}">{}</span>"#,
        icon(name)
    ))
}

/// A time, or perhaps none, however a template happens to hold it.
pub trait Moment {
    fn moment(&self) -> Option<Timestamp>;
}

impl Moment for Timestamp {
    fn moment(&self) -> Option<Timestamp> {
        Some(*self)
    }
}

impl Moment for Time {
    fn moment(&self) -> Option<Timestamp> {
        Some(self.0)
    }
}

impl<T: Moment> Moment for Option<T> {
    fn moment(&self) -> Option<Timestamp> {
        self.as_ref()?.moment()
    }
}

impl<T: Moment> Moment for &T {
    fn moment(&self) -> Option<Timestamp> {
        (**self).moment()
    }
}

fn nothing() -> Markup {
    Markup(r#"<span class="muted">–</span>"#.into())
}

fn clock(at: impl Moment, form: &str) -> Markup {
    let Some(at) = at.moment() else { return nothing() };
    Markup(format!(r#"<time datetime="{at:.3}" data-as="{form}">{}</time>"#, at.strftime("%Y-%m-%d %H:%M UTC")))
}

/// "Today 02:15", in the viewer's zone.
pub fn time(at: impl Moment) -> Markup {
    clock(at, "time")
}

/// The time of day with its seconds.
pub fn precise(at: impl Moment) -> Markup {
    clock(at, "precise")
}

/// "5 min ago" or "in 2 h".
pub fn relative(at: impl Moment) -> Markup {
    clock(at, "relative")
}

/// How long something took. With no end yet, it goes on counting.
pub fn elapsed(start: impl Moment, end: impl Moment) -> Markup {
    let Some(start) = start.moment() else { return nothing() };
    Markup(match end.moment() {
        Some(end) => duration(end.duration_since(start)),
        None => {
            let so_far = duration(Timestamp::now().duration_since(start));
            format!(r#"<time datetime="{start:.3}" data-as="elapsed">{so_far}</time>"#)
        }
    })
}

/// In at most two units. `js/time.js` writes the same.
pub fn duration(length: impl Borrow<SignedDuration>) -> String {
    let milliseconds = length.borrow().as_millis().max(0);
    match milliseconds / 1000 {
        0 => format!("{milliseconds}ms"),
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        seconds @ ..86400 => format!("{}h {:02}m", seconds / 3600, seconds / 60 % 60),
        seconds => format!("{}d {}h", seconds / 86400, seconds / 3600 % 24),
    }
}

/// A logical time, which means something only in its own zone. Midnight is left out.
pub fn logical(at: impl Moment, zone: impl AsRef<str>) -> String {
    let zone = weir_shared::keys::zone(zone.as_ref()).unwrap_or(TimeZone::UTC);
    let clock = zone.to_datetime(at.moment().unwrap_or_default());
    clock.strftime("%Y-%m-%d %H:%M").to_string().trim_end_matches(" 00:00").into()
}

pub fn bytes(size: impl Borrow<u64>) -> String {
    bytesize::ByteSize(*size.borrow()).display().iec().to_string()
}

/// "1 run" or "2 runs".
pub fn count(number: impl Display, noun: &str) -> String {
    let number = number.to_string();
    format!("{number} {noun}{}", if number == "1" { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_has_at_most_two_units() {
        let shown = [-5, 999, 59_999, 60_000, 3_599_000, 3_660_000, 90_000_000].map(SignedDuration::from_millis);
        assert_eq!(shown.map(duration), ["0ms", "999ms", "59s", "1m 00s", "59m 59s", "1h 01m", "1d 1h"]);
    }
}
