//! Each training row's latest held-out prediction, and the metrics on them.

use super::confidence::{HeldOutResult, most_likely};
use super::targets::Targets;

/// Sets `prediction` to `(1 - weight) * prediction + weight * mean`, where `mean` is that of the
/// learners' `vectors` for the row. It is weighted by `shares`, unless there are none.
///
/// Training and prediction share this, so a confidence threshold means the same in both.
pub(super) fn blend((vectors, shares): (&[f32], &[f32]), weight: f32, prediction: &mut [f32]) {
    let outputs = prediction.len();
    let learners = (vectors.len() / outputs) as f32;
    for (output, prediction) in prediction.iter_mut().enumerate() {
        let entries = vectors[output..].iter().step_by(outputs);
        let mean = match shares {
            [] => entries.sum::<f32>() / learners,
            _ => entries.zip(shares).map(|(entry, share)| entry * share).sum(),
        };
        *prediction = (1.0 - weight) * *prediction + weight * mean;
    }
}

#[derive(Clone)]
pub(super) struct Predictions<'a> {
    targets: &'a Targets,
    values: Vec<f32>,
}

impl<'a> Predictions<'a> {
    pub(super) fn new(targets: &'a Targets) -> Self {
        Self { targets, values: vec![0.0; targets.rows() * targets.outputs()] }
    }

    pub(super) fn row(&self, row: u32) -> &[f32] {
        &self.values[row as usize * self.targets.outputs()..][..self.targets.outputs()]
    }

    /// Blends a level into the predictions of `rows`. `vectors` has a row for every training row.
    pub(super) fn update(
        &mut self,
        rows: &[u32],
        (vectors, shares): (&[f32], &[f32]),
        weight: f32,
    ) {
        let (outputs, width) = (self.targets.outputs(), vectors.len() / self.targets.rows());
        for row in rows.iter().map(|&row| row as usize) {
            blend(
                (&vectors[row * width..][..width], shares),
                weight,
                &mut self.values[row * outputs..][..outputs],
            );
        }
    }

    /// The weight from 0 to 1 at which `vectors` give `rows` the least squared error.
    pub(super) fn best_weight(&self, rows: &[u32], vectors: (&[f32], &[f32])) -> f32 {
        let mut new = self.clone();
        new.update(rows, vectors, 1.0);
        let (mut numerator, mut denominator) = (0.0, f64::MIN_POSITIVE);
        for &row in rows {
            let weight = self.targets.weight(row as usize);
            for (output, (&old, &new)) in self.row(row).iter().zip(new.row(row)).enumerate() {
                let step = f64::from(new - old);
                numerator +=
                    weight * step * (self.targets.target_at(row as usize, output) - f64::from(old));
                denominator += weight * step * step;
            }
        }
        (numerator / denominator).clamp(0.0, 1.0) as f32
    }

    fn mean(&self, rows: &[u32], value: impl Fn(u32) -> f64) -> f64 {
        let weight = |&row: &u32| self.targets.weight(row as usize);
        rows.iter().map(|row| weight(row) * value(*row)).sum::<f64>()
            / rows.iter().map(weight).sum::<f64>()
    }

    /// The mean squared error, summed over the outputs.
    pub(super) fn loss(&self, rows: &[u32]) -> f64 {
        self.mean(rows, |row| {
            let error = |(output, &p): (usize, &f32)| {
                f64::from(p) - self.targets.target_at(row as usize, output)
            };
            self.row(row).iter().enumerate().map(error).map(|error| error * error).sum()
        })
    }

    /// Accuracy, or R².
    pub(super) fn score(&self, rows: &[u32]) -> f64 {
        if self.targets.classes.is_some() {
            return self.mean(rows, |row| f64::from(!self.result(row).wrong));
        }
        let target_at = |row: u32| self.targets.target_at(row as usize, 0);
        let mean = self.mean(rows, target_at);
        let variance = self.mean(rows, |row| (target_at(row) - mean).powi(2));
        if variance > 0.0 { 1.0 - self.loss(rows) / variance } else { 1.0 }
    }

    /// A row's confidence, and whether its class is wrong. For classification only.
    pub(super) fn result(&self, row: u32) -> HeldOutResult {
        let (class, confidence) = most_likely(self.row(row));
        let wrong = class != usize::from(self.targets.labels[row as usize]);
        HeldOutResult { confidence, wrong, weight: self.targets.weight(row as usize) as f32 }
    }

    /// For every row, the target minus the prediction, at [`Targets::linear_outputs`].
    pub(super) fn residuals(&self) -> Vec<f64> {
        let of_row = |row: u32| {
            let residual = move |t: usize| {
                self.targets.target_at(row as usize, t) - f64::from(self.row(row)[t])
            };
            self.targets.linear_outputs().map(residual)
        };
        (0..self.targets.rows() as u32).flat_map(of_row).collect()
    }
}
