//! The members' weights, fitted to their held-out predictions.
//!
//! The blend's raw scores are `constant + sum_m w_m (raw_m - constant)`, with `w >= 0`. The weights
//! need not add up to one, so they also calibrate. They minimise the negative log likelihood plus
//! `PRIOR_STRENGTH / 2 |w - prior|^2`, where the prior shares one among the members by their losses.
//! On a few hundred rows it keeps the weights from following noise.

use super::link::{raw_of_weights, raw_width};
use crate::linalg::{add_outer, softmax};
use crate::{Dataset, Result};

const PRIOR_STRENGTH: f64 = 40.0;
/// A member's prior weight falls by the factor e for each 1/20 by which its loss exceeds the best.
const PRIOR_SHARPNESS: f64 = 20.0;
const NEWTON_STEPS: usize = 10;
/// The most sweeps of coordinate descent in a Newton step. The members are nearly collinear.
const SWEEPS: usize = 20_000;

/// The held-out rows, fold after fold. A member's *deviations* on them are its raw scores less the
/// constant's, in units of the target's standard deviation.
pub(super) struct HeldOutRows {
    classifies: bool,
    /// The raw scores of the best constant.
    pub(super) constant: Vec<f64>,
    scale: f64,
    /// Each row's class or standardised value, and its weight. Their mean weight is one.
    rows: Vec<(f64, f64)>,
}

/// The negative log likelihood at some weights, with its gradient and its Hessian.
struct Expansion {
    value: f64,
    gradient: Vec<f64>,
    hessian: Vec<f64>,
}

impl HeldOutRows {
    /// The rows of `folds`. Those after the dataset's own are its validation rows.
    pub(super) fn new(data: &Dataset<'_>, folds: &[Vec<u32>]) -> Result<Self> {
        let (encoder, totals) = (data.encoder(), data.totals());
        let classifies = encoder.classes().is_some();
        let (constant, scale) = match classifies {
            true => (raw_of_weights(encoder, &totals.classes), 1.0),
            false => (
                vec![totals.mean],
                Some(totals.deviation()).filter(|d| d.is_normal()).unwrap_or(1.0),
            ),
        };
        debug_assert_eq!(constant.len(), raw_width(encoder));
        let (source, first) = data.validation().map_or((data, 0), |given| (given, data.rows()));
        let (targets, weights) = source.targets()?;
        let of_row = |&row: &u32| {
            let (y, row) = (targets[row as usize - first], row as usize - first);
            let y = if classifies { y } else { ((y - constant[0]) / scale).clamp(-1e15, 1e15) };
            (y, weights.as_ref().map_or(1.0, |weights| weights[row].into()))
        };
        let mut rows = Vec::from_iter(folds.iter().flatten().map(of_row));
        let mean = rows.iter().map(|row| row.1).sum::<f64>() / rows.len() as f64;
        rows.iter_mut().for_each(|row| row.1 /= mean);
        Ok(Self { classifies, constant, scale, rows })
    }

    pub(super) fn deviations(&self, raw: &[f64]) -> Vec<f32> {
        let deviation =
            |(raw, constant): (&f64, &f64)| ((raw - constant) / self.scale).clamp(-1e15, 1e15);
        raw.iter().zip(self.constant.iter().cycle()).map(|pair| deviation(pair) as f32).collect()
    }

    /// The loss of a row whose deviations are in `scores`, which become its value or probabilities.
    fn row_loss(&self, y: f64, scores: &mut [f64]) -> f64 {
        if !self.classifies {
            return (scores[0] - y).powi(2);
        }
        scores.iter_mut().zip(&self.constant).for_each(|(score, constant)| *score += constant);
        if let [only] = scores {
            let margin = (2.0 * y - 1.0) * *only;
            *only = 1.0 / (1.0 + (-*only).exp());
            return (-margin.abs()).exp().ln_1p() + (-margin).max(0.0);
        }
        softmax(scores);
        -scores[y as usize].max(1e-300).ln()
    }

    /// The weighted loss of each of the first `rows` rows, under a blend of some members' deviations.
    pub(super) fn losses(&self, rows: usize, members: &[&[f32]], weights: &[f64]) -> Vec<f64> {
        let mut scores = vec![0.0; self.constant.len()];
        let loss = |(row, &(y, weight)): (usize, &(f64, f64))| {
            blend_row(members, weights, row, &mut scores);
            weight * self.row_loss(y, &mut scores)
        };
        self.rows[..rows].iter().enumerate().map(loss).collect()
    }

    /// The log loss or the RMSE of the rows that have these [`losses`](Self::losses).
    pub(super) fn metric(&self, losses: &[f64]) -> f64 {
        let total: f64 = self.rows[..losses.len()].iter().map(|row| row.1).sum();
        let mean = losses.iter().sum::<f64>() / total;
        if self.classifies { mean } else { self.scale * mean.sqrt() }
    }

