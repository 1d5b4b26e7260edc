//! Prediction. A large batch walks many rows down one tree at a time, and a single row walks down
//! many trees at a time.

use std::ops::Range;

use super::TreeEnsemble;
use crate::tree::kernels::row_set::SET_ROWS;
use crate::tree::{BinnedMatrix, MISSING_CODE, Node, WalkScratch};
use crate::{Control, Result, parallel};

/// With few rows, trees are batched so that about this many walks run together.
pub(super) const WALKS_PER_BATCH: usize = 512;

impl TreeEnsemble {
    /// Writes the mean over the trees for each row. Row `i`'s codes start at `codes[starts[i]]`.
    pub(crate) fn predict(
        &self,
        codes: &[u8],
        starts: &[u32],
        walk: &mut WalkScratch,
        out: &mut [f64],
    ) {
        out.fill(0.0);
        self.add_sums(codes, starts, walk, out);
        let rows = out.chunks_exact_mut(self.outputs).take(starts.len());
        rows.for_each(|sums| self.average(sums, self.len()));
    }

    /// Adds each row's leaves to `out`, tree after tree. Rows are as for [`predict`](Self::predict).
    pub(crate) fn add_sums(
        &self,
        codes: &[u8],
        starts: &[u32],
        walk: &mut WalkScratch,
        out: &mut [f64],
    ) {
        if starts.is_empty() {
            return;
        }
        // Walks are faster if no code is missing. Checking pays unless they read little of `codes`.
        let skip_search = codes.len() > 64 * starts.len() * self.len();
        let codes = (codes, skip_search || codes.contains(&MISSING_CODE));
        if self.suits_row_sets(codes.0, starts) {
            let rows = starts.len().div_ceil(starts.len().div_ceil(SET_ROWS));
            for (starts, out) in starts.chunks(rows).zip(out.chunks_mut(rows * self.outputs)) {
                self.add_sums_by_sets(codes, starts, walk, out);
            }
            return;
        }
        let trees_per_batch = WALKS_PER_BATCH.div_ceil(starts.len());
        for first in (0..self.len()).step_by(trees_per_batch) {
            let trees = first..self.len().min(first + trees_per_batch);
            self.add_leaves(self.leaves(trees, codes, starts, walk), starts.len(), out);
        }
    }

    /// Adds the leaves of `rows` rows to their sums. The leaves come tree by tree.
    pub(super) fn add_leaves(&self, leaves: &[Node], rows: usize, out: &mut [f64]) {
        for leaves in leaves.chunks_exact(rows) {
            for (&leaf, out) in leaves.iter().zip(out.chunks_exact_mut(self.outputs)) {
                self.add_leaf(leaf, out);
            }
        }
    }

    /// Divides sums over `trees` trees into means. Class probabilities are rounded in the leaves,
    /// so they are divided by their own total.
    pub(crate) fn average(&self, sums: &mut [f64], trees: usize) {
        let total = if self.classifies { sums.iter().sum() } else { trees as f64 };
        sums.iter_mut().for_each(|sum| *sum /= total);
    }

    /// [`predict`](Self::predict) for some rows of training codes, in parallel.
    pub(crate) fn predict_binned(
        &self,
        binned: &BinnedMatrix,
        rows: &[u32],
        control: &Control,
    ) -> Result<Vec<f64>> {
        let (width, share) = (binned.width(), rows.len().div_ceil(rayon::current_num_threads()));
        let block = Self::deep_block_rows(width).min(share.max(1));
        let starts: Vec<_> = (0..block).map(|row| (row * width) as u32).collect();
        let mut out = vec![0.0; rows.len() * self.outputs];
        parallel::try_map_init(
            rows.chunks(block).zip(out.chunks_mut(block * self.outputs)),
            || (vec![0; block * width], WalkScratch::default()),
            |(codes, walk), (rows, out)| {
                binned.copy_rows(rows, codes);
                self.predict(codes, &starts[..rows.len()], walk, out);
                control.check()
            },
        )?;
        Ok(out)
    }

    /// How many rows of `width` codes to predict at a time: as many as share the level 2 cache
    /// with a tree, because each block has to fetch every tree anew.
    pub(crate) fn block_rows(width: usize) -> usize {
        ((1 << 19) / width.max(1)).clamp(1, 8192)
    }

    /// The same for deep trees, where a block of wide rows should still fill a set of rows.
    pub(crate) fn deep_block_rows(width: usize) -> usize {
        Self::block_rows(width).max(SET_ROWS.min((1 << 22) / width.max(1)))
    }

    /// The leaf that each row reaches in each of `trees`, tree by tree. The flag beside the codes
    /// says whether any of them may be the missing one.
    pub(crate) fn leaves<'a>(
        &self,
        trees: Range<usize>,
        codes: (&[u8], bool),
        starts: &[u32],
        walk: &'a mut WalkScratch,
    ) -> &'a [Node] {
        self.nodes.leaves(&self.roots[trees], codes, starts, walk)
    }
}
