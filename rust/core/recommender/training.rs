//! Trains the ranker with Adam, on a softmax loss over each user's shortlist.

use rand::seq::SliceRandom;

use super::ranker::{Ranker, UNITS, softmax};
use crate::kernels::Matrix;
use crate::random::{Rng, normal, stream};
use crate::{Control, Result};

const BATCH_USERS: usize = 32;
const MAX_STEPS: usize = 320;
const MAX_EPOCHS: usize = 20;
/// At the first step. It falls linearly to zero.
const LEARNING_RATE: f32 = 0.02;
const WEIGHT_DECAY: f32 = 0.002;
/// Training starts from the untrained ranker's logits times this.
const ANCHOR_SCALE: f32 = 0.25;
/// The users whose inputs give the means and deviations.
const SAMPLE_USERS: usize = 256;

/// A user's shortlist, and which of its items the user went on to take.
pub(super) struct Example {
    /// A row of inputs for each item.
    pub(super) rows: Vec<f32>,
    /// The positions of the targets in the shortlist.
    pub(super) hits: Vec<u32>,
    /// The number of targets, also those that are not in it.
    pub(super) targets: usize,
}

/// The state of a training run. It steps in the space of standardized inputs, and folds the
/// standardization into the weights, so that the examples are never rewritten.
pub(super) struct Trainer {
    inputs: Vec<usize>,
    /// Each input's mean and deviation. Those of the constant are 0 and 1.
    scales: Vec<(f32, f32)>,
    weights: Vec<[f32; UNITS]>,
    /// What weight decay pulls towards: the untrained ranker.
    anchor: Vec<[f32; UNITS]>,
    moments: Vec<[f32; 2]>,
    step: usize,
    steps: usize,
    rng: Rng,
}

impl Trainer {
    /// Plans a run on these examples, each of which has a hit.
    pub(super) fn new(untrained: &Ranker, examples: &[&Example], seed: u64) -> Self {
        let width = untrained.inputs.len();
        let (mut sums, mut count) = (vec![(0.0, 0.0); width], 1e-9);
        for row in examples.iter().take(SAMPLE_USERS).flat_map(|e| e.rows.chunks_exact(width)) {
            for (sums, &x) in sums.iter_mut().zip(row) {
                *sums = (sums.0 + f64::from(x), sums.1 + f64::from(x * x));
            }
            count += 1.0;
        }
        let scale = |&(sum, squares): &(f64, f64)| {
            let mean = sum / count;
            (mean as f32, (squares / count - mean * mean).max(0.0).sqrt() as f32 + 0.05)
        };
        let mut scales: Vec<_> = sums.iter().map(scale).collect();
        scales[width - 1] = (0.0, 1.0);

        let (mut anchor, mut rng) = (untrained.weights.clone(), stream(seed, 0, 0));
        anchor.iter_mut().zip(&scales).for_each(|(row, scale)| row[0] *= scale.1 * ANCHOR_SCALE);
        let mut weights = anchor.clone();
        for row in &mut weights[..width] {
            row[1..].fill_with(|| normal(&mut rng) / (width as f32).sqrt());
        }
        let steps = (MAX_EPOCHS * examples.len() / BATCH_USERS).min(MAX_STEPS);
        let (inputs, moments) = (untrained.inputs.clone(), vec![[0.0; 2]; (width + 1) * UNITS]);
        Self { inputs, scales, weights, anchor, moments, step: 0, steps, rng }
    }

    /// The ranker so far, for inputs as they are.
    pub(super) fn ranker(&self) -> Ranker {
        let (mut weights, constant) = (self.weights.clone(), self.inputs.len() - 1);
        for (input, &(mean, deviation)) in self.scales[..constant].iter().enumerate() {
            let row = weights[input].map(|weight| weight / deviation);
            weights[input] = row;
            weights[constant].iter_mut().zip(row).for_each(|(bias, weight)| *bias -= mean * weight);
        }
        Ranker::new(self.inputs.clone(), weights)
    }

    /// Steps on these examples until a `share` of the run is done.
    pub(super) fn run(
        &mut self,
        examples: &[&Example],
        share: f32,
        control: &Control<'_>,
    ) -> Result<()> {
        let (mut units, mut slopes, mut queue) = (Matrix::default(), Vec::new(), Vec::new());
        let (mut sum, mut gradient) = (self.weights.clone(), self.weights.clone());
        while (self.step as f32) < share * self.steps as f32 && !examples.is_empty() {
            control.check()?;
            let (ranker, mut total) = (self.ranker(), 0.0);
            sum.fill([0.0; UNITS]);
            for _ in 0..BATCH_USERS {
                if queue.is_empty() {
                    queue.extend_from_slice(examples);
                    queue.shuffle(&mut self.rng);
                }
                let Some(Example { rows, hits, targets }) = queue.pop() else { break };
                ranker.forward(rows, &mut units, &mut slopes);
                softmax(&mut slopes);
                let weight = (*targets as f32).sqrt().recip();
                slopes.iter_mut().for_each(|slope| *slope *= weight * hits.len() as f32);
                hits.iter().for_each(|&hit| slopes[hit as usize] -= weight);
                ranker.backward(rows, &mut units, &slopes, &mut gradient);
                let cells = sum.as_flattened_mut().iter_mut().zip(gradient.as_flattened());
                cells.for_each(|(sum, slope)| *sum += slope);
                total += weight * hits.len() as f32;
            }
            self.descend(&mut sum, total);
        }
        Ok(())
    }

    /// One step of Adam, given the gradient for inputs as they are, summed over a `total` weight.
    fn descend(&mut self, gradient: &mut [[f32; UNITS]], total: f32) {
        let of_biases = gradient[self.inputs.len() - 1];
        for (row, &(mean, deviation)) in gradient.iter_mut().zip(&self.scales) {
            *row = std::array::from_fn(|unit| (row[unit] - mean * of_biases[unit]) / deviation);
        }
        let rate = LEARNING_RATE * (1.0 - self.step as f32 / self.steps as f32);
        self.step += 1;
        let corrections = [0.9f32, 0.99].map(|beta| 1.0 - beta.powi(self.step as i32));
        let weights = self.weights.as_flattened_mut().iter_mut().zip(self.anchor.as_flattened());
        let slopes = gradient.as_flattened().iter().zip(&mut self.moments);
        for ((weight, anchor), (slope, [mean, square])) in weights.zip(slopes) {
            let slope = slope / total + WEIGHT_DECAY * (*weight - anchor);
            *mean += 0.1 * (slope - *mean);
            *square += 0.01 * (slope * slope + 1e-20 - *square);
            *weight -= rate * *mean / corrections[0] / ((*square / corrections[1]).sqrt() + 1e-8);
        }
    }
}
