//! The chain of jobs that decided how long a run took.

use jiff::Timestamp;

use crate::ids::NodeId;
use crate::run::Plan;

/// From the job that ended last, back through whichever job each had to wait for longest. The first comes first.
///
/// `end_of` gives a job's end, the present for one under way, and `None` for one that never had its turn.
pub fn critical_path(plan: &Plan, end_of: impl Fn(NodeId) -> Option<Timestamp>) -> Vec<NodeId> {
    // For each node: the job, itself or else within or before it, that ended last.
    let mut last: Vec<Option<(Timestamp, NodeId)>> = vec![None; plan.size()];
    let mut awaited = last.clone();
    for node in plan.nodes() {
        let around = plan.container(node).and_then(|flow| awaited[flow.index()]);
        awaited[node.index()] = plan.parents(node).iter().map(|parent| last[parent.index()]).fold(around, Ord::max);
        let own = end_of(node).filter(|_| !plan.is_flow(node)).map(|end| (end, node)).or(awaited[node.index()]);
        for holder in plan.containers(node).chain([node]) {
            last[holder.index()] = last[holder.index()].max(own);
        }
    }
    let backwards = std::iter::successors(last.into_iter().flatten().max(), |(_, job)| awaited[job.index()]);
    let mut path: Vec<NodeId> = backwards.map(|(_, job)| job).collect();
    path.reverse();
    path
}
