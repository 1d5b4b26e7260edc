//! The FM's AdaGrad step.
//!
//! Rows go in groups of [`GROUP_ROWS`]: all are scored, and then each updates its features in turn.
//!
//! A record has one AdaGrad sum for all its factors. It grows by `(g x)^2` times the row's mean of
//! `|q - v_i x_i|^2`, which the forward pass gives at no cost, in place of the feature's own.

use std::ops::Range;

use fearless_simd::{Simd, f32x4, f32x8, prelude::*};

use super::records::{FACTOR_SUM, Geometry, Lanes, WEIGHT, WEIGHT_SUM, prefetch_row, specialised};
use super::sums::{Entries, forward, value};
use crate::kernels::simd;
use crate::sgd::{GROUP_ROWS, Objective, Rows, approx_rsqrt, approx_rsqrts};

/// With several classes, a class whose gradient is smaller than this is not updated.
const NEGLIGIBLE: f32 = 1e-4;

/// The learning rates of the factors and of the linear weights, and the L2 penalty.
#[derive(Clone, Copy, Debug)]
pub(super) struct StepSettings {
    pub(super) factors: f32,
    pub(super) linear: f32,
    pub(super) l2: f32,
}

/// Buffers for training on a group of rows.
#[derive(Default)]
pub(crate) struct Workspace {
    scores: Vec<f32>,
    /// For each row, a record's `q` and then its mean square, in the layout of a feature.
    sums: Vec<Lanes>,
}

/// One thread's view of the parameters. `bias` holds each output's bias, then their AdaGrad sums.
pub(super) struct RowTrainer<'a> {
    pub(super) table: &'a mut [Lanes],
    pub(super) bias: &'a mut [f32],
    pub(super) shape: Geometry,
    pub(super) steps: StepSettings,
    pub(super) objective: Objective,
}

impl RowTrainer<'_> {
    /// Takes one step for each row of `range`, and returns the sum of their losses.
    pub(super) fn train(&mut self, rows: &Rows, range: Range<usize>, work: &mut Workspace) -> f64 {
        let shape = self.shape;
        work.scores.resize(GROUP_ROWS * shape.outputs, 0.0);
        work.sums.resize(GROUP_ROWS * shape.stride(), [0.0; 8]);
        specialised!(
            shape.vectors,
            rows,
            simd!(s => {
                let mut total = 0.0;
                for first in range.clone().step_by(GROUP_ROWS) {
                    let group = first..range.end.min(first + GROUP_ROWS);
                    // As constants, these sizes remove the loops over the records.
                    total += match shape.stride() == K + 1 {
                        true => self.step::<_, K, ONES>(s, (1, 1), rows, group, work),
                        false => self.step::<_, K, ONES>(s, (shape.outputs, shape.tiles), rows, group, work),
                    };
                }
                total
            })
        )
    }

    #[inline(always)]
    fn step<S: Simd, const K: usize, const ONES: bool>(
        &mut self,
        s: S,
        (outputs, tiles): (usize, usize),
        rows: &Rows,
        group: Range<usize>,
        work: &mut Workspace,
    ) -> f64 {
        let (stride, steps) = (outputs * tiles * (K + 1), self.steps);
        let (table, bias) = (&mut *self.table, &mut self.bias[..2 * outputs]);
        let (scores, all_sums) = (&mut work.scores[..group.len() * outputs], &mut work.sums[..]);
        for (at, row) in group.clone().enumerate() {
            let entries = rows.row(row);
            for output in 0..outputs {
                let mut score = bias[output];
                for offset in (output * tiles..(output + 1) * tiles).map(|record| record * (K + 1))
                {
                    let sums = forward::<S, K, ONES>(s, table, stride, offset, entries);
                    let kept = &mut all_sums[at * stride + offset..][..=K];
                    for (q, kept) in sums.q.iter().zip(&mut *kept) {
                        q.store_slice(kept);
                    }
                    kept[K][0] = sums.mean_square(s, entries.0.len());
                    score += sums.score(s);
                }
                scores[at * outputs + output] = score;
            }
        }
        let (targets, weights) = (&rows.targets[group.clone()], &rows.weights[group.clone()]);
        let loss = self.objective.gradients(scores, targets, weights);
        for (at, row) in group.enumerate() {
            prefetch_row::<K>(table, stride, rows, row + GROUP_ROWS);
            for output in 0..outputs {
                let gradient = scores[at * outputs + output];
                if outputs > 1 && gradient.abs() < NEGLIGIBLE {
                    continue;
                }
                bias[outputs + output] += gradient * gradient;
                bias[output] -= steps.linear * gradient * approx_rsqrt(bias[outputs + output]);
                for tile in 0..tiles {
                    // Only the first tile has a linear weight.
                    let linear = if tile == 0 { steps.linear } else { 0.0 };
                    let offset = (output * tiles + tile) * (K + 1);
                    let sums = &all_sums[at * stride + offset..][..=K];
                    let (records, steps) = (&mut table[offset..], StepSettings { linear, ..steps });
                    backward::<S, K, ONES>(
                        s,
                        records,
                        stride,
                        rows.row(row),
                        sums,
                        gradient,
                        steps,
                    );
                }
            }
        }
        loss
    }
}

/// A vector that is zero but in one lane.
#[inline(always)]
fn in_lane<S: Simd>(s: S, lane: usize, x: f32) -> f32x4<S> {
    f32x4::from_fn(s, |at| if at == lane { x } else { 0.0 })
}

/// One step on the first record of each feature of a row, from the `sums` of its forward pass.
#[inline(always)]
fn backward<S: Simd, const K: usize, const ONES: bool>(
    s: S,
    table: &mut [Lanes],
    stride: usize,
    (ids, values): Entries<'_>,
    sums: &[Lanes],
    gradient: f32,
    steps: StepSettings,
) {
    let mut pulls = [f32x8::splat(s, 0.0); K];
    for k in 0..K {
        pulls[k] = f32x8::from_slice(s, &sums[k]) * (-steps.factors * gradient);
    }
    // A step of the penalty alone would overshoot zero while a sum is below `(rate l2)^2`.
    let floor = |rate: f32| ((rate * steps.l2).powi(2) - 1.0).max(0.0);
    let growth = in_lane(s, WEIGHT_SUM, gradient * gradient + floor(steps.linear))
        + in_lane(s, FACTOR_SUM, gradient * gradient * sums[K][0] + floor(steps.factors));
    let (weight_pull, weight_shrink) = (
        in_lane(s, WEIGHT, -steps.linear * gradient),
        in_lane(s, WEIGHT, -steps.linear * steps.l2),
    );
    for (at, &id) in ids.iter().enumerate() {
        let (record, x) = (&mut table[id as usize * stride..][..=K], value::<ONES>(values, at));
        let (factors, tail) = record.split_at_mut(K);
        let (before, l2) = (f32x4::from_slice(s, &tail[0][..4]), steps.l2 * x.abs());
        let state = before + growth * (x * x);
        let rates = approx_rsqrts(state);
        let weight_step = before.mul_add(weight_shrink * x.abs(), weight_pull * x);
        weight_step.mul_add(rates[WEIGHT_SUM], state).store_slice(&mut tail[0][..4]);
        // The gradient is `g x (q - v x) + l2 |x| v`.
        let rate = f32x8::splat(s, rates[FACTOR_SUM]);
        let shrink = f32x8::splat(s, steps.factors * (gradient * x * x - l2));
        for k in 0..K {
            let v = f32x8::from_slice(s, &factors[k]);
            v.mul_add(shrink, pulls[k] * x).mul_add(rate, v).store_slice(&mut factors[k]);
        }
    }
}
