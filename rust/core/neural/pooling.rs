//! Embedding lookup, forward and backward: sum pooling by field for the MLP, and the FM's pairs.
//!
//! ```text
//! input[field] = sum of x_i v_i over the field's features
//! q = sum_i x_i v_i        pairs = (q^2 - sum_i (x_i v_i)^2) / 2, one for each of the rank's dimensions
//! d pairs / d v_i = x_i (q - x_i v_i)
//! ```

use fearless_simd::{Simd, f32x8, prelude::*};

use super::batch::Batch;
use super::embedding::{EmbeddingTable, LANES, Touched, load, store};
use super::fields::Fields;
use crate::kernels::{Matrix, prefetch};

/// Pools embeddings of length `rank` by field.
#[derive(Clone, Copy, Debug)]
pub(super) struct Embedder<'a> {
    pub(super) rank: usize,
    pub(super) fields: &'a Fields,
}

/// The outputs of the forward pass: each row's `input`, `q` (`totals`) and `pairs`.
#[derive(Debug)]
pub(super) struct Pooled<'a> {
    pub(super) input: &'a mut Matrix,
    pub(super) totals: &'a mut Matrix,
    pub(super) pairs: &'a mut Matrix,
}

impl Embedder<'_> {
    /// Fills `pooled`. A vector's padding is zero, so it may run into the next field.
    #[inline(always)]
    pub(super) fn forward<S: Simd>(
        self,
        simd: S,
        rows: Batch<'_>,
        vectors: &[f32],
        pooled: Pooled<'_>,
    ) {
        let input = pooled.input;
        let stride = self.rank.next_multiple_of(LANES);
        input.reshape(rows.len(), self.fields.len() * self.rank);
        input.padded_mut().fill(0.0);
        pooled.totals.reshape(rows.len(), self.rank);
        pooled.pairs.reshape(rows.len(), self.rank);
        for &id in rows.ids() {
            prefetch(vectors, id as usize * stride);
            prefetch(&self.fields.field_of, id as usize);
        }
        for (index, row) in rows.iter().enumerate() {
            let target = input.overhanging_mut(index);
            for at in (0..stride).step_by(LANES) {
                let (mut total, mut pairs) = (f32x8::splat(simd, 0.0), f32x8::splat(simd, 0.0));
                for (id, x) in row.entries() {
                    let v = load(simd, vectors, id * stride + at) * x;
                    let place = self.fields.field_of[id] as usize * self.rank + at;
                    store(load(simd, target, place) + v, target, place);
                    pairs = total.mul_add(v, pairs);
                    total += v;
                }
                store(total, pooled.totals.overhanging_mut(index), at);
                store(pairs, pooled.pairs.overhanging_mut(index), at);
            }
        }
    }

    /// Accumulates the gradients of the batch's embeddings in `touched`; their padding gets
    /// arbitrary values. `pair_terms` holds `q` and the gradient at the pairs.
    #[inline(always)]
    pub(super) fn backward<S: Simd>(
        self,
        simd: S,
        rows: Batch<'_>,
        table: &EmbeddingTable,
        input_gradient: &Matrix,
        pair_terms: Option<(&Matrix, &Matrix)>,
        touched: &mut Touched,
    ) {
        let stride = table.stride();
        let (vectors, gradients) = (&table.vectors[..], &mut touched.gradients[..]);
        for (index, row) in rows.iter().enumerate() {
            let source = input_gradient.overhanging(index);
            let pairs = pair_terms.map(|(totals, pair_gradients)| {
                (totals.overhanging(index), pair_gradients.overhanging(index))
            });
            for (id, x) in row.entries() {
                let field = self.fields.field_of[id] as usize * self.rank;
                let target = &mut gradients[table.records[id].slot as usize * stride..][..stride];
                for at in (0..stride).step_by(LANES) {
                    let mut g = load(simd, source, field + at);
                    if let Some((totals, pair_gradients)) = pairs {
                        let own = load(simd, vectors, id * stride + at);
                        g = own
                            .mul_add(-x, load(simd, totals, at))
                            .mul_add(load(simd, pair_gradients, at), g);
                    }
                    store(g.mul_add(x, load(simd, target, at)), target, at);
                }
            }
        }
    }
}
