//! The training objective: the loss of raw scores, its gradient, and the inverse link function.

use crate::Result;
use crate::data::{Encoder, Totals};
use crate::file::{Reader, Writer};
use crate::kernels::elementary::{exp, ln};

/// The most rows that the FM and the FFM score before they update any. Their losses are then one
/// vector, and no row waits for the update of the one before.
pub(crate) const GROUP_ROWS: usize = 8;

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
                logistic(std::array::from_mut(&mut scores[0]), &[target], &[weight])[0]
            }
            Self::Softmax(_) => {
                let top = scores.iter().copied().fold(f32::MIN, f32::max);
                let gap = top - scores[target as usize];
                scores.iter_mut().for_each(|score| *score = exp((*score - top).max(-30.0)));
                let sum: f32 = scores.iter().sum();
                scores.iter_mut().for_each(|score| *score *= weight / sum);
                scores[target as usize] -= weight;
                weight * (ln(sum) + gap)
            }
        }
    }

    /// [`gradient`](Self::gradient) for the scores of several rows. Returns the sum of their losses.
    #[inline(always)]
    pub(crate) fn gradients(self, scores: &mut [f32], targets: &[f32], weights: &[f32]) -> f64 {
        let (mut total, mut done) = (0.0, 0);
        if self == Self::Logistic {
            let groups = targets.as_chunks::<GROUP_ROWS>().0.iter();
            let groups = groups.zip(weights.as_chunks::<GROUP_ROWS>().0);
            for (scores, (y, w)) in scores.as_chunks_mut::<GROUP_ROWS>().0.iter_mut().zip(groups) {
                let losses = logistic(scores, y, w);
                (total, done) = (total + f64::from(losses.iter().sum::<f32>()), done + GROUP_ROWS);
            }
        }
        let rest = targets[done..].iter().zip(&weights[done..]);
        for (scores, (&y, &weight)) in scores[done..].chunks_exact_mut(self.outputs()).zip(rest) {
            total += f64::from(self.gradient(scores, y, weight));
        }
        total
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

/// Replaces scores by the gradients of their weighted log losses, and returns those losses. Each
/// step is taken for all the rows, so that it compiles to one vector operation.
#[inline(always)]
fn logistic<const N: usize>(scores: &mut [f32; N], y: &[f32; N], weights: &[f32; N]) -> [f32; N] {
    // With the margin m = ±score, the loss is ln(1 + e^-m). Capping the exponent keeps denormals
    // out of the gradients.
    let (mut margins, mut smalls, mut losses) = ([0.0; N], [0.0; N], [0.0; N]);
    for at in 0..N {
        margins[at] = (2.0 * y[at] - 1.0) * scores[at];
        smalls[at] = exp(if margins[at].abs() < 30.0 { -margins[at].abs() } else { -30.0 });
    }
    for at in 0..N {
        losses[at] = weights[at] * (ln(1.0 + smalls[at]) + 0.5 * (margins[at].abs() - margins[at]));
    }
    for at in 0..N {
        let miss = if margins[at] > 0.0 { smalls[at] } else { 1.0 };
        scores[at] = (1.0 - 2.0 * y[at]) * weights[at] * miss / (1.0 + smalls[at]);
    }
    losses
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_of_rows_and_the_rest_have_the_log_loss_and_its_gradient() {
        let scores: Vec<f32> = (0..19).map(|row| row as f32 - 9.5).collect();
        let targets: Vec<f32> = (0..19).map(|row| f32::from(row % 3 == 0)).collect();
        let weights: Vec<f32> = (0..19).map(|row| 0.5 + 0.1 * row as f32).collect();
        let mut gradients = scores.clone();
        let mut loss = Objective::Logistic.gradients(&mut gradients, &targets, &weights);
        for row in 0..19 {
            let [score, y, weight] = [&scores, &targets, &weights].map(|all| f64::from(all[row]));
            let expected = weight * (1.0 / (1.0 + (-score).exp()) - y);
            assert!((f64::from(gradients[row]) / expected - 1.0).abs() < 1e-5);
            loss -= weight * (score.exp().ln_1p() - y * score);
        }
        assert!(loss.abs() < 1e-4);
    }
}
