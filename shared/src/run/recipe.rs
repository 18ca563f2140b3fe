//! What one attempt was given, in a form that can leave the server and be run elsewhere.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::options::shown;
use super::{Attempt, Run};
use crate::ids::NodeId;
use crate::job::JobSpec;
use crate::properties::{Origin, Properties, Property, Values};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Recipe {
    pub project: String,
    pub version: i32,
    pub attempt: u32,
    /// The logical time.
    #[schema(value_type = String, format = DateTime)]
    pub time: Timestamp,
    /// Keys whose values look like passwords and are not in the project's zip. They are left out, as secrets are.
    pub withheld: Vec<String>,
    /// Its properties, layered and not yet resolved. Its shape is for `weir reproduce` of the same version of Weir.
    #[schema(value_type = Object)]
    pub spec: JobSpec,
}

impl Recipe {
    /// `run` needs the attempts of the job's parents, and of the parents of the flows that hold it.
    pub fn new(mut run: Run, node: NodeId, attempt: u32) -> Self {
        run.attempts[node.index()] = Attempt { number: attempt, ..Attempt::default() };
        let spec = run.job_spec(node);
        let mut withheld = Vec::new();
        let mut without_passwords = |properties: &Properties, is_in_zip: fn(&Origin) -> bool| -> Properties {
            let is_open = |property: &&Property| {
                is_in_zip(&property.origin) || shown(&property.key, &property.value) == &*property.value
            };
            let (open, hidden): (Vec<_>, Vec<_>) = properties.iter().partition(is_open);
            withheld.extend(hidden.iter().map(|property| property.key.to_string()));
            open.into_iter().cloned().collect()
        };
        let properties =
            without_passwords(&spec.properties, |origin| matches!(origin, Origin::File(_) | Origin::BuiltIn));
        let site = without_passwords(&spec.site, |_| false).into();
        withheld.retain(|key| properties.get(key).is_none());
        withheld.sort();
        withheld.dedup();
        let (project, version) = (spec.project.to_string(), run.spec.version.version);
        Self { project, version, attempt, time: spec.time, withheld, spec: JobSpec { properties, site, ..spec } }
    }

    /// As an edit of the job would.
    pub fn set(&mut self, values: &Values) {
        let given = super::options::as_properties(values, Origin::Edit);
        self.spec.properties = self.spec.properties.iter().cloned().chain(given).collect();
        self.withheld.retain(|key| !values.contains_key(key));
    }
}
