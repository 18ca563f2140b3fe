//! Resolves properties on demand: each at most once, and only those that are asked for.

use std::sync::Arc;

use jiff::ZonedDateTime;

use super::budget::Budget;
use super::expansion::{Expansion, Opening};
use super::text::Resolved;
use crate::limits::Limits;
use crate::properties::{Origin, Properties, Property};
use crate::secret::KEY_PREFIX;

pub struct Resolver<'a> {
    properties: &'a Properties,
    /// `None` if this machine does not know the run's zone, which matters only to an expression with a date.
    now: Option<ZonedDateTime>,
    budget: Budget,
    /// By position in `properties`. Empty until a value has something to expand.
    states: Vec<State<'a>>,
}

#[derive(Clone)]
enum State<'a> {
    Untouched,
    Expanding,
    Done(Resolved),
    Failed(Arc<Fault<'a>>),
}

struct Fault<'a> {
    /// Where the trouble is, which may be far down a chain from the key that was asked for.
    property: &'a Property,
    /// Continues a sentence whose subject is that property.
    cause: String,
}

type Outcome<'a> = Result<Resolved, Arc<Fault<'a>>>;

/// An expansion that stands at a reference, and the position of the property that it refers to.
struct Paused<'a> {
    expansion: Expansion<'a>,
    reference: Opening,
    needs: usize,
}

impl<'a> Resolver<'a> {
    /// `now` is the run's logical time, in its zone.
    pub fn new(properties: &'a Properties, now: &ZonedDateTime, limits: &Limits) -> Self {
        Self::at(properties, Some(now.clone()), limits)
    }

    pub(super) fn at(properties: &'a Properties, now: Option<ZonedDateTime>, limits: &Limits) -> Self {
        Self { properties, now, budget: Budget::new(limits), states: Vec::new() }
    }

    /// The value of `key` after `${}` and `$()`, or `None` if it is not set.
    pub fn get(&mut self, key: &str) -> Result<Option<Arc<str>>, String> {
        Ok(self.find(key)?.map(|(_, value)| value.text))
    }

    pub(super) fn properties(&self) -> &'a Properties {
        self.properties
    }

    pub(super) fn find(&mut self, key: &str) -> Result<Option<(&'a Property, Resolved)>, String> {
        self.position(key).map(|at| Ok((self.property(at), self.value_at(at)?))).transpose()
    }

    /// The value of the property at this position in key order.
    pub(super) fn value_at(&mut self, at: usize) -> Result<Resolved, String> {
        let property = self.property(at);
        let outcome = self.known(at).unwrap_or_else(|| {
            self.record(at, State::Expanding);
            let outcome = self.expand(property);
            self.record(at, outcome.clone().map_or_else(State::Failed, State::Done));
            outcome
        });
        outcome.map_err(|fault| fault.explain(property))
    }

    /// Resolves text that is not itself one of the properties.
    pub(super) fn fill(&mut self, template: &'a Property) -> Result<Arc<str>, String> {
        if !template.value.contains('$') {
            return Ok(template.value.clone());
        }
        self.expand(template).map(|value| value.text).map_err(|fault| fault.explain(template))
    }

    /// Gives a key that is set another value from now on.
    pub(super) fn replace(&mut self, key: &str, value: Resolved) {
        if let Some(at) = self.position(key) {
            self.record(at, State::Done(value));
        }
    }

    fn position(&self, key: &str) -> Option<usize> {
        self.properties.iter().as_slice().binary_search_by(|property| (*property.key).cmp(key)).ok()
    }

    fn property(&self, at: usize) -> &'a Property {
        &self.properties.iter().as_slice()[at]
    }

    fn record(&mut self, at: usize, state: State<'a>) {
        self.states.resize(self.properties.iter().len(), State::Untouched);
        self.states[at] = state;
    }

    /// The outcome for a property, unless it has yet to be expanded.
    fn known(&self, at: usize) -> Option<Outcome<'a>> {
        match self.states.get(at) {
            Some(State::Done(value)) => return Some(Ok(value.clone())),
            Some(State::Failed(fault)) => return Some(Err(fault.clone())),
            Some(State::Expanding) => return None,
            Some(State::Untouched) | None => {}
        }
        let property = self.property(at);
        let usable = match property.origin {
            Origin::BuiltIn => return Some(Ok(Resolved::verbatim(property))),
            Origin::Undecodable(_) => Err("has bytes that are not UTF-8; save the file as UTF-8".to_owned()),
            _ => self.budget.fits(property.value.len()),
        };
        match usable {
            Err(cause) => Some(Err(Arc::new(Fault { property, cause }))),
            Ok(()) if property.value.contains('$') => None,
            Ok(()) => Some(Ok(Resolved::verbatim(property))),
        }
    }

    fn expand(&mut self, property: &'a Property) -> Outcome<'a> {
        let mut chain = Vec::new();
        let outcome = self.follow(Expansion::new(property), &mut chain);
        if let Err(fault) = &outcome {
            // Remembered, or asking for each link of a long broken chain would take quadratic time.
            for link in chain {
                self.record(link.needs, State::Failed(fault.clone()));
            }
        }
        outcome
    }

    /// Expands `current` and whatever it refers to. On failure `chain` holds the way to the fault.
    fn follow(&mut self, mut current: Expansion<'a>, chain: &mut Vec<Paused<'a>>) -> Outcome<'a> {
        let blame = |property, cause| Arc::new(Fault { property, cause });
        loop {
            let advanced = current.advance(self.now.as_ref(), &mut self.budget);
            let (reference, needs, value) = match advanced.map_err(|cause| blame(current.property, cause))? {
                Some(reference) => {
                    let Some(needs) = self.position(current.inside(reference)) else {
                        return Err(blame(current.property, undefined(&current, reference)));
                    };
                    if matches!(self.states.get(needs), Some(State::Expanding)) {
                        return Err(blame(current.property, circular(self.property(needs), chain, &current)));
                    }
                    let Some(known) = self.known(needs) else {
                        self.record(needs, State::Expanding);
                        let expansion = std::mem::replace(&mut current, Expansion::new(self.property(needs)));
                        chain.push(Paused { expansion, reference, needs });
                        continue;
                    };
                    (reference, needs, known?)
                }
                None => {
                    let value = current.finish();
                    let Some(Paused { expansion, reference, needs }) = chain.pop() else { return Ok(value) };
                    self.record(needs, State::Done(value.clone()));
                    current = expansion;
                    (reference, needs, value)
                }
            };
            let substituted = current.substitute(reference, &self.property(needs).key, &value, &mut self.budget);
            substituted.map_err(|cause| blame(current.property, cause))?;
        }
    }
}

