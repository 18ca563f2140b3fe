//! Finds cycles of dependencies, and flows that embed themselves.

use super::components::Components;
use super::{Format, inner_ends};
use crate::project::diagnostic::{Diagnostic, Quoted, Report};
use crate::project::layers::location;
use crate::project::model::{Node, Project};
use crate::properties::Location;

const MAX_STEPS_SHOWN: usize = 12;

/// The nodes that belong to some flow, each after those that it depends on or embeds. `None` if a cycle forbids it.
pub(super) fn order(project: &Project, format: Format, report: &mut Report) -> Option<Vec<usize>> {
    let count = project.nodes.len();
    let parents = |node: usize| project.nodes[node].depends_on.iter().copied();
    let parents_and_inner = |node: usize| parents(node).chain(inner_ends(project, node).iter().copied());
    let in_a_flow = members_of_flows(project);
    let mut is_sound = true;

    let components = Components::find(count, parents);
    for members in components.iter() {
        let Some((node, parent)) = edge_within(&components, members, parents) else { continue };
        let cycle = components.path(parent, node, parents);
        let steps = chain(&project.nodes[node].name, cycle.iter().map(|&step| &*project.nodes[step].name));
        let place = place(&project.nodes[node], "dependencies", format);
        let help = "remove one of these dependencies";
        // In Flow 2.0 every node is meant to run, even where a cycle leaves its flow with no end.
        if in_a_flow[node] || format == Format::Flow2 {
            report.error(Diagnostic::at(place, format!("dependencies form a cycle: {steps}"), help));
            is_sound = false;
        } else {
            let message = format!("dependencies form a cycle that is in no flow, so these jobs never run: {steps}");
            report.warn(Diagnostic::at(place, message, help));
        }
    }

    let components = Components::find(count, parents_and_inner);
    for members in components.iter() {
        let inner = |node| inner_ends(project, node).iter().copied();
        let Some((node, end)) = edge_within(&components, members, inner) else { continue };
        let cycle = components.path(end, node, parents_and_inner);
        let embedded = cycle.windows(2).filter(|step| inner_ends(project, step[0]).contains(&step[1]));
        let flows = embedded.map(|step| step[1]).chain([end]).map(|end| &*project.nodes[end].name);
        let (job, flow) = (&project.nodes[node], &project.nodes[end].name);
        let message = format!("job {} makes a flow embed itself: {}", Quoted(&job.name), chain(flow, flows));
        let help = "embed another flow, or remove the job from this one";
        report.error(Diagnostic::at(place(job, "flow.name", format), message, help));
        is_sound = false;
    }
    is_sound.then(|| components.order.into_iter().filter(|&node| in_a_flow[node]).collect())
}

fn members_of_flows(project: &Project) -> Vec<bool> {
    let mut is_member = vec![false; project.nodes.len()];
    let mut pending: Vec<usize> = project.flows.iter().flat_map(|flow| &flow.ends).copied().collect();
    while let Some(node) = pending.pop() {
        if !std::mem::replace(&mut is_member[node], true) {
            pending.extend(&project.nodes[node].depends_on);
        }
    }
    is_member
}

/// The earliest edge that stays within a component, and so lies on a cycle.
fn edge_within<I: Iterator<Item = usize>>(
    components: &Components,
    members: &[usize],
    edges: impl Fn(usize) -> I,
) -> Option<(usize, usize)> {
    let inward = |node: usize| edges(node).find(|&target| components.of[target] == components.of[node]);
    members.iter().filter_map(|&node| Some((node, inward(node)?))).min()
}

/// The line of a `.job` file that sets `key`, or else the node's first.
fn place<'a>(node: &'a Node, key: &str, format: Format) -> &'a Location {
    node.properties.get(key).filter(|_| format == Format::Flow1).and_then(location).unwrap_or(&node.location)
}

/// "`a` -> `b` -> `a`", with the middle of a long one left out.
fn chain<'a>(first: &'a str, rest: impl Iterator<Item = &'a str>) -> String {
    let names: Vec<_> = std::iter::once(first).chain(rest).collect();
    let join = |names: &[&str]| names.iter().map(|name| Quoted(name).to_string()).collect::<Vec<_>>().join(" -> ");
    if names.len() <= MAX_STEPS_SHOWN + 2 {
        return join(&names);
    }
    let hidden = names.len() - MAX_STEPS_SHOWN - 1;
    format!("{} -> {hidden} more -> {}", join(&names[..MAX_STEPS_SHOWN]), join(&names[names.len() - 1..]))
}
