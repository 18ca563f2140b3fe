//! Keeps secrets literal. Each is an opaque word while properties are resolved and split, and its value goes in last.
//!
//! So nothing in a value can expand, split or quote, and no error can show it.

use std::borrow::Cow;
use std::collections::BTreeSet;

use uuid::Uuid;

use crate::properties::{Origin, Property};
use crate::secret::{KEY_PREFIX, REFERENCE_START, SecretValues};

/// Unicode keeps this character for a program's own use. It is no letter, space or quote.
const EDGE: char = '\u{fdd0}';

pub(super) fn holds_stand_in(text: &str) -> bool {
    text.contains(EDGE)
}

pub(crate) struct StandIns<'a> {
    names: BTreeSet<String>,
    values: &'a SecretValues,
    /// What each starts with. It is random, so that a parameter cannot spell one.
    start: String,
}

impl<'a> StandIns<'a> {
    pub fn new(names: BTreeSet<String>, values: &'a SecretValues) -> Self {
        let start = if names.is_empty() { String::new() } else { format!("{EDGE}{}", Uuid::new_v4().simple()) };
        Self { names, values, start }
    }

    /// `weir.secret.NAME` for each name.
    pub fn properties(&self) -> impl Iterator<Item = Property> {
        let word = |name| format!("{}{name}{EDGE}", self.start);
        self.names.iter().map(move |name| Property::new(format!("{KEY_PREFIX}{name}"), word(name), Origin::BuiltIn))
    }

    pub(super) fn values(&self) -> impl Iterator<Item = &str> {
        self.names.iter().filter_map(|name| self.values.0.get(name)).map(String::as_str)
    }

    /// The first secret in `text` that has no value.
    pub fn missing_in<'t>(&self, text: &'t str) -> Option<&'t str> {
        let after_starts = text.split(&self.start).skip(1).take_while(|_| !self.names.is_empty());
        after_starts.filter_map(|rest| Some(rest.split_once(EDGE)?.0)).find(|name| !self.values.0.contains_key(*name))
    }

    pub fn reveal<'t>(&self, text: &'t str) -> Cow<'t, str> {
        self.replace(text, |name| self.values.0.get(name).cloned().unwrap_or_default())
    }

    pub fn reveal_in(&self, text: &mut String) {
        if let Cow::Owned(revealed) = self.reveal(text) {
            *text = revealed;
        }
    }

    /// For people: with `${weir.secret.NAME}` in place of each.
    pub fn as_written(&self, text: &str) -> String {
        self.replace(text, |name| format!("{REFERENCE_START}{name}}}")).into()
    }

    fn replace<'t>(&self, text: &'t str, with: impl Fn(&str) -> String) -> Cow<'t, str> {
        if self.names.is_empty() || !text.contains(&self.start) {
            return text.into();
        }
        let mut pieces = text.split(&self.start);
        let first = pieces.next().unwrap_or_default().to_owned();
        let rest = pieces.map(|piece| piece.split_once(EDGE).map_or(piece.into(), |(name, rest)| with(name) + rest));
        rest.fold(first, |text, piece: String| text + &piece).into()
    }
}
