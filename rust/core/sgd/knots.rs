//! Piecewise-linear encoding of numeric columns.
//!
//! A numeric field has one feature for each of a few *knots*. A value between two knots activates
//! both, with linear interpolation weights that sum to 1. So the score is continuous in the value
//! and independent of its scale. Beyond the outer knots it is constant.

use std::ops::RangeInclusive;

/// Chooses at most `max_knots` increasing knots from a sample. Frequent values become knots, and
/// the remaining knots are quantiles of the other values.
pub(super) fn choose(sample: &mut [f64], max_knots: usize) -> Vec<f64> {
    sample.sort_unstable_by(f64::total_cmp);
    let runs: Vec<(f64, usize)> =
        sample.chunk_by(|a, b| a == b).map(|run| (run[0], run.len())).collect();
    if runs.len() <= max_knots {
        return runs.iter().map(|run| run.0).collect();
    }
    // Cap each value's count at one quantile step, so that a spike takes only one knot.
    let mut step = sample.len() as f64 / (max_knots - 1) as f64;
    let mass = |count: usize, step: f64| (count as f64).min(step);
    for _ in 0..20 {
        step = runs.iter().map(|run| mass(run.1, step)).sum::<f64>() / (max_knots - 1) as f64;
    }
    let (mut knots, mut passed) = (vec![runs[0].0], mass(runs[0].1, step));
    for &(value, count) in &runs[1..runs.len() - 1] {
        let before = (passed / step + 1e-9).floor();
        passed += mass(count, step);
        if (passed / step + 1e-9).floor() > before && knots.len() < max_knots - 1 {
            knots.push(value);
        }
    }
    knots.push(runs[runs.len() - 1].0);
    knots
}

/// At most `max_knots` evenly spaced whole knots, which span `values`.
pub(super) fn spread(values: RangeInclusive<u32>, max_knots: usize) -> Vec<f64> {
    let (low, high) = values.into_inner();
    let steps = (high - low).min(max_knots as u32 - 1);
    (0..=steps).map(|step| f64::from(low + (high - low) * step / steps)).collect()
}

/// The index of the knot at or below `x`, and the interpolation weight of the next knot.
#[inline(always)]
pub(super) fn locate(knots: &[f64], x: f64) -> (usize, f32) {
    match knots.partition_point(|&knot| knot <= x) {
        0 => (0, 0.0),
        above if above == knots.len() => (above - 1, 0.0),
        above => {
            // Halve first: a difference of values near the float maximum would overflow.
            let (low, high) = (0.5 * knots[above - 1], 0.5 * knots[above]);
            let share = ((0.5 * x - low) / (high - low)) as f32;
            (above - 1, if share > 1e-6 { share } else { 0.0 })
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spike_leaves_the_knots_to_the_other_values() {
        let mut sample: Vec<f64> = (0..10_000).map(|i| f64::from(i - 9_000).max(0.0)).collect();
        let knots = choose(&mut sample, 12);
        assert!((11..=12).contains(&knots.len()) && knots.is_sorted_by(|a, b| a < b));
        assert_eq!((knots[0], knots[knots.len() - 1]), (0.0, 999.0));
    }

    #[test]
    fn values_are_shared_between_their_neighbours() {
        let knots = [-f64::MAX, f64::MAX];
        assert_eq!(locate(&knots, 0.0), (0, 0.5));
        let knots = [0.0, 1e-7, 1.0];
        let found = [-1.0, 0.0, 0.25e-7, 1e-7, 5.0].map(|x| locate(&knots, x));
        assert_eq!(found, [(0, 0.0), (0, 0.0), (0, 0.25), (1, 0.0), (2, 0.0)]);
    }
}
