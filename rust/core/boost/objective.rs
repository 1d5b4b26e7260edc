//! The losses: their values, derivatives, leaf values and links.
//!
//! The engine works in `f32`, on targets that [`Scaling`] has brought to a size of about one.

use crate::kernels::elementary::{exp, ln};
use crate::kernels::simd;
use crate::linalg::softmax;
use crate::{Error, Result};

/// The largest Newton step of log loss. Where all rows are confidently wrong, it has no bound.
const MAX_LOGIT_STEP: f64 = 30.0;
/// The least ratio by which a leaf multiplies a mean, before the learning rate.
const MIN_MEAN_RATIO: f64 = 1e-3;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Objective {
    /// Two classes have one raw score, and more have one each.
    LogLoss {
        classes: usize,
    },
    Squared,
    Absolute,
    /// Squared up to this quantile of the absolute residuals. It is validated by absolute error.
    Huber {
        quantile: f64,
    },
    Quantile(f64),
    /// The deviance of a variance of `mean^power`, with a log link: 1 is Poisson, and 2 is gamma.
    Tweedie {
        power: f64,
    },
}

/// The map between the engine's units and the target's.
#[derive(Clone, Copy, Debug)]
pub(super) struct Scaling {
    /// The engine's target is `(target - offset) / scale`.
    pub(super) offset: f64,
    pub(super) scale: f64,
}

/// The value below which lies this share of the weight of `(value, weight)` pairs.
pub(super) fn weighted_quantile(pairs: &mut [(f64, f32)], share: f64) -> f64 {
    let weight = |pairs: &[(f64, f32)]| pairs.iter().map(|pair| f64::from(pair.1)).sum::<f64>();
    let (mut rest, mut pairs) = (share * weight(pairs), pairs);
    while pairs.len() > 1 {
        let middle = pairs.len() / 2;
        pairs.select_nth_unstable_by(middle, |a, b| a.0.total_cmp(&b.0));
        let (lower, upper) = pairs.split_at_mut(middle);
        let below = weight(lower);
        (rest, pairs) = if rest <= below { (rest, lower) } else { (rest - below, upper) };
    }
    pairs.first().map_or(0.0, |pair| pair.0)
}

impl Objective {
    /// The number of raw scores of a row.
    pub(super) fn outputs(self) -> usize {
        if let Self::LogLoss { classes: many @ 3.. } = self { many } else { 1 }
    }

    pub(super) fn check_targets(self, targets: &[f64]) -> Result<()> {
        let Self::Tweedie { power } = self else { return Ok(()) };
        let expected = if power == 2.0 { "positive" } else { "zero or positive" };
        let loss = self.metric_name().trim_end_matches("_deviance");
        match targets.iter().find(|&&y| y < 0.0 || (y == 0.0 && power == 2.0)) {
            Some(y) => Err(Error::data(format!(
                "the {loss} loss needs targets that are {expected}, got {y}"
            ))),
            None if targets.iter().all(|&y| y == 0.0) => Err(Error::data(format!(
                "the {loss} loss needs a target above zero, and all are zero"
            ))),
            None => Ok(()),
        }
    }

    /// The quantile of the residuals that a leaf takes, if it takes no Newton step.
    pub(super) fn leaf_quantile(self) -> Option<f64> {
        match self {
            Self::Absolute => Some(0.5),
            Self::Quantile(quantile) => Some(quantile),
            _ => None,
        }
    }

    /// The scaling under which a raw score of zero is the best constant of a regression. `rows`
    /// gives each target with its weight.
    pub(super) fn scaling(self, rows: impl Iterator<Item = (f64, f32)> + Clone) -> Scaling {
        let total: f64 = rows.clone().map(|row| f64::from(row.1)).sum();
        let mean = |of: &dyn Fn(f64) -> f64| -> f64 {
            rows.clone().map(|(y, weight)| of(y) * (f64::from(weight) / total)).sum()
        };
        let offset = match self {
            Self::LogLoss { .. } => return Scaling { offset: 0.0, scale: 1.0 },
            Self::Tweedie { .. } => 0.0,
            Self::Squared => {
                let rough = mean(&|y| y);
                rough + mean(&|y| y - rough)
            }
            _ => weighted_quantile(
                &mut Vec::from_iter(rows.clone()),
                self.leaf_quantile().unwrap_or(0.5),
            ),
        };
        Scaling { offset, scale: mean(&|y| (y - offset).abs()).max(1e-200) }
    }

    /// The best constant raw scores in the engine's units, given the classes' weights.
    pub(super) fn first_scores(self, totals: &[f64]) -> Vec<f64> {
        let sum: f64 = totals.iter().sum();
        let logs = Vec::from_iter(totals.iter().map(|total| (total / sum).max(1e-9).ln()));
        match logs[..] {
            [first, second] => vec![second - first],
            [] | [_] => vec![0.0],
            _ => logs,
        }
    }

