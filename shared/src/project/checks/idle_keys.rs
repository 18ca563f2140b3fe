//! Keys that look as if they steered a job or a run, and do nothing.

use crate::project::flow_settings::DEFAULT_PARAM_PREFIX;
use crate::project::layers::{is_unresolved, location};
use crate::properties::{Properties, Property};
use crate::run::{FAILURE_ACTION, FailureAction, PARAMETER_ONLY};

/// The warning's cause and remedy.
pub(super) fn check(properties: &Properties, property: &Property) -> Option<(String, String)> {
    let (key, file) = (&*property.key, &location(property)?.file);
    if PARAMETER_ONLY.contains(&key) {
        return Some((
            format!("`{key}` counts only as a parameter of the run"),
            format!("write `{DEFAULT_PARAM_PREFIX}{key}` in the flow's `config` or in `param_override.properties`"),
        ));
    }
    if key == FAILURE_ACTION && !is_unresolved(&property.value) && FailureAction::named(&property.value).is_none() {
        let help = "write `finish_currently_running`, `finish_all_possible` or `cancel_all`";
        return Some((format!("`{key}` names no action, so the default applies"), help.into()));
    }
    let meant = match key {
        // An application's own file may use any key.
        _ if file.ends_with(".properties") => return None,
        "dependency" | "dependancies" | "dependecies" | "depends" | "dependsOn" if file.ends_with(".job") => {
            "dependencies".into()
        }
        "retry" | "retrys" => "retries".into(),
        _ => format!("command.{}", key.strip_prefix("command")?.parse::<u8>().ok()?),
    };
    let is_used = properties.iter().any(|other| other.value.contains(&format!("${{{key}}}")));
    (properties.get(&meant).is_none() && !is_used)
        .then(|| (format!("`{key}` is not a key that Weir reads"), format!("did you mean `{meant}`?")))
}
