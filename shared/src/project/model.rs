//! A loaded project. Both of Azkaban's formats become this one shape.
//!
//! The scheduler stores it as JSON with each version, so a later, stricter loader never locks an old version out.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::condition::Condition;
use crate::properties::{Location, Properties, Values};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Project {
    /// Every job and embedding node, once each, however many flows use it.
    pub nodes: Vec<Node>,
    /// Every flow, those written inline in a Flow 2.0 file included.
    pub flows: Vec<Flow>,
    /// The flows that can be run, by name, as positions in `flows`.
    pub runnable: BTreeMap<String, usize>,
    /// The shared properties of Flow 1.0 folders.
    pub scopes: Vec<Scope>,
}

/// A job, or the place where a flow is embedded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Node {
    pub name: Arc<str>,
    /// `flow` for an embedding node.
    pub job_type: Arc<str>,
    pub location: Location,
    /// Positions in `Project::nodes`, in the order listed and without repeats.
    pub depends_on: Vec<usize>,
    pub condition: Option<Condition>,
    /// The embedded flow's position in `Project::flows`.
    pub embeds: Option<usize>,
    /// The node's own `.job` file or `config`.
    pub properties: Properties,
    /// The nearest shared properties, as a position in `Project::scopes`.
    pub scope: Option<usize>,
    /// Where its commands start, relative to the project's root. Empty for the root itself.
    pub directory: Arc<str>,
}

/// A flow is its end nodes and all of their ancestors.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Flow {
    /// A flow written inline is named `flow:node`.
    pub name: String,
    /// Positions in `Project::nodes`.
    pub ends: Vec<usize>,
    /// The root `config` of a Flow 2.0 file. An inline flow's `config` belongs to its node.
    pub config: Properties,
    /// Parameters that a run has unless it sets them, from `param.override.*`.
    pub default_params: Values,
    pub emails: Emails,
    pub trigger: Option<Trigger>,
}

/// The `.properties` files of one folder, merged in name order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scope {
    /// The scope of the nearest folder above that has one.
    pub parent: Option<usize>,
    pub properties: Properties,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Emails {
    pub success: Vec<String>,
    pub failure: Vec<String>,
    /// Told when a job is edited.
    pub edits: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trigger {
    /// A Quartz expression.
    pub schedule: String,
    pub max_wait_minutes: Option<u32>,
    pub dependencies: Vec<TriggerDependency>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TriggerDependency {
    pub name: String,
    pub kind: String,
    pub params: Values,
}

impl Node {
    /// A node at the project's root that has no type or links yet.
    pub(super) fn new(name: Arc<str>, location: Location, properties: Properties) -> Self {
        Self {
            name,
            job_type: Arc::default(),
            location,
            depends_on: Vec::new(),
            condition: None,
            embeds: None,
            properties,
            scope: None,
            directory: Arc::default(),
        }
    }
}

impl Project {
    /// For a message to someone who has to choose a flow.
    pub fn list_flows(&self) -> String {
        const SHOWN: usize = 30;
        let names: Vec<&str> = self.runnable.keys().take(SHOWN).map(String::as_str).collect();
        match self.runnable.len() {
            0 => "it has no flows".into(),
            1..=SHOWN => format!("its flows are: {}", names.join(", ")),
            count => format!("its flows are: {}, and {} more", names.join(", "), count - SHOWN),
        }
    }

    /// The shared properties that `node` sees, lowest layer first.
    pub fn shared_properties(&self, node: &Node) -> Vec<&Properties> {
        let scopes = std::iter::successors(node.scope, |&scope| self.scopes[scope].parent);
        let mut layers: Vec<_> = scopes.map(|scope| &self.scopes[scope].properties).collect();
        layers.reverse();
        layers
    }
}
