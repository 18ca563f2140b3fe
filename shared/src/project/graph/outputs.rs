//! Checks that the jobs which a condition names will be there, and finished, when it is judged.
//!
//! Questions of ancestry are answered 64 at a time, a bit for each, in one sweep over the nodes between them.

use super::Format;
use crate::project::budget::Budget;
use crate::project::diagnostic::{Diagnostic, Quoted, Report};
use crate::project::model::Project;
use crate::project::siblings::OutputUse;

const BITS: usize = u64::BITS as usize;

pub(super) fn check(
    project: &Project,
    order: &[usize],
    uses: &[OutputUse],
    format: Format,
    budget: &Budget,
    report: &mut Report,
) -> Result<(), Diagnostic> {
    let Some(first) = uses.first() else { return Ok(()) };
    let mut ranks = vec![None; project.nodes.len()];
    order.iter().enumerate().for_each(|(rank, &node)| ranks[node] = Some(rank));
    let ancestry = Ancestry { project, order, ranks, budget, blamed_file: &first.location.file };

    let running: Vec<_> = uses.iter().filter(|used| ancestry.ranks[used.reader].is_some()).collect();
    let is_ancestor = ancestry.answer(running.iter().map(|used| (used.writer, used.reader)))?;
    let doubtful: Vec<_> = running.into_iter().zip(is_ancestor).filter(|(_, is)| !is).map(|(used, _)| used).collect();
    let faults: Vec<Option<String>> = match format {
        Format::Flow1 => {
            let outside = |flow| format!("which is not in flow {}", Quoted(flow));
            ancestry.flows_lacking_writer(&doubtful)?.into_iter().map(|flow| flow.map(outside)).collect()
        }
        Format::Flow2 => {
            let is_descendant = ancestry.answer(doubtful.iter().map(|used| (used.reader, used.writer)))?;
            is_descendant.into_iter().map(|is| is.then(|| "which only runs after it".to_owned())).collect()
        }
    };
    for (used, fault) in doubtful.into_iter().zip(faults) {
        let (reader, writer) = (Quoted(&project.nodes[used.reader].name), Quoted(&project.nodes[used.writer].name));
        let about = |fault: &str| {
            let help = format!("name only jobs that {reader} depends on, directly or through others");
            Diagnostic::at(&used.location, format!("the condition of {reader} names {writer}, {fault}"), help)
        };
        match fault {
            Some(fault) => report.error(about(&fault)),
            None => report.warn(about("which it does not wait for, so the output may still be 'null'")),
        }
    }
    Ok(())
}

struct Ancestry<'a> {
    project: &'a Project,
    order: &'a [usize],
    /// Each node's position in `order`, if it is in a flow.
    ranks: Vec<Option<usize>>,
    budget: &'a Budget,
    blamed_file: &'a str,
}

impl<'a> Ancestry<'a> {
    /// For each pair of nodes, whether the first is an ancestor of the second.
    fn answer(&self, pairs: impl Iterator<Item = (usize, usize)>) -> Result<Vec<bool>, Diagnostic> {
        let ranked: Vec<_> = pairs.map(|(above, below)| self.ranks[above].zip(self.ranks[below])).collect();
        let mut answers = vec![false; ranked.len()];
        let possible = ranked.iter().enumerate().filter_map(|(at, pair)| Some((pair.filter(|(a, b)| a < b)?, at)));
        let mut questions: Vec<_> = possible.collect();
        questions.sort_unstable();
        let by_ancestor: Vec<_> = questions.chunk_by(|((a, _), _), ((b, _), _)| a == b).collect();
        for batch in by_ancestor.chunks(BITS) {
            let ancestors: Vec<_> = batch.iter().map(|questions| Some(questions[0].0.0)).collect();
            let first = batch[0][0].0.0;
            let last = batch.iter().copied().flatten().map(|((_, below), _)| *below).max().unwrap_or(first);
            let marks = self.sweep(&ancestors, first..last + 1)?;
            for (bit, questions) in batch.iter().enumerate() {
                questions.iter().for_each(|&((_, below), at)| answers[at] = marks[below - first] >> bit & 1 == 1);
            }
        }
        Ok(answers)
    }

    /// For each use, a flow that holds its reader but not its writer.
    fn flows_lacking_writer(&self, uses: &[&OutputUse]) -> Result<Vec<Option<&'a str>>, Diagnostic> {
        let mut lacking = vec![None; uses.len()];
        for (batch, lacking) in uses.chunks(BITS).zip(lacking.chunks_mut(BITS)) {
            let readers: Vec<_> = batch.iter().map(|used| self.ranks[used.reader]).collect();
            let writers: Vec<_> = batch.iter().map(|used| self.ranks[used.writer]).collect();
            let (readers, writers) =
                (self.sweep(&readers, 0..self.order.len())?, self.sweep(&writers, 0..self.order.len())?);
            let mut unanswered = u64::MAX;
            for flow in &self.project.flows {
                let held = |marks: &[u64]| {
                    flow.ends.iter().filter_map(|&end| self.ranks[end]).fold(0, |all, end| all | marks[end])
                };
                let mut found = held(&readers) & !held(&writers) & unanswered;
                unanswered &= !found;
                while found != 0 {
                    lacking[found.trailing_zeros() as usize] = Some(flow.name.as_str());
                    found &= found - 1;
                }
            }
        }
        Ok(lacking)
    }

    /// For each rank in `span`, a bit for each of `sources` that is that node or one of its ancestors.
    fn sweep(&self, sources: &[Option<usize>], span: std::ops::Range<usize>) -> Result<Vec<u64>, Diagnostic> {
        let mut marks = vec![0_u64; span.len()];
        for (bit, source) in sources.iter().enumerate() {
            if let Some(rank) = source {
                marks[rank - span.start] |= 1 << bit;
            }
        }
        for (at, &node) in self.order[span.clone()].iter().enumerate() {
            let parents = &self.project.nodes[node].depends_on;
            self.budget.work(1 + parents.len());
            let within = parents.iter().filter_map(|&parent| self.ranks[parent]?.checked_sub(span.start));
            marks[at] = within.fold(marks[at], |all, parent| all | marks[parent]);
        }
        self.budget.check(self.blamed_file)?;
        Ok(marks)
    }
}
