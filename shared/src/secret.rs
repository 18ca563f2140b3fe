//! A project's secrets: what they may be, how properties name them, and how the API shows them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::job::{SHORTEST_MASKED, maskable_lines};
use crate::keys;
use crate::project::{Flow, Project};
use crate::properties::{Location, Origin, Properties, Property};
use crate::run::{FAILURE_ACTION, PRIORITY_PARAM, WORKER_PARAM};

pub const KEY_PREFIX: &str = "weir.secret.";
pub const REFERENCE_START: &str = "${weir.secret.";
/// `weir run` takes a secret from the variable with this before its name.
pub const VARIABLE_PREFIX: &str = "WEIR_SECRET_";
/// Linux starts no program with an argument or a variable of twice this.
pub const LONGEST_VALUE: usize = 64 << 10;
/// With all of them at their longest, an assignment still fits in one message.
pub const MOST_IN_A_PROJECT: usize = 200;
const LONGEST_NAME: usize = 100;

/// Continues a sentence whose subject is a property, as does [`not_set`].
pub const NOT_A_NAME: &str = "has a `${weir.secret.NAME}` whose name is not plain letters, digits and `_`";

pub fn not_set(name: &str) -> String {
    format!(
        "needs the secret `{name}`, which is not set; use `weir secret set`, or {VARIABLE_PREFIX}{name} for `weir run`"
    )
}

/// All that can be read of a secret.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct SecretView {
    pub name: String,
    pub set_by: String,
    #[schema(value_type = String, format = DateTime)]
    pub set_at: Timestamp,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewSecret {
    /// Text of up to 64 KiB, with a line of at least 4 bytes.
    #[schema(format = Password)]
    pub value: String,
}

/// Values by name. Debugging output shows only the names.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SecretValues(pub BTreeMap<String, String>);

impl SecretValues {
    pub fn only(&self, names: &BTreeSet<String>) -> Self {
        Self(names.iter().filter_map(|name| Some((name.clone(), self.0.get(name)?.clone()))).collect())
    }
}

impl fmt::Debug for SecretValues {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

/// The error does not quote the name, which may be a value that was put in the wrong place.
pub fn check_name(name: &str) -> Result<(), String> {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if is_plain && (1..=LONGEST_NAME).contains(&name.len()) {
        return Ok(());
    }
    Err(format!("a secret's name is 1 to {LONGEST_NAME} letters, digits and `_`"))
}

pub fn check_value(value: &str) -> Result<(), String> {
    match () {
        () if value.len() > LONGEST_VALUE => Err(format!("a secret may be at most {LONGEST_VALUE} bytes")),
        () if value.contains('\0') => {
            Err("a secret cannot hold a NUL character; encode binary data, as with `base64`".into())
        }
        () if maskable_lines(value).next().is_none() => {
            Err(format!("a secret needs a line of at least {SHORTEST_MASKED} bytes, or logs could not mask it"))
        }
        () => Ok(()),
    }
}

/// Where a project's file, or an edit of it, names a secret.
pub struct Mention<'a> {
    pub property: &'a Property,
    /// `None` in an edit.
    pub location: Option<&'a Location>,
    /// `None` if what stands there is no name, or is computed.
    pub name: Option<&'a str>,
}

pub fn mentions(properties: &Properties) -> impl Iterator<Item = Mention<'_>> {
    let in_files = properties.iter().filter_map(|property| match &property.origin {
        _ if !property.value.contains('$') => None,
        Origin::File(location) => Some((property, Some(location))),
        Origin::Edit => Some((property, None)),
        _ => None,
    });
    in_files.flat_map(|(property, location)| {
        property.value.split(REFERENCE_START).skip(1).map(move |rest| {
            let name = rest.split_once('}').map(|(name, _)| name).filter(|name| check_name(name).is_ok());
            Mention { property, location, name }
        })
    })
}

/// The secrets that a job with these properties is given.
pub fn names(properties: &Properties) -> BTreeSet<String> {
    mentions(properties).filter_map(|mention| mention.name.map(Into::into)).collect()
}

pub fn mentions_in_project(project: &Project) -> impl Iterator<Item = Mention<'_>> {
    let shared = project.scopes.iter().map(|scope| &scope.properties);
    let own = project.nodes.iter().map(|node| &node.properties);
    shared.chain(project.flows.iter().map(|flow| &flow.config)).chain(own).flat_map(mentions)
}

/// Whether someone who may not know a project's secrets may set this parameter: the flow offers it, or it has no say
/// in what a job does.
pub fn is_open(flow: &Flow, key: &str) -> bool {
    let of_jobs = [keys::RETRIES, keys::RETRY_BACKOFF, keys::BACKOFF_GROWTH, keys::TIMEOUT];
    let of_runs = [FAILURE_ACTION, PRIORITY_PARAM, WORKER_PARAM];
    of_jobs.contains(&key) || of_runs.contains(&key) || flow.default_params.contains_key(key)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::job::testing::{assert_mentions, from_lines};

    #[test]
    fn only_plain_names_in_a_projects_files_count() {
        let files = from_lines("a=${weir.secret.A}${weir.secret.b_2}\nb=${weir.secret.${env}} ${weir.secret.x-y}");
        let given = [Origin::Parameter, Origin::Output].into_iter().zip(["p", "o"]);
        let given = given.map(|(origin, key)| Property::new(key, "${weir.secret.C}", origin));
        assert_eq!(Vec::from_iter(names(&files.iter().cloned().chain(given).collect())), ["A", "b_2"]);
    }

    #[test]
    fn a_value_that_could_not_be_masked_or_passed_on_is_refused() {
        let long = "x".repeat(LONGEST_VALUE + 1);
        for (value, cause) in [("", "at least 4"), (" ab \ncd", "at least 4"), ("abcd\0", "NUL"), (&long, "at most")] {
            assert_mentions(&check_value(value).unwrap_err(), cause);
        }
        assert_eq!((check_value("{\nabcd\n}"), check_value(&long[1..])), (Ok(()), Ok(())));
    }
}