    /// `(a, b)` such that the model's raw score is `a + b * score`, for a score of the engine.
    pub(super) fn to_raw(self, scaling: Scaling) -> (f64, f64) {
        match self {
            Self::Tweedie { .. } => (scaling.scale.ln(), 1.0),
            _ => (scaling.offset, scaling.scale),
        }
    }

    /// Writes each row's loss under a single raw score.
    pub(super) fn losses(self, scores: &[f32], targets: &[f32], out: &mut [f32]) {
        #[inline(always)]
        fn fill(rows: (&[f32], &[f32]), out: &mut [f32], loss: impl Fn(f32, f32) -> f32) {
            for ((out, &score), &y) in out.iter_mut().zip(rows.0).zip(rows.1) {
                *out = loss(score, y);
            }
        }
        let rows = (scores, targets);
        simd!(_ => match self {
            Self::LogLoss { .. } => fill(rows, out, #[inline(always)] |score, y| {
                let margin = (2.0 * y - 1.0) * score;
                ln(1.0 + exp(-margin.abs())) + 0.5 * (margin.abs() - margin)
            }),
            Self::Squared => fill(rows, out, |score, y| (score - y) * (score - y)),
            Self::Absolute | Self::Huber { .. } => fill(rows, out, |score, y| (score - y).abs()),
            Self::Quantile(quantile) => fill(rows, out, |score, y| {
                (y - score) * (quantile as f32 - f32::from(y < score))
            }),
            Self::Tweedie { power } => {
                // The deviance is 2 mean^k (r f(k - 1) - f(k)), where k is 2 - power, r is
                // y / mean, and f(a) is (r^a - 1) / a, or ln r if a is zero.
                let k = (2.0 - power) as f32;
                fill(rows, out, #[inline(always)] |score, y| {
                    let log_ratio = ln(y + 1e-30) - score;
                    let f = |a: f32| if a == 0.0 { log_ratio } else { (exp(a * log_ratio) - 1.0) / a };
                    2.0 * exp(k * score) * (exp(log_ratio) * f(k - 1.0) - f(k))
                });
            }
        });
    }

    /// Converts a mean of [`losses`](Self::losses) to the metric, in the target's units.
    pub(super) fn to_metric(self, loss: f64, scaling: Scaling) -> f64 {
        match self {
            Self::Squared => loss.sqrt() * scaling.scale,
            Self::Tweedie { power } => loss * scaling.scale.powf(2.0 - power),
            _ => loss * scaling.scale,
        }
    }

    pub(super) fn metric_name(self) -> &'static str {
        match self {
            Self::LogLoss { .. } => "log_loss",
            Self::Squared => "rmse",
            Self::Absolute | Self::Huber { .. } => "mae",
            Self::Quantile(_) => "pinball_loss",
            Self::Tweedie { power: 1.0 } => "poisson_deviance",
            Self::Tweedie { power: 2.0 } => "gamma_deviance",
            Self::Tweedie { .. } => "tweedie_deviance",
        }
    }

    /// Writes each row's gradient and Hessian under a single raw score. A loss without curvature
    /// has a Hessian of one, and a deviance has Fisher's information. Huber's gradient is at most
    /// `delta`.
    pub(super) fn derivatives(
        self,
        scores: &[f32],
        targets: &[f32],
        delta: f32,
        out: &mut [[f32; 2]],
    ) {
        #[inline(always)]
        fn fill(rows: (&[f32], &[f32]), out: &mut [[f32; 2]], of: impl Fn(f32, f32) -> [f32; 2]) {
            for ((out, &score), &y) in out.iter_mut().zip(rows.0).zip(rows.1) {
                *out = of(score, y);
            }
        }
        let rows = (scores, targets);
        simd!(_ => match self {
            Self::LogLoss { .. } => fill(rows, out, #[inline(always)] |score, y| {
                // The odds against the row's class, so that a small gradient keeps its digits.
                let odds = exp((1.0 - 2.0 * y) * score);
                let right = 1.0 / (1.0 + odds);
                [(1.0 - 2.0 * y) * odds * right, odds * right * right]
            }),
            Self::Squared => fill(rows, out, |score, y| [score - y, 1.0]),
            Self::Huber { .. } => fill(rows, out, |score, y| [(score - y).min(delta).max(-delta), 1.0]),
            Self::Absolute | Self::Quantile(_) => {
                let quantile = self.leaf_quantile().unwrap_or(0.5) as f32;
                let slope = |score, y| if score == y { 0.0 } else { f32::from(score > y) - quantile };
                fill(rows, out, |score, y| [slope(score, y), 1.0]);
            }
            Self::Tweedie { power } => fill(rows, out, #[inline(always)] |score, y| {
                let information = exp((2.0 - power) as f32 * score);
                [information - y * exp((1.0 - power) as f32 * score), information]
            }),
        });
    }

    /// A leaf's value, given its Newton step `-G / (H + l2)`. For a deviance it is the exact minimum.
    pub(super) fn leaf_value(self, step: f64) -> f64 {
        match self {
            Self::LogLoss { .. } => step.clamp(-MAX_LOGIT_STEP, MAX_LOGIT_STEP),
            Self::Tweedie { .. } => (1.0 + step).max(MIN_MEAN_RATIO).ln(),
            _ => step,
        }
    }

    /// Turns a row's raw scores into its value, or its probability of each class.
    pub(super) fn link(self, raw: &[f64], out: &mut [f64]) {
        match self {
            Self::LogLoss { classes: 2 } => {
                out[1] = 1.0 / (1.0 + (-raw[0]).exp());
                out[0] = 1.0 - out[1];
            }
            Self::LogLoss { .. } => {
                out.copy_from_slice(raw);
                softmax(out);
            }
            Self::Tweedie { .. } => out[0] = raw[0].exp().min(f64::MAX),
            _ => out[0] = raw[0],
        }
    }
}

