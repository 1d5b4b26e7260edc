//! Adam and AdaGrad, as one rule with different coefficients.
//!
//! ```text
//! m = momentum m + (1 - momentum) g
//! s = memory s + novelty g^2
//! w = w - rate m / (sqrt(s) + EPSILON)
//! ```

use fearless_simd::{Simd, f32x16, prelude::*};
use serde::{Deserialize, Serialize};

use super::activation::{load, store};
use crate::kernels::LINE;

/// How the deep part's steps are scaled.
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
/// Smaller values become zero, before they or their squares are denormal and slow.
pub(super) const NEGLIGIBLE: f32 = 1e-18;

/// The coefficients of one step.
#[derive(Clone, Copy, Debug)]
pub(super) struct Rule {
    pub(super) momentum: f32,
    pub(super) memory: f32,
    pub(super) novelty: f32,
    /// The learning rate, with the second moment's bias corrected.
    pub(super) rate: f32,
    /// What corrects the first moment's bias.
    warm_up: f32,
}

impl Rule {
    /// The rule for step `step`, counted from one.
    pub(super) fn new(optimizer: Optimizer, rate: f32, step: u64) -> Self {
        let seen = |decay: f64| 1.0 - decay.powf(step as f64);
        match optimizer {
            Optimizer::Adam => Self {
                momentum: 0.9,
                memory: 0.999,
                novelty: 0.001,
                rate: rate * seen(0.999).sqrt() as f32,
                warm_up: 1.0 / seen(0.9) as f32,
            },
            Optimizer::AdaGrad => {
                Self { momentum: 0.0, memory: 1.0, novelty: 1.0, rate, warm_up: 1.0 }
            }
        }
    }

    /// Steps `values`. All four slices are the same whole number of cache lines long.
    #[inline(always)]
    pub(super) fn apply<S: Simd>(
        &self,
        simd: S,
        gradient: &[f32],
        [values, first, second]: [&mut [f32]; 3],
    ) {
        let rate = -self.rate * self.warm_up;
        for at in (0..values.len()).step_by(LINE) {
            let g = load(simd, gradient, at);
            let m = load(simd, first, at).mul_add(self.momentum, g * (1.0 - self.momentum));
            let floor = f32x16::splat(simd, NEGLIGIBLE * NEGLIGIBLE);
            let s =
                load(simd, second, at).mul_add(self.memory, (g * self.novelty).mul_add(g, floor));
            let w = (m / (s.sqrt() + EPSILON)).mul_add(rate, load(simd, values, at));
            store(flushed(simd, m), first, at);
            store(s, second, at);
            store(flushed(simd, w), values, at);
        }
    }
}

#[inline(always)]
fn flushed<S: Simd>(simd: S, x: f32x16<S>) -> f32x16<S> {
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
                let rule = Rule::new(optimizer, 0.1, step as u64);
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
