//! Exact path-dependent Shapley values of trees (Lundberg, Erion and Lee, 2018), by column.
//!
//! A *player* is a column of the input, with all the features that are made from it. The worth of a
//! set of players is the tree's expected value if a row follows their splits, and at the other
//! splits goes each way in proportion to the training weight, or *cover*, that went there.
//!
//! Let each player be present with probability `t`, independently. A player's Shapley value is the
//! integral over `t` in [0, 1] of the expected gain from its presence (Owen, 1972). That gain is a
//! polynomial in `t`, so Gauss-Legendre quadrature integrates it exactly (Wettenstein, Mitchell and
//! Yu, 2026). `splits` prepares the trees, and `kernel` evaluates the polynomial for many rows at once.

mod kernel;
mod players;
mod quadrature;
mod splits;
#[cfg(test)]
mod tests;

use std::ops::Range;

pub(crate) use players::Players;

use self::kernel::Kernel;
use self::splits::PreparedTrees;
use super::TreeEnsemble;
use crate::data::Features;
use crate::limits::check_memory;
use crate::model::{ContributionRows, Explainer, ROW_GROUP};
use crate::{Control, Error, Result};

/// The size of the groups in which up to twice as many rows are explained.
const SMALL_GROUP: usize = 4;

/// Writes the codes of a range of rows, row after row.
type Encode<'a> = dyn Fn(&Features, Range<usize>, &mut [u8]) + Sync + 'a;

/// A score that is `base + scale *` the sum over the trees of one output of their leaves.
#[derive(Clone, Copy)]
pub(crate) struct TreeScore<'a> {
    pub(crate) trees: &'a TreeEnsemble,
    pub(crate) output: usize,
    pub(crate) base: f64,
    pub(crate) scale: f64,
}

/// The Shapley values of a [`TreeScore`].
pub(crate) struct TreeExplainer<'a> {
    score: TreeScore<'a>,
    players: Players,
    prepared: PreparedTrees,
    encode: Box<Encode<'a>>,
}

impl<'a> TreeExplainer<'a> {
    /// Prepares the trees, in about the time that it then takes to explain one row.
    pub(crate) fn new(
        score: TreeScore<'a>,
        players: Players,
        encode: Box<Encode<'a>>,
    ) -> Result<Self> {
        if !score.trees.has_covers() {
            return Err(Error::unsupported(
                "contributions need the training weight of each leaf, which a forest that was \
                 saved in model format 1 doesn't store; fit it again",
            ));
        }
        let prepared = PreparedTrees::new(score.trees, score.output, &players)?;
        let bytes = Kernel::<ROW_GROUP>::bytes(&prepared, &players) * rayon::current_num_threads();
        check_memory(&format!("explaining trees of depth {}", prepared.depth), bytes as f64)?;
        Ok(Self { score, players, prepared, encode })
    }

    fn explain_in_groups<const ROWS: usize>(
        &self,
        rows: &Features,
        control: &Control,
        out: &mut ContributionRows,
    ) -> Result<()> {
        let mut kernel = Kernel::<ROWS>::new(self.score.trees, &self.prepared, &self.players);
        let (mut codes, mut entries) = (Vec::new(), Vec::new());
        for first in (0..rows.rows()).step_by(ROWS) {
            let group = first..rows.rows().min(first + ROWS);
            codes.resize(group.len() * self.players.features(), 0);
            (self.encode)(rows, group.clone(), &mut codes);
            let values = self.players.by_column(kernel.run(&codes, control)?);
            for row in 0..group.len() {
                let scaled = values.iter().map(|values| self.score.scale * values[row]);
                entries.clear();
                entries.extend(self.players.positions().iter().copied().zip(scaled));
                out.push(&mut entries);
            }
        }
        Ok(())
    }
}

impl Explainer for TreeExplainer<'_> {
    fn bias(&self) -> f64 {
        self.score.base + self.score.scale * self.prepared.expected_sum
    }

    fn columns(&self) -> usize {
        self.players.positions().len()
    }

    fn explain(
        &self,
        rows: &Features,
        control: &Control,
        out: &mut ContributionRows,
    ) -> Result<()> {
        match rows.rows() <= 2 * SMALL_GROUP {
            true => self.explain_in_groups::<SMALL_GROUP>(rows, control, out),
            false => self.explain_in_groups::<ROW_GROUP>(rows, control, out),
        }
    }
}
