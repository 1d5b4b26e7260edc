//! What a side's bias and factors are believed to be before a row's own ratings are seen, and
//! their posterior mean afterwards, which is how a new row is folded in.

use rayon::prelude::*;

use super::covariates::Design;
use super::csr::Lists;
use super::factors::Factors;
use super::storage::read_matrix;
use crate::file::{Reader, Writer, check};
use crate::limits::check_memory;
use crate::linalg::{Cholesky, Table};
use crate::{Control, Result};

/// Independent normals for the bias (column 0) and each factor.
#[derive(Clone, Debug)]
pub(super) struct Prior {
    pub(super) design: Design,
    /// The means are the covariates times this.
    pub(super) coefficients: Table,
    pub(super) variances: Vec<f32>,
    /// For each factor, the precision that a rating adds to it on average. It stands in for each
    /// row's posterior variances, which would double the model's size.
    pub(super) information: Vec<f32>,
}

impl Prior {
    /// The mean and variance of each column over the rows. The variance weighs a row by its
    /// count, since rows with few ratings are shrunk and understate it.
    pub(super) fn of_spread(biases: &[f32], table: &Table, counts: &[f32]) -> Self {
        let width = 1 + table.width();
        let columns =
            |i: usize| std::iter::once(&biases[i]).chain(table.row(i)).map(|&x| f64::from(x));
        let seen: Vec<_> = (0..counts.len()).filter(|&i| counts[i] > 0.0).collect();
        let total: f64 = counts.iter().copied().map(f64::from).sum();
        let (mut means, mut variances) = (vec![0.0; width], vec![0.0; width]);
        for &i in &seen {
            means.iter_mut().zip(columns(i)).for_each(|(mean, x)| *mean += x / seen.len() as f64);
        }
        for &i in &seen {
            for ((variance, mean), x) in variances.iter_mut().zip(&means).zip(columns(i)) {
                *variance += f64::from(counts[i]) / total * (x - mean).powi(2);
            }
        }
        Self {
            design: Design::constant(),
            coefficients: Table::build(1, width, |_, row| {
                row.iter_mut().zip(&means).for_each(|(to, &mean)| *to = mean as f32);
            }),
            variances: variances.into_iter().map(|variance| variance as f32).collect(),
            information: vec![f32::MAX; width - 1],
        }
    }

    /// The prior deviations of a new row with `count` ratings. What its covariates would explain,
    /// were they believed, goes back into the variance.
    fn deviations(&self, count: f32) -> Vec<f64> {
        let mut variances = self.variances.clone();
        for column in 1..self.design.width() {
            let doubt = 1.0 - self.design.belief(count, column).powi(2);
            variances
                .iter_mut()
                .zip(self.coefficients.row(column))
                .for_each(|(s, w)| *s += doubt * w * w);
        }
        variances.into_iter().map(|s| f64::from(s).sqrt()).collect()
    }

    /// The posterior variance of factor `f` in a row with `count` ratings.
    fn variance_after(&self, f: usize, count: f32) -> f64 {
        let prior = f64::from(self.variances[1 + f]);
        prior / (1.0 + prior * f64::from(count) * f64::from(self.information[f]))
    }

    pub(super) fn write(&self, writer: &mut Writer) {
        writer.scope("design", |writer| self.design.write(writer));
        writer.array("coefficients", &self.coefficients.data);
        writer.array("variances", &self.variances);
        writer.array("information", &self.information);
    }

    pub(super) fn read(reader: &Reader<'_>, rank: usize) -> Result<Self> {
        let design = Design::read(&reader.scope("design"))?;
        let variances = reader.floats::<f32>("variances", 1 + rank)?;
        let information = reader.floats::<f32>("information", rank)?;
        check(variances.iter().chain(&information).all(|&x| x >= 0.0), "a prior")?;
        let coefficients = read_matrix("coefficients", design.width(), 1 + rank, reader)?;
        Ok(Self { design, coefficients, variances, information })
    }
}

/// The other side, which is held fixed while rows are folded in.
pub(super) struct Partners<'a> {
    pub(super) biases: &'a [f32],
    pub(super) counts: &'a [f32],
}

/// The bias and factors of each new row of `side`, given its ratings and its pattern vector.
///
/// With `F_j = (1, gain V_j)`, prior `Normal(m, diag s)`, and `B = sum_j b_j gain^2 D_j` for the
/// partners' own uncertainty, the posterior mean solves
/// `(tau sum_j b_j F_j F_j' + diag(tau B + 1/s)) theta = tau sum_j b_j F_j (y_j - q_j) + m/s`.
/// It is solved for `t`, where `theta = m + sqrt(s) t`, so that a variance may be zero.
pub(super) fn posterior_means(
    factors: &Factors,
    side: usize,
    lists: &Lists,
    patterns: &Table,
    partners: &Partners<'_>,
    control: &Control<'_>,
) -> Result<Table> {
    let (prior, other, n) = (&factors.priors[side], 1 - side, 1 + factors.rank());
    check_memory("folding in", 8.0 * (n as f64).powi(2) * rayon::current_num_threads() as f64)?;
    let mut means = prior.design.apply(&lists.counts, patterns).times(&prior.coefficients);
    means.data.par_chunks_mut(n).enumerate().try_for_each(|(row, theta)| {
        let roots = prior.deviations(lists.counts[row]);
        let (mut system, mut right, mut feature) = (vec![0.0; n * n], vec![0.0; n], roots.clone());
        for (visited, (j, value, weight)) in lists.row(row).enumerate() {
            if visited % 1024 == 0 {
                control.check()?;
            }
            let weight = f64::from(factors.precision * factors.weights[other][j] * weight);
            let mut error = f64::from(value - partners.biases[j] - theta[0]);
            for (f, &v) in factors.tables[other].row(j).iter().enumerate() {
                let (gain, c) = (f64::from(factors.gains[f]), 1 + f);
                error -= gain * f64::from(v * theta[c]);
                feature[c] = roots[c] * gain * f64::from(v);
                let variance = factors.priors[other].variance_after(f, partners.counts[j]);
                let doubt = weight * gain * gain * variance;
                system[c * n + c] += doubt * roots[c] * roots[c];
                right[c] -= doubt * roots[c] * f64::from(theta[c]);
            }
            for (c, sums) in system.chunks_exact_mut(n).enumerate() {
                let left = weight * feature[c];
                right[c] += left * error;
                sums[c..].iter_mut().zip(&feature[c..]).for_each(|(sum, x)| *sum += left * x);
            }
        }
        (0..n).for_each(|c| system[c * n + c] += 1.0);
        Cholesky::new(system, n, 0.0).solve(&mut right);
        (0..n).for_each(|c| theta[c] += (roots[c] * right[c]) as f32);
        Ok(())
    })?;
    Ok(means)
}