/// Writes each row's log loss under a raw score for each class, and its *normaliser*: the logarithm
/// of the sum of its scores' exponentials. The rows are those of `scores` from `first` on.
pub(super) fn softmax_losses(
    (scores, first): (&[Vec<f32>], usize),
    targets: &[f32],
    normalisers: &mut [f32],
    out: &mut [f32],
) {
    normalisers.fill(f32::MIN);
    out.fill(0.0);
    simd!(_ => {
        for scores in scores {
            for (top, &score) in normalisers.iter_mut().zip(&scores[first..]) {
                *top = if score > *top { score } else { *top };
            }
        }
        for scores in scores {
            for ((sum, top), score) in out.iter_mut().zip(&*normalisers).zip(&scores[first..]) {
                *sum += exp(score - top);
            }
        }
        for (top, &sum) in normalisers.iter_mut().zip(&*out) {
            *top += ln(sum);
        }
    });
    for (row, (out, &class)) in out.iter_mut().zip(targets).enumerate() {
        *out = normalisers[row] - scores[class as usize][first + row];
    }
}

/// Writes each row's gradient and Hessian by the score of one class. The Hessian has Friedman's
/// factor `classes / (classes - 1)`, since all classes' scores move at once.
pub(super) fn softmax_derivatives(
    (class, classes): (usize, usize),
    scores: &[f32],
    targets: &[f32],
    normalisers: &[f32],
    out: &mut [[f32; 2]],
) {
    let factor = classes as f32 / (classes - 1) as f32;
    simd!(_ => for (((out, score), &y), normaliser) in out.iter_mut().zip(scores).zip(targets).zip(normalisers) {
        let p = exp(score - normaliser);
        *out = [p - f32::from(y == class as f32), factor * p * (1.0 - p).abs()];
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gradients_match_finite_differences() {
        let tweedie = |power| (Objective::Tweedie { power }, 2.0);
        let objectives = [
            (Objective::LogLoss { classes: 2 }, 1.0),
            (Objective::Squared, 2.0),
            (Objective::Absolute, 2.0),
            (Objective::Quantile(0.8), 1.0),
            tweedie(1.0),
            tweedie(1.5),
            tweedie(2.0),
        ];
        for (objective, factor) in objectives {
            for (score, y) in [(0.3, 1.0), (-1.2, 1.0), (0.7, 0.0), (1.5, 1.0)] {
                let (mut losses, mut found) = ([0.0; 2], [[0.0; 2]]);
                let y = if objective == tweedie(2.0).0 { y + 0.5 } else { y };
                objective.losses(&[score - 0.01, score + 0.01], &[y; 2], &mut losses);
                objective.derivatives(&[score], &[y], 0.0, &mut found);
                let slope = (losses[1] - losses[0]) / 0.02;
                assert!((slope - factor * found[0][0]).abs() < 2e-3, "{objective:?} at {score}");
            }
        }
    }

    #[test]
    fn softmax_gradients_match_finite_differences() {
        let scores = [vec![0.2, 0.19, 0.21], vec![-1.0; 3], vec![0.9; 3]];
        for (y, own) in [(0.0, 1.0), (2.0, 0.0)] {
            let (mut normalisers, mut losses, mut found) = ([0.0; 3], [0.0; 3], [[0.0; 2]]);
            softmax_losses((&scores, 0), &[y; 3], &mut normalisers, &mut losses);
            softmax_derivatives((0, 3), &scores[0], &[y], &normalisers, &mut found);
            let ([gradient, hessian], p) = (found[0], found[0][0] + own);
            assert!(((losses[2] - losses[1]) / 0.02 - gradient).abs() < 1e-3);
            assert!((hessian - 1.5 * p * (1.0 - p)).abs() < 1e-6);
        }
    }

    #[test]
    fn a_quantile_follows_the_weights() {
        let pairs = [(3.0, 1.0), (1.0, 1.0), (4.0, 5.0), (2.0, 1.0), (5.0, 2.0)];
        let found =
            [0.05, 0.25, 0.5, 0.85].map(|share| weighted_quantile(&mut pairs.clone(), share));
        assert_eq!(found, [1.0, 3.0, 4.0, 5.0]);
    }
}
