//! Reads a project folder or zip, in either of Azkaban's formats.
//!
//! Only `archive` touches the disk. The definitions that it yields become a [`Project`] by pure functions, which
//! carry on past a fault so that all of a project's faults are reported together.

mod api;
mod archive;
mod budget;
mod changes;
mod checks;
mod definitions;
mod diagnostic;
mod flow1;
mod flow2;
mod flow_settings;
mod graph;
mod java_properties;
mod layers;
mod model;
mod siblings;
#[cfg(test)]
pub(crate) mod tests;
mod trigger;
mod yaml;

use std::fs::File;
use std::path::Path;

pub use self::api::*;
use self::archive::Archive;
pub use self::archive::{fingerprints, pack, unpack, unpacked_size};
use self::budget::Budget;
pub use self::changes::{Change, Fingerprints, Preview, Subject};
use self::definitions::Definitions;
pub use self::diagnostic::Diagnostic;
use self::diagnostic::Report;
use self::graph::Format;
pub use self::java_properties::read_properties;
pub use self::model::{Emails, Flow, Node, Project, Scope, Trigger, TriggerDependency};
use crate::limits::Limits;

/// The type of a node that embeds a flow.
const FLOW_TYPE: &str = "flow";

#[derive(Clone, Debug, PartialEq)]
pub struct Loaded {
    /// `None` exactly when there are errors. Otherwise no flow is empty, reaches a cycle or passes the limits, and
    /// the nested ids of a flow are distinct.
    pub project: Option<Project>,
    pub errors: Vec<Diagnostic>,
    pub warnings: Vec<Diagnostic>,
}

/// A project whose graph has not been checked.
struct Draft {
    project: Project,
    output_uses: Vec<siblings::OutputUse>,
}

/// Loads a folder or a zip. A zip that loads will also unpack.
pub fn load(path: &Path, limits: &Limits) -> Loaded {
    load_archive(Archive::open(path, limits), &path.to_string_lossy(), limits)
}

/// Loads a zip, wherever the file's cursor is. `name` is what diagnostics call it.
pub fn load_zip(file: File, name: &str, limits: &Limits) -> Loaded {
    load_archive(Archive::open_zip(file, name, limits), name, limits)
}

fn load_archive(archive: Result<Archive, Diagnostic>, name: &str, limits: &Limits) -> Loaded {
    let mut report = Report::default();
    let definitions = archive.and_then(|mut archive| {
        archive.faults().into_iter().for_each(|fault| report.error(fault));
        definitions::read(&mut archive, &mut report)
    });
    let built = definitions.and_then(|definitions| build(&definitions, limits, &mut report));
    let project = built.map_err(|fault| report.error(fault)).ok().filter(|_| !report.has_errors());
    if project.as_ref().is_some_and(|project| project.runnable.is_empty()) {
        let help = "add `.job` files, or `.flow` files and a `.project` file";
        report.warn(Diagnostic::of(name, "the project has no flows", help));
    }
    let (errors, warnings) = report.finish(name);
    Loaded { project, errors, warnings }
}

/// Fails only on a fault that makes it pointless to look for more; the others go to `report`.
fn build(definitions: &Definitions, limits: &Limits, report: &mut Report) -> Result<Project, Diagnostic> {
    let budget = Budget::default();
    let (format, draft) = match definitions {
        Definitions::Flow1 { jobs, properties } => {
            (Format::Flow1, flow1::build(jobs, properties, limits, &budget, report)?)
        }
        Definitions::Flow2 { project, flows } => {
            (Format::Flow2, flow2::build(project, flows, limits, &budget, report)?)
        }
    };
    graph::check(&draft, format, limits, &budget, report)?;
    Ok(draft.project)
}
