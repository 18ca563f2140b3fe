//! Decides everything about an attempt that does not need a process: its commands, environment and settings.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use jiff::SignedDuration;

use super::commands::CommandLines;
use super::resolver::{Resolver, describe};
use super::secrets::{MASK, MOST_MASKED_BYTES, Secrets};
use super::spec::JobSpec;
use super::stand_ins::StandIns;
use super::types::{Action, JobType, JobTypes, Scope};
use super::{built_ins, listing, numbers};
use crate::keys;
use crate::limits::Limits;
use crate::secret::{self, Mention, SecretValues};

/// What the worker knows about an attempt. Every path is absolute.
#[derive(Clone, Copy)]
pub struct Host<'a> {
    /// The root of the run's copy of the project.
    pub project_dir: &'a Path,
    pub log_file: &'a Path,
    pub attachment_file: &'a Path,
    /// Where the worker writes `Launch::properties_text`.
    pub properties_file: &'a Path,
    pub output_file: &'a Path,
    /// Where the worker writes `Launch::private_text`.
    pub private_file: &'a Path,
    pub job_types: &'a JobTypes,
    pub limits: &'a Limits,
    /// The values of the secrets that the job names.
    pub secrets: &'a SecretValues,
    /// The names of the files in a folder, in any order; none if it cannot be read.
    pub list_dir: &'a dyn Fn(&Path) -> Vec<String>,
}

/// What to run. With no commands the attempt succeeds at once, and only `working_dir` and `warnings` are filled in.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Launch {
    /// The program and arguments of each process, in order.
    pub commands: Vec<Vec<String>>,
    /// Runs after a kill or a timeout.
    pub on_kill: Option<Vec<String>>,
    /// Each name once.
    pub env: Vec<(String, String)>,
    pub working_dir: PathBuf,
    /// The content of `$JOB_PROP_FILE`.
    pub properties_text: String,
    /// The content of `$JOBTYPE_PRIVATE_PROP_FILE`.
    pub private_text: String,
    pub timeout: Option<SignedDuration>,
    pub succeed_on_failure: bool,
    /// `user.to.proxy`, unless it merely defaults to whoever submitted the run.
    pub proxy_user: Option<String>,
    /// What the job says it needs, or 0.
    pub memory_bytes: u64,
    /// Lines for the attempt's log.
    pub warnings: Vec<String>,
    /// What the log must not show: the job's secrets, and its password-like values.
    pub hidden: Secrets,
    /// What the outputs must not hold: the secrets alone, since jobs do hand passwords on.
    pub hidden_from_outputs: Secrets,
}

/// An error is the reason that the attempt fails, before any command runs.
pub fn prepare(spec: &JobSpec, host: &Host) -> Result<Launch, String> {
    let stand_ins = StandIns::new(secret::names(&spec.properties), host.secrets);
    let mut launch = with_stand_ins(spec, host, &stand_ins).map_err(|reason| stand_ins.as_written(&reason))?;
    let arguments = launch.commands.iter_mut().chain(&mut launch.on_kill).flatten();
    arguments.chain(launch.env.iter_mut().map(|(_, value)| value)).for_each(|text| stand_ins.reveal_in(text));
    launch.warnings.iter_mut().for_each(|warning| *warning = stand_ins.as_written(warning));
    Ok(launch)
}

fn with_stand_ins(spec: &JobSpec, host: &Host, stand_ins: &StandIns) -> Result<Launch, String> {
    let job_type = host.job_types.get(spec.job_type.trim())?;
    let job_dir = built_ins::without_dots(&host.project_dir.join(&*spec.directory));
    let properties = built_ins::merge_layers(spec, host, job_type, &job_dir, stand_ins);
    let mut resolver = Resolver::at(&properties, spec.time.in_tz(&spec.zone).ok(), host.limits);

    let working_dir = match job_type.action {
        Action::Nothing => job_dir,
        _ => built_ins::settle_working_dir(&mut resolver, host.project_dir, job_dir)?,
    };
    built_ins::settle_jvm_args(&mut resolver, spec);
    let mut launch = Launch { working_dir, ..Launch::default() };
    if !matches!(job_type.action, Action::Nothing) {
        secret::mentions(&spec.properties).try_for_each(|mention| check_secret(&mention, host.secrets))?;
        if stand_ins.values().map(str::len).sum::<usize>() > MOST_MASKED_BYTES {
            return Err(format!("its secrets together are over the limit of {MOST_MASKED_BYTES} bytes; name fewer"));
        }
        add_processes(&mut launch, &mut resolver, job_type, stand_ins, spec, host)?;
        launch.timeout = setting(&mut resolver, keys::TIMEOUT, keys::duration)?;
        launch.succeed_on_failure = resolver.get(keys::SUCCEED_ON_FAILURE)?.is_some_and(|value| keys::boolean(&value));
        launch.proxy_user = built_ins::proxy_user(&mut resolver, job_type)?;
        launch.private_text.clone_from(&job_type.private_text);
        launch.properties_text = listing::resolved_file(&mut resolver, stand_ins, spec.time, &mut launch.warnings);
        launch.hidden_from_outputs = stand_ins.values().collect();
        launch.hidden.clone_from(&launch.hidden_from_outputs);
        launch.hidden.learn(&mut resolver);
        launch.hidden.learn_plain(&job_type.private);
    }
    if resolver.get("job.dump.properties").is_ok_and(|value| value.is_some_and(|value| keys::boolean(&value))) {
        launch.warnings.extend(listing::masked_lines(&mut resolver));
    }
    Ok(launch)
}

