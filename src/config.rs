//! Each setting is a flag, a `WEIR_*` variable and a key of the optional TOML file, in that order of precedence.
//!
//! A setting is any argument that has a variable. The file's values become those arguments' defaults.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Arg, Command, Parser};

use crate::{display, help};

pub fn parse<Cli: Parser>() -> Result<Cli> {
    let mut command = Cli::command();
    let variables: BTreeSet<String> =
        settings(&command).iter().filter_map(|arg| Some(arg.get_env()?.to_str()?.into())).collect();
    let lenient = command.clone().ignore_errors(true).try_get_matches().ok();
    let file = lenient.as_ref().and_then(|matches| matches.get_one::<PathBuf>("config"));
    if let Some(file) = file {
        let values = read(file, &command).with_context(|| file.display().to_string())?;
        command = with_defaults(command, &values);
    }
    let matches = help::with_examples(command.clone()).try_get_matches().unwrap_or_else(|mut error| {
        if let Some(file) = file.filter(|_| error.kind() == ErrorKind::ValueValidation) {
            let tip = format!("the value may come from {}", file.display());
            error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
        }
        error.exit()
    });
    let cli = Cli::from_arg_matches(&matches)?;
    hide_credentials(&command)?;
    let is_known = |name: &str| variables.contains(name) || name.starts_with(weir_shared::secret::VARIABLE_PREFIX);
    for (name, _) in std::env::vars_os() {
        if let Some(name) = name.to_str().filter(|name| name.starts_with("WEIR_") && !is_known(name)) {
            display::warning(format_args!("{name} is not a setting of Weir, and is ignored"));
        }
    }
    Ok(cli)
}

/// Any process can read a command line, jobs included. So if it holds credentials, this starts again with them in the
/// environment, and does not return.
fn hide_credentials(command: &Command) -> Result<()> {
    let credentials: Vec<&Arg> = settings(command).into_iter().filter(|arg| arg.is_hide_env_values_set()).collect();
    let mut again = std::process::Command::new(std::env::current_exe()?);
    let mut words = std::env::args_os();
    words.next().map(|name| again.arg0(name));
    while let Some(word) = words.next() {
        let text = word.to_str().and_then(|word| word.strip_prefix("--")).unwrap_or_default();
        let (flag, value) = text.split_once('=').map_or((text, None), |(flag, value)| (flag, Some(value.into())));
        match credentials.iter().find(|arg| arg.get_long() == Some(flag)).and_then(|arg| arg.get_env()) {
            Some(variable) => again.env(variable, value.or_else(|| words.next()).unwrap_or_default()),
            None => again.arg(word),
        };
    }
    if again.get_envs().next().is_some() {
        return Err(again.exec()).context("cannot start again without the credentials on the command line");
    }
    Ok(())
}

fn settings(command: &Command) -> Vec<&Arg> {
    let own = command.get_arguments().filter(|arg| arg.get_env().is_some());
    own.chain(command.get_subcommands().flat_map(settings)).collect()
}

/// An error gives only the line's number: the line itself may hold a password.
pub fn read_table(file: &Path) -> Result<toml::Table> {
    let text = std::fs::read_to_string(file)?;
    text.parse().or_else(|error: toml::de::Error| {
        let line = text.as_bytes()[..error.span().map_or(0, |span| span.start)].split(|&byte| byte == b'\n').count();
        bail!("line {line}: {}", error.message())
    })
}

/// By the flag's name. One file can serve every subcommand.
fn read(file: &Path, command: &Command) -> Result<BTreeMap<String, Vec<String>>> {
    let table = read_table(file)?;
    let flags: BTreeSet<&str> =
        settings(command).iter().filter_map(|arg| arg.get_long()).filter(|flag| *flag != "config").collect();
    // A relative path starts from the file's own folder.
    let is_path = |flag: &str| {
        let names =
            settings(command).into_iter().filter(|arg| arg.get_long() == Some(flag)).filter_map(Arg::get_value_names);
        names.flatten().any(|name| name == "FILE" || name == "DIR")
    };
    let mut values = BTreeMap::new();
    for (key, value) in table {
        let flag = key.replace('_', "-");
        if value.is_table() {
            bail!("`{key}` is a section, and settings go at the top level");
        }
        if !flags.contains(flag.as_str()) {
            let nearest =
                flags.iter().min_by_key(|known| strsim::osa_distance(known, &flag)).copied().unwrap_or_default();
            bail!("`{key}` is not a setting; the nearest is `{nearest}`");
        }
        let items = if let toml::Value::Array(items) = value { items } else { vec![value] };
        let as_text = |item| match item {
            toml::Value::String(path) if is_path(&flag) => Ok(file.with_file_name(path).to_string_lossy().into()),
            toml::Value::String(text) => Ok(text),
            toml::Value::Array(_) | toml::Value::Table(_) => bail!("`{key}` must be a string, a number or a boolean"),
            other => Ok(other.to_string()),
        };
        values.insert(flag.clone(), items.into_iter().map(as_text).collect::<Result<_>>()?);
    }
    Ok(values)
}

fn with_defaults(command: Command, values: &BTreeMap<String, Vec<String>>) -> Command {
    let command = command.mut_args(|arg| match arg.get_env().and(arg.get_long()).and_then(|flag| values.get(flag)) {
        Some(value) => arg.default_values(value).required(false).hide_default_value(true),
        None => arg,
    });
    command.mut_subcommands(|subcommand| with_defaults(subcommand, values))
}
