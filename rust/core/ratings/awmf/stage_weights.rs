//! The weights of the stages, by EM on approximate leave-one-out predictions.
//!
//! A rating's leverage is the derivative of its prediction with respect to its own value: `H^l`
//! through the factors of stage `l`, and `h` through the biases. With `R^l` the interaction term of
//! stage `l`, the leverages give the leave-one-out residual `o`, stage prediction `L^l` and target
//! `T`, with no validation split:
//!
//! ```text
//! o   = (y - p - q - sum_l w_l R^l) / max(1 - h - sum_l H^l, 0.2)
//! L^l = R^l - H^l o               T = y - p - q + h o
//! ```

use std::ops::Range;

use super::side::Side;
use crate::linalg::{RowMatrix, dot, dot3};
use crate::ratings::triplets::{ITEMS, USERS};
use crate::{Control, Result, parallel};

const EM_STEPS: usize = 200;

/// A finished stage.
pub(super) struct FittedStage {
    /// Its columns in the factor matrices.
    pub(super) columns: Range<usize>,
    /// `H` for each rating, in CSR order by user.
    leverages: Vec<f32>,
}

impl FittedStage {
    /// `H = tau (b_j sum_f C_if V_jf^2 + a_i sum_f D_jf U_if^2)`, times the sample weight.
    pub(super) fn new(columns: Range<usize>, sides: &[Side<'_>; 2], precision: f32) -> Self {
        let [users, items] = sides;
        let mut leverages = vec![0.0; users.targets.len()];
        users.csr.update(&mut leverages, USERS, |leverage, index, i, j| {
            let ((u, c), (v, d)) = (users.posterior(i), items.posterior(j));
            let variance_terms =
                items.states[j].weight * dot3(c, v, v) + users.states[i].weight * dot3(d, u, u);
            *leverage = precision * users.csr.weight(index) * variance_terms;
        });
        Self { columns, leverages }
    }
}

/// The second moments of `(L^1, ..., L^k, T)` over the ratings.
pub(super) struct LeaveOneOutMoments {
    products: Vec<f64>,
    stage_count: usize,
}

impl LeaveOneOutMoments {
    pub(super) fn new(
        stages: &[FittedStage],
        weights: &[f64],
        matrices: &[RowMatrix; 2],
        sides: &[Side<'_>; 2],
        precision: f32,
        control: &Control<'_>,
    ) -> Result<Self> {
        let (csr, k) = (sides[USERS].csr, stages.len());
        let run = |(chunk, rows): (usize, &Range<usize>)| {
            csr.check_cancelled(chunk, control)?;
            let (mut products, mut x) = (vec![0.0; (k + 1) * (k + 1)], vec![0.0; k + 1]);
            csr.for_each(rows.clone(), |i, index| {
                let (j, sample_weight) = (csr.indices[index] as usize, csr.weight(index));
                let (user, item) = (sides[USERS].states[i], sides[ITEMS].states[j]);
                let (u, v) = (matrices[USERS].row(i), matrices[ITEMS].row(j));
                let h = f64::from(
                    precision
                        * sample_weight
                        * (item.weight * user.variance + user.weight * item.variance),
                );
                let target = f64::from(csr.values[index] - user.bias - item.bias);
                let (mut residual, mut one_minus_leverage) = (target, 1.0 - h);
                for ((stage, weight), x) in stages.iter().zip(weights).zip(&mut x) {
                    *x = f64::from(dot(&u[stage.columns.clone()], &v[stage.columns.clone()]));
                    residual -= weight * *x;
                    one_minus_leverage -= f64::from(stage.leverages[index]);
                }
                let loo_residual = residual / one_minus_leverage.max(0.2);
                for (stage, x) in stages.iter().zip(&mut x) {
                    *x -= f64::from(stage.leverages[index]) * loo_residual;
                }
                x[k] = target + h * loo_residual;
                for (sums, left) in products.chunks_exact_mut(k + 1).zip(&x) {
                    let left = f64::from(sample_weight) * left;
                    sums.iter_mut().zip(&x).for_each(|(sum, right)| *sum += left * right);
                }
            });
            Ok(products)
        };
        let parts: Vec<Vec<f64>> = parallel::try_map(csr.chunks.iter().enumerate(), run)?;
        let total = csr.total_weight();
        let mean = |cell: usize| parts.iter().map(|part| part[cell]).sum::<f64>() / total;
        Ok(Self { products: (0..(k + 1) * (k + 1)).map(mean).collect(), stage_count: k })
    }

    /// The mean of `x (T - sum_m w_m L^m)`, where `x` is `L^l`, or `T` for the last `l`.
    fn residual_moment(&self, l: usize, weights: &[f64]) -> f64 {
        let row = &self.products[l * (self.stage_count + 1)..][..=self.stage_count];
        row[self.stage_count] - row.iter().zip(weights).map(|(product, w)| product * w).sum::<f64>()
    }

    /// Runs EM on `weights`. `T` is modelled as a sum of latent normals of equal variance, with
    /// means `w_l L^l`. The E step shares the residual out equally, and the M step regresses each
    /// part on its `L^l`.
    pub(super) fn maximize(&self, weights: &mut Vec<f64>) {
        let k = self.stage_count;
        for _ in 0..EM_STEPS {
            let step = |l: usize| {
                self.residual_moment(l, weights) / (k as f64 * self.products[l * (k + 2)] + 1e-18)
            };
            *weights = (0..k).map(|l| (weights[l] + step(l)).clamp(0.0, 2.0)).collect();
        }
    }

    /// `mean (T - sum_l w_l L^l)^2`. It can compare ensembles, but underestimates the test error.
    pub(super) fn loss(&self, weights: &[f64]) -> f64 {
        let fitted: f64 =
            (0..self.stage_count).map(|l| weights[l] * self.residual_moment(l, weights)).sum();
        self.residual_moment(self.stage_count, weights) - fitted
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn em_reaches_the_least_squares_weights() {
        // T = 0.5 L1 + 1.5 L2 + noise of variance 0.1.
        let products = vec![1.0, 0.2, 0.8, 0.2, 2.0, 3.1, 0.8, 3.1, 5.15];
        let (moments, mut weights) =
            (LeaveOneOutMoments { products, stage_count: 2 }, vec![1.0, 1.0]);
        moments.maximize(&mut weights);
        assert!((weights[0] - 0.5).abs() < 1e-9 && (weights[1] - 1.5).abs() < 1e-9);
        assert!((moments.loss(&weights) - 0.1).abs() < 1e-9);
    }
}
