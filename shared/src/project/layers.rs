//! Looks up a node's properties through the layers that it inherits, without merging them.

use super::budget::Budget;
use crate::properties::{Location, Origin, Properties, Property};

/// In the budget's steps.
const SEARCH_COST: usize = 32;

#[derive(Clone, Copy)]
pub(super) struct Layers<'a> {
    pub own: &'a Properties,
    /// Lowest first.
    pub inherited: &'a [&'a Properties],
    /// Charged for each value found, since every job that inherits a value reads it again.
    pub budget: &'a Budget,
}

impl<'a> Layers<'a> {
    fn lowest_first(self) -> impl DoubleEndedIterator<Item = &'a Properties> {
        self.budget.work(SEARCH_COST * self.inherited.len());
        self.inherited.iter().copied().chain([self.own])
    }

    pub fn get(self, key: &str) -> Option<&'a Property> {
        let property = self.lowest_first().rev().find_map(|layer| layer.get(key))?;
        self.budget.work(property.value.len());
        Some(property)
    }

    /// The trimmed value, unless it is blank, and where it is set.
    pub fn setting(self, key: &str) -> Option<(&'a str, &'a Location)> {
        let property = self.get(key)?;
        Some((property.value.trim(), location(property)?)).filter(|(value, _)| !value.is_empty())
    }

    /// Whether the value is `true`.
    pub fn flag(self, key: &str) -> bool {
        self.get(key).is_some_and(|property| crate::keys::boolean(&property.value))
    }

    /// The properties whose keys start with `prefix`, lowest layer first, each with the rest of its key.
    pub fn with_prefix(self, prefix: &'a str) -> impl Iterator<Item = (&'a str, &'a Property)> {
        let found = self.lowest_first().flat_map(move |layer| layer.with_prefix(prefix));
        found.inspect(move |(rest, property)| self.budget.work(SEARCH_COST + rest.len() + property.value.len()))
    }
}

/// Where a property is written, which the loader knows for all of its own.
pub(super) fn location(property: &Property) -> Option<&Location> {
    match &property.origin {
        Origin::File(location) | Origin::Undecodable(location) => Some(location),
        _ => None,
    }
}

/// Whether a value can only be judged when a job is about to start.
pub(super) fn is_unresolved(value: &str) -> bool {
    value.contains("${") || value.contains("$(")
}

pub(super) fn comma_list(value: &str) -> impl Iterator<Item = &str> {
    value.split(',').map(str::trim).filter(|item| !item.is_empty())
}
