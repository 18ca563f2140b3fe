//! Strongly connected components, by Tarjan's algorithm with a stack of its own.

use std::collections::{HashMap, VecDeque};

const UNSET: usize = usize::MAX;

pub(super) struct Components {
    /// All nodes, those of one component together, and each component after every one that it reaches.
    pub order: Vec<usize>,
    /// A number for each node, which is the same within a component.
    pub of: Vec<usize>,
}

impl Components {
    pub fn find<I: Iterator<Item = usize>>(count: usize, edges: impl Fn(usize) -> I) -> Self {
        let mut components = Self { order: Vec::with_capacity(count), of: vec![UNSET; count] };
        // Positions in `unplaced`: each node's own, and the lowest that it is known to reach.
        let mut lowest = vec![UNSET; count];
        let mut unplaced = Vec::new();
        let mut path = Vec::new();
        for start in 0..count {
            let mut next = Some(start).filter(|&start| lowest[start] == UNSET);
            loop {
                if let Some(node) = next.take() {
                    lowest[node] = unplaced.len();
                    path.push((node, unplaced.len(), edges(node).peekable()));
                    unplaced.push(node);
                }
                let Some((node, position, rest)) = path.last_mut() else { break };
                match rest.peek().copied() {
                    // The edge is looked at again once its target is done.
                    Some(target) if lowest[target] == UNSET => next = Some(target),
                    Some(target) => {
                        if components.of[target] == UNSET {
                            lowest[*node] = lowest[*node].min(lowest[target]);
                        }
                        rest.next();
                    }
                    None => {
                        if lowest[*node] == *position {
                            unplaced[*position..].iter().for_each(|&member| components.of[member] = *node);
                            components.order.extend(unplaced.drain(*position..));
                        }
                        path.pop();
                    }
                }
            }
        }
        components
    }

    pub fn iter(&self) -> impl Iterator<Item = &[usize]> {
        self.order.chunk_by(|&a, &b| self.of[a] == self.of[b])
    }

    /// A shortest path between two nodes of one component, both included.
    pub fn path<I: Iterator<Item = usize>>(&self, from: usize, to: usize, edges: impl Fn(usize) -> I) -> Vec<usize> {
        let mut came_from = HashMap::from([(from, None)]);
        let mut queue = VecDeque::from([from]);
        while let Some(node) = queue.pop_front().filter(|&node| node != to) {
            for target in edges(node).filter(|&target| self.of[target] == self.of[from]) {
                came_from.entry(target).or_insert_with(|| {
                    queue.push_back(target);
                    Some(node)
                });
            }
        }
        let mut path: Vec<_> = std::iter::successors(Some(to), |node| *came_from.get(node)?).collect();
        path.reverse();
        path
    }
}
