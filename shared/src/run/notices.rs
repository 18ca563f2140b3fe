//! Whom a flow's properties say to tell: its mail lists, and its jobs' callbacks.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use jiff::ZonedDateTime;
use serde::{Deserialize, Serialize};

use super::inputs::flow_layer;
use super::options::flow_properties;
use super::{Plan, Run, RunOptions, RunSpec, Site};
use crate::ids::{NodeId, RunId};
use crate::job::{Resolver, Secrets, StandIns};
use crate::properties::{Origin, Properties, Property};
use crate::secret::{self, SecretValues};
use crate::status::Status;

pub const CALLBACK_PREFIX: &str = "job.notification.";
pub const CALLBACKS_PER_EVENT: u32 = 3;
const MOST_RECIPIENTS: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MailList {
    Success,
    Failure,
    Edits,
}

impl MailList {
    /// As written, so some may hold a `${}`. A run's own list replaces its project's.
    pub fn written<'a>(self, plan: &'a Plan, options: &'a RunOptions) -> &'a [String] {
        let emails = &plan.flow().emails;
        match self {
            Self::Success => options.success_emails.as_ref().unwrap_or(&emails.success),
            Self::Failure => options.failure_emails.as_ref().unwrap_or(&emails.failure),
            Self::Edits => &emails.edits,
        }
    }
}

/// The addresses that `written` comes to. One that cannot be resolved stays as it is, for its record to show.
pub fn recipients(
    written: &[String],
    plan: &Plan,
    run: Option<(RunId, &RunSpec)>,
    site: &Site,
    time: &ZonedDateTime,
) -> Vec<String> {
    const KEY: &str = "weir.recipient";
    let resolve = |entry: &String| {
        if !entry.contains('$') {
            return entry.to_lowercase();
        }
        let no_run = RunOptions { params: plan.flow().default_params.clone(), ..RunOptions::default() };
        let own = flow_properties(plan, run.map_or(&no_run, |(_, spec)| &spec.options), site);
        let built_ins = run.map(|(id, spec)| flow_layer(id, plan, spec)).unwrap_or_default();
        let entry_itself = Property::new(KEY, entry.as_str(), Origin::Parameter);
        let properties = built_ins.iter().chain(own.iter()).cloned().chain([entry_itself]).collect();
        let resolved = Resolver::new(&properties, time, &site.limits).get(KEY).ok().flatten();
        resolved.map_or_else(|| entry.clone(), |list| list.to_lowercase())
    };
    let lists: Vec<String> = written.iter().take(MOST_RECIPIENTS).map(resolve).collect();
    let mut seen = HashSet::new();
    let addresses = lists.iter().flat_map(|list| list.split([',', ';', ' ', '\t'])).filter(|word| !word.is_empty());
    addresses.filter(|address| seen.insert(*address)).take(MOST_RECIPIENTS).map(Into::into).collect()
}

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

/// A quick test, which spares most jobs the merging of their properties.
pub fn may_have_callbacks(plan: &Plan, spec: &RunSpec, site: &Site, node: NodeId) -> bool {
    let own = plan.containers(node).chain([node]).map(|step| &plan.definition(step).properties);
    let shared = plan.project().shared_properties(plan.definition(node));
    let mut files = own.chain(shared).chain([&plan.flow().config, &*site.properties]);
    let given = spec.options.job_params.values().chain(spec.edits.values()).chain([&spec.options.params]);
    files.any(|properties| properties.with_prefix(CALLBACK_PREFIX).next().is_some())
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
