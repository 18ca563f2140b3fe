//! The names by which nodes refer to each other: a whole project's in Flow 1.0, one `nodes` list's in Flow 2.0.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::budget::Budget;
use super::diagnostic::{Diagnostic, Quoted, Report};
use crate::condition::Condition;
use crate::properties::Location;

const MAX_NAME_BYTES: usize = 255;

/// A condition's use of another node's outputs. Nodes are positions in `Project::nodes`.
pub(super) struct OutputUse {
    pub reader: usize,
    pub writer: usize,
    pub location: Location,
}

pub(super) struct Siblings {
    /// What the format calls them: "job" or "node".
    noun: &'static str,
    by_name: HashMap<Arc<str>, (usize, Location)>,
}

/// Reports a name that could not be told apart within a nested id or an address, or shown on one line.
pub(super) fn check_name(noun: &str, name: &str, location: &Location, report: &mut Report) {
    let fault = if name.is_empty() {
        "is blank".to_owned()
    } else if name.contains(':') {
        "holds `:`, which separates the parts of a nested id".to_owned()
    } else if matches!(name, "." | "..") {
        "cannot be part of an address".to_owned()
    } else if name.contains(char::is_control) {
        "holds a control character".to_owned()
    } else if name.len() > MAX_NAME_BYTES {
        format!("is longer than {MAX_NAME_BYTES} bytes")
    } else {
        return;
    };
    report.error(Diagnostic::at(location, format!("the {noun} name {} {fault}", Quoted(name)), "rename it"));
}

impl Siblings {
    pub fn new(noun: &'static str) -> Self {
        Self { noun, by_name: HashMap::new() }
    }

    /// A name that is taken stays with its first node.
    pub fn add(&mut self, name: &Arc<str>, node: usize, location: &Location, report: &mut Report) {
        let noun = self.noun;
        check_name(noun, name, location, report);
        if &**name == "ROOT" {
            let message = format!("the {noun} name `ROOT` is reserved: runtime properties use it for the whole flow");
            report.error(Diagnostic::at(location, message, "rename it"));
        }
        let (first, first_location) = self.by_name.entry(name.clone()).or_insert((node, location.clone()));
        if *first != node {
            let message = format!("there is already a {noun} named {}, at {first_location}", Quoted(name));
            report.error(Diagnostic::at(location, message, "rename or remove one of them"));
        }
    }

    pub fn get(&self, name: &str) -> Option<usize> {
        self.by_name.get(name).map(|(node, _)| *node)
    }

    /// The remedy for a reference from `from` to `missing`.
    fn remedy(&self, from: &str, missing: &str, report: &mut Report) -> String {
        if missing.contains([' ', ';', ',']) && missing.split([' ', ';', ',']).any(|part| self.get(part).is_some()) {
            return "separate names with commas in a `.job` file, and as list items in a `.flow` file".to_owned();
        }
        let others = self.by_name.keys().map(|name| &**name).filter(|name| *name != from);
        let bare = missing.strip_suffix(".job").unwrap_or(missing).trim_matches(['"', '\'']);
        if bare != from && self.get(bare).is_some() {
            return format!("change it to {}", Quoted(bare));
        }
        report.suggest(missing, others, &format!("add a {} named {}", self.noun, Quoted(missing)))
    }

    /// The nodes that `name` depends on, in the order listed and without repeats.
    pub fn dependencies<'a>(
        &self,
        name: &str,
        listed: impl Iterator<Item = (&'a str, Location)>,
        report: &mut Report,
    ) -> Vec<usize> {
        let (noun, quoted) = (self.noun, Quoted(name));
        let mut seen = HashSet::new();
        let mut parents = Vec::new();
        for (parent, location) in listed.filter(|(parent, _)| seen.insert(*parent)) {
            if parent == name {
                let help = format!("remove {quoted} from its own dependencies");
                report.error(Diagnostic::at(&location, format!("{noun} {quoted} depends on itself"), help));
            } else if let Some(node) = self.get(parent) {
                parents.push(node);
            } else {
                let message = format!("{noun} {quoted} depends on {}, {}", Quoted(parent), self.absence());
                let help = self.remedy(name, parent, report);
                report.error(Diagnostic::at(&location, message, help));
            }
        }
        parents
    }

    fn absence(&self) -> &'static str {
        if self.noun == "job" { "which does not exist" } else { "which is not in the same `nodes` list" }
    }

    /// Parses the condition of node `reader`, and adds the outputs that it reads to `uses`.
    pub fn condition(
        &self,
        (reader, name): (usize, &str),
        (text, location): (&str, &Location),
        uses: &mut Vec<OutputUse>,
        budget: &Budget,
        report: &mut Report,
    ) -> Option<Condition> {
        budget.hold(text.len() / 8, text.len());
        let owner = format!("the condition of {} {}", self.noun, Quoted(name));
        let condition = Condition::parse(text).map_err(|cause| {
            let help = "use at most one macro, and compare outputs, as in `one_success && ${check:rows} > 0`";
            report.error(Diagnostic::at(location, format!("{owner} is not valid: {cause}"), help));
        });
        let condition = condition.ok()?;
        if condition.quotes_an_output() {
            let message = format!("{owner} has `${{` inside quotes, where it is plain text");
            report.warn(Diagnostic::at(location, message, "remove the quotes: an output is already a string"));
        }
        for sibling in condition.siblings() {
            if let Some(writer) = self.get(sibling) {
                uses.push(OutputUse { reader, writer, location: location.clone() });
            } else {
                let message = format!("{owner} names {}, {}", Quoted(sibling), self.absence());
                let help = self.remedy(name, sibling, report);
                report.error(Diagnostic::at(location, message, help));
            }
        }
        Some(condition)
    }
}
