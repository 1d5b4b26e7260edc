//! Ridge regression by conjugate gradients, with its penalty chosen by cross-validation.
//!
//! With thousands of weakly informative features, such as words, it predicts better than any sparse
//! point of a path. Each feature is scaled to a variance in proportion to its correlation with the
//! targets, and all of them to a total variance of one, so the same penalties suit any input.

use super::folds::{Fold, FoldModels, Linear, Moments, Sums};
use crate::kernels::double::add_scaled;
use crate::{Control, Result, parallel};

/// The penalties, tried in this order until the held-out error rises. Each is divided by the number
/// of training rows.
const PENALTIES: [f64; 6] = [27.0, 9.0, 3.0, 1.0, 0.3, 0.1];
/// Conjugate gradients stops when the residual's norm is this share of the right side's, or after
/// `MAX_ITERATIONS`.
const TOLERANCE: f64 = 3e-3;
const MAX_ITERATIONS: usize = 50;

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

struct Ridge<'a> {
    folds: &'a [Fold<'a>],
    moments: Moments,
    features: Vec<usize>,
    scales: Vec<f64>,
    /// For each target, the coefficients of the scaled features, which warm-start the next solve.
    solutions: Vec<Vec<f64>>,
}

impl<'a> Ridge<'a> {
    fn new(folds: &'a [Fold<'a>], moments: Moments) -> Self {
        let features: Vec<usize> = (0..moments.variances.len()).collect();
        let correlation = |&j: &usize| match moments.variances[j] {
            0.0 => 0.0,
            variance => {
                (moments.covariances.iter().map(|c| c[j] * c[j]).sum::<f64>() / variance).sqrt()
            }
        };
        let correlations: Vec<f64> = features.iter().map(correlation).collect();
        let total: f64 = correlations.iter().sum();
        let scale = |(&r, variance): (&f64, &f64)| {
            if r > 0.0 { (r / total / variance).sqrt() } else { 0.0 }
        };
        let scales = correlations.iter().zip(&moments.variances).map(scale).collect();
        let solutions = vec![vec![0.0; features.len()]; moments.covariances.len()];
        Self { folds, moments, features, scales, solutions }
    }

    fn scaled(&self, values: &[f64]) -> Vec<f64> {
        values.iter().zip(&self.scales).map(|(value, scale)| value * scale).collect()
    }

    /// (G + penalty I) v, for the covariance G of the scaled features.
    fn apply(&self, v: &[f64], penalty: f64, control: &Control) -> Result<Vec<f64>> {
        let (b, means) = ([self.scaled(v)], &self.moments.x_means);
        let mut product = vec![0.0; v.len()];
        add_scaled(&mut product, -dot(means, &b[0]), means);
        for (fold, &weight) in
            self.folds.iter().zip(&self.moments.fold_weights).filter(|(_, s)| **s > 0.0)
        {
            let fitted = fold.design.combine(&self.features, &b);
            add_scaled(&mut product, weight, &fold.design.correlate(&fitted, control)?[0]);
        }
        product = self.scaled(&product);
        add_scaled(&mut product, penalty, v);
        Ok(product)
    }

    fn solve(&self, target: usize, penalty: f64, control: &Control) -> Result<Vec<f64>> {
        let mut solution = self.solutions[target].clone();
        let mut residual = self.scaled(&self.moments.covariances[target]);
        let threshold = TOLERANCE * TOLERANCE * dot(&residual, &residual);
        add_scaled(&mut residual, -1.0, &self.apply(&solution, penalty, control)?);
        let (mut direction, mut square) = (residual.clone(), dot(&residual, &residual));
        for _ in 0..MAX_ITERATIONS {
            if square <= threshold {
                break;
            }
            let product_with_direction = self.apply(&direction, penalty, control)?;
            let step = square / dot(&direction, &product_with_direction);
            add_scaled(&mut solution, step, &direction);
            add_scaled(&mut residual, -step, &product_with_direction);
            let before = std::mem::replace(&mut square, dot(&residual, &residual));
            direction.iter_mut().zip(&residual).for_each(|(d, r)| *d = r + square / before * *d);
        }
        Ok(solution)
    }

    fn fit(&mut self, penalty: f64, control: &Control) -> Result<Linear> {
        self.solutions =
            parallel::try_map(0..self.solutions.len(), |t| self.solve(t, penalty, control))?;
        let coefficients = self.solutions.iter().map(|solution| self.scaled(solution)).collect();
        Ok(self.moments.model(self.features.clone(), coefficients))
    }
}

/// The folds' ridge models at the penalty with the lowest held-out error.
pub(crate) fn best_ridge(folds: &[Fold], sums: &[Sums], control: &Control) -> Result<FoldModels> {
    let rows: usize = folds[1..].iter().map(|fold| fold.roots.len()).sum();
    let mut ridges: Vec<Ridge> =
        (0..folds.len()).map(|f| Ridge::new(folds, Moments::new(sums, Some(f)))).collect();
    FoldModels::first_minimum(&PENALTIES, folds, &mut |penalty| {
        parallel::try_map(&mut ridges, |ridge| ridge.fit(penalty / rows as f64, control))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lars::SparseDesign;
    use crate::random::{normal, stream};

    #[test]
    fn the_gradient_of_the_penalised_loss_vanishes() {
        let mut rng = stream(0, 0, 0);
        let x: Vec<[f64; 5]> =
            (0..60).map(|_| [0; 5].map(|_| 1.0 + f64::from(normal(&mut rng)))).collect();
        let y = |row: &[f64; 5]| 2.0 * row[0] - row[1] * row[2];
        let fold = |rows: &[[f64; 5]]| Fold {
            design: Box::new(SparseDesign::from_rows(rows.iter().map(|row| (0..).zip(*row)), 5)),
            roots: vec![1.0; rows.len()],
            targets: vec![rows.iter().map(y).collect()],
        };
        let (folds, control): (Vec<Fold>, _) =
            (x.chunks(20).map(fold).collect(), Control::default());
        let sums: Vec<Sums> = folds.iter().map(|fold| Sums::of(fold, &control).unwrap()).collect();
        let mut ridge = Ridge::new(&folds, Moments::new(&sums, Some(2)));
        let Linear { coefficients, intercepts, .. } = ridge.fit(0.1, &control).unwrap();
        let error = |row: &[f64; 5]| y(row) - intercepts[0] - dot(row, &coefficients[0]);
        assert!(x[..40].iter().map(error).sum::<f64>().abs() < 1e-9);
        for j in 0..5 {
            let gradient = x[..40].iter().map(|row| row[j] * error(row)).sum::<f64>() / 40.0;
            assert!((gradient * ridge.scales[j] - 0.1 * ridge.solutions[0][j]).abs() < 5e-3);
        }
    }
}
