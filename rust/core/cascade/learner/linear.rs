//! The linear vector of feature screening, as a learner.
//!
//! Among many features a tree seldom draws the linear vector, and then reads it in bins. Where a
//! linear model is the better one, the level does better to average it in directly.

use super::{FittedLearner, Learner, LearnerJob, Vectors};
use crate::linalg::softmax;

/// The softmax's factor is the best of 2^(k/2), for k below this.
const FACTORS: i32 = 13;
/// The most rows on which it is chosen.
const SAMPLE_ROWS: usize = 4096;

/// Turns a row's linear vector into its value, or into probabilities. With two classes the vector
/// has only the second one's entry.
pub(super) fn predict(vector: &[f32], factor: f32, classifies: bool, out: &mut [f64]) {
    out.iter_mut().zip(vector).for_each(|(out, &x)| *out = f64::from(factor) * f64::from(x));
    if !classifies {
        return;
    }
    if let [first, second] = out {
        (*first, *second) = (f64::from(factor) - *first, *first);
    }
    softmax(out);
}

/// Fits the factor to the `held_out` linear vectors, a matrix of all rows. `column` is where the
/// level's input has their first entry. Without any, the learner predicts a constant.
pub(in crate::cascade) fn fit_linear(
    job: &LearnerJob,
    found: Option<(&[f32], usize)>,
) -> FittedLearner {
    let (targets, mut importances) = (job.targets, vec![0.0; job.binned.width()]);
    let (width, classifies) = (targets.linear_outputs().len(), targets.classes.is_some());
    let (zeros, mut out) = (vec![0.0; width], vec![0.0; targets.outputs()]);
    let vector =
        |row: u32| found.map_or(&zeros[..], |(all, _)| &all[row as usize * width..][..width]);
    let mut loss = |factor: f32| -> f64 {
        let of_row = |&row: &u32| {
            predict(vector(row), factor, classifies, &mut out);
            let error = |(at, p): (usize, &f64)| (p - targets.target_at(row as usize, at)).powi(2);
            targets.weight(row as usize) * out.iter().enumerate().map(error).sum::<f64>()
        };
        job.rows.iter().step_by(job.rows.len().div_ceil(SAMPLE_ROWS)).map(of_row).sum()
    };
    let factors = (0..if classifies { FACTORS } else { 1 }).map(|k| 2f32.powf(k as f32 / 2.0));
    let best = factors.map(|factor| (factor, loss(factor))).min_by(|a, b| a.1.total_cmp(&b.1));
    let factor = found.and(best).map_or(0.0, |best| best.0);

    let mut vectors = Vectors::new(targets);
    for &row in job.rows.iter().chain(job.predict_only) {
        predict(vector(row), factor, classifies, &mut out);
        vectors.add(&[row], &out, 1.0);
    }
    found.iter().for_each(|&(_, column)| importances[column] = 1.0);
    FittedLearner { learner: Learner::Linear(factor), vectors, importances }
}
