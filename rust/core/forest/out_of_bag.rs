//! Predictions for each training row by the trees that did not draw it.

use rayon::prelude::*;

use super::grow::{Bagger, Growth, Targets, Training};
use crate::tree::{MISSING_CODE, Trees, Walk};
use crate::{Control, Result};

/// Trees whose samples are held at once, as a bit for each row.
const GROUP: usize = 128;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct OutOfBag {
    /// A row of outputs for each training row. One that every tree drew gets equal
    /// probabilities, or the mean target.
    pub(crate) vectors: Vec<f64>,
    /// How many trees left each row out.
    pub(crate) votes: Vec<u32>,
}

impl Training<'_> {
    /// `trees` are those that `grow(growth, 0..n)` gave.
    pub(crate) fn out_of_bag(
        &self,
        growth: &Growth,
        trees: &Trees,
        control: &Control,
    ) -> Result<OutOfBag> {
        let (len, width, outputs) = (self.len(), self.binned.width(), trees.outputs());
        let (mut vectors, mut votes) = (vec![0.0; len * outputs], vec![0u32; len]);
        let bagger = Bagger::new(self, growth);
        // A tree sees only a third of a block, so blocks are longer than in prediction.
        let block = (2 * Trees::block_rows(width)).min(len.div_ceil(4));
        for first in (0..trees.len()).step_by(GROUP) {
            let group = first..trees.len().min(first + GROUP);
            let bags = group.clone().into_par_iter().map(|tree| {
                let mut bits = vec![0u64; len.div_ceil(64)];
                bagger.draw(tree, |index| bits[index / 64] |= 1 << (index % 64));
                control.check().map(|()| bits)
            });
            let bags = bags.collect::<Result<Vec<_>>>()?;
            let blocks = vectors.par_chunks_mut(block * outputs).zip(votes.par_chunks_mut(block));
            blocks.enumerate().try_for_each_init(
                || (vec![0; block * width], vec![0; block], Vec::new(), Walk::default()),
                |(codes, left_out, starts, walk), (number, (sums, votes))| {
                    let indices = number * block..number * block + votes.len();
                    let rows: Vec<_> = indices.clone().map(|i| self.row(i) as u32).collect();
                    self.binned.copy_rows(&rows, codes);
                    let codes = (&codes[..], codes.contains(&MISSING_CODE));
                    for (tree, bits) in group.clone().zip(&bags) {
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
                            votes[at] += 1;
                        }
                    }
                    control.check()
                },
            )?;
        }
        let fallback = self.fallback();
        for (sums, &votes) in vectors.chunks_exact_mut(outputs).zip(&votes) {
            match votes {
                0 => sums.copy_from_slice(&fallback),
                _ => trees.average(sums, votes as usize),
            }
        }
        Ok(OutOfBag { vectors, votes })
    }

    fn fallback(&self) -> Vec<f64> {
        match self.targets {
            Targets::Classes { classes, .. } => vec![1.0 / classes as f64; classes],
            Targets::Values { values, outputs } => {
                let rows = || (0..self.len()).map(|index| self.row(index));
                let total: f64 = rows().map(|row| self.weight(row)).sum();
                let part = |row, output| self.weight(row) / total * values[row * outputs + output];
                (0..outputs).map(|output| rows().map(|row| part(row, output)).sum()).collect()
            }
        }
    }
}
