//! Gives every node of one flow its place, and every dependency its path.

use std::collections::HashMap;

use super::layers::Layers;
use super::{Point, Size, heights, order};
use crate::ids::NodeId;
use crate::run::Plan;

pub const NODE_HEIGHT: f64 = 44.0;
/// The space around what an open flow or a grid holds.
pub const PADDING: f64 = 16.0;
/// More jobs than this with the same parents and children are set in a grid, with one set of edges.
const MOST_IN_A_STACK: usize = 12;
const GRID_GAP: f64 = 8.0;
const GRID_CAPTION: f64 = 20.0;

#[derive(Default)]
pub struct Arrangement {
    pub size: Size,
    pub boxes: Vec<Placed>,
    pub edges: Vec<Edge>,
}

pub struct Placed {
    pub corner: Point,
    pub size: Size,
    pub content: Content,
}

pub enum Content {
    /// A job, or an embedded flow that is closed.
    Node(NodeId),
    /// Its nodes go below a heading that is as high as a node.
    Open(NodeId, Arrangement),
    /// Each with its corner within the box, and all of one width.
    Grid(Vec<(NodeId, Point)>, f64),
}

pub struct Edge {
    /// A grid goes by its first node.
    pub from: NodeId,
    pub to: NodeId,
    /// Level stretches, as pairs of points. Curves join them.
    pub stretches: Vec<(Point, Point)>,
}

pub struct Arranger<'a> {
    pub plan: &'a Plan,
    pub is_open: &'a dyn Fn(NodeId) -> bool,
    pub width_of: &'a dyn Fn(NodeId) -> f64,
}

impl Arranger<'_> {
    /// Recurses only as deep as flows nest, which the loader bounds.
    pub fn arrange(&self, flow: Option<NodeId>) -> Arrangement {
        let groups = self.groups(flow);
        if groups.is_empty() {
            return Arrangement::default();
        }
        let group_of: HashMap<NodeId, usize> =
            groups.iter().enumerate().flat_map(|(index, group)| group.iter().map(move |&node| (node, index))).collect();
        let mut edges = Vec::new();
        for (to, group) in groups.iter().enumerate() {
            edges.extend(self.plan.parents(group[0]).iter().map(|parent| (group_of[parent], to)));
        }
        edges.sort_unstable();
        edges.dedup();

        let mut boxes: Vec<Placed> = groups.iter().map(|group| self.fill(group)).collect();
        let mut layers = Layers::new(boxes.len(), &edges);
        order::untangle(&mut layers);
        let middles = heights::middles(&layers, &boxes.iter().map(|placed| placed.size.height).collect::<Vec<_>>());
        let sides = place_columns(&layers, &middles, &mut boxes);

        let stretch = |slot: usize, is_last: bool| {
            let (left, right) = sides[layers.column_of[slot]];
            let (from, to) = match boxes.get(slot) {
                Some(_) if is_last => (left, left),
                Some(placed) => (left + placed.size.width, right),
                None => (left, right),
            };
            (Point { x: from, y: middles[slot] }, Point { x: to, y: middles[slot] })
        };
        let edge = |(&(from, to), route): (&(usize, usize), &Vec<usize>)| Edge {
            from: groups[from][0],
            to: groups[to][0],
            stretches: route.iter().map(|&slot| stretch(slot, slot == to)).collect(),
        };
        let edges = edges.iter().zip(&layers.routes).map(edge).collect();
        let bottoms = boxes.iter().map(|placed| placed.corner.y + placed.size.height).chain(middles.iter().copied());
        let size = Size { width: sides[sides.len() - 1].1, height: bottoms.fold(0.0, f64::max) };
        Arrangement { size, boxes, edges }
    }

    /// What each box holds, with parents before their children.
    fn groups(&self, flow: Option<NodeId>) -> Vec<Vec<NodeId>> {
        let mut alike: HashMap<_, Vec<NodeId>> = HashMap::new();
        for node in self.plan.members(flow) {
            let mut parents = self.plan.parents(node).to_vec();
            parents.sort_unstable();
            alike.entry((parents, self.plan.children(node), self.opens(node).then_some(node))).or_default().push(node);
        }
        let split = |nodes: Vec<NodeId>| {
            let size = if nodes.len() > MOST_IN_A_STACK { nodes.len() } else { 1 };
            nodes.chunks(size).map(<[_]>::to_vec).collect::<Vec<_>>()
        };
        let mut groups: Vec<_> = alike.into_values().flat_map(split).collect();
        groups.sort_unstable_by_key(|group| group[0]);
        groups
    }

    fn opens(&self, node: NodeId) -> bool {
        self.plan.is_flow(node) && (self.is_open)(node)
    }

    fn fill(&self, group: &[NodeId]) -> Placed {
        let width = group.iter().map(|&node| (self.width_of)(node)).fold(0.0, f64::max);
        let (size, content) = match *group {
            [flow] if self.opens(flow) => {
                let inside = self.arrange(Some(flow));
                let width = width.max(inside.size.width + 2.0 * PADDING);
                (Size { width, height: NODE_HEIGHT + inside.size.height + 2.0 * PADDING }, Content::Open(flow, inside))
            }
            [node] => (Size { width, height: NODE_HEIGHT }, Content::Node(node)),
            _ => grid(group, width),
        };
        Placed { corner: Point::default(), size, content }
    }
}

/// A little wider than high, as screens are.
fn grid(nodes: &[NodeId], width: f64) -> (Size, Content) {
    let step = Point { x: width + GRID_GAP, y: NODE_HEIGHT + GRID_GAP };
    let columns = (nodes.len() as f64 * 1.3 * step.y / step.x).sqrt().round().max(2.0) as usize;
    let rows = nodes.len().div_ceil(columns);
    let corner = |index: usize| Point {
        x: PADDING + (index / rows) as f64 * step.x,
        y: PADDING + GRID_CAPTION + (index % rows) as f64 * step.y,
    };
    let size =
        Size { width: corner(nodes.len() - 1).x + width + PADDING, height: corner(rows - 1).y + NODE_HEIGHT + PADDING };
    (size, Content::Grid(nodes.iter().enumerate().map(|(index, &node)| (node, corner(index))).collect(), width))
}

/// Sets the boxes' corners, makes a column's nodes equally wide, and gives the left and right side of each column.
fn place_columns(layers: &Layers, middles: &[f64], boxes: &mut [Placed]) -> Vec<(f64, f64)> {
    let is_node = |placed: &Placed| matches!(placed.content, Content::Node(_));
    let mut left = 0.0;
    let mut sides = Vec::with_capacity(layers.columns.len());
    for column in &layers.columns {
        let slots = || column.iter().copied().filter(|&slot| !layers.is_lane(slot));
        let nodes = slots().map(|slot| &boxes[slot]).filter(|placed| is_node(placed));
        let node_width = nodes.map(|placed| placed.size.width).fold(0.0, f64::max);
        let mut right = left;
        for slot in slots() {
            let placed = &mut boxes[slot];
            if is_node(placed) {
                placed.size.width = node_width;
            }
            placed.corner = Point { x: left, y: middles[slot] - placed.size.height / 2.0 };
            right = f64::max(right, left + placed.size.width);
        }
        sides.push((left, right));
        // Steep edges need more room to be told apart.
        let climbs =
            column.iter().flat_map(|&from| layers.after[from].iter().map(move |&to| middles[from] - middles[to]));
        left = right + (32.0 + climbs.map(f64::abs).fold(0.0, f64::max) / 6.0).min(240.0).round();
    }
    sides
}
