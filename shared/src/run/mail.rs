//! Who is mailed: a flow's lists, those given for a run or a schedule, and the addresses that they come to.

use std::collections::HashSet;

use jiff::ZonedDateTime;

use super::inputs::flow_layer;
use super::options::flow_properties;
use super::{Plan, RunOptions, RunSpec, Site};
use crate::ids::RunId;
use crate::job::{Resolver, is_secret_key};
use crate::properties::{Origin, Property};

const MOST_RECIPIENTS: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MailList {
    Success,
    Failure,
    Edits,
}

impl MailList {
    /// As written, so some may hold a `${}`. A list among the options replaces the project's.
    pub fn written<'a>(self, plan: &'a Plan, options: &'a RunOptions) -> &'a [String] {
        let emails = &plan.flow().emails;
        match self {
            Self::Success => options.success_emails.as_ref().unwrap_or(&emails.success),
            Self::Failure => options.failure_emails.as_ref().unwrap_or(&emails.failure),
            Self::Edits => &emails.edits,
        }
    }
}

fn words(list: &str) -> impl Iterator<Item = &str> {
    list.split([',', ';', ' ', '\t']).filter(|word| !word.is_empty())
}

/// For every list among a run's options. What a `${}` or `$()` comes to is known only when the mail is made.
pub(crate) fn check_addresses(list: &[String]) -> Result<(), String> {
    let is_part = |part: &str| !part.is_empty() && !part.contains(['@', '<', '>', '(', ')', '"']);
    let is_address = |word: &str| word.split_once('@').is_some_and(|(name, domain)| is_part(name) && is_part(domain));
    let is_sound = |entry: &str| match () {
        () if entry.contains(char::is_control) || words(entry).next().is_none() => false,
        () => entry.contains("${") || entry.contains("$(") || words(entry).all(is_address),
    };
    if let Some(odd) = list.iter().find(|entry| !is_sound(entry)) {
        return Err(format!("{odd:?} is not a mail address; write it as in oncall@example.com"));
    }
    if list.iter().flat_map(|entry| words(entry)).count() > MOST_RECIPIENTS {
        return Err(format!("a list may have at most {MOST_RECIPIENTS} mail addresses"));
    }
    Ok(())
}

/// The addresses that `written` comes to. One that cannot be resolved stays as it is, for its record to show.
pub fn recipients(
    written: &[String],
    plan: &Plan,
    options: &RunOptions,
    run: Option<(RunId, &RunSpec)>,
    site: &Site,
    time: &ZonedDateTime,
) -> Vec<String> {
    const KEY: &str = "weir.recipient";
    let resolve = |entry: &String| {
        if !entry.contains('$') {
            return entry.to_lowercase();
        }
        let mut options = options.clone();
        options.adopt_defaults(plan);
        let own = flow_properties(plan, &options, site);
        let built_ins = run.map(|(id, spec)| flow_layer(id, plan, spec)).unwrap_or_default();
        // Whatever an address comes to is shown in its record.
        let open = built_ins.iter().chain(own.iter()).filter(|property| !is_secret_key(&property.key));
        let properties = open.cloned().chain([Property::new(KEY, entry.as_str(), Origin::Parameter)]).collect();
        let resolved = Resolver::new(&properties, time, &site.limits).get(KEY).ok().flatten();
        resolved.map_or_else(|| entry.clone(), |list| list.to_lowercase())
    };
    let lists: Vec<String> = written.iter().take(MOST_RECIPIENTS).map(resolve).collect();
    let mut seen = HashSet::new();
    let addresses = lists.iter().flat_map(|list| words(list));
    addresses.filter(|address| seen.insert(*address)).take(MOST_RECIPIENTS).map(Into::into).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_has_a_name_and_a_domain_unless_it_is_yet_to_be_resolved() {
        let check = |entry: &str| check_addresses(&[entry.into()]);
        for entry in ["o'n.call+eu@example.com", "root@localhost", "a@example.com; b@example.com", "${team}"] {
            assert_eq!(check(entry), Ok(()), "{entry}");
        }
        for entry in ["", "me", "me@", "@example.com", "a@b@c", "Team <t@example.com>", "$5", "${a}\r\nBcc: b@c"] {
            assert!(check(entry).is_err(), "{entry}");
        }
        assert!(check(&"a@b,".repeat(100)).is_ok() && check(&"a@b,".repeat(101)).is_err());
    }
}
