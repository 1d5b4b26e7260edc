//! The lasso path of a sparse design, by coordinate descent (Friedman, Hastie and Tibshirani, 2010).
//!
//! Least-angle regression keeps a dense column for each active feature, so its time grows with the
//! square of their number, however sparse the design. A pass of coordinate descent reads only the
//! non-zeros. With several targets it is the group lasso: a feature enters for all of them at once.
//!
//! ```text
//! z = variance_j b_j + cov(x_j, y - Xb)        b_j = z max(1 - penalty / |z|, 0) / variance_j
//! ```

use super::folds::{Fold, Linear, Moments};
use super::sparse::Compressed;
use crate::{Control, Result};

/// A pass has converged if no feature's covariance with the fit moved by this share of the penalty.
const TOLERANCE: f64 = 0.02;
/// The most passes at one penalty. The next one goes on from there.
const MAX_PASSES: usize = 50;

/// One of the folds that the path is fitted on.
struct Part<'a> {
    columns: &'a Compressed,
    /// One over the total weight.
    share: f64,
    /// `y - Xb` with no intercept, target after target.
    residuals: Vec<Vec<f64>>,
}

pub(super) struct Descent<'a> {
    parts: Vec<Part<'a>>,
    /// For each target: the mean residual, and the coefficient of every feature.
    mean_residuals: Vec<f64>,
    coefficients: Vec<Vec<f64>>,
    /// The features with a coefficient, in the order in which they entered.
    active: Vec<usize>,
    penalty: f64,
    max_active: usize,
}

