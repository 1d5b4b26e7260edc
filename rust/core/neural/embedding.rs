//! The embedding table in training, with sparse updates: a step *touches* only its batch's
//! features.
//!
//! The loss includes `l2 / 2 |v|^2` for every vector at every step. A vector has one second moment
//! `s` and no momentum, so its step size is `r = rate / sqrt(s)`, and `k` steps of the penalty
//! alone multiply it by `exp(-r l2 k)`. That weight decay is applied lazily, at its next touch.

use fearless_simd::{Simd, f32x8, prelude::*};

use super::optimizer::{EPSILON, NEGLIGIBLE, Optimizer};
use crate::kernels::{AlignedVec, prefetch};
use crate::random::keyed;

/// Vectors are padded with zeros to a multiple of this.
pub(super) const LANES: usize = 8;
/// Initial values are uniform in `[-INIT_RANGE, INIT_RANGE]`.
const INIT_RANGE: f32 = 0.017;
/// Adam's `1 - beta2` for each step. The total between two touches is capped at `MAX_MOMENT_DECAY`,
/// so that one small gradient can't set a rare feature's step size.
const MOMENT_DECAY: f32 = 0.001;
const MAX_MOMENT_DECAY: f32 = 0.1;

/// The optimizer's state for one embedding.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct OptimizerState {
    /// The mean (Adam) or the sum (AdaGrad) of the squared gradient over the steps that touched it.
    pub(super) second_moment: f32,
    /// The total weight in that mean, like Adam's `1 - beta2^t`: 0 before the first touch, rising
    /// to 1.
    pub(super) bias_correction: f32,
    /// The step of the last touch. The vector has not yet had the penalty of that step.
    pub(super) step: u32,
    /// Its index in [`Touched`], if the current batch contains it.
    pub(super) slot: u32,
}

/// The optimizer, learning rate, penalty and step number of an embedding update.
#[derive(Clone, Copy, Debug)]
pub(super) struct StepSettings {
    pub(super) optimizer: Optimizer,
    pub(super) rate: f32,
    pub(super) l2: f32,
    pub(super) step: u32,
}

impl OptimizerState {
    #[inline(always)]
    fn rate(&self, settings: StepSettings) -> f32 {
        settings.rate / (self.second_moment.sqrt() + EPSILON)
    }

