//! Reads the file that declares a job type.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;
use toml::{Spanned, Table, Value};

use super::filter::Filter;
use super::rule::Rule;
use crate::job::listing::push_property;
use crate::keys;
use crate::properties::{Location, Origin, Properties, Property, Values};

/// A type that is ready to use, with all that it inherits.
#[derive(Clone, Debug)]
pub(in crate::job) struct JobType {
    pub name: String,
    pub action: Action,
    pub defaults: Properties,
    pub env: BTreeMap<String, Rule>,
    pub memory: Option<Rule>,
    pub proxy_user: Option<String>,
    pub filter: Option<Filter>,
    pub private: Values,
    pub private_text: String,
}

#[derive(Clone, Debug)]
pub(in crate::job) enum Action {
    Nothing,
    /// The job's own command lines, in this key and its numbered followers.
    Commands(String),
    /// One process, whose arguments these rules give.
    Argv(Vec<Rule>),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    extends: Option<String>,
    commands: Option<String>,
    argv: Option<Vec<Spanned<Value>>>,
    memory: Option<Spanned<Value>>,
    proxy_user: Option<String>,
    filtered: Option<bool>,
    #[serde(default)]
    defaults: Table,
    #[serde(default)]
    env: BTreeMap<String, Spanned<Value>>,
    #[serde(default)]
    private: Table,
}

/// What one file says, or several laid over each other.
#[derive(Clone, Default)]
pub(super) struct Definition {
    pub extends: Option<String>,
    action: Option<Action>,
    memory: Option<Rule>,
    proxy_user: Option<String>,
    filtered: Option<bool>,
    defaults: Properties,
    env: BTreeMap<String, Rule>,
    private: Values,
}

impl Definition {
    pub fn parse(file_name: &str, text: &str) -> Result<Self, String> {
        let file_name: Arc<str> = file_name.into();
        let locate = |offset: usize| {
            let line = 1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count();
            Location { file: file_name.clone(), line: u32::try_from(line).unwrap_or(u32::MAX) }
        };
        let rule = |key: &str, written: Spanned<Value>| {
            let location = locate(written.span().start);
            Rule::parse(written.into_inner(), key, &location).map_err(|cause| format!("{location}: {cause}"))
        };
        // The message without its excerpt of the file, which may show a private value.
        let file: File = toml::from_str(text)
            .map_err(|error| format!("{}: {}", locate(error.span().unwrap_or_default().start), error.message()))?;

        let action = match (file.commands, file.argv) {
            (Some(_), Some(_)) => return Err(format!("{file_name}: give `commands` or `argv`, not both")),
            (Some(key), None) => Some(Action::Commands(key)),
            (None, Some(rules)) if rules.is_empty() => Some(Action::Nothing),
            (None, Some(rules)) => {
                Some(Action::Argv(rules.into_iter().map(|written| rule("argv", written)).collect::<Result<_, _>>()?))
            }
            (None, None) => None,
        };
        let flatten = |table| flatten(table).map_err(|cause| format!("{file_name}: {cause}"));
        let defaults = flatten(file.defaults)?.into_iter().map(|(key, value)| {
            let location = locate(line_start_of(&key, text));
            keys::check_weir_key(&key, &value).map_err(|cause| format!("{location}: {cause}"))?;
            Ok(Property::new(key, value, Origin::File(location)))
        });
        let env = file.env.into_iter().map(|(name, written)| {
            if name.is_empty() || name.contains(['=', '\0']) {
                return Err(format!("{}: `{name}` cannot be the name of a variable", locate(written.span().start)));
            }
            rule(&name, written).map(|rule| (name, rule))
        });
        Ok(Self {
            extends: file.extends,
            action,
            memory: file.memory.map(|written| rule("memory", written)).transpose()?,
            proxy_user: file.proxy_user,
            filtered: file.filtered,
            defaults: defaults.collect::<Result<_, String>>()?,
            env: env.collect::<Result<_, _>>()?,
            private: flatten(file.private)?,
        })
    }

    pub fn check_is_common(&self) -> Result<(), String> {
        let describes_one_type = self.extends.is_some() || self.action.is_some() || self.memory.is_some();
        if describes_one_type || self.proxy_user.is_some() || self.filtered.is_some() {
            return Err(
                "common.toml: it applies to every type, so it holds only `defaults`, `env` and `private`".into()
            );
        }
        Ok(())
    }

    /// Takes from `base` whatever this definition leaves unsaid.
    pub fn over(self, base: &Self) -> Self {
        let base = base.clone();
        Self {
            extends: None,
            action: self.action.or(base.action),
            memory: self.memory.or(base.memory),
            proxy_user: self.proxy_user.or(base.proxy_user),
            filtered: self.filtered.or(base.filtered),
            defaults: base.defaults.iter().chain(self.defaults.iter()).cloned().collect(),
            env: base.env.into_iter().chain(self.env).collect(),
            private: base.private.into_iter().chain(self.private).collect(),
        }
    }

    pub fn into_type(self, name: &str) -> Result<JobType, String> {
        let in_file = |cause: &str| format!("{name}.toml: {cause}");
        let action =
            self.action.ok_or_else(|| in_file("say what the type runs, with `argv`, `commands` or `extends`"))?;
        let filter = match (self.filtered, &action) {
            (Some(true), Action::Commands(_)) => {
                Filter::from_private(&self.private).map_err(|cause| in_file(&cause))?
            }
            (Some(true), _) => return Err(in_file("`filtered` works only with `commands`")),
            _ => None,
        };
        let mut private_text = String::new();
        for (key, value) in &self.private {
            push_property(&mut private_text, key, value);
        }
        let Self { defaults, env, memory, proxy_user, private, .. } = self;
        Ok(JobType { name: name.to_owned(), action, defaults, env, memory, proxy_user, filter, private, private_text })
    }
}

/// Keys and text. TOML reads `a.b = 1` as nested tables, and here it means the key `a.b`.
fn flatten(table: Table) -> Result<Values, String> {
    let mut values = Values::new();
    let mut pending: Vec<_> = table.into_iter().collect();
    while let Some((key, value)) = pending.pop() {
        let text = match value {
            Value::Table(inner) => {
                pending.extend(inner.into_iter().map(|(rest, value)| (format!("{key}.{rest}"), value)));
                continue;
            }
            Value::String(text) => text,
            Value::Integer(number) => number.to_string(),
            Value::Boolean(truth) => truth.to_string(),
            _ => return Err(format!("the value of `{key}` must be text; put it in quotes")),
        };
        values.insert(key, text);
    }
    Ok(values)
}

/// The offset of the line that sets `key`, or 0. Flattened tables keep no positions.
fn line_start_of(key: &str, text: &str) -> usize {
    let sets_key =
        |line: &str| line.split_once('=').is_some_and(|(name, _)| name.trim().replace(['"', '\''], "") == key);
    let before: usize = text.split_inclusive('\n').take_while(|line| !sets_key(line)).map(str::len).sum();
    if before < text.len() { before } else { 0 }
}
