//! Out-of-bag permutation importance (Breiman, 2001).
//!
//! For each tree and each column: how much the error on the tree's out-of-bag rows rises when the
//! column is shuffled among them. A row's leaf can change only at a split on its own path that
//! sends the permuted value the other way, so only those splits are walked again, and the cost does
//! not grow with the number of columns.

use super::grow::{
    BootstrapSampler, RandomStream, TargetsRef, TrainingSet, TreeParams, uniform_below,
};
use crate::tree::{Node, TreeEnsemble};
use crate::{Control, Progress, Result, parallel};

/// The number of trees that are scored between progress reports.
const GROUP: usize = 32;

impl TrainingSet<'_> {
    /// The mean increase of the error rate, or of the squared error, for each of `columns` columns.
    /// `sources` gives each feature's column, and `trees` are what `grow(tree_params, 0..n)` gave.
    pub(crate) fn permutation_importances(
        &self,
        tree_params: &TreeParams,
        trees: &TreeEnsemble,
        (sources, columns): (&[u32], usize),
        control: &Control,
    ) -> Result<Vec<f64>> {
        let sampler = BootstrapSampler::new(self, tree_params);
        let (mut sums, mut scored) = (vec![0.0; columns], 0);
        for first in (0..trees.len()).step_by(GROUP) {
            control.report(Progress::new("importance", first, trees.len()))?;
            let group = parallel::try_map(first..trees.len().min(first + GROUP), |tree| {
                let mut drawn = vec![false; self.len()];
                sampler.draw(tree, |index| drawn[index] = true);
                let rows =
                    (0..self.len()).filter(|&index| !drawn[index]).map(|i| self.row(i) as u32);
                let mut rng = tree_params.stream(tree, RandomStream::Shuffle);
                let rows: Vec<_> = rows.collect();
                let mut donors = rows.clone();
                (1..donors.len()).for_each(|at| donors.swap(at, uniform_below(&mut rng, at + 1)));
                let permuted =
                    PermutedTree { training: self, trees, sources, root: trees.root(tree) };
                permuted.increases(&rows, &donors, columns, control)
            })?;
            for increases in group.into_iter().flatten() {
                sums.iter_mut().zip(increases).for_each(|(sum, increase)| *sum += increase);
                scored += 1;
            }
        }
        Ok(sums.into_iter().map(|sum| sum / f64::from(scored.max(1))).collect())
    }
}

struct PermutedTree<'a> {
    training: &'a TrainingSet<'a>,
    trees: &'a TreeEnsemble,
    sources: &'a [u32],
    root: Node,
}

impl PermutedTree<'_> {
    /// Each column's increase in error when `rows` take its values from `donors`. `None` if the
    /// rows have no weight.
    fn increases(
        &self,
        rows: &[u32],
        donors: &[u32],
        columns: usize,
        control: &Control,
    ) -> Result<Option<Vec<f64>>> {
        let (binned, width) = (self.training.binned, self.training.binned.width().max(1));
        let block = TreeEnsemble::block_rows(2 * width);
        let (mut own_codes, mut permuted_codes) = (vec![0; block * width], vec![0; block * width]);
        let (mut increases, mut total, mut divergences) = (vec![0.0; columns], 0.0, Vec::new());
        let mut scores = vec![0.0; self.trees.outputs()];
        for (rows, donors) in rows.chunks(block).zip(donors.chunks(block)) {
            control.check()?;
            binned.copy_rows(rows, &mut own_codes);
            binned.copy_rows(donors, &mut permuted_codes);
            for ((&row, own_codes), permuted_codes) in
                rows.iter().zip(own_codes.chunks(width)).zip(permuted_codes.chunks(width))
            {
                let weight = self.training.weight(row as usize);
                let error = self.error(
                    self.trace(own_codes, permuted_codes, &mut divergences),
                    row,
                    &mut scores,
                );
                for &(column, mut node) in &divergences {
                    while !node.is_leaf() {
                        let codes = if self.sources[node.feature()] == column {
                            permuted_codes
                        } else {
                            own_codes
                        };
                        node = self.trees.child_of(node, codes[node.feature()]).0;
                    }
                    increases[column as usize] +=
                        weight * (self.error(node, row, &mut scores) - error);
                }
                total += weight;
            }
        }
        increases.iter_mut().for_each(|increase| *increase /= total);
        Ok((total > 0.0).then_some(increases))
    }

    /// Returns a row's leaf, and lists for each column the first node at which its permuted value
    /// diverges from the row's path.
    fn trace(
        &self,
        own_codes: &[u8],
        permuted_codes: &[u8],
        divergences: &mut Vec<(u32, Node)>,
    ) -> Node {
        let mut node = self.root;
        divergences.clear();
        while !node.is_leaf() {
            let (feature, column) = (node.feature(), self.sources[node.feature()]);
            let [own_child, permuted_child] =
                [own_codes, permuted_codes].map(|codes| self.trees.child_of(node, codes[feature]));
            if own_child.1 != permuted_child.1
                && divergences.iter().all(|divergence| divergence.0 != column)
            {
                divergences.push((column, permuted_child.0));
            }
            node = own_child.0;
        }
        node
    }

    /// The chance that a leaf's class is wrong, or its squared error.
    fn error(&self, leaf: Node, row: u32, scores: &mut [f64]) -> f64 {
        scores.fill(0.0);
        self.trees.add_leaf(leaf, scores);
        match self.training.targets {
            TargetsRef::Classes { labels, .. } => 1.0 - scores[labels[row as usize] as usize],
            TargetsRef::Values { values, outputs } => {
                let targets = &values[row as usize * outputs..];
                scores.iter().zip(targets).map(|(score, y)| (score - y).powi(2)).sum()
            }
        }
    }
}
