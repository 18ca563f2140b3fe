//! The times at which a schedule falls due.

use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp, ZonedDateTime};

use super::ScheduleDefinition;
use crate::cron::{Cron, first_showing};
use crate::keys;

const TICK: SignedDuration = SignedDuration::from_nanos(1);

pub struct Timing {
    rhythm: Rhythm,
    pub zone: TimeZone,
    start: Timestamp,
    end: Timestamp,
}

enum Rhythm {
    Cron(Box<Cron>),
    Every(Span),
    Once(Timestamp),
}

/// An instant, or a date or clock time in `zone`. A date alone is its first moment, or with `is_end` its last.
pub fn moment(field: &str, text: &str, zone: &TimeZone, is_end: bool) -> Result<Timestamp, String> {
    let text = text.trim();
    let whole_day = || {
        let date: Date = text.parse().ok().filter(|_| !text.contains([' ', 'T', 't']))?;
        if is_end {
            first_showing(date.tomorrow().ok()?.into(), zone)?.checked_sub(TICK).ok()
        } else {
            first_showing(date.into(), zone)
        }
    };
    let found = if text.contains('[') {
        // The other parsers would drop the zone in the brackets.
        text.parse::<ZonedDateTime>().ok().map(|zoned| zoned.timestamp())
    } else {
        text.parse().ok().or_else(whole_day).or_else(|| first_showing(text.parse::<DateTime>().ok()?, zone))
    };
    found.ok_or_else(|| {
        format!("`{field}` must be a time such as 2030-01-31, 2030-01-31T02:00 or 2030-01-31T02:00:00Z, not `{text}`")
    })
}

fn period(text: &str) -> Result<Span, String> {
    let is_sound = |span: &Span| {
        let has_fraction = span.get_milliseconds() != 0 || span.get_microseconds() != 0 || span.get_nanoseconds() != 0;
        span.is_positive() && !has_fraction
    };
    // To Azkaban a capital M is months, and to the parser it is minutes or nothing.
    let span = text.trim().parse().ok().filter(|_| !text.trim().ends_with('M')).filter(is_sound);
    span.ok_or_else(|| {
        format!(
            "`every` must be a period of whole seconds such as `30s`, `90m`, `6h`, `1d`, `2w` or `1mo`, not `{text}`"
        )
    })
}

impl ScheduleDefinition {
    /// Checks a new definition, and writes down its zone and start, so that it means the same from then on.
    pub fn settle(&mut self, site_zone: &TimeZone, now: Timestamp) -> Result<Timing, String> {
        self.zone.get_or_insert_with(|| site_zone.iana_name().unwrap_or("UTC").into());
        self.start.get_or_insert_with(|| whole_second(now).to_string());
        if self.options.time.is_some() {
            return Err("a schedule's runs take their logical time from its firings, so `time` cannot be set".into());
        }
        let timing = self.timing()?;
        if timing.next_after(now).is_none() {
            return Err(
                "it would never fire; check that its date exists, and lies in the future and between its start and end"
                    .into(),
            );
        }
        Ok(timing)
    }

    pub fn timing(&self) -> Result<Timing, String> {
        let zone = keys::zone(self.zone.as_deref().unwrap_or("UTC"))?;
        let rhythm = match (&self.cron, &self.every, &self.at) {
            (Some(cron), None, None) => Rhythm::Cron(Cron::parse(cron)?.into()),
            (None, Some(every), None) => Rhythm::Every(period(every)?),
            (None, None, Some(at)) => Rhythm::Once(whole_second(moment("at", at, &zone, false)?)),
            _ => return Err("give exactly one of `cron`, `every` and `at`".into()),
        };
        let read = |field, text: &Option<String>, is_end| {
            text.as_deref().map(|text| moment(field, text, &zone, is_end)).transpose()
        };
        let start = whole_second(read("start", &self.start, false)?.unwrap_or(Timestamp::UNIX_EPOCH));
        let end = read("end", &self.end, true)?.unwrap_or(Timestamp::MAX);
        Ok(Timing { rhythm, zone, start, end })
    }

    /// In a few words.
    pub fn describe(&self) -> String {
        let every = self.every.as_ref().map(|every| format!("every {every}"));
        self.cron.clone().or(every).or(self.at.as_ref().map(|at| format!("at {at}"))).unwrap_or_default()
    }
}

/// Due times are whole seconds, so that storing one never changes it.
fn whole_second(at: Timestamp) -> Timestamp {
    Timestamp::from_second(at.as_second()).unwrap_or(at)
}

impl Timing {
    pub fn next_after(&self, after: Timestamp) -> Option<Timestamp> {
        self.rhythm_after(after.max(self.start.checked_sub(TICK).ok()?)).filter(|&next| next <= self.end)
    }

    /// The times from `first` to `last` that fit the rhythm, whatever the schedule's own start and end.
    pub fn between(&self, first: Timestamp, last: Timestamp) -> impl Iterator<Item = Timestamp> {
        let first = first.checked_sub(TICK).ok().and_then(|before| self.rhythm_after(before));
        std::iter::successors(first, |&at| self.rhythm_after(at)).take_while(move |&at| at <= last)
    }

    fn rhythm_after(&self, after: Timestamp) -> Option<Timestamp> {
        match &self.rhythm {
            Rhythm::Cron(cron) => cron.next_after(after, &self.zone),
            Rhythm::Once(at) => Some(*at).filter(|&at| at > after),
            Rhythm::Every(period) => self.period_after(*period, after),
        }
    }

    /// Each time is counted from the start, so months do not drift. Days and longer keep the time on the clock.
    fn period_after(&self, period: Span, after: Timestamp) -> Option<Timestamp> {
        let clock = self.zone.to_datetime(self.start);
        let days = Span::new()
            .years(period.get_years())
            .months(period.get_months())
            .weeks(period.get_weeks())
            .days(period.get_days());
        let elapsed =
            period.years(0).months(0).weeks(0).days(0).to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.as_secs();
        let nth = |n: i64| {
            let day = if days.is_zero() || n == 0 {
                self.start
            } else {
                first_showing(clock.checked_add(days.checked_mul(n).ok()?).ok()?, &self.zone)?
            };
            day.checked_add(SignedDuration::from_secs(elapsed.checked_mul(n)?)).ok()
        };
        let roughly = nth(1)?.duration_since(self.start).as_secs().max(1);
        let mut n = after.duration_since(self.start).as_secs().div_euclid(roughly);
        while nth(n).is_none_or(|at| at > after) && nth(n - 1).is_some() {
            n -= 1;
        }
        (n..).map_while(nth).find(|&at| at > after)
    }
}
