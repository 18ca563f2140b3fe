//! Stacks an attempt's layers of properties, and adds the built-in ones that only its worker knows.

use std::path::{Component, Path, PathBuf};

use super::prepare::Host;
use super::resolver::{Resolver, describe};
use super::spec::JobSpec;
use super::stand_ins::{StandIns, holds_stand_in};
use super::text::Draft;
use super::types::JobType;
use crate::properties::{Origin, Properties, Property};

const WORKING_DIR: &str = "working.dir";
const JVM_ARGS: &str = "jvm.args";
const PROXY_USER: &str = "user.to.proxy";

/// The job's own name, without the flows that it is embedded in.
pub(super) fn job_name(spec: &JobSpec) -> &str {
    let given = spec.properties.get("azkaban.job.id").filter(|property| property.origin == Origin::BuiltIn);
    given.map_or_else(|| spec.job.rsplit(':').next().unwrap_or_default(), |property| &property.value)
}

pub(super) fn merge_layers(
    spec: &JobSpec,
    host: &Host,
    job_type: &JobType,
    job_dir: &Path,
    stand_ins: &StandIns,
) -> Properties {
    let built_in = |key, value: &str| Property::new(key, value, Origin::BuiltIn);
    let retry = if spec.id.attempt > 0 { format!(".{}", spec.id.attempt) } else { String::new() };
    let beneath = [
        built_in(WORKING_DIR, &job_dir.to_string_lossy()),
        built_in(PROXY_USER, &spec.submitted_by),
        built_in(JVM_ARGS, ""),
    ];
    let above = [
        built_in("azkaban.job.log.file", &host.log_file.to_string_lossy()),
        built_in("azkaban.job.attachment.file", &host.attachment_file.to_string_lossy()),
        built_in(
            "azkaban.job.metadata.file",
            &format!("_job.{}{retry}.{}.meta", spec.id.run, spec.job.replace(':', "._.")),
        ),
        built_in("azkaban.memory.check", "true"),
    ];
    let layers = spec.site.iter().chain(job_type.defaults.iter()).chain(spec.properties.iter()).cloned();
    let imposed = job_type.proxy_user.as_deref().map(|user| built_in(PROXY_USER, user));
    beneath.into_iter().chain(layers).chain(above).chain(imposed).chain(stand_ins.properties()).collect()
}

/// Where the commands start. From here on `${working.dir}` is that absolute path.
pub(super) fn settle_working_dir(resolver: &mut Resolver, project: &Path, job_dir: PathBuf) -> Result<PathBuf, String> {
    let found = resolver.find(WORKING_DIR)?;
    let Some((property, value)) = found.filter(|(property, _)| property.origin != Origin::BuiltIn) else {
        return Ok(job_dir);
    };
    refuse_secret(property, &value.text)?;
    let directory = without_dots(&job_dir.join(value.text.trim()));
    if !directory.starts_with(without_dots(project)) || value.text.contains('\0') {
        let remedy = "name a folder of the project, relative to the job's own, or change folder in the command";
        return Err(format!("{} leads outside the project; {remedy}", describe(property)));
    }
    let mut path = Draft::default();
    path.push_data(&directory.to_string_lossy());
    path.holds_secret = value.holds_secret;
    resolver.replace(WORKING_DIR, path.finish(true));
    Ok(directory)
}

/// For a value that Weir itself acts on, and may show.
fn refuse_secret(property: &Property, value: &str) -> Result<(), String> {
    if holds_stand_in(value) { Err(format!("{} cannot hold a secret", describe(property))) } else { Ok(()) }
}

/// Applies each `..` to the name before it, without looking at the disk.
pub(super) fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::with_capacity(path.as_os_str().len());
    for component in path.components() {
        match component {
            Component::ParentDir => drop(plain.pop()),
            Component::CurDir => {}
            name => plain.push(name),
        }
    }
    plain
}

/// Puts the options that name the job before the project's own `jvm.args`.
pub(super) fn settle_jvm_args(resolver: &mut Resolver, spec: &JobSpec) {
    // The resolver remembers a failure, and reports it if the job uses the key.
    let Ok(Some((_, own))) = resolver.find(JVM_ARGS) else { return };
    let mut arguments = Draft::default();
    let run = spec.id.run.to_string();
    for (start, value) in
        [("'-Dazkaban.flowid=", &*spec.flow), (" '-Dazkaban.execid=", &run), (" '-Dazkaban.jobid=", job_name(spec))]
    {
        arguments.push_code(start);
        for (index, piece) in value.split('\'').enumerate() {
            if index > 0 {
                arguments.push_code(r#"'"'"'"#);
            }
            arguments.push_data(piece);
        }
        arguments.push_code("'");
    }
    if !own.text.is_empty() {
        arguments.push_code(" ");
        arguments.push(&own);
    }
    resolver.replace(JVM_ARGS, arguments.finish(false));
}

/// The account that was asked for, as opposed to the default of whoever submitted the run.
pub(super) fn proxy_user(resolver: &mut Resolver, job_type: &JobType) -> Result<Option<String>, String> {
    let asked_for = |property: &Property| property.origin != Origin::BuiltIn || job_type.proxy_user.is_some();
    let found = resolver.find(PROXY_USER)?.filter(|(property, _)| asked_for(property));
    found.iter().try_for_each(|(property, user)| refuse_secret(property, &user.text))?;
    Ok(found.map(|(_, user)| user.text.trim().to_owned()).filter(|user| !user.is_empty()))
}
