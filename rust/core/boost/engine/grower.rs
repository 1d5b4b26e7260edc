//! Grows one tree, best first: the leaf whose split gains most is split next.
//!
//! Only the smaller child's histogram is built from its rows. The larger one's is the parent's less
//! that. Nodes are numbered as they arise, so split `i` has the children `2i + 1` and `2i + 2`.

use std::collections::BinaryHeap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::Settings;
use super::builder::{Block, HistogramBuilder};
use super::histogram::{Histogram, Line};
use super::leaves::Tree;
use super::matrix::CodeMatrix;
use super::packing::{Magnitudes, Packing};
use super::shard::{MIN_TASK_ROWS, PartitionScratch, Shard, shard_rows};
use super::splitter::{Split, Splitter};
use super::targets::Targets;
use crate::random::keyed;
use crate::{Control, Result, parallel};

/// Leaves keep their histograms up to this many bytes in all. Both children of the others are built.
const MAX_KEPT_BYTES: usize = 1 << 27;
/// A light pass over a row costs as much as this many additions to a histogram.
const PASS_COST: usize = 3;

/// One thread's buffers.
#[derive(Default)]
struct Worker {
    builder: HistogramBuilder,
    partition: PartitionScratch,
}

/// Work on a run of shards and their rows' scores.
type ShardWork<'a> = dyn Fn(&mut Worker, &mut [Shard], &mut [f32]) + Sync + 'a;

#[derive(Clone, Copy)]
struct Node {
    index: usize,
    depth: usize,
    rows: usize,
    /// The sum of its rows' cells.
    total: u64,
}

/// A leaf that can be split.
struct OpenNode {
    node: Node,
    split: Split,
    histogram: Option<Histogram>,
}

/// The leaves that can be split.
#[derive(Default)]
struct OpenNodes {
    nodes: Vec<Option<OpenNode>>,
    /// The bits of each one's gain, which is positive, and its place in `nodes`.
    by_gain: BinaryHeap<(u64, usize)>,
}

impl OpenNodes {
    fn push(&mut self, node: OpenNode) {
        self.by_gain.push((node.split.gain.to_bits(), self.nodes.len()));
        self.nodes.push(Some(node));
    }

    fn pop(&mut self) -> Option<OpenNode> {
        self.nodes[self.by_gain.pop()?.1].take()
    }
}

/// Its buffers serve tree after tree.
pub(super) struct TreeGrower<'a> {
    settings: &'a Settings,
    matrix: &'a CodeMatrix,
    shards: Vec<Shard>,
    workers: Vec<Worker>,
    spare: Vec<Histogram>,
}

impl<'a> TreeGrower<'a> {
    pub(super) fn new(settings: &'a Settings, matrix: &'a CodeMatrix, threads: usize) -> Self {
        let workers = (0..threads.max(1)).map(|_| Worker::default()).collect();
        Self { settings, matrix, shards: Vec::new(), workers, spare: Vec::new() }
    }

    /// Calls `work` on runs of shards, side by side if there is a light pass over `rows` rows to do.
    /// Each run comes with its part of `scores`. Returns the number of runs.
    fn run(&mut self, rows: usize, mut scores: &mut [f32], work: &ShardWork<'_>) -> usize {
        let step = self.shards.len().div_ceil((rows / MIN_TASK_ROWS).clamp(1, self.workers.len()));
        if step == self.shards.len() {
            work(&mut self.workers[0], &mut self.shards, scores);
            return 1;
        }
        let runs =
            self.workers.iter_mut().zip(self.shards.chunks_mut(step)).map(|(worker, shards)| {
                let len = shards.iter().map(|shard| shard.range.len()).sum();
                (worker, shards, scores.split_off_mut(..len).unwrap_or_default())
            });
        parallel::for_each(runs, |(worker, shards, scores)| work(worker, shards, scores));
        self.shards.len().div_ceil(step)
    }

    /// Grows a tree for one raw score, and adds it to `scores`. The trees of a round share `seed`.
    pub(super) fn grow(
        &mut self,
        targets: &Targets,
        output: usize,
        scores: &mut [f32],
        seed: u64,
        control: &Control<'_>,
    ) -> Result<Tree> {
        let (settings, matrix, rows) = (self.settings, self.matrix, scores.len());
        let (packing, root) = self.start(targets, output, scores, seed);
        let splits = self.find_splits(&packing, root, keyed(seed, 1 + output as u64), control)?;
        let mut tree = Tree::new(splits);
        self.run(rows, &mut [], &|worker, shards, _| {
            for shard in shards {
                for (node, split) in &tree.splits {
                    shard.others.split(
                        (*node, split),
                        (matrix, shard.range.clone()),
                        &mut worker.partition,
                    );
                }
                tree.sum_leaves(shard, targets);
            }
        });
        tree.set_values(&self.shards, targets, scores, settings);
        self.run(rows, scores, &|_, shards, mut scores| {
            for shard in shards {
                tree.add_to(shard, scores.split_off_mut(..shard.range.len()).unwrap_or_default());
            }
        });
        Ok(tree)
    }

