//! `${weir.date}` and `${weir.time}`, with offsets and a format in the name: `${weir.date.minus1d.yyyyMMdd}`.
//!
//! Each such name that a job mentions is defined as the `$()` expression that means the same.

use std::collections::BTreeSet;

use crate::properties::{Origin, Property};

const BASES: [(&str, &str); 2] = [("weir.date", "yyyy-MM-dd"), ("weir.time", "yyyy-MM-dd'T'HH:mm:ssZZ")];
const UNITS: [(&str, &str); 7] = [
    ("y", "Years"),
    ("mo", "Months"),
    ("w", "Weeks"),
    ("d", "Days"),
    ("h", "Hours"),
    ("m", "Minutes"),
    ("s", "Seconds"),
];

/// A name that makes no sense stays undefined, and so fails the job that uses it.
pub(super) fn mentioned_in<'a>(properties: impl Iterator<Item = &'a Property>) -> Vec<Property> {
    let references = properties
        .flat_map(|property| property.value.match_indices("${weir.").map(|(at, _)| &property.value[at + 2..]));
    let names: BTreeSet<&str> = references.filter_map(|rest| Some(rest.split_once('}')?.0)).collect();
    names.into_iter().filter_map(|name| Some(Property::new(name, expression(name)?, Origin::Parameter))).collect()
}

fn expression(name: &str) -> Option<String> {
    let (rest, mut pattern) = BASES.iter().find_map(|&(base, pattern)| Some((name.strip_prefix(base)?, pattern)))?;
    let mut parts = rest.split('.').peekable();
    parts.next().filter(|before_first_dot| before_first_dot.is_empty())?;
    let mut calls = String::new();
    while let Some(part) = parts.next() {
        match offset(part) {
            Some(call) => calls += &call,
            None if parts.peek().is_none() && !part.is_empty() && part.chars().all(|c| "yMdHms_".contains(c)) => {
                pattern = part
            }
            None => return None,
        }
    }
    Some(format!(r#"$(new("org.joda.time.DateTime"){calls}.toString("{pattern}"))"#))
}

fn offset(part: &str) -> Option<String> {
    let (direction, amount) =
        ["plus", "minus"].iter().find_map(|direction| Some((direction, part.strip_prefix(direction)?)))?;
    let (count, unit) = amount.split_at(amount.find(|c: char| !c.is_ascii_digit())?);
    let (_, unit) = UNITS.iter().find(|(short, _)| *short == unit)?;
    Some(format!(".{direction}{unit}({})", count.parse::<u16>().ok()?))
}

/// Whether a value tells its job which date a run is for.
pub(super) fn uses_logical_time(value: &str) -> bool {
    let is_expression = value.contains("$(") && ["joda", "java.util.Date"].iter().any(|class| value.contains(class));
    is_expression
        || ["${weir.date", "${weir.time", "${azkaban.flow.start."].iter().any(|reference| value.contains(reference))
}
