//! Prediction for rows whose codes are mostly zero, as those of list items and words are.
//!
//! Trees on such features are deep, and most rows go the same way at a split. So a *set* of rows, one
//! bit each, descends together. A split reads only the set's rows whose code is not zero, and those
//! that go the other way become a new set. The rows of a small set walk on one by one.
//!
//! It works on dense codes. Where the input is sparse, a forest has [its columns](super::sparse).

use super::TreeEnsemble;
use super::predict::WALKS_PER_BATCH;
use crate::tree::WalkScratch;
use crate::tree::kernels::row_set::{RowSet, RowSetScratch, nonzero_rows};

/// A set with fewer rows stops.
const MIN_SET_ROWS: u32 = 6;
/// Sets pay for trees of this many nodes, if at most one code in so many is not zero.
const MIN_TREE_NODES: usize = 256;
const NONZERO_ONE_IN: usize = 16;

impl TreeEnsemble {
    /// Whether [`add_sums_by_sets`](Self::add_sums_by_sets) is likely to be faster than walks.
    pub(super) fn suits_row_sets(&self, codes: &[u8], starts: &[u32]) -> bool {
        let width = self.nodes.width();
        let nonzero = |&start: &u32| {
            codes[start as usize..][..width].iter().filter(|&&code| code != 0).count()
        };
        starts.len() >= 32
            && self.nodes() > MIN_TREE_NODES * self.len()
            && NONZERO_ONE_IN * starts[..4].iter().map(nonzero).sum::<usize>() <= 4 * width
    }

    /// [`add_sums`](Self::add_sums) for rows that fit in one set.
    pub(super) fn add_sums_by_sets(
        &self,
        (codes, missing): (&[u8], bool),
        starts: &[u32],
        walk: &mut WalkScratch,
        out: &mut [f64],
    ) {
        let (rows, mut scratch) = (starts.len(), std::mem::take(&mut walk.row_sets));
        let RowSetScratch { nonzero, stack, places } = &mut scratch;
        nonzero_rows((codes, starts), self.nodes.width(), nonzero);
        for roots in self.roots.chunks(WALKS_PER_BATCH.div_ceil(rows)) {
            places.resize(roots.len() * rows, 0);
            for (&root, places) in roots.iter().zip(places.chunks_exact_mut(rows)) {
                stack.push((root, RowSet::first(rows), rows as u32));
                self.descend_sets((codes, starts), nonzero, stack, places);
            }
            let walks = places.chunks_exact(rows).flat_map(|at| at.iter().zip(starts));
            let walks = walks.map(|(&node, &start)| (node, start));
            let leaves = self.nodes.leaves_from(walks, places.len(), (codes, missing), walk);
            self.add_leaves(leaves, rows, out);
        }
        walk.row_sets = scratch;
    }

    /// Empties a stack of sets, each with its node and its size, and writes where each row stops.
    fn descend_sets(
        &self,
        (codes, starts): (&[u8], &[u32]),
        nonzero: &[RowSet],
        stack: &mut Vec<(u32, RowSet, u32)>,
        places: &mut [u32],
    ) {
        let nodes = self.nodes.as_slice();
        while let Some((mut node, mut rows, mut count)) = stack.pop() {
            while count >= MIN_SET_ROWS && !nodes[node as usize].is_leaf() {
                let split = nodes[node as usize];
                node = self.nodes.child(split, 0);
                let others = rows.zip(nonzero[split.feature()], |a, b| a & b);
                if others.is_empty() {
                    continue;
                }
                let code = |row: usize| codes[starts[row] as usize + split.feature()];
                let (moved, moves) =
                    others.filter(|row| self.nodes.child(split, code(row)) != node);
                (rows, count) = (rows.zip(moved, |a, b| a ^ b), count - moves);
                let sibling = self.nodes.sibling(split, node);
                match moves >= MIN_SET_ROWS {
                    true => stack.push((sibling, moved, moves)),
                    false => moved.for_each(|row| places[row] = sibling),
                }
            }
            rows.for_each(|row| places[row] = node);
        }
    }
}
