//! A shard of the rows while a tree grows: their derivatives, and which node each one is in.

use std::ops::Range;

use super::matrix::CodeMatrix;
use super::packing::Magnitudes;
use super::splitter::Split;
use super::targets::Targets;
use crate::random::keyed;
use crate::tree::kernels::PADDING;
use crate::tree::kernels::rows::{mark_above, partition};

/// The most rows of a shard, whose arrays then fit in the level 2 cache.
const MAX_SHARD_ROWS: usize = 1 << 14;
/// A light pass over fewer rows than this takes less time than handing it to another thread.
pub(super) const MIN_TASK_ROWS: usize = 1 << 12;

/// The rows of each shard but the last. Shards come in a power of two, for threads to share evenly.
pub(super) fn shard_rows(rows: usize) -> usize {
    let least = if rows < 2 * MIN_TASK_ROWS { 1 } else { 2 };
    rows.div_ceil(rows.div_ceil(MAX_SHARD_ROWS).next_power_of_two().max(least)).max(1)
}

/// One thread's buffers for partitions.
#[derive(Default)]
pub(super) struct PartitionScratch {
    codes: Vec<u8>,
    column: Vec<u8>,
    go_right: Vec<u8>,
    rows: Vec<u32>,
}

/// Rows of a shard, counted from its first, in an order in which each node's are contiguous.
#[derive(Default)]
pub(super) struct NodeRows {
    order: Vec<u32>,
    nodes: Vec<Range<usize>>,
}

impl NodeRows {
    /// Makes the rows in `order` the root's.
    fn start(&mut self) {
        self.nodes.clear();
        self.nodes.push(0..self.order.len());
        self.order.extend([0; PADDING]);
    }

    pub(super) fn of(&self, node: usize) -> &[u32] {
        &self.order[self.nodes[node].clone()]
    }

    /// Adds the two children of `node`, as the next nodes.
    pub(super) fn split(
        &mut self,
        (node, split): (usize, &Split),
        (matrix, shard): (&CodeMatrix, Range<usize>),
        scratch: &mut PartitionScratch,
    ) {
        let Range { start, end } = self.nodes[node];
        let (len, mut middle) = (end - start, start);
        if len > 0 {
            let PartitionScratch { codes, column, go_right, rows } = scratch;
            let size = rows.len().max(len + PADDING);
            codes.resize(size, 0);
            go_right.resize(size, 0);
            rows.resize(size, 0);
            let (group, feature) = matrix.locate(split.feature as usize);
            group.gather(feature, (shard, self.of(node)), column, codes);
            // Less one, a stored code is the model's, whose missing code is the last.
            match split.threshold.checked_add(1).filter(|_| split.missing_left) {
                Some(stored) => mark_above(codes, len, 0, stored, go_right),
                None => mark_above(codes, len, u8::MAX, split.threshold, go_right),
            }
            middle += partition(
                &mut self.order[start..end + PADDING],
                len + PADDING,
                len,
                go_right,
                rows,
            );
        }
        self.nodes.extend([start..middle, middle..end]);
    }
}

pub(super) struct Shard {
    /// Its rows in the matrix.
    pub(super) range: Range<usize>,
    /// Each row's gradient and Hessian, and their cell.
    pub(super) derivatives: Vec<[f32; 2]>,
    pub(super) magnitudes: Magnitudes,
    pub(super) cells: Vec<u64>,
    /// The rows that the tree learns from, and those that are held out or not drawn.
    pub(super) learned: NodeRows,
    pub(super) others: NodeRows,
    /// The rows that aren't held out, and those that are. Both are empty if none is.
    roles: [Vec<u32>; 2],
    /// For each leaf, the sums of its rows' gradients, Hessians and weights.
    pub(super) leaf_sums: Vec<[f64; 3]>,
}

impl Shard {
    pub(super) fn new(range: Range<usize>, targets: &Targets) -> Self {
        let is_learned = |row: &u32| targets.weight(range.start + *row as usize) > 0.0;
        let (all, mut roles) = (0..range.len() as u32, [Vec::new(), Vec::new()]);
        if !all.clone().all(|row| is_learned(&row)) {
            roles = all.partition(is_learned).into();
        }
        Self {
            derivatives: vec![[0.0; 2]; range.len()],
            magnitudes: Magnitudes::default(),
            cells: vec![0; range.len()],
            learned: NodeRows::default(),
            others: NodeRows::default(),
            roles,
            leaf_sums: Vec::new(),
            range,
        }
    }

    /// Puts the rows into the root. Of those that aren't held out, it draws the share `subsample`.
    pub(super) fn start_tree(&mut self, subsample: f64, seed: u64) {
        let (learned, others) = (&mut self.learned.order, &mut self.others.order);
        learned.clone_from(&self.roles[0]);
        others.clone_from(&self.roles[1]);
        if others.is_empty() {
            learned.extend(0..self.range.len() as u32);
        }
        if subsample < 1.0 {
            let (odds, mut kept, held_out) =
                ((subsample * u64::MAX as f64) as u64, 0, others.len());
            others.resize(held_out + learned.len(), 0);
            for at in 0..learned.len() {
                let row = learned[at];
                (learned[kept], others[held_out + at - kept]) = (row, row);
                kept += usize::from(keyed(seed, self.range.start as u64 + u64::from(row)) <= odds);
            }
            others.truncate(others.len() - kept);
            learned.truncate(kept);
        }
        self.learned.start();
        self.others.start();
    }

    /// The sum of the cells of the root's rows.
    pub(super) fn root_total(&self) -> u64 {
        let rows = self.learned.of(0);
        match rows.len() == self.cells.len() {
            true => self.cells.iter().fold(0, |sum, &cell| sum.wrapping_add(cell)),
            false => rows.iter().fold(0, |sum, &row| sum.wrapping_add(self.cells[row as usize])),
        }
    }
}
