//! The two day fields, with Quartz's `L`, `W` and `#`, which the `cron` crate does not have.

use std::collections::BTreeSet;

use jiff::civil::{Date, Weekday};

use super::field::{DAY_OF_MONTH, Field, digits};

/// What one day field asks of a date. Weekdays are counted from Sunday as 0.
#[derive(Clone, Debug)]
pub(super) enum Days {
    Any,
    OfMonth(BTreeSet<u32>),
    /// `L` and `L-3`.
    OneOfMonth(DayOfMonth),
    /// `15W` and `LW`: the nearest Monday to Friday within the month.
    WorkdayNear(DayOfMonth),
    OfWeek(BTreeSet<u32>),
    /// `6#3`.
    Nth {
        weekday: u32,
        nth: u32,
    },
    /// `6L`.
    Last {
        weekday: u32,
    },
}

#[derive(Clone, Copy, Debug)]
pub(super) enum DayOfMonth {
    Numbered(u32),
    BeforeLast(u32),
}

const SATURDAY: u32 = 6;

impl Days {
    pub fn of_month(text: &str) -> Result<Self, String> {
        let refuse = |cause: &str| DAY_OF_MONTH.refuse(text, cause);
        if text == "?" {
            return Ok(Self::Any);
        }
        if !text.contains(['L', 'W']) {
            return DAY_OF_MONTH.parse(text).map(Self::OfMonth);
        }
        if text.contains([',', '/']) {
            return Err(refuse("`L` and `W` cannot be in a list or have a step; make a schedule for each day"));
        }
        let day = text.strip_suffix('W').unwrap_or(text);
        let day = match day.strip_prefix('L') {
            None => DayOfMonth::Numbered(DAY_OF_MONTH.number(day).map_err(|cause| refuse(&cause))?),
            Some("") => DayOfMonth::BeforeLast(0),
            Some(rest) => (rest.strip_prefix('-').and_then(digits).filter(|days| *days <= 30))
                .map(DayOfMonth::BeforeLast)
                .ok_or_else(|| refuse("write `L` for the last day, or `L-1` to `L-30` for the days before it"))?,
        };
        Ok(if text.ends_with('W') { Self::WorkdayNear(day) } else { Self::OneOfMonth(day) })
    }

    /// `field` says how the days are numbered.
    pub fn of_week(text: &str, field: &Field) -> Result<Self, String> {
        let refuse = |cause: &str| field.refuse(text, cause);
        let weekday = |day| field.number(day).map(|number| field.offset(number)).map_err(|cause| refuse(&cause));
        match (text, text.split_once('#'), text.strip_suffix('L')) {
            ("?", ..) => Ok(Self::Any),
            ("L", ..) => Ok(Self::OfWeek([SATURDAY].into())),
            _ if text.contains(['L', '#']) && text.contains(',') => {
                Err(refuse("`L` and `#` cannot be in a list; make a schedule for each day"))
            }
            (_, Some((day, nth)), _) => match digits(nth) {
                Some(nth @ 1..=5) => Ok(Self::Nth { weekday: weekday(day)?, nth }),
                _ => Err(refuse("a weekday comes at most five times in a month; write `#1` to `#5`")),
            },
            (_, None, Some(day)) => Ok(Self::Last { weekday: weekday(day)? }),
            (_, None, None) => Ok(Self::OfWeek(field.parse(text)?.into_iter().map(|day| field.offset(day)).collect())),
        }
    }

    pub fn include(&self, date: Date) -> bool {
        let (day, last) = (unsigned(date.day()), unsigned(date.days_in_month()));
        let day_of_week = unsigned(date.weekday().to_sunday_zero_offset());
        match self {
            Self::Any => true,
            Self::OfMonth(days) => days.contains(&day),
            Self::OneOfMonth(wanted) => wanted.in_month_of(date) == Some(date),
            Self::WorkdayNear(wanted) => wanted.in_month_of(date).map(nearest_workday) == Some(date.day()),
            Self::OfWeek(days) => days.contains(&day_of_week),
            Self::Nth { weekday, nth } => *weekday == day_of_week && day.div_ceil(7) == *nth,
            Self::Last { weekday } => *weekday == day_of_week && day + 7 > last,
        }
    }
}

impl DayOfMonth {
    /// `None` if the month is too short.
    fn in_month_of(self, date: Date) -> Option<Date> {
        let day = match self {
            Self::Numbered(day) => day,
            Self::BeforeLast(days) => unsigned(date.days_in_month()).checked_sub(days)?,
        };
        Date::new(date.year(), date.month(), day.try_into().ok()?).ok()
    }
}

fn nearest_workday(date: Date) -> i8 {
    match (date.weekday(), date.day()) {
        (Weekday::Saturday, 1) => 3,
        (Weekday::Saturday, day) => day - 1,
        (Weekday::Sunday, day) if day == date.days_in_month() => day - 2,
        (Weekday::Sunday, day) => day + 1,
        (_, day) => day,
    }
}

fn unsigned(number: i8) -> u32 {
    number.unsigned_abs().into()
}
