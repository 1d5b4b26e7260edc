//! A grown tree, and the values of its leaves.

use super::Settings;
use super::shard::Shard;
use super::splitter::{MIN_PENALTY, Split};
use super::targets::Targets;
use crate::boost::objective::weighted_quantile;
use crate::tree::TreeEnsemble;
use crate::{Error, Result, parallel};

pub(super) struct Tree {
    /// Each split, with its node. The children of split `i` are `2i + 1` and `2i + 2`.
    pub(super) splits: Vec<(usize, Split)>,
    leaves: Vec<usize>,
    /// By node: its value in the engine's units, and its training weight.
    values: Vec<f64>,
    covers: Vec<f64>,
}

impl Tree {
    pub(super) fn new(splits: Vec<(usize, Split)>) -> Self {
        let nodes = 2 * splits.len() + 1;
        let mut is_leaf = vec![true; nodes];
        splits.iter().for_each(|&(node, _)| is_leaf[node] = false);
        let leaves = (0..nodes).filter(|&node| is_leaf[node]).collect();
        Self { splits, leaves, values: vec![0.0; nodes], covers: vec![0.0; nodes] }
    }

    /// Computes a shard's `leaf_sums`.
    pub(super) fn sum_leaves(&self, shard: &mut Shard, targets: &Targets) {
        let sum = |&leaf: &usize| {
            let rows = shard.learned.of(leaf);
            // Four sums side by side hide the latency of an addition.
            let (mut sums, (fours, rest)) = ([[0.0f64; 2]; 4], rows.as_chunks::<4>());
            let mut add = |lane: usize, row: u32| {
                let [gradient, hessian] = shard.derivatives[row as usize].map(f64::from);
                sums[lane] = [sums[lane][0] + gradient, sums[lane][1] + hessian];
            };
            fours.iter().for_each(|four| (0..4).for_each(|lane| add(lane, four[lane])));
            rest.iter().for_each(|&row| add(0, row));
            let weight = |&row: &u32| f64::from(targets.weight(shard.range.start + row as usize));
            let cover =
                if targets.is_weighted { rows.iter().map(weight).sum() } else { rows.len() as f64 };
            [sums.iter().map(|sum| sum[0]).sum(), sums.iter().map(|sum| sum[1]).sum(), cover]
        };
        shard.leaf_sums.clear();
        shard.leaf_sums.extend(self.leaves.iter().map(sum));
    }

    /// Sets the leaves' values and covers, from the shards' `leaf_sums` or from the residuals.
    pub(super) fn set_values(
        &mut self,
        shards: &[Shard],
        targets: &Targets,
        scores: &[f32],
        settings: &Settings,
    ) {
        for (at, &leaf) in self.leaves.iter().enumerate() {
            let sum =
                |part: usize| shards.iter().map(|shard| shard.leaf_sums[at][part]).sum::<f64>();
            let step = -sum(0) / (sum(1) + settings.l2 + MIN_PENALTY.min(1e-3 * sum(1) + 1e-30));
            (self.values[leaf], self.covers[leaf]) = (settings.objective.leaf_value(step), sum(2));
        }
        if let Some(quantile) = settings.objective.leaf_quantile() {
            let found = parallel::map(&self.leaves, |&leaf| {
                let mut residuals = Vec::new();
                for shard in shards {
                    let rows =
                        shard.learned.of(leaf).iter().map(|&row| shard.range.start + row as usize);
                    residuals.extend(
                        rows.map(|at| {
                            ((targets.values[at] - scores[at]).into(), targets.weight(at))
                        }),
                    );
                }
                weighted_quantile(&mut residuals, quantile)
            });
            self.leaves.iter().zip(found).for_each(|(&leaf, value)| self.values[leaf] = value);
        }
        if !settings.monotone.is_empty() {
            self.constrain(&settings.monotone);
        }
        self.values.iter_mut().for_each(|value| *value *= settings.learning_rate);
    }

    /// Makes the tree monotone. A split on a feature with a sign puts a bound between its sides'
    /// mean values, and the leaves of each side are clipped to it.
    fn constrain(&mut self, signs: &[i8]) {
        let (values, covers) = (&mut self.values, &mut self.covers);
        for (index, &(node, _)) in self.splits.iter().enumerate().rev() {
            let (left, right) = (2 * index + 1, 2 * index + 2);
            covers[node] = covers[left] + covers[right];
            let sum = covers[left] * values[left] + covers[right] * values[right];
            values[node] = sum / covers[node].max(f64::MIN_POSITIVE);
        }
        let mut bounds = vec![(f64::MIN, f64::MAX); values.len()];
        for (index, (node, split)) in self.splits.iter().enumerate() {
            let (left, right, (low, high)) = (2 * index + 1, 2 * index + 2, bounds[*node]);
            let middle = ((values[left] + values[right]) / 2.0).clamp(low, high);
            (bounds[left], bounds[right]) = match signs[split.feature as usize] {
                1 => ((low, middle), (middle, high)),
                -1 => ((middle, high), (low, middle)),
                _ => ((low, high), (low, high)),
            };
        }
        values
            .iter_mut()
            .zip(bounds)
            .for_each(|(value, (low, high))| *value = value.clamp(low, high));
    }

    /// Adds each row's leaf to its score.
    pub(super) fn add_to(&self, shard: &Shard, scores: &mut [f32]) {
        for &leaf in &self.leaves {
            let value = self.values[leaf] as f32;
            for rows in [shard.learned.of(leaf), shard.others.of(leaf)] {
                rows.iter().for_each(|&row| scores[row as usize] += value);
            }
        }
    }

    /// Appends the tree, with its values times `factor`.
    pub(super) fn append_to(&self, trees: &mut TreeEnsemble, factor: f64) -> Result<()> {
        if trees.nodes() + self.values.len() > u32::MAX as usize / 2 {
            return Err(Error::unsupported(
                "the model would have over 2,147,483,647 nodes; lower n_estimators or max_leaf_nodes",
            ));
        }
        let root = trees.add_root();
        for (node, split) in &self.splits {
            trees.split(root + *node as u32, split.feature, &split.rule());
        }
        for &leaf in &self.leaves {
            trees.set_values(root + leaf as u32, &[factor * self.values[leaf]]);
            trees.set_cover(root + leaf as u32, self.covers[leaf] as f32);
        }
        Ok(())
    }
}
