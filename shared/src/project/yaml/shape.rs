//! Takes typed values out of a YAML file, reporting each one that has the wrong shape.
//!
//! Throughout, an absent field and an empty one are alike, and `owner` says whose field it is, as in "node `load`".

use std::fmt::Display;
use std::sync::Arc;

use super::{Field, Value, Yaml};
use crate::project::definitions::Definition;
use crate::project::diagnostic::{Diagnostic, Quoted, Report};
use crate::properties::{Origin, Property};

pub struct Shapes<'a> {
    pub file: &'a Definition,
    pub report: &'a mut Report,
}

/// Looks up a field before the map's shape has been checked.
pub fn field<'y>(map: &'y Value, key: &str) -> Option<&'y Field> {
    let Value::Map(fields) = map else { return None };
    fields.iter().find(|field| &*field.key == key && !matches!(field.value, Value::Null(_)))
}

impl Shapes<'_> {
    pub fn error(&mut self, line: u32, message: impl Into<String>, help: impl Into<String>) {
        self.report.error(Diagnostic::at(&self.file.line(line), message, help));
    }

    /// The fields of a map that may have only `keys`, in their order. `None` if it is not a map.
    pub fn fields<'y, const N: usize>(
        &mut self,
        line: u32,
        map: &'y Value,
        owner: &dyn Display,
        keys: [&str; N],
    ) -> Option<[Option<&'y Field>; N]> {
        let known = || keys.map(|key| format!("`{key}`")).join(", ");
        let Value::Map(fields) = map else {
            let help = format!("write it as `key: value` lines, with a space after each colon; keys: {}", known());
            self.error(line, format!("{owner} must be a map, but is {}", map.describe()), help);
            return None;
        };
        for unknown in fields.iter().filter(|field| !keys.contains(&&*field.key)) {
            let remedy = if keys.contains(&"config") { "move it under `config`" } else { "remove it" };
            let help = self.report.suggest(&unknown.key, keys, &format!("{remedy}; the keys here are {}", known()));
            self.error(unknown.line, format!("{owner} has the unknown key {}", Quoted(&unknown.key)), help);
        }
        Some(keys.map(|key| field(map, key)))
    }

    /// Trimmed text that is not empty.
    pub fn text(&mut self, field: Option<&Field>, owner: &dyn Display) -> Option<Arc<str>> {
        let text = self.scalar(field?, owner)?;
        let trimmed = text.trim();
        (!trimmed.is_empty()).then(|| if trimmed.len() == text.len() { text.clone() } else { trimmed.into() })
    }

    /// Like `text`, and its absence from the map at `line` is an error whose remedy shows `example`.
    pub fn required(
        &mut self,
        field: Option<&Field>,
        line: u32,
        owner: &dyn Display,
        example: &str,
    ) -> Option<Arc<str>> {
        let text = self.text(field, owner);
        if text.is_none() && field.is_none_or(|field| field.value.text().is_some()) {
            let key = example.split(':').next().unwrap_or_default();
            self.error(line, format!("{owner} has no `{key}`"), format!("add one, as in `{example}`"));
        }
        text
    }

    pub fn list<'y>(&mut self, field: Option<&'y Field>, owner: &dyn Display) -> &'y [Yaml] {
        match field {
            None => &[],
            Some(Field { value: Value::List(items), .. }) => items,
            Some(other) => {
                self.wrong(other, owner, "a list", "put each item on a line of its own, after `- `");
                &[]
            }
        }
    }

    /// A flat map, each value exactly as written.
    pub fn properties(&mut self, field: Option<&Field>, owner: &dyn Display) -> Vec<Property> {
        let Some(field) = field else { return Vec::new() };
        let Value::Map(fields) = &field.value else {
            self.wrong(field, owner, "a map", "write it as indented `key: value` lines, with a space after each colon");
            return Vec::new();
        };
        let property = |field: &Field| {
            let value = self.scalar(field, owner)?;
            Some(Property::new(field.key.clone(), value, Origin::File(self.file.line(field.line))))
        };
        fields.iter().filter_map(property).collect()
    }

    fn scalar(&mut self, field: &Field, owner: &dyn Display) -> Option<Arc<str>> {
        let text = field.value.text();
        if text.is_none() {
            self.wrong(field, owner, "text", "write it as one value, in quotes if it starts with `[` or `{`");
        }
        text
    }

    fn wrong(&mut self, field: &Field, owner: &dyn Display, shape: &str, help: &str) {
        let message = format!("{} of {owner} must be {shape}, but is {}", Quoted(&field.key), field.value.describe());
        self.error(field.line, message, help);
    }
}
