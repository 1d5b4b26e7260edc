//! A network as it scores: the running average of the one in training, with no optimizer state.
//!
//! ```text
//! scores = linear . [1, crosses, x] + mlp(pooled vectors) + mixer(pairs)
//! ```
//!
//! The mixer weighs each dimension of the FM's pairs. With one output its weights are all 1, which
//! is the plain FM; with more they are learned, so that all classes share one table.

use super::batch::Batch;
use super::config::Plan;
use super::fields::{Fields, move_features};
use super::mlp::Mlp;
use super::pooling::{Embedder, Pooled};
use super::terms::Terms;
use super::tower::blend;
use crate::kernels::{AlignedVec, Matrix, simd};

/// Rows that are scored together: whole tiles of the product, few enough for the level 2 cache.
const BLOCK_ROWS: usize = 132;

/// A part that is switched off is empty.
#[derive(Clone, Debug, Default)]
pub(super) struct Served {
    pub(super) linear: Vec<f32>,
    pub(super) vectors: AlignedVec,
    pub(super) mlp: Mlp,
    pub(super) mixer: Mlp,
}

/// Buffers for scoring.
#[derive(Debug, Default)]
pub(crate) struct Scratch {
    terms: Terms,
    input: Matrix,
    totals: Matrix,
    pairs: Matrix,
    spare: [Matrix; 2],
}

impl Served {
    pub(super) fn zeros(plan: &Plan, fields: &Fields) -> Self {
        let mut served = Self::default();
        if let Some(deep) = &plan.deep {
            served.mlp = Mlp::zeros(&deep.widths(fields.len(), plan.outputs));
            if deep.pairs {
                served.mixer = Mlp::zeros(&[deep.rank, plan.outputs]);
            }
        }
        served.grown(plan, &[], fields.features())
    }

    /// A copy with `features` features, in which feature `i` has become `moves[i]`.
    pub(super) fn grown(&self, plan: &Plan, moves: &[u32], features: usize) -> Self {
        let mut grown =
            Self { mlp: self.mlp.clone(), mixer: self.mixer.clone(), ..Self::default() };
        if let Some(wide) = &plan.wide {
            let first = wide.crosses.first_feature() * plan.outputs;
            let (fixed, moving) = self.linear.split_at(first.min(self.linear.len()));
            grown.linear = fixed.to_vec();
            grown.linear.resize(first + features * plan.outputs, 0.0);
            move_features(moving, moves, plan.outputs, &mut grown.linear[first..]);
        }
        if let Some(deep) = &plan.deep {
            grown.vectors = AlignedVec::zeros(features * deep.stride());
            move_features(&self.vectors, moves, deep.stride(), &mut grown.vectors);
        }
        grown
    }

    pub(super) fn score(
        &self,
        plan: &Plan,
        fields: &Fields,
        rows: Batch<'_>,
        scratch: &mut Scratch,
        out: &mut [f32],
    ) {
        let Scratch { terms, input, totals, pairs, spare } = scratch;
        out.fill(0.0);
        for (block, scores) in rows.parts(BLOCK_ROWS).zip(out.chunks_mut(BLOCK_ROWS * plan.outputs))
        {
            if let Some(wide) = &plan.wide {
                terms.fill(block, fields, &wide.crosses);
                terms.add_scores::<1>(&self.linear, scores);
            }
            if let Some(deep) = &plan.deep {
                let embedder = Embedder { rank: deep.rank, fields };
                let pooled = Pooled { input, totals, pairs };
                simd!(simd => embedder.forward(simd, block, &self.vectors, pooled));
                self.mlp.add_scores(input, spare, scores);
                self.mixer.add_scores(pairs, spare, scores);
            }
        }
    }

    /// Moves by `share` of the way to `other`.
    pub(super) fn mix(&mut self, other: &Self, share: f32) {
        blend(&mut self.linear, &other.linear, share);
        blend(&mut self.vectors, &other.vectors, share);
        self.mlp.mix(&other.mlp, share);
        self.mixer.mix(&other.mixer, share);
    }
}
