//! A job's properties as its project defines them: shown with their sources, and edited.

use super::inputs::is_structural;
use super::options::{MASK, as_properties, check_values, shown};
use super::{Plan, Site};
use crate::ids::NodeId;
use crate::keys;
use crate::project::{FlowJob, JobDefinition, JobOverride, OverrideBase, Project, PropertyView};
use crate::properties::{Origin, Properties, Property, Values};

impl FlowJob {
    pub fn new(plan: &Plan, node: NodeId) -> Self {
        let depends_on = plan.parents(node).iter().map(|&parent| plan.id(parent)).collect();
        Self { id: plan.id(node), job_type: plan.definition(node).job_type.to_string(), depends_on }
    }
}

impl JobDefinition {
    /// `uploaded` is what the job's own properties were before any edit.
    pub fn new(plan: &Plan, node: NodeId, version: i32, uploaded: &Properties, site: &Site) -> Self {
        let own = &plan.definition(node).properties;
        let mut containers: Vec<NodeId> = plan.containers(node).collect();
        containers.reverse();
        let handed_down = containers.into_iter().flat_map(|flow| plan.definition(flow).properties.iter());
        let shared = plan.project().shared_properties(plan.definition(node));
        let all: Properties =
            (site.properties.iter().map(|property| Property { origin: Origin::BuiltIn, ..property.clone() }))
                .chain(shared.into_iter().chain([&plan.flow().config]).flat_map(Properties::iter).cloned())
                .chain(as_properties(&plan.flow().default_params, Origin::Parameter))
                .chain(handed_down.filter(|property| !is_structural(&property.key)).chain(own.iter()).cloned())
                .collect();
        let view = |property: &Property| PropertyView {
            key: property.key.to_string(),
            value: shown(&property.key, &property.value).into(),
            source: match &property.origin {
                Origin::Parameter => "default parameter".into(),
                Origin::BuiltIn => "site".into(),
                other => other.to_string(),
            },
            is_own: own.get(&property.key).is_some(),
        };
        let as_shown = |property: &Property| (property.key.to_string(), shown(&property.key, &property.value).into());
        Self {
            job: FlowJob::new(plan, node),
            version,
            dependents: plan.children(node).iter().map(|&child| plan.id(child)).collect(),
            properties: all.iter().map(view).collect(),
            uploaded: (uploaded != own).then(|| uploaded.iter().map(as_shown).collect()),
        }
    }
}

impl JobOverride {
    /// The job's new properties. One that is as it was uploaded keeps its file and line.
    pub fn apply(&self, live: &Properties, uploaded: &Properties) -> Result<Properties, String> {
        let values = |properties: &Properties| -> Values {
            properties.iter().map(|property| (property.key.to_string(), property.value.to_string())).collect()
        };
        let mut wanted = match self.base {
            OverrideBase::Live => values(live),
            OverrideBase::Uploaded => values(uploaded),
            OverrideBase::Nothing => values(uploaded).into_iter().filter(|(key, _)| is_structural(key)).collect(),
        };
        check_values(&self.set)?;
        for (key, value) in self
            .set
            .iter()
            .filter(|(key, value)| [keys::RETRIES, keys::RETRY_BACKOFF].contains(&key.as_str()) && !value.contains('$'))
        {
            keys::integer(value).map_err(|cause| format!("`{key}` {cause}"))?;
        }
        if let Some(key) = self.unset.iter().find(|key| wanted.remove(*key).is_none()) {
            return Err(format!("the job does not set `{key}` itself, so it cannot be unset"));
        }
        for (key, value) in &self.set {
            let hidden = live.value(key).filter(|stored| value == MASK && shown(key, stored) == MASK);
            wanted.insert(key.clone(), hidden.unwrap_or(value).into());
        }
        let is_moved = |key: &&str| is_structural(key) && wanted.get(*key).map(String::as_str) != uploaded.value(key);
        if let Some(key) = self.set.keys().chain(&self.unset).map(String::as_str).find(is_moved) {
            return Err(format!("`{key}` shapes the flow, so only an upload can change it"));
        }
        let edited = as_properties(&wanted, Origin::Edit);
        Ok(edited
            .map(|new| uploaded.get(&new.key).filter(|old| old.value == new.value).cloned().unwrap_or(new))
            .collect())
    }
}

/// For the audit log, with passwords masked.
pub fn describe_difference(before: &Properties, after: &Properties) -> String {
    let set = after.iter().filter(|new| before.value(&new.key) != Some(&new.value));
    let set = set.map(|new| format!("set {}={}", new.key, shown(&new.key, &new.value)));
    let unset = before.iter().filter(|old| after.get(&old.key).is_none()).map(|old| format!("unset {}", old.key));
    set.chain(unset).collect::<Vec<_>>().join("; ")
}

impl Plan {
    /// The project with other properties for this node, in every flow that uses it.
    pub fn project_with(&self, node: NodeId, properties: Properties) -> Project {
        let mut project = self.project().clone();
        project.nodes[self.position(node)].properties = properties;
        project
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::properties::Location;

    fn uploaded() -> Properties {
        let origin = Origin::File(Location { file: "a.job".into(), line: 1 });
        [("type", "command"), ("command", "old"), ("db.password", "hidden"), ("retries", "1")]
            .map(|(key, value)| Property::new(key, value, origin.clone()))
            .into_iter()
            .collect()
    }

    fn edit(base: OverrideBase, set: &[(&str, &str)], unset: &[&str]) -> JobOverride {
        let set = set.iter().map(|&(key, value)| (key.into(), value.into())).collect();
        JobOverride { base, set, unset: unset.iter().map(|&key| key.into()).collect() }
    }

    #[test]
    fn a_whole_set_replaces_all_but_the_structure_and_masked_values() {
        let whole = edit(OverrideBase::Nothing, &[("command", "new"), ("db.password", MASK)], &[]);
        let edited = whole.apply(&uploaded(), &uploaded()).unwrap();
        assert_eq!(describe_difference(&uploaded(), &edited), "set command=new; unset retries");
        assert_eq!(edited.get("db.password"), uploaded().get("db.password"));
        assert_eq!(edit(OverrideBase::Uploaded, &[], &[]).apply(&edited, &uploaded()), Ok(uploaded()));
    }

    #[test]
    fn the_shape_of_the_flow_cannot_be_edited() {
        let apply = |set, unset| edit(OverrideBase::Live, set, unset).apply(&uploaded(), &uploaded());
        assert_eq!(apply(&[("type", "command")], &[]), Ok(uploaded()));
        for refused in [apply(&[("type", "noop")], &[]), apply(&[("dependencies", "b")], &[]), apply(&[], &["type"])] {
            assert!(refused.unwrap_err().contains("only an upload"));
        }
    }
}
