//! Sorts boxes into columns, and reserves a lane wherever an edge passes through one.

use std::collections::HashMap;

/// Edges may pass this many columns in all, besides a few each. Past that the longest get no lane, and go straight.
const FREE_PASSAGES: usize = 50_000;
const PASSAGES_PER_EDGE: usize = 4;

/// A *slot* is a box's place in its column, or a lane's. The boxes come first, under their own numbers.
pub struct Layers {
    pub boxes: usize,
    pub column_of: Vec<usize>,
    /// The slots of each column, from the top.
    pub columns: Vec<Vec<usize>>,
    /// Each slot's neighbours in the column before, and in the one after.
    pub before: Vec<Vec<usize>>,
    pub after: Vec<Vec<usize>>,
    /// The slots that each edge goes through, with both of its ends.
    pub routes: Vec<Vec<usize>>,
}

impl Layers {
    /// Every edge must go from a lower number to a higher, and they must be sorted.
    pub fn new(boxes: usize, edges: &[(usize, usize)]) -> Self {
        let mut column_of = columns_for(boxes, edges);
        let passed: Vec<usize> = edges.iter().map(|&(from, to)| column_of[to] - column_of[from] - 1).collect();
        let (mut long_out, mut long_in) = (vec![0; boxes], vec![0; boxes]);
        for (&(from, to), _) in edges.iter().zip(&passed).filter(|(_, passed)| **passed > 0) {
            long_out[from] += 1;
            long_in[to] += 1;
        }
        let longest = longest_with_lanes(&passed);
        // Edges with a common end share their lanes, which leaves no doubt about what joins what.
        let mut lanes = HashMap::new();
        let mut routes = Vec::with_capacity(edges.len());
        for (&(from, to), &passed) in edges.iter().zip(&passed) {
            let owner = if long_out[from] > long_in[to] { from } else { to };
            let mut route = vec![from];
            for column in (column_of[from] + 1..).take(if passed <= longest { passed } else { 0 }) {
                route.push(*lanes.entry((owner, column)).or_insert_with(|| {
                    column_of.push(column);
                    column_of.len() - 1
                }));
            }
            route.push(to);
            routes.push(route);
        }

        let (mut before, mut after) = (vec![Vec::new(); column_of.len()], vec![Vec::new(); column_of.len()]);
        let steps = routes.iter().flat_map(|route| route.windows(2)).map(|step| (step[0], step[1]));
        let mut steps: Vec<_> = steps.filter(|&(from, to)| column_of[from] + 1 == column_of[to]).collect();
        steps.sort_unstable();
        steps.dedup();
        for (from, to) in steps {
            after[from].push(to);
            before[to].push(from);
        }
        let columns = vec![Vec::new(); column_of.iter().max().map_or(0, |last| last + 1)];
        let mut layers = Self { boxes, column_of, columns, before, after, routes };
        layers.fill_columns();
        layers
    }

    pub fn is_lane(&self, slot: usize) -> bool {
        slot >= self.boxes
    }

    /// Depth first, which keeps a branch together and follows the order in which jobs were written.
    fn fill_columns(&mut self) {
        let mut is_placed = vec![false; self.column_of.len()];
        let mut to_visit: Vec<usize> = (0..self.boxes).rev().collect();
        while let Some(slot) = to_visit.pop() {
            if !std::mem::replace(&mut is_placed[slot], true) {
                self.columns[self.column_of[slot]].push(slot);
                to_visit.extend(self.after[slot].iter().rev());
            }
        }
    }

    /// The columns in the order of one sweep, each with the neighbours that the sweep has just left.
    pub fn sweep(&self, is_forward: bool) -> (Vec<usize>, &[Vec<usize>]) {
        let count = self.columns.len();
        if is_forward { ((1..count).collect(), &self.before) } else { ((0..count - 1).rev().collect(), &self.after) }
    }
}

/// As early as its parents allow, unless moving up to its children shortens more edges than it stretches.
fn columns_for(boxes: usize, edges: &[(usize, usize)]) -> Vec<usize> {
    let (mut column, mut parents) = (vec![0; boxes], vec![0; boxes]);
    for &(from, to) in edges {
        column[to] = column[to].max(column[from] + 1);
        parents[to] += 1;
    }
    for leaving in edges.chunk_by(|a, b| a.0 == b.0).rev() {
        let from = leaving[0].0;
        if leaving.len() > parents[from] {
            column[from] = leaving.iter().map(|&(_, to)| column[to] - 1).min().unwrap_or(column[from]);
        }
    }
    column
}

fn longest_with_lanes(passed: &[usize]) -> usize {
    let mut lengths = passed.to_vec();
    lengths.sort_unstable();
    let mut left = FREE_PASSAGES + PASSAGES_PER_EDGE * passed.len();
    let too_long = lengths.into_iter().find(|&length| left.checked_sub(length).map(|rest| left = rest).is_none());
    too_long.map_or(usize::MAX, |length| length - 1)
}
