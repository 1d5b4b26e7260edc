//! The arithmetic that the AdaGrad updates of the FM and the FFM share.

/// `1 / sqrt(x)` within 3.5 %, which is plenty for a step's length, by halving and negating the
/// exponent. The divider would otherwise bound the speed of learning.
#[inline(always)]
pub(crate) fn inverse_root(x: f32) -> f32 {
    f32::from_bits(0x5f37_642f_u32.wrapping_sub(x.to_bits() >> 1))
}
