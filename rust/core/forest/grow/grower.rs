//! Grows one tree, depth first, or best first if `max_leaf_nodes` is set.

use std::collections::BinaryHeap;
use std::ops::Range;

use super::bootstrap::{BootstrapSample, BootstrapSampler, count, label};
use super::splitter::{Split, Splitter};
use super::{TargetsRef, TrainingSet, TreeParams};
use crate::tree::{NodeRows, Packing, RowPartition, TreeEnsemble};
use crate::{Control, Result};

/// The number of rows that are read between checks for cancellation.
const ROWS_PER_CANCEL_CHECK: usize = 1 << 23;

pub(super) struct Tree {
    pub(super) nodes: TreeEnsemble,
    /// Each split's feature, and its decrease of weight times impurity.
    pub(super) impurity_decreases: Vec<(u32, f64)>,
}

/// A node that is not yet a split or a leaf.
#[derive(Clone)]
struct OpenNode {
    node: u32,
    rows: Range<usize>,
    depth: usize,
    n_constant: usize,
}

struct TreeGrower<'a> {
    tree_params: &'a TreeParams,
    control: &'a Control<'a>,
    targets: TargetsRef<'a>,
    partition: RowPartition<'a>,
    weights: Option<&'a [f32]>,
    total_weight: f64,
    splitter: Splitter<'a>,
    tree: Tree,
    unchecked_rows: usize,
    /// A leaf's sums; all zero between leaves.
    sums: Vec<f64>,
    classes: Vec<u16>,
}

pub(super) fn grow(
    training: &TrainingSet,
    tree_params: &TreeParams,
    (sampler, packing): (&BootstrapSampler, Option<&Packing>),
    index: usize,
    control: &Control,
) -> Result<Tree> {
    let BootstrapSample { rows, tags, weights } = sampler.sample(index);
    let reencoded = sampler.encoding_folds(index, &rows).map(|folds| {
        let binned = training.binned.reencoded(&folds);
        (packing.map(|packing| packing.reencoded(&binned)), binned)
    });
    let (packing, binned) =
        reencoded.as_ref().map_or((packing, training.binned), |own| (own.0.as_ref(), &own.1));
    let (training, weights) = (&TrainingSet { binned, ..*training }, weights.as_deref());
    let node_rows = NodeRows { rows: &rows, tags: &tags };
    let total_weight = node_rows.iter().map(|row| weight(row, weights)).sum();
    let needs_rows = weights.is_some() || matches!(training.targets, TargetsRef::Values { .. });
    let (partition, len) = (RowPartition::new(&rows, &tags, packing, needs_rows), rows.len());
    drop((rows, tags));
    let mut nodes = training.targets.empty_ensemble();
    let root = OpenNode { node: nodes.add_root(), rows: 0..len, depth: 0, n_constant: 0 };
    let mut grower = TreeGrower {
        tree_params,
        control,
        targets: training.targets,
        splitter: Splitter::new(training, tree_params, index, (len, total_weight), weights),
        partition,
        weights,
        total_weight,
        unchecked_rows: 0,
        sums: vec![0.0; nodes.outputs()],
        classes: Vec::new(),
        tree: Tree { nodes, impurity_decreases: Vec::new() },
    };
    match tree_params.max_leaf_nodes {
        None => grower.depth_first(root)?,
        Some(leaves) => grower.best_first(root, leaves)?,
    }
    Ok(grower.tree)
}

#[inline]
fn weight((row, tag): (usize, u32), weights: Option<&[f32]>) -> f64 {
    weights.map_or(count(tag).into(), |weights| weights[row].into())
}

