//! When a schedule fires: Quartz and crontab expressions, in any time zone.
//!
//! The `cron` crate searches wall-clock time, and is never told of a zone. Daylight saving is decided here:
//! - A time in a skipped hour fires once, when the gap ends. A time in a repeated hour fires the first time only.
//! - An expression for every hour of the day fires whenever the clock shows a match, so it keeps its rhythm.

mod days;
mod field;

use std::collections::BTreeSet;

use jiff::civil::{Date, DateTime};
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

use days::Days;
use field::{CRONTAB_WEEKDAY, Field, HOUR, MINUTE, MONTH, QUARTZ_WEEKDAY, SECOND, YEAR};

/// Room for a list of every value of every field.
const MAX_EXPRESSION_BYTES: usize = 2000;
const ONE_SECOND: SignedDuration = SignedDuration::from_secs(1);

#[derive(Clone, Debug)]
pub struct Cron {
    /// Every field but the two for days.
    times: ::cron::Schedule,
    days_of_month: Days,
    days_of_week: Days,
    /// A date need only be in one of the day fields.
    either_day: bool,
    every_hour: bool,
}

/// When the zone's clock first reaches or passes `clock`: the end of a gap, or the first time round a repeated hour.
pub(crate) fn first_showing(clock: DateTime, zone: &TimeZone) -> Option<Timestamp> {
    match zone.to_ambiguous_timestamp(clock).offset() {
        AmbiguousOffset::Unambiguous { offset } | AmbiguousOffset::Fold { before: offset, .. } => {
            offset.to_timestamp(clock).ok()
        }
        // Read at the later offset, a skipped time lies just before the change.
        AmbiguousOffset::Gap { after: later, .. } => {
            Some(zone.following(later.to_timestamp(clock).ok()?).next()?.timestamp())
        }
    }
}

impl Cron {
    /// Quartz's form, which is Azkaban's: second, minute, hour, day of month, month, day of week and an optional year.
    pub fn parse_quartz(expression: &str) -> Result<Self, String> {
        let expression = upper_case(expression)?;
        let fields = match expression.split_whitespace().collect::<Vec<_>>()[..] {
            [second, minute, hour, day, month, weekday] => [second, minute, hour, day, month, weekday, "*"],
            [second, minute, hour, day, month, weekday, year] => [second, minute, hour, day, month, weekday, year],
            ref fields => {
                return Err(format!(
                    "a Quartz expression has 6 or 7 fields, not {}; write second, minute, hour, day of month, month, \
                     day of week and perhaps a year, as in `0 30 2 * * ?`",
                    fields.len()
                ));
            }
        };
        match (fields[3], fields[5]) {
            ("?", "?") => Err("the day of month and day of week fields are both `?`; write `*` in one".to_owned()),
            ("?", _) | (_, "?") => Self::from_fields(fields, &QUARTZ_WEEKDAY, false),
            (_, "*") => Err("one of the two day fields must be `?`; write it as the day of week".to_owned()),
            _ => {
                Err("one of the two day fields must be `?`; write it as the day of month, to go by weekday".to_owned())
            }
        }
    }

    /// Quartz's form, crontab's five fields, or a shorthand such as `@daily`.
    pub fn parse(expression: &str) -> Result<Self, String> {
        let expression = upper_case(expression)?;
        match expression.split_whitespace().collect::<Vec<_>>()[..] {
            [shorthand] if shorthand.starts_with('@') => Self::parse(spell_out(shorthand)?),
            [minute, hour, day, month, weekday] => {
                // As in crontab, a field that starts with `*` leaves the choice to the other, even with a step.
                let either_day = !day.starts_with(['*', '?']) && !weekday.starts_with(['*', '?']);
                Self::from_fields(["0", minute, hour, day, month, weekday, "*"], &CRONTAB_WEEKDAY, either_day)
            }
            ref fields if matches!(fields.len(), 6 | 7) => Self::parse_quartz(&expression),
            ref fields => Err(format!(
                "a cron expression has 5 to 7 fields, not {}; write crontab's `30 2 * * *`, \
                 Quartz's `0 30 2 * * ?`, or a shorthand such as `@daily`",
                fields.len()
            )),
        }
    }

