//! Makes processes of the command lines that a job writes itself: `command`, `command.N` and `weir.on.kill`.

use super::argv::split_command;
use super::resolver::{Resolver, describe};
use super::shell::ShellValues;
use super::stand_ins::StandIns;
use super::text::Resolved;
use super::types::JobType;
use crate::keys;
use crate::properties::{Origin, Property};

pub(super) struct CommandLines<'a> {
    job_type: &'a JobType,
    stand_ins: &'a StandIns<'a>,
    /// Present when the lines go to `sh -c`.
    shell: Option<ShellValues>,
}

impl<'a> CommandLines<'a> {
    pub fn new(job_type: &'a JobType, stand_ins: &'a StandIns, use_shell: bool) -> Result<Self, String> {
        if use_shell && job_type.filter.is_some() {
            return Err(format!(
                "the site restricts the commands of type `{}`, and a shell could run others; remove `{}`",
                job_type.name,
                keys::SHELL
            ));
        }
        Ok(Self { job_type, stand_ins, shell: use_shell.then(ShellValues::default) })
    }

    /// The commands in `key`, `key.1`, `key.2` and so on, up to the first missing number.
    pub fn numbered(
        &mut self,
        key: &str,
        resolver: &mut Resolver,
        warnings: &mut Vec<String>,
    ) -> Result<Vec<Vec<String>>, String> {
        let (property, line) = resolver
            .find(key)?
            .ok_or_else(|| format!("a job of type `{}` needs `{key}`, the command to run", self.job_type.name))?;
        let mut commands = vec![self.arguments(property, &line)?];
        while let Some((property, line)) = resolver.find(&format!("{key}.{}", commands.len()))? {
            commands.push(self.arguments(property, &line)?);
        }
        let missing = commands.len();
        let is_past_gap = |rest: &str| rest.strip_prefix('.').and_then(|n| n.parse::<usize>().ok()) > Some(missing);
        if let Some((_, skipped)) = resolver.properties().with_prefix(key).find(|(rest, _)| is_past_gap(rest)) {
            warnings.push(format!("{} does not run, because there is no `{key}.{missing}`", describe(skipped)));
        }
        Ok(commands)
    }

    /// A blank value sets nothing, so that a job can turn off a command that it inherits.
    pub fn optional(&mut self, key: &str, resolver: &mut Resolver) -> Result<Option<Vec<String>>, String> {
        let found = resolver.find(key)?.filter(|(_, line)| !line.text.trim().is_empty());
        found.map(|(property, line)| self.arguments(property, &line)).transpose()
    }

    /// The variables that the scripts refer to.
    pub fn into_environment(self) -> impl Iterator<Item = (String, String)> {
        self.shell.into_iter().flat_map(ShellValues::into_environment)
    }

    fn arguments(&mut self, property: &Property, line: &Resolved) -> Result<Vec<String>, String> {
        let refuse = |cause: &str| format!("{} {cause}", describe(property));
        if line.text.contains('\0') {
            return Err(refuse("holds a NUL character, which no command can be given; remove it"));
        }
        let arguments = match &mut self.shell {
            _ if line.text.trim().is_empty() => Vec::new(),
            None => split_command(&line.text),
            Some(_) if matches!(property.origin, Origin::Parameter | Origin::Output) => {
                return Err(refuse("cannot be a command: with `weir.shell=true` it is only data; set it in the job"));
            }
            Some(values) => vec!["sh".to_owned(), "-c".to_owned(), values.script(line).map_err(|c| refuse(&c))?],
        };
        if arguments.is_empty() {
            return Err(refuse("is empty; give it a command to run"));
        }
        if let Some(filter) = &self.job_type.filter {
            let revealed = Vec::from_iter(arguments.iter().map(|argument| self.stand_ins.reveal(argument).into()));
            filter.admit(&self.stand_ins.reveal(&line.text), &revealed).map_err(|cause| refuse(&cause))?;
        }
        Ok(arguments)
    }
}
