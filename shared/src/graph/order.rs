//! Orders each column so that few edges cross.

use super::layers::Layers;

const SWEEPS: usize = 8;

/// Sorts each column by the mean place of its neighbours, back and forth, and keeps the best order seen.
pub fn untangle(layers: &mut Layers) {
    let mut place = vec![0; layers.column_of.len()];
    layers.columns.iter().for_each(|column| note_places(column, &mut place));
    let mut columns = layers.columns.clone();
    let mut fewest = crossings(layers, &columns, &place);
    for sweep in 0..SWEEPS {
        if fewest == 0 {
            return;
        }
        let (order, neighbours) = layers.sweep(sweep % 2 == 0);
        for column in order {
            sort(&mut columns[column], neighbours, &place);
            note_places(&columns[column], &mut place);
        }
        let count = crossings(layers, &columns, &place);
        if count < fewest {
            fewest = count;
            layers.columns.clone_from(&columns);
        }
    }
}

fn note_places(column: &[usize], place: &mut [usize]) {
    column.iter().enumerate().for_each(|(index, &slot)| place[slot] = index);
}

/// A slot with no neighbours on that side stays where it is.
fn sort(column: &mut [usize], neighbours: &[Vec<usize>], place: &[usize]) {
    let is_tied = |slot: usize| !neighbours[slot].is_empty();
    let mean = |slot: usize| {
        neighbours[slot].iter().map(|&other| place[other]).sum::<usize>() as f64 / neighbours[slot].len() as f64
    };
    let mut tied: Vec<_> = column.iter().filter(|&&slot| is_tied(slot)).map(|&slot| (mean(slot), slot)).collect();
    tied.sort_by(|a, b| a.0.total_cmp(&b.0));
    column.iter_mut().filter(|slot| is_tied(**slot)).zip(tied).for_each(|(slot, (_, sorted))| *slot = sorted);
}

/// Between two columns these are the inversions among the edges' far ends, which a Fenwick tree counts.
fn crossings(layers: &Layers, columns: &[Vec<usize>], place: &[usize]) -> usize {
    let mut count = 0;
    for pair in columns.windows(2) {
        let size = pair[1].len();
        let mut tree = vec![0; size + 1];
        for &slot in &pair[0] {
            // Numbered from the bottom, so that a prefix holds the ends below one.
            let ends = || layers.after[slot].iter().map(|&end| size - place[end]);
            for mut at in ends().map(|end| end - 1) {
                while at > 0 {
                    count += tree[at];
                    at &= at - 1;
                }
            }
            for mut at in ends() {
                while at <= size {
                    tree[at] += 1;
                    at += at & at.wrapping_neg();
                }
            }
        }
    }
    count
}