    fn from_fields(fields: [&str; 7], weekdays: &Field, either_day: bool) -> Result<Self, String> {
        let [second, minute, hour, day, month, weekday, year] = fields;
        let (seconds, minutes, hours) = (SECOND.parse(second)?, MINUTE.parse(minute)?, HOUR.parse(hour)?);
        let (days_of_month, months) = (Days::of_month(day)?, MONTH.parse(month)?);
        let (days_of_week, years) = (Days::of_week(weekday, weekdays)?, YEAR.parse(year)?);
        let every_hour = hours.len() == 24;
        // Plain lists, since the crate has no ranges that wrap.
        let list = |numbers: BTreeSet<u32>| numbers.iter().map(u32::to_string).collect::<Vec<_>>().join(",");
        let [seconds, minutes, hours, months, years] = [seconds, minutes, hours, months, years].map(list);
        let times = format!("{seconds} {minutes} {hours} * {months} * {years}").parse();
        let times = times.map_err(|error: ::cron::error::Error| error.to_string())?;
        Ok(Self { times, days_of_month, days_of_week, either_day, every_hour })
    }

    /// The first firing strictly after `after`, or `None` if there is none up to the end of 2100.
    pub fn next_after(&self, after: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        if self.every_hour { self.next_showing(after, zone) } else { self.next_fixed(after, zone) }
    }

    /// The next instant at which the zone's clock shows a match.
    fn next_showing(&self, mut after: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        let mut offset = zone.to_offset(after);
        let mut changes = zone.following(after);
        loop {
            let at_this_offset = self.next_on_clock(offset.to_datetime(after));
            let firing = at_this_offset.and_then(|clock| offset.to_timestamp(clock).ok());
            // With no match ahead, the clock may still be about to go back to one.
            let horizon = firing.or_else(|| after.checked_add(SignedDuration::from_hours(24)).ok())?;
            let Some(change) = changes.next().filter(|change| change.timestamp() <= horizon) else { return firing };
            (after, offset) = (change.timestamp().checked_sub(ONE_SECOND).ok()?, change.offset());
        }
    }

    /// The next instant at which the zone's clock first reaches or passes a match.
    fn next_fixed(&self, after: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        let mut clock = zone.to_datetime(after);
        loop {
            clock = self.next_on_clock(clock)?;
            let firing = first_showing(clock, zone)?;
            if firing > after {
                return Some(firing);
            }
        }
    }

    /// The next match on a clock that never changes.
    fn next_on_clock(&self, mut after: DateTime) -> Option<DateTime> {
        loop {
            // The crate knows no year before 1970.
            let seconds = after.duration_since(DateTime::constant(1970, 1, 1, 0, 0, 0, 0)).as_secs().max(-1);
            let found = self.times.after(&chrono::DateTime::from_timestamp(seconds, 0)?).next()?;
            let found = Offset::UTC.to_datetime(Timestamp::from_second(found.timestamp()).ok()?);
            if self.fires_on(found.date()) {
                return Some(found);
            }
            after = found.date().at(23, 59, 59, 0);
        }
    }

    fn fires_on(&self, date: Date) -> bool {
        let (in_month, in_week) = (self.days_of_month.include(date), self.days_of_week.include(date));
        if self.either_day { in_month || in_week } else { in_month && in_week }
    }
}

fn upper_case(expression: &str) -> Result<String, String> {
    if expression.len() > MAX_EXPRESSION_BYTES {
        return Err(format!("a cron expression has at most {MAX_EXPRESSION_BYTES} characters; use ranges and steps"));
    }
    Ok(expression.to_ascii_uppercase())
}

fn spell_out(shorthand: &str) -> Result<&'static str, String> {
    match shorthand {
        "@HOURLY" => Ok("0 * * * *"),
        "@DAILY" | "@MIDNIGHT" => Ok("0 0 * * *"),
        "@WEEKLY" => Ok("0 0 * * 0"),
        "@MONTHLY" => Ok("0 0 1 * *"),
        "@YEARLY" | "@ANNUALLY" => Ok("0 0 1 1 *"),
        _ => Err(format!(
            "`{}` is not a shorthand for a time; write `@hourly`, `@daily`, `@weekly`, `@monthly` or `@yearly`",
            shorthand.to_ascii_lowercase()
        )),
    }
}

#[cfg(test)]
mod tests;
