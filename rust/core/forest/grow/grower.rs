//! Grows one tree.

use std::collections::BinaryHeap;
use std::ops::Range;

use super::bootstrap::{Bag, Bagger, count, label};
use super::splitter::{Split, Splitter};
use super::{Growth, Targets, Training};
use crate::tree::{Members, Packing, Samples, Trees};
use crate::{Control, Result};

/// Rows read between two chances to cancel.
const PATIENCE: usize = 1 << 23;

pub(super) struct Tree {
    pub(super) nodes: Trees,
    /// Each split's feature, and its decrease of weight times impurity.
    pub(super) decreases: Vec<(u32, f64)>,
}

/// A node that is not yet a split or a leaf.
#[derive(Clone)]
struct Bud {
    node: u32,
    rows: Range<usize>,
    depth: usize,
    constants: usize,
}

struct Builder<'a> {
    growth: &'a Growth,
    control: &'a Control<'a>,
    targets: Targets<'a>,
    samples: Samples<'a>,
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
    training: &Training,
    growth: &Growth,
    (bagger, packing): (&Bagger, Option<&Packing>),
    index: usize,
    control: &Control,
) -> Result<Tree> {
    let Bag { rows, tags, weights } = bagger.bag(index);
    let weights = weights.as_deref();
    let members = Members { rows: &rows, tags: &tags };
    let total_weight = members.iter().map(|member| weight(member, weights)).sum();
    let needs_rows = weights.is_some() || matches!(training.targets, Targets::Values { .. });
    let (samples, len) = (Samples::new(&rows, &tags, packing, needs_rows), rows.len());
    drop((rows, tags));
    let mut nodes = training.targets.no_trees();
    let root = Bud { node: nodes.add_root(), rows: 0..len, depth: 0, constants: 0 };
    let mut builder = Builder {
        growth,
        control,
        targets: training.targets,
        splitter: Splitter::new(training, growth, index, (len, total_weight), weights),
        samples,
        weights,
        total_weight,
        unchecked_rows: 0,
        sums: vec![0.0; nodes.outputs()],
        classes: Vec::new(),
        tree: Tree { nodes, decreases: Vec::new() },
    };
    match growth.max_leaf_nodes {
        None => builder.depth_first(root)?,
        Some(leaves) => builder.best_first(root, leaves)?,
    }
    Ok(builder.tree)
}

#[inline]
fn weight((row, tag): (usize, u32), weights: Option<&[f32]>) -> f64 {
    weights.map_or(count(tag).into(), |weights| weights[row].into())
}

impl Builder<'_> {
    fn depth_first(&mut self, root: Bud) -> Result<()> {
        let mut buds = vec![root];
        while let Some(bud) = buds.pop() {
            match self.split(&bud)? {
                Some(split) => buds.extend(self.branch(&bud, &split)),
                None => self.leaf(&bud),
            }
        }
        Ok(())
    }

    /// Always takes the split that decreases impurity most, until there are `most` leaves.
    fn best_first(&mut self, root: Bud, most: usize) -> Result<()> {
        let (mut buds, mut waiting, mut queue) = (vec![root], Vec::new(), BinaryHeap::new());
        for leaves in 1.. {
            for bud in buds.drain(..) {
                // Out of depth-first order, other subtrees reorder the list of constant features.
                match self.split(&Bud { constants: 0, ..bud.clone() })? {
                    Some(split) => {
                        queue.push((split.decrease.to_bits(), waiting.len()));
                        waiting.push((bud, split));
                    }
                    None => self.leaf(&bud),
                }
            }
            let Some((_, best)) = (leaves < most).then(|| queue.pop()).flatten() else { break };
            buds.extend(self.branch(&waiting[best].0, &waiting[best].1));
        }
        queue.into_iter().for_each(|(_, index)| self.leaf(&waiting[index].0));
        Ok(())
    }

    #[inline(always)]
    fn split(&mut self, bud: &Bud) -> Result<Option<Split>> {
        let growth = self.growth;
        let fewest = growth.min_samples_split.max(growth.min_samples_leaf.saturating_mul(2));
        if bud.rows.len() < fewest.max(2) || bud.depth >= growth.max_depth {
            return Ok(None);
        }
        let mut tick = |rows: usize| {
            self.unchecked_rows += rows + 16;
            if self.unchecked_rows < PATIENCE {
                return Ok(());
            }
            self.unchecked_rows = 0;
            self.control.check().map_err(Box::new)
        };
        let split =
            self.splitter.split(&mut self.samples, bud.rows.clone(), bud.constants, &mut tick);
        let split = split.map_err(|error| *error)?;
        let least = growth.min_impurity_decrease * self.total_weight;
        Ok(split.filter(|split| split.decrease >= least))
    }

    /// Makes a split, and returns its right and its left child.
    fn branch(&mut self, bud: &Bud, split: &Split) -> [Bud; 2] {
        let left = self.tree.nodes.split(bud.node, split.feature, &split.test);
        self.tree.decreases.push((split.feature, split.decrease));
        let middle = bud.rows.start + split.left;
        let child =
            |node, rows| Bud { node, rows, depth: bud.depth + 1, constants: split.constants };
        [child(left + 1, middle..bud.rows.end), child(left, bud.rows.start..middle)]
    }

    fn leaf(&mut self, bud: &Bud) {
        let (samples, nodes) = (self.samples.members(bud.rows.clone()), &mut self.tree.nodes);
        let total = || samples.iter().map(|sample| weight(sample, self.weights)).sum::<f64>();
        if let Targets::Values { values, outputs } = self.targets {
            // A mean of differences from the first row is exact where they are all equal.
            let target = |row: usize, output| values[row * outputs + output];
            for (output, mean) in self.sums.iter_mut().enumerate() {
                let first = target(samples.rows[0] as usize, output);
                let excess =
                    |s: (usize, u32)| weight(s, self.weights) * (target(s.0, output) - first);
                *mean = first + samples.iter().map(excess).sum::<f64>() / total();
            }
            return nodes.set_values(bud.node, &self.sums);
        }
        let first = label(samples.tags[0]);
        if samples.iter().all(|(_, tag)| label(tag) == first) {
            return nodes.set_class(bud.node, first);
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
        nodes.set_shares(bud.node, self.classes.drain(..).map(share));
    }
}
