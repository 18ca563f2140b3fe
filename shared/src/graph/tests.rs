use jiff::Timestamp;
use proptest::prelude::*;

use super::arrange::{Arrangement, Arranger, Content, Placed};
use super::layers::Layers;
use super::{critical_path, svg};
use crate::ids::NodeId;
use crate::project::tests::seeded;
use crate::run::Plan;
use crate::run::tests::plan;

fn arranged(plan: &Plan) -> Arrangement {
    let width_of = |node: NodeId| 100.0 + f64::from(node.0 % 3) * 20.0;
    Arranger { plan, is_open: &|_| true, width_of: &width_of }.arrange(None)
}

fn middle(placed: &Placed) -> f64 {
    placed.corner.y + placed.size.height / 2.0
}

/// The jobs `j0`, `j1`, ..., each after those that `parents` gives.
fn numbered(count: usize, parents: impl Fn(usize) -> Vec<usize>) -> String {
    let job = |job| {
        let parents: Vec<_> = parents(job).iter().map(|parent| format!("j{parent}")).collect();
        format!("{{job: j{job}, after: [{}]}}", parents.join(","))
    };
    (0..count).map(job).collect::<Vec<_>>().join(",")
}

#[test]
fn a_chain_is_level_and_a_diamond_is_even() {
    let flow =
        plan("", "{job: a}, {job: b, after: [a]}, {job: c, after: [b]}, {job: d, after: [b]}, {job: e, after: [c, d]}");
    let middles: Vec<f64> = arranged(&flow).boxes.iter().map(middle).collect();
    assert_eq!(middles, [52.0, 52.0, 22.0, 82.0, 52.0]);
}

#[test]
fn edges_that_need_not_cross_do_not() {
    let flow = plan("", "{job: a}, {job: b}, {job: c}, {job: x, after: [a, c]}, {job: y, after: [b]}");
    let [a, b, c, x, y] = arranged(&flow).boxes.iter().map(middle).collect::<Vec<_>>()[..] else { panic!() };
    assert!(a < c && c < b && x < y, "{a} {b} {c} {x} {y}");
}

#[test]
fn a_job_with_no_parents_sits_just_before_its_child() {
    let flow = plan("", "{job: a}, {job: b, after: [a]}, {job: late}, {job: c, after: [b, late]}");
    let boxes = arranged(&flow).boxes;
    assert_eq!(boxes[1].corner.x, boxes[2].corner.x);
}

#[test]
fn a_wide_fan_becomes_a_grid_with_two_edges() {
    let parents = |job| match job {
        0 => vec![],
        1001 => (1..=1000).collect(),
        _ => vec![0],
    };
    let fan = arranged(&plan("", &numbered(1002, parents)));
    assert!(matches!(&fan.boxes[1].content, Content::Grid(cells, _) if cells.len() == 1000));
    assert_eq!(fan.edges.len(), 2);
    assert!((1.0..2.0).contains(&(fan.size.width / fan.size.height)), "{:?}", fan.size);
}

#[test]
fn long_edges_share_lanes_and_never_take_quadratic_room() {
    let chain_with_shortcuts = |count: usize| {
        let edges = (1..count).flat_map(|to| [(to - 1, to), (0, to)]);
        Layers::new(count, &Vec::from_iter(std::collections::BTreeSet::from_iter(edges)))
    };
    assert!(chain_with_shortcuts(100).columns.iter().all(|column| column.len() <= 2));
    let steps: usize = chain_with_shortcuts(10_000).routes.iter().map(Vec::len).sum();
    assert!(steps < 200_000, "{steps}");
}

#[test]
fn an_embedded_flow_shows_its_jobs_only_when_open() {
    let flow = plan("", "{name: outer, type: flow, nodes: [{job: inner}]}");
    assert!(svg(&flow, &|_| true).contains(">inner</text>"));
    let closed = svg(&flow, &|_| false);
    assert!(closed.contains(">flow of 1 job</text>") && !closed.contains("inner"));
}

#[test]
fn names_stay_text_and_long_ones_lose_their_middle() {
    let picture = svg(&plan("", &format!("{{job: '<b>&\"'}}, {{job: start{}end}}", "x".repeat(200))), &|_| true);
    assert!(picture.contains(">&#60;b&#62;&#38;&#34;</text>"));
    assert!(picture.contains(">startxxxxxxxxxxxx…xxxxxxxxxxxxxend</text>"), "{picture}");
}

#[test]
fn the_critical_path_goes_through_embedded_flows_and_past_skipped_jobs() {
    let flow = plan(
        "",
        "{job: quick}, {job: slow}, {job: skipped, after: [slow]},
         {name: f, type: flow, after: [quick, skipped], nodes: [{job: x}, {job: y}]},
         {job: last, after: [f]}, {job: never, after: [last]}, {job: aside}",
    );
    let ends = [("quick", 1), ("slow", 5), ("f:x", 9), ("f:y", 7), ("f", 9), ("last", 12), ("aside", 11)];
    let end_of = |node| ends.iter().find(|(id, _)| *id == flow.id(node)).map(|&(_, at)| Timestamp::constant(at, 0));
    let path: Vec<String> = critical_path(&flow, end_of).into_iter().map(|node| flow.id(node)).collect();
    assert_eq!(path, ["slow", "f:x", "last"]);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn nothing_overlaps_and_every_edge_joins_its_jobs(picks in prop::collection::vec(any::<[u8; 3]>(), 1..13)) {
        let parents = |job: usize| {
            let picked = picks[job].iter().map(|&pick| usize::from(pick) % (2 * job + 1)).filter(|&other| other < job);
            Vec::from_iter(std::collections::BTreeSet::from_iter(picked))
        };
        let flow = plan("", &numbered(picks.len(), parents));
        let Arrangement { size, boxes, edges } = arranged(&flow);
        let sides = |it: &Placed| [it.corner.x, it.corner.x + it.size.width, it.corner.y, it.corner.y + it.size.height];
        let meet = |a: [f64; 4], b: [f64; 4]| a[0] < b[1] && b[0] < a[1] && a[2] < b[3] && b[2] < a[3];
        for (index, [left, right, top, bottom]) in boxes.iter().map(sides).enumerate() {
            prop_assert!(left >= 0.0 && top >= 0.0 && right <= size.width && bottom <= size.height);
            prop_assert!(!boxes[..index].iter().any(|other| meet(sides(other), [left, right, top, bottom])));
        }
        prop_assert_eq!(edges.len(), flow.nodes().map(|node| flow.parents(node).len()).sum::<usize>());
        for edge in &edges {
            let (from, to) = (&boxes[edge.from.index()], &boxes[edge.to.index()]);
            let (start, end) = (edge.stretches[0].0, edge.stretches[edge.stretches.len() - 1].1);
            prop_assert_eq!([start.x, start.y, end.x, end.y], [sides(from)[1], middle(from), to.corner.x, middle(to)]);
            prop_assert!(start.x < end.x && flow.parents(edge.to).contains(&edge.from));
            for (start, end) in &edge.stretches {
                prop_assert!(!boxes.iter().any(|other| meet(sides(other), [start.x, end.x, start.y, end.y])));
            }
        }
    }
}