    pub(super) fn metric_name(&self) -> &'static str {
        if self.classifies { "log_loss" } else { "rmse" }
    }

    /// `variance` is that of a regression's noise.
    fn expand(&self, rows: usize, members: &[&[f32]], weights: &[f64], variance: f64) -> Expansion {
        let (count, width) = (members.len(), self.constant.len());
        let mut found =
            Expansion { value: 0.0, gradient: vec![0.0; count], hessian: vec![0.0; count * count] };
        let (mut scores, mut own, mut means) =
            (vec![0.0; width], vec![0.0; count], vec![0.0; count]);
        for (row, &(y, weight)) in self.rows[..rows].iter().enumerate() {
            blend_row(members, weights, row, &mut scores);
            let weight = if self.classifies { weight } else { weight / variance };
            found.value +=
                weight * self.row_loss(y, &mut scores) * if self.classifies { 1.0 } else { 0.5 };
            means.fill(0.0);
            for (at, &p) in scores.iter().enumerate() {
                let error = p - if width > 1 { f64::from(y as usize == at) } else { y };
                for (index, member) in members.iter().enumerate() {
                    own[index] = member[row * width + at].into();
                    found.gradient[index] += weight * error * own[index];
                    means[index] += p * own[index];
                }
                add_outer(&mut found.hessian, &own, weight * if self.classifies { p } else { 1.0 });
            }
            if self.classifies {
                add_outer(&mut found.hessian, &means, -weight);
            }
        }
        found
    }

    /// The best weights of some members on the first `rows` rows, by Newton's method.
    pub(super) fn best_weights(&self, rows: usize, members: &[&[f32]]) -> Vec<f64> {
        let loss = |&member: &&[f32]| self.losses(rows, &[member], &[1.0]).iter().sum::<f64>();
        let mut prior = Vec::from_iter(members.iter().map(loss));
        let lowest = prior.iter().copied().fold(f64::MAX, f64::min).max(1e-12 * rows as f64);
        prior.iter_mut().for_each(|loss| *loss *= -PRIOR_SHARPNESS / lowest);
        softmax(&mut prior);

        let expand = |weights: &[f64]| {
            let mut found = self.expand(rows, members, weights, lowest / rows as f64);
            for (at, (weight, prior)) in weights.iter().zip(&prior).enumerate() {
                found.value += 0.5 * PRIOR_STRENGTH * (weight - prior).powi(2);
                found.gradient[at] += PRIOR_STRENGTH * (weight - prior);
                found.hessian[at * (members.len() + 1)] += PRIOR_STRENGTH;
            }
            found
        };
        let (mut weights, mut here, mut length) = (prior.clone(), expand(&prior), 1.0);
        for _ in 0..NEWTON_STEPS {
            let step = newton_step(&here, &weights);
            if step.iter().all(|change| change.abs() < 1e-4) {
                break;
            }
            let next =
                Vec::from_iter(weights.iter().zip(step).map(|(w, s)| (w + length * s).max(0.0)));
            match expand(&next) {
                there if there.value < here.value => (weights, here, length) = (next, there, 1.0),
                _ => length /= 4.0,
            }
        }
        weights
    }
}

fn blend_row(members: &[&[f32]], weights: &[f64], row: usize, out: &mut [f64]) {
    out.fill(0.0);
    for (member, weight) in members.iter().zip(weights) {
        let own = &member[row * out.len()..];
        out.iter_mut().zip(own).for_each(|(sum, &deviation)| *sum += weight * f64::from(deviation));
    }
}

/// The step that minimises the quadratic expansion, and takes no weight below zero.
fn newton_step(Expansion { gradient, hessian, .. }: &Expansion, weights: &[f64]) -> Vec<f64> {
    let mut step = vec![0.0; weights.len()];
    for _ in 0..SWEEPS {
        let mut largest = 0.0f64;
        for (at, row) in hessian.chunks(weights.len().max(1)).enumerate() {
            let slope = gradient[at] + row.iter().zip(&step).map(|(h, s)| h * s).sum::<f64>();
            let new = (step[at] - slope / row[at]).max(-weights[at]);
            (largest, step[at]) = (largest.max((new - step[at]).abs()), new);
        }
        if largest < 1e-9 {
            break;
        }
    }
    step
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::{normal, stream};

    /// Three members of random deviations, and targets that follow 0.7 of the first and 0.6 of the second.
    fn problem(classes: Option<usize>) -> (HeldOutRows, [Vec<f32>; 3]) {
        let (rows, width, mut rng) =
            (6000, classes.filter(|&c| c > 2).unwrap_or(1), stream(0, 0, 0));
        let members =
            [(); 3].map(|()| Vec::from_iter((0..rows * width).map(|_| 2.0 * normal(&mut rng))));
        let mut held_out = HeldOutRows {
            classifies: classes.is_some(),
            constant: vec![0.0; width],
            scale: 1.0,
            rows: vec![],
        };
        for row in 0..rows {
            let mut scores = vec![0.0; width];
            blend_row(&[&members[0], &members[1]], &[0.7, 0.6], row, &mut scores);
            held_out.row_loss(0.0, &mut scores);
            let mut draw: f64 = rand::RngExt::random(&mut rng);
            let mut is_passed = |p: &&f64| (draw -= **p, draw > 0.0).1;
            let y = match classes {
                None => scores[0] + f64::from(normal(&mut rng)),
                Some(2) => f64::from(!is_passed(&&scores[0])),
                _ => scores[..width - 1].iter().take_while(is_passed).count() as f64,
            };
            held_out.rows.push((y, 1.0));
        }
        (held_out, members)
    }

    #[test]
    fn the_weights_behind_the_targets_are_found() {
        for classes in [None, Some(2), Some(4)] {
            let (held_out, [a, b, c]) = problem(classes);
            let found = held_out.best_weights(6000, &[&a, &b, &c]);
            for (found, expected) in found.iter().zip([0.7, 0.6, 0.0]) {
                assert!((found - expected).abs() < 0.05 && *found >= 0.0, "{classes:?}: {found}");
            }
        }
    }

    #[test]
    fn the_derivatives_match_finite_differences() {
        for classes in [None, Some(2), Some(4)] {
            let (held_out, [a, b, _]) = problem(classes);
            let [low, here, high] =
                [0.4999, 0.5, 0.5001].map(|w| held_out.expand(200, &[&a, &b], &[w, 0.2], 2.0));
            assert!(((high.value - low.value) / 2e-4 - here.gradient[0]).abs() < 1e-3);
            assert!(((high.gradient[1] - low.gradient[1]) / 2e-4 - here.hessian[1]).abs() < 1e-3);
        }
    }
}
