//! Holds each flow to the limits on nesting and on jobs after embedding.
//!
//! One pass gives every flow's nesting and an upper bound on its size. Only a flow whose bound passes the limit is
//! counted exactly, so many flows over the same ancestors cost no more than one.

use crate::limits::Limits;
use crate::project::budget::Budget;
use crate::project::diagnostic::{Diagnostic, Quoted, Report};
use crate::project::model::Project;

/// Of a node and all its ancestors, or of a flow.
#[derive(Clone, Copy, Default)]
struct Extent {
    nesting: u32,
    /// An ancestor that several paths lead to may be counted once for each.
    jobs_at_most: u64,
}

fn combined(extents: &[Extent], nodes: &[usize]) -> Extent {
    nodes.iter().map(|&node| extents[node]).fold(Extent::default(), |sum, next| Extent {
        nesting: sum.nesting.max(next.nesting),
        jobs_at_most: sum.jobs_at_most.saturating_add(next.jobs_at_most),
    })
}

pub(super) fn check(
    project: &Project,
    order: &[usize],
    limits: &Limits,
    budget: &Budget,
    report: &mut Report,
) -> Result<(), Diagnostic> {
    let extents = extents(project, order);
    let mut counter = Counter {
        project,
        budget,
        jobs: vec![None; project.flows.len()],
        last_flow_seen_in: vec![usize::MAX; project.nodes.len()],
    };
    for (name, &flow) in &project.runnable {
        let ends = &project.flows[flow].ends;
        let Some(file) = ends.first().map(|&end| &project.nodes[end].location.file) else { continue };
        let Extent { nesting, jobs_at_most } = combined(&extents, ends);
        let (excess, help) = if nesting > limits.nesting {
            (
                format!("embeds flows {nesting} deep; the limit is {}", limits.nesting),
                "flatten it, or raise `max-nesting`",
            )
        } else if jobs_at_most > limits.jobs && counter.count(flow, file)? > limits.jobs {
            let excess = format!("has more than {} jobs, counting each use of an embedded flow", limits.jobs);
            (excess, "split it into several flows, or raise `max-jobs`")
        } else {
            continue;
        };
        report.error(Diagnostic::of(file, format!("flow {} {excess}", Quoted(name)), help));
    }
    Ok(())
}

fn extents(project: &Project, order: &[usize]) -> Vec<Extent> {
    let mut extents = vec![Extent::default(); project.nodes.len()];
    let mut jobs_so_far = 0_u64;
    for &position in order {
        let node = &project.nodes[position];
        let above = combined(&extents, &node.depends_on);
        let inside = combined(&extents, super::inner_ends(project, position));
        let own_jobs = inside.jobs_at_most.saturating_add(1);
        // Its ancestors all come earlier, which caps what paths that part and rejoin would otherwise multiply.
        jobs_so_far = jobs_so_far.saturating_add(own_jobs);
        extents[position] = Extent {
            nesting: above.nesting.max(inside.nesting + u32::from(node.embeds.is_some())),
            jobs_at_most: above.jobs_at_most.saturating_add(own_jobs).min(jobs_so_far),
        };
    }
    extents
}

struct Counter<'a> {
    project: &'a Project,
    budget: &'a Budget,
    /// By flow, once counted.
    jobs: Vec<Option<u64>>,
    last_flow_seen_in: Vec<usize>,
}

impl Counter<'_> {
    /// Recurses once for each level of nesting, which is within its limit.
    fn count(&mut self, flow: usize, file: &str) -> Result<u64, Diagnostic> {
        if let Some(jobs) = self.jobs[flow] {
            return Ok(jobs);
        }
        let mut jobs = 0_u64;
        let mut embedded = Vec::new();
        let mut pending = self.project.flows[flow].ends.clone();
        while let Some(position) = pending.pop() {
            if std::mem::replace(&mut self.last_flow_seen_in[position], flow) != flow {
                let node = &self.project.nodes[position];
                self.budget.work(4 + node.depends_on.len());
                jobs += 1;
                embedded.extend(node.embeds);
                pending.extend(&node.depends_on);
            }
        }
        self.budget.check(file)?;
        for inner in embedded {
            jobs = jobs.saturating_add(self.count(inner, file)?);
        }
        self.jobs[flow] = Some(jobs);
        Ok(jobs)
    }
}
