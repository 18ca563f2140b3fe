//! Chooses how high each slot sits in its column: level with its neighbours, as far as there is room.

use super::layers::Layers;

const BOX_GAP: f64 = 16.0;
const LANE_GAP: f64 = 12.0;
/// An odd number, so that the last goes forward and each chain follows its first job.
const SWEEPS: usize = 5;

/// The middle of each slot. `heights` are the boxes'.
pub fn middles(layers: &Layers, heights: &[f64]) -> Vec<f64> {
    let height = |slot: usize| heights.get(slot).copied().unwrap_or(0.0);
    let distance = |upper: usize, lower: usize| {
        let gap = if layers.is_lane(upper) || layers.is_lane(lower) { LANE_GAP } else { BOX_GAP };
        (height(upper) + height(lower)) / 2.0 + gap
    };
    let mut middle = vec![0.0; layers.column_of.len()];
    for column in &layers.columns {
        settle(column, &vec![(0.0, 1.0); column.len()], distance, &mut middle);
    }
    for sweep in 0..SWEEPS {
        let (order, neighbours) = layers.sweep(sweep % 2 == 0);
        for column in order.into_iter().map(|column| &layers.columns[column]) {
            let wish = |&slot: &usize| match neighbours[slot][..] {
                [] => (middle[slot], 1e-6),
                // A long edge reads best when it is straight.
                [other] if layers.is_lane(slot) && layers.is_lane(other) => (middle[other], 1e3),
                _ => (median(&neighbours[slot], &middle), if layers.is_lane(slot) { 1e-3 } else { 1.0 }),
            };
            settle(column, &column.iter().map(wish).collect::<Vec<_>>(), distance, &mut middle);
        }
    }
    // What has no parents has not followed the last sweep, so it moves towards its children.
    for column in layers.columns.iter().rev() {
        for index in (0..column.len()).chain((0..column.len()).rev()) {
            let slot = column[index];
            if layers.before[slot].is_empty() && !layers.after[slot].is_empty() {
                let top = column[..index].last().map_or(f64::MIN, |&upper| middle[upper] + distance(upper, slot));
                let bottom = column.get(index + 1).map_or(f64::MAX, |&lower| middle[lower] - distance(slot, lower));
                middle[slot] = median(&layers.after[slot], &middle).max(top).min(bottom);
            }
        }
    }
    let top = (0..middle.len()).map(|slot| middle[slot] - height(slot) / 2.0).fold(f64::MAX, f64::min);
    middle.into_iter().map(|y| (y - top).round()).collect()
}

fn median(slots: &[usize], middle: &[f64]) -> f64 {
    let mut all: Vec<f64> = slots.iter().map(|&slot| middle[slot]).collect();
    all.sort_unstable_by(f64::total_cmp);
    (all[(all.len() - 1) / 2] + all[all.len() / 2]) / 2.0
}

/// Puts each slot as near to its wish, a height and a weight, as order and distances allow. Slots that would overlap
/// are pooled and move as one, which gives the least squares in one pass.
fn settle(column: &[usize], wishes: &[(f64, f64)], distance: impl Fn(usize, usize) -> f64, middle: &mut [f64]) {
    struct Pool {
        first: usize,
        shift: f64,
        weight: f64,
    }
    let mut packed = vec![0.0; column.len()];
    let mut pools: Vec<Pool> = Vec::new();
    for (index, &(wish, weight)) in wishes.iter().enumerate() {
        if index > 0 {
            packed[index] = packed[index - 1] + distance(column[index - 1], column[index]);
        }
        let mut pool = Pool { first: index, shift: wish - packed[index], weight };
        while let Some(upper) = pools.pop_if(|upper| upper.shift > pool.shift) {
            let weight = upper.weight + pool.weight;
            let shift = (upper.shift * upper.weight + pool.shift * pool.weight) / weight;
            pool = Pool { first: upper.first, shift, weight };
        }
        pools.push(pool);
    }
    let mut end = column.len();
    for pool in pools.iter().rev() {
        (pool.first..end).for_each(|index| middle[column[index]] = packed[index] + pool.shift);
        end = pool.first;
    }
}
