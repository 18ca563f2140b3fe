//! Writes properties out: for the job to read in `$JOB_PROP_FILE`, and for people to read in its log.

use std::fmt::Write;

use jiff::Timestamp;

use super::resolver::Resolver;
use super::secrets::{MASK, is_secret_key, looks_secret};
use super::stand_ins::StandIns;
use crate::secret::KEY_PREFIX;

const WARNINGS_SHOWN: usize = 20;

/// The text of `$JOB_PROP_FILE`. Call it after the keys in use have been resolved: what fails here only warns.
pub(super) fn resolved_file(
    resolver: &mut Resolver,
    stand_ins: &StandIns,
    time: Timestamp,
    warnings: &mut Vec<String>,
) -> String {
    let properties = resolver.properties();
    let unescaped: usize = properties.iter().map(|property| property.key.len() + property.value.len()).sum();
    let mut file = String::with_capacity(unescaped + unescaped / 4 + 64);
    // Scripts that skip the first line expect it to be the date.
    let _ = writeln!(file, "#{}", time.strftime("%a %b %d %H:%M:%S UTC %Y"));
    let mut unresolved = 0;
    for (at, property) in properties.iter().enumerate().filter(|(_, property)| !property.key.starts_with(KEY_PREFIX)) {
        match resolver.value_at(at) {
            Ok(value) => push_property(&mut file, &property.key, &stand_ins.reveal(&value.text)),
            Err(reason) => {
                push_property(&mut file, &property.key, &property.value);
                unresolved += 1;
                if unresolved <= WARNINGS_SHOWN {
                    warnings.push(format!("Left as written, since the job does not use it: {reason}"));
                }
            }
        }
    }
    if unresolved > WARNINGS_SHOWN {
        warnings.push(format!("{} more properties were left as written", unresolved - WARNINGS_SHOWN));
    }
    file
}

/// A line for each property, with every value that may be or hold a password masked.
pub(super) fn masked_lines(resolver: &mut Resolver) -> Vec<String> {
    let lines = resolver.properties().iter().enumerate().map(|(at, property)| {
        let value = match resolver.value_at(at) {
            Ok(value) if !value.holds_secret => value.text,
            // As written it shows `${db.password}` in place of the password.
            _ => property.value.clone(),
        };
        let shown = if is_secret_key(&property.key) || looks_secret(&value) { MASK } else { &value };
        format!("Property {}={}", property.key, shown).replace('\n', "\\n")
    });
    lines.collect()
}

/// Adds a line as `java.util.Properties` stores it.
pub(super) fn push_property(file: &mut String, key: &str, value: &str) {
    push_escaped(file, key, true);
    file.push('=');
    if value.starts_with(' ') {
        file.push('\\');
    }
    push_escaped(file, value, false);
    file.push('\n');
}

pub(super) fn escaped_value(value: &str) -> String {
    let mut escaped = String::new();
    push_escaped(&mut escaped, value, false);
    escaped
}

fn push_escaped(file: &mut String, mut text: &str, escape_spaces: bool) {
    let needs_escape = |byte| match byte {
        b' ' => escape_spaces,
        b'\\' | b':' | b'=' | b'#' | b'!' => true,
        _ => !byte.is_ascii_graphic(),
    };
    while let Some(plain) = text.bytes().position(needs_escape) {
        file.push_str(&text[..plain]);
        let mut rest = text[plain..].chars();
        match rest.next().unwrap_or_default() {
            '\t' => file.push_str("\\t"),
            '\n' => file.push_str("\\n"),
            '\r' => file.push_str("\\r"),
            '\x0c' => file.push_str("\\f"),
            c @ ' '..='~' => file.extend(['\\', c]),
            c => {
                for unit in c.encode_utf16(&mut [0; 2]) {
                    let _ = write!(file, "\\u{unit:04X}");
                }
            }
        }
        text = rest.as_str();
    }
    file.push_str(text);
}
