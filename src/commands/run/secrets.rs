//! The secrets of a local run, from its caller's environment and a file.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use weir_shared::secret::{self, SecretValues, VARIABLE_PREFIX};

use crate::config;

pub fn gather(file: Option<&Path>) -> Result<SecretValues> {
    let mut values = BTreeMap::new();
    if let Some(file) = file {
        for (name, value) in config::read_table(file).with_context(|| file.display().to_string())? {
            let value = checked(&name, value.as_str()).with_context(|| format!("{}: `{name}`", file.display()))?;
            values.insert(name, value);
        }
    }
    // A CI service leaves the variable empty where it withholds a secret.
    for (variable, value) in std::env::vars_os().filter(|(_, value)| !value.is_empty()) {
        if let Some(name) = variable.to_str().and_then(|variable| variable.strip_prefix(VARIABLE_PREFIX)) {
            values.insert(name.into(), checked(name, value.to_str()).with_context(|| variable.display().to_string())?);
        }
    }
    Ok(SecretValues(values))
}

fn checked(name: &str, value: Option<&str>) -> Result<String> {
    let value = value.context("a secret must be a string in UTF-8")?;
    secret::check_name(name).and_then(|()| secret::check_value(value)).map_err(|cause| anyhow!(cause))?;
    Ok(value.into())
}
