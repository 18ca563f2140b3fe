//! Checks on properties and jobs that both formats share.

mod callbacks;
mod commands;
mod idle_keys;
mod memory;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::diagnostic::{Diagnostic, Quoted, Report};
use super::flow_settings::DEFAULT_PARAM_PREFIX;
use super::layers::{Layers, is_unresolved, location};
use super::model::Node;
use crate::job::{SHIPPED_TYPES, is_shipped_type};
use crate::keys;
use crate::limits::Limits;
use crate::properties::{Location, Properties};

/// Longer than any key that Weir knows, and short enough to compare with all of them.
const MAX_JUDGED_CHARS: usize = 200;

/// Checks what can be judged without knowing which jobs inherit it.
pub(super) fn check_properties(properties: &Properties, report: &mut Report) {
    let shortened = |text: &str| text.trim().chars().take(MAX_JUDGED_CHARS).collect::<String>();
    for property in properties.iter() {
        let key = property.key.strip_prefix(DEFAULT_PARAM_PREFIX).unwrap_or(&property.key);
        let Some(location) = location(property) else { continue };
        if key.starts_with("weir.") {
            if let Err(cause) = keys::check_weir_key(&shortened(key), &property.value) {
                let help = "correct it or remove it: keys that start with `weir.` are Weir's own";
                report.error(Diagnostic::at(location, shortened(&cause), help));
            }
        } else if [keys::RETRIES, keys::RETRY_BACKOFF].contains(&key)
            && !is_unresolved(&property.value)
            && keys::integer(&property.value).is_err()
        {
            let message = format!("`{key}` must be a whole number, not {}", Quoted(&property.value));
            let help = if key == keys::RETRIES { "give the number of extra attempts" } else { "give milliseconds" };
            report.warn(Diagnostic::at(location, message, help));
        } else if let Some((message, help)) = idle_keys::check(properties, property) {
            report.warn(Diagnostic::at(location, message, help));
        }
    }
}

/// A fault in one property, as one job sees it.
struct Finding<'a> {
    key: String,
    location: &'a Location,
    /// Continues "job `name` ".
    cause: String,
    help: String,
}

impl<'a> Finding<'a> {
    fn new(key: &str, location: &'a Location, cause: String, help: impl Into<String>) -> Self {
        Self { key: key.to_owned(), location, cause, help: help.into() }
    }
}

/// Checks jobs one by one, and reports a fault that many of them share only once.
pub(super) struct JobChecks {
    limits: Limits,
    reported: HashSet<(Arc<str>, u32, String)>,
    /// The first job of each type that Weir does not ship, and how many there are.
    unknown_types: BTreeMap<String, (Arc<str>, Location, usize)>,
}

impl JobChecks {
    pub fn new(limits: &Limits) -> Self {
        Self { limits: *limits, reported: HashSet::new(), unknown_types: BTreeMap::new() }
    }

    /// Reports the errors in a job's properties.
    pub fn refuse(&mut self, job: &str, layers: Layers<'_>, report: &mut Report) {
        let findings = memory::check(layers, &self.limits).into_iter().chain(callbacks::check(layers));
        findings.filter_map(|finding| self.first_report(job, finding)).for_each(|fault| report.error(fault));
    }

    /// Warns of what will load but probably not do what was meant.
    pub fn advise(&mut self, node: &Node, job_type: &str, layers: Layers<'_>, report: &mut Report) {
        if job_type == "command" {
            let findings = commands::check(&node.location, layers).into_iter();
            findings.filter_map(|finding| self.first_report(&node.name, finding)).for_each(|fault| report.warn(fault));
        } else if !job_type.is_empty() && !is_shipped_type(job_type) {
            let location = layers.setting("type").map_or(&node.location, |(_, location)| location);
            self.unknown_types.entry(job_type.to_owned()).or_insert((node.name.clone(), location.clone(), 0)).2 += 1;
        }
    }

    fn first_report(&mut self, job: &str, Finding { key, location, cause, help }: Finding<'_>) -> Option<Diagnostic> {
        let is_new = self.reported.insert((location.file.clone(), location.line, key));
        is_new.then(|| Diagnostic::at(location, format!("job {} {cause}", Quoted(job)), help))
    }

    pub fn finish(self, report: &mut Report) {
        for (job_type, (job, location, count)) in self.unknown_types {
            let subject = match count {
                1 => format!("job {} has", Quoted(&job)),
                _ => format!("job {} and {} more have", Quoted(&job), count - 1),
            };
            let message = format!("{subject} the type {}, which is not built in", Quoted(&job_type));
            let known = SHIPPED_TYPES.iter().copied();
            let help = report.suggest(&job_type, known, "define the type on the workers; without it the job fails");
            report.warn(Diagnostic { unknown_type: Some(job_type), ..Diagnostic::at(&location, message, help) });
        }
    }
}
