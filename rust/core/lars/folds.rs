//! Cross-validation folds, and the centred moments of any union of them.
//!
//! Weighted sums add over rows, so each fold's are computed once and serve every union.

use super::design::Design;
use crate::kernels::double::add_scaled;
use crate::{Control, Result};

/// The rows of one fold. Each row of the design and of the targets is multiplied by its entry of
/// `roots`, the square root of its weight.
pub(crate) struct Fold<'a> {
    pub(crate) design: Box<dyn Design + 'a>,
    pub(crate) roots: Vec<f64>,
    pub(crate) targets: Vec<Vec<f64>>,
}

/// A linear model: `intercepts[t] + sum_k coefficients[t][k] * x[features[k]]` for target `t`.
#[derive(Clone, Debug)]
pub(crate) struct Linear {
    pub(crate) features: Vec<usize>,
    pub(crate) coefficients: Vec<Vec<f64>>,
    pub(crate) intercepts: Vec<f64>,
}

/// For each fold, a model that was fitted without it.
pub(crate) struct FoldModels {
    pub(crate) models: Vec<Linear>,
    /// For each fold and target, that model's predictions on the fold.
    pub(crate) held_out: Vec<Vec<Vec<f64>>>,
    /// Their weighted squared error.
    pub(crate) error: f64,
}

impl FoldModels {
    pub(super) fn new(models: Vec<Linear>, folds: &[Fold]) -> Self {
        let (mut held_out, mut error) = (Vec::new(), 0.0);
        for (model, fold) in models.iter().zip(folds) {
            let mut predictions = fold.design.combine(&model.features, &model.coefficients);
            for ((values, target), b) in
                predictions.iter_mut().zip(&fold.targets).zip(&model.intercepts)
            {
                for ((value, y), root) in values.iter_mut().zip(target).zip(&fold.roots) {
                    error += (*value + root * b - y).powi(2);
                    *value = *value / root + b;
                }
            }
            held_out.push(predictions);
        }
        Self { models, held_out, error }
    }

    /// The models that `fit` gives for the last of the `penalties` before the held-out error rises.
    pub(super) fn first_minimum(
        penalties: &[f64],
        folds: &[Fold],
        fit: &mut dyn FnMut(f64) -> Result<Vec<Linear>>,
    ) -> Result<Self> {
        let mut best = Self::new(fit(penalties[0])?, folds);
        for &penalty in &penalties[1..] {
            match Self::new(fit(penalty)?, folds) {
                fitted if fitted.error < best.error => best = fitted,
                _ => break,
            }
        }
        Ok(best)
    }
}

/// The sufficient statistics of a fold: weighted sums of 1, x, x^2, y and xy over its rows.
pub(crate) struct Sums {
    weight: f64,
    x: Vec<f64>,
    xx: Vec<f64>,
    y: Vec<f64>,
    xy: Vec<Vec<f64>>,
}

impl Sums {
    pub(crate) fn of(fold: &Fold, control: &Control) -> Result<Self> {
        let dot = |vector: &Vec<f64>| vector.iter().zip(&fold.roots).map(|(a, b)| a * b).sum();
        let mut vectors = fold.targets.clone();
        vectors.push(fold.roots.clone());
        let mut xy = fold.design.correlate(&vectors, control)?;
        Ok(Self {
            weight: dot(&fold.roots),
            x: xy.pop().expect("the roots were correlated"),
            xx: fold.design.squares(),
            y: fold.targets.iter().map(dot).collect(),
            xy,
        })
    }
}

/// `sum_f weights[f] * parts[f]`.
pub(super) fn weighted_sum<'a>(
    weights: &[f64],
    parts: impl Iterator<Item = &'a Vec<f64>>,
) -> Vec<f64> {
    let mut total = Vec::new();
    for (&weight, part) in weights.iter().zip(parts) {
        total.resize(part.len(), 0.0);
        add_scaled(&mut total, weight, part);
    }
    total
}

/// The weighted moments of all folds, or of all but one.
pub(super) struct Moments {
    /// The multiplier of each fold's sums: one over the total weight, or zero if it is left out.
    pub(super) fold_weights: Vec<f64>,
    pub(super) x_means: Vec<f64>,
    pub(super) y_means: Vec<f64>,
    /// Each feature's variance. It is zero for a feature that is constant up to rounding.
    pub(super) variances: Vec<f64>,
    /// The covariance of each target with each feature.
    pub(super) covariances: Vec<Vec<f64>>,
}

impl Moments {
    pub(super) fn new(sums: &[Sums], without: Option<usize>) -> Self {
        let included = |f: usize| f64::from(Some(f) != without);
        let weight: f64 = sums.iter().enumerate().map(|(f, sums)| included(f) * sums.weight).sum();
        let fold_weights: Vec<f64> = (0..sums.len()).map(|f| included(f) / weight).collect();
        let x_means = weighted_sum(&fold_weights, sums.iter().map(|sums| &sums.x));
        let y_means = weighted_sum(&fold_weights, sums.iter().map(|sums| &sums.y));
        let mut variances = weighted_sum(&fold_weights, sums.iter().map(|sums| &sums.xx));
        for (square, mean) in variances.iter_mut().zip(&x_means) {
            let centred = *square - mean * mean;
            *square = if centred > 1e-9 * *square { centred } else { 0.0 };
        }
        let covariance = |(t, &mean): (usize, &f64)| {
            let mut products = weighted_sum(&fold_weights, sums.iter().map(|sums| &sums.xy[t]));
            add_scaled(&mut products, -mean, &x_means);
            products
        };
        let covariances = y_means.iter().enumerate().map(covariance).collect();
        Self { fold_weights, x_means, y_means, variances, covariances }
    }

    /// The model with these coefficients, and the intercepts that make it pass through the means.
    pub(super) fn model(&self, features: Vec<usize>, coefficients: Vec<Vec<f64>>) -> Linear {
        let intercept = |(mean, coefficients): (&f64, &Vec<f64>)| {
            mean - features.iter().zip(coefficients).map(|(&j, b)| b * self.x_means[j]).sum::<f64>()
        };
        let intercepts = self.y_means.iter().zip(&coefficients).map(intercept).collect();
        Linear { features, coefficients, intercepts }
    }
}
