//! What a flow takes from properties once, at load: its email lists and default parameters.

use std::collections::HashSet;

use super::budget::Budget;
use super::layers::{Layers, comma_list, is_unresolved};
use super::model::Emails;
use crate::properties::{Origin, Properties, Values};

pub(super) const DEFAULT_PARAM_PREFIX: &str = "param.override.";

pub(super) fn emails(layers: Layers<'_>) -> Emails {
    let addresses = |keys: &[&str]| {
        let mut seen = HashSet::new();
        let listed = keys.iter().filter_map(|key| layers.get(key)).flat_map(|list| comma_list(&list.value));
        listed
            // The name in a `${}` is case-sensitive.
            .map(|address| if is_unresolved(address) { address.to_owned() } else { address.to_lowercase() })
            .filter(|address| seen.insert(address.clone()))
            .inspect(|address| layers.budget.hold(1, address.len()))
            .collect()
    };
    Emails {
        success: addresses(&["success.emails", "notify.emails"]),
        failure: addresses(&["failure.emails", "notify.emails"]),
        edits: addresses(&["override.emails"]),
    }
}

/// A value that did not decode is left out, so that a job which needs it fails instead of using garbled text.
pub(super) fn default_params(properties: &Properties, budget: &Budget) -> Values {
    properties
        .with_prefix(DEFAULT_PARAM_PREFIX)
        .inspect(|(key, property)| budget.hold(2, key.len() + property.value.len()))
        .filter(|(key, property)| !key.is_empty() && !matches!(property.origin, Origin::Undecodable(_)))
        .map(|(key, property)| (key.to_owned(), property.value.to_string()))
        .collect()
}
