//! What an attempt would run, and where each value comes from, worked out without running it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::Serialize;

use super::built_ins::{self, merge_layers};
use super::expansion::is_name;
use super::secrets::{MASK, Secrets, is_secret_key};
use super::stand_ins::StandIns;
use super::{Host, JobSpec, JobTypes, Resolver, prepare};
use crate::limits::Limits;
use crate::properties::{Origin, Properties, Property};
use crate::secret::{self, KEY_PREFIX, REFERENCE_START, SecretValues};

#[derive(Debug, Default, Serialize)]
pub struct Explanation {
    /// The program and arguments of each process, in order.
    pub commands: Vec<Vec<String>>,
    pub on_kill: Option<Vec<String>>,
    pub directory: String,
    /// Added to the worker's own.
    pub environment: BTreeMap<String, String>,
    /// The project's and the site's, and those of Weir's own that they refer to.
    pub properties: Vec<Explained>,
    /// Variables that the job refers to and nothing sets. They stand here as written.
    pub unset: Vec<String>,
    /// Why the attempt would fail before any command, were those set.
    pub error: Option<String>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Explained {
    pub key: String,
    pub value: String,
    /// Absent if it is the same as the value.
    pub written: Option<String>,
    pub source: String,
}

/// Where a job is imagined to be.
pub struct Setting<'a> {
    pub project_dir: &'a Path,
    pub job_types: &'a JobTypes,
    pub limits: &'a Limits,
    pub list_dir: &'a dyn Fn(&Path) -> Vec<String>,
}

impl Setting<'_> {
    /// The files that a worker makes for each attempt stand here under their purpose.
    fn host<'a>(&'a self, secrets: &'a SecretValues) -> Host<'a> {
        Host {
            project_dir: self.project_dir,
            log_file: Path::new("/ATTEMPT/log"),
            attachment_file: Path::new("/ATTEMPT/attachment"),
            properties_file: Path::new("/ATTEMPT/properties"),
            output_file: Path::new("/ATTEMPT/output"),
            private_file: Path::new("/ATTEMPT/private"),
            job_types: self.job_types,
            limits: self.limits,
            secrets,
            list_dir: self.list_dir,
        }
    }

    /// Every layer, merged. A type that is not known here is taken to add nothing.
    fn layers(&self, spec: &JobSpec, secrets: &SecretValues, stand_ins: &StandIns) -> Properties {
        let job_type = self.job_types.get(spec.job_type.trim()).or_else(|_| self.job_types.get("noop"));
        let job_dir = built_ins::without_dots(&self.project_dir.join(&*spec.directory));
        job_type.map(|known| merge_layers(spec, &self.host(secrets), known, &job_dir, stand_ins)).unwrap_or_default()
    }

    /// The variables that nothing sets, each with the first property that refers to it. `own` are the job's own
    /// properties: a shared one matters only if those, a command or a variable lead to it.
    pub fn unset_variables(&self, spec: &JobSpec, own: &Properties) -> BTreeMap<String, Property> {
        let none = SecretValues::default();
        let all = self.layers(spec, &none, &StandIns::new(BTreeSet::new(), &none));
        let inherited =
            ["command", "env."].into_iter().flat_map(|prefix| all.with_prefix(prefix).map(|(_, found)| found));
        let mut open: Vec<&Property> =
            own.iter().filter_map(|property| all.get(&property.key)).chain(inherited).collect();
        let (mut seen, mut unset) = (BTreeSet::new(), BTreeMap::new());
        while let Some(property) = open.pop() {
            for name in references(property).filter(|name| !name.starts_with(KEY_PREFIX) && seen.insert(*name)) {
                match all.get(name) {
                    Some(found) => open.push(found),
                    None => drop(unset.insert(name.to_owned(), property.clone())),
                }
            }
        }
        unset
    }

    /// Secrets stand as they are written. Unless `show_passwords`, values that look like passwords are masked.
    pub fn explain(&self, spec: &JobSpec, own: &Properties, show_passwords: bool) -> Explanation {
        let unset = Vec::from_iter(self.unset_variables(spec, own).into_keys());
        let as_written = unset.iter().map(|name| Property::new(name.as_str(), format!("${{{name}}}"), Origin::BuiltIn));
        let spec = &JobSpec { properties: spec.properties.iter().cloned().chain(as_written).collect(), ..spec.clone() };
        let names = secret::names(&spec.properties);
        let secrets =
            SecretValues(names.iter().map(|name| (name.clone(), format!("{REFERENCE_START}{name}}}"))).collect());
        let stand_ins = StandIns::new(names, &secrets);
        let all = self.layers(spec, &secrets, &stand_ins);
        let mut resolver = Resolver::at(&all, spec.time.in_tz(&spec.zone).ok(), self.limits);
        let job_dir = built_ins::without_dots(&self.project_dir.join(&*spec.directory));
        let _ = built_ins::settle_working_dir(&mut resolver, self.project_dir, job_dir);
        built_ins::settle_jvm_args(&mut resolver, spec);
        let mut passwords = Secrets::default();
        passwords.learn(&mut resolver);
        let show = |text: &str| if show_passwords { text.to_owned() } else { passwords.conceal(text) };
        let show_command = |words: &Vec<String>| {
            let follows_option = |at: usize| {
                at > 0
                    && words[at - 1].starts_with("--")
                    && is_secret_key(&words[at - 1])
                    && !words[at - 1].contains('=')
            };
            Vec::from_iter(
                (0..words.len())
                    .map(|at| if !show_passwords && follows_option(at) { MASK.into() } else { show(&words[at]) }),
            )
        };

        let referred_to: BTreeSet<&str> = all.iter().flat_map(references).collect();
        let is_listed = |property: &&Property| match property.origin {
            Origin::BuiltIn => referred_to.contains(&*property.key) && !property.key.starts_with(KEY_PREFIX),
            _ => true,
        };
        let explained = |property: &Property| {
            let resolved = resolver.get(&property.key).ok().flatten().unwrap_or_else(|| property.value.clone());
            let (value, written) = (show(&stand_ins.as_written(&resolved)), show(&property.value));
            let source = if unset.iter().any(|name| **name == *property.key) {
                "not set".into()
            } else {
                property.origin.to_string()
            };
            Explained { key: property.key.to_string(), written: (written != value).then_some(written), value, source }
        };
        let properties = all.iter().filter(is_listed).map(explained).collect();
        match prepare(spec, &self.host(&secrets)) {
            Err(cause) => Explanation { error: Some(show(&cause)), properties, unset, ..Explanation::default() },
            Ok(launch) => Explanation {
                commands: launch.commands.iter().map(show_command).collect(),
                on_kill: launch.on_kill.as_ref().map(show_command),
                directory: launch.working_dir.display().to_string(),
                environment: launch.env.iter().map(|(name, value)| (name.clone(), show(value))).collect(),
                properties,
                unset,
                error: None,
                warnings: launch.warnings.iter().map(|warning| show(warning)).collect(),
            },
        }
    }
}

