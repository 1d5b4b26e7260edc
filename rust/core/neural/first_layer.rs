//! The products of the MLP's first layer, computed once for each distinct feature of a field.
//!
//! A field such as a weekday has few distinct features in a chunk. With `V` their vectors, `S` the
//! sparse matrix of each row's values of them, and `W` the field's rows of the weights, its input
//! is `S V`. Such a field is *factored*: the products are regrouped, so that a row costs one
//! addition where it cost `rank` multiplications.
//!
//! ```text
//! z = S (V W)        G = S' dz        dV = G W'        dW = V' G
//! ```

use std::ops::Range;

use fearless_simd::{Simd, f32x16, prelude::*};

use super::activation::{load, store};
use super::batch::Batch;
use super::embedding::{EmbeddingTable, Touched};
use super::fields::Fields;
use crate::data::span;
use crate::kernels::{LINE, Matrix, multiply, multiply_add, product, simd};

const ABSENT: u32 = u32::MAX;

/// Consecutive inputs: one factored field, or any number of others.
#[derive(Debug)]
struct Segment {
    inputs: Range<usize>,
    /// The factored field's rows of `V`.
    features: Option<Range<usize>>,
}

/// A field's distinct features and its entries in a chunk, and its next free row of `V`.
#[derive(Clone, Copy, Debug, Default)]
struct FieldCounts {
    distinct: usize,
    entries: usize,
    next: Option<usize>,
}

/// The factored fields of one chunk. By default there are none.
#[derive(Debug, Default)]
pub(super) struct FirstLayer {
    segments: Vec<Segment>,
    /// `V`, and the slot in [`Touched`] of each of its rows.
    vectors: Matrix,
    slots: Vec<u32>,
    /// `S`, as rows of `V` and their values.
    entries: Vec<(u32, f32)>,
    ends: Vec<usize>,
    /// `V W` in the forward pass, and then `G`.
    products: Matrix,
    vector_gradients: Matrix,
    /// The chunk's distinct features, and by slot their rows of `V`, which are otherwise `ABSENT`.
    distinct: Vec<u32>,
    places: Vec<u32>,
    counts: Vec<FieldCounts>,
}

impl FirstLayer {
    /// Factors the fields of `rows` for which that is less work. `table` has touched their features.
    pub(super) fn factor(&mut self, rows: Batch<'_>, fields: &Fields, table: &EmbeddingTable) {
        let Self { segments, vectors, slots, entries, ends, distinct, places, counts, .. } = self;
        let slot = |id: u32| table.records[id as usize].slot as usize;
        let (rank, field) = (table.rank, |id: u32| fields.field_of[id as usize] as usize);
        counts.clear();
        counts.resize(fields.len(), FieldCounts::default());
        for &id in rows.ids() {
            if places.len() <= slot(id) {
                places.resize(slot(id) + 1, ABSENT);
            }
            counts[field(id)].entries += 1;
            if std::mem::replace(&mut places[slot(id)], 0) == ABSENT {
                counts[field(id)].distinct += 1;
                distinct.push(id);
            }
        }
        segments.clear();
        let mut len = 0;
        for (first, count) in (0..).step_by(rank).zip(&mut *counts) {
            // Small products and additions are each about half as efficient as a large product.
            let cost = 2 * (count.distinct * rank + count.entries);
            let pays = count.distinct > 0 && cost < rows.len() * rank;
            let features = pays.then_some(len..len + count.distinct);
            (count.next, len) = features.as_ref().map_or((None, len), |f| (Some(f.start), f.end));
            match segments.last_mut() {
                Some(last) if last.features.is_none() && !pays => last.inputs.end += rank,
                _ => segments.push(Segment { inputs: first..first + rank, features }),
            }
        }
        vectors.reshape(len, rank);
        slots.resize(len, 0);
        for &id in &*distinct {
            places[slot(id)] = ABSENT;
            if let Some(next) = &mut counts[field(id)].next {
                let vector = &table.vectors[id as usize * table.stride()..][..rank];
                vectors.row_mut(*next).copy_from_slice(vector);
                (slots[*next], places[slot(id)]) = (slot(id) as u32, *next as u32);
                *next += 1;
            }
        }
        entries.clear();
        ends.clear();
        for row in rows.iter().take_while(|_| len > 0) {
            let all = row.entries().map(|(id, x)| (places[slot(id as u32)], x));
            entries.extend(all.filter(|entry| entry.0 != ABSENT));
            ends.push(entries.len());
        }
        distinct.drain(..).for_each(|id| places[slot(id)] = ABSENT);
    }

