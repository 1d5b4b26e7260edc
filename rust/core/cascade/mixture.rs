//! The weights of a level's learners in its prediction.
//!
//! Learners of one kind weigh the same. Each further kind takes the share, in tenths, that gives the
//! lowest held-out loss. For classes that is the log loss after calibration: a forest's probabilities
//! are too flat, so without it any sharper ones would seem better.

use super::confidence::calibrated_loss;
use super::learner::Vectors;
use super::targets::Targets;

/// Rows are sampled so that their vectors have at most about this many entries.
const MAX_ENTRIES: usize = 200_000;

pub(super) struct Mixture {
    /// Each learner's weight.
    pub(super) weights: Vec<f32>,
    pub(super) loss: f64,
}

impl Mixture {
    /// The best mixture on `rows` of learners, which are given by their kinds and vectors.
    pub(super) fn fit(targets: &Targets, rows: &[u32], learners: &[(&str, &Vectors)]) -> Self {
        let step = (rows.len() * targets.outputs()).div_ceil(MAX_ENTRIES);
        let rows = Vec::from_iter(rows.iter().step_by(step).copied());
        let (values, row_weights) = targets.values_and_weights(&rows);
        let row_weights = row_weights.unwrap_or_else(|| vec![1.0; rows.len()]);
        let labels = Vec::from_iter(values.iter().map(|&class| class as u16));
        let evaluated = |weights: Vec<f32>| {
            let mut mixed = vec![0.0; rows.len() * targets.outputs()];
            for (sums, &row) in mixed.chunks_mut(targets.outputs()).zip(&rows) {
                for ((_, vectors), weight) in learners.iter().zip(&weights) {
                    sums.iter_mut().zip(vectors.row(row)).for_each(|(sum, p)| *sum += weight * p);
                }
            }
            let squared = |((&p, y), &weight): ((&f32, &f64), &f32)| {
                f64::from(weight) * (f64::from(p) - y).powi(2)
            };
            let loss = match targets.classes {
                Some(_) => calibrated_loss(&mixed, &labels, &row_weights),
                None => mixed.iter().zip(&values).zip(&row_weights).map(squared).sum(),
            };
            Self { weights, loss }
        };
        let mean_of = |kind: &str| {
            let count = learners.iter().filter(|learner| learner.0 == kind).count() as f32;
            Vec::from_iter(learners.iter().map(|learner| f32::from(learner.0 == kind) / count))
        };

        let mut best = evaluated(mean_of(learners[0].0));
        let is_new = |&at: &usize| learners[..at].iter().all(|earlier| earlier.0 != learners[at].0);
        for at in (1..learners.len()).filter(is_new) {
            let (earlier, own) = (best.weights.clone(), mean_of(learners[at].0));
            for share in (1..=10u8).map(|tenths| f32::from(tenths) / 10.0) {
                let mixed =
                    earlier.iter().zip(&own).map(|(old, new)| (1.0 - share) * old + share * new);
                match evaluated(mixed.collect()) {
                    lower if lower.loss < best.loss => best = lower,
                    _ => break,
                }
            }
        }
        best
    }
}
