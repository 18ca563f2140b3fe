//! Joda's `DateTime`, `LocalDate` and `LocalDateTime`, and `java.util.Date`.

use jiff::civil::DateTime;
use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::{Offset, TimeZone};
use jiff::{Timestamp, Unit, ZonedDateTime};

use super::calendar::{Field, out_of_range, span, unit_named};
use super::pattern::{Dialect, Pattern};
use super::value::{Evaluated, Value, unsupported};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Class {
    DateTime,
    LocalDate,
    LocalDateTime,
    Date,
}

impl Class {
    pub fn kind(self) -> &'static str {
        match self {
            Self::DateTime => "a DateTime",
            Self::LocalDate => "a LocalDate",
            Self::LocalDateTime => "a LocalDateTime",
            Self::Date => "a Date",
        }
    }

    fn is_local(self) -> bool {
        matches!(self, Self::LocalDate | Self::LocalDateTime)
    }

    fn has(self, unit: Unit) -> bool {
        self != Self::LocalDate || unit >= Unit::Day
    }
}

#[derive(Clone)]
pub(super) struct Moment {
    pub class: Class,
    /// The local classes keep their clock in UTC, where it never jumps.
    pub at: ZonedDateTime,
}

/// The order in which constructors, `withDate` and `withTime` take their numbers.
const PARTS: [Field; 7] = [
    Field::Year,
    Field::MonthOfYear,
    Field::DayOfMonth,
    Field::HourOfDay,
    Field::MinuteOfHour,
    Field::SecondOfMinute,
    Field::MillisOfSecond,
];

impl Moment {
    pub fn construct(class: Class, arguments: &[Value], now: &ZonedDateTime) -> Result<Self, String> {
        let (arguments, zone) = match arguments {
            [rest @ .., last @ Value::Zone(_)] => (rest, Some(zone(last)?)),
            [rest @ .., last @ Value::Text(_)] if !rest.is_empty() && last.number().is_none() => {
                (rest, Some(zone(last)?))
            }
            _ => (arguments, None),
        };
        let is_zone_given = zone.is_some();
        let zone = zone.unwrap_or_else(|| now.time_zone().clone());
        let instant = match arguments {
            [] => Timestamp::from_millisecond(now.timestamp().as_millisecond()).map_err(out_of_range)?,
            [Value::Text(text)] => match text.trim().parse() {
                Ok(instant) => instant,
                Err(_) => return Self::on_clock(class, iso_clock(text.trim())?, &zone),
            },
            [Value::Moment(other)] if other.class.is_local() => return Self::on_clock(class, other.clock(), &zone),
            [Value::Moment(other)] if class != Class::Date && !is_zone_given => {
                return Self::at(class, other.at.clone());
            }
            [Value::Moment(other)] => other.at.timestamp(),
            [millis] => Timestamp::from_millisecond(millis.whole()?).map_err(out_of_range)?,
            [_, _, _, ..] if class != Class::Date && arguments.len() <= PARTS.len() => {
                return Self::on_clock(class, with_parts(DateTime::default(), &PARTS, arguments)?, &zone);
            }
            _ => return Err(unsupported(class.kind(), "new", arguments)),
        };
        Self::at(class, instant.to_zoned_datetime(zone))
    }

    fn at(class: Class, at: ZonedDateTime) -> Result<Self, String> {
        if class.is_local() { Self::on_clock(class, at.datetime(), at.time_zone()) } else { Ok(Self { class, at }) }
    }

    /// A time that the zone skips moves forward by the length of the gap.
    pub fn on_clock(class: Class, clock: DateTime, zone: &TimeZone) -> Result<Self, String> {
        let clock = if class == Class::LocalDate { clock.start_of_day() } else { clock };
        let zone = if class.is_local() { TimeZone::UTC } else { zone.clone() };
        Ok(Self { class, at: clock.to_zoned_datetime(zone).map_err(out_of_range)? })
    }

    fn clock(&self) -> DateTime {
        self.at.datetime()
    }

    /// In a repeated hour it stays on the same side of the change.
    fn showing(&self, clock: DateTime) -> Evaluated {
        let at = self.at.with().date(clock.date()).time(clock.time()).build().map_err(out_of_range)?;
        Self::at(self.class, at).map(Value::Moment)
    }

