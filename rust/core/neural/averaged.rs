//! The model that predicts: a running average of the training weights, with no optimizer state.
//!
//! ```text
//! scores = linear . [1, crosses, x] + mlp(pooled vectors) + pair_head(pairs)
//! ```
//!
//! The *pair head* is a linear layer over the dimensions of the FM's pairwise term. With one output
//! its weights are all 1, which is the plain FM. With more they are learned, so that all classes
//! can share one embedding table. The model file calls it `mixer`.

use super::batch::Batch;
use super::config::Config;
use super::fields::Fields;
use super::mlp::Mlp;
use super::pooling::{Embedder, Pooled};
use super::terms::LinearTerms;
use crate::kernels::{AlignedVec, Matrix, simd};
use crate::sgd::remap_features;

/// Rows that are scored together: whole tiles of the product, few enough for the level 2 cache.
const BLOCK_ROWS: usize = 132;

/// A part that is switched off is empty.
#[derive(Clone, Debug, Default)]
pub(super) struct AveragedModel {
    pub(super) linear: Vec<f32>,
    pub(super) vectors: AlignedVec,
    pub(super) mlp: Mlp,
    pub(super) pair_head: Mlp,
}

/// Buffers for scoring.
#[derive(Debug, Default)]
pub(crate) struct Scratch {
    terms: LinearTerms,
    input: Matrix,
    totals: Matrix,
    pairs: Matrix,
    buffers: [Matrix; 2],
}

impl AveragedModel {
    pub(super) fn zeros(config: &Config, fields: &Fields) -> Self {
        let mut averaged = Self::default();
        if let Some(deep) = &config.deep {
            averaged.mlp = Mlp::zeros(&deep.widths(fields.len(), config.outputs));
            if deep.pairs {
                averaged.pair_head = Mlp::zeros(&[deep.rank, config.outputs]);
            }
        }
        averaged.grown(config, &[], fields.features())
    }

    /// A copy extended to `features` features, in which feature `i` has the id `new_ids[i]`.
    pub(super) fn grown(&self, config: &Config, new_ids: &[u32], features: usize) -> Self {
        let mut grown =
            Self { mlp: self.mlp.clone(), pair_head: self.pair_head.clone(), ..Self::default() };
        if let Some(wide) = &config.wide {
            let first = wide.crosses.first_feature() * config.outputs;
            let (fixed, moving) = self.linear.split_at(first.min(self.linear.len()));
            grown.linear = fixed.to_vec();
            grown.linear.resize(first + features * config.outputs, 0.0);
            remap_features(moving, new_ids, config.outputs, &mut grown.linear[first..]);
        }
        if let Some(deep) = &config.deep {
            grown.vectors = AlignedVec::zeros(features * deep.stride());
            remap_features(&self.vectors, new_ids, deep.stride(), &mut grown.vectors);
        }
        grown
    }

    pub(super) fn score(
        &self,
        config: &Config,
        fields: &Fields,
        rows: Batch<'_>,
        scratch: &mut Scratch,
        out: &mut [f32],
    ) {
        let Scratch { terms, input, totals, pairs, buffers } = scratch;
        out.fill(0.0);
        for (block, scores) in
            rows.parts(BLOCK_ROWS).zip(out.chunks_mut(BLOCK_ROWS * config.outputs))
        {
            if let Some(wide) = &config.wide {
                terms.fill(block, fields, &wide.crosses);
                terms.add_scores::<1>(&self.linear, scores);
            }
            if let Some(deep) = &config.deep {
                let embedder = Embedder { rank: deep.rank, fields };
                let pooled = Pooled { input, totals, pairs };
                simd!(simd => embedder.forward(simd, block, &self.vectors, pooled));
                self.mlp.add_scores(input, buffers, scores);
                self.pair_head.add_scores(pairs, buffers, scores);
            }
        }
    }
}