impl TreeGrower<'_> {
    fn depth_first(&mut self, root: OpenNode) -> Result<()> {
        let mut open_nodes = vec![root];
        while let Some(open) = open_nodes.pop() {
            match self.split(&open)? {
                Some(split) => {
                    let [right, left] = self.add_split(&open, &split);
                    open_nodes.extend(if split.right_first {
                        [left, right]
                    } else {
                        [right, left]
                    });
                }
                None => {
                    self.splitter.chain.pending.clear();
                    self.add_leaf(&open);
                }
            }
        }
        Ok(())
    }

    /// Always takes the split that decreases impurity most, until there are `max_leaves` leaves.
    fn best_first(&mut self, root: OpenNode, max_leaves: usize) -> Result<()> {
        let (mut open_nodes, mut waiting, mut queue) = (vec![root], Vec::new(), BinaryHeap::new());
        for leaves in 1.. {
            for open in open_nodes.drain(..) {
                // Out of depth-first order, other subtrees reorder the list of constant features.
                match self.split(&OpenNode { n_constant: 0, ..open.clone() })? {
                    Some(split) => {
                        queue.push((split.decrease.to_bits(), waiting.len()));
                        waiting.push((open, split));
                    }
                    None => self.add_leaf(&open),
                }
            }
            let Some((_, best)) = (leaves < max_leaves).then(|| queue.pop()).flatten() else {
                break;
            };
            open_nodes.extend(self.add_split(&waiting[best].0, &waiting[best].1));
        }
        queue.into_iter().for_each(|(_, index)| self.add_leaf(&waiting[index].0));
        Ok(())
    }

    #[inline(always)]
    fn split(&mut self, open: &OpenNode) -> Result<Option<Split>> {
        let tree_params = self.tree_params;
        let min_rows =
            tree_params.min_samples_split.max(tree_params.min_samples_leaf.saturating_mul(2));
        if open.rows.len() < min_rows.max(2) || open.depth >= tree_params.max_depth {
            return Ok(None);
        }
        let mut on_rows_read = |rows: usize| {
            self.unchecked_rows += rows + 16;
            if self.unchecked_rows < ROWS_PER_CANCEL_CHECK {
                return Ok(());
            }
            self.unchecked_rows = 0;
            self.control.check().map_err(Box::new)
        };
        let split = self.splitter.split(
            &mut self.partition,
            open.rows.clone(),
            open.n_constant,
            &mut on_rows_read,
        );
        let split = split.map_err(|error| *error)?;
        let min_decrease = tree_params.min_impurity_decrease * self.total_weight;
        Ok(split.filter(|split| split.decrease >= min_decrease))
    }

    /// Adds a split to the tree, and returns its right and its left child.
    fn add_split(&mut self, open: &OpenNode, split: &Split) -> [OpenNode; 2] {
        let left = self.tree.nodes.split(open.node, split.feature, &split.rule);
        self.tree.impurity_decreases.push((split.feature, split.decrease));
        let middle = open.rows.start + split.left;
        let child = |node, rows| OpenNode {
            node,
            rows,
            depth: open.depth + 1,
            n_constant: split.n_constant,
        };
        [child(left + 1, middle..open.rows.end), child(left, open.rows.start..middle)]
    }

    fn add_leaf(&mut self, open: &OpenNode) {
        let (samples, nodes) = (self.partition.node_rows(open.rows.clone()), &mut self.tree.nodes);
        let total = || samples.iter().map(|sample| weight(sample, self.weights)).sum::<f64>();
        if self.tree_params.covers {
            nodes.set_cover(open.node, total() as f32);
        }
        if let TargetsRef::Values { values, outputs } = self.targets {
            // A mean of differences from the first row is exact where they are all equal.
            let target = |row: usize, output| values[row * outputs + output];
            for (output, mean) in self.sums.iter_mut().enumerate() {
                let first = target(samples.rows[0] as usize, output);
                let deviation =
                    |s: (usize, u32)| weight(s, self.weights) * (target(s.0, output) - first);
                *mean = first + samples.iter().map(deviation).sum::<f64>() / total();
            }
            return nodes.set_values(open.node, &self.sums);
        }
        let first = label(samples.tags[0]);
        if samples.iter().all(|(_, tag)| label(tag) == first) {
            return nodes.set_class(open.node, first);
        }
        for sample in samples.iter() {
            let sum = &mut self.sums[label(sample.1) as usize];
            if *sum == 0.0 {
                self.classes.push(label(sample.1));
            }
            *sum += weight(sample, self.weights);
        }
        let total = total();
        let share = |class: u16| {
            let share = std::mem::take(&mut self.sums[class as usize]) / total;
            (class, (share as f32).clamp(f32::MIN_POSITIVE, 1.0))
        };
        nodes.set_shares(open.node, self.classes.drain(..).map(share));
    }
}