    fn plus(&self, unit: Unit, count: i64, sign: i64) -> Evaluated {
        let at = self.at.checked_add(span(unit, count.saturating_mul(sign))?).map_err(out_of_range)?;
        Ok(Value::Moment(Self { class: self.class, at }))
    }

    fn format(&self, pattern: &str) -> Result<String, String> {
        let dialect = if self.class == Class::Date { Dialect::Jdk } else { Dialect::Joda };
        let pattern = Pattern::new(pattern, dialect)?;
        if self.class.is_local() && pattern.shows_zone() {
            return Err(format!("{} has no zone to show; use a DateTime", self.class.kind()));
        }
        pattern.format(&self.at)
    }

    pub fn to_text(&self) -> Result<String, String> {
        self.format(match self.class {
            Class::DateTime if self.at.offset().is_zero() => "yyyy-MM-dd'T'HH:mm:ss.SSS'Z'",
            Class::DateTime => "yyyy-MM-dd'T'HH:mm:ss.SSSZZ",
            Class::LocalDate => "yyyy-MM-dd",
            Class::LocalDateTime => "yyyy-MM-dd'T'HH:mm:ss.SSS",
            Class::Date => "EEE MMM dd HH:mm:ss zzz yyyy",
        })
    }

    pub fn method(&self, name: &str, arguments: &[Value], now: &ZonedDateTime) -> Evaluated {
        if self.class == Class::Date {
            return self.date_method(name, arguments);
        }
        let construct = |class, arguments: &[Value]| Self::construct(class, arguments, now).map(Value::Moment);
        let convert = |class| construct(class, &[&[Value::Moment(self.clone())], arguments].concat());
        let is_zoned = self.class == Class::DateTime;
        match (name, arguments) {
            ("toString", [Value::Text(pattern)]) => self.format(pattern).map(Value::Text),
            ("now", [] | [Value::Zone(_)]) | ("parse", [Value::Text(_)]) => construct(self.class, arguments),
            ("toDate", []) => convert(Class::Date),
            ("toLocalDate", []) => convert(Class::LocalDate),
            ("toLocalDateTime", []) => convert(Class::LocalDateTime),
            ("toDateTime" | "withZone", [] | [_]) => convert(Class::DateTime),
            ("toDateTimeAtStartOfDay", [] | [_]) if self.class == Class::LocalDate => convert(Class::DateTime),
            ("withZoneRetainFields", [other]) => {
                Self::on_clock(self.class, self.clock(), &zone(other)?).map(Value::Moment)
            }
            ("withTimeAtStartOfDay" | "toDateMidnight", []) => {
                Self::at(self.class, self.at.start_of_day().map_err(out_of_range)?).map(Value::Moment)
            }
            ("withDate", [_, _, _]) => self.showing(with_parts(self.clock(), &PARTS, arguments)?),
            ("withTime", [_, _, _, _]) => self.showing(with_parts(self.clock(), &PARTS[3..], arguments)?),
            ("withMillis", [millis]) if is_zoned => {
                construct(self.class, &[Value::Whole(millis.whole()?), Value::Zone(self.at.time_zone().clone())])
            }
            ("getMillis", []) if is_zoned => Ok(Value::Whole(self.at.timestamp().as_millisecond().into())),
            ("getZone", []) if is_zoned => Ok(Value::Zone(self.at.time_zone().clone())),
            ("getWeekyear", []) => Ok(Value::Whole(self.clock().iso_week_date().year().into())),
            ("isBefore", [Value::Moment(other)]) => Ok(Value::Bool(self.at < other.at)),
            ("isAfter", [Value::Moment(other)]) => Ok(Value::Bool(self.at > other.at)),
            ("isEqual", [Value::Moment(other)]) => Ok(Value::Bool(self.at == other.at)),
            _ => self.patterned_method(name, arguments),
        }
    }

