//! A hidden layer's batch norm, bias, ReLU and dropout, and their gradients.
//!
//! With `z` a unit's pre-activations over the rows of a chunk,
//!
//! ```text
//! u = (z - mean(z)) / sqrt(var(z) + EPSILON)        or u = z without batch norm
//! h = max(gain u + bias, 0) / keep                  or 0, with probability 1 - keep
//! ```
//!
//! Each kernel handles one cache line of units at a time, so that all its passes hit the L1 cache.

use fearless_simd::{Simd, f32x16, prelude::*, u32x16};

use crate::kernels::{LINE, Matrix};
use crate::random::keyed;

pub(super) const EPSILON: f32 = 1e-5;

/// The rows of a layer's matrix of per-unit parameters, and of its gradient.
pub(super) const BIAS: usize = 0;
pub(super) const GAIN: usize = 1;
/// The rows of a matrix of per-unit statistics.
pub(super) const MEAN: usize = 0;
pub(super) const VARIANCE: usize = 1;

/// Where a layer's batch norm takes its mean and variance from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Norm {
    Off,
    /// From the chunk, and the gradient flows through them.
    Chunk,
    /// From the running statistics, as constants: for a chunk too small to estimate its own.
    Running,
}

/// One hidden layer's values for the rows of a chunk.
#[derive(Clone, Debug, Default)]
pub(super) struct Activations {
    /// `z` after the product, then `u`.
    pub(super) sums: Matrix,
    pub(super) outputs: Matrix,
    pub(super) statistics: Matrix,
}

#[inline(always)]
pub(super) fn load<S: Simd>(simd: S, floats: &[f32], at: usize) -> f32x16<S> {
    f32x16::from_slice(simd, &floats[at..][..LINE])
}

#[inline(always)]
pub(super) fn store<S: Simd>(vector: f32x16<S>, floats: &mut [f32], at: usize) {
    vector.store_slice(&mut floats[at..][..LINE]);
}

impl Activations {
    /// Computes the outputs from the pre-activations. The dropout mask depends only on `seed`.
    #[inline(always)]
    pub(super) fn forward<S: Simd>(
        &mut self,
        simd: S,
        units: &Matrix,
        norm: Norm,
        dropout: f32,
        seed: u64,
    ) {
        let (rows, width, stride) = (self.sums.rows(), self.sums.columns(), self.sums.stride());
        self.outputs.reshape(rows, width);
        let (sums, outputs) = (self.sums.padded_mut(), self.outputs.padded_mut());
        let statistics = self.statistics.padded_mut();
        let zero = f32x16::splat(simd, 0.0);
        let (share, dropout_scale) = (1.0 / rows as f32, 1.0 / (1.0 - dropout));
        let threshold = u32x16::splat(simd, (f64::from(dropout) * 2f64.powi(32)) as u32);
        for first in (0..width).step_by(LINE) {
            if norm == Norm::Chunk {
                let (mut total, mut squares) = (zero, zero);
                for row in sums.chunks_exact(stride) {
                    total += load(simd, row, first);
                }
                let mean = total * share;
                for row in sums.chunks_exact(stride) {
                    let gap = load(simd, row, first) - mean;
                    squares = gap.mul_add(gap, squares);
                }
                store(mean, statistics, MEAN * stride + first);
                store(squares * share, statistics, VARIANCE * stride + first);
            }
            let (mean, scale) = standardizer(simd, statistics, stride, first, norm);
            let gain = load(simd, units.padded(), GAIN * stride + first) * dropout_scale;
            let bias = load(simd, units.padded(), BIAS * stride + first) * dropout_scale;
            for (row, out) in sums.chunks_exact_mut(stride).zip(outputs.chunks_exact_mut(stride)) {
                let standard = (load(simd, row, first) - mean) * scale;
                store(standard, row, first);
                store(standard.mul_add(gain, bias).max(zero), out, first);
            }
            if dropout == 0.0 {
                continue;
            }
            let mut random =
                u32x16::from_fn(simd, |lane| keyed(seed, (first + lane) as u64) as u32 | 1);
            for out in outputs.chunks_exact_mut(stride) {
                // Marsaglia's xorshift32, one generator for each unit.
                random ^= random << 13;
                random ^= random >> 17;
                random ^= random << 5;
                store(random.simd_ge(threshold).select(load(simd, out, first), zero), out, first);
            }
        }
    }

