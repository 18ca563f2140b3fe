//! Applies a type's rules to one job.

use std::path::Path;

use super::definition::JobType;
use super::rule::{Jars, Piece, Rule, Source, Split, Steps, Template};
use crate::job::argv::split_command;
use crate::job::resolver::Resolver;
use crate::keys;

/// All that a rule can read.
pub(in crate::job) struct Scope<'s, 'a> {
    pub resolver: &'s mut Resolver<'a>,
    pub job_type: &'a JobType,
    pub working_dir: &'s Path,
    pub list_dir: &'s dyn Fn(&Path) -> Vec<String>,
}

/// A value on its way through a rule.
struct Entry<'a> {
    /// The key that it came from, less the prefix before a `*`.
    key: &'a str,
    value: String,
}

impl<'a> Scope<'_, 'a> {
    /// A program and its arguments.
    pub fn command(&mut self, rules: &'a [Rule]) -> Result<Vec<String>, String> {
        let arguments = self.checked(rules)?;
        if arguments.first().is_none_or(String::is_empty) {
            return Err(format!(
                "the type `{}` gives this job no program to run; check its `argv`",
                self.job_type.name
            ));
        }
        Ok(arguments)
    }

    /// All that a rule gives, with spaces between, or `None` if it gives nothing.
    pub fn text(&mut self, rule: &'a Rule) -> Result<Option<String>, String> {
        let values = self.checked(std::slice::from_ref(rule))?;
        Ok((!values.is_empty()).then(|| values.join(" ")))
    }

    fn checked(&mut self, rules: &'a [Rule]) -> Result<Vec<String>, String> {
        let entries = self.apply_all(rules)?;
        if let Some(Entry { key, .. }) = entries.iter().find(|entry| entry.value.contains('\0')) {
            let subject = if key.is_empty() { "a value".to_owned() } else { format!("`{key}`") };
            return Err(format!("{subject} holds a NUL character, which no command can be given; remove it"));
        }
        Ok(entries.into_iter().map(|entry| entry.value).collect())
    }

    fn apply_all(&mut self, rules: &'a [Rule]) -> Result<Vec<Entry<'a>>, String> {
        let mut entries = Vec::new();
        for rule in rules {
            entries.append(&mut self.apply(rule)?);
        }
        Ok(entries)
    }

    fn apply(&mut self, Rule { source, steps }: &'a Rule) -> Result<Vec<Entry<'a>>, String> {
        let mut entries = Vec::new();
        for entry in self.read(source)? {
            let key = entry.key;
            entries.extend(self.refine(entry, steps)?.into_iter().map(|value| Entry { key, value }));
        }
        if let (Some(separator), Some(&Entry { key, .. })) = (&steps.join, entries.first()) {
            let values: Vec<_> = entries.into_iter().map(|entry| entry.value).collect();
            entries = vec![Entry { key, value: values.join(separator) }];
        }
        if let (Some(needed), []) = (&steps.required, &entries[..]) {
            return Err(format!("a job of type `{}` needs {needed}", self.job_type.name));
        }
        let Some(templates) = &steps.arguments else { return Ok(entries) };
        let pairs = entries.iter().flat_map(|entry| templates.iter().map(move |template| (entry, template)));
        pairs.map(|(entry, template)| Ok(Entry { key: entry.key, value: self.fill(template, entry)? })).collect()
    }

    fn read(&mut self, source: &'a Source) -> Result<Vec<Entry<'a>>, String> {
        let keyless = |value| Entry { key: "", value };
        match source {
            Source::Text(text) => Ok(vec![keyless(self.resolver.fill(text)?.as_ref().to_owned())]),
            Source::Keys { patterns, except } => self.read_keys(patterns, except),
            Source::Private(key) => Ok(self
                .job_type
                .private
                .get(key)
                .map(|value| Entry { key, value: value.clone() })
                .into_iter()
                .collect()),
            Source::Files(pattern) => Ok(self.matching_files(pattern).into_iter().map(keyless).collect()),
            Source::All(rules) => self.apply_all(rules),
            Source::First(rules) => {
                let mut results = rules.iter().map(|rule| self.apply(rule));
                results.find(|result| !result.as_ref().is_ok_and(Vec::is_empty)).unwrap_or(Ok(Vec::new()))
            }
        }
    }

    /// A key that is named outright counts as unset when it is blank. One that a `*` finds may be blank on purpose.
    fn read_keys(&mut self, patterns: &'a [String], except: &[String]) -> Result<Vec<Entry<'a>>, String> {
        let mut entries = Vec::new();
        for pattern in patterns {
            let Some(prefix) = pattern.strip_suffix('*') else {
                let value = self.resolver.get(pattern)?.filter(|value| !value.trim().is_empty());
                entries.extend(value.map(|value| Entry { key: pattern, value: value.trim().to_owned() }));
                continue;
            };
            for (key, property) in self.resolver.properties().with_prefix(prefix) {
                if !except.iter().any(|pattern| matches_wildcards(pattern, &property.key)) {
                    let value = self.resolver.get(&property.key)?.unwrap_or_default();
                    entries.push(Entry { key, value: value.as_ref().to_owned() });
                }
            }
        }
        Ok(entries)
    }

    /// The steps that act on one value at a time.
    fn refine(&mut self, mut entry: Entry<'a>, steps: &'a Steps) -> Result<Vec<String>, String> {
        if steps.flag && !keys::boolean(&entry.value) {
            return Ok(Vec::new());
        }
        if steps.unquote {
            entry.value = unquoted(entry.value.trim()).to_owned();
        }
        if let Some(template) = &steps.lookup {
            let name = &self.job_type.name;
            entry.value = self.job_type.private.get(&self.fill(template, &entry)?).cloned().ok_or_else(|| {
                format!("the site has no setting for this `{}`; remove it, or add one to `{name}.toml`", entry.key)
            })?;
        }
        let values = match steps.split {
            None => vec![entry.value],
            Some(Split::Words) => split_command(&entry.value),
            Some(Split::Commas) => {
                entry.value.split(',').map(str::trim).filter(|item| !item.is_empty()).map(str::to_owned).collect()
            }
        };
        match steps.jars {
            None => Ok(values),
            Some(Jars::Expand) => Ok(values.into_iter().flat_map(|path| self.expand_jars(path)).collect()),
            Some(Jars::Complete) => values.into_iter().map(|path| self.complete_jar(entry.key, path)).collect(),
        }
    }

    fn fill(&mut self, template: &'a Template, entry: &Entry) -> Result<String, String> {
        let mut filled = String::new();
        for piece in &template.0 {
            match piece {
                Piece::Text(text) => filled.push_str(&self.resolver.fill(text)?),
                Piece::Key => filled.push_str(entry.key),
                Piece::Value => filled.push_str(&entry.value),
            }
        }
        Ok(filled)
    }

    /// A URL is left for the tool to expand.
    fn expand_jars(&self, path: String) -> Vec<String> {
        if !path.contains('*') || path.contains(":/") {
            return vec![path];
        }
        self.matching_files(&path).into_iter().filter(|file| file.ends_with(".jar")).collect()
    }

    /// A path that starts no jar's name is left for the tool to judge: it may be a URL or a script.
    fn complete_jar(&self, key: &str, path: String) -> Result<String, String> {
        let mut jars = self.matching_files(&format!("{}*.jar", path.strip_suffix(".jar").unwrap_or(&path)));
        match jars.len() {
            1 => Ok(jars.remove(0)),
            count if count == 0 || jars.contains(&path) => Ok(path),
            count => Err(format!("`{key}` is the start of the names of {count} jars; give more of the name")),
        }
    }

    /// The files whose names match the last part of `pattern`, in order, each with the folder that the pattern gives.
    fn matching_files(&self, pattern: &str) -> Vec<String> {
        let (folder, wanted) = pattern.split_at(pattern.rfind('/').map_or(0, |slash| slash + 1));
        let mut names = (self.list_dir)(&self.working_dir.join(folder));
        // As in a shell, and it keeps out the `._x.jar` that macOS adds to a zip.
        names.retain(|name| !name.starts_with('.') && matches_wildcards(wanted, name));
        names.sort();
        names.into_iter().map(|name| format!("{folder}{name}")).collect()
    }
}

/// Removes one pair of quotes that encloses the whole value.
fn unquoted(value: &str) -> &str {
    let inside = |quote| value.strip_prefix(quote)?.strip_suffix(quote).filter(|inside| !inside.contains(quote));
    inside('"').or_else(|| inside('\'')).unwrap_or(value)
}

/// Each `*` in the pattern stands for any text.
fn matches_wildcards(pattern: &str, name: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = name.strip_prefix(start).and_then(|name| name.strip_suffix(end));
    between.and_then(|name| middle.split('*').try_fold(name, |left, part| Some(left.split_once(part)?.1))).is_some()
}
