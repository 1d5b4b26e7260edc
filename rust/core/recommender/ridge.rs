//! Ridge regression of each item's column of `X` on those of its neighbours.
//!
//! It is EASE (Steck, 2019) on a sparse pattern. For a target `j` it minimizes
//! `sum_u w_u (X_uj - sum_i X_ui W_ij)^2 + sum_i (3 d_i + 30) W_ij^2` by one sweep of coordinate
//! descent from zero, best neighbour first. Further sweeps fit the noise by which neighbours were picked.
//! Similar targets share most of their neighbours, so a *block* of 16 is solved at once, one in each
//! SIMD lane, and a neighbour's column is read once for all of them.

use fearless_simd::{Simd, f32x16, prelude::*};

use super::neighbors::{Interactions, Neighbors};
use crate::kernels::{AlignedVec, prefetch, simd};
use crate::linalg::{Accumulator, Csr, pack, unpack};
use crate::retrieval::{Scored, sort_best};
use crate::{Control, Result, parallel};

const LANES: usize = 16;
/// A neighbour with more than `POPULAR.0 + POPULAR.1 d_j` users takes no part in the descent, which
/// keeps the work linear in the events. Its weight is small, and is a share of what it would be alone.
const POPULAR: (usize, usize) = (20, 5);
/// That share: about what the other neighbours leave unexplained.
const UNEXPLAINED: f32 = 0.5;
/// The share of the way to its optimum that a weight moves, which leaves some to later neighbours.
const RELAXATION: f32 = 0.8;

/// The matrix `W`, with each entry's cosine packed beside its weight.
pub(super) fn fit(
    interactions: &Interactions,
    neighbors: Vec<Neighbors>,
    control: &Control<'_>,
) -> Result<Csr<u32>> {
    let places = similarity_order(interactions, &neighbors);
    let mut targets = vec![(0, Vec::new()); neighbors.len()];
    for (item, list) in neighbors.into_iter().enumerate() {
        targets[places[item]] = (item as u32, list);
    }
    targets.retain(|target| !target.1.is_empty());
    parallel::try_map_init(targets.chunks_mut(LANES), Block::default, |block, targets| {
        block.solve(interactions, targets);
        control.check()
    })?;
    let entries = targets.iter().flat_map(|(target, list)| {
        list.iter().map(move |&(neighbor, word)| (neighbor, *target, word))
    });
    Ok(Csr::from_entries(interactions.items(), entries))
}

/// Each item's place in an order that keeps similar items together: the depth-first order of the
/// forest in which an item's parent is its nearest neighbour among the more popular ones.
fn similarity_order(interactions: &Interactions, neighbors: &[Neighbors]) -> Vec<usize> {
    let by_degree = |item| Scored::new(item, interactions.degree(item) as f32);
    let popularity: Vec<_> = (0..neighbors.len() as u32).map(by_degree).collect();
    let parent = |(list, own): (&Neighbors, &Scored)| {
        let above = list.iter().filter(|(item, _)| popularity[*item as usize] < *own);
        above.map(|&(item, word)| Scored::new(item, unpack(word)[1])).min().map(Scored::item)
    };
    let parents: Vec<_> = neighbors.iter().zip(&popularity).map(parent).collect();
    let (mut order, mut sizes) = (popularity, vec![1; neighbors.len()]);
    sort_best(&mut order, usize::MAX);
    for item in order.iter().rev().map(|hit| hit.item() as usize) {
        parents[item].iter().for_each(|&parent| sizes[parent as usize] += sizes[item]);
    }
    // `next` is the first free place below each item, and last of all that of the roots.
    let (mut places, mut next) = (vec![0; order.len()], vec![0; order.len() + 1]);
    for item in order.iter().map(|hit| hit.item() as usize) {
        let free = &mut next[parents[item].map_or(order.len(), |parent| parent as usize)];
        places[item] = *free;
        *free += sizes[item];
        next[item] = places[item] + 1;
    }
    places
}

/// The buffers of a block. It has a row for each neighbour of any of its targets.
#[derive(Default)]
struct Block {
    /// For each row, the sum of its squared cosines, and a bit for each lane that has it.
    rows: Accumulator<[u32; 2]>,
    order: Vec<Scored>,
    weights: Vec<[f32; LANES]>,
    /// `w_u` times the residuals, for each user. It is zero between blocks.
    residuals: AlignedVec,
}

/// Half the second derivative of the loss in the weight of `item`.
#[inline(always)]
fn curvature(interactions: &Interactions, item: u32) -> f32 {
    interactions.diagonal[item as usize] + 3.0 * interactions.degree(item) as f32 + 30.0
}