    /// Backpropagates `gradient` in place, from the outputs to the pre-activations, and writes the
    /// gradients of the bias and the gain to `unit_gradient`.
    #[inline(always)]
    pub(super) fn backward<S: Simd>(
        &self,
        simd: S,
        units: &Matrix,
        norm: Norm,
        dropout: f32,
        gradient: &mut Matrix,
        unit_gradient: &mut Matrix,
    ) {
        let (rows, width, stride) = (self.sums.rows(), self.sums.columns(), self.sums.stride());
        let (standard, outputs) = (self.sums.padded(), self.outputs.padded());
        let gradient = gradient.padded_mut();
        let zero = f32x16::splat(simd, 0.0);
        let dropout_scale = 1.0 / (1.0 - dropout);
        let share = if norm == Norm::Chunk { 1.0 / rows as f32 } else { 0.0 };
        for first in (0..width).step_by(LINE) {
            let (mut bias_gradient, mut gain_gradient) = (zero, zero);
            let values = standard.chunks_exact(stride).zip(outputs.chunks_exact(stride));
            for (row, (u, h)) in gradient.chunks_exact_mut(stride).zip(values) {
                let passed = load(simd, h, first).simd_gt(zero);
                let g = passed.select(load(simd, row, first) * dropout_scale, zero);
                store(g, row, first);
                bias_gradient += g;
                gain_gradient = g.mul_add(load(simd, u, first), gain_gradient);
            }
            store(bias_gradient, unit_gradient.padded_mut(), BIAS * stride + first);
            if norm == Norm::Off {
                continue;
            }
            store(gain_gradient, unit_gradient.padded_mut(), GAIN * stride + first);
            // dz = gain / deviation * (g - mean(g) - u mean(g u))
            let (_, scale) = standardizer(simd, self.statistics.padded(), stride, first, norm);
            let scale = scale * load(simd, units.padded(), GAIN * stride + first);
            let (centre, slope) = (bias_gradient * share, gain_gradient * share);
            for (row, u) in gradient.chunks_exact_mut(stride).zip(standard.chunks_exact(stride)) {
                let expected = load(simd, u, first).mul_add(slope, centre);
                store((load(simd, row, first) - expected) * scale, row, first);
            }
        }
    }
}

/// The mean and the reciprocal standard deviation of one cache line of units.
#[inline(always)]
fn standardizer<S: Simd>(
    simd: S,
    statistics: &[f32],
    stride: usize,
    first: usize,
    norm: Norm,
) -> (f32x16<S>, f32x16<S>) {
    let one = f32x16::splat(simd, 1.0);
    if norm == Norm::Off {
        return (f32x16::splat(simd, 0.0), one);
    }
    let variance = load(simd, statistics, VARIANCE * stride + first);
    (load(simd, statistics, MEAN * stride + first), one / (variance + EPSILON).sqrt())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernels::simd;

    #[test]
    fn dropout_keeps_the_mean() {
        let (sums, statistics) = (Matrix::zeros(128, 200), Matrix::zeros(2, 200));
        let mut values = Activations { sums, statistics, ..Activations::default() };
        let mut units = Matrix::zeros(2, 200);
        units.row_mut(BIAS).fill(1.0);
        simd!(simd => values.forward(simd, &units, Norm::Off, 0.2, 5));
        let outputs: Vec<f32> = (0..128).flat_map(|row| values.outputs.row(row).to_vec()).collect();
        assert!(outputs.iter().all(|&h| h == 0.0 || h == 1.25));
        assert!((outputs.iter().sum::<f32>() / outputs.len() as f32 - 1.0).abs() < 0.01);
    }
}
