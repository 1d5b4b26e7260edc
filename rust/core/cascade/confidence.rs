//! Confidence screening's threshold, and the calibration of probabilities.

use crate::parallel;
use crate::sort::sort_descending;

/// The most likely class and its probability. Ties go to the first.
pub(super) fn most_likely(vector: &[f32]) -> (usize, f32) {
    let keep =
        |best: (usize, f32), (class, &p): (usize, &f32)| if p > best.1 { (class, p) } else { best };
    vector.iter().enumerate().fold((0, f32::NEG_INFINITY), keep)
}

/// The confidence and correctness of a training row's held-out prediction.
#[derive(Clone, Copy)]
pub(super) struct HeldOutResult {
    pub(super) confidence: f32,
    pub(super) wrong: bool,
    pub(super) weight: f32,
}

pub(super) fn error_rate(results: &[HeldOutResult]) -> f64 {
    let weight = |result: &HeldOutResult| f64::from(result.weight);
    let wrong: f64 = results.iter().filter(|result| result.wrong).map(weight).sum();
    wrong / results.iter().map(weight).sum::<f64>()
}

/// The lowest confidence at or above which the error rate is below `allowed`, if there is one.
pub(super) fn threshold(mut results: Vec<HeldOutResult>, allowed: f64) -> Option<f32> {
    sort_descending(&mut results, |result| result.confidence.into());
    let (mut wrong, mut all, mut lowest) = (0.0, 0.0, None);
    for ties in results.chunk_by(|a, b| a.confidence == b.confidence) {
        for result in ties {
            all += f64::from(result.weight);
            wrong += f64::from(result.weight) * f64::from(result.wrong);
        }
        if wrong < allowed * all {
            lowest = Some(ties[0].confidence);
        }
    }
    lowest
}

/// The probability mass that is spread over the classes, so that none is zero.
const FLOOR: f32 = 0.001;

/// Writes (p + 0.001/C)^`power`, scaled to sum to one. The order of the classes is kept.
pub(super) fn calibrate(vector: &[f32], power: f64, out: &mut [f64]) {
    let floor = f64::from(FLOOR) / vector.len() as f64;
    let of_zero = floor.powf(power);
    for (out, &p) in out.iter_mut().zip(vector) {
        *out = if p > 0.0 { (f64::from(p) + floor).powf(power) } else { of_zero };
    }
    let sum: f64 = out.iter().sum();
    out.iter_mut().for_each(|q| *q /= sum);
}

/// The powers that [`best_power`] chooses from are 2^(k/4) for these k.
const QUARTER_EXPONENTS: std::ops::RangeInclusive<i32> = -4..=12;

/// The power for [`calibrate`] with the lowest weighted log loss on held-out `vectors`.
pub(super) fn best_power(vectors: &[f32], labels: &[u16], weights: &[f32]) -> f64 {
    search_power(vectors, labels, weights).0
}

/// The weighted log loss of held-out `vectors` at the best power.
pub(super) fn calibrated_loss(vectors: &[f32], labels: &[u16], weights: &[f32]) -> f64 {
    search_power(vectors, labels, weights).1
}

/// The best power of the grid, and the lowest loss of the parabola through it and its neighbours.
///
/// The loss is convex in the power, so a local search from 1 finds the minimum. Label smoothing of
/// half a row keeps a small sample without errors from driving the power to its maximum.
fn search_power(vectors: &[f32], labels: &[u16], weights: &[f32]) -> (f64, f64) {
    const CHUNK: usize = 1024;
    let classes = vectors.len() / labels.len();
    let smoothing = 0.5 / (labels.len() + 1) as f64;
    let power = |k: i32| 2f64.powf(f64::from(k) / 4.0);
    let loss = |k: i32| {
        let of_chunk = |(chunk, vectors): (usize, &[f32])| {
            let (mut q, mut sum) = (vec![0.0; classes], 0.0);
            for (row, vector) in (chunk * CHUNK..).zip(vectors.chunks_exact(classes)) {
                calibrate(vector, power(k), &mut q);
                let right = q[usize::from(labels[row])];
                let wrong = (1.0 - right).max(1e-15);
                sum -= f64::from(weights[row])
                    * ((1.0 - smoothing) * right.ln() + smoothing * wrong.ln());
            }
            sum
        };
        parallel::map(vectors.chunks(CHUNK * classes).enumerate(), of_chunk).iter().sum::<f64>()
    };
    let (mut best, mut losses) = (0, [-1, 0, 1].map(loss));
    let step = if losses[2] < losses[1] { 1 } else { -1 };
    if step < 0 {
        losses.reverse();
    }
    while losses[2] < losses[1] && QUARTER_EXPONENTS.contains(&(best + step)) {
        best += step;
        losses = [losses[1], losses[2], loss(best + step)];
    }
    let [before, lowest, after] = losses;
    let dip = (after - before).powi(2) / (8.0 * (before + after - 2.0 * lowest));
    (power(best), if after > lowest && before >= lowest { lowest - dip } else { lowest })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn results(rows: &[(f32, bool)]) -> Vec<HeldOutResult> {
        rows.iter()
            .map(|&(confidence, wrong)| HeldOutResult { confidence, wrong, weight: 1.0 })
            .collect()
    }

    #[test]
    fn the_threshold_takes_the_longest_run_and_never_splits_ties() {
        let rows =
            [(0.9, true), (1.0, false), (0.8, false), (0.7, false), (0.6, false), (0.6, true)];
        assert_eq!(threshold(results(&rows), 0.3), Some(0.7));
        assert_eq!(threshold(results(&rows), 0.1), Some(1.0));
        assert_eq!(threshold(results(&[(1.0, false), (1.0, true)]), 0.1), None);
    }

    #[test]
    fn calibration_finds_the_power_that_matches_the_hit_rate() {
        // Right nine times in ten at odds of three to one: the odds must be squared.
        let vectors = [0.75, 0.25].repeat(1000);
        let labels: Vec<u16> = (0..1000).map(|row| u16::from(row % 10 == 0)).collect();
        assert_eq!(best_power(&vectors, &labels, &[1.0; 1000]), 2.0);
    }
}