fn undefined(expansion: &Expansion, reference: Opening) -> String {
    let name = expansion.inside(reference);
    if name.starts_with(KEY_PREFIX) {
        return "refers to a secret, which works only in a project's own files, and only for what a job runs or calls"
            .into();
    }
    let is_like_variable = name.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_');
    let hint = if is_like_variable { ". A shell's variable is written without braces, as in `$HOME`" } else { "" };
    format!(
        "refers to {}, which is not defined; set it in the job or its shared properties, or pass it as a parameter{hint}",
        expansion.show_reference(reference)
    )
}

fn circular(first: &Property, chain: &[Paused], last: &Expansion) -> String {
    const SHOWN: usize = 8;
    let links = chain.iter().map(|link| link.expansion.property).chain([last.property]);
    let mut keys: Vec<&str> = links.skip_while(|link| !std::ptr::eq(*link, first)).map(|link| &*link.key).collect();
    if keys.len() > SHOWN {
        keys.splice(SHOWN - 1..keys.len() - 1, ["..."]);
    }
    format!(
        "is circular ({} -> {}); a value cannot build on itself, even from a lower layer, so use a second key",
        keys.join(" -> "),
        first.key
    )
}

impl Fault<'_> {
    fn explain(&self, asked: &Property) -> String {
        if std::ptr::eq(asked, self.property) {
            return format!("{} {}", describe(asked), self.cause);
        }
        format!("{} needs {}, which {}", describe(asked), describe(self.property), self.cause)
    }
}

/// A property's key and where it was set, as the subject of an error.
pub(super) fn describe(property: &Property) -> String {
    let key = &property.key;
    match &property.origin {
        Origin::File(location) | Origin::Undecodable(location) => format!("`{key}` ({location})"),
        Origin::Parameter => format!("`{key}` (a parameter of the run)"),
        Origin::Edit => format!("`{key}` (an edit of the job)"),
        Origin::Output => format!("`{key}` (a parent's output)"),
        Origin::BuiltIn => format!("`{key}`"),
    }
}

#[cfg(test)]
mod tests;
