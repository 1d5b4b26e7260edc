//! Prediction for a batch of sparse rows.
//!
//! Trees on sparse features are deep, because most rows lack a split's feature and go the default
//! way. So the rows first descend as *groups*: at a split, only the feature's column is read, the
//! rows that go the other way become a new group, and the rest move on untouched. A group stops where
//! a column is much longer than the group, and its rows then walk the rest of the way one by one.

use super::TreeEnsemble;
use super::predict::WALKS_PER_BATCH;
use crate::data::SparseRows;
use crate::tree::bins::SparseBatch;
use crate::tree::{BinMapper, SplitRule, WalkScratch};

/// A group reads a column of up to this many entries for each of its rows.
const MAX_ENTRIES_PER_ROW: usize = 2;
/// A smaller group stops.
const MIN_GROUP_ROWS: usize = 16;
/// The bytes of dense codes that the walks read, so that they stay in the level 2 cache.
const STRIP_BYTES: usize = 1 << 18;

#[derive(Debug, Default)]
pub(crate) struct SparseScratch {
    batch: SparseBatch,
    /// For each tree and row, the row's group, and then the node at which that stopped.
    places: Vec<u32>,
    /// Each group's node and number of rows.
    groups: Vec<(u32, usize)>,
    codes: Vec<u8>,
    walk: WalkScratch,
}

impl TreeEnsemble {
    /// Whether [`predict_sparse`](Self::predict_sparse) suits these rows. A few are better walked.
    pub(crate) fn suits_sparse(rows: &SparseRows) -> bool {
        rows.ends.len() >= 256 && rows.slots.len() <= SparseBatch::MAX_ENTRIES
    }

    /// How many sparse rows to predict at a time. Each batch may visit most nodes of every tree.
    pub(crate) fn sparse_block_rows(&self) -> usize {
        (self.nodes() / self.len() / 8).clamp(4096, 1 << 16)
    }

    /// Writes the mean over the trees for each row, as [`predict`](Self::predict) would.
    pub(crate) fn predict_sparse(
        &self,
        (bins, sparse): (&BinMapper, &SparseRows),
        scratch: &mut SparseScratch,
        out: &mut [f64],
    ) {
        let SparseScratch { batch, places, groups, codes, walk } = scratch;
        batch.fill(bins, sparse);
        let (rows, defaults) = (batch.rows(), &bins.default_codes[..]);
        places.clear();
        places.resize(self.len() * rows, 0);
        for (&root, places) in self.roots.iter().zip(places.chunks_exact_mut(rows)) {
            self.descend(root, (batch, defaults), groups, places);
        }

        let stride = defaults.len() + 1;
        let strip = (STRIP_BYTES / stride).clamp(1, 1024);
        codes.clear();
        (0..strip).for_each(|_| codes.extend(defaults.iter().chain(&[0])));
        out.fill(0.0);
        for (first, out) in (0..).step_by(strip).zip(out.chunks_mut(strip * self.outputs)) {
            let len = out.len() / self.outputs;
            for (row, codes) in (first..first + len).zip(codes.chunks_exact_mut(stride)) {
                batch.row(row).for_each(|(feature, code)| codes[feature] = code);
            }
            for trees in places.chunks(WALKS_PER_BATCH.div_ceil(len) * rows) {
                let nodes = trees.chunks_exact(rows).map(|places| &places[first..first + len]);
                let walks = nodes.flat_map(|nodes| {
                    nodes.iter().zip(0..).map(|(&node, row)| (node, row * stride as u32))
                });
                let count = trees.len() / rows * len;
                let leaves = self.nodes.leaves_from(walks, count, (codes, batch.has_missing), walk);
                self.add_leaves(leaves, len, out);
            }
            for (row, codes) in (first..first + len).zip(codes.chunks_exact_mut(stride)) {
                batch.row(row).for_each(|(f, _)| codes[f] = defaults.get(f).copied().unwrap_or(0));
            }
            out.chunks_exact_mut(self.outputs).for_each(|sums| self.average(sums, self.len()));
        }
    }

    /// Moves all rows down from a root as groups. `places` starts as zeros, and ends as their nodes.
    fn descend(
        &self,
        root: u32,
        (batch, defaults): (&SparseBatch, &[u8]),
        groups: &mut Vec<(u32, usize)>,
        places: &mut [u32],
    ) {
        groups.clear();
        groups.push((root, places.len()));
        let mut group = 0;
        while let Some(&(node, rows)) = groups.get(group) {
            let split = self.nodes.as_slice()[node as usize];
            let rule = self.nodes.rule(split).filter(|_| rows >= MIN_GROUP_ROWS);
            let found = rule.map(|(rule, left)| (rule, left, batch.column(split.feature())));
            let Some((rule, left, (column, codes))) =
                found.filter(|f| f.2.0.len() <= MAX_ENTRIES_PER_ROW * rows)
            else {
                group += 1;
                continue;
            };
            let stay_right = rule.goes_right(defaults[split.feature()]);
            let (own, new, mut moved) = (group as u32, groups.len() as u32, 0);
            let mut shift = |row: u32, leaves: bool| {
                let place = &mut places[row as usize];
                let moves = leaves & (*place == own);
                *place = std::hint::select_unpredictable(moves, new, *place);
                moved += usize::from(moves);
            };
            let entries = column.iter().zip(codes);
            match rule {
                SplitRule::Threshold { threshold, .. } if !stay_right && !batch.has_missing => {
                    entries.for_each(|(&row, &code)| shift(row, code > threshold));
                }
                _ => entries
                    .for_each(|(&row, &code)| shift(row, rule.goes_right(code) != stay_right)),
            }
            groups[group] = (left + u32::from(stay_right), rows - moved);
            groups.extend((moved > 0).then_some((left + u32::from(!stay_right), moved)));
        }
        places.iter_mut().for_each(|place| *place = groups[*place as usize].0);
    }
}
