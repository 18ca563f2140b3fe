//! What differs between two versions of a project.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Diagnostic, Flow, Project};
use crate::ids::NodeId;
use crate::message::Blob;
use crate::properties::{Origin, Properties};
use crate::run::{Plan, is_structural, shown};

const MOST_LISTED: usize = 1_000;

/// What an upload would do.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Preview {
    /// The live version. Absent if there is none, and then all is new.
    pub against: Option<i32>,
    /// At most 1,000.
    pub changes: Vec<Change>,
    /// How many more there are.
    pub more: u32,
    pub warnings: Vec<Diagnostic>,
}

/// With no `before` it is added, and with no `after` it is removed. Values that look like passwords are masked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Change {
    pub subject: Subject,
    /// A change within a job that several flows share is listed under the first.
    pub flow: Option<String>,
    pub job: Option<String>,
    /// Of the property, or of the file.
    pub name: Option<String>,
    pub before: Option<String>,
    pub after: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Subject {
    /// Its values are the number of its jobs.
    Flow,
    Trigger,
    /// Its values are its type.
    Job,
    Dependencies,
    Condition,
    Directory,
    Property,
    /// Its values are its size.
    File,
}

/// The content of each file that is not a definition, by its path.
pub type Fingerprints = BTreeMap<Arc<str>, Blob>;

#[derive(Clone, Copy, Default)]
struct Place<'a> {
    flow: Option<&'a str>,
    job: Option<&'a str>,
}

/// Each key of either, with what each has for it.
fn paired<K: Ord + Clone, V>(
    mut before: BTreeMap<K, V>,
    mut after: BTreeMap<K, V>,
) -> impl Iterator<Item = (K, Option<V>, Option<V>)> {
    let keys: BTreeSet<K> = before.keys().chain(after.keys()).cloned().collect();
    keys.into_iter().map(move |key| (key.clone(), before.remove(&key), after.remove(&key)))
}

impl Preview {
    pub fn compare_flows(&mut self, before: &Arc<Project>, after: &Arc<Project>) {
        let mut compared = HashSet::new();
        for (name, old, new) in paired(before.runnable.clone(), after.runnable.clone()) {
            let place = Place { flow: Some(&name), job: None };
            let trigger = |flow: &Flow| flow.trigger.as_ref().map(|trigger| trigger.schedule.clone());
            let flows = (old.map(|at| &before.flows[at]), new.map(|at| &after.flows[at]));
            match (Plan::new(before.clone(), &name), Plan::new(after.clone(), &name)) {
                (Some(old), Some(new)) => {
                    self.compare_properties(place, &old.flow().config, &new.flow().config);
                    self.compare_jobs(&name, &old, &new, &mut compared);
                }
                (old, new) => {
                    let size = |plan: Plan| match plan.jobs().count() {
                        1 => "1 job".into(),
                        count => format!("{count} jobs"),
                    };
                    self.note(Subject::Flow, place, None, old.map(size), new.map(size));
                }
            }
            self.note(Subject::Trigger, place, None, flows.0.and_then(trigger), flows.1.and_then(trigger));
        }
        for ((file, key), old, new) in paired(shared_properties(before), shared_properties(after)) {
            self.note_property(Place::default(), &format!("{file}: {key}"), key, old, new);
        }
    }

    pub fn compare_files(&mut self, before: Fingerprints, after: Fingerprints) {
        for (path, old, new) in paired(before, after).filter(|(_, old, new)| old != new) {
            let size = |file: Blob| format!("{} bytes", file.length);
            self.add(Subject::File, Place::default(), Some(&path), old.map(size), new.map(size));
        }
    }

    /// `compared` holds the pairs of definitions that an earlier flow has had compared.
    fn compare_jobs(&mut self, flow: &str, before: &Plan, after: &Plan, compared: &mut HashSet<(usize, usize)>) {
        let by_id = |plan: &Plan| BTreeMap::from_iter(plan.nodes().map(|node| (plan.id(node), node)));
        for (id, old, new) in paired(by_id(before), by_id(after)) {
            let place = Place { flow: Some(flow), job: Some(&id) };
            if old.zip(new).is_some_and(|(old, new)| !compared.insert((before.position(old), after.position(new)))) {
                continue;
            }
            let mut compare = |subject, read: fn(&Plan, NodeId) -> Option<String>| {
                self.note(
                    subject,
                    place,
                    None,
                    old.and_then(|node| read(before, node)),
                    new.and_then(|node| read(after, node)),
                );
            };
            compare(Subject::Job, |plan, node| Some(plan.definition(node).job_type.to_string()));
            if new.is_some() {
                compare(Subject::Dependencies, |plan, node| {
                    let names =
                        BTreeSet::from_iter(plan.parents(node).iter().map(|&parent| &*plan.definition(parent).name));
                    (!names.is_empty()).then(|| Vec::from_iter(names).join(", "))
                });
                compare(Subject::Condition, |plan, node| Some(plan.definition(node).condition.as_ref()?.text().into()));
                compare(Subject::Directory, |plan, node| {
                    Some(plan.definition(node).directory.to_string()).filter(|path| !path.is_empty())
                });
                let none = Properties::default();
                let [old, new] = [(before, old), (after, new)]
                    .map(|(plan, node)| node.map_or(&none, |node| &plan.definition(node).properties));
                self.compare_properties(place, old, new);
            }
        }
    }

