//! Packs a row's gradient, Hessian and count into one 64-bit *cell*, so that adding a row to a bin
//! takes one addition, and sums are exact in any order.
//!
//! From the lowest bit up, a cell holds the count, the Hessian and the signed gradient. The
//! derivatives are scaled so that no sum of rows overflows its field, and are rounded up or down at
//! random, without bias ([Shi et al., 2022](https://arxiv.org/abs/2207.09682)). The count only has
//! to show whether a side has `min_samples_leaf` rows, so it gets few bits and may wrap round.

use fearless_simd::{Simd, f32x8, i32x8, prelude::*, u32x8, u64x4};

use crate::kernels::simd;

/// The count has this many bits more than `min_samples_leaf`.
const SPARE_COUNT_BITS: u32 = 7;
/// The share of a field's range that the unrounded sums take. The rest is for rounding.
const FILL: f64 = 0.9;

/// What bounds the sums of any rows' derivatives.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Magnitudes {
    gradient: f64,
    absolute_gradient: f64,
    hessian: f64,
    max_hessian: f32,
}

impl Magnitudes {
    pub(super) fn of(derivatives: &[[f32; 2]]) -> Self {
        // Even lanes are gradients, and odd ones Hessians.
        let (mut sums, mut sizes, mut tops) = ([0.0f32; 16], [0.0f32; 16], [0.0f32; 16]);
        let (whole, rest) = derivatives.as_flattened().as_chunks::<16>();
        let last = std::array::from_fn(|lane| rest.get(lane).copied().unwrap_or(0.0));
        simd!(_ => for part in [whole, &[last]] {
            for values in part {
                for (lane, &x) in values.iter().enumerate() {
                    (sums[lane], sizes[lane]) = (sums[lane] + x, sizes[lane] + x.abs());
                    tops[lane] = if x > tops[lane] { x } else { tops[lane] };
                }
            }
        });
        let lanes = |even: usize| Self {
            gradient: sums[even].into(),
            absolute_gradient: sizes[even].into(),
            hessian: sums[even + 1].into(),
            max_hessian: tops[even + 1],
        };
        (0..16).step_by(2).map(lanes).fold(Self::default(), Self::add)
    }

    pub(super) fn add(self, other: Self) -> Self {
        Self {
            gradient: self.gradient + other.gradient,
            absolute_gradient: self.absolute_gradient + other.absolute_gradient,
            hessian: self.hessian + other.hessian,
            max_hessian: self.max_hessian.max(other.max_hessian),
        }
    }
}

/// The fields and scales of one tree's cells.
#[derive(Clone, Copy, Debug)]
pub(super) struct Packing {
    pub(super) count_bits: u32,
    pub(super) hessian_bits: u32,
    /// The integers that stand for a derivative of one.
    pub(super) gradient_scale: f64,
    pub(super) hessian_scale: f64,
    /// No row's integer Hessian is larger.
    pub(super) max_hessian: f64,
}

impl Packing {
    pub(super) fn new(sizes: Magnitudes, rows: usize, min_samples_leaf: usize) -> Self {
        let bits = |count: usize| count.max(1).ilog2() + 1;
        let count_bits = bits(rows).min(bits(min_samples_leaf) + SPARE_COUNT_BITS).min(31);
        let hessian_bits = (64 - count_bits) / 2;
        let scale = |bits: u32, sum: f64| FILL * (1u64 << bits) as f64 / sum.max(1e-25);
        // The larger of the sums of the positive and of the negative gradients.
        let extreme = (sizes.absolute_gradient + sizes.gradient.abs()) / 2.0;
        let hessian_scale = scale(hessian_bits, sizes.hessian);
        Self {
            count_bits,
            hessian_bits,
            gradient_scale: scale(63 - count_bits - hessian_bits, extreme),
            hessian_scale,
            max_hessian: 1.001 * hessian_scale * f64::from(sizes.max_hessian) + 1.0,
        }
    }

    /// The position of the gradient's lowest bit, which is in the upper half of a cell.
    pub(super) fn gradient_shift(&self) -> u32 {
        self.count_bits + self.hessian_bits
    }

    /// A cell's integer gradient and Hessian.
    pub(super) fn unpack(&self, cell: u64) -> (f64, f64) {
        let hessian = cell >> self.count_bits & ((1 << self.hessian_bits) - 1);
        ((cell as i64 >> self.gradient_shift()) as f64, hessian as f64)
    }

    /// Writes each row's cell. `seed` and a row's index decide its rounding.
    pub(super) fn pack(&self, derivatives: &[[f32; 2]], seed: u32, cells: &mut [u64]) {
        // Multiples of the golden ratio fall evenly between 0 and 1.
        const GOLDEN: u32 = 0x9e37_79b9;
        let ((whole, rest), (out, last)) =
            (derivatives.as_chunks::<4>(), cells.as_chunks_mut::<4>());
        let padded: [_; 4] = std::array::from_fn(|at| rest.get(at).copied().unwrap_or_default());
        simd!(simd => {
            let mut dither = u32x8::from_fn(simd, |lane| seed.wrapping_add(GOLDEN.wrapping_mul(lane as u32)));
            for (pairs, out) in whole.iter().zip(out) {
                self.four_cells(pairs, dither).store_slice(out);
                dither += GOLDEN.wrapping_mul(8);
            }
            last.copy_from_slice(&self.four_cells(&padded, dither).as_slice()[..rest.len()]);
        });
    }

    /// Each scaled derivative is rounded down, after `dither` is added as a fraction.
    #[inline(always)]
    fn four_cells<S: Simd>(self, pairs: &[[f32; 2]; 4], dither: u32x8<S>) -> u64x4<S> {
        let scales = [self.gradient_scale as f32, self.hessian_scale as f32];
        let scales = f32x8::from_fn(dither.simd, |lane| scales[lane % 2]);
        let fraction = (dither >> 8).bitcast::<i32x8<S>>().to_float::<f32x8<S>>() / 16_777_216.0;
        let scaled = f32x8::from_slice(dither.simd, pairs.as_flattened()) * scales + fraction;
        let both: u64x4<S> = scaled.floor().to_int::<i32x8<S>>().bitcast();
        (both << self.gradient_shift()) + ((both >> 32) << self.count_bits) + 1
    }
}