/// The plain `${NAME}`s in a value. A name that is itself computed is known only when the job runs.
fn references(property: &Property) -> impl Iterator<Item = &str> {
    let value = if property.origin == Origin::BuiltIn { "" } else { &property.value };
    value.split("${").skip(1).filter_map(|rest| Some(rest.split_once('}')?.0)).filter(|name| is_name(name))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::job::testing::{Job, from_lines};

    fn explain(job: &Job, own: &str, show_passwords: bool) -> Explanation {
        let setting = Setting {
            project_dir: Path::new("/p"),
            job_types: &job.types,
            limits: &job.limits,
            list_dir: &|_| Vec::new(),
        };
        setting.explain(&job.spec, &from_lines(own), show_passwords)
    }

    #[test]
    fn it_gives_the_commands_that_an_attempt_runs() {
        let job =
            Job::command("command=load '${table} x' $(1+2)\ntable=t_${day}\nday=5\nenv.DAY=${day}\ncommand.1=done");
        let explained = explain(&job, "", false);
        assert_eq!((&explained.commands, &explained.environment["DAY"]), (&job.launch().commands, &"5".to_owned()));
        let table = explained.properties.iter().find(|property| property.key == "table").unwrap();
        assert_eq!((table.value.as_str(), table.written.as_deref()), ("t_5", Some("t_${day}")));
    }

    #[test]
    fn only_unset_variables_that_the_job_leads_to_count_and_they_stay_as_written() {
        let job = Job::command("command=load ${table}\ntable=t_${day}\nunused=${never}\nmine=${also}");
        let explained = explain(&job, "mine=", false);
        assert_eq!(
            (explained.unset, explained.commands.concat()),
            (vec!["also".into(), "day".into()], vec!["load".into(), "t_${day}".into()])
        );
    }

    #[test]
    fn passwords_are_masked_unless_asked_for_and_secrets_stay_as_written() {
        let job = Job::command("command=load -p${db.password} --token abc ${weir.secret.KEY}\ndb.password=opensesame");
        let masked = explain(&job, "", false);
        assert_eq!(masked.commands[0].join(" ").replace(MASK, "*"), "load -p* --token * ${weir.secret.KEY}");
        assert!(!serde_json::to_string(&masked).unwrap().contains("opensesame"));
        assert_eq!(explain(&job, "", true).commands[0][1..4], ["-popensesame", "--token", "abc"]);
    }
}
