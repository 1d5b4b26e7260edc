//! The embedding table in training. A step costs only what its batch touches.
//!
//! The loss holds `l2 / 2 |v|^2` for every vector at every step, touched or not. A vector has one
//! second moment `s` and no momentum, so its step size is `r = rate / sqrt(s)`, and `k` steps of the
//! penalty alone multiply it by `exp(-r l2 k)`. That factor is applied when it is next touched.

use fearless_simd::{Simd, f32x8, prelude::*};

use super::optimizer::{EPSILON, NEGLIGIBLE, Optimizer};
use crate::kernels::{AlignedVec, prefetch};
use crate::random::keyed;

/// Vectors are padded with zeros to a multiple of this.
pub(super) const LANES: usize = 8;
/// New vectors are uniform within this.
const SPREAD: f32 = 0.017;
/// Adam forgets this share of a second moment in a step, and at most `MOST_FORGOTTEN` between two
/// touches, so that one easy row can't set a rare feature's step size.
const FORGOTTEN: f32 = 0.001;
const MOST_FORGOTTEN: f32 = 0.1;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Record {
    /// The mean (Adam) or the sum (AdaGrad) of the squared gradient over the steps that touched it.
    pub(super) second: f32,
    /// The weight behind that mean, from 0 before the first touch to 1.
    pub(super) mass: f32,
    /// The step of the last touch. The vector has not yet had the penalty of that step.
    pub(super) step: u32,
    /// Its place among the touched, if the current batch holds it.
    pub(super) slot: u32,
}

/// The step size and the penalty.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pace {
    pub(super) optimizer: Optimizer,
    pub(super) rate: f32,
    pub(super) l2: f32,
    pub(super) step: u32,
}

impl Record {
    #[inline(always)]
    fn rate(&self, pace: Pace) -> f32 {
        pace.rate / (self.second.sqrt() + EPSILON)
    }

    /// What the penalty has left of the vector since its last touch.
    #[inline(always)]
    pub(super) fn kept(&self, pace: Pace) -> f32 {
        if self.mass == 0.0 {
            return 1.0;
        }
        let missed = pace.step.wrapping_sub(self.step) as f32;
        (-self.rate(pace) * pace.l2 * missed).max(-20.0).exp()
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Table {
    pub(super) rank: usize,
    pub(super) vectors: AlignedVec,
    pub(super) records: Vec<Record>,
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

impl Table {
    pub(super) fn stride(&self) -> usize {
        self.rank.next_multiple_of(LANES)
    }

    /// Small random vectors.
    pub(super) fn new(features: usize, rank: usize, seed: u64) -> Self {
        let (stride, seed) = (rank.next_multiple_of(LANES), keyed(seed, 4));
        let mut vectors = AlignedVec::zeros(features * stride);
        let values = vectors.chunks_exact_mut(stride).flat_map(|vector| &mut vector[..rank]);
        for (index, value) in (0..).zip(values) {
            *value = SPREAD * (keyed(seed, index) as i32 as f32 / i32::MAX as f32);
        }
        Self { rank, vectors, records: vec![Record::default(); features] }
    }

    /// Moves by `share` of the way to `other` as it stands at `pace.step`. The result is current as
    /// of `step`.
    pub(super) fn mix(&mut self, other: &Self, pace: Pace, share: f32, step: u32) {
        other.blend_into(&mut self.vectors, pace, share);
        for (own, other) in self.records.iter_mut().zip(&other.records) {
            // The second moment is a mean over the shards that have one.
            let mass = own.mass + share * (other.mass - own.mass);
            if mass > 0.0 {
                own.second += (share * other.mass / mass).min(1.0) * (other.second - own.second);
            }
            (own.mass, own.step) = (mass, step);
        }
    }

    /// Lists the distinct `ids` in `touched`, and gives each the penalty that it has missed.
    pub(super) fn touch(&mut self, ids: &[u32], pace: Pace, touched: &mut Touched) {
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
                let kept = record.kept(pace);
                for v in &mut self.vectors[id as usize * stride..][..stride] {
                    *v = if v.abs() < NEGLIGIBLE { 0.0 } else { *v * kept };
                }
            }
        }
        touched.gradients.reset(touched.ids.len() * stride);
    }

    /// Steps the touched vectors.
    #[inline(always)]
    pub(super) fn update<S: Simd>(&mut self, simd: S, touched: &mut Touched, pace: Pace) {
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
            let missed = pace.step.wrapping_sub(record.step).max(1) as f32;
            let share = (FORGOTTEN * missed).min(MOST_FORGOTTEN);
            record.mass += share * (1.0 - record.mass);
            record.second += match pace.optimizer {
                Optimizer::Adam => share / record.mass * (square - record.second),
                Optimizer::AdaGrad => square,
            };
            record.step = pace.step;
            let (rate, vector) = (record.rate(pace), &mut self.vectors[id as usize * stride..]);
            for at in (0..stride).step_by(LANES) {
                store(load(simd, gradient, at).mul_add(-rate, load(simd, vector, at)), vector, at);
            }
        }
    }

    /// Moves `averages` by `share` of the way to the vectors as they stand at `pace.step`.
    pub(super) fn blend_into(&self, averages: &mut [f32], pace: Pace, share: f32) {
        let stride = self.stride();
        let vectors = self.vectors.chunks_exact(stride).zip(&self.records);
        for (average, (vector, record)) in averages.chunks_exact_mut(stride).zip(vectors) {
            let kept = record.kept(pace);
            for (mean, v) in average.iter_mut().zip(vector) {
                let moved = *mean + share * (kept * v - *mean);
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
    fn a_late_penalty_equals_one_at_every_step() {
        for optimizer in [Optimizer::Adam, Optimizer::AdaGrad] {
            let (mut table, mut touched) = (Table::new(2, 3, 0), Touched::default());
            let (mut plain, untouched) = (table.vectors[0], table.vectors[8]);
            let pace = |step| Pace { optimizer, rate: 0.01, l2: 0.5, step };
            let (mut rate, mut touches) = (0.0f32, 0.0f32);
            for step in 1..=40 {
                plain *= (-rate * 0.5).exp();
                if [1, 2, 9, 30].contains(&step) {
                    table.touch(&[0, 0], pace(step), &mut touched);
                    touched.gradients.fill(0.2);
                    simd!(simd => table.update(simd, &mut touched, pace(step)));
                    touches += 1.0;
                    rate = 0.01
                        / 0.2
                        / if optimizer == Optimizer::Adam { 1.0 } else { touches.sqrt() };
                    plain -= rate * 0.2;
                }
            }
            let mut settled = [0.0; 16];
            table.blend_into(&mut settled, pace(40), 1.0);
            assert!((settled[0] / plain - 1.0).abs() < 1e-4, "{} and {plain}", settled[0]);
            assert_eq!((settled[3], settled[8]), (0.0, untouched));
        }
    }
}