    /// The methods that exist for each unit or field: `plusDays`, `getYear`, `withHourOfDay`, `dayOfMonth`.
    fn patterned_method(&self, name: &str, arguments: &[Value]) -> Evaluated {
        let field = |name: &str| name.parse::<Field>().ok().filter(|field| self.class.has(field.unit()));
        let unit = |name| unit_named(name).filter(|unit| self.class.has(*unit));
        let (verb, noun) = name.split_at(name.find(|c: char| c.is_ascii_uppercase()).unwrap_or(name.len()));
        let capitalised = format!("{}{}", name[..1].to_ascii_uppercase(), &name[1..]);
        match (verb, arguments, unit(noun), field(noun), field(&capitalised)) {
            ("plus", [count], Some(unit), ..) => self.plus(unit, count.whole()?, 1),
            ("minus", [count], Some(unit), ..) => self.plus(unit, count.whole()?, -1),
            ("get", [], _, Some(field), _) => self.field_method(field, "get", arguments),
            ("with", [_], _, Some(field), _) => self.field_method(field, "setCopy", arguments),
            (_, [], .., Some(field)) => Ok(Value::Field(self.clone(), field)),
            _ => Err(unsupported(self.class.kind(), name, arguments)),
        }
    }

    pub fn field_method(&self, field: Field, name: &str, arguments: &[Value]) -> Evaluated {
        let clock = self.clock();
        let (least, most) = field.range(clock).into_inner();
        let spelled = |month, weekday| match field {
            Field::MonthOfYear => self.format(month).map(Value::Text),
            Field::DayOfWeek => self.format(weekday).map(Value::Text),
            _ => Ok(Value::Text(field.get(clock).to_string())),
        };
        match (name, arguments) {
            ("get", []) => Ok(Value::Whole(field.get(clock).into())),
            ("getMinimumValue", []) => Ok(Value::Whole(least.into())),
            ("getMaximumValue", []) => Ok(Value::Whole(most.into())),
            ("getAsString", []) => spelled("M", "e"),
            ("getAsShortText", []) => spelled("MMM", "EEE"),
            ("getAsText", []) => spelled("MMMM", "EEEE"),
            ("setCopy", [value]) => self.showing(field.set(clock, value.whole()?)?),
            ("addToCopy", [count]) => self.plus(field.unit(), count.whole()?, 1),
            ("withMinimumValue", []) => self.showing(field.set(clock, least)?),
            ("withMaximumValue", []) => self.showing(field.set(clock, most)?),
            ("roundFloorCopy", []) => self.showing(field.floor(clock)?),
            _ => Err(unsupported("a field of a date", name, arguments)),
        }
    }

    /// `java.util.Date` counts years from 1900, and months and weekdays from 0.
    fn date_method(&self, name: &str, arguments: &[Value]) -> Evaluated {
        let get = |field: Field| field.get(self.clock());
        let number = match (name, arguments) {
            ("getTime", []) => self.at.timestamp().as_millisecond(),
            ("getYear", []) => get(Field::Year) - 1900,
            ("getMonth", []) => get(Field::MonthOfYear) - 1,
            ("getDate", []) => get(Field::DayOfMonth),
            ("getDay", []) => get(Field::DayOfWeek) % 7,
            ("getHours", []) => get(Field::HourOfDay),
            ("getMinutes", []) => get(Field::MinuteOfHour),
            ("getSeconds", []) => get(Field::SecondOfMinute),
            _ => return Err(unsupported(self.class.kind(), name, arguments)),
        };
        Ok(Value::Whole(number.into()))
    }
}

fn with_parts(clock: DateTime, fields: &[Field], values: &[Value]) -> Result<DateTime, String> {
    fields.iter().zip(values).try_fold(clock, |clock, (field, value)| field.set(clock, value.whole()?))
}

/// ISO 8601 with no offset. Like Joda it takes `2024-3-1` and `2024-03`.
fn iso_clock(text: &str) -> Result<DateTime, String> {
    let loosely = || {
        let parts: Vec<_> = text.splitn(3, '-').map(|part| Value::Text(part.to_owned())).collect();
        with_parts(DateTime::default(), &PARTS, &parts).ok()
    };
    text.parse().ok().or_else(loosely).ok_or_else(|| {
        "a string is not a date such as `2024-03-01` or `2024-03-01T04:05:06`; read other forms with SimpleDateFormat"
            .to_owned()
    })
}

/// A zone itself, its name, an offset such as `+08:00`, or a number of hours.
pub(super) fn zone(value: &Value) -> Result<TimeZone, String> {
    let zone = match value {
        Value::Zone(zone) => Some(zone.clone()),
        Value::Text(name) => DateTimeParser::new().parse_time_zone(name).ok(),
        hours => Offset::from_hours(hours.whole()?).ok().map(Offset::to_time_zone),
    };
    zone.ok_or_else(|| "a time zone is unknown; give a name such as `Asia/Shanghai`".to_owned())
}
