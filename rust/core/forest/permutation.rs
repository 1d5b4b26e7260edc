//! Out-of-bag permutation importance (Breiman, 2001).
//!
//! For each tree and each column: how much the error on the tree's out-of-bag rows rises when the
//! column is shuffled among them. A row's leaf can change only at a split on its own path that
//! sends the borrowed value the other way, so only those splits are walked again, and the cost
//! does not grow with the number of columns.

use rayon::prelude::*;

use super::grow::{Bagger, Growth, Purpose, Targets, Training, below};
use crate::tree::{Node, Trees};
use crate::{Control, Progress, Result};

/// Trees scored between two reports.
const GROUP: usize = 32;

impl Training<'_> {
    /// The mean rise of the error rate, or of the squared error, for each of `columns` columns.
    /// `sources` gives each feature's column, and `trees` are what `grow(growth, 0..n)` gave.
    pub(crate) fn permutation_importances(
        &self,
        growth: &Growth,
        trees: &Trees,
        (sources, columns): (&[u32], usize),
        control: &Control,
    ) -> Result<Vec<f64>> {
        let bagger = Bagger::new(self, growth);
        let (mut sums, mut scored) = (vec![0.0; columns], 0);
        for first in (0..trees.len()).step_by(GROUP) {
            control.report(Progress::new("importance", first, trees.len()))?;
            let group = (first..trees.len().min(first + GROUP)).into_par_iter().map(|tree| {
                let mut drawn = vec![false; self.len()];
                bagger.draw(tree, |index| drawn[index] = true);
                let rows =
                    (0..self.len()).filter(|&index| !drawn[index]).map(|i| self.row(i) as u32);
                let mut rng = growth.stream(tree, Purpose::Shuffle);
                let rows: Vec<_> = rows.collect();
                let mut donors = rows.clone();
                (1..donors.len()).for_each(|at| donors.swap(at, below(&mut rng, at + 1)));
                let shuffle = Shuffle { training: self, trees, sources, root: trees.root(tree) };
                shuffle.rises(&rows, &donors, columns, control)
            });
            for rises in group.collect::<Result<Vec<_>>>()?.into_iter().flatten() {
                sums.iter_mut().zip(rises).for_each(|(sum, rise)| *sum += rise);
                scored += 1;
            }
        }
        Ok(sums.into_iter().map(|sum| sum / f64::from(scored.max(1))).collect())
    }
}

struct Shuffle<'a> {
    training: &'a Training<'a>,
    trees: &'a Trees,
    sources: &'a [u32],
    root: Node,
}

impl Shuffle<'_> {
    /// Each column's rise when `rows` take its values from `donors`; none if there is no row.
    fn rises(
        &self,
        rows: &[u32],
        donors: &[u32],
        columns: usize,
        control: &Control,
    ) -> Result<Option<Vec<f64>>> {
        let (binned, width) = (self.training.binned, self.training.binned.width().max(1));
        let block = Trees::block_rows(2 * width);
        let (mut own, mut lent) = (vec![0; block * width], vec![0; block * width]);
        let (mut rises, mut total, mut turns) = (vec![0.0; columns], 0.0, Vec::new());
        let mut scores = vec![0.0; self.trees.outputs()];
        for (rows, donors) in rows.chunks(block).zip(donors.chunks(block)) {
            control.check()?;
            binned.copy_rows(rows, &mut own);
            binned.copy_rows(donors, &mut lent);
            for ((&row, own), lent) in rows.iter().zip(own.chunks(width)).zip(lent.chunks(width)) {
                let weight = self.training.weight(row as usize);
                let error = self.error(self.trace(own, lent, &mut turns), row, &mut scores);
                for &(column, mut node) in &turns {
                    while !node.is_leaf() {
                        let codes = if self.sources[node.feature()] == column { lent } else { own };
                        node = self.trees.descend(node, codes[node.feature()]).0;
                    }
                    rises[column as usize] += weight * (self.error(node, row, &mut scores) - error);
                }
                total += weight;
            }
        }
        rises.iter_mut().for_each(|rise| *rise /= total);
        Ok((total > 0.0).then_some(rises))
    }

    /// Returns a row's leaf, and lists where each column's lent value first leaves its path.
    fn trace(&self, own: &[u8], lent: &[u8], turns: &mut Vec<(u32, Node)>) -> Node {
        let mut node = self.root;
        turns.clear();
        while !node.is_leaf() {
            let (feature, column) = (node.feature(), self.sources[node.feature()]);
            let [ours, theirs] = [own, lent].map(|codes| self.trees.descend(node, codes[feature]));
            if ours.1 != theirs.1 && turns.iter().all(|turn| turn.0 != column) {
                turns.push((column, theirs.0));
            }
            node = ours.0;
        }
        node
    }

    /// The chance that a leaf's class is wrong, or its squared error.
    fn error(&self, leaf: Node, row: u32, scores: &mut [f64]) -> f64 {
        scores.fill(0.0);
        self.trees.add_leaf(leaf, scores);
        match self.training.targets {
            Targets::Classes { labels, .. } => 1.0 - scores[labels[row as usize] as usize],
            Targets::Values { values, outputs } => {
                let targets = &values[row as usize * outputs..];
                scores.iter().zip(targets).map(|(score, y)| (score - y).powi(2)).sum()
            }
        }
    }
}
