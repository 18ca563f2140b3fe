//! Flow 1.0: a `.job` file for each job, and a flow for each job that nothing depends on.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::budget::Budget;
use super::checks::{self, JobChecks};
use super::definitions::{Definition, folders_from};
use super::diagnostic::{Diagnostic, Quoted, Report};
use super::java_properties::{self, Role};
use super::layers::{Layers, comma_list};
use super::model::{Flow, Node, Project, Scope};
use super::siblings::{OutputUse, Siblings};
use super::{Draft, FLOW_TYPE, flow_settings};
use crate::limits::Limits;
use crate::properties::{Location, Properties};

const DEFAULT_PARAMS_FILE: &str = "param_override.properties";

pub(super) fn build(
    jobs: &[Definition],
    properties: &[Definition],
    limits: &Limits,
    budget: &Budget,
    report: &mut Report,
) -> Result<Draft, Diagnostic> {
    let shared = Shared::read(properties, budget, report)?;
    let mut builder = Builder {
        project: Project { scopes: shared.scopes, ..Project::default() },
        names: Siblings::new("job"),
        output_uses: Vec::new(),
        budget,
        report,
    };
    let mut places: HashMap<&str, (Arc<str>, Option<usize>)> = HashMap::new();
    for file in jobs {
        let folder = file.folder();
        let place = places.entry(folder).or_insert_with(|| (folder.into(), nearest(&shared.by_folder, folder)));
        builder.add_job(file, place.clone())?;
    }
    let mut checks = JobChecks::new(limits);
    let settings: Result<Vec<_>, _> = (0..jobs.len()).map(|job| builder.link(job, &mut checks)).collect();
    let settings = settings?;
    checks.finish(builder.report);
    builder.add_flows(&settings, &shared.default_params)?;
    builder.embed_flows(&settings);
    Ok(Draft { project: builder.project, output_uses: builder.output_uses })
}

#[derive(Default)]
struct Shared<'a> {
    scopes: Vec<Scope>,
    by_folder: HashMap<&'a str, usize>,
    default_params: Properties,
}

impl<'a> Shared<'a> {
    fn read(files: &'a [Definition], budget: &Budget, report: &mut Report) -> Result<Self, Diagnostic> {
        let mut shared = Self::default();
        // In this order a folder comes after those above it.
        let mut folders: BTreeMap<&str, Vec<Properties>> = BTreeMap::new();
        for file in files {
            let properties = java_properties::parse(file, Role::Shared, budget, report)?;
            checks::check_properties(&properties, report);
            if &*file.path == DEFAULT_PARAMS_FILE {
                shared.default_params = properties.clone();
            }
            folders.entry(file.folder()).or_default().push(properties);
        }
        for (folder, files) in folders {
            let properties = files.iter().flat_map(Properties::iter).cloned().collect();
            let parent = nearest(&shared.by_folder, folder);
            shared.by_folder.insert(folder, shared.scopes.len());
            shared.scopes.push(Scope { parent, properties });
        }
        Ok(shared)
    }
}

fn nearest(scopes: &HashMap<&str, usize>, folder: &str) -> Option<usize> {
    folders_from(folder).find_map(|folder| scopes.get(folder).copied())
}

/// What a job's properties say about flows, kept until all flows are known.
struct FlowSettings {
    is_root: bool,
    embeds: Option<(String, Location)>,
}

struct Builder<'a> {
    project: Project,
    names: Siblings,
    output_uses: Vec<OutputUse>,
    budget: &'a Budget,
    report: &'a mut Report,
}

