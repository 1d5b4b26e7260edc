//! The parameters behind one of an FFM's scores, and their AdaGrad step.
//!
//! All the vectors of a feature share one sum of squared gradients. That halves the memory of a sum
//! for each float, takes one root for each feature of a row, and scores as well.

use fearless_simd::Simd;

use super::kernel::{Geometry, Partners};
use crate::Result;
use crate::file::{Reader, Writer, check};
use crate::kernels::{AlignedVec, LINE, prefetch};
use crate::neural::batch::Row;
use crate::neural::fields::{Fields, move_features};
use crate::random::keyed;
use crate::sgd::inverse_root;

/// New vectors are uniform within this.
const SPREAD: f32 = 0.035;
/// Where the sums start. A high start keeps a rare feature's few steps small.
const FIRST_VECTOR_SUM: f32 = 4.0;
const FIRST_WEIGHT_SUM: f32 = 1.0;
const WEIGHT_RATE: f32 = 0.05;

#[derive(Clone, Copy, Debug)]
pub(super) struct Steps {
    pub(super) rate: f32,
    pub(super) l2: f32,
}

/// A feature's linear weight, and the sums of the squared gradients at it and at its vectors.
#[derive(Clone, Copy, Debug)]
struct Head {
    weight: f32,
    weight_sum: f32,
    vector_sum: f32,
}

impl Head {
    fn new(weight: f32) -> Self {
        Self { weight, weight_sum: FIRST_WEIGHT_SUM, vector_sum: FIRST_VECTOR_SUM }
    }

    #[inline(always)]
    fn descend(&mut self, gradient: f32) {
        self.weight_sum += gradient * gradient;
        self.weight -= WEIGHT_RATE * gradient * inverse_root(self.weight_sum);
    }
}

#[derive(Clone, Debug)]
pub(super) struct Output {
    bias: Head,
    heads: Vec<Head>,
    factors: AlignedVec,
}

impl Output {
    pub(super) fn new(geometry: Geometry, features: usize, bias: f32, seed: u64) -> Self {
        let mut output = Self::zeros(geometry, features, bias);
        for (index, factor) in (0..).zip(output.factors_mut(geometry)) {
            *factor = SPREAD * (keyed(seed, index) as i32 as f32 / i32::MAX as f32);
        }
        output
    }

    fn zeros(geometry: Geometry, features: usize, bias: f32) -> Self {
        let factors = AlignedVec::zeros(features * geometry.stride);
        Self { bias: Head::new(bias), heads: vec![Head::new(0.0); features], factors }
    }

    /// Every factor, and none of the padding.
    fn factors_mut(&mut self, geometry: Geometry) -> impl Iterator<Item = &mut f32> {
        let Geometry { fields, rank, width, stride } = geometry;
        let records = self.factors.chunks_exact_mut(stride);
        let vectors = records.flat_map(move |record| record.chunks_exact_mut(width).take(fields));
        vectors.flat_map(move |vector| &mut vector[..rank])
    }

    /// A feature's vector for each field.
    pub(super) fn vectors(
        &self,
        feature: usize,
        geometry: Geometry,
    ) -> impl Iterator<Item = &[f32]> {
        let Geometry { fields, rank, width, stride } = geometry;
        let record = &self.factors[feature * stride..][..fields * width];
        record.chunks_exact(width).map(move |vector| &vector[..rank])
    }

    pub(super) fn weight(&self, feature: usize) -> f32 {
        self.heads[feature].weight
    }

    /// Asks the CPU for the start of each record of a coming row.
    #[inline(always)]
    pub(super) fn fetch(&self, row: Row<'_>, geometry: Geometry) {
        for &id in row.ids {
            prefetch(&self.heads, id as usize);
            for line in 0..geometry.stride.div_ceil(LINE).min(6) {
                prefetch(&self.factors, id as usize * geometry.stride + line * LINE);
            }
        }
    }

    #[inline(always)]
    pub(super) fn score<S: Simd>(
        &self,
        simd: S,
        row: Row<'_>,
        fields: &Fields,
        geometry: Geometry,
        partners: &mut Partners,
    ) -> f32 {
        let linear: f32 = row.entries().map(|(id, x)| self.heads[id].weight * x).sum();
        self.bias.weight
            + linear
            + partners.score(simd, row, &fields.owners, geometry, &self.factors)
    }

