//! What the networks' AdaGrad updates share: the step size, and forgetting.

use fearless_simd::{Simd, f32x4, prelude::*, u32x4};

const RSQRT_BIAS: u32 = 0x5f37_642f;

/// Approximates `1 / sqrt(x)` within 3.5 %, by halving and negating the exponent. That is accurate
/// enough for a step size, and exact division would limit the speed of training.
#[inline(always)]
pub(crate) fn approx_rsqrt(x: f32) -> f32 {
    f32::from_bits(RSQRT_BIAS.wrapping_sub(x.to_bits() >> 1))
}

/// [`approx_rsqrt`] of each lane.
#[inline(always)]
pub(crate) fn approx_rsqrts<S: Simd>(x: f32x4<S>) -> f32x4<S> {
    (u32x4::splat(x.simd, RSQRT_BIAS) - (x.bitcast::<u32x4<S>>() >> 1)).bitcast()
}

/// The passing of some half-lives, which makes an optimizer discount the rows that it has seen.
///
/// A sum of squared gradients stands for the evidence behind a parameter. Without forgetting it only
/// grows, and the steps shrink for ever. With it they settle at a size that can follow a change.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Forgetting {
    /// The share of the weight of earlier rows that is left.
    pub(crate) kept: f32,
}

impl Forgetting {
    pub(super) fn new(half_lives: f64) -> Self {
        Self { kept: (-half_lives).exp2() as f32 }
    }

    /// A sum of squared gradients that began at `initial`, after forgetting.
    pub(crate) fn sum(self, sum: f32, initial: f32) -> f32 {
        initial + (sum - initial) * self.kept
    }
}
