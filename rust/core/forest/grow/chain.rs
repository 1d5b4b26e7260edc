//! Chains: runs of splits that each take a few rows off a large node, as rare sparse features do.
//!
//! A chain can be as long as there are features, so recomputing the node's statistics and
//! partitioning its rows at each split would take quadratic time. Instead the rows that leave are
//! subtracted, and the node is reordered once, when it has lost a set share of them.
//!
//! Where a node draws some features, each split has its own draw, as anywhere else. Where it tries
//! all, they wait in a heap by their last gain, and are searched again until the best new gain beats
//! the top (lazy greedy search; Minoux, 1978). A gain that has risen meanwhile is seen only after
//! the chain, so such a chain is kept short.

use std::collections::BinaryHeap;

use super::TreeParams;
use super::splitter::{Split, Splitter};
use crate::forest::ForestKind;
use crate::tree::{BinnedMatrix, CodeSource};

/// The fewest rows of a node that starts a chain.
const MIN_ROWS: usize = 1024;
/// Its first split's feature has an entry in at most one row of this many.
const RARE_ONE_IN: usize = 64;
/// A chain ends at a gain below this share of its first, which may be rounding error.
const NEGLIGIBLE: f32 = 1e-6;

#[derive(Default)]
pub(super) struct Chain {
    /// The splits that are still to be added to the tree, the next one last. Each belongs to a
    /// child of the one before.
    pub(super) pending: Vec<Split>,
    is_allowed: bool,
    tries_all: bool,
    /// A lazy search ends the chain near this decrease, so that a full one decides on a leaf.
    min_decrease: f64,
    /// Whether the node's gains are recorded, and those that are not yet in the heap.
    is_recording: bool,
    gains: Vec<(u32, u32)>,
}

impl Chain {
    pub(super) fn new(binned: &BinnedMatrix, tree_params: &TreeParams, total_weight: f64) -> Self {
        let is_allowed = binned.has_sparse() && tree_params.max_leaf_nodes.is_none();
        let tries_all = tree_params.max_features >= binned.width()
            && tree_params.kind != ForestKind::CompletelyRandom;
        let min_decrease = f64::from(tries_all) * tree_params.min_impurity_decrease * total_weight;
        Self { is_allowed, tries_all, min_decrease, ..Self::default() }
    }

    #[inline(always)]
    pub(super) fn start_node(&mut self, rows: usize) {
        self.is_recording = self.is_allowed && self.tries_all && rows >= MIN_ROWS;
        self.gains.clear();
    }

    #[inline(always)]
    pub(super) fn record(&mut self, feature: u32, gain: f32) {
        if self.is_recording {
            self.gains.push((gain.max(0.0).to_bits(), feature));
        }
    }
}

impl Splitter<'_> {
    /// Whether the split that was just found starts a chain.
    #[inline(always)]
    pub(super) fn starts_chain(&self) -> bool {
        let (Self { chain, gatherer, .. }, rows) = (self, self.stats.rows);
        // A chain reads whole columns, which a small part of a large matrix can't afford.
        chain.is_allowed
            && rows >= MIN_ROWS
            && (chain.tries_all || !gatherer.reads_by_row())
            && gatherer.best().sparse.is_some_and(|(found, _)| found.len() * RARE_ONE_IN <= rows)
    }

    /// Finds the chain that starts with the best split, and returns the new order of the rows.
    pub(super) fn find_chain<E>(
        &mut self,
        (node, source): (&[u32], &CodeSource),
        mut n_constant: usize,
        on_rows_read: &mut impl FnMut(usize) -> Result<(), E>,
    ) -> Result<Vec<u32>, E> {
        let fewest_rows = node.len() - node.len() / if self.chain.tries_all { 16 } else { 2 };
        let least_gain = self.best.map_or(0.0, |best| NEGLIGIBLE * best.gain);
        let least_gain =
            least_gain.max((1.1 * self.chain.min_decrease / self.stats.gain_scale) as f32);
        let (mut heap, mut leaving) = (BinaryHeap::new(), Vec::new());
        // The positions that have left to the left and to the right, each from the outside in.
        let mut ends = [Vec::new(), Vec::new()];
        while let Some(best) =
            self.best.filter(|b| b.gain > least_gain || self.chain.pending.is_empty())
        {
            let (rule, codes) = (self.rule(best, true), self.gatherer.best());
            let (positions, default_code) = codes.sparse.expect("a chain's reads are sparse");
            let stay_right = rule.goes_right(default_code);
            leaving.clear();
            leaving.extend(
                positions
                    .iter()
                    .filter(|&&at| rule.goes_right(codes.codes[at as usize]) != stay_right),
            );
            let rows = self.stats.rows;
            let left = if stay_right { leaving.len() } else { rows - leaving.len() };
            let split = self.split_of(best, (left, rows), n_constant);
            self.chain.pending.push(Split { right_first: stay_right, ..split });
            match stay_right {
                true => ends[0].extend(&leaving),
                false => ends[1].extend(leaving.iter().rev()),
            }
            if rows - leaving.len() < fewest_rows {
                break;
            }
            self.stats.remove(&leaving);
            self.gatherer.remove(&leaving, node);
            if self.chain.tries_all {
                heap.extend(self.chain.gains.drain(..));
                self.search_lazily(&mut heap, (node, source));
                on_rows_read(node.len())?;
            } else {
                self.search((node, source), &mut n_constant, on_rows_read)?;
            }
        }
        self.chain.pending.reverse();
        let mut stays = vec![true; node.len()];
        ends.iter().flatten().for_each(|&at: &u32| stays[at as usize] = false);
        let [mut order, right] = ends;
        order.extend((0..node.len() as u32).filter(|&at| stays[at as usize]));
        order.extend(right.iter().rev());
        Ok(order)
    }

    fn search_lazily(
        &mut self,
        heap: &mut BinaryHeap<(u32, u32)>,
        (node, source): (&[u32], &CodeSource),
    ) {
        self.best = None;
        self.gatherer.prepare_features(&[], node);
        while let Some(&(bits, feature)) = heap.peek()
            && self.best.is_none_or(|best| best.adjusted_gain < f32::from_bits(bits))
        {
            heap.pop();
            self.try_feature(feature, source);
        }
    }
}
