//! The properties that a job sees, layer by layer. `docs/jobs.md` has the table.

use std::collections::HashMap;

use jiff::SignedDuration;

use super::options::{as_properties, read};
use super::{Plan, Run, RunSpec};
use crate::ids::{AttemptId, NodeId, RunId};
use crate::job::{JobSpec, Resolver};
use crate::keys;
use crate::properties::{Origin, Properties, Property};

const EAGER_PARAMETERS: &str = "azkaban.executor.runtimeProps.override.eager";
const FIRST_EXPONENTIAL_BACKOFF: SignedDuration = SignedDuration::from_secs(1);
const LONGEST_EXPONENTIAL_BACKOFF: SignedDuration = SignedDuration::from_hours(1);

/// Keys that describe a node's place in its flow. An embedding node does not hand them to the jobs inside it.
pub fn is_structural(key: &str) -> bool {
    matches!(key, "type" | "flow.name" | "dependencies" | "condition" | "root.node")
}

fn built_in(key: &str, value: impl ToString) -> Property {
    Property::new(key, value.to_string(), Origin::BuiltIn)
}

/// The layers that are the same for every job of a run: built-ins, the root `config` and parameters.
pub(super) fn flow_layer(id: RunId, plan: &Plan, spec: &RunSpec) -> Properties {
    let time = spec.logical_time();
    let offset = if time.offset().is_zero() { "Z".into() } else { time.strftime("%:z").to_string() };
    let built_ins = [
        built_in("azkaban.flow.flowid", &plan.flow().name),
        built_in("azkaban.flow.execid", id),
        built_in("azkaban.flow.projectid", spec.version.project_id),
        built_in("azkaban.flow.projectversion", spec.version.version),
        built_in("azkaban.flow.projectname", &spec.version.project),
        built_in("azkaban.flow.submituser", &spec.submitted_by),
        built_in("azkaban.flow.projectlastchangedby", &spec.version.uploaded_by),
        built_in("azkaban.flow.projectlastchangeddate", spec.version.uploaded_at.as_millisecond()),
        built_in("azkaban.flow.executionsource", <&str>::from(spec.source)),
        built_in("azkaban.flow.uuid", spec.uuid),
        built_in("azkaban.flow.start.timestamp", format!("{}{offset}", time.strftime("%Y-%m-%dT%H:%M:%S%.3f"))),
        built_in("azkaban.flow.start.year", time.strftime("%Y")),
        built_in("azkaban.flow.start.month", time.strftime("%m")),
        built_in("azkaban.flow.start.day", time.strftime("%d")),
        built_in("azkaban.flow.start.hour", time.strftime("%H")),
        built_in("azkaban.flow.start.minute", time.strftime("%M")),
        built_in("azkaban.flow.start.second", time.strftime("%S")),
        built_in("azkaban.flow.start.milliseconds", format!("{:03}", time.millisecond())),
        built_in("azkaban.flow.start.timezone", &spec.zone),
    ];
    built_ins.into_iter().chain(plan.flow().config.iter().cloned()).chain(spec.options.parameters()).collect()
}

impl Run {
    /// All that a worker needs for the job's current attempt.
    pub fn job_spec(&self, node: NodeId) -> JobSpec {
        let definition = self.plan.definition(node);
        let job = self.plan.id(node);
        let mut notes = Vec::new();
        JobSpec {
            id: AttemptId { run: self.id, node, attempt: self.attempt(node).number },
            project: self.spec.version.project.clone(),
            flow: self.immediate_flow(node).into(),
            job_type: definition.job_type.clone(),
            directory: definition.directory.clone(),
            submitted_by: self.spec.submitted_by.clone(),
            time: self.spec.time,
            zone: self.spec.zone.clone(),
            site: self.site.properties.clone(),
            properties: self.layers(node, &job, &mut notes).into_iter().collect(),
            job,
            notes,
        }
    }

    pub(super) fn immediate_flow(&self, node: NodeId) -> &str {
        match self.plan.container(node).and_then(|flow| self.plan.definition(flow).embeds) {
            Some(flow) => &self.plan.project().flows[flow].name,
            None => &self.plan.flow().name,
        }
    }