impl Block {
    fn solve(&mut self, interactions: &Interactions, targets: &mut [(u32, Neighbors)]) {
        let Interactions { by_user, by_item, diagonal } = interactions;
        let Self { rows, order, weights, residuals } = self;
        if residuals.is_empty() {
            residuals.reset(by_user.rows() * LANES);
        }
        let residuals = residuals.as_chunks_mut::<LANES>().0;
        rows.reset(interactions.items());
        for (lane, (target, list)) in targets.iter().enumerate() {
            let most = POPULAR.0 + POPULAR.1 * interactions.degree(*target);
            for &(item, word) in list.iter().filter(|(item, _)| interactions.degree(*item) <= most)
            {
                let [squares, lanes] = rows.entry(item);
                *squares = (f32::from_bits(*squares) + unpack(word)[1].powi(2)).to_bits();
                *lanes |= 1 << lane;
            }
            for (user, weight) in by_item.entries(*target as usize) {
                residuals[user as usize][lane] = weight;
            }
        }
        order.clear();
        order.extend(rows.iter().map(|(item, row)| Scored::new(item, f32::from_bits(row[0]))));
        sort_best(order, usize::MAX);
        weights.clear();
        weights.resize(rows.indices().len() + 1, [0.0; LANES]);
        simd!(simd => {
            for (at, item) in order.iter().map(|hit| hit.item()).enumerate() {
                if let Some(later) = order.get(at + 4) {
                    let start = by_item.starts[later.item() as usize];
                    prefetch(&by_item.indices, start);
                    prefetch(&by_item.values, start);
                }
                let (step, lanes) = (RELAXATION / curvature(interactions, item), rows.get(item)[1]);
                let column = by_item.row(item as usize);
                weights[rows.slot(item)] = update(simd, column, step, lanes, residuals);
            }
        });

        for (lane, (target, list)) in targets.iter_mut().enumerate() {
            for (item, word) in list {
                let (cosine, own) = (unpack(*word)[1], diagonal[*item as usize]);
                let weight = if rows.get(*item)[1] >> lane & 1 == 1 {
                    weights[rows.slot(*item)][lane]
                } else {
                    let product = cosine * (own * diagonal[*target as usize]).sqrt();
                    UNEXPLAINED * product / curvature(interactions, *item)
                };
                *word = pack([weight, cosine]);
            }
        }
        let columns = rows.indices().iter().chain(targets.iter().map(|target| &target.0));
        if columns.clone().map(|&item| interactions.degree(item)).sum::<usize>()
            > residuals.len() / 2
        {
            residuals.fill([0.0; LANES]);
        } else {
            let users = columns.flat_map(|&item| by_item.row(item as usize).0);
            users.for_each(|&user| residuals[user as usize] = [0.0; LANES]);
        }
    }
}

/// Gives one neighbour's weight in each of the `lanes`, and corrects the residuals for it.
#[inline(always)]
fn update<S: Simd>(
    simd: S,
    (users, user_weights): (&[u32], &[f32]),
    step: f32,
    lanes: u32,
    residuals: &mut [[f32; LANES]],
) -> [f32; LANES] {
    let zero = f32x16::splat(simd, 0.0);
    let ((pairs, last), mut sums) = (users.as_chunks::<2>(), [zero; 2]);
    for pair in pairs {
        sums[0] += f32x16::from_slice(simd, &residuals[pair[0] as usize]);
        sums[1] += f32x16::from_slice(simd, &residuals[pair[1] as usize]);
    }
    for &user in last {
        sums[0] += f32x16::from_slice(simd, &residuals[user as usize]);
    }
    let change = (sums[0] + sums[1]) * step;
    let change = fearless_simd::mask32x16::from_bitmask(simd, lanes.into()).select(change, zero);
    for (&user, &weight) in users.iter().zip(user_weights) {
        let residual = &mut residuals[user as usize];
        change.mul_add(-weight, f32x16::from_slice(simd, residual)).store_slice(residual);
    }
    change.into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::recommender::events::Events;

    /// Items 0 and 1 share 30 users, and item 2 is a copy of item 1. Each user has the weight 1.
    #[test]
    fn a_later_neighbour_fits_only_what_an_earlier_one_left() {
        let mut events = Events::default();
        (0..30).for_each(|_| events.rows.push_row([0, 1, 2].map(|item| (item, ())).into_iter()));
        let (interactions, control) = (Interactions::new(&events, 4), Control::default());
        let neighbors = interactions.neighbors(5, &control).unwrap();
        let matrix = fit(&interactions, neighbors, &control).unwrap();
        let entry = |i, j| matrix.entries(i).find(|entry| entry.0 == j).map(|e| unpack(e.1));
        let first = RELAXATION * 30.0 / (30.0 + 90.0 + 30.0);
        for (neighbor, expected) in [(1, first), (2, first * (1.0 - first))] {
            let [weight, cosine] = entry(neighbor, 0).unwrap();
            assert!((weight - expected).abs() < 1e-3 && cosine == 1.0, "{weight}, {cosine}");
        }
        assert_eq!([entry(0, 0), entry(3, 0), entry(0, 3)], [None; 3]);
    }
}
