//! The training objective: the loss of raw scores, its gradient, and the inverse link function.

use crate::Result;
use crate::data::{Encoder, Totals};
use crate::file::{Reader, Writer};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Objective {
    /// One score, which predicts `(target - mean) / scale`. The loss is half the squared error.
    SquaredError { mean: f64, scale: f64 },
    /// One score: the log odds of the second of two classes.
    Logistic,
    /// One score for each of this many classes.
    Softmax(usize),
}

impl Objective {
    pub(super) fn new(encoder: &Encoder, totals: &Totals) -> Self {
        Self::of(encoder, totals.mean, totals.deviation())
    }

    fn of(encoder: &Encoder, mean: f64, deviation: f64) -> Self {
        match encoder.classes().map(|classes| classes.len()) {
            // A constant target gets a scale at which later batches can still be learned.
            None if deviation <= 1e-14 * mean.abs() => {
                Self::SquaredError { mean, scale: mean.abs().max(1.0) }
            }
            None => Self::SquaredError { mean, scale: deviation },
            Some(2) => Self::Logistic,
            Some(classes) => Self::Softmax(classes),
        }
    }

    /// The number of raw scores for each row.
    pub(crate) fn outputs(self) -> usize {
        if let Self::Softmax(classes) = self { classes } else { 1 }
    }

    /// The best constant scores, given the classes' total weights.
    pub(super) fn base_scores(self, totals: &[f64]) -> Vec<f32> {
        let sum: f64 = totals.iter().sum();
        let logs: Vec<f64> =
            totals.iter().map(|total| (total / sum).max(1e-4 / totals.len() as f64).ln()).collect();
        match self {
            Self::SquaredError { .. } => vec![0.0],
            Self::Logistic => vec![(logs[1] - logs[0]) as f32],
            Self::Softmax(_) => logs.iter().map(|&log| log as f32).collect(),
        }
    }

    pub(super) fn standardise(self, target: f64) -> f32 {
        match self {
            Self::SquaredError { mean, scale } => ((target - mean) / scale) as f32,
            _ => target as f32,
        }
    }

    /// Replaces a row's raw scores by the gradient of its weighted loss, and returns that loss.
    #[inline(always)]
    pub(crate) fn gradient(self, scores: &mut [f32], target: f32, weight: f32) -> f32 {
        match self {
            Self::SquaredError { .. } => {
                let error = scores[0] - target;
                scores[0] = weight * error;
                0.5 * weight * error * error
            }
            Self::Logistic => {
                // With the margin m = ±score, the loss is ln(1 + e^-m). Capping the exponent keeps
                // denormals out of the gradients.
                let sign = 2.0 * target - 1.0;
                let margin = sign * scores[0];
                let small = (-margin.abs().min(30.0)).exp();
                scores[0] = -sign * weight * if margin > 0.0 { small } else { 1.0 } / (1.0 + small);
                weight * ((1.0 + small).ln() + 0.5 * (margin.abs() - margin))
            }
            Self::Softmax(_) => {
                let top = scores.iter().copied().fold(f32::MIN, f32::max);
                let (gap, mut sum) = (top - scores[target as usize], 0.0);
                for score in &mut *scores {
                    *score = (*score - top).clamp(-30.0, 0.0).exp();
                    sum += *score;
                }
                scores.iter_mut().for_each(|score| *score *= weight / sum);
                scores[target as usize] -= weight;
                weight * (sum.ln() + gap)
            }
        }
    }

    /// Converts a mean loss to the reported metric: log loss, or RMSE in the target's units.
    pub(super) fn to_metric(self, loss: f64) -> f64 {
        if let Self::SquaredError { scale, .. } = self { scale * (2.0 * loss).sqrt() } else { loss }
    }

    /// The name of what [`to_metric`](Self::to_metric) gives.
    pub(super) fn metric_name(self) -> &'static str {
        if let Self::SquaredError { .. } = self { "rmse" } else { "log_loss" }
    }

    /// The target's standardisation: `value = mean + scale * score`. It is (0, 1) for classes.
    pub(crate) fn mean_and_scale(self) -> (f64, f64) {
        if let Self::SquaredError { mean, scale } = self { (mean, scale) } else { (0.0, 1.0) }
    }

    /// Turns rows of raw scores into values, or into a probability for each class.
    pub(super) fn predict(self, scores: &[f32], out: &mut [f64]) {
        let wide = |score: &f32| f64::from(score.clamp(f32::MIN, f32::MAX));
        match self {
            Self::SquaredError { mean, scale } => {
                out.iter_mut()
                    .zip(scores)
                    .for_each(|(out, score)| *out = mean + scale * wide(score));
            }
            Self::Logistic => {
                for (pair, score) in out.chunks_exact_mut(2).zip(scores) {
                    pair[1] = 1.0 / (1.0 + (-wide(score)).exp());
                    pair[0] = 1.0 - pair[1];
                }
            }
            Self::Softmax(classes) => {
                for (out, scores) in out.chunks_exact_mut(classes).zip(scores.chunks_exact(classes))
                {
                    let top = scores.iter().map(wide).fold(f64::MIN, f64::max);
                    out.iter_mut()
                        .zip(scores)
                        .for_each(|(out, score)| *out = (wide(score) - top).exp());
                    let sum: f64 = out.iter().sum();
                    out.iter_mut().for_each(|share| *share /= sum);
                }
            }
        }
    }

    pub(super) fn write(self, writer: &mut Writer) {
        writer.array("target", &<[f64; 2]>::from(self.mean_and_scale()));
    }

    pub(super) fn read(encoder: &Encoder, reader: &Reader<'_>) -> Result<Self> {
        let target: Vec<f64> = reader.floats("target", 2)?;
        Ok(match Self::of(encoder, 0.0, 1.0) {
            Self::SquaredError { .. } => Self::SquaredError { mean: target[0], scale: target[1] },
            classes => classes,
        })
    }
}