    /// `sums = input weights`.
    pub(super) fn forward(&mut self, input: &Matrix, weights: &Matrix, sums: &mut Matrix) {
        let (units, stride) = (weights.columns(), weights.stride());
        if self.slots.is_empty() {
            return multiply(input.view(), weights, sums.padded_mut(), stride);
        }
        self.products.reshape(self.slots.len(), units);
        for Segment { inputs, features } in &self.segments {
            if let Some(features) = features {
                let vectors = self.vectors.view().band(features.start, features.len());
                let out = &mut self.products.padded_mut()[features.start * stride..];
                multiply(vectors, weights.block(inputs.clone(), 0..units), out, stride);
            }
        }
        let (products, wide) = (self.products.padded(), units / (4 * LINE) * 4 * LINE);
        simd!(simd => for (row, out) in sums.padded_mut().chunks_exact_mut(stride).enumerate() {
            let entries = &self.entries[span(&self.ends, row)];
            for at in (0..wide).step_by(4 * LINE) {
                combine::<_, 4>(simd, entries, &products[at..], stride, &mut out[at..]);
            }
            for at in (wide..units).step_by(LINE) {
                combine::<_, 1>(simd, entries, &products[at..], stride, &mut out[at..]);
            }
        });
        for Segment { inputs, .. } in self.segments.iter().filter(|s| s.features.is_none()) {
            let block = weights.block(inputs.clone(), 0..units);
            multiply_add(input.view().columns(inputs.clone()), block, sums.padded_mut(), stride);
        }
    }

    /// `input_gradient = gradient transposed`, but zero for the factored fields. Theirs is kept for
    /// [`add_vector_gradients`](Self::add_vector_gradients).
    pub(super) fn backward(
        &mut self,
        gradient: &Matrix,
        transposed: &Matrix,
        input_gradient: &mut Matrix,
    ) {
        let (units, stride, out) =
            (gradient.columns(), transposed.stride(), input_gradient.padded_mut());
        if self.slots.is_empty() {
            return multiply(gradient.view(), transposed, out, stride);
        }
        out.fill(0.0);
        self.products.padded_mut().fill(0.0);
        simd!(_ => for row in 0..gradient.rows() {
            for &(feature, x) in &self.entries[span(&self.ends, row)] {
                let pairs = self.products.row_mut(feature as usize).iter_mut().zip(gradient.row(row));
                pairs.for_each(|(sum, g)| *sum += x * g);
            }
        });
        self.vector_gradients.reshape(self.slots.len(), self.vectors.columns());
        for Segment { inputs, features } in &self.segments {
            let block = transposed.block(0..units, inputs.clone());
            let Some(features) = features else {
                multiply(gradient.view(), block, &mut out[inputs.start..], stride);
                continue;
            };
            let stride = self.vector_gradients.stride();
            let out = &mut self.vector_gradients.padded_mut()[features.start * stride..];
            multiply(self.products.view().band(features.start, features.len()), block, out, stride);
        }
    }

    pub(super) fn add_vector_gradients(&self, touched: &mut Touched, stride: usize) {
        for (row, &slot) in self.slots.iter().enumerate() {
            let sums = touched.gradients[slot as usize * stride..].iter_mut();
            sums.zip(self.vector_gradients.row(row)).for_each(|(sum, g)| *sum += g);
        }
    }

    /// The rows `band` of `input' gradient`, written to `out` or added to it.
    pub(super) fn weight_gradient(
        &self,
        (input, gradient): (&Matrix, &Matrix),
        band: Range<usize>,
        out: &mut [f32],
        add: bool,
    ) {
        let whole = [Segment { inputs: 0..input.columns(), features: None }];
        let segments = if self.slots.is_empty() { &whole[..] } else { &self.segments };
        for Segment { inputs, features } in segments {
            let (start, end) = (inputs.start.max(band.start), inputs.end.min(band.end));
            if start >= end {
                continue;
            }
            let (left, right) = match features {
                Some(features) => (
                    self.vectors.view().band(features.start, features.len()),
                    self.products.block(features.clone(), 0..gradient.columns()),
                ),
                None => (input.view().columns(inputs.clone()), gradient.into()),
            };
            let left = left.transposed().band(start - inputs.start, end - start);
            let stride = gradient.stride();
            product(left, right, &mut out[(start - band.start) * stride..], stride, add);
        }
    }
}

/// The first `N` cache lines of the sum of some rows of `matrix`, each times its value.
#[inline(always)]
fn combine<S: Simd, const N: usize>(
    simd: S,
    entries: &[(u32, f32)],
    matrix: &[f32],
    stride: usize,
    out: &mut [f32],
) {
    let mut sums = [f32x16::splat(simd, 0.0); N];
    for &(row, x) in entries {
        let row = &matrix[row as usize * stride..][..N * LINE];
        for (line, sum) in sums.iter_mut().enumerate() {
            *sum = load(simd, row, line * LINE).mul_add(x, *sum);
        }
    }
    for (line, sum) in sums.into_iter().enumerate() {
        store(sum, out, line * LINE);
    }
}
