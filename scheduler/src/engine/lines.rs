//! The runs that have a job to start, and whose turn is next.
//!
//! The highest priority goes first. Within it, projects take turns: the one with the fewest jobs on workers, and among
//! equals the one that was served longest ago. Within a project, the oldest run goes first.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use weir_shared::ids::{RunId, Ticket, WorkerId};
use weir_shared::run::{Labels, NeedId};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Line {
    /// For any worker that has these labels.
    Shared(Arc<Labels>),
    Worker(WorkerId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Entry {
    pub priority: Reverse<i64>,
    pub project: i32,
    pub run: RunId,
    pub need: NeedId,
}

/// An entry, behind all that decides its turn. The lowest goes first.
pub(super) type Standing = (Reverse<i64>, Share, RunId, Entry);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Share {
    on_workers: u32,
    last_served: Ticket,
}

#[derive(Default)]
pub(super) struct Lines {
    lines: BTreeMap<Line, BTreeSet<Entry>>,
    shares: HashMap<i32, Share>,
}

impl Lines {
    pub fn add(&mut self, line: Line, entry: Entry) {
        self.lines.entry(line).or_default().insert(entry);
    }

    pub fn remove(&mut self, line: &Line, entry: Entry) {
        if self.lines.get_mut(line).is_some_and(|entries| entries.remove(&entry) && entries.is_empty()) {
            self.lines.remove(line);
        }
    }

    /// Those with anyone in them. The shared ones come first.
    pub fn all(&self) -> impl Iterator<Item = &Line> {
        self.lines.keys()
    }

    /// Looks at one entry for each project, however many runs wait.
    pub fn first(&self, line: &Line) -> Option<Standing> {
        let entries = self.lines.get(line)?;
        let next_project = |entry: &Entry| {
            let past_its_runs = Entry { run: RunId(i64::MAX), ..*entry };
            entries.range(past_its_runs..).next().filter(|next| next.priority == entry.priority).copied()
        };
        let standing = |entry: Entry| {
            (entry.priority, self.shares.get(&entry.project).copied().unwrap_or_default(), entry.run, entry)
        };
        std::iter::successors(entries.first().copied(), next_project).map(standing).min()
    }

    pub fn served(&mut self, project: i32, ticket: Ticket) {
        let share = self.shares.entry(project).or_default();
        *share = Share { on_workers: share.on_workers + 1, last_served: ticket };
    }

    pub fn slot_freed(&mut self, project: i32) {
        self.shares.entry(project).and_modify(|share| share.on_workers -= 1);
    }
}
