//! Reads one field of a cron expression as the set of numbers that it names.

use std::collections::BTreeSet;

pub(super) struct Field {
    name: &'static str,
    first: u32,
    last: u32,
    /// After how many values the field starts again. Years never do.
    cycle: Option<u32>,
    /// The names of `first`, `first + 1` and so on. The first three letters of one will do.
    names: &'static [&'static str],
    /// What the field takes, for errors.
    takes: &'static str,
}

const fn cyclic(name: &'static str, first: u32, last: u32, takes: &'static str) -> Field {
    Field { name, first, last, cycle: Some(last - first + 1), names: &[], takes }
}

const MONTH_NAMES: &[&str] = &[
    "JANUARY",
    "FEBRUARY",
    "MARCH",
    "APRIL",
    "MAY",
    "JUNE",
    "JULY",
    "AUGUST",
    "SEPTEMBER",
    "OCTOBER",
    "NOVEMBER",
    "DECEMBER",
];
const DAY_NAMES: &[&str] = &["SUNDAY", "MONDAY", "TUESDAY", "WEDNESDAY", "THURSDAY", "FRIDAY", "SATURDAY"];

pub(super) const SECOND: Field = cyclic("second", 0, 59, "0 to 59");
pub(super) const MINUTE: Field = cyclic("minute", 0, 59, "0 to 59");
pub(super) const HOUR: Field = cyclic("hour", 0, 23, "0 to 23");
pub(super) const DAY_OF_MONTH: Field = cyclic("day of month", 1, 31, "1 to 31");
pub(super) const MONTH: Field = Field { names: MONTH_NAMES, ..cyclic("month", 1, 12, "1 to 12, or JAN to DEC") };
pub(super) const QUARTZ_WEEKDAY: Field =
    Field { names: DAY_NAMES, ..cyclic("day of week", 1, 7, "1 (Sunday) to 7 (Saturday), or SUN to SAT") };
pub(super) const CRONTAB_WEEKDAY: Field =
    Field { names: DAY_NAMES, last: 7, ..cyclic("day of week", 0, 6, "0 (Sunday) to 7 (Sunday again), or SUN to SAT") };
pub(super) const YEAR: Field = Field { cycle: None, ..cyclic("year", 1970, 2100, "1970 to 2100") };

impl Field {
    /// The numbers that a list of values, ranges and steps names. `text` is in upper case.
    pub fn parse(&self, text: &str) -> Result<BTreeSet<u32>, String> {
        let mut numbers = BTreeSet::new();
        for item in text.split(',') {
            numbers.extend(self.item(item).map_err(|cause| self.refuse(text, &cause))?);
        }
        Ok(numbers)
    }

    /// How far a number is from the field's first: for a day of the week, how far from Sunday.
    pub fn offset(&self, number: u32) -> u32 {
        self.cycle.map_or(number - self.first, |cycle| (number - self.first) % cycle)
    }

    pub fn refuse(&self, text: &str, cause: &str) -> String {
        format!("the {} field, `{text}`: {cause}", self.name)
    }

    fn item(&self, item: &str) -> Result<impl Iterator<Item = u32>, String> {
        let (range, step) = match item.split_once('/') {
            Some((range, step)) => (range, Some(self.step(range, step)?)),
            None => (item, None),
        };
        let end_of_cycle = self.cycle.map_or(self.last, |cycle| self.first + cycle - 1);
        let (start, end) = match (range, range.split_once('-'), step) {
            ("*", ..) | ("", _, Some(_)) => (self.first, end_of_cycle),
            (_, Some((start, end)), _) => (self.number(start)?, self.number(end)?),
            (_, None, None | Some(0)) => self.number(range).map(|only| (only, only))?,
            (_, None, Some(_)) => self.number(range).map(|start| (start, end_of_cycle.max(start)))?,
        };
        let end = match self.cycle {
            _ if start <= end => end,
            Some(cycle) => end + cycle,
            None => return Err(format!("the range runs backwards; write `{end}-{start}`")),
        };
        // Quartz ignores a step of 0, and `0/0` is common in its schedules.
        let step = step.unwrap_or(1).max(1) as usize;
        Ok((start..=end).step_by(step).map(|number| self.first + self.offset(number)))
    }

    fn step(&self, range: &str, step: &str) -> Result<u32, String> {
        let most = self.cycle.unwrap_or(self.last - self.first);
        if range.contains(|c: char| c.is_ascii_alphabetic()) && !self.names.is_empty() {
            return Err("schedulers disagree on what a step after a name means; write numbers, or a list".to_owned());
        }
        digits(step)
            .filter(|step| *step <= most)
            .ok_or_else(|| format!("a step counts within this field alone, so write one from 1 to {most}"))
    }

    pub fn number(&self, text: &str) -> Result<u32, String> {
        let is_named = |(name, _): &(&&str, u32)| text == **name || text == &name[..3];
        let named = self.names.iter().zip(self.first..).find(is_named).map(|(_, number)| number);
        named.or_else(|| digits(text)).filter(|number| (self.first..=self.last).contains(number)).ok_or_else(|| {
            match text {
                "?" => "`?` stands alone, and only in a day field; write `*` for every value".to_owned(),
                "" => format!("a value is missing; write {}", self.takes),
                _ => format!("`{text}` is not one of its values; write {}", self.takes),
            }
        })
    }
}

/// Unlike `parse`, refuses a sign.
pub(super) fn digits(text: &str) -> Option<u32> {
    text.parse().ok().filter(|_| !text.starts_with('+'))
}
