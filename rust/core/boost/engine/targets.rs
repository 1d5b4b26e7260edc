//! The targets and weights in the engine's units, and the losses and derivatives of raw scores.

use super::Rows;
use super::shard::{MIN_TASK_ROWS, shard_rows};
use crate::boost::objective::{
    Objective, Scaling, softmax_derivatives, softmax_losses, weighted_quantile,
};
use crate::kernels::simd;
use crate::parallel;

/// Losses are summed in `f32` over this many rows, and then in `f64`.
const CHUNK: usize = 1024;
/// The most rows from which Huber's threshold is estimated.
const HUBER_SAMPLE: usize = 8192;

pub(super) struct Targets {
    objective: Objective,
    pub(super) scaling: Scaling,
    pub(super) values: Vec<f32>,
    /// Each row's weight, negated if it is held out. Empty if all are one.
    signed_weights: Vec<f32>,
    pub(super) is_weighted: bool,
    /// The total weight of the training rows, and of the held-out ones.
    totals: [f64; 2],
    /// What the derivatives need of the latest scores: each row's softmax normaliser, or Huber's
    /// threshold.
    normalisers: Vec<f32>,
    delta: f32,
}

/// The sums of `values` times the positive weights, and times the negated negative ones.
#[inline(always)]
fn signed_sums(values: &[f32], weights: &[f32]) -> [f64; 2] {
    let mut sums = [[0.0f32; 8]; 2];
    let mut add = |lane: usize, value: f32, weight: f32| {
        sums[0][lane] += if weight > 0.0 { weight * value } else { 0.0 };
        sums[1][lane] -= if weight < 0.0 { weight * value } else { 0.0 };
    };
    let ((values, last), (weights, rest)) = (values.as_chunks::<8>(), weights.as_chunks::<8>());
    for (values, weights) in values.iter().zip(weights) {
        (0..8).for_each(|lane| add(lane, values[lane], weights[lane]));
    }
    last.iter().zip(rest).for_each(|(&value, &weight)| add(0, value, weight));
    sums.map(|lanes| lanes.into_iter().map(f64::from).sum())
}

impl Targets {
    pub(super) fn new(objective: Objective, rows: Rows<'_>) -> Self {
        let mut signed_weights = rows.weights.map_or(Vec::new(), <[f32]>::to_vec);
        if !rows.held_out.is_empty() {
            signed_weights.resize(rows.targets.len(), 1.0);
            rows.held_out.iter().for_each(|&row| signed_weights[row as usize] *= -1.0);
        }
        let weight = |row: usize| signed_weights.get(row).copied().unwrap_or(1.0);
        let pairs = rows.targets.iter().enumerate().map(|(row, &y)| (y, weight(row)));
        let scaling = objective.scaling(pairs.clone().filter(|pair| pair.1 > 0.0));
        let total = |sign: f32| pairs.clone().map(|pair| f64::from((sign * pair.1).max(0.0))).sum();
        let scaled = |y: &f64| ((y - scaling.offset) / scaling.scale).clamp(-1e15, 1e15) as f32;
        Self {
            objective,
            scaling,
            values: rows.targets.iter().map(scaled).collect(),
            is_weighted: rows.weights.is_some(),
            totals: [1.0, -1.0].map(total),
            normalisers: vec![0.0; if objective.outputs() > 1 { rows.targets.len() } else { 0 }],
            delta: 0.0,
            signed_weights,
        }
    }

    /// A row's weight. It is not positive if the row isn't learned from.
    #[inline(always)]
    pub(super) fn weight(&self, row: usize) -> f32 {
        self.signed_weights.get(row).copied().unwrap_or(1.0)
    }

    pub(super) fn first_scores(&self) -> Vec<f64> {
        let Objective::LogLoss { classes } = self.objective else { return vec![0.0] };
        let mut totals = vec![0.0; classes];
        for (row, &class) in self.values.iter().enumerate() {
            totals[class as usize] += f64::from(self.weight(row).max(0.0));
        }
        self.objective.first_scores(&totals)
    }

    /// The training and the validation loss of `scores`, which has a list for each raw score. It
    /// also prepares their derivatives.
    pub(super) fn evaluate(&mut self, scores: &[Vec<f32>], threads: usize) -> [f64; 2] {
        let (rows, objective) = (self.values.len(), self.objective);
        if let Objective::Huber { quantile } = objective {
            let sample = (0..rows).step_by(rows.div_ceil(HUBER_SAMPLE) | 1);
            let error = |row: usize| f64::from(scores[0][row] - self.values[row]).abs();
            let mut errors = Vec::from_iter(sample.map(|row| (error(row), self.weight(row))));
            errors.retain(|&(error, weight)| error > 0.0 && weight > 0.0);
            self.delta = weighted_quantile(&mut errors, quantile) as f32;
        }
        let (size, mut normalisers) = (shard_rows(rows), &mut self.normalisers[..]);
        let shards = self.values.chunks(size).enumerate().map(|(shard, targets)| {
            (shard * size, targets, normalisers.split_off_mut(..targets.len()).unwrap_or_default())
        });
        let sum = |(start, targets, normalisers): (usize, &[f32], &mut [f32])| {
            let (mut sums, mut losses) = ([0.0; 2], [0.0; CHUNK]);
            for (at, targets) in (0..).step_by(CHUNK).zip(targets.chunks(CHUNK)) {
                let (first, len) = (start + at, targets.len());
                let losses = &mut losses[..len];
                match scores {
                    [only] => objective.losses(&only[first..], targets, losses),
                    _ => softmax_losses(
                        (scores, first),
                        targets,
                        &mut normalisers[at..at + len],
                        losses,
                    ),
                }
                let weights = self.signed_weights.get(first..first + len).unwrap_or(&[1.0; CHUNK]);
                let found = simd!(_ => signed_sums(losses, &weights[..len]));
                sums = [sums[0] + found[0], sums[1] + found[1]];
            }
            sums
        };
        let sums = match threads > 1 && rows * scores.len() > 2 * MIN_TASK_ROWS {
            true => parallel::map(shards, sum),
            false => shards.map(sum).collect(),
        };
        let mean =
            |part: usize| sums.iter().map(|sums| sums[part]).sum::<f64>() / self.totals[part];
        [0, 1].map(|part| objective.to_metric(mean(part), self.scaling))
    }

    /// Writes the weighted gradient and Hessian by one raw score, for the rows from `first` on.
    /// Those of a held-out row are zero.
    pub(super) fn derivatives(
        &self,
        output: usize,
        first: usize,
        scores: &[f32],
        out: &mut [[f32; 2]],
    ) {
        let targets = &self.values[first..];
        match self.objective.outputs() {
            1 => self.objective.derivatives(scores, targets, self.delta, out),
            all => {
                softmax_derivatives((output, all), scores, targets, &self.normalisers[first..], out)
            }
        }
        let weights = self.signed_weights.get(first..).unwrap_or_default();
        simd!(_ => for (pair, &weight) in out.iter_mut().zip(weights) {
            let weight = if weight > 0.0 { weight } else { 0.0 };
            *pair = [weight * pair[0], weight * pair[1]];
        });
    }
}
