//! The tree that a project's entries form, checked to be one that can be written to disk and never leads outside.

use std::collections::HashMap;
use std::sync::Arc;

use crate::limits::Limits;
use crate::project::diagnostic::{Diagnostic, Quoted, Size};

const MAX_NAME_BYTES: usize = 255;
/// Leaves room under `PATH_MAX` for the directory that a run is unpacked into.
pub(super) const MAX_PATH_BYTES: usize = 1024;
/// As many as Linux follows.
const MAX_LINK_HOPS: usize = 40;
const ROOT: usize = 0;

/// Why an entry cannot be part of a project, and the remedy.
pub(super) type Refusal = (String, &'static str);

#[derive(Debug)]
pub(super) enum Kind {
    Folder,
    /// `content` is the number by which the file's source knows it.
    File {
        size: u64,
        executable: bool,
        content: usize,
    },
    Link {
        target: String,
    },
}

#[derive(Debug)]
pub(super) struct Entry {
    /// Relative, with `/` between plain names.
    pub path: Arc<str>,
    pub kind: Kind,
    parent: usize,
}

/// Where a path leads: to an entry, or some levels below one, among names that do not exist yet.
#[derive(Clone, Copy)]
struct Place {
    entry: usize,
    levels_below: usize,
}

pub(super) struct Layout {
    /// A folder comes before what it holds, whether or not the source listed it.
    entries: Vec<Entry>,
    children: HashMap<(usize, Box<str>), usize>,
    link_ends: HashMap<usize, Place>,
    file_bytes: u64,
    /// Entries that were refused. The rest of the layout is sound without them.
    pub faults: Vec<Diagnostic>,
    listed: u64,
    source: String,
    limits: Limits,
}

impl Layout {
    pub fn new(source: &str, limits: &Limits) -> Self {
        Self {
            entries: vec![Entry { path: "".into(), kind: Kind::Folder, parent: ROOT }],
            children: HashMap::new(),
            link_ends: HashMap::new(),
            file_bytes: 0,
            faults: Vec::new(),
            listed: 0,
            source: source.to_owned(),
            limits: *limits,
        }
    }

    pub fn entries(&self) -> &[Entry] {
        &self.entries[1..]
    }

    /// Takes an entry under the name that its source gives it. Fails only when a limit is passed.
    pub fn add(&mut self, name: &[u8], kind: Result<Kind, Refusal>) -> Result<(), Diagnostic> {
        self.listed += 1;
        if let Err((cause, help)) = kind.and_then(|kind| self.insert(name, kind)) {
            let shown = String::from_utf8_lossy(&name[..name.len().min(MAX_PATH_BYTES)]);
            self.faults.push(Diagnostic::of(&shown, cause, help));
        }
        let excess = if self.listed.max(self.entries().len() as u64) > self.limits.entries {
            format!("has more than {} files and folders", self.limits.entries)
        } else if self.file_bytes > self.limits.unpacked_bytes {
            format!("is larger than {} unpacked", Size(self.limits.unpacked_bytes))
        } else {
            return Ok(());
        };
        Err(too_large(&self.source, &excess))
    }

    fn insert(&mut self, name: &[u8], kind: Kind) -> Result<(), Refusal> {
        let names = plain_names(name)?;
        let Some((last, folders)) = names.split_last() else {
            return match kind {
                Kind::Folder => Ok(()),
                _ => Err(("a file has no name".to_owned(), "make the zip again")),
            };
        };
        let parent = folders.iter().try_fold(ROOT, |parent, folder| self.child(parent, folder, Kind::Folder))?;
        self.child(parent, last, kind).map(drop)
    }

    fn child(&mut self, parent: usize, name: &str, kind: Kind) -> Result<usize, Refusal> {
        let new = self.entries.len();
        let position = *self.children.entry((parent, name.into())).or_insert(new);
        if let Some(existing) = self.entries.get(position) {
            let path = Quoted(&existing.path);
            let cause = match (&existing.kind, kind) {
                (Kind::Folder, Kind::Folder) => return Ok(position),
                (Kind::Folder, _) | (_, Kind::Folder) => format!("{path} is both a folder and a file or link"),
                _ => format!("{path} is in the project twice"),
            };
            return Err((cause, "keep one of them, and make the zip again"));
        }
        if let Kind::File { size, .. } = kind {
            self.file_bytes = self.file_bytes.saturating_add(size);
        }
        let path = if parent == ROOT { name.into() } else { format!("{}/{name}", self.entries[parent].path).into() };
        self.entries.push(Entry { path, kind, parent });
        Ok(new)
    }

    /// Follows every link as the kernel would, once all entries are known.
    pub fn check_links(&mut self) {
        let mut ends = HashMap::new();
        for (position, entry) in self.entries.iter().enumerate() {
            if let Kind::Link { target } = &entry.kind
                && let Err(fault) = self.follow(position, 0, &mut ends)
            {
                let message = format!("the link to {} {fault}", Quoted(target));
                let help = "replace it with a copy, or with a relative link that stays inside the project";
                self.faults.push(Diagnostic::of(&entry.path, message, help));
            }
        }
        self.link_ends = ends.into_iter().filter_map(|(link, end)| Some((link, end.ok()?))).collect();
    }

    fn follow(&self, entry: usize, hops: usize, ends: &mut HashMap<usize, LinkEnd>) -> LinkEnd {
        let Kind::Link { target } = &self.entries[entry].kind else { return Ok(Place { entry, levels_below: 0 }) };
        if let Some(&end) = ends.get(&entry) {
            return end;
        }
        let end = match hops {
            MAX_LINK_HOPS => Err("leads in a circle, or through too many other links"),
            _ => self.walk(self.entries[entry].parent, target, hops + 1, ends),
        };
        ends.insert(entry, end);
        end
    }

    fn walk(&self, from: usize, target: &str, hops: usize, ends: &mut HashMap<usize, LinkEnd>) -> LinkEnd {
        const OUTSIDE: &str = "leads outside the project";
        if target.is_empty() || target.len() > MAX_PATH_BYTES || target.contains('\0') {
            return Err("is not a usable path");
        }
        if target.starts_with('/') {
            return Err(OUTSIDE);
        }
        let mut place = Place { entry: from, levels_below: 0 };
        for name in target.split('/') {
            match (name, place.levels_below) {
                ("" | ".", _) => {}
                ("..", 0) if place.entry == ROOT => return Err(OUTSIDE),
                ("..", 0) => place.entry = self.entries[place.entry].parent,
                ("..", _) => place.levels_below -= 1,
                (_, 0) => match self.children.get(&(place.entry, name.into())) {
                    Some(&child) => place = self.follow(child, hops, ends)?,
                    None => place.levels_below = 1,
                },
                _ => place.levels_below += 1,
            }
        }
        Ok(place)
    }

    /// The file that `path` names, itself or through a link.
    pub fn file(&self, path: &str) -> Option<&Entry> {
        let named =
            path.split('/').try_fold(ROOT, |folder, name| self.children.get(&(folder, name.into())).copied())?;
        let place = self.link_ends.get(&named).copied().unwrap_or(Place { entry: named, levels_below: 0 });
        Some(&self.entries[place.entry]).filter(|end| place.levels_below == 0 && matches!(end.kind, Kind::File { .. }))
    }
}

type LinkEnd = Result<Place, &'static str>;

pub(super) fn too_large(source: &str, excess: &str) -> Diagnostic {
    Diagnostic::of(
        source,
        format!("the project {excess}"),
        "leave out what its jobs do not need, or raise `max-archive`, `max-unpacked` or `max-entries`",
    )
}

/// Splits an entry's name at `/`, and at the `\` that some Windows tools write.
fn plain_names(name: &[u8]) -> Result<Vec<&str>, Refusal> {
    let Some(path) = str::from_utf8(name).ok().filter(|path| !path.contains('\0')) else {
        return Err(("the name is not UTF-8 text".to_owned(), "rename the file, or zip it with UTF-8 names"));
    };
    let names: Vec<_> = path.split(['/', '\\']).filter(|name| !matches!(*name, "" | ".")).collect();
    let has_drive = matches!(name, [letter, b':', b'/' | b'\\', ..] if letter.is_ascii_alphabetic());
    // Some tools list the root itself as `/`.
    let is_absolute = has_drive || (path.starts_with(['/', '\\']) && !names.is_empty());
    if is_absolute || names.contains(&"..") {
        let help = "make the zip from inside the project's folder, so that no path starts at `/` or holds `..`";
        return Err(("the path leads outside the project".to_owned(), help));
    }
    if path.len() > MAX_PATH_BYTES || names.iter().any(|name| name.len() > MAX_NAME_BYTES) {
        let cause = format!("the path is too long: a name may have {MAX_NAME_BYTES} bytes and a path {MAX_PATH_BYTES}");
        return Err((cause, "shorten it"));
    }
    Ok(names)
}
