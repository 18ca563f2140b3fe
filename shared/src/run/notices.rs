//! What a run's properties give to its alerts: jobs' callbacks, edits, and the values to keep out of them.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::ZonedDateTime;
use serde::{Deserialize, Serialize};

use super::{Plan, Run, RunSpec, Site};
use crate::ids::NodeId;
use crate::job::{Resolver, Secrets, StandIns};
use crate::properties::{Origin, Properties, Property};
use crate::secret::{self, SecretValues};
use crate::status::Status;

pub const CALLBACK_PREFIX: &str = "job.notification.";
pub const CALLBACKS_PER_EVENT: u32 = 3;

/// A request that a job's properties ask for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Callback {
    pub url: String,
    pub headers: Vec<(String, String)>,
    /// Set for a POST.
    pub body: Option<String>,
}

impl Callback {
    fn revealed(mut self, stand_ins: &StandIns) -> Result<Self, String> {
        let headers = self.headers.iter_mut().flat_map(|(name, value)| [name, value]);
        for text in headers.chain([&mut self.url]).chain(&mut self.body) {
            stand_ins.missing_in(text).map_or(Ok(()), |name| Err(format!("it {}", secret::not_set(name))))?;
            stand_ins.reveal_in(text);
        }
        Ok(self)
    }
}

/// The callback events of an attempt that enters `status`, in the order in which they are sent.
pub fn callback_events(status: Status) -> &'static [&'static str] {
    match status {
        Status::Running => &["started"],
        Status::Succeeded => &["success", "completed"],
        Status::Failed | Status::Killed => &["failure", "completed"],
        Status::FailedSucceeded => &["completed"],
        _ => &[],
    }
}

/// The files' and the site's properties that a job sees.
fn written_layers<'a>(plan: &'a Plan, site: &'a Site, node: NodeId) -> impl Iterator<Item = &'a Properties> {
    let own = plan.containers(node).chain([node]).map(|step| &plan.definition(step).properties);
    let shared = plan.project().shared_properties(plan.definition(node));
    own.chain(shared).chain([&plan.flow().config, &*site.properties])
}

/// Adds the password-like values that are written for a job, with those that an override hides from it.
pub fn learn_written_secrets(secrets: &mut Secrets, plan: &Plan, site: &Site, node: NodeId, time: &ZonedDateTime) {
    written_layers(plan, site, node).for_each(|layer| secrets.learn(&mut Resolver::new(layer, time, &site.limits)));
}

/// A quick test, which spares most jobs the merging of their properties.
pub fn may_have_callbacks(plan: &Plan, spec: &RunSpec, site: &Site, node: NodeId) -> bool {
    let given = spec.options.job_params.values().chain(spec.edits.values()).chain([&spec.options.params]);
    written_layers(plan, site, node).any(|properties| properties.with_prefix(CALLBACK_PREFIX).next().is_some())
        || given.flatten().any(|(key, _)| key.starts_with(CALLBACK_PREFIX))
}

impl Run {
    /// An attempt's callbacks for one event, each with its name, such as `failure.1`. `server` is `host:port`.
    pub fn callbacks(
        &self,
        node: NodeId,
        attempt: u32,
        status: Status,
        event: &str,
        server: &str,
        secrets: &SecretValues,
    ) -> Vec<(String, Result<Callback, String>)> {
        let attempt = Property::new("azkaban.job.attempt", attempt.to_string(), Origin::BuiltIn);
        let known = self.known_properties(node);
        let stand_ins = StandIns::new(secret::names(&known), secrets);
        let defined = known.iter().cloned().chain([attempt]).chain(stand_ins.properties());
        let properties = undefined_as_written(&known).chain(defined).collect();
        let mut resolver = Resolver::new(&properties, &self.spec.logical_time(), &self.site.limits);
        let tokens = [
            ("?{server}", server.to_owned()),
            ("?{project}", self.spec.version.project.to_string()),
            ("?{flow}", self.immediate_flow(node).to_owned()),
            ("?{executionId}", self.id.to_string()),
            ("?{job}", self.plan.definition(node).name.to_string()),
            ("?{status}", status.to_string().to_lowercase()),
        ];
        (1..=CALLBACKS_PER_EVENT)
            .map(|number| format!("{event}.{number}"))
            .take_while(|name| properties.get(&format!("{CALLBACK_PREFIX}{name}.url")).is_some())
            .map(|name| {
                let callback =
                    read_callback(|field| resolver.get(&format!("{CALLBACK_PREFIX}{name}.{field}")), &tokens);
                (name, callback.map_err(|cause| stand_ins.as_written(&cause)).and_then(|it| it.revealed(&stand_ins)))
            })
            .collect()
    }

