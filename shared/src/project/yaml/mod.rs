//! YAML as a tree whose scalars keep their source text and whose values know their lines.
//!
//! An alias shares its anchor's value, and is charged to the budget as though it were written out.

mod events;
mod shape;
mod spacing;

use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use saphyr_parser::{Event, ScalarStyle, ScanError};

pub(super) use self::shape::{Shapes, field};
use super::budget::Budget;
use super::definitions::{Definition, Text};
use super::diagnostic::{Diagnostic, Quoted, Report};

const MAX_DEPTH: usize = 200;
const NO_ANCHOR: usize = 0;

#[derive(Clone, Debug)]
pub(super) struct Yaml {
    pub line: u32,
    pub value: Value,
}

#[derive(Clone, Debug)]
pub(super) enum Value {
    /// Nothing, `~` or `null`, with its spelling.
    Null(&'static str),
    /// An unquoted `<<`.
    Merge,
    Text(Arc<str>),
    List(Rc<[Yaml]>),
    /// With merges applied and without repeated keys.
    Map(Rc<[Field]>),
}

#[derive(Clone, Debug)]
pub(super) struct Field {
    pub key: Arc<str>,
    /// The key's line.
    pub line: u32,
    pub value: Value,
}

impl Value {
    /// A scalar's text. Null is empty.
    pub fn text(&self) -> Option<Arc<str>> {
        match self {
            Self::Null(_) => Some(Arc::default()),
            Self::Merge => Some("<<".into()),
            Self::Text(text) => Some(text.clone()),
            Self::List(_) | Self::Map(_) => None,
        }
    }

    /// What it is, for a message.
    pub fn describe(&self) -> String {
        match self {
            Self::Null(_) => "empty".to_owned(),
            Self::Merge => "`<<`".to_owned(),
            Self::Text(text) => format!("the text {}", Quoted(text)),
            Self::List(_) => "a list".to_owned(),
            Self::Map(_) => "a map".to_owned(),
        }
    }
}

/// What a value would amount to with its aliases written out.
#[derive(Clone, Copy, Default)]
struct Weight {
    values: usize,
    bytes: usize,
    depth: usize,
}

/// A list or map whose end has not come. A map's keys and values alternate.
struct Open {
    line: u32,
    anchor: usize,
    items: Vec<Yaml>,
    weight: Weight,
}

/// The file's one document. A file without any gives null.
pub(super) fn parse(file: &Definition, budget: &Budget, report: &mut Report) -> Result<Yaml, Diagnostic> {
    let text = file.text();
    // The parser would take it for the end of the file, and drop the rest in silence.
    if let Some((line, _)) = (1..).zip(text.content.lines()).find(|(_, line)| line.contains('\0')) {
        let message = "the file holds a NUL character, so it is not text";
        return Err(Diagnostic::at(&file.line(line), message, "save it as UTF-8"));
    }
    let mut build = |source: &str| {
        let (open, anchors) = (Vec::new(), HashMap::new());
        let mut tree = Tree { file, text: &text, budget, report, open, anchors, document: None };
        let built = events::for_each(source, |event, line| tree.take(event, line))?;
        Ok(built.map(|()| tree.document.unwrap_or(Yaml { line: 1, value: Value::Null("") })))
    };
    build(&text.content).unwrap_or_else(|error: ScanError| {
        let repaired = spacing::repair(&text.content, budget).and_then(|source| build(&source).ok());
        repaired.unwrap_or_else(|| Err(syntax_error(file, &text.content, &error)))
    })
}

struct Tree<'a> {
    file: &'a Definition,
    text: &'a Text<'a>,
    budget: &'a Budget,
    report: &'a mut Report,
    open: Vec<Open>,
    anchors: HashMap<usize, (Yaml, Weight)>,
    document: Option<Yaml>,
}

