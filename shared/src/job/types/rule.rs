//! The rules by which a type turns properties into arguments, and how they are written.

use serde::Deserialize;
use toml::Value;

use crate::properties::{Location, Origin, Property};

/// Takes values from a source and passes them through each step that is given, in the order of these fields.
#[derive(Clone, Debug)]
pub(in crate::job) struct Rule {
    pub(super) source: Source,
    pub(super) steps: Steps,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Steps {
    /// Keeps only the values that are `true`.
    pub flag: bool,
    pub unquote: bool,
    /// Replaces each value with the private property that this names.
    pub lookup: Option<Template>,
    pub split: Option<Split>,
    pub jars: Option<Jars>,
    pub join: Option<String>,
    /// What to tell a job that leaves no value.
    pub required: Option<String>,
    /// The arguments that each value becomes.
    pub arguments: Option<Vec<Template>>,
}

#[derive(Clone, Debug)]
pub(super) enum Source {
    Text(Property),
    /// Job properties, by key or by a prefix and `*`.
    Keys {
        patterns: Vec<String>,
        except: Vec<String>,
    },
    Private(String),
    /// The files of the working directory that match.
    Files(String),
    /// The first of these that gives anything.
    First(Vec<Rule>),
    All(Vec<Rule>),
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Split {
    Words,
    Commas,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Jars {
    /// A `*` in the file name stands for each jar that matches.
    Expand,
    /// The file name may be just the start of one jar's.
    Complete,
}

#[derive(Clone, Debug)]
pub(super) struct Template(pub Vec<Piece>);

#[derive(Clone, Debug)]
pub(super) enum Piece {
    Text(Property),
    Key,
    Value,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    from: Option<Texts>,
    except: Option<Texts>,
    private: Option<String>,
    files: Option<String>,
    first: Option<Vec<Value>>,
    all: Option<Vec<Value>>,
    #[serde(default)]
    flag: bool,
    #[serde(default)]
    unquote: bool,
    lookup: Option<String>,
    split: Option<Split>,
    jars: Option<Jars>,
    join: Option<String>,
    required: Option<String>,
    #[serde(rename = "as")]
    arguments: Option<Texts>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected text or a list of texts")]
enum Texts {
    One(String),
    Many(Vec<String>),
}

impl Texts {
    fn into_vec(self) -> Vec<String> {
        match self {
            Self::One(text) => vec![text],
            Self::Many(texts) => texts,
        }
    }
}

impl Rule {
    /// `key` and `location` say where the rule stands, for errors in its `${}`.
    pub(super) fn parse(written: Value, key: &str, location: &Location) -> Result<Self, String> {
        let text = |text: &str| Property::new(key, text, Origin::File(location.clone()));
        let written: Written = match written {
            Value::String(plain) => return Ok(Self { source: Source::Text(text(&plain)), steps: Steps::default() }),
            Value::Table(table) => table.try_into().map_err(|error: toml::de::Error| error.message().to_owned())?,
            _ => return Err(r#"a rule is text in quotes, or a table such as `{ from = "key" }`"#.to_owned()),
        };
        if written.except.is_some() && written.from.is_none() {
            return Err("`except` works only with `from`".to_owned());
        }
        let nested = |rules: Vec<Value>| -> Result<Vec<Self>, String> {
            rules.into_iter().map(|rule| Self::parse(rule, key, location)).collect()
        };
        let source = match (written.from, written.private, written.files, written.first, written.all) {
            (Some(patterns), None, None, None, None) => Source::Keys {
                patterns: patterns.into_vec(),
                except: written.except.map(Texts::into_vec).unwrap_or_default(),
            },
            (None, Some(key), None, None, None) => Source::Private(key),
            (None, None, Some(pattern), None, None) => Source::Files(pattern),
            (None, None, None, Some(rules), None) => Source::First(nested(rules)?),
            (None, None, None, None, Some(rules)) => Source::All(nested(rules)?),
            _ => return Err("a rule needs exactly one of `from`, `private`, `files`, `first` and `all`".to_owned()),
        };
        let template = |written: String| Template::parse(&written, text);
        let Written { flag, unquote, split, jars, join, required, lookup, arguments, .. } = written;
        let lookup = lookup.map(template);
        let arguments = arguments.map(|texts| texts.into_vec().into_iter().map(template).collect());
        Ok(Self { source, steps: Steps { flag, unquote, lookup, split, jars, join, required, arguments } })
    }
}

impl Template {
    fn parse(written: &str, text: impl Fn(&str) -> Property) -> Self {
        let mut pieces = Vec::new();
        let mut read = 0;
        // After a `$` the braces refer to a property that happens to be called `key` or `value`.
        for (at, _) in written.match_indices('{').filter(|(at, _)| !written[..*at].ends_with('$')) {
            let mut markers = [("{key}", Piece::Key), ("{value}", Piece::Value)].into_iter();
            if let Some((marker, piece)) = markers.find(|(marker, _)| written[at..].starts_with(marker)) {
                pieces.extend([Piece::Text(text(&written[read..at])), piece]);
                read = at + marker.len();
            }
        }
        pieces.push(Piece::Text(text(&written[read..])));
        Self(pieces)
    }
}
