//! Chooses a point on the path by cross-validation, with an intercept and row weights.
//!
//! One path is followed without each fold and one with all rows, side by side down a grid of
//! penalties. Gram matrices add over rows, so each fold's share of a column is computed once and
//! serves every path. A sparse design takes coordinate descent instead, and needs no such columns.

use std::collections::HashMap;

use super::dense_ridge::best_dense_ridge;
use super::descent::Descent;
use super::folds::{Fold, FoldModels, Linear, Moments, Sums, weighted_sum};
use super::homotopy::Homotopy;
use crate::kernels::double::add_scaled;
use crate::{Control, Progress, Result};

/// The grid is the first penalty times 10^(-i/10), for i up to this.
const GRID_POINTS: usize = 60;
/// The search ends after this many grid points in a row without a lower held-out error.
const PATIENCE: usize = 5;
/// The size of the Gram cache, in values. It keeps a column for the paths that have yet to use it.
const CACHED_VALUES: usize = 16 << 20;

/// The path on the centred rows of all folds, or of all but one.
struct FoldPath<'a> {
    moments: Moments,
    solver: Solver<'a>,
}

enum Solver<'a> {
    Dense(Homotopy),
    Sparse(Descent<'a>),
}

impl<'a> FoldPath<'a> {
    fn new(
        folds: &'a [Fold],
        sums: &[Sums],
        without: Option<usize>,
        budget: usize,
    ) -> Result<Self> {
        let moments = Moments::new(sums, without);
        let Moments { variances, covariances, .. } = &moments;
        let solver = match Descent::new(folds, &moments, budget) {
            Some(descent) => Solver::Sparse(descent),
            None => {
                Solver::Dense(Homotopy::new(variances.clone(), covariances.clone(), false, budget)?)
            }
        };
        Ok(Self { moments, solver })
    }

    /// The penalty that it has reached, and whether it can go no further.
    fn position(&self) -> (f64, bool) {
        match &self.solver {
            Solver::Dense(path) => (path.penalty(), path.has_ended()),
            Solver::Sparse(path) => (path.penalty(), path.has_ended()),
        }
    }

    /// Follows the path down to `min_penalty`, or to its end, and returns the model there.
    fn advance_to(
        &mut self,
        min_penalty: f64,
        cache: &mut GramCache,
        control: &Control,
    ) -> Result<Linear> {
        let (moments, path) = match &mut self.solver {
            Solver::Dense(path) => (&self.moments, path),
            Solver::Sparse(path) => return path.advance_to(min_penalty, &self.moments, control),
        };
        let mut gram = |features: &[usize]| {
            cache.load(features, control)?;
            let centred = |&j: &usize| {
                let mut column = weighted_sum(&moments.fold_weights, cache.columns[&j].1.iter());
                add_scaled(&mut column, -moments.x_means[j], &moments.x_means);
                column
            };
            Ok(features.iter().map(centred).collect())
        };
        let mut has_next = !path.has_ended() && path.penalty() > min_penalty;
        while has_next {
            has_next = path.step(min_penalty, &mut gram, control)?;
        }
        Ok(moments.model(path.active().to_vec(), path.coefficients()))
    }
}

/// Cached Gram columns: for a feature, how many paths have requested it, and each fold's column.
struct GramCache<'a> {
    folds: &'a [Fold<'a>],
    columns: HashMap<usize, (usize, Vec<Vec<f64>>)>,
}

impl GramCache<'_> {
    fn load(&mut self, features: &[usize], control: &Control) -> Result<()> {
        let (folds, columns) = (self.folds, &mut self.columns);
        let width = folds[0].design.width();
        let fits = |count: usize| count.saturating_mul(folds.len() * width) <= CACHED_VALUES;
        if !fits(width) {
            columns.retain(|_, (requests, _)| *requests <= folds.len());
        }
        if !fits(columns.len()) {
            columns.clear();
        }
        // A batch reads all of X, however few columns it computes. So once a tenth of the columns
        // is cached, the full Gram matrix is computed.
        let mut new = Vec::from_iter(features.iter().copied().filter(|j| !columns.contains_key(j)));
        let whole = !new.is_empty() && fits(width) && 10 * columns.len() > width;
        if whole {
            columns.clear();
            new = (0..width).collect();
        }
        for Fold { design, .. } in folds.iter().filter(|_| !new.is_empty()) {
            let gram = if whole { design.whole_gram(control) } else { design.gram(&new, control) };
            for (&j, column) in new.iter().zip(gram?) {
                columns.entry(j).or_default().1.push(column);
            }
        }
        features.iter().for_each(|&j| columns.entry(j).or_default().0 += 1);
        Ok(())
    }
}

/// The grid point with the lowest held-out squared error: the features of the path on all rows, in
/// the order in which they entered, and the folds' models.
///
/// The grid ends where `budget` features are active. It takes two folds or more, none of them empty.
///
/// With `or_ridge`, the models are a ridge regression's if its error is lower. That is tried only if
/// the path has computed the whole Gram matrix, which it does once many features have entered.
pub(crate) fn best_point(
    folds: &[Fold],
    sums: &[Sums],
    (budget, or_ridge): (usize, bool),
    control: &Control,
) -> Result<(Vec<usize>, FoldModels)> {
    let mut full = FoldPath::new(folds, sums, None, budget)?;
    let mut fold_paths: Vec<FoldPath> = (0..folds.len())
        .map(|f| FoldPath::new(folds, sums, Some(f), budget))
        .collect::<Result<_>>()?;
    let mut cache = GramCache { folds, columns: HashMap::new() };
    let first = full.position().0;
    let (mut best, mut points_since_best) = (None::<(Vec<usize>, FoldModels)>, 0);
    for point in 1..=GRID_POINTS {
        let features = full
            .advance_to(first * 10f64.powf(-(point as f64) / 10.0), &mut cache, control)?
            .features;
        let models = fold_paths
            .iter_mut()
            .map(|fold_path| fold_path.advance_to(full.position().0, &mut cache, control));
        let fitted = FoldModels::new(models.collect::<Result<_>>()?, folds);
        control.report(Progress::new("feature", features.len(), budget))?;
        points_since_best += 1;
        if best.as_ref().is_none_or(|(_, best)| fitted.error < best.error) {
            (best, points_since_best) = (Some((features, fitted)), 0);
        }
        if points_since_best == PATIENCE || full.position().1 {
            break;
        }
    }
    let (features, mut models) = best.expect("the grid has a first point");
    drop((full, fold_paths));
    let column = |j| cache.columns.get(&j).filter(|_| or_ridge).map(|(_, parts)| &parts[..]);
    if let Some(columns) = (0..folds[0].design.width()).map(column).collect::<Option<Vec<_>>>() {
        let ridge = best_dense_ridge(folds, sums, &columns, control)?;
        models = if ridge.error < models.error { ridge } else { models };
    }
    Ok((features, models))
}
