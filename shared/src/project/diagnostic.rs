//! What the loader has to say about a project, gathered so that it can all be said at once.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::properties::Location;

/// Of errors, and again of warnings.
const MAX_LISTED: usize = 100;
const MAX_QUOTED_CHARS: usize = 120;
/// Pairs of characters that the suggestions for one project may compare.
const SUGGESTION_EFFORT: usize = 100_000_000;

/// An error or a warning about one place in a project.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Diagnostic {
    /// A path within the project, or the name of the project's folder or zip.
    pub file: String,
    /// From 1.
    pub line: Option<u32>,
    /// The cause.
    pub message: String,
    /// The remedy.
    pub help: Option<String>,
    /// Set when this warns of a job type, so that a caller who knows the site's types can drop it.
    #[serde(skip)]
    pub unknown_type: Option<String>,
}

impl Diagnostic {
    /// About a file as a whole.
    pub fn of(file: &str, message: impl Into<String>, help: impl Into<String>) -> Self {
        Self { file: file.to_owned(), line: None, message: message.into(), help: Some(help.into()), unknown_type: None }
    }

    pub fn at(location: &Location, message: impl Into<String>, help: impl Into<String>) -> Self {
        Self { line: Some(location.line), ..Self::of(&location.file, message, help) }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_printable(f, self.file.chars())?;
        if let Some(line) = self.line {
            write!(f, ":{line}")?;
        }
        f.write_str(": ")?;
        write_printable(f, self.message.chars())?;
        if let Some(help) = &self.help {
            f.write_str("\n  help: ")?;
            write_printable(f, help.chars())?;
        }
        Ok(())
    }
}

impl std::error::Error for Diagnostic {}

/// A project's text must not be able to drive the terminal that shows it.
fn write_printable(f: &mut fmt::Formatter<'_>, mut text: impl Iterator<Item = char>) -> fmt::Result {
    text.try_for_each(|c| if c.is_control() { write!(f, "{}", c.escape_default()) } else { write!(f, "{c}") })
}

/// Text from a project as a message shows it: in backticks, and cut short.
pub(super) struct Quoted<'a>(pub &'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut chars = self.0.chars();
        f.write_str("`")?;
        write_printable(f, chars.by_ref().take(MAX_QUOTED_CHARS))?;
        f.write_str(if chars.next().is_some() { "...`" } else { "`" })
    }
}

/// A size in the largest binary unit that divides it.
pub(super) struct Size(pub u64);

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = [(1 << 30, "GiB"), (1 << 20, "MiB"), (1 << 10, "KiB")];
        let divides = |&(unit, _): &(u64, &str)| self.0 >= unit && self.0.is_multiple_of(unit);
        let (unit, name) = units.into_iter().find(divides).unwrap_or((1, "bytes"));
        write!(f, "{} {name}", self.0 / unit)
    }
}

#[derive(Default)]
pub(super) struct Report {
    errors: Listing,
    warnings: Listing,
    suggestion_effort: usize,
}

impl Report {
    pub fn error(&mut self, diagnostic: Diagnostic) {
        self.errors.push(diagnostic);
    }

    pub fn warn(&mut self, diagnostic: Diagnostic) {
        self.warnings.push(diagnostic);
    }

    pub fn has_errors(&self) -> bool {
        !self.errors.listed.is_empty()
    }

    /// `remedy`, led by the candidate that `wrong` is most likely a slip for, if there is one.
    pub fn suggest<'a>(&mut self, wrong: &str, candidates: impl IntoIterator<Item = &'a str>, remedy: &str) -> String {
        let tolerance = (wrong.len() / 3).max(1);
        let mut best: Option<(usize, &str)> = None;
        for candidate in candidates {
            let comparable = wrong.len().abs_diff(candidate.len()) <= tolerance && candidate != wrong;
            self.suggestion_effort += if comparable { (wrong.len() + 8) * (candidate.len() + 8) } else { 8 };
            if self.suggestion_effort > SUGGESTION_EFFORT {
                // The nearest of those seen so far could mislead.
                return remedy.to_owned();
            }
            if comparable {
                let distance = strsim::osa_distance(&wrong.to_lowercase(), &candidate.to_lowercase());
                let is_close = distance <= tolerance && distance < wrong.len();
                if is_close && best.is_none_or(|best| (distance, candidate) < best) {
                    best = Some((distance, candidate));
                }
            }
        }
        best.map_or_else(|| remedy.to_owned(), |(_, name)| format!("change it to {}, or {remedy}", Quoted(name)))
    }

    /// The errors and the warnings, each in file order.
    pub fn finish(self, project: &str) -> (Vec<Diagnostic>, Vec<Diagnostic>) {
        (self.errors.finish(project, "errors"), self.warnings.finish(project, "warnings"))
    }
}

#[derive(Default)]
struct Listing {
    listed: Vec<Diagnostic>,
    unlisted: usize,
}

impl Listing {
    fn push(&mut self, diagnostic: Diagnostic) {
        if self.listed.contains(&diagnostic) {
            return;
        }
        if self.listed.len() < MAX_LISTED {
            self.listed.push(diagnostic);
        } else {
            self.unlisted += 1;
        }
    }

    fn finish(mut self, project: &str, kind: &str) -> Vec<Diagnostic> {
        self.listed.sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
        if self.unlisted > 0 {
            let message = format!("more {kind} are not listed: {} of them", self.unlisted);
            self.listed.push(Diagnostic::of(project, message, "fix those above to see the rest"));
        }
        self.listed
    }
}
