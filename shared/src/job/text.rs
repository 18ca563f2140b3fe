//! Resolved text that remembers which of its parts are data rather than the author's own words.

use std::ops::Range;
use std::sync::Arc;

use crate::properties::{Origin, Property};

/// A value after `${}` and `$()`.
#[derive(Clone, Debug)]
pub(super) struct Resolved {
    pub text: Arc<str>,
    data: Data,
    /// Some of it was substituted from a key that looks like a password's.
    pub holds_secret: bool,
}

#[derive(Clone, Debug)]
enum Data {
    None,
    All,
    Parts(Arc<[Range<usize>]>),
}

impl Resolved {
    /// A property's value as it stands.
    pub fn verbatim(property: &Property) -> Self {
        let data = if is_data(&property.origin) { Data::All } else { Data::None };
        Self { text: property.value.clone(), data, holds_secret: false }
    }

    /// The parts that came from parameters, outputs and built-in values, in order. A part may be empty.
    pub fn data(&self) -> impl Iterator<Item = Range<usize>> {
        let (all, parts) = match &self.data {
            Data::None => (None, &[][..]),
            Data::All => (Some(0..self.text.len()), &[][..]),
            Data::Parts(parts) => (None, &parts[..]),
        };
        all.into_iter().chain(parts.iter().cloned())
    }
}

pub(super) fn is_data(origin: &Origin) -> bool {
    matches!(origin, Origin::Parameter | Origin::Output | Origin::BuiltIn)
}

/// A `Resolved` in the making.
#[derive(Default)]
pub(super) struct Draft {
    text: String,
    data: Vec<Range<usize>>,
    pub holds_secret: bool,
}

/// A place in a `Draft` that it can be cut back to.
#[derive(Clone, Copy)]
pub(super) struct Mark {
    pub bytes: usize,
    parts: usize,
}

impl Draft {
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn push_code(&mut self, code: &str) {
        self.text.push_str(code);
    }

    pub fn push_data(&mut self, data: &str) {
        self.note_data(self.text.len()..self.text.len() + data.len());
        self.text.push_str(data);
    }

    pub fn push(&mut self, value: &Resolved) {
        let offset = self.text.len();
        for part in value.data() {
            self.note_data(offset + part.start..offset + part.end);
        }
        self.text.push_str(&value.text);
        self.holds_secret |= value.holds_secret;
    }

    /// Joins parts that touch, so that empty values cannot pile up.
    fn note_data(&mut self, part: Range<usize>) {
        match self.data.last_mut() {
            Some(last) if last.end == part.start => last.end = part.end,
            _ => self.data.push(part),
        }
    }

    /// Code must follow the mark, or later data could join a part from before it.
    pub fn mark(&self) -> Mark {
        Mark { bytes: self.text.len(), parts: self.data.len() }
    }

    /// Drops all that follows the mark, and says whether any of it was data.
    pub fn cut(&mut self, mark: Mark) -> bool {
        let had_data = self.data.len() > mark.parts;
        self.text.truncate(mark.bytes);
        self.data.truncate(mark.parts);
        had_data
    }

    pub fn finish(self, all_data: bool) -> Resolved {
        let data = match self.data {
            _ if all_data => Data::All,
            parts if parts.is_empty() => Data::None,
            parts => Data::Parts(parts.into()),
        };
        Resolved { text: self.text.into(), data, holds_secret: self.holds_secret }
    }
}
