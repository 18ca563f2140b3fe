//! Date patterns such as `yyyy-MM-dd`, with English names.

use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use jiff::{Timestamp, Unit, ZonedDateTime};

use super::calendar::{Field, out_of_range, span};

const MAX_PATTERN_BYTES: usize = 256;

/// Joda and `SimpleDateFormat` disagree on some letters. `YYYY` is the year in one and the week's year in the other.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Dialect {
    Joda,
    Jdk,
}

#[derive(Clone)]
pub(super) struct Pattern {
    dialect: Dialect,
    parts: Vec<Part>,
}

#[derive(Clone, Copy)]
enum Part {
    Literal(char),
    /// A letter, and how many times it is repeated.
    Letters(char, usize),
}

impl Pattern {
    pub fn new(pattern: &str, dialect: Dialect) -> Result<Self, String> {
        if pattern.len() > MAX_PATTERN_BYTES {
            return Err(format!("a date pattern is longer than {MAX_PATTERN_BYTES} bytes"));
        }
        let mut parts = Vec::new();
        let mut quoted = false;
        let mut chars = pattern.chars().peekable();
        while let Some(c) = chars.next() {
            match c {
                '\'' if chars.next_if_eq(&'\'').is_none() => quoted = !quoted,
                _ if quoted || !c.is_ascii_alphabetic() => parts.push(Part::Literal(c)),
                _ => parts.push(Part::Letters(c, 1 + std::iter::from_fn(|| chars.next_if_eq(&c)).count())),
            }
        }
        Ok(Self { dialect, parts })
    }

    pub fn shows_zone(&self) -> bool {
        self.parts.iter().any(|part| matches!(part, Part::Letters('z' | 'Z', _)))
    }

    pub fn format(&self, at: &ZonedDateTime) -> Result<String, String> {
        let texts = self.parts.iter().map(|part| match *part {
            Part::Literal(c) => Ok(c.to_string()),
            Part::Letters(letter, count) => self.format_letters(letter, count, at),
        });
        texts.collect()
    }

    fn format_letters(&self, letter: char, count: usize, at: &ZonedDateTime) -> Result<String, String> {
        use Dialect::{Jdk, Joda};
        let get = |field: Field| field.get(at.datetime());
        let named = |directive| Ok(at.strftime(directive).to_string());
        let year = |year: i16| i64::from(if count == 2 { year.rem_euclid(100) } else { year });
        let number = match (letter, count, self.dialect) {
            ('M', 3, _) | ('L', 3, Jdk) => return named("%b"),
            ('M', 4.., _) | ('L', 4.., Jdk) => return named("%B"),
            ('E', ..4, _) => return named("%a"),
            ('E', ..) => return named("%A"),
            ('a', ..) => return named("%p"),
            ('z', ..4, _) => return named("%Z"),
            ('X', ..4, Jdk) if at.offset().is_zero() => return Ok("Z".to_owned()),
            ('X', 1, Jdk) => return Ok(format!("{:.3}", at.strftime("%z").to_string())),
            ('Z', 1, _) | ('Z', _, Jdk) | ('X', 2, Jdk) => return named("%z"),
            ('Z', 2, Joda) | ('X', 3, Jdk) => return named("%:z"),
            ('Z', _, Joda) => return Ok(zone_id(at.time_zone())),
            ('S', _, Joda) => return Ok(format!("{:0<count$.count$}", format!("{:03}", at.millisecond()))),
            ('y', ..) | ('Y', _, Joda) => year(at.year()),
            ('x', _, Joda) => year(at.iso_week_date().year()),
            ('Y', _, Jdk) => year(end_of_american_week(at.date())?.year()),
            ('w', _, Joda) => get(Field::WeekOfWeekyear),
            ('w', _, Jdk) => (i64::from(end_of_american_week(at.date())?.day_of_year()) + 6) / 7,
            ('W', _, Jdk) => {
                (get(Field::DayOfMonth) + i64::from(at.date().first_of_month().weekday().to_sunday_zero_offset()) + 6)
                    / 7
            }
            ('F', _, Jdk) => (get(Field::DayOfMonth) + 6) / 7,
            ('C', _, Joda) => get(Field::Year) / 100,
            ('M', ..) | ('L', _, Jdk) => get(Field::MonthOfYear),
            ('D', ..) => get(Field::DayOfYear),
            ('d', ..) => get(Field::DayOfMonth),
            ('e', _, Joda) | ('u', _, Jdk) => get(Field::DayOfWeek),
            ('H', ..) => get(Field::HourOfDay),
            ('k', ..) => (get(Field::HourOfDay) + 23) % 24 + 1,
            ('K', ..) => get(Field::HourOfDay) % 12,
            ('h', ..) => (get(Field::HourOfDay) + 11) % 12 + 1,
            ('m', ..) => get(Field::MinuteOfHour),
            ('s', ..) => get(Field::SecondOfMinute),
            ('S', _, Jdk) => get(Field::MillisOfSecond),
            _ => return Err(format!("Weir does not support `{letter}` in this date pattern; put plain text in `'`")),
        };
        Ok(format!("{number:0count$}"))
    }

