//! Flow 2.0: a `.project` file that gives the version, and a YAML `.flow` file for each flow.

use std::collections::HashMap;
use std::sync::Arc;

use super::budget::Budget;
use super::checks::{self, JobChecks};
use super::definitions::Definition;
use super::diagnostic::{Diagnostic, Quoted, Report};
use super::layers::Layers;
use super::model::{Flow, Node, Project};
use super::siblings::{Siblings, check_name};
use super::yaml::{self, Field, Shapes, Value, Yaml, field};
use super::{Draft, FLOW_TYPE, flow_settings, trigger};
use crate::limits::Limits;
use crate::properties::{Origin, Properties, Property};

const VERSION_KEY: &str = "azkaban-flow-version";
/// A file's root has the same keys as a node.
const KEYS: [&str; 7] = ["name", "type", "config", "dependsOn", "nodes", "condition", "trigger"];

pub(super) fn build(
    project_file: &Definition,
    flows: &[Definition],
    limits: &Limits,
    budget: &Budget,
    report: &mut Report,
) -> Result<Draft, Diagnostic> {
    if let Err(fault) = check_version(project_file, budget, report) {
        report.error(fault);
    }
    let mut draft = Draft { project: Project::default(), output_uses: Vec::new() };
    let mut checks = JobChecks::new(limits);
    let mut files_by_name = HashMap::new();
    for file in flows {
        let name = file.stem();
        check_name("flow", name, &file.line(1), report);
        if let Some(other) = files_by_name.insert(name, &file.path) {
            let message = format!("there is already a flow named {}, in {other}", Quoted(name));
            report.error(Diagnostic::of(&file.path, message, "rename or remove one of the files"));
        }
        match yaml::parse(file, budget, report) {
            Ok(root) => {
                let shapes = Shapes { file, report };
                Builder { draft: &mut draft, checks: &mut checks, budget, shapes }.add_file(&root)?;
            }
            Err(fault) => report.error(fault),
        }
        budget.check(&file.path)?;
    }
    checks.finish(report);
    Ok(draft)
}

fn check_version(file: &Definition, budget: &Budget, report: &mut Report) -> Result<(), Diagnostic> {
    let help = format!("write the line `{VERSION_KEY}: 2.0`, with a space after the colon");
    let root = yaml::parse(file, budget, report)?;
    let Some(version) = field(&root.value, VERSION_KEY) else {
        return Err(Diagnostic::at(&file.line(root.line), format!("`{VERSION_KEY}` is missing"), help));
    };
    if version.value.text().is_some_and(|text| text.trim().parse() == Ok(2.0)) {
        return Ok(());
    }
    let message = format!("`{VERSION_KEY}` must be 2.0, but is {}", version.value.describe());
    Err(Diagnostic::at(&file.line(version.line), message, help))
}

/// What a node says about its siblings, kept until they are all known.
struct Links<'y> {
    node: usize,
    depends_on: &'y [Yaml],
    condition: Option<(Arc<str>, u32)>,
}

struct Builder<'a> {
    draft: &'a mut Draft,
    checks: &'a mut JobChecks,
    budget: &'a Budget,
    shapes: Shapes<'a>,
}