impl Builder<'_> {
    fn add_job(&mut self, file: &Definition, (directory, scope): (Arc<str>, Option<usize>)) -> Result<(), Diagnostic> {
        let properties = java_properties::parse(file, Role::Job, self.budget, self.report)?;
        checks::check_properties(&properties, self.report);
        let node = Node::new(file.stem().into(), file.line(1), properties);
        self.names.add(&node.name, self.project.nodes.len(), &node.location, self.report);
        self.project.nodes.push(Node { scope, directory, ..node });
        Ok(())
    }

    /// Gives a job its type, dependencies and condition, any of which may come from shared properties.
    fn link(&mut self, job: usize, checks: &mut JobChecks) -> Result<FlowSettings, Diagnostic> {
        let node = &self.project.nodes[job];
        let inherited = self.project.shared_properties(node);
        let layers = Layers { own: &node.properties, inherited: &inherited, budget: self.budget };
        let job_type = job_type(node, layers, self.report);
        self.budget.hold(0, job_type.len());
        let (list, location) = layers.setting("dependencies").unwrap_or(("", &node.location));
        self.budget.hold(comma_list(list).count(), 0);
        self.budget.check(&location.file)?;
        let listed = comma_list(list).map(|name| (name, location.clone()));
        let depends_on = self.names.dependencies(&node.name, listed, self.report);
        let condition = layers.setting("condition").and_then(|text| {
            self.names.condition((job, &node.name), text, &mut self.output_uses, self.budget, self.report)
        });
        let embeds = if job_type == FLOW_TYPE { embedded_name(node, layers, self.report) } else { None };
        let settings = FlowSettings { is_root: layers.flag("root.node"), embeds };
        checks.refuse(&node.name, layers, self.report);
        checks.advise(node, job_type, layers, self.report);
        self.budget.check(&node.location.file)?;
        let job_type = job_type.into();
        let node = &mut self.project.nodes[job];
        (node.job_type, node.depends_on, node.condition) = (job_type, depends_on, condition);
        Ok(settings)
    }

    fn add_flows(&mut self, settings: &[FlowSettings], default_params: &Properties) -> Result<(), Diagnostic> {
        let mut has_children = vec![false; self.project.nodes.len()];
        self.project.nodes.iter().flat_map(|node| &node.depends_on).for_each(|&parent| has_children[parent] = true);
        for (job, node) in self.project.nodes.iter().enumerate() {
            if has_children[job] && !settings[job].is_root {
                continue;
            }
            let inherited = self.project.shared_properties(node);
            let flow = Flow {
                name: node.name.to_string(),
                ends: vec![job],
                default_params: flow_settings::default_params(default_params, self.budget),
                emails: flow_settings::emails(Layers {
                    own: &node.properties,
                    inherited: &inherited,
                    budget: self.budget,
                }),
                ..Flow::default()
            };
            self.budget.check(&node.location.file)?;
            self.project.runnable.entry(flow.name.clone()).or_insert(self.project.flows.len());
            self.project.flows.push(flow);
        }
        Ok(())
    }

    fn embed_flows(&mut self, settings: &[FlowSettings]) {
        for (node, settings) in self.project.nodes.iter_mut().zip(settings) {
            let Some((flow, location)) = &settings.embeds else { continue };
            node.embeds = self.project.runnable.get(flow).copied();
            if node.embeds.is_some() {
                continue;
            }
            let help = if self.names.get(flow).is_some() {
                format!("other jobs depend on {}; give it `root.node=true` to make it a flow as well", Quoted(flow))
            } else {
                let flows = self.project.runnable.keys().map(String::as_str);
                self.report.suggest(flow, flows, "name a flow: each is named after its last job")
            };
            let message = format!("job {} embeds {}, which is not a flow", Quoted(&node.name), Quoted(flow));
            self.report.error(Diagnostic::at(location, message, help));
        }
    }
}

/// Empty, and reported, if the job has none.
fn job_type<'a>(node: &Node, layers: Layers<'a>, report: &mut Report) -> &'a str {
    let name = Quoted(&node.name);
    if let Some((job_type, _)) = layers.setting("type") {
        return job_type;
    }
    if let Some((job_type, location)) = layers.setting("jobtype") {
        let message = format!("job {name} has `jobtype` but no `type`, so {} is taken as its type", Quoted(job_type));
        report.warn(Diagnostic::at(location, message, "rename the key to `type`"));
        return job_type;
    }
    let is_misspelt = |key: &&str| *key != "type" && strsim::osa_distance(&key.to_lowercase(), "type") <= 1;
    let help = match node.properties.iter().map(|property| &*property.key).find(is_misspelt) {
        Some(key) => format!("change the key {} to `type`", Quoted(key)),
        None => "add a line such as `type=command`".to_owned(),
    };
    report.error(Diagnostic::at(&node.location, format!("job {name} has no `type`"), help));
    ""
}

fn embedded_name(node: &Node, layers: Layers<'_>, report: &mut Report) -> Option<(String, Location)> {
    let Some((flow, location)) = layers.setting("flow.name") else {
        let message = format!("job {} has `type=flow` but no `flow.name`", Quoted(&node.name));
        report.error(Diagnostic::at(&node.location, message, "add `flow.name=` and the name of the flow to embed"));
        return None;
    };
    layers.budget.hold(1, flow.len());
    Some((flow.to_owned(), location.clone()))
}
