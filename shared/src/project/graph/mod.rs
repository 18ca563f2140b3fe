//! Checks on a project's graph as a whole. None of them expands an embedded flow or recurses along dependencies.

mod components;
mod cycles;
mod outputs;
mod size;

use super::Draft;
use super::budget::Budget;
use super::diagnostic::{Diagnostic, Report};
use super::model::Project;
use crate::limits::Limits;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Format {
    Flow1,
    Flow2,
}

pub(super) fn check(
    Draft { project, output_uses }: &Draft,
    format: Format,
    limits: &Limits,
    budget: &Budget,
    report: &mut Report,
) -> Result<(), Diagnostic> {
    let Some(order) = cycles::order(project, format, report) else { return Ok(()) };
    size::check(project, &order, limits, budget, report)?;
    outputs::check(project, &order, output_uses, format, budget, report)
}

/// The ends of the flow that `node` embeds, if any.
fn inner_ends(project: &Project, node: usize) -> &[usize] {
    project.nodes[node].embeds.map_or(&[], |flow| &project.flows[flow].ends)
}
