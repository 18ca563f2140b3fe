//! Picks the files that define a project, by their paths alone, and reads them.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::Arc;

use super::archive::{Archive, IGNORED_FOLDER};
use super::diagnostic::{Diagnostic, Quoted, Report, Size};
use crate::properties::Location;

const MAX_FILE_BYTES: u64 = 64 << 20;
const MAX_PROPERTIES_BYTES: u64 = 4 << 20;
const MAX_TOTAL_BYTES: u64 = 128 << 20;

/// The files of each kind are in path order.
pub(super) enum Definitions {
    Flow1 { jobs: Vec<Definition>, properties: Vec<Definition> },
    Flow2 { project: Definition, flows: Vec<Definition> },
}

pub(super) struct Definition {
    pub path: Arc<str>,
    pub bytes: Vec<u8>,
}

impl Definition {
    /// Empty at the project's root.
    pub fn folder(&self) -> &str {
        split(&self.path).0
    }

    /// The file's name without its last extension.
    pub fn stem(&self) -> &str {
        let name = split(&self.path).1;
        name.rsplit_once('.').map_or(name, |(stem, _)| stem).trim()
    }

    pub fn line(&self, line: u32) -> Location {
        Location { file: self.path.clone(), line }
    }

    pub fn text(&self) -> Text<'_> {
        let (content, _, has_errors) = encoding_rs::UTF_8.decode(&self.bytes);
        Text { content, has_errors }
    }
}

pub(super) struct Text<'a> {
    pub content: Cow<'a, str>,
    has_errors: bool,
}

impl Text<'_> {
    /// Whether `part` of this text stands for bytes that did not decode.
    pub fn is_undecodable(&self, part: &str) -> bool {
        self.has_errors && part.contains(char::REPLACEMENT_CHARACTER)
    }
}

/// The folder and the name.
fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

/// `folder` and each one above it, ending with the root.
pub(super) fn folders_from(folder: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(folder), |folder| (!folder.is_empty()).then(|| split(folder).0))
}

/// Warns of a file that would be among them but for the case of its extension.
fn with_extension<'a>(paths: &'a [Arc<str>], extension: &str, report: &mut Report) -> Vec<&'a Arc<str>> {
    let is_hidden = |path: &str| {
        let (folder, name) = split(path);
        name.starts_with('.') || folder.split('/').any(|part| part == IGNORED_FOLDER || part == "__MACOSX")
    };
    let has_it = |path: &str| path.rfind('.').is_some_and(|dot| path[dot..].eq_ignore_ascii_case(extension));
    let candidates = paths.iter().filter(|path| has_it(path) && !is_hidden(path));
    let (exact, miscased): (Vec<_>, Vec<_>) = candidates.partition(|path| path.ends_with(extension));
    for path in miscased {
        let message = "the file is not read, because its extension is not in lower case";
        report.warn(Diagnostic::of(path, message, format!("if it is a definition, end its name with `{extension}`")));
    }
    exact
}

pub(super) fn read(archive: &mut Archive, report: &mut Report) -> Result<Definitions, Diagnostic> {
    let paths = archive.file_paths();
    let [projects, flows, jobs] =
        [".project", ".flow", ".job"].map(|extension| with_extension(&paths, extension, report));
    let mut reader = Reader { archive, total_bytes: 0 };
    if let Some(&project) = projects.iter().min_by_key(|path| path.matches('/').count()) {
        for other in projects.iter().filter(|&&other| other != project && split(other).0 == split(project).0) {
            let message = format!("{} and {} are in one folder", Quoted(project), Quoted(other));
            report.error(Diagnostic::of(other, message, "keep only one `.project` file"));
        }
        if let (Some(job), []) = (jobs.first(), &flows[..]) {
            let message = format!("`.job` files are not read, because {} makes this Flow 2.0", Quoted(project));
            report.warn(Diagnostic::of(job, message, "remove the `.project` file, or write `.flow` files"));
        }
        return Ok(Definitions::Flow2 { project: reader.read(project)?, flows: reader.read_all(&flows)? });
    }
    if let Some(flow) = flows.first() {
        let message = "`.flow` files are not read, because the project has no `.project` file";
        let help = "add a file such as `flow20.project` with the line `azkaban-flow-version: 2.0`";
        report.warn(Diagnostic::of(flow, message, help));
    }
    let mut properties = seen_by(&jobs, with_extension(&paths, ".properties", report));
    properties.retain(|path| {
        // It may well be an application's own data, which is no reason to refuse the project.
        let fault = match reader.archive.size(path) {
            Some(size) if size <= MAX_PROPERTIES_BYTES => return true,
            Some(_) => format!("is larger than {}", Size(MAX_PROPERTIES_BYTES)),
            None => "is a link that leads to no file".to_owned(),
        };
        let help = "put the properties that jobs need in another `.properties` file";
        report.warn(Diagnostic::of(path, format!("the file {fault}, so jobs do not see its properties"), help));
        false
    });
    Ok(Definitions::Flow1 { jobs: reader.read_all(&jobs)?, properties: reader.read_all(&properties)? })
}

/// The `.properties` files that lie beside or above some job. The others are only data.
fn seen_by<'a>(jobs: &[&Arc<str>], mut properties: Vec<&'a Arc<str>>) -> Vec<&'a Arc<str>> {
    let mut folders = HashSet::new();
    for job in jobs {
        for folder in folders_from(split(job).0) {
            if !folders.insert(folder) {
                break;
            }
        }
    }
    properties.retain(|path| folders.contains(split(path).0));
    properties
}

struct Reader<'a> {
    archive: &'a mut Archive,
    total_bytes: u64,
}

impl Reader<'_> {
    fn read_all(&mut self, paths: &[&Arc<str>]) -> Result<Vec<Definition>, Diagnostic> {
        paths.iter().map(|path| self.read(path)).collect()
    }

    fn read(&mut self, path: &Arc<str>) -> Result<Definition, Diagnostic> {
        let size = self.archive.size(path).unwrap_or_default();
        self.total_bytes = self.total_bytes.saturating_add(size);
        let message = if size > MAX_FILE_BYTES {
            format!("the file is larger than {}, the limit for a definition", Size(MAX_FILE_BYTES))
        } else if self.total_bytes > MAX_TOTAL_BYTES {
            format!("the project's definitions are larger than {} in all", Size(MAX_TOTAL_BYTES))
        } else {
            return Ok(Definition { path: path.clone(), bytes: self.archive.read(path)? });
        };
        Err(Diagnostic::of(path, message, "split it, or move bulk data into files that the jobs read"))
    }
}
