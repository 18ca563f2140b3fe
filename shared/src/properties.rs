//! Sets of properties, each remembering where it came from.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// Plain keys and values: a run's parameters or a job's outputs.
pub type Values = BTreeMap<String, String>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Location {
    pub file: Arc<str>,
    /// From 1.
    pub line: u32,
}

impl std::fmt::Display for Location {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Origin {
    File(Location),
    /// A `.properties` value with bytes that are not UTF-8. A job that uses it fails.
    Undecodable(Location),
    /// Given when the run was started, for the whole flow or for one job.
    Parameter,
    /// Set on a job of a live run, in place of what its file says.
    Edit,
    /// Written by a parent job.
    Output,
    BuiltIn,
}

impl std::fmt::Display for Origin {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::File(location) | Self::Undecodable(location) => return location.fmt(f),
            Self::Parameter => "parameter",
            Self::Edit => "edited",
            Self::Output => "parent's output",
            Self::BuiltIn => "built in",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Property {
    pub key: Arc<str>,
    /// As written: `${}` and `$()` are resolved only just before an attempt.
    pub value: Arc<str>,
    pub origin: Origin,
}

impl Property {
    pub fn new(key: impl Into<Arc<str>>, value: impl Into<Arc<str>>, origin: Origin) -> Self {
        Self { key: key.into(), value: value.into(), origin }
    }
}

/// Properties with distinct keys, in key order. When collected, the last of a repeated key wins,
/// so chaining layers from lowest to highest merges them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Properties(Vec<Property>);

impl Properties {
    pub fn get(&self, key: &str) -> Option<&Property> {
        self.0.binary_search_by(|property| (*property.key).cmp(key)).ok().map(|at| &self.0[at])
    }

    pub fn value(&self, key: &str) -> Option<&str> {
        self.get(key).map(|property| &*property.value)
    }

    pub fn iter(&self) -> std::slice::Iter<'_, Property> {
        self.0.iter()
    }

    /// The properties whose keys start with `prefix`, each with the rest of its key.
    pub fn with_prefix<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = (&'a str, &'a Property)> {
        let first = self.0.partition_point(|property| *property.key < *prefix);
        self.0[first..].iter().map_while(move |property| Some((property.key.strip_prefix(prefix)?, property)))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl FromIterator<Property> for Properties {
    fn from_iter<I: IntoIterator<Item = Property>>(properties: I) -> Self {
        let mut all: Vec<Property> = properties.into_iter().collect();
        all.sort_by(|a, b| a.key.cmp(&b.key));
        all.dedup_by(|later, kept| {
            let repeated = later.key == kept.key;
            if repeated {
                std::mem::swap(later, kept);
            }
            repeated
        });
        all.shrink_to_fit();
        Self(all)
    }
}