    /// Lowest first.
    fn layers(&self, node: NodeId, job: &str, notes: &mut Vec<String>) -> Vec<Property> {
        let plan = &self.plan;
        let mut path: Vec<NodeId> = std::iter::once(node).chain(plan.containers(node)).collect();
        path.reverse();
        let job_params = |step: NodeId| {
            let chosen = &self.spec.options.job_params;
            let values = if chosen.is_empty() { None } else { chosen.get(&plan.id(step)) };
            values.into_iter().flat_map(|values| as_properties(values, Origin::Parameter))
        };

        let mut all: Vec<Property> = Vec::with_capacity(48);
        all.extend(
            plan.project().shared_properties(plan.definition(node)).into_iter().flat_map(Properties::iter).cloned(),
        );
        all.extend(self.flow_layer.iter().cloned());
        for &step in &path {
            self.add_parent_outputs(step, &mut all, notes);
            let own = plan.definition(step).properties.iter();
            all.extend(own.filter(|property| step == node || !is_structural(&property.key)).cloned());
            all.extend(job_params(step));
        }
        if self.site.properties.value(EAGER_PARAMETERS).is_some_and(keys::boolean) {
            all.extend(self.spec.options.parameters().chain(path.iter().copied().flat_map(job_params)));
        }
        all.extend(self.spec.edits.get(job).into_iter().flat_map(|edits| as_properties(edits, Origin::Edit)));
        all.extend(super::dates::mentioned_in(all.iter().chain(self.site.properties.iter())));
        self.add_job_built_ins(node, job, &mut all);
        all
    }

    /// Where parents disagree on a key, the one listed last wins.
    fn add_parent_outputs(&self, node: NodeId, all: &mut Vec<Property>, notes: &mut Vec<String>) {
        let mut seen: HashMap<&str, &str> = HashMap::new();
        let mut clashes: HashMap<&str, NodeId> = HashMap::new();
        for &parent in self.plan.parents(node) {
            for (key, value) in self.attempt(parent).outputs.as_deref().into_iter().flatten() {
                if seen.insert(key, value).is_some_and(|earlier| earlier != value) {
                    clashes.insert(key, parent);
                }
            }
        }
        let mut clashes: Vec<_> = clashes.into_iter().collect();
        clashes.sort_unstable();
        notes.extend(clashes.into_iter().take(20).map(|(key, parent)| {
            format!("several parents output `{key}`; the value from `{}`, listed last, is used", self.plan.id(parent))
        }));
        all.extend(seen.into_iter().map(|(key, value)| Property::new(key, value, Origin::Output)));
    }

    fn add_job_built_ins(&self, node: NodeId, job: &str, all: &mut Vec<Property>) {
        let plan = &self.plan;
        let name = &plan.definition(node).name;
        let attempt = self.attempt(node).number;
        let names =
            |nodes: &[NodeId]| nodes.iter().map(|&node| &*plan.definition(node).name).collect::<Vec<_>>().join(",");
        all.extend([
            built_in("azkaban.job.id", name),
            built_in("azkaban.job.attempt", attempt),
            built_in("azkaban.job.innodes", names(plan.parents(node))),
            built_in("azkaban.job.outnodes", names(plan.children(node))),
        ]);
        if plan.container(node).is_some() {
            all.push(built_in("azkaban.flow.nested.path", job));
        }
        if let Some(url) = &self.site.url {
            let encode = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
            let host = url.split("://").last().and_then(|rest| rest.split(['/', ':']).next()).unwrap_or_default();
            let run = format!("{url}/executor?execid={}", self.id);
            let (project, flow) = (encode(&self.spec.version.project), encode(self.immediate_flow(node)));
            let flow = format!("{url}/manager?project={project}&flow={flow}");
            all.extend([
                built_in("azkaban.url", url),
                built_in("azkaban.webserverhost", host),
                built_in("azkaban.link.jobexec.url", format!("{run}&job={}", encode(job))),
                built_in("azkaban.link.attempt.url", format!("{run}&job={}&attempt={attempt}", encode(job))),
                built_in("azkaban.link.execution.url", run),
                built_in("azkaban.link.job.url", format!("{flow}&job={}", encode(name))),
                built_in("azkaban.link.workflow.url", flow),
            ]);
        }
    }

    /// All of a job's properties but those that its worker adds.
    pub(super) fn known_properties(&self, node: NodeId) -> Properties {
        let layers = self.layers(node, &self.plan.id(node), &mut Vec::new());
        self.site.properties.iter().cloned().chain(layers).collect()
    }

    /// How long to wait before another attempt of a job that has just failed. `None` if it has no retries left.
    pub(super) fn retry_backoff(&self, node: NodeId) -> Result<Option<SignedDuration>, String> {
        let properties = self.known_properties(node);
        let time = self.spec.logical_time();
        let mut resolver = Resolver::new(&properties, &time, &self.site.limits);
        let number = self.attempt(node).number;
        if read(&mut resolver, keys::RETRIES, keys::integer)?.unwrap_or(0) <= number.into() {
            return Ok(None);
        }
        let millis = read(&mut resolver, keys::RETRY_BACKOFF, keys::integer)?.unwrap_or(0);
        let backoff = SignedDuration::from_millis(millis.max(0));
        if read(&mut resolver, keys::BACKOFF_GROWTH, keys::is_exponential)? != Some(true) {
            return Ok(Some(backoff));
        }
        let first = if backoff.is_zero() { FIRST_EXPONENTIAL_BACKOFF } else { backoff };
        Ok(Some(first.saturating_mul(1 << number.min(30)).min(LONGEST_EXPONENTIAL_BACKOFF.max(first))))
    }
}
