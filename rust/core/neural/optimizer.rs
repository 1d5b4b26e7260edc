//! Adam and AdaGrad, as one rule with different coefficients.
//!
//! ```text
//! m = beta1 m + (1 - beta1) g
//! s = beta2 s + square_weight g^2
//! w = w - rate m / (sqrt(s) + EPSILON)
//! ```

use fearless_simd::{Simd, f32x16, prelude::*};
use serde::{Deserialize, Serialize};

use super::activation::{load, store};
use crate::kernels::LINE;

/// The optimizer of the embeddings and the MLP.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Optimizer {
    /// Adam (Kingma and Ba, 2015), with decays of 0.9 and 0.999.
    #[default]
    Adam,
    /// AdaGrad (Duchi et al., 2011).
    AdaGrad,
}

pub(super) const EPSILON: f32 = 1e-8;
/// Smaller values are flushed to zero, because denormal values or squares are slow.
pub(super) const NEGLIGIBLE: f32 = 1e-18;

/// The coefficients of one step.
#[derive(Clone, Copy, Debug)]
pub(super) struct UpdateRule {
    pub(super) beta1: f32,
    pub(super) beta2: f32,
    pub(super) square_weight: f32,
    /// The learning rate, with the second moment's bias corrected.
    pub(super) rate: f32,
    /// The bias correction of the first moment.
    bias_correction: f32,
}

impl UpdateRule {
    /// The rule for step `step`, counted from one.
    pub(super) fn new(optimizer: Optimizer, rate: f32, step: u64) -> Self {
        let correction = |decay: f64| 1.0 - decay.powf(step as f64);
        match optimizer {
            Optimizer::Adam => Self {
                beta1: 0.9,
                beta2: 0.999,
                square_weight: 0.001,
                rate: rate * correction(0.999).sqrt() as f32,
                bias_correction: 1.0 / correction(0.9) as f32,
            },
            Optimizer::AdaGrad => {
                Self { beta1: 0.0, beta2: 1.0, square_weight: 1.0, rate, bias_correction: 1.0 }
            }
        }
    }

    /// Updates `values` and the two moments. All four slices have one length, a multiple of `LINE`.
    #[inline(always)]
    pub(super) fn apply<S: Simd>(
        &self,
        simd: S,
        gradient: &[f32],
        [values, first, second]: [&mut [f32]; 3],
    ) {
        let rate = -self.rate * self.bias_correction;
        for at in (0..values.len()).step_by(LINE) {
            let g = load(simd, gradient, at);
            let m = load(simd, first, at).mul_add(self.beta1, g * (1.0 - self.beta1));
            let floor = f32x16::splat(simd, NEGLIGIBLE * NEGLIGIBLE);
            let s = load(simd, second, at)
                .mul_add(self.beta2, (g * self.square_weight).mul_add(g, floor));
            let w = (m / (s.sqrt() + EPSILON)).mul_add(rate, load(simd, values, at));
            store(flush_to_zero(simd, m), first, at);
            store(s, second, at);
            store(flush_to_zero(simd, w), values, at);
        }
    }
}

#[inline(always)]
fn flush_to_zero<S: Simd>(simd: S, x: f32x16<S>) -> f32x16<S> {
    x.abs().simd_lt(NEGLIGIBLE).select(f32x16::splat(simd, 0.0), x)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernels::simd;

    #[test]
    fn both_rules_match_their_papers() {
        for optimizer in [Optimizer::Adam, Optimizer::AdaGrad] {
            let [mut values, mut first, mut second] = [[1.0; LINE], [0.0; LINE], [0.0; LINE]];
            let (mut w, mut m, mut s) = (1.0f64, 0.0f64, 0.0f64);
            for (step, g) in (1..).zip([0.5f64, -0.1, 0.0, 2.0, -0.7]) {
                let rule = UpdateRule::new(optimizer, 0.1, step as u64);
                simd!(simd => rule.apply(simd, &[g as f32; LINE], [&mut values, &mut first, &mut second]));
                if optimizer == Optimizer::Adam {
                    (m, s) = (0.9 * m + 0.1 * g, 0.999 * s + 0.001 * g * g);
                    w -= 0.1 * m
                        / (1.0 - 0.9f64.powi(step))
                        / (s / (1.0 - 0.999f64.powi(step))).sqrt();
                } else {
                    s += g * g;
                    w -= 0.1 * g / s.sqrt();
                }
                assert!((f64::from(values[5]) - w).abs() < 1e-5);
            }
        }
    }
}
