//! Ridge regression on all the standardised features, solved exactly from the folds' Gram matrices.
//!
//! Where many correlated features each say a little, as after a window scan, it predicts better than
//! a path that may take only half of them. Such a system is too ill-conditioned for the conjugate
//! gradients of `ridge`.

use super::folds::{Fold, FoldModels, Moments, Sums, weighted_sum};
use crate::kernels::double::add_scaled;
use crate::linalg::Cholesky;
use crate::{Control, Result, parallel};

/// The penalties, tried in this order until the held-out error rises. Each is divided by the number
/// of training rows.
const PENALTIES: [f64; 5] = [1000.0, 200.0, 40.0, 8.0, 1.6];

/// The folds' models at the penalty with the lowest held-out error. `columns[j][f]` is column `j` of
/// the Gram matrix of fold `f`.
pub(super) fn best_dense_ridge(
    folds: &[Fold],
    sums: &[Sums],
    columns: &[&[Vec<f64>]],
    control: &Control,
) -> Result<FoldModels> {
    let (rows, width) =
        (folds[1..].iter().map(|fold| fold.roots.len()).sum::<usize>(), columns.len());
    let fit = |without: usize, penalty: f64| {
        let (moments, mut gram) =
            (Moments::new(sums, Some(without)), Vec::with_capacity(width * width));
        for (j, parts) in columns.iter().enumerate() {
            let mut column = weighted_sum(&moments.fold_weights, parts.iter());
            add_scaled(&mut column, -moments.x_means[j], &moments.x_means);
            // A constant feature gets a zero, and so no coefficient.
            column[j] = moments.variances[j] * (1.0 + penalty / rows as f64);
            gram.extend(column);
        }
        control.check()?;
        let (factor, mut coefficients) =
            (Cholesky::new(gram, width, 1e-12), moments.covariances.clone());
        coefficients.iter_mut().for_each(|right_side| factor.solve(right_side));
        Ok(moments.model((0..width).collect(), coefficients))
    };
    FoldModels::first_minimum(&PENALTIES, folds, &mut |penalty| {
        parallel::try_map(0..folds.len(), |without| fit(without, penalty))
    })
}
