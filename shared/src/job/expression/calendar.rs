//! Joda's fields and units, on a clock with no zone.

use std::ops::RangeInclusive;

use jiff::civil::{Date, DateTime, Time};
use jiff::{Span, Unit};

/// Named as in `getDayOfMonth`.
#[derive(Clone, Copy, PartialEq, strum::EnumString)]
pub(super) enum Field {
    Year,
    YearOfCentury,
    MonthOfYear,
    WeekOfWeekyear,
    DayOfYear,
    DayOfMonth,
    /// From Monday as 1.
    DayOfWeek,
    HourOfDay,
    MinuteOfDay,
    MinuteOfHour,
    SecondOfDay,
    SecondOfMinute,
    MillisOfDay,
    MillisOfSecond,
}

impl Field {
    pub fn unit(self) -> Unit {
        match self {
            Self::Year | Self::YearOfCentury => Unit::Year,
            Self::MonthOfYear => Unit::Month,
            Self::WeekOfWeekyear => Unit::Week,
            Self::DayOfYear | Self::DayOfMonth | Self::DayOfWeek => Unit::Day,
            Self::HourOfDay => Unit::Hour,
            Self::MinuteOfDay | Self::MinuteOfHour => Unit::Minute,
            Self::SecondOfDay | Self::SecondOfMinute => Unit::Second,
            Self::MillisOfDay | Self::MillisOfSecond => Unit::Millisecond,
        }
    }

    pub fn get(self, clock: DateTime) -> i64 {
        let since_midnight = clock.time().duration_since(Time::midnight());
        match self {
            Self::Year => clock.year().into(),
            Self::YearOfCentury => clock.year().rem_euclid(100).into(),
            Self::MonthOfYear => clock.month().into(),
            Self::WeekOfWeekyear => clock.iso_week_date().week().into(),
            Self::DayOfYear => clock.day_of_year().into(),
            Self::DayOfMonth => clock.day().into(),
            Self::DayOfWeek => clock.weekday().to_monday_one_offset().into(),
            Self::HourOfDay => clock.hour().into(),
            Self::MinuteOfDay => since_midnight.as_mins(),
            Self::MinuteOfHour => clock.minute().into(),
            Self::SecondOfDay => since_midnight.as_secs(),
            Self::SecondOfMinute => clock.second().into(),
            Self::MillisOfDay => since_midnight.as_secs() * 1000 + i64::from(clock.millisecond()),
            Self::MillisOfSecond => clock.millisecond().into(),
        }
    }

    pub fn range(self, clock: DateTime) -> RangeInclusive<i64> {
        match self {
            Self::Year => Date::MIN.year().into()..=Date::MAX.year().into(),
            Self::YearOfCentury => 0..=99,
            Self::MonthOfYear => 1..=12,
            Self::WeekOfWeekyear => 1..=clock.iso_week_date().weeks_in_year().into(),
            Self::DayOfYear => 1..=clock.days_in_year().into(),
            Self::DayOfMonth => 1..=clock.days_in_month().into(),
            Self::DayOfWeek => 1..=7,
            Self::HourOfDay => 0..=23,
            Self::MinuteOfDay => 0..=24 * 60 - 1,
            Self::MinuteOfHour | Self::SecondOfMinute => 0..=59,
            Self::SecondOfDay => 0..=86_400 - 1,
            Self::MillisOfDay => 0..=86_400_000 - 1,
            Self::MillisOfSecond => 0..=999,
        }
    }

    /// A day that the new month or year lacks becomes its last.
    pub fn set(self, clock: DateTime, value: i64) -> Result<DateTime, String> {
        let range = self.range(clock);
        if !range.contains(&value) {
            return Err(format!("a part of a date is outside its range of {} to {}", range.start(), range.end()));
        }
        clock.checked_add(span(self.unit(), value - self.get(clock))?).map_err(out_of_range)
    }

    /// The start of the year, month, week and so on that `clock` is in.
    pub fn floor(self, clock: DateTime) -> Result<DateTime, String> {
        let midnight = clock.start_of_day();
        let millis = Self::MillisOfDay.get(clock);
        let whole = |millis_each| Self::MillisOfDay.set(clock, millis - millis % millis_each);
        match self.unit() {
            Unit::Year => Ok(midnight.first_of_year()),
            Unit::Month => Ok(midnight.first_of_month()),
            Unit::Week => Self::DayOfWeek.set(midnight, 1),
            Unit::Day => Ok(midnight),
            Unit::Hour => whole(3_600_000),
            Unit::Minute => whole(60_000),
            Unit::Second => whole(1000),
            _ => Ok(clock),
        }
    }
}

/// Named as in `plusDays`.
pub(super) fn unit_named(name: &str) -> Option<Unit> {
    Some(match name {
        "Years" => Unit::Year,
        "Months" => Unit::Month,
        "Weeks" => Unit::Week,
        "Days" => Unit::Day,
        "Hours" => Unit::Hour,
        "Minutes" => Unit::Minute,
        "Seconds" => Unit::Second,
        "Millis" | "" => Unit::Millisecond,
        _ => return None,
    })
}

pub(super) fn span(unit: Unit, count: i64) -> Result<Span, String> {
    let none = Span::new();
    let span = match unit {
        Unit::Year => none.try_years(count),
        Unit::Month => none.try_months(count),
        Unit::Week => none.try_weeks(count),
        Unit::Day => none.try_days(count),
        Unit::Hour => none.try_hours(count),
        Unit::Minute => none.try_minutes(count),
        Unit::Second => none.try_seconds(count),
        _ => none.try_milliseconds(count),
    };
    span.map_err(out_of_range)
}

/// In place of jiff's own message, which shows the numbers.
pub(super) fn out_of_range(_: jiff::Error) -> String {
    "a date is out of range".to_owned()
}
