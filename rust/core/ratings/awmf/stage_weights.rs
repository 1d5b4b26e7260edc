//! The weights of the stages, by EM on approximate leave-one-out predictions.
//!
//! A rating's leverage is how far it pulls its own prediction: `H^l` through the factors of stage
//! `l`, and `h` through the biases. Taking that pull back out needs no validation split:
//!
//! ```text
//! o   = (y - p - q - sum_l w_l R^l) / max(1 - h - sum_l H^l, 0.2)
//! L^l = R^l - H^l o               T = y - p - q + h o
//! ```

use std::ops::Range;

use rayon::prelude::*;

use super::side::Side;
use crate::linalg::{Table, check_at, dot, dot3};
use crate::ratings::triplets::{ITEMS, USERS};
use crate::{Control, Result};

const EM_STEPS: usize = 200;

/// A finished stage.
pub(super) struct Member {
    /// Where its factors lie in the tables.
    pub(super) columns: Range<usize>,
    /// `H` for each rating, in the order of the users' lists.
    leverages: Vec<f32>,
}

impl Member {
    /// `H = tau (b_j sum_f C_if V_jf^2 + a_i sum_f D_jf U_if^2)`, times the sample weight.
    pub(super) fn new(columns: Range<usize>, sides: &[Side<'_>; 2], precision: f32) -> Self {
        let [users, items] = sides;
        let mut leverages = vec![0.0; users.targets.len()];
        users.lists.update(&mut leverages, USERS, |leverage, index, i, j| {
            let ((u, c), (v, d)) = (users.posterior(i), items.posterior(j));
            let pulls =
                items.scalars[j].weight * dot3(c, v, v) + users.scalars[i].weight * dot3(d, u, u);
            *leverage = precision * users.lists.weight(index) * pulls;
        });
        Self { columns, leverages }
    }
}

/// The mean products of `(L^1, ..., L^k, T)` with each other.
pub(super) struct Moments {
    products: Vec<f64>,
    stages: usize,
}

impl Moments {
    pub(super) fn new(
        members: &[Member],
        weights: &[f64],
        tables: &[Table; 2],
        sides: &[Side<'_>; 2],
        precision: f32,
        control: &Control<'_>,
    ) -> Result<Self> {
        let (lists, k) = (sides[USERS].lists, members.len());
        let run = |(chunk, rows): (usize, &Range<usize>)| {
            check_at(chunk, control)?;
            let (mut products, mut x) = (vec![0.0; (k + 1) * (k + 1)], vec![0.0; k + 1]);
            for (i, index) in rows.clone().flat_map(|i| lists.span(i).map(move |index| (i, index)))
            {
                let (j, sample) = (lists.partners[index] as usize, lists.weight(index));
                let (user, item) = (sides[USERS].scalars[i], sides[ITEMS].scalars[j]);
                let (u, v) = (tables[USERS].row(i), tables[ITEMS].row(j));
                let h = f64::from(
                    precision
                        * sample
                        * (item.weight * user.variance + user.weight * item.variance),
                );
                let target = f64::from(lists.values[index] - user.bias - item.bias);
                let (mut residual, mut free) = (target, 1.0 - h);
                for ((member, weight), x) in members.iter().zip(weights).zip(&mut x) {
                    *x = f64::from(dot(&u[member.columns.clone()], &v[member.columns.clone()]));
                    residual -= weight * *x;
                    free -= f64::from(member.leverages[index]);
                }
                let left_out = residual / free.max(0.2);
                for (member, x) in members.iter().zip(&mut x) {
                    *x -= f64::from(member.leverages[index]) * left_out;
                }
                x[k] = target + h * left_out;
                for (sums, left) in products.chunks_exact_mut(k + 1).zip(&x) {
                    let left = f64::from(sample) * left;
                    sums.iter_mut().zip(&x).for_each(|(sum, right)| *sum += left * right);
                }
            }
            Ok(products)
        };
        let parts: Vec<Vec<f64>> =
            lists.chunks.par_iter().enumerate().map(run).collect::<Result<_>>()?;
        let total = lists.total();
        let mean = |cell: usize| parts.iter().map(|part| part[cell]).sum::<f64>() / total;
        Ok(Self { products: (0..(k + 1) * (k + 1)).map(mean).collect(), stages: k })
    }

    /// The mean of `x (T - sum_m w_m L^m)`, where `x` is `L^l`, or `T` for the last `l`.
    fn with_residual(&self, l: usize, weights: &[f64]) -> f64 {
        let row = &self.products[l * (self.stages + 1)..][..=self.stages];
        row[self.stages] - row.iter().zip(weights).map(|(product, w)| product * w).sum::<f64>()
    }

    /// `T` is taken for a sum of hidden normals of equal variance, with means `w_l L^l`. The E step
    /// shares the residual out equally, and the M step regresses each part on its `L^l`.
    pub(super) fn maximize(&self, weights: &mut Vec<f64>) {
        let k = self.stages;
        for _ in 0..EM_STEPS {
            let step = |l: usize| {
                self.with_residual(l, weights) / (k as f64 * self.products[l * (k + 2)] + 1e-18)
            };
            *weights = (0..k).map(|l| (weights[l] + step(l)).clamp(0.0, 2.0)).collect();
        }
    }

    /// `mean (T - sum_l w_l L^l)^2`. It ranks blends, but is too low as an estimate of the error.
    pub(super) fn loss(&self, weights: &[f64]) -> f64 {
        let fitted: f64 =
            (0..self.stages).map(|l| weights[l] * self.with_residual(l, weights)).sum();
        self.with_residual(self.stages, weights) - fitted
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn em_reaches_the_least_squares_weights() {
        // T = 0.5 L1 + 1.5 L2 + noise of variance 0.1.
        let products = vec![1.0, 0.2, 0.8, 0.2, 2.0, 3.1, 0.8, 3.1, 5.15];
        let (moments, mut weights) = (Moments { products, stages: 2 }, vec![1.0, 1.0]);
        moments.maximize(&mut weights);
        assert!((weights[0] - 0.5).abs() < 1e-9 && (weights[1] - 1.5).abs() < 1e-9);
        assert!((moments.loss(&weights) - 0.1).abs() < 1e-9);
    }
}