    /// The project's secrets that a job's properties name.
    pub fn secret_names(&self, node: NodeId) -> BTreeSet<String> {
        secret::names(&self.known_properties(node))
    }

    /// The password-like values that these jobs can see.
    pub fn secrets(&self, nodes: impl IntoIterator<Item = NodeId>) -> Secrets {
        let mut secrets = Secrets::default();
        for properties in nodes.into_iter().map(|node| self.known_properties(node)) {
            secrets.learn(&mut Resolver::new(&properties, &self.spec.logical_time(), &self.site.limits));
        }
        secrets
    }
}

/// If a job's note is that of an edit: each key that was set, with the value in the job's file and the new one.
pub fn edit_of<'a>(
    plan: &'a Plan,
    spec: &'a RunSpec,
    job: &str,
    note: &'a str,
) -> Option<Vec<(&'a str, Option<&'a str>, &'a str)>> {
    let (edits, file) = (spec.edits.get(job)?, &plan.definition(plan.find(job)?).properties);
    let keys = note.split_once(" set ")?.1.split(", ");
    let changes: Vec<_> = keys.filter_map(|key| Some((key, file.value(key), edits.get(key)?.as_str()))).collect();
    (!changes.is_empty()).then_some(changes)
}

/// Those that were set, changed or unset, in order.
pub fn changed_keys(before: &Properties, after: &Properties) -> Vec<String> {
    let keys: BTreeSet<&str> = before.iter().chain(after.iter()).map(|property| &*property.key).collect();
    keys.into_iter().filter(|key| before.value(key) != after.value(key)).map(Into::into).collect()
}

/// Makes each name that is used and not defined stand for its own `${name}`.
fn undefined_as_written(properties: &Properties) -> impl Iterator<Item = Property> {
    let names = properties.iter().flat_map(|property| property.value.split("${").skip(1));
    names
        .filter_map(|rest| Some(rest.split_once('}')?.0))
        .filter(|name| properties.get(name).is_none())
        .map(|name| Property::new(name, format!("${{{name}}}"), Origin::BuiltIn))
}

fn read_callback(
    mut field: impl FnMut(&str) -> Result<Option<Arc<str>>, String>,
    tokens: &[(&str, String)],
) -> Result<Callback, String> {
    let fill = |text: &str, encode: fn(&str) -> String| {
        tokens.iter().fold(text.to_owned(), |text, (token, value)| text.replace(token, &encode(value)))
    };
    let url = field("url")?.unwrap_or_default();
    let url = fill(url.trim(), |value| form_urlencoded::byte_serialize(value.as_bytes()).collect());
    let body = match field("method")?.as_deref().map(str::trim) {
        None | Some("GET") => None,
        Some("POST") => Some(fill(&field("body")?.ok_or("it is a POST with no body")?, str::to_owned)),
        Some(_) => return Err("its method is neither `GET` nor `POST`".into()),
    };
    // In YAML without double quotes, the separator stays the four characters that were written.
    let headers = field("headers")?.unwrap_or_default().replace(r"\r\n", "\n");
    let headers = headers.lines().filter_map(|line| line.split_once(':'));
    Ok(Callback {
        url,
        body,
        headers: headers.map(|(name, value)| (name.trim().into(), value.trim().into())).collect(),
    })
}
