//! What people take next.
//!
//! `T_ij` adds `0.7^h / sqrt(both baskets' sizes)` each time that `j` comes `h` = 1 to 5 baskets
//! after `i`. It is divided by `sqrt(d_i d_j)`, and a row keeps its highest entries.

use super::events::Events;
use crate::kernels::prefetch;
use crate::linalg::{Accumulator, Csr};
use crate::random::keyed;
use crate::retrieval::{Scored, keep_best};
use crate::{Control, Result, parallel};

const HORIZON: usize = 5;
const DECAY: f32 = 0.7;
/// A larger basket is sampled down to this many items, since its cost is the square of its size.
const MAX_BASKET: usize = 16;
/// A longer history weighs in all as much as one of this many baskets.
const FULL_HISTORY: f32 = 1000.0;

/// The matrix `T`, with at most `count` entries in a row. `scales` has each `d_i^-0.5`.
pub(super) fn transitions(
    events: &Events,
    scales: &[f32],
    count: usize,
    control: &Control<'_>,
) -> Result<Csr<f32>> {
    const CHUNK: usize = 64;
    // An entry is `sqrt(weight / its basket's size)`, and `ends` has the end of each basket's history.
    let (mut baskets, mut ends, mut sample) = (Csr::default(), Vec::new(), Vec::new());
    for user in 0..events.users() {
        let weight = (FULL_HISTORY / events.history(user).baskets().count() as f32).min(1.0);
        for items in events.history(user).baskets() {
            let draw = |&item: &u32| (keyed(baskets.rows() as u64, item.into()) >> 40) as f32;
            sample.clear();
            sample.extend(items.iter().map(|item| Scored::new(*item, draw(item))));
            keep_best(&mut sample, MAX_BASKET);
            let value = (weight / sample.len() as f32).sqrt();
            baskets.push_row(sample.iter().map(|hit| (hit.item(), value)));
        }
        ends.resize(baskets.rows(), baskets.rows());
    }
    let by_item = baskets.transposed(scales.len());

    let chunk = |(sums, best): &mut (Accumulator<f32>, Vec<Scored>), first: usize| {
        let mut rows = Csr::default();
        for item in first..scales.len().min(first + CHUNK) {
            sums.reset(scales.len());
            for at in by_item.span(item) {
                // An item's baskets lie all over the log.
                if let Some(&[near, .., far]) = by_item.indices.get(at + 4..at + 12) {
                    prefetch(&ends, far as usize);
                    prefetch(&baskets.starts, far as usize + 1);
                    prefetch(&baskets.indices, baskets.starts[near as usize + 1]);
                    prefetch(&baskets.values, baskets.starts[near as usize + 1]);
                }
                let (basket, mut weight) = (by_item.indices[at], by_item.values[at]);
                for later in (basket as usize + 1..ends[basket as usize]).take(HORIZON) {
                    weight *= DECAY;
                    sums.add_row(baskets.row(later), |sum, value| *sum += weight * value);
                }
            }
            best.clear();
            best.extend(
                sums.iter().map(|(next, sum)| Scored::new(next, sum * scales[next as usize])),
            );
            keep_best(best, count);
            rows.push_row(best.iter().map(|hit| (hit.item(), hit.score() * scales[item])));
        }
        control.check().map(|()| rows)
    };
    parallel::try_map_init((0..scales.len()).step_by(CHUNK), Default::default, chunk)
        .map(Csr::concat)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn later_baskets_count_for_less() {
        let mut row = Csr::default();
        row.push_row([(0, 1.0), (1, 2.0), (2, 2.0), (3, 5.0)].into_iter());
        let scales = [1.0, 1.0, 0.5, 1.0];
        let matrix =
            transitions(&Events::sorted(row, true), &scales, 9, &Control::default()).unwrap();
        let next = DECAY / 2f32.sqrt();
        let expected = [
            vec![(1, next), (2, 0.5 * next), (3, DECAY * DECAY)],
            vec![(3, next)],
            vec![(3, 0.5 * next)],
            vec![],
        ];
        for (item, expected) in expected.iter().enumerate() {
            assert_eq!(matrix.span(item).len(), expected.len());
            for (found, expected) in matrix.entries(item).zip(expected) {
                assert!(found.0 == expected.0 && (found.1 - expected.1).abs() < 1e-6);
            }
        }
    }
}