    /// The weight-decay factor that has accumulated since the last touch.
    #[inline(always)]
    pub(super) fn decay(&self, settings: StepSettings) -> f32 {
        if self.bias_correction == 0.0 {
            return 1.0;
        }
        let missed = settings.step.wrapping_sub(self.step) as f32;
        (-self.rate(settings) * settings.l2 * missed).max(-20.0).exp()
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct EmbeddingTable {
    pub(super) rank: usize,
    pub(super) vectors: AlignedVec,
    pub(super) records: Vec<OptimizerState>,
}

/// The distinct features of a batch, and their gradients.
#[derive(Debug, Default)]
pub(super) struct Touched {
    pub(super) ids: Vec<u32>,
    pub(super) gradients: AlignedVec,
}

#[inline(always)]
pub(super) fn load<S: Simd>(simd: S, floats: &[f32], at: usize) -> f32x8<S> {
    f32x8::from_slice(simd, &floats[at..][..LANES])
}

#[inline(always)]
pub(super) fn store<S: Simd>(vector: f32x8<S>, floats: &mut [f32], at: usize) {
    vector.store_slice(&mut floats[at..][..LANES]);
}

impl EmbeddingTable {
    pub(super) fn stride(&self) -> usize {
        self.rank.next_multiple_of(LANES)
    }

    /// Small random vectors.
    pub(super) fn new(features: usize, rank: usize, seed: u64) -> Self {
        let (stride, seed) = (rank.next_multiple_of(LANES), keyed(seed, 4));
        let mut vectors = AlignedVec::zeros(features * stride);
        let values = vectors.chunks_exact_mut(stride).flat_map(|vector| &mut vector[..rank]);
        for (index, value) in (0..).zip(values) {
            *value = INIT_RANGE * (keyed(seed, index) as i32 as f32 / i32::MAX as f32);
        }
        Self { rank, vectors, records: vec![OptimizerState::default(); features] }
    }

    /// Lists the distinct `ids` in `touched`, and applies their pending weight decay.
    pub(super) fn touch(&mut self, ids: &[u32], settings: StepSettings, touched: &mut Touched) {
        let stride = self.stride();
        touched.ids.clear();
        for (index, &id) in ids.iter().enumerate() {
            if let Some(&later) = ids.get(index + 32) {
                prefetch(&self.records, later as usize);
                prefetch(&self.vectors, later as usize * stride);
            }
            let record = &mut self.records[id as usize];
            if touched.ids.get(record.slot as usize) != Some(&id) {
                record.slot = touched.ids.len() as u32;
                touched.ids.push(id);
                let decay = record.decay(settings);
                for v in &mut self.vectors[id as usize * stride..][..stride] {
                    *v = if v.abs() < NEGLIGIBLE { 0.0 } else { *v * decay };
                }
            }
        }
        touched.gradients.reset(touched.ids.len() * stride);
    }

    /// Updates the touched vectors from their gradients.
    #[inline(always)]
    pub(super) fn update<S: Simd>(
        &mut self,
        simd: S,
        touched: &mut Touched,
        settings: StepSettings,
    ) {
        let stride = self.stride();
        for (&id, gradient) in touched.ids.iter().zip(touched.gradients.chunks_exact_mut(stride)) {
            gradient[self.rank..].iter_mut().for_each(|padding| *padding = 0.0);
            let mut squares = f32x8::splat(simd, 0.0);
            for at in (0..stride).step_by(LANES) {
                let g = load(simd, gradient, at);
                squares = g.mul_add(g, squares);
            }
            let square = squares.reduce_sum() / self.rank as f32 + NEGLIGIBLE * NEGLIGIBLE;
            let record = &mut self.records[id as usize];
            let missed = settings.step.wrapping_sub(record.step).max(1) as f32;
            let share = (MOMENT_DECAY * missed).min(MAX_MOMENT_DECAY);
            record.bias_correction += share * (1.0 - record.bias_correction);
            record.second_moment += match settings.optimizer {
                Optimizer::Adam => share / record.bias_correction * (square - record.second_moment),
                Optimizer::AdaGrad => square,
            };
            record.step = settings.step;
            let (rate, vector) = (record.rate(settings), &mut self.vectors[id as usize * stride..]);
            for at in (0..stride).step_by(LANES) {
                store(load(simd, gradient, at).mul_add(-rate, load(simd, vector, at)), vector, at);
            }
        }
    }

    /// Interpolates `averages` by `share` towards the vectors, decayed up to `settings.step`.
    pub(super) fn lerp_into(&self, averages: &mut [f32], settings: StepSettings, share: f32) {
        let stride = self.stride();
        let vectors = self.vectors.chunks_exact(stride).zip(&self.records);
        for (average, (vector, record)) in averages.chunks_exact_mut(stride).zip(vectors) {
            let decay = record.decay(settings);
            for (mean, v) in average.iter_mut().zip(vector) {
                let moved = *mean + share * (decay * v - *mean);
                *mean = if moved.abs() < NEGLIGIBLE { 0.0 } else { moved };
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernels::simd;

    #[test]
    fn lazy_weight_decay_equals_decay_at_every_step() {
        for optimizer in [Optimizer::Adam, Optimizer::AdaGrad] {
            let (mut table, mut touched) = (EmbeddingTable::new(2, 3, 0), Touched::default());
            let (mut plain, untouched) = (table.vectors[0], table.vectors[8]);
            let settings = |step| StepSettings { optimizer, rate: 0.01, l2: 0.5, step };
            let (mut rate, mut touches) = (0.0f32, 0.0f32);
            for step in 1..=40 {
                plain *= (-rate * 0.5).exp();
                if [1, 2, 9, 30].contains(&step) {
                    table.touch(&[0, 0], settings(step), &mut touched);
                    touched.gradients.fill(0.2);
                    simd!(simd => table.update(simd, &mut touched, settings(step)));
                    touches += 1.0;
                    rate = 0.01
                        / 0.2
                        / if optimizer == Optimizer::Adam { 1.0 } else { touches.sqrt() };
                    plain -= rate * 0.2;
                }
            }
            let mut resolved = [0.0; 16];
            table.lerp_into(&mut resolved, settings(40), 1.0);
            assert!((resolved[0] / plain - 1.0).abs() < 1e-4, "{} and {plain}", resolved[0]);
            assert_eq!((resolved[3], resolved[8]), (0.0, untouched));
        }
    }
}
