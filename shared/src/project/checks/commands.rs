//! Commands that will not run, or not as a shell would run them.

use std::collections::HashMap;

use super::Finding;
use crate::keys;
use crate::project::diagnostic::Quoted;
use crate::project::layers::{Layers, is_unresolved, location};
use crate::properties::Location;

pub(super) fn check<'a>(job: &'a Location, layers: Layers<'a>) -> Vec<Finding<'a>> {
    let mut findings = Vec::new();
    if layers.setting("command").is_none() {
        let cause = "has no `command`, so it fails unless a run supplies one".to_owned();
        findings.push(Finding::new("type", job, cause, "add `command`, or change its type to `noop`"));
    }
    let mut numbered: HashMap<_, _> =
        layers.with_prefix("command.").filter(|(rest, _)| rest.parse::<u32>().is_ok()).collect();
    let mut running = Vec::from_iter(layers.get("command"));
    let mut next = 1;
    while let Some(command) = numbered.remove(next.to_string().as_str()) {
        running.push(command);
        next += 1;
    }
    if let Some((number, command)) = numbered.into_iter().min_by_key(|(number, _)| (number.len(), *number))
        && let Some(location) = location(command)
    {
        let reason =
            if number.starts_with('0') { "of its number".into() } else { format!("there is no `command.{next}`") };
        let cause = format!("never runs {}, because {reason}", Quoted(&command.key));
        let help = "number the commands after `command` from `command.1`, without gaps";
        findings.push(Finding::new(&command.key, location, cause, help));
    }
    if layers.setting(keys::SHELL).is_some_and(|(value, _)| keys::boolean(value) || is_unresolved(value)) {
        return findings;
    }
    findings.extend(running.into_iter().filter_map(|command| {
        let syntax = Quoted(shell_syntax(&command.value)?);
        let cause = format!("passes {syntax} in `{}` as plain text, because commands run without a shell", command.key);
        let help = "for a shell, set `weir.shell` to `true` or use `sh -c '...'`; if plain text is meant, quote it";
        Some(Finding::new(&command.key, location(command)?, cause, help))
    }));
    findings
}

/// The first thing that a shell would act on, outside quotes, `${}` and `$()`.
fn shell_syntax(command: &str) -> Option<&str> {
    let bytes = command.as_bytes();
    let mut at = 0;
    while at < bytes.len() {
        let starts_word = at == 0 || bytes[at - 1] == b' ';
        let ends_word = bytes.get(at + 1).is_none_or(|next| *next == b' ');
        let found = |length: usize| Some(&command[at..at + length]);
        at += match &bytes[at..] {
            [quote @ (b'\'' | b'"'), rest @ ..] => rest.iter().position(|byte| byte == quote)? + 2,
            [b'$', b'{', ..] => group_length(&bytes[at..], b'{', b'}')?,
            [b'$', b'(', ..] => group_length(&bytes[at..], b'(', b')')?,
            // Mid-word it is more often a Java inner class than a variable.
            [b'$', b'A'..=b'Z' | b'a'..=b'z' | b'_', rest @ ..]
                if at == 0 || !bytes[at - 1].is_ascii_alphanumeric() =>
            {
                return found(
                    2 + rest.iter().take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'_').count(),
                );
            }
            [b'&', b'&', ..] | [b'|', b'|', ..] | [b'>', b'>', ..] => return found(2),
            [b'|' | b'>' | b'<' | b'*' | b'`', ..] => return found(1),
            // Mid-word these belong to URLs and connection strings.
            [b';' | b'&', ..] if ends_word => return found(1),
            [b'~', b'/', ..] if starts_word => return found(1),
            _ => 1,
        };
    }
    None
}

/// The length of `text` up to the bracket that closes its first one.
fn group_length(text: &[u8], open: u8, close: u8) -> Option<usize> {
    let mut depth = 0;
    let last = text.iter().position(|&byte| {
        depth += i32::from(byte == open) - i32::from(byte == close);
        byte == close && depth == 0
    });
    Some(last? + 1)
}