    /// Learns the row that `partners` has just scored, given the loss's slope at that score.
    #[inline(always)]
    pub(super) fn descend<S: Simd>(
        &mut self,
        simd: S,
        row: Row<'_>,
        fields: &Fields,
        geometry: Geometry,
        partners: &mut Partners,
        (slope, steps): (f32, Steps),
    ) {
        let share = 1.0 / (geometry.fields * geometry.rank) as f32;
        self.bias.descend(slope);
        let heads = &mut self.heads[..];
        partners.descend(
            simd,
            row,
            &fields.owners,
            geometry,
            #[inline(always)]
            |id, x, squares| {
                let (head, gradient) = (&mut heads[id], slope * x);
                head.descend(gradient);
                head.vector_sum += gradient * gradient * squares * share;
                let rate = steps.rate * inverse_root(head.vector_sum);
                // The penalty follows the value, so that a feature in small doses isn't worn away.
                ((1.0 - rate * steps.l2 * x.abs()).max(0.5), rate * slope)
            },
            &mut self.factors,
        );
    }

    /// Copies in what `old` has learned. Its feature `i` is `moves[i]` here.
    pub(super) fn take_over(&mut self, old: &Self, moves: &[u32], geometry: Geometry) {
        self.bias = old.bias;
        move_features(&old.heads, moves, 1, &mut self.heads);
        move_features(&old.factors, moves, geometry.stride, &mut self.factors);
    }

    /// Becomes the mean of copies of itself that have each learned other rows. A copy counts in a
    /// feature by the squared gradients that it added there, so one that never saw it doesn't.
    pub(super) fn merge(&mut self, copies: &[&Self], geometry: Geometry) {
        let merge_weight = |head: &mut Head, copies: &mut dyn Iterator<Item = Head>| {
            let (before, mut total) = (head.weight_sum, 0.0);
            for copy in copies.filter(|copy| copy.weight_sum > before) {
                total += copy.weight_sum - before;
                head.weight += (copy.weight_sum - before) / total * (copy.weight - head.weight);
            }
            head.weight_sum += total;
        };
        merge_weight(&mut self.bias, &mut copies.iter().map(|copy| copy.bias));
        let records = self.factors.chunks_exact_mut(geometry.stride);
        for (id, (head, record)) in self.heads.iter_mut().zip(records).enumerate() {
            let (before, mut total) = (*head, 0.0);
            for copy in copies.iter().filter(|copy| copy.heads[id].weight_sum > before.weight_sum) {
                let added = copy.heads[id].weight_sum - before.weight_sum;
                total += added;
                head.vector_sum += copy.heads[id].vector_sum - before.vector_sum;
                crate::neural::tower::blend(
                    record,
                    &copy.factors[id * geometry.stride..],
                    added / total,
                );
            }
            merge_weight(head, &mut copies.iter().map(|copy| copy.heads[id]));
        }
    }

    /// The bias comes first among the weights and the sums.
    pub(super) fn write(&self, writer: &mut Writer, geometry: Geometry, resumable: bool) {
        let vectors = (0..self.heads.len()).flat_map(|feature| self.vectors(feature, geometry));
        writer.array("factors", &vectors.flatten().copied().collect::<Vec<_>>());
        let heads = || std::iter::once(&self.bias).chain(&self.heads);
        writer.array("weights", &heads().map(|head| head.weight).collect::<Vec<_>>());
        if resumable {
            let sums = heads().flat_map(|head| [head.weight_sum, head.vector_sum]);
            writer.array("sums", &sums.collect::<Vec<_>>());
        }
    }

    pub(super) fn read(
        reader: &Reader<'_>,
        geometry: Geometry,
        features: usize,
        resumable: bool,
    ) -> Result<Self> {
        let len = features.saturating_mul(geometry.fields * geometry.rank);
        let factors: Vec<f32> = reader.floats("factors", len)?;
        let weights: Vec<f32> = reader.floats("weights", 1 + features)?;
        let sums: Vec<f32> =
            if resumable { reader.floats("sums", 2 * weights.len())? } else { Vec::new() };
        check(sums.iter().all(|&sum| sum > 0.0), "a sum of squares")?;
        let mut output = Self::zeros(geometry, features, 0.0);
        output.factors_mut(geometry).zip(factors).for_each(|(factor, value)| *factor = value);
        for (at, head) in std::iter::once(&mut output.bias).chain(&mut output.heads).enumerate() {
            head.weight = weights[at];
            if resumable {
                (head.weight_sum, head.vector_sum) = (sums[2 * at], sums[2 * at + 1]);
            }
        }
        Ok(output)
    }
}
