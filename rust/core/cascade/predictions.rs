//! Each training row's latest held-out answer, and how good the answers are.

use super::confidence::{Verdict, top};
use super::targets::Lesson;

/// The mean of the learners' vectors of one row, blended into its `answer` so far.
///
/// Training and serving share this, so a threshold means the same in both.
pub(super) fn blend(vectors: &[f32], weight: f32, answer: &mut [f32]) {
    let outputs = answer.len();
    let learners = (vectors.len() / outputs) as f32;
    for (output, answer) in answer.iter_mut().enumerate() {
        let mean = vectors[output..].iter().step_by(outputs).sum::<f32>() / learners;
        *answer = (1.0 - weight) * *answer + weight * mean;
    }
}

#[derive(Clone)]
pub(super) struct Answers<'a> {
    lesson: &'a Lesson,
    values: Vec<f32>,
}

impl<'a> Answers<'a> {
    pub(super) fn new(lesson: &'a Lesson) -> Self {
        Self { lesson, values: vec![0.0; lesson.rows() * lesson.outputs()] }
    }

    pub(super) fn of(&self, row: u32) -> &[f32] {
        &self.values[row as usize * self.lesson.outputs()..][..self.lesson.outputs()]
    }

    /// Blends in the answers of `rows`, from a matrix of all rows' `vectors`.
    pub(super) fn update(&mut self, rows: &[u32], vectors: &[f32], weight: f32) {
        let (outputs, width) = (self.lesson.outputs(), vectors.len() / self.lesson.rows());
        for row in rows.iter().map(|&row| row as usize) {
            blend(
                &vectors[row * width..][..width],
                weight,
                &mut self.values[row * outputs..][..outputs],
            );
        }
    }

    /// The weight from 0 to 1 at which `vectors` give `rows` the least squared error.
    pub(super) fn best_weight(&self, rows: &[u32], vectors: &[f32]) -> f32 {
        let mut new = self.clone();
        new.update(rows, vectors, 1.0);
        let (mut along, mut length) = (0.0, f64::MIN_POSITIVE);
        for &row in rows {
            let weight = self.lesson.weight(row as usize);
            for (output, (&old, &new)) in self.of(row).iter().zip(new.of(row)).enumerate() {
                let step = f64::from(new - old);
                along += weight * step * (self.lesson.truth(row as usize, output) - f64::from(old));
                length += weight * step * step;
            }
        }
        (along / length).clamp(0.0, 1.0) as f32
    }

    fn mean(&self, rows: &[u32], value: impl Fn(u32) -> f64) -> f64 {
        let weight = |&row: &u32| self.lesson.weight(row as usize);
        rows.iter().map(|row| weight(row) * value(*row)).sum::<f64>()
            / rows.iter().map(weight).sum::<f64>()
    }

    /// The mean squared error, summed over the outputs.
    pub(super) fn loss(&self, rows: &[u32]) -> f64 {
        self.mean(rows, |row| {
            let error = |(output, &p): (usize, &f32)| {
                f64::from(p) - self.lesson.truth(row as usize, output)
            };
            self.of(row).iter().enumerate().map(error).map(|error| error * error).sum()
        })
    }

    /// Accuracy, or R².
    pub(super) fn score(&self, rows: &[u32]) -> f64 {
        if self.lesson.classes.is_some() {
            return self.mean(rows, |row| f64::from(!self.verdict(row).wrong));
        }
        let truth = |row: u32| self.lesson.truth(row as usize, 0);
        let mean = self.mean(rows, truth);
        let variance = self.mean(rows, |row| (truth(row) - mean).powi(2));
        if variance > 0.0 { 1.0 - self.loss(rows) / variance } else { 1.0 }
    }

    /// For classification only.
    pub(super) fn verdict(&self, row: u32) -> Verdict {
        let (class, confidence) = top(self.of(row));
        let wrong = class != usize::from(self.lesson.labels[row as usize]);
        Verdict { confidence, wrong, weight: self.lesson.weight(row as usize) as f32 }
    }

    /// For every row, the truth less the answer, at the lesson's linear outputs.
    pub(super) fn residuals(&self) -> Vec<f64> {
        let of_row = |row: u32| {
            let residual =
                move |t: usize| self.lesson.truth(row as usize, t) - f64::from(self.of(row)[t]);
            self.lesson.linear_outputs().map(residual)
        };
        (0..self.lesson.rows() as u32).flat_map(of_row).collect()
    }
}