    /// Computes the rows' cells, and returns their packing and the root.
    fn start(
        &mut self,
        targets: &Targets,
        output: usize,
        scores: &[f32],
        seed: u64,
    ) -> (Packing, Node) {
        let (settings, rows) = (self.settings, scores.len());
        if self.shards.is_empty() {
            let size = shard_rows(rows);
            let shard = |first: usize| Shard::new(first..rows.min(first + size), targets);
            self.shards = (0..rows).step_by(size).map(shard).collect();
        }
        self.run(rows, &mut [], &|_, shards, _| {
            for shard in shards {
                let range = shard.range.clone();
                targets.derivatives(output, range.start, &scores[range], &mut shard.derivatives);
                shard.magnitudes = Magnitudes::of(&shard.derivatives);
            }
        });
        let sizes = self
            .shards
            .iter()
            .map(|shard| shard.magnitudes)
            .fold(Magnitudes::default(), Magnitudes::add);
        let (packing, total) =
            (Packing::new(sizes, rows, settings.min_samples_leaf), AtomicU64::new(0));
        self.run(rows, &mut [], &|_, shards, _| {
            for shard in shards {
                let dither = keyed(seed, shard.range.start as u64) as u32;
                packing.pack(&shard.derivatives, dither, &mut shard.cells);
                shard.start_tree(settings.subsample, keyed(seed, 0));
                total.fetch_add(shard.root_total(), Relaxed);
            }
        });
        (packing, Node { index: 0, depth: 0, rows: self.rows_of(0), total: total.into_inner() })
    }

    fn rows_of(&self, node: usize) -> usize {
        self.shards.iter().map(|shard| shard.learned.of(node).len()).sum()
    }

    /// The tree's splits in order, each with its node.
    fn find_splits(
        &mut self,
        packing: &Packing,
        root: Node,
        seed: u64,
        control: &Control<'_>,
    ) -> Result<Vec<(usize, Split)>> {
        let (settings, matrix) = (self.settings, self.matrix);
        let (mut open, mut splits) = (OpenNodes::default(), Vec::new());
        let max_kept = MAX_KEPT_BYTES / (size_of::<Line>() * (matrix.lines + 256));
        let can_split = |node: &Node| {
            node.depth < settings.max_depth && node.rows / 2 >= settings.min_samples_leaf
        };
        let search = |node: Node,
                      histogram: Histogram,
                      open: &mut OpenNodes,
                      spare: &mut Vec<_>| {
            let (rows, total, seed) = (node.rows, node.total, keyed(seed, node.index as u64));
            let splitter =
                Splitter { matrix, settings, packing, histogram: &histogram, rows, total, seed };
            let (split, mut histogram) =
                (can_split(&node).then(|| splitter.best()).flatten(), Some(histogram));
            if let Some(split) = split {
                let is_wanted =
                    node.depth + 1 < settings.max_depth && open.by_gain.len() < max_kept;
                open.push(OpenNode { node, split, histogram: histogram.take_if(|_| is_wanted) });
            }
            spare.extend(histogram);
        };
        let histogram = self.histogram(root);
        search(root, histogram, &mut open, &mut self.spare);
        while let Some(OpenNode { node, split, histogram: parent }) = open.pop() {
            control.check()?;
            let [small, large] = self.partition(node, &split, 2 * splits.len() + 1);
            splits.push((node.index, split));
            let is_full = splits.len() + 1 == settings.max_leaf_nodes;
            if is_full || !can_split(&large) {
                self.spare.extend(parent);
                if is_full { break } else { continue }
            }
            let of_small = self.histogram(small);
            let of_large = match parent {
                Some(mut parent) => {
                    parent.subtract(&of_small);
                    parent
                }
                None => self.histogram(large),
            };
            search(small, of_small, &mut open, &mut self.spare);
            search(large, of_large, &mut open, &mut self.spare);
        }
        self.spare.extend(open.nodes.into_iter().filter_map(|node| node?.histogram));
        Ok(splits)
    }

    /// Sends a node's rows to its children, of which `left` is the first. Returns the smaller first.
    fn partition(&mut self, node: Node, split: &Split, left: usize) -> [Node; 2] {
        let matrix = self.matrix;
        self.run(node.rows, &mut [], &|worker, shards, _| {
            for shard in shards {
                shard.learned.split(
                    (node.index, split),
                    (matrix, shard.range.clone()),
                    &mut worker.partition,
                );
            }
        });
        let child =
            |index, total| Node { index, depth: node.depth + 1, rows: self.rows_of(index), total };
        let (left, right) =
            (child(left, split.left), child(left + 1, node.total.wrapping_sub(split.left)));
        if left.rows <= right.rows { [left, right] } else { [right, left] }
    }

    fn histogram(&mut self, node: Node) -> Histogram {
        let matrix = self.matrix;
        // Each further thread's histogram must be cleared, and then added to the first.
        let additions = (node.rows * matrix.row_cost).saturating_sub(16 * matrix.lines);
        let runs =
            self.run(additions / PASS_COST, &mut [], &|Worker { builder, .. }, shards, _| {
                let blocks = shards.iter().map(|Shard { range, learned, cells, .. }| Block {
                    first: range.start,
                    rows: learned.of(node.index),
                    cells,
                });
                builder.build(matrix, blocks);
            });
        let spare = self.spare.pop().unwrap_or_default();
        let mut sum = std::mem::replace(&mut self.workers[0].builder.histogram, spare);
        self.workers[1..runs].iter().for_each(|worker| sum.add(&worker.builder.histogram));
        sum.fill_defaults(matrix, node.total);
        sum
    }
}