impl Builder<'_> {
    fn add_file(&mut self, root: &Yaml) -> Result<(), Diagnostic> {
        let name = self.shapes.file.stem();
        let owner = format!("flow {}", Quoted(name));
        let Some([_, _, config, _, nodes, _, trigger]) = self.shapes.fields(root.line, &root.value, &owner, KEYS)
        else {
            return Ok(());
        };
        let config: Properties = self.shapes.properties(config, &owner).into_iter().collect();
        checks::check_properties(&config, self.shapes.report);
        let flow = Flow {
            name: name.to_owned(),
            ends: self.add_nodes(nodes, root.line, name, &[&config])?,
            default_params: flow_settings::default_params(&config, self.budget),
            emails: flow_settings::emails(Layers { own: &config, inherited: &[], budget: self.budget }),
            trigger: trigger.and_then(|field| trigger::read(field, &mut self.shapes)),
            config,
        };
        let project = &mut self.draft.project;
        project.runnable.insert(name.to_owned(), project.flows.len());
        project.flows.push(flow);
        Ok(())
    }

    /// Adds the `nodes` of the flow that starts at `line`, and returns its ends.
    fn add_nodes(
        &mut self,
        nodes: Option<&Field>,
        line: u32,
        flow: &str,
        inherited: &[&Properties],
    ) -> Result<Vec<usize>, Diagnostic> {
        let owner = format!("flow {}", Quoted(flow));
        if nodes.is_none_or(|nodes| matches!(&nodes.value, Value::List(items) if items.is_empty())) {
            let help = "list at least one under `nodes`; an embedded flow's are written in place";
            self.shapes.error(nodes.map_or(line, |nodes| nodes.line), format!("{owner} has no `nodes`"), help);
        }
        let mut siblings = Siblings::new("node");
        let mut links = Vec::new();
        for item in self.shapes.list(nodes, &owner) {
            links.extend(self.add_node(item, flow, inherited, &mut siblings)?);
            self.budget.check(&self.shapes.file.path)?;
        }
        links.iter().for_each(|links| self.link(links, &siblings));
        let nodes = &self.draft.project.nodes;
        let mut parents: Vec<_> = links.iter().flat_map(|links| &nodes[links.node].depends_on).collect();
        parents.sort_unstable();
        Ok(links.iter().map(|links| links.node).filter(|node| parents.binary_search(&node).is_err()).collect())
    }

    fn add_node<'y>(
        &mut self,
        item: &'y Yaml,
        flow: &str,
        inherited: &[&Properties],
        siblings: &mut Siblings,
    ) -> Result<Option<Links<'y>>, Diagnostic> {
        let owner = match field(&item.value, "name").and_then(|name| name.value.text()) {
            Some(name) => format!("node {}", Quoted(&name)),
            None => format!("a node of flow {}", Quoted(flow)),
        };
        let Some([name, kind, config, depends_on, nodes, condition, _]) =
            self.shapes.fields(item.line, &item.value, &owner, KEYS)
        else {
            return Ok(None);
        };
        let job_type = self.shapes.required(kind, item.line, &owner, "type: command").unwrap_or_default();
        let Some(name) = self.shapes.required(name, item.line, &owner, "name: load") else { return Ok(None) };
        let mut properties = self.shapes.properties(config, &owner);
        let type_location = self.shapes.file.line(kind.map_or(item.line, |kind| kind.line));
        properties.push(Property::new("type", job_type.clone(), Origin::File(type_location)));
        let node =
            Node { job_type, ..Node::new(name, self.shapes.file.line(item.line), properties.into_iter().collect()) };
        self.check(&node, inherited);

        let position = self.draft.project.nodes.len();
        siblings.add(&node.name, position, &node.location, self.shapes.report);
        let inline = (&*node.job_type == FLOW_TYPE).then(|| (format!("{flow}:{}", node.name), node.properties.clone()));
        self.draft.project.nodes.push(node);
        if let Some((name, config)) = inline {
            self.budget.hold(1, name.len());
            let ends = self.add_nodes(nodes, item.line, &name, &[inherited, &[&config]].concat())?;
            let project = &mut self.draft.project;
            project.nodes[position].embeds = Some(project.flows.len());
            project.flows.push(Flow { name, ends, ..Flow::default() });
        } else if let Some(nodes) = nodes {
            let message = format!("the `nodes` of {owner} never run, because its type is not `flow`");
            let help = "change its type to `flow`, or remove them";
            self.shapes.report.warn(Diagnostic::at(&self.shapes.file.line(nodes.line), message, help));
        }
        Ok(Some(Links {
            node: position,
            depends_on: self.shapes.list(depends_on, &owner),
            condition: self.shapes.text(condition, &owner).zip(condition.map(|field| field.line)),
        }))
    }

    fn check(&mut self, node: &Node, inherited: &[&Properties]) {
        let report = &mut *self.shapes.report;
        let layers = Layers { own: &node.properties, inherited, budget: self.budget };
        checks::check_properties(&node.properties, report);
        // Azkaban refuses a node for its own `config` only, so projects exist that inherit more than it allows.
        self.checks.refuse(&node.name, Layers { inherited: &[], ..layers }, report);
        self.checks.advise(node, &node.job_type, layers, report);
    }

    fn link(&mut self, links: &Links<'_>, siblings: &Siblings) {
        let node = &mut self.draft.project.nodes[links.node];
        let file = self.shapes.file;
        let mut parents = Vec::new();
        for item in links.depends_on {
            match item.value.text().filter(|parent| !parent.trim().is_empty()) {
                Some(parent) => parents.push((parent, item.line)),
                None => {
                    let (name, found) = (Quoted(&node.name), item.value.describe());
                    let message = format!("`dependsOn` of node {name} must list names, but an item is {found}");
                    self.shapes.error(item.line, message, "write each item as `- name`");
                }
            }
        }
        let report = &mut *self.shapes.report;
        let listed = parents.iter().map(|(parent, line)| (parent.trim(), file.line(*line)));
        node.depends_on = siblings.dependencies(&node.name, listed, report);
        node.condition = links.condition.as_ref().and_then(|(text, line)| {
            let uses = &mut self.draft.output_uses;
            siblings.condition((links.node, &node.name), (text, &file.line(*line)), uses, self.budget, report)
        });
    }
}