/// Even in a key that no command uses: the job may read it from its file, and try the text there as a password.
fn check_secret(mention: &Mention, values: &SecretValues) -> Result<(), String> {
    let cause = match mention.name {
        Some(name) if values.0.contains_key(name) => return Ok(()),
        Some(name) => secret::not_set(name),
        None => secret::NOT_A_NAME.into(),
    };
    Err(format!("{} {cause}", describe(mention.property)))
}

fn add_processes<'a>(
    launch: &mut Launch,
    resolver: &mut Resolver<'a>,
    job_type: &'a JobType,
    stand_ins: &StandIns,
    spec: &JobSpec,
    host: &Host,
) -> Result<(), String> {
    let use_shell = setting(resolver, keys::SHELL, |value| keys::choice(value, "false", "true"))?;
    let mut lines = CommandLines::new(job_type, stand_ins, use_shell.unwrap_or(false))?;
    let mut scope = Scope { resolver, job_type, working_dir: &launch.working_dir, list_dir: host.list_dir };
    launch.commands = match &job_type.action {
        Action::Nothing => Vec::new(),
        Action::Commands(key) => lines.numbered(key, scope.resolver, &mut launch.warnings)?,
        Action::Argv(rules) => vec![scope.command(rules)?],
    };
    launch.on_kill = lines.optional(keys::ON_KILL, scope.resolver)?;
    launch.memory_bytes = memory(&mut scope, host.limits)?;

    let mut env = job_environment(scope.resolver)?;
    for (name, rule) in &job_type.env {
        env.extend(scope.text(rule)?.map(|value| (name.clone(), value)));
    }
    env.extend(lines.into_environment());
    env.extend(standard_environment(spec, host).map(|(name, value)| (name.to_owned(), value)));
    launch.env = env.into_iter().collect();
    Ok(())
}

/// Reads a setting. `read` gives an error that continues a sentence whose subject is the key.
fn setting<T>(
    resolver: &mut Resolver,
    key: &str,
    read: impl Fn(&str) -> Result<T, String>,
) -> Result<Option<T>, String> {
    let Some((property, value)) = resolver.find(key)? else { return Ok(None) };
    read(&value.text).map(Some).map_err(|cause| {
        let cause = if value.holds_secret { cause.replace(&*value.text, MASK) } else { cause };
        format!("{} {cause}", describe(property))
    })
}

/// The memory that a job of a JVM type asks for. Its heap sizes may come from parameters, so an upload's check of
/// them is not enough.
fn memory(scope: &mut Scope, limits: &Limits) -> Result<u64, String> {
    let Some(rule) = &scope.job_type.memory else { return Ok(0) };
    for (key, limit) in [("Xms", limits.max_xms_bytes), ("Xmx", limits.max_xmx_bytes)] {
        setting(scope.resolver, key, |size| {
            if size.trim().is_empty() || numbers::memory_bytes(size)? <= limit {
                return Ok(());
            }
            Err(format!("is above the site's limit of {}M; lower it, or have the limit raised", limit >> 20))
        })?;
    }
    scope.text(rule)?.map_or(Ok(0), |size| {
        let name = &scope.job_type.name;
        numbers::memory_bytes(&size).map_err(|_| format!("the memory of a `{name}` job must be a size such as `512M`"))
    })
}

fn job_environment(resolver: &mut Resolver) -> Result<BTreeMap<String, String>, String> {
    let variables = resolver.properties().with_prefix("env.").map(|(name, property)| {
        let value = resolver.get(&property.key)?.unwrap_or_default();
        if name.is_empty() || name.contains(['=', '\0']) {
            return Err(format!("{} does not name a variable; write it as `env.NAME=value`", describe(property)));
        }
        if value.contains('\0') {
            return Err(format!("{} holds a NUL character, which no variable can; remove it", describe(property)));
        }
        Ok((name.to_owned(), value.as_ref().to_owned()))
    });
    variables.collect()
}

fn standard_environment(spec: &JobSpec, host: &Host) -> [(&'static str, String); 5] {
    let name = built_ins::job_name(spec);
    let flow = spec.properties.value("azkaban.flow.flowid").unwrap_or(&spec.flow);
    let owner = format!("{}__{flow}__{name}__{}__{}", spec.project, spec.id.run, spec.submitted_by);
    let path = |path: &Path| path.to_string_lossy().into_owned();
    [
        ("JOB_NAME", name.to_owned()),
        ("JOB_PROP_FILE", path(host.properties_file)),
        ("JOB_OUTPUT_PROP_FILE", path(host.output_file)),
        ("JOBTYPE_PRIVATE_PROP_FILE", path(host.private_file)),
        ("KRB5CCNAME", format!("/tmp/krb5cc__{}", owner.replace([' ', '/'], "_"))),
    ]
}

#[cfg(test)]
mod tests;
#[cfg(test)]
mod tests_of_secrets;
