//! The syntax of `.job` and `.properties` files, which is that of `java.util.Properties` read as UTF-8.

use std::borrow::Cow;

use super::budget::Budget;
use super::definitions::Definition;
use super::diagnostic::{Diagnostic, Quoted, Report};
use crate::properties::{Location, Origin, Properties, Property};

const BLANKS: [char; 3] = [' ', '\t', '\x0c'];

/// What a file is for, which decides how much is forgiven.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Job,
    /// It may be an application's own file, so its faults only warn.
    Shared,
    Site,
}

/// Reads properties that belong to no project. A value that is not UTF-8 is marked, and fails a job that uses it.
pub fn read_properties(file_name: &str, bytes: &[u8]) -> Result<Properties, Diagnostic> {
    let mut report = Report::default();
    let file = Definition { path: file_name.into(), bytes: bytes.to_vec() };
    let properties = parse(&file, Role::Site, &Budget::default(), &mut report)?;
    report.finish(file_name).0.into_iter().next().map_or(Ok(properties), Err)
}

/// Fails only when the budget is spent; other faults go to `report`.
pub(super) fn parse(
    file: &Definition,
    role: Role,
    budget: &Budget,
    report: &mut Report,
) -> Result<Properties, Diagnostic> {
    let text = file.text();
    let mut properties: Vec<Property> = Vec::new();
    let mut previous: Option<Habits> = None;
    for (number, line) in logical_lines(&text.content) {
        budget.hold(2, line.len());
        budget.check(&file.path)?;
        let location = file.line(number);
        let (raw_key, has_separator, raw_value) = split(&line);
        let ((key, sound_key), (value, sound_value)) = (unescape(raw_key), unescape(raw_value));
        if !(sound_key && sound_value) {
            let message = format!("{} has a `\\u` that is not followed by four hexadecimal digits", Quoted(&key));
            let fault = Diagnostic::at(&location, message, "write a backslash as `\\\\`, as in `C:\\\\users`");
            if role == Role::Shared { report.warn(fault) } else { report.error(fault) }
        }
        let is_undecodable = text.is_undecodable(&line);
        if is_undecodable {
            report_undecodable(&location, &key, role, report);
        }
        if let (Some(habits), Some(before)) = (previous, properties.last())
            && (role == Role::Job || before.key.starts_with("command"))
            && habits.suggest_lost_backslash(&key, has_separator)
        {
            let message = format!("{} is read as a key of its own, but looks like part of a value", Quoted(&key));
            let help = format!("to continue {}, make `\\` the very last character of its line", Quoted(&before.key));
            report.warn(Diagnostic::at(&location, message, help));
        }
        previous = Some(Habits::of(&line, has_separator));
        let origin = if is_undecodable { Origin::Undecodable(location) } else { Origin::File(location) };
        properties.push(Property::new(key, value, origin));
    }
    Ok(properties.into_iter().collect())
}

fn report_undecodable(location: &Location, key: &str, role: Role, report: &mut Report) {
    let cause = format!("{} has bytes that are not UTF-8", Quoted(key));
    let help = "save the file as UTF-8";
    match role {
        Role::Job => report.error(Diagnostic::at(location, cause, help)),
        _ => report.warn(Diagnostic::at(location, format!("{cause}, so a job that uses it will fail"), help)),
    }
}

/// How a line was written, against which the next one is judged.
#[derive(Clone, Copy)]
struct Habits {
    has_separator: bool,
    has_blanks_after_backslash: bool,
}

impl Habits {
    fn of(line: &str, has_separator: bool) -> Self {
        Self { has_separator, has_blanks_after_backslash: continues(line.trim_end_matches(BLANKS)) }
    }

    fn suggest_lost_backslash(self, next_key: &str, next_has_separator: bool) -> bool {
        let is_odd = next_key.starts_with(['-', '.']) || next_key.contains(|c| "/\"'${}|<>&;(),".contains(c));
        is_odd || self.has_blanks_after_backslash || (self.has_separator && !next_has_separator)
    }
}

fn continues(line: &str) -> bool {
    line.bytes().rev().take_while(|&byte| byte == b'\\').count() % 2 == 1
}

/// The lines that hold a property, continuations joined, each with the number of its first line.
fn logical_lines(text: &str) -> impl Iterator<Item = (u32, Cow<'_, str>)> {
    let physical = text.split('\n').flat_map(|line| line.strip_suffix('\r').unwrap_or(line).split('\r'));
    let mut lines = (1..).zip(physical.map(|line| line.trim_start_matches(BLANKS)));
    std::iter::from_fn(move || {
        let (number, mut last) =
            lines.find(|(_, line)| !matches!(*line, "" | "\\") && !line.starts_with(['#', '!']))?;
        let mut joined = Cow::Borrowed(last);
        while continues(last) {
            joined.to_mut().pop();
            last = lines.next().map_or("", |(_, line)| line);
            joined.to_mut().push_str(last);
        }
        Some((number, joined))
    })
}

/// The key, whether `=` or `:` follows it, and the value.
fn split(line: &str) -> (&str, bool, &str) {
    let mut escaped = false;
    let end = line.find(|c| {
        let ends_key = !escaped && (c == '=' || c == ':' || BLANKS.contains(&c));
        escaped = !escaped && c == '\\';
        ends_key
    });
    let (key, rest) = line.split_at(end.unwrap_or(line.len()));
    let rest = rest.trim_start_matches(BLANKS);
    match rest.strip_prefix(['=', ':']) {
        Some(value) => (key, true, value.trim_start_matches(BLANKS)),
        None => (key, false, rest),
    }
}

/// The text, and whether all its escapes were sound. A malformed `\u` is kept as written.
fn unescape(raw: &str) -> (Cow<'_, str>, bool) {
    if !raw.contains('\\') {
        return (raw.into(), true);
    }
    // Escapes are UTF-16 units, two of which may form one character.
    let mut units = Vec::with_capacity(raw.len());
    let mut sound = true;
    let mut chars = raw.chars();
    while let Some(c) = chars.next() {
        let escape = if c == '\\' { chars.next() } else { None };
        let meant = match escape {
            Some('t') => '\t',
            Some('n') => '\n',
            Some('r') => '\r',
            Some('f') => '\x0c',
            Some('u') => {
                if let Some(unit) = code_unit(&mut chars) {
                    units.push(unit);
                } else {
                    units.extend("\\u".encode_utf16());
                    sound = false;
                }
                continue;
            }
            other => other.unwrap_or(c),
        };
        units.extend_from_slice(meant.encode_utf16(&mut [0; 2]));
    }
    (String::from_utf16_lossy(&units).into(), sound)
}

fn code_unit(chars: &mut std::str::Chars<'_>) -> Option<u16> {
    let (digits, rest) = chars.as_str().split_at_checked(4)?;
    let unit = u16::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))?;
    *chars = rest.chars();
    Some(unit)
}