impl Tree<'_> {
    fn fault(&self, line: u32, message: &str, help: &str) -> Diagnostic {
        Diagnostic::at(&self.file.line(line), message, help)
    }

    fn take(&mut self, event: Event<'_>, line: u32) -> Result<(), Diagnostic> {
        match event {
            Event::Scalar(scalar, style, anchor, tag) => {
                if self.text.is_undecodable(&scalar) {
                    let fault = self.fault(line, "a value has bytes that are not UTF-8", "save the file as UTF-8");
                    self.report.error(fault);
                }
                self.budget.hold(1, scalar.len());
                let is_plain = style == ScalarStyle::Plain && tag.is_none_or(|tag| tag.suffix != "str");
                let weight = Weight { values: 1, bytes: scalar.len(), depth: 0 };
                self.add(Yaml { line, value: scalar_value(&scalar, is_plain) }, weight, anchor)
            }
            Event::Alias(anchor) => {
                let circular = || self.fault(line, "an alias is used inside its own anchor", "move it outside");
                let (yaml, weight) = self.anchors.get(&anchor).cloned().ok_or_else(circular)?;
                self.budget.hold(weight.values, weight.bytes);
                self.add(Yaml { line, ..yaml }, weight, NO_ANCHOR)
            }
            Event::SequenceStart(anchor, _) | Event::MappingStart(anchor, _) => {
                self.budget.hold(1, 0);
                let weight = Weight { values: 1, bytes: 0, depth: 1 };
                self.open.push(Open { line, anchor, items: Vec::new(), weight });
                Ok(())
            }
            Event::SequenceEnd | Event::MappingEnd => {
                let Some(Open { line, anchor, items, weight }) = self.open.pop() else { return Ok(()) };
                let value =
                    if event == Event::MappingEnd { map(self.file, &items)? } else { Value::List(items.into()) };
                self.add(Yaml { line, value }, weight, anchor)
            }
            _ => Ok(()),
        }
    }

    /// Puts a finished value in its place.
    fn add(&mut self, yaml: Yaml, weight: Weight, anchor: usize) -> Result<(), Diagnostic> {
        let line = yaml.line;
        self.budget.check(&self.file.path)?;
        if self.open.len() + weight.depth > MAX_DEPTH {
            let message = format!("lists and maps are nested more than {MAX_DEPTH} deep");
            return Err(self.fault(line, &message, "flatten them"));
        }
        if anchor != NO_ANCHOR {
            self.budget.hold(2, 0);
            self.anchors.insert(anchor, (yaml.clone(), weight));
        }
        if let Some(parent) = self.open.last_mut() {
            parent.items.push(yaml);
            parent.weight.values += weight.values;
            parent.weight.bytes += weight.bytes;
            parent.weight.depth = parent.weight.depth.max(weight.depth + 1);
        } else if !matches!(yaml.value, Value::Null(_)) && self.document.replace(yaml).is_some() {
            let help = "remove the `---` above it, or give each flow a file of its own";
            return Err(self.fault(line, "a second YAML document starts here", help));
        }
        Ok(())
    }
}

fn scalar_value(text: &str, is_plain: bool) -> Value {
    match ["", "~", "null", "Null", "NULL"].into_iter().find(|null| *null == text) {
        Some(spelling) if is_plain => Value::Null(spelling),
        _ if is_plain && text == "<<" => Value::Merge,
        _ => Value::Text(text.into()),
    }
}

/// The last of a repeated key wins. A map's own keys beat merged ones, and an earlier merge beats a later.
fn map(file: &Definition, keys_and_values: &[Yaml]) -> Result<Value, Diagnostic> {
    let mut fields = Vec::with_capacity(keys_and_values.len() / 2);
    let mut merged = Vec::new();
    for [key, value] in keys_and_values.as_chunks().0 {
        let name = match &key.value {
            Value::Text(text) => text.clone(),
            Value::Null(spelling) => (*spelling).into(),
            Value::Merge => {
                let sources =
                    if let Value::List(sources) = &value.value { sources } else { std::slice::from_ref(value) };
                for source in sources {
                    let Value::Map(fields) = &source.value else {
                        let message = format!("`<<` merges maps, but this is {}", source.value.describe());
                        return Err(Diagnostic::at(&file.line(key.line), message, "name a map, as in `<<: *defaults`"));
                    };
                    merged.extend(fields.iter().cloned());
                }
                continue;
            }
            other => {
                let message = format!("a key must be text, but this is {}", other.describe());
                let help = "put quotes around text that starts with `{` or `[`";
                return Err(Diagnostic::at(&file.line(key.line), message, help));
            }
        };
        fields.push(Field { key: name, line: key.line, value: value.value.clone() });
    }
    fields.reverse();
    fields.append(&mut merged);
    let mut seen = HashSet::with_capacity(fields.len());
    fields.retain(|field| seen.insert(field.key.clone()));
    Ok(Value::Map(fields.into()))
}

fn syntax_error(file: &Definition, text: &str, error: &ScanError) -> Diagnostic {
    let line = error.marker().line() as u32;
    // The parser may blame the value before the tab.
    let mut from_there =
        (1..).zip(text.lines()).filter(|_| error.info().contains("tab")).skip(line.max(1) as usize - 1);
    if let Some((line, _)) = from_there.find(|(_, source)| source.trim_start_matches(' ').starts_with('\t')) {
        let message = "this line is indented with a tab, which YAML does not allow";
        return Diagnostic::at(&file.line(line), message, "indent with spaces");
    }
    let help = "check the indentation, and put quotes around a value that holds `: ` or starts with a symbol";
    Diagnostic::at(&file.line(line), format!("this is not valid YAML: {}", error.info()), help)
}