    fn compare_properties(&mut self, place: Place<'_>, before: &Properties, after: &Properties) {
        let keys = BTreeSet::from_iter(before.iter().chain(after.iter()).map(|property| &*property.key));
        for key in keys.into_iter().filter(|key| !is_structural(key)) {
            self.note_property(place, key, key, before.value(key), after.value(key));
        }
    }

    fn note_property(&mut self, place: Place<'_>, name: &str, key: &str, before: Option<&str>, after: Option<&str>) {
        if before != after {
            let [before, after] = [before, after].map(|value| value.map(|value| shown(key, value).to_owned()));
            self.add(Subject::Property, place, Some(name), before, after);
        }
    }

    fn note(
        &mut self,
        subject: Subject,
        place: Place<'_>,
        name: Option<&str>,
        before: Option<String>,
        after: Option<String>,
    ) {
        if before != after {
            self.add(subject, place, name, before, after);
        }
    }

    fn add(
        &mut self,
        subject: Subject,
        place: Place<'_>,
        name: Option<&str>,
        before: Option<String>,
        after: Option<String>,
    ) {
        if self.changes.len() == MOST_LISTED {
            self.more += 1;
            return;
        }
        let [flow, job, name] = [place.flow, place.job, name].map(|text| text.map(Into::into));
        self.changes.push(Change { subject, flow, job, name, before, after });
    }
}

/// By file and key. Listing them under each job that inherits them would bury the rest.
fn shared_properties(project: &Project) -> BTreeMap<(&str, &str), &str> {
    let all = project.scopes.iter().flat_map(|scope| scope.properties.iter());
    let placed = all.filter_map(|property| match &property.origin {
        Origin::File(location) | Origin::Undecodable(location) => {
            Some(((&*location.file, &*property.key), &*property.value))
        }
        _ => None,
    });
    placed.collect()
}

impl std::fmt::Display for Change {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (sign, values) = match (&self.before, &self.after) {
            (Some(before), Some(after)) => ('~', format!("{before} -> {after}")),
            (None, after) => ('+', after.clone().unwrap_or_default()),
            (before, None) => ('-', before.clone().unwrap_or_default()),
        };
        let place = Vec::from_iter([&self.flow, &self.job].into_iter().flatten().map(String::as_str)).join("/");
        let what = match self.subject {
            Subject::Flow | Subject::Job => format!("{} {place}", self.subject),
            Subject::File => format!("file {}", self.name.as_deref().unwrap_or_default()),
            subject => format!("{place} {}", self.name.clone().unwrap_or(subject.to_string())),
        };
        write!(f, "{sign} {}: {values}", what.trim_start())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::project::load;
    use crate::project::tests::folder;

    fn changes(before: &[(&str, &str)], after: &[(&str, &str)]) -> Vec<String> {
        let [before, after] =
            [before, after].map(|files| Arc::new(load(folder(files).path(), &Default::default()).project.unwrap()));
        let mut preview = Preview::default();
        preview.compare_flows(&before, &after);
        preview.changes.iter().map(Change::to_string).collect()
    }

    const BEFORE: [(&str, &str); 5] = [
        ("a.job", "type=command\ncommand=old\ndb.password=first"),
        ("b.job", "type=noop\ndependencies=a"),
        ("one.job", "type=noop\ndependencies=b"),
        ("two.job", "type=noop\ndependencies=a"),
        ("site.properties", "host=old"),
    ];

    #[test]
    fn moved_lines_and_comments_change_nothing() {
        let mut after = BEFORE;
        after[0].1 = "# note\ndb.password=first\ncommand=old\ntype=command";
        assert_eq!(changes(&BEFORE, &after), [""; 0]);
    }

    #[test]
    fn each_change_is_listed_once_with_passwords_masked() {
        let after = [
            ("a.job", "type=command\ncommand=new\ndb.password=second"),
            ("c.job", "type=command\ncommand=added\ndependencies=a"),
            ("one.job", "type=noop\ndependencies=c"),
            ("two.job", "type=noop\ndependencies=a"),
            ("three.job", "type=noop"),
            ("site.properties", "host=new"),
        ];
        let expected = [
            "~ one/a command: old -> new",
            "~ one/a db.password: *** -> ***",
            "- job one/b: noop",
            "+ job one/c: command",
            "+ one/c dependencies: a",
            "+ one/c command: added",
            "~ one/one dependencies: b -> c",
            "+ flow three: 1 job",
            "~ site.properties: host: old -> new",
        ];
        assert_eq!(changes(&BEFORE, &after), expected);
    }
}
