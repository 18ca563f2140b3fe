//! Expands the `${}` and `$()` of one value in a single pass.
//!
//! Substituted text is never scanned again. That keeps the work linear, and it means that a substituted value cannot
//! open or close a reference or an expression in the text around it.

use jiff::ZonedDateTime;

use super::budget::Budget;
use super::expression;
use super::secrets::is_secret_key;
use super::stand_ins::holds_stand_in;
use super::text::{Draft, Mark, Resolved, is_data};
use crate::properties::Property;

/// Pauses at each reference, so that its caller can follow a chain of any length without recursion.
pub(super) struct Expansion<'a> {
    pub property: &'a Property,
    /// How much of the value has been read.
    read: usize,
    draft: Draft,
    /// Each `${` that is still open.
    references: Vec<Opening>,
    /// Each `$(` that is still open, and `None` for each plain `(` inside one.
    parentheses: Vec<Option<Opening>>,
}

#[derive(Clone, Copy)]
pub(super) struct Opening {
    in_value: usize,
    in_draft: Mark,
}

impl<'a> Expansion<'a> {
    pub fn new(property: &'a Property) -> Self {
        Self { property, read: 0, draft: Draft::default(), references: Vec::new(), parentheses: Vec::new() }
    }

    /// Reads on to the end of the value, or to the end of the next reference, which `substitute` must then replace.
    /// An error continues a sentence whose subject is the property.
    pub fn advance(&mut self, now: Option<&ZonedDateTime>, budget: &mut Budget) -> Result<Option<Opening>, String> {
        let value = &*self.property.value;
        while let Some(skipped) = value[self.read..].bytes().position(|byte| matches!(byte, b'$' | b'(' | b')' | b'}'))
        {
            self.copy(skipped);
            let here = Opening { in_value: self.read, in_draft: self.draft.mark() };
            match value.as_bytes()[self.read..] {
                [b'$', b'{', ..] => {
                    self.copy(2);
                    self.references.push(here);
                }
                [b'$', b'(', ..] => {
                    self.copy(2);
                    self.parentheses.push(Some(here));
                }
                [b'(', ..] if !self.parentheses.is_empty() => {
                    self.copy(1);
                    self.parentheses.push(None);
                }
                [b')', ..] => {
                    self.copy(1);
                    if let Some(Some(opening)) = self.parentheses.pop() {
                        self.evaluate(opening, now, budget)?;
                    }
                }
                [b'}', ..] => {
                    self.copy(1);
                    if let Some(opening) = self.references.pop()
                        && is_name(self.inside(opening))
                    {
                        return Ok(Some(opening));
                    }
                }
                _ => self.copy(1),
            }
        }
        self.copy(value.len() - self.read);
        budget.fits(self.draft.text().len())?;
        Ok(None)
    }

    /// Replaces the `$(...)` that has just closed with its value, if it has one. What data went into is data.
    fn evaluate(&mut self, opening: Opening, now: Option<&ZonedDateTime>, budget: &mut Budget) -> Result<(), String> {
        let evaluated = expression::evaluate(self.inside(opening), now, budget)
            .map_err(|cause| format!("cannot evaluate {}: {cause}", self.show_as_written(opening, "an expression")));
        if !matches!(evaluated, Ok(None)) && holds_stand_in(self.inside(opening)) {
            return Err("has a secret inside `$()`, where no log could mask what is made of it; move it out".into());
        }
        let Some(value) = evaluated? else { return Ok(()) };
        while self.references.pop_if(|reference| reference.in_value > opening.in_value).is_some() {}
        let had_data = self.draft.cut(opening.in_draft);
        budget.fits(self.draft.text().len() + value.len())?;
        if had_data {
            self.draft.push_data(&value)
        } else {
            self.draft.push_code(&value)
        }
        Ok(())
    }

    fn copy(&mut self, bytes: usize) {
        self.draft.push_code(&self.property.value[self.read..self.read + bytes]);
        self.read += bytes;
    }

    /// The text between the brackets of the reference or expression that has just closed.
    pub fn inside(&self, opening: Opening) -> &str {
        let text = self.draft.text();
        &text[opening.in_draft.bytes + 2..text.len() - 1]
    }

    pub fn substitute(&mut self, at: Opening, key: &str, value: &Resolved, budget: &mut Budget) -> Result<(), String> {
        if is_data(&self.property.origin) && holds_stand_in(&value.text) {
            return Err(format!("refers to a secret through `${{{key}}}`, and only the project's own files may"));
        }
        self.draft.cut(at.in_draft);
        budget.fits(self.draft.text().len() + value.text.len())?;
        budget.spend(value.text.len() + value.data().count() * size_of::<[usize; 2]>())?;
        self.draft.push(value);
        self.draft.holds_secret |= is_secret_key(key);
        Ok(())
    }

    /// The reference that has just closed, for an error.
    pub fn show_reference(&self, opening: Opening) -> String {
        if self.draft.holds_secret || is_secret_key(&self.property.key) {
            return self.show_as_written(opening, "a name");
        }
        format!("`${{{}}}`", shorten(self.inside(opening)))
    }

    /// Without the substituted values, any of which might be a password.
    fn show_as_written(&self, opening: Opening, instead: &str) -> String {
        if is_secret_key(&self.property.key) {
            return instead.to_owned();
        }
        format!("`{}`", shorten(&self.property.value[opening.in_value..self.read]))
    }

    pub fn finish(self) -> Resolved {
        self.draft.finish(is_data(&self.property.origin))
    }
}

pub(super) fn is_name(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.'))
}

fn shorten(text: &str) -> String {
    const SHOWN: usize = 200;
    if text.len() <= SHOWN { text.to_owned() } else { format!("{}...", &text[..text.floor_char_boundary(SHOWN)]) }
}
