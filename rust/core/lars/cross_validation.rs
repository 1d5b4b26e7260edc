//! Chooses a point on the path by cross-validation, with an intercept and row weights.
//!
//! One path is followed without each fold and one with all rows, side by side down a grid of
//! penalties. Gram matrices add over rows, so each fold's share of a column is computed once and
//! serves every path.

use std::collections::HashMap;

use super::folds::{Fold, FoldModels, Linear, Moments, Sums, mix};
use super::homotopy::Homotopy;
use crate::kernels::double::add_scaled;
use crate::{Control, Progress, Result};

/// The grid is the first penalty times 10^(-i/10), for i up to this.
const GRID: usize = 60;
/// Grid points in a row that may fail to lower the held-out error before the search ends.
const PATIENCE: usize = 5;
/// Values of Gram columns that are kept for the paths that have yet to ask for them.
const CACHED_VALUES: usize = 16 << 20;

/// The path of the centred rows of some folds.
struct Walk {
    moments: Moments,
    path: Homotopy,
}

impl Walk {
    fn new(sums: &[Sums], without: Option<usize>, budget: usize) -> Result<Self> {
        let moments = Moments::new(sums, without);
        let path =
            Homotopy::new(moments.variances.clone(), moments.covariances.clone(), false, budget)?;
        Ok(Self { moments, path })
    }

    /// Goes down to the penalty `floor`, or as far as the path goes.
    fn descend(&mut self, floor: f64, cache: &mut Cache, control: &Control) -> Result<Linear> {
        let Self { moments, path } = self;
        let mut gram = |features: &[usize]| {
            cache.load(features, control)?;
            let centred = |&j: &usize| {
                let mut column = mix(&moments.shares, cache.columns[&j].1.iter());
                add_scaled(&mut column, -moments.x_means[j], &moments.x_means);
                column
            };
            Ok(features.iter().map(centred).collect())
        };
        let mut goes_on = !path.has_ended() && path.penalty() > floor;
        while goes_on {
            goes_on = path.step(floor, &mut gram, control)?;
        }
        Ok(moments.model(path.active().to_vec(), path.coefficients()))
    }
}

/// For a feature, how many paths have asked for it, and each fold's Gram column.
struct Cache<'a> {
    folds: &'a [Fold<'a>],
    columns: HashMap<usize, (usize, Vec<Vec<f64>>)>,
}

impl Cache<'_> {
    fn load(&mut self, features: &[usize], control: &Control) -> Result<()> {
        let (folds, columns) = (self.folds, &mut self.columns);
        let width = folds[0].design.width();
        let fits = |count: usize| count.saturating_mul(folds.len() * width) <= CACHED_VALUES;
        if !fits(width) {
            columns.retain(|_, (asked, _)| *asked <= folds.len());
        }
        if !fits(columns.len()) {
            columns.clear();
        }
        // However few columns it makes, a batch reads every cell. So once the paths have come far,
        // the whole matrix is made.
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
pub(crate) fn best_point(
    folds: &[Fold],
    sums: &[Sums],
    budget: usize,
    control: &Control,
) -> Result<(Vec<usize>, FoldModels)> {
    let mut all = Walk::new(sums, None, budget)?;
    let mut walks: Vec<Walk> =
        (0..folds.len()).map(|f| Walk::new(sums, Some(f), budget)).collect::<Result<_>>()?;
    let mut cache = Cache { folds, columns: HashMap::new() };
    let first = all.path.penalty();
    let (mut best, mut failures) = (None::<(Vec<usize>, FoldModels)>, 0);
    for point in 1..=GRID {
        let features =
            all.descend(first * 10f64.powf(-(point as f64) / 10.0), &mut cache, control)?.features;
        let models =
            walks.iter_mut().map(|walk| walk.descend(all.path.penalty(), &mut cache, control));
        let fitted = FoldModels::new(models.collect::<Result<_>>()?, folds);
        control.report(Progress::new("feature", features.len(), budget))?;
        failures += 1;
        if best.as_ref().is_none_or(|(_, best)| fitted.error < best.error) {
            (best, failures) = (Some((features, fitted)), 0);
        }
        if failures == PATIENCE || all.path.has_ended() {
            break;
        }
    }
    Ok(best.expect("the grid has a first point"))
}