impl<'a> Descent<'a> {
    /// Starts at zero, on the folds that `moments` include. `None` unless they are sparse.
    pub(super) fn new(folds: &'a [Fold<'_>], moments: &Moments, max_active: usize) -> Option<Self> {
        let included = folds.iter().zip(&moments.fold_weights).filter(|(_, share)| **share > 0.0);
        let part = |(fold, &share): (&'a Fold<'_>, &f64)| {
            Some(Part {
                columns: fold.design.sparse_columns()?,
                share,
                residuals: fold.targets.clone(),
            })
        };
        let norm = |j: usize| moments.covariances.iter().fold(0.0, |norm: f64, c| norm.hypot(c[j]));
        let width = moments.variances.len();
        Some(Self {
            parts: included.map(part).collect::<Option<_>>()?,
            mean_residuals: moments.y_means.clone(),
            coefficients: vec![vec![0.0; width]; moments.y_means.len()],
            active: Vec::new(),
            penalty: (0..width)
                .filter(|&j| moments.variances[j] > 0.0)
                .map(norm)
                .fold(0.0, f64::max),
            max_active,
        })
    }

    pub(super) fn penalty(&self) -> f64 {
        self.penalty
    }

    /// Whether the penalty is zero, or the active set is full.
    pub(super) fn has_ended(&self) -> bool {
        self.penalty == 0.0 || self.active.len() >= self.max_active
    }

    /// Solves for a lower penalty, and returns the model there.
    pub(super) fn advance_to(
        &mut self,
        penalty: f64,
        moments: &Moments,
        control: &Control,
    ) -> Result<Linear> {
        if !self.has_ended() && penalty < self.penalty {
            self.penalty = penalty;
            self.solve(moments, control)?;
        }
        let of_active = |all: &Vec<f64>| self.active.iter().map(|&j| all[j]).collect();
        Ok(moments.model(self.active.clone(), self.coefficients.iter().map(of_active).collect()))
    }

    /// Passes over the active features until they converge, and then lets others enter, the most
    /// correlated first, until none would.
    fn solve(&mut self, moments: &Moments, control: &Control) -> Result<()> {
        let (mut z, mut passes) = (vec![0.0; self.coefficients.len()], 0);
        while passes < MAX_PASSES {
            control.check()?;
            let mut moved = 0f64;
            for at in 0..self.active.len() {
                moved = moved.max(self.update(self.active[at], moments, &mut z));
            }
            passes += 1;
            if moved > TOLERANCE * self.penalty && passes + 2 < MAX_PASSES {
                continue;
            }
            let is_zero = |j: usize| self.coefficients.iter().all(|all| all[j] == 0.0);
            self.active.retain(|&j| !is_zero(j));
            let inactive =
                (0..moments.variances.len()).filter(|&j| moments.variances[j] > 0.0 && is_zero(j));
            let norms = inactive.map(|j| (j, self.correlate(j, moments, &mut z)));
            let mut entering = Vec::from_iter(norms.filter(|&(_, norm)| norm > self.penalty));
            crate::sort::sort_descending(&mut entering, |&(_, norm)| norm);
            let mut moved = 0f64;
            for (feature, _) in entering {
                if self.active.len() < self.max_active {
                    let change = self.update(feature, moments, &mut z);
                    self.active.extend((change > 0.0).then_some(feature));
                    moved = moved.max(change);
                }
            }
            if moved <= TOLERANCE * self.penalty {
                break;
            }
        }
        Ok(())
    }

    /// Sets `z` for a feature, and returns its norm.
    fn correlate(&self, feature: usize, moments: &Moments, z: &mut [f64]) -> f64 {
        for (target, z) in z.iter_mut().enumerate() {
            let product = |part: &Part| {
                let terms =
                    part.columns.get(feature).map(|(row, x)| x * part.residuals[target][row]);
                part.share * terms.sum::<f64>()
            };
            *z = self.parts.iter().map(product).sum::<f64>()
                - moments.x_means[feature] * self.mean_residuals[target]
                + moments.variances[feature] * self.coefficients[target][feature];
        }
        z.iter().map(|z| z * z).sum::<f64>().sqrt()
    }

    /// Minimises over one feature, and returns how far its covariance with the fit has moved.
    fn update(&mut self, feature: usize, moments: &Moments, z: &mut [f64]) -> f64 {
        let (norm, variance) = (self.correlate(feature, moments, z), moments.variances[feature]);
        let kept = if norm > self.penalty { (1.0 - self.penalty / norm) / variance } else { 0.0 };
        let mut moved = 0f64;
        for (target, z) in z.iter().enumerate() {
            let change =
                kept * z - std::mem::replace(&mut self.coefficients[target][feature], kept * z);
            for Part { columns, residuals, .. } in self.parts.iter_mut().filter(|_| change != 0.0) {
                let residuals = &mut residuals[target];
                columns.get(feature).for_each(|(row, x)| residuals[row] -= change * x);
            }
            self.mean_residuals[target] -= change * moments.x_means[feature];
            moved = moved.max(variance * change.abs());
        }
        moved
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lars::{SparseDesign, Sums};
    use crate::random::keyed;

    #[test]
    fn a_solution_meets_the_conditions_of_the_lasso() {
        let (rows, width, control) = (300, 40, Control::default());
        let x = |i: usize, j: usize| f64::from(keyed(i as u64, j as u64).is_multiple_of(7));
        let y =
            |i: usize| 3.0 + 2.0 * x(i, 5) - x(i, 9) + (keyed(99, i as u64) % 100) as f64 / 100.0;
        let entries = |i| (0..width).filter(move |&j| x(i, j) > 0.0).map(|j| (j as u32, 1.0));
        let design = Box::new(SparseDesign::from_rows((0..rows).map(entries), width));
        let folds =
            [Fold { design, roots: vec![1.0; rows], targets: vec![(0..rows).map(y).collect()] }];
        let moments = Moments::new(&[Sums::of(&folds[0], &control).unwrap()], None);
        let mut path = Descent::new(&folds, &moments, width).unwrap();
        let penalty = path.penalty() / 50.0;
        let Linear { features, coefficients, intercepts } =
            path.advance_to(penalty, &moments, &control).unwrap();
        assert_eq!(features[..2], [5, 9]);
        let fitted =
            |i| features.iter().zip(&coefficients[0]).map(|(&j, b)| b * x(i, j)).sum::<f64>();
        for j in 0..width {
            let products = (0..rows).map(|i| x(i, j) * (y(i) - intercepts[0] - fitted(i)));
            let ratio = (products.sum::<f64>() / rows as f64 / penalty).abs();
            assert!(ratio < 1.05 && (ratio > 0.95 || !features.contains(&j)), "{j}: {ratio}");
        }
    }
}
