//! Chooses the pairs of columns whose joint statistics say more than their own.
//!
//! A quick boosted model is fitted without pairs, and the single columns' out-of-fold means are
//! regressed out of its residuals. A pair is scored by the t statistic of the correlation between
//! what remains and its out-of-fold mean in the pair.
//!
//! A number whose exact values explain the residuals, as a code's do, is paired with itself.

use super::keys::Keys;
use super::response::Response;
use super::table::Means;
use crate::boost::engine::CodeMatrix;
use crate::{Control, Result, parallel};

/// The columns that predict best alone are paired.
const MAX_CANDIDATES: usize = 12;
const MAX_PAIRS: usize = 32;
/// The most distinct values of a number in a pair.
const MAX_PAIRED_NUMBERS: usize = 32;
/// The t statistic that a mean needs where trees could do without it.
const MIN_T: f64 = 4.0;
/// Pairs are scored on at most about this many rows, and this many targets.
const MAX_ROWS: usize = 50_000;
const MAX_TARGETS: usize = 3;

fn dot(a: &[f32], b: &[f32]) -> f64 {
    a.iter().zip(b).map(|(&a, &b)| f64::from(a * b)).sum()
}

/// The t statistic of the slope of `y` on `x`, with errors that may differ from row to row.
fn t_statistic(x: &[f32], y: &[f32]) -> f64 {
    let squares: f64 = x.iter().zip(y).map(|(&x, &y)| f64::from(x * y).powi(2)).sum();
    dot(x, y) / squares.sqrt().max(1e-12)
}

/// The t statistic that a pair needs. Trees can form a pair of few keys by themselves, so it needs
/// most. They can't form one of two ids, whose count helps even where its mean doesn't.
fn min_t(columns: [&Keys; 2], pair: &Keys) -> f64 {
    match pair.keys.len() {
        _ if columns.iter().all(|keys| keys.is_id()) => f64::MIN,
        200.. => 3.0,
        _ => MIN_T,
    }
}

/// The indices of the `limit` highest scores above `floor`, highest first.
fn top(scores: &[f64], floor: f64, limit: usize) -> Vec<usize> {
    let mut order = Vec::from_iter((0..scores.len()).filter(|&at| scores[at] > floor));
    order.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
    order.truncate(limit);
    order
}

/// Evenly spaced rows: their folds and weights, and their values of each target.
struct Sample {
    step: usize,
    folds: Vec<u8>,
    weights: Vec<f64>,
    targets: Vec<Vec<f32>>,
}

impl Sample {
    /// Each row's out-of-fold mean of `values`. `keys` must be those of the sampled rows.
    fn means(&self, keys: &Keys, values: &[f32]) -> Vec<f32> {
        let row = |at: usize| (self.folds[at], self.weights[at], values[at].into());
        let means = Means::new(keys, values.len(), row);
        self.folds
            .iter()
            .enumerate()
            .map(|(at, &fold)| means.without(keys.ids.get(at), fold))
            .collect()
    }

    /// The t statistics of all targets, combined into one.
    fn score(&self, keys: &Keys) -> f64 {
        let each = self.targets.iter().map(|y| t_statistic(&self.means(keys, y), y));
        each.sum::<f64>() / (self.targets.len() as f64).sqrt()
    }

    /// Replaces each target by its residual from a least-squares fit on these columns' means.
    fn regress_out(&mut self, singles: &[&Keys]) {
        for target in 0..self.targets.len() {
            let means =
                Vec::from_iter(singles.iter().map(|keys| self.means(keys, &self.targets[target])));
            let residuals = &mut self.targets[target];
            for x in means.iter().cycle().take(4 * means.len()) {
                let slope = (dot(x, residuals) / dot(x, x).max(1e-12)) as f32;
                residuals.iter_mut().zip(x).for_each(|(residual, x)| *residual -= slope * x);
            }
        }
    }
}

/// `matrix` has the features of the single columns.
pub(super) fn choose(
    singles: &[&Keys],
    matrix: &CodeMatrix,
    response: &Response<'_>,
    folds: &[u8],
    control: &Control<'_>,
) -> Result<Vec<Keys>> {
    let (rows, step) = (folds.len(), folds.len().div_ceil(MAX_ROWS));
    let sampled = || (0..rows).step_by(step);
    let values = |target| sampled().map(|row| response.value(target, row) as f32).collect();
    let mut sample = Sample {
        step,
        folds: sampled().map(|row| folds[row]).collect(),
        weights: sampled().map(|row| response.weight(row)).collect(),
        targets: (0..response.len().min(MAX_TARGETS)).map(values).collect(),
    };
    // A column paired with itself has its own keys, for the sampled rows.
    let alone = parallel::map(singles, |keys| keys.paired(keys, rows, step));
    let scores_alone = |sample: &Sample, is_wanted: fn(&Keys) -> bool| {
        parallel::try_map(singles.iter().zip(&alone), |(single, keys)| {
            control.check().map(|()| if is_wanted(single) { sample.score(keys) } else { f64::MIN })
        })
    };
    let can_pair = |keys: &Keys| !keys.is_number() || keys.keys.len() <= MAX_PAIRED_NUMBERS;
    let best = top(&scores_alone(&sample, can_pair)?, f64::MIN, MAX_CANDIDATES);
    let residuals = response.residuals(sample.targets.len(), matrix, control)?;
    sample.targets = residuals.iter().map(|all| sampled().map(|row| all[row]).collect()).collect();
    let numbers = top(&scores_alone(&sample, Keys::is_number)?, MIN_T, MAX_CANDIDATES);
    sample.regress_out(&Vec::from_iter(best.iter().map(|&at| &alone[at])));

    let mut pairs = Vec::new();
    for (rank, &first) in best.iter().enumerate() {
        pairs.extend(best[rank + 1..].iter().map(|&second| (singles[first], singles[second])));
    }
    let scores = parallel::try_map(&pairs, |&(first, second)| {
        let pair = first.paired(second, rows, sample.step);
        // A pair with no more keys than one of its columns is that column.
        let is_new = step > 1 || pair.keys.len() > first.keys.len().max(second.keys.len());
        let floor = min_t([first, second], &pair);
        control.check()?;
        Ok(Some(sample.score(&pair)).filter(|&t| is_new && t > floor).unwrap_or(f64::MIN))
    })?;
    let chosen = top(&scores, f64::MIN, MAX_PAIRS / response.len().div_ceil(3));
    let numbers = numbers.into_iter().map(|at| (singles[at], singles[at]));
    let chosen = numbers.chain(chosen.into_iter().map(|at| pairs[at]));
    Ok(parallel::map(chosen, |(first, second)| first.paired(second, rows, 1)))
}
