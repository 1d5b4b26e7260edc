//! The parameters of one output of an FFM, and their AdaGrad step.
//!
//! All the vectors of a feature share one sum of squared gradients. Compared with a sum for each
//! float, that halves the memory, needs one square root for each feature, and is as accurate.

use fearless_simd::Simd;

use super::kernel::{FieldSums, Geometry};
use crate::Result;
use crate::file::{Reader, Writer, check};
use crate::kernels::{AlignedVec, LINE, prefetch};
use crate::neural::batch::Row;
use crate::neural::fields::Fields;
use crate::random::keyed;
use crate::sgd::{Forgetting, Merge, approx_rsqrt, remap_features};

/// Initial values are uniform in `[-INIT_RANGE, INIT_RANGE]`.
const INIT_RANGE: f32 = 0.035;
/// AdaGrad's initial accumulators. A high value keeps a rare feature's few steps small.
const INITIAL_VECTOR_SUM: f32 = 4.0;
const INITIAL_WEIGHT_SUM: f32 = 1.0;
const WEIGHT_RATE: f32 = 0.05;
/// So few factors stay in the cache, where a prefetch costs more than it saves.
const CACHED_FLOATS: usize = 1 << 19;

#[derive(Clone, Copy, Debug)]
pub(super) struct StepSettings {
    pub(super) rate: f32,
    pub(super) l2: f32,
}

/// A feature's linear weight, and the sums of the squared gradients at it and at its vectors.
#[derive(Clone, Copy, Debug)]
struct FeatureState {
    weight: f32,
    weight_sum: f32,
    vector_sum: f32,
}

impl FeatureState {
    fn new(weight: f32) -> Self {
        Self { weight, weight_sum: INITIAL_WEIGHT_SUM, vector_sum: INITIAL_VECTOR_SUM }
    }

    #[inline(always)]
    fn update(&mut self, gradient: f32) {
        self.weight_sum += gradient * gradient;
        self.weight -= WEIGHT_RATE * gradient * approx_rsqrt(self.weight_sum);
    }
}

#[derive(Clone, Debug)]
pub(super) struct Output {
    bias: FeatureState,
    states: Vec<FeatureState>,
    factors: AlignedVec,
}

impl Output {
    pub(super) fn new(geometry: Geometry, features: usize, bias: f32, seed: u64) -> Self {
        let mut output = Self::zeros(geometry, features, bias);
        for (index, factor) in (0..).zip(output.factors_mut(geometry)) {
            *factor = INIT_RANGE * (keyed(seed, index) as i32 as f32 / i32::MAX as f32);
        }
        output
    }

    fn zeros(geometry: Geometry, features: usize, bias: f32) -> Self {
        let factors = AlignedVec::zeros(features * geometry.stride);
        Self {
            bias: FeatureState::new(bias),
            states: vec![FeatureState::new(0.0); features],
            factors,
        }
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
        self.states[feature].weight
    }

    /// Prefetches the start of each record of an upcoming row.
    #[inline(always)]
    pub(super) fn prefetch_row(&self, row: Row<'_>, geometry: Geometry) {
        if self.factors.len() <= CACHED_FLOATS {
            return;
        }
        for &id in row.ids {
            prefetch(&self.states, id as usize);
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
        field_sums: &mut FieldSums,
    ) -> f32 {
        let linear: f32 = row.entries().map(|(id, x)| self.states[id].weight * x).sum();
        self.bias.weight
            + linear
            + field_sums.score(simd, row, &fields.field_of, geometry, &self.factors)
    }

    /// Updates the row that `field_sums` has just scored, given the loss's gradient at that score.
    #[inline(always)]
    pub(super) fn update<S: Simd>(
        &mut self,
        simd: S,
        row: Row<'_>,
        fields: &Fields,
        geometry: Geometry,
        field_sums: &mut FieldSums,
        (score_gradient, steps): (f32, StepSettings),
    ) {
        let share = 1.0 / (geometry.fields * geometry.rank) as f32;
        self.bias.update(score_gradient);
        let states = &mut self.states[..];
        field_sums.update(
            simd,
            row,
            &fields.field_of,
            geometry,
            #[inline(always)]
            |id, x, squares| {
                let (state, gradient) = (&mut states[id], score_gradient * x);
                state.update(gradient);
                state.vector_sum += gradient * gradient * squares * share;
                let rate = steps.rate * approx_rsqrt(state.vector_sum);
                // The decay is scaled by |x|, so that a feature with small values isn't
                // over-penalised.
                ((1.0 - rate * steps.l2 * x.abs()).max(0.5), rate * score_gradient)
            },
            &mut self.factors,
        );
    }

    pub(super) fn forget(&mut self, forgetting: Forgetting) {
        for state in self.states.iter_mut().chain([&mut self.bias]) {
            state.weight_sum = forgetting.sum(state.weight_sum, INITIAL_WEIGHT_SUM);
            state.vector_sum = forgetting.sum(state.vector_sum, INITIAL_VECTOR_SUM);
        }
    }

    /// Copies the parameters of `old`, whose feature `i` has the id `new_ids[i]` here.
    pub(super) fn copy_from(&mut self, old: &Self, new_ids: &[u32], geometry: Geometry) {
        self.bias = old.bias;
        remap_features(&old.states, new_ids, 1, &mut self.states);
        remap_features(&old.factors, new_ids, geometry.stride, &mut self.factors);
    }

    /// Appends the state and then the vectors of a feature, or after the last, the bias's state.
    pub(super) fn get_record(&self, index: usize, stride: usize, out: &mut Vec<f32>) {
        let state = self.states.get(index).unwrap_or(&self.bias);
        out.extend([state.weight, state.weight_sum, state.vector_sum]);
        out.extend(self.factors.get(index * stride..(index + 1) * stride).unwrap_or_default());
    }

    pub(super) fn set_record(&mut self, index: usize, stride: usize, record: &[f32]) {
        let (&[weight, weight_sum, vector_sum], vectors) =
            record.split_first_chunk().expect("it has a state");
        *self.states.get_mut(index).unwrap_or(&mut self.bias) =
            FeatureState { weight, weight_sum, vector_sum };
        self.factors[index * stride..][..vectors.len()].copy_from_slice(vectors);
    }

    pub(super) fn merge_record(merge: &mut Merge) {
        merge.parameters(0..1);
        merge.add(1..3, 1.0);
        merge.parameters(3..merge.record.len());
    }

    /// The bias comes first among the weights and the sums.
    pub(super) fn write(&self, writer: &mut Writer, geometry: Geometry, resumable: bool) {
        let features = self.states.len();
        let factors = (0..features).flat_map(|feature| self.vectors(feature, geometry)).flatten();
        writer.array_from("factors", features * geometry.fields * geometry.rank, factors.copied());
        let states = || std::iter::once(&self.bias).chain(&self.states);
        writer.array_from("weights", 1 + features, states().map(|state| state.weight));
        if resumable {
            let sums = states().flat_map(|state| [state.weight_sum, state.vector_sum]);
            writer.array_from("sums", 2 * (1 + features), sums);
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
        for (at, state) in std::iter::once(&mut output.bias).chain(&mut output.states).enumerate() {
            state.weight = weights[at];
            if resumable {
                (state.weight_sum, state.vector_sum) = (sums[2 * at], sums[2 * at + 1]);
            }
        }
        Ok(output)
    }
}