    /// Reads a date as `SimpleDateFormat` does: day 32 runs on into the next month, and text at the end is ignored.
    pub fn parse(&self, mut text: &str, this_year: i16) -> Result<DateTime, String> {
        const MISMATCH: &str = "a string does not match its date pattern";
        let mut amounts = [
            ('y', Unit::Year, 1970),
            ('M', Unit::Month, 1),
            ('d', Unit::Day, 1),
            ('H', Unit::Hour, 0),
            ('m', Unit::Minute, 0),
            ('s', Unit::Second, 0),
            ('S', Unit::Millisecond, 0),
        ]
        .map(|(letter, unit, first)| (letter, unit, first, first));
        for (at, part) in self.parts.iter().enumerate() {
            let (letter, count) = match *part {
                Part::Letters(letter, count) => (letter, count),
                Part::Literal(c) => {
                    text = text.strip_prefix(c).ok_or(MISMATCH)?;
                    continue;
                }
            };
            let readable =
                amounts.iter_mut().find(|(known, ..)| *known == letter && (letter, count > 2) != ('M', true));
            let (.., amount) =
                readable.ok_or("Weir reads dates only by the numbers `y`, `M`, `d`, `H`, `m`, `s` and `S`")?;
            // Numbers with nothing between them, as in `yyyyMMdd`, can be told apart only by their widths.
            let most = if matches!(self.parts.get(at + 1), Some(Part::Letters(..))) { count } else { usize::MAX };
            let (digits, rest) = text.split_at(text.bytes().take(most).take_while(u8::is_ascii_digit).count());
            *amount = digits.parse::<i32>().map_err(|_| MISMATCH)?.into();
            if letter == 'y' && count <= 2 && digits.len() == 2 {
                let earliest = i64::from(this_year) - 80;
                *amount = earliest + (*amount - earliest).rem_euclid(100);
            }
            text = rest;
        }
        amounts.into_iter().try_fold(DateTime::constant(1970, 1, 1, 0, 0, 0, 0), |clock, (_, unit, first, amount)| {
            clock.checked_add(span(unit, amount - first)?).map_err(out_of_range)
        })
    }
}

/// In Java's American calendar a week ends on Saturday, and belongs to the year that it ends in.
fn end_of_american_week(date: Date) -> Result<Date, String> {
    date.checked_add(span(Unit::Day, (6 - date.weekday().to_sunday_zero_offset()).into())?).map_err(out_of_range)
}

pub(super) fn zone_id(zone: &TimeZone) -> String {
    let as_offset = || Timestamp::UNIX_EPOCH.to_zoned_datetime(zone.clone()).strftime("%:z").to_string();
    zone.iana_name().map_or_else(as_offset, str::to_owned)
}
