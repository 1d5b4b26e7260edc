//! The exponential and the logarithm of an `f32`, without calls or branches, so that a loop over
//! them is vectorised. They use no fused operation, and so give the same bits on every CPU.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

/// `e^x` to a relative error of 1e-6, with `x` clamped to ±60.
#[inline(always)]
pub(crate) fn exp(x: f32) -> f32 {
    // Adding this leaves the nearest whole number in the low bits.
    const ROUNDER: f32 = 12_582_912.0;
    // ln 2 in two parts, of which the first has exact products with small whole numbers.
    const LN_2_PARTS: (f32, f32) = (355.0 / 512.0, -2.121_944_4e-4);
    let x = if x > -60.0 { x } else { -60.0 };
    let x = if x < 60.0 { x } else { 60.0 };
    let shifted = x * LOG2_E + ROUNDER;
    let r = x - (shifted - ROUNDER) * LN_2_PARTS.0 - (shifted - ROUNDER) * LN_2_PARTS.1;
    let tail = 1.0 / 6.0 + r * (1.0 / 24.0 + r * (1.0 / 120.0 + r * (1.0 / 720.0)));
    let series = 1.0 + r * (1.0 + r * (0.5 + r * tail));
    f32::from_bits(series.to_bits().wrapping_add(shifted.to_bits() << 23))
}

/// The natural logarithm of a normal, positive `x`, to a relative error of 1e-6.
#[inline(always)]
pub(crate) fn ln(x: f32) -> f32 {
    let exponent = x.to_bits().wrapping_sub(FRAC_1_SQRT_2.to_bits()) as i32 >> 23;
    let mantissa = f32::from_bits(x.to_bits().wrapping_sub((exponent << 23) as u32));
    let s = (mantissa - 1.0) / (mantissa + 1.0);
    let square = s * s;
    let series = 2.0 + square * (2.0 / 3.0 + square * (2.0 / 5.0 + square * (2.0 / 7.0)));
    s * series + exponent as f32 * LN_2
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn they_agree_with_the_standard_library() {
        for x in (-60_000..=60_000).map(|step| step as f32 / 1000.0) {
            assert!((f64::from(exp(x)) / f64::from(x).exp() - 1.0).abs() < 1e-6, "{x}");
            let (y, expected) = (x.exp(), f64::from(x.exp()).ln());
            assert!((f64::from(ln(y)) - expected).abs() <= 1e-6 * expected.abs(), "{y}");
        }
        assert_eq!([exp(1e9), exp(-1e9), exp(0.0)], [exp(60.0), exp(-60.0), 1.0]);
    }
}
