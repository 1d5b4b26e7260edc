//! The arithmetic that the AdaGrad updates of the FM and the FFM share.

/// Approximates `1 / sqrt(x)` within 3.5 %, by halving and negating the exponent. That is accurate
/// enough for a step size, and exact division would limit the speed of training.
#[inline(always)]
pub(crate) fn approx_rsqrt(x: f32) -> f32 {
    f32::from_bits(0x5f37_642f_u32.wrapping_sub(x.to_bits() >> 1))
}
