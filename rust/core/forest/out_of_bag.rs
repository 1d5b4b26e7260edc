//! Out-of-bag predictions: each training row is predicted by the trees that did not draw it.

use super::grow::{BootstrapSampler, TargetsRef, TrainingSet, TreeParams};
use crate::tree::{MISSING_CODE, TreeEnsemble, WalkScratch};
use crate::{Control, Result, parallel};

/// The number of trees whose samples are held at once, as a bit for each row.
const GROUP: usize = 128;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct OutOfBag {
    /// A row of outputs for each training row. One that every tree drew gets equal
    /// probabilities, or the mean target.
    pub(crate) vectors: Vec<f64>,
    /// How many trees left each row out.
    pub(crate) tree_counts: Vec<u32>,
}

impl TrainingSet<'_> {
    /// Predicts out of bag. `trees` must be the result of `grow(tree_params, 0..n)`.
    pub(crate) fn out_of_bag(
        &self,
        tree_params: &TreeParams,
        trees: &TreeEnsemble,
        control: &Control,
    ) -> Result<OutOfBag> {
        let (len, width, outputs) = (self.len(), self.binned.width(), trees.outputs());
        let (mut vectors, mut tree_counts) = (vec![0.0; len * outputs], vec![0u32; len]);
        let sampler = BootstrapSampler::new(self, tree_params);
        // A tree sees only a third of a block, so blocks are longer than in prediction.
        let block = (2 * TreeEnsemble::block_rows(width)).min(len.div_ceil(4));
        for first in (0..trees.len()).step_by(GROUP) {
            let group = first..trees.len().min(first + GROUP);
            let in_bag = parallel::try_map(group.clone(), |tree| {
                let mut bits = vec![0u64; len.div_ceil(64)];
                sampler.draw(tree, |index| bits[index / 64] |= 1 << (index % 64));
                control.check().map(|()| bits)
            })?;
            let blocks = vectors.chunks_mut(block * outputs).zip(tree_counts.chunks_mut(block));
            parallel::try_map_init(
                blocks.enumerate(),
                || (vec![0; block * width], vec![0; block], Vec::new(), WalkScratch::default()),
                |(codes, left_out, starts, walk), (number, (sums, tree_counts))| {
                    let indices = number * block..number * block + tree_counts.len();
                    let rows: Vec<_> = indices.clone().map(|i| self.row(i) as u32).collect();
                    self.binned.copy_rows(&rows, codes);
                    let codes = (&codes[..], codes.contains(&MISSING_CODE));
                    for (tree, bits) in group.clone().zip(&in_bag) {
                        let mut count = 0;
                        for (at, index) in indices.clone().enumerate() {
                            left_out[count] = at;
                            count += (!bits[index / 64] >> (index % 64) & 1) as usize;
                        }
                        starts.clear();
                        starts.extend(left_out[..count].iter().map(|at| (at * width) as u32));
                        let leaves = trees.leaves(tree..tree + 1, codes, starts, walk);
                        for (&leaf, &at) in leaves.iter().zip(&*left_out) {
                            trees.add_leaf(leaf, &mut sums[at * outputs..][..outputs]);
                            tree_counts[at] += 1;
                        }
                    }
                    control.check()
                },
            )?;
        }
        let default_prediction = self.default_prediction();
        for (sums, &tree_counts) in vectors.chunks_exact_mut(outputs).zip(&tree_counts) {
            match tree_counts {
                0 => sums.copy_from_slice(&default_prediction),
                _ => trees.average(sums, tree_counts as usize),
            }
        }
        Ok(OutOfBag { vectors, tree_counts })
    }

    fn default_prediction(&self) -> Vec<f64> {
        match self.targets {
            TargetsRef::Classes { classes, .. } => vec![1.0 / classes as f64; classes],
            TargetsRef::Values { values, outputs } => {
                let rows = || (0..self.len()).map(|index| self.row(index));
                let total: f64 = rows().map(|row| self.weight(row)).sum();
                let part = |row, output| self.weight(row) / total * values[row * outputs + output];
                (0..outputs).map(|output| rows().map(|row| part(row, output)).sum()).collect()
            }
        }
    }
}
