//! The Gaussian prior on a row's bias and factors, and the posterior mean that folds in a new row.

use super::covariates::CovariateMap;
use super::csr::CsrRatings;
use super::factors::Factors;
use super::storage::read_matrix;
use crate::file::{Reader, Writer, check};
use crate::limits::check_memory;
use crate::linalg::{Cholesky, RowMatrix};
use crate::{Control, Result, parallel};

/// Independent normals for the bias (column 0) and each factor.
#[derive(Clone, Debug)]
pub(super) struct Prior {
    pub(super) covariate_map: CovariateMap,
    /// The prior means are the covariates times this matrix.
    pub(super) coefficients: RowMatrix,
    pub(super) variances: Vec<f32>,
    /// For each factor, the mean Fisher information of one rating: the precision that it adds. It
    /// approximates each row's posterior variances, which would double the model's size if stored.
    pub(super) information: Vec<f32>,
}

impl Prior {
    /// The empirical mean and variance of each column over the rows. The variance weights a row by
    /// its count, since rows with few ratings are shrunk and would understate it.
    pub(super) fn empirical(biases: &[f32], factors: &RowMatrix, counts: &[f32]) -> Self {
        let width = 1 + factors.width();
        let columns =
            |i: usize| std::iter::once(&biases[i]).chain(factors.row(i)).map(|&x| f64::from(x));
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
            covariate_map: CovariateMap::constant(),
            coefficients: RowMatrix::build(1, width, |_, row| {
                row.iter_mut().zip(&means).for_each(|(to, &mean)| *to = mean as f32);
            }),
            variances: variances.into_iter().map(|variance| variance as f32).collect(),
            information: vec![f32::MAX; width - 1],
        }
    }

    /// The prior standard deviations of a new row with `count` ratings. Its covariates are shrunk
    /// by their reliability `r`, so a share `1 - r^2` of the variance that they explain is added
    /// back.
    fn deviations(&self, count: f32) -> Vec<f64> {
        let mut variances = self.variances.clone();
        for column in 1..self.covariate_map.width() {
            let unexplained = 1.0 - self.covariate_map.reliability(count, column).powi(2);
            variances
                .iter_mut()
                .zip(self.coefficients.row(column))
                .for_each(|(s, w)| *s += unexplained * w * w);
        }
        variances.into_iter().map(|s| f64::from(s).sqrt()).collect()
    }

    /// The posterior variance of factor `f` in a row with `count` ratings.
    fn posterior_variance(&self, f: usize, count: f32) -> f64 {
        let prior = f64::from(self.variances[1 + f]);
        prior / (1.0 + prior * f64::from(count) * f64::from(self.information[f]))
    }

    pub(super) fn write(&self, writer: &mut Writer) {
        writer.scope("design", |writer| self.covariate_map.write(writer));
        writer.array("coefficients", &self.coefficients.data);
        writer.array("variances", &self.variances);
        writer.array("information", &self.information);
    }

    pub(super) fn read(reader: &Reader<'_>, rank: usize) -> Result<Self> {
        let covariate_map = CovariateMap::read(&reader.scope("design"))?;
        let variances = reader.floats::<f32>("variances", 1 + rank)?;
        let information = reader.floats::<f32>("information", rank)?;
        check(variances.iter().chain(&information).all(|&x| x >= 0.0), "a prior")?;
        let coefficients = read_matrix("coefficients", covariate_map.width(), 1 + rank, reader)?;
        Ok(Self { covariate_map, coefficients, variances, information })
    }
}

/// The other side, which is held fixed while rows are folded in.
pub(super) struct FixedSide<'a> {
    pub(super) biases: &'a [f32],
    pub(super) counts: &'a [f32],
}

/// The bias and factors of each new row of `side`, given its ratings and its pattern vector.
///
/// With `F_j = (1, w V_j)`, prior `Normal(m, diag s)`, and `B = sum_j b_j w^2 D_j` for the other
/// side's posterior variances `D`, the posterior mean solves
/// `(tau sum_j b_j F_j F_j' + diag(tau B + 1/s)) theta = tau sum_j b_j F_j (y_j - q_j) + m/s`. It
/// is solved for `t`, where `theta = m + sqrt(s) t`, so that a variance may be zero.
pub(super) fn posterior_means(
    factors: &Factors,
    side: usize,
    csr: &CsrRatings,
    patterns: &RowMatrix,
    fixed: &FixedSide<'_>,
    control: &Control<'_>,
) -> Result<RowMatrix> {
    let (prior, other, n) = (&factors.priors[side], 1 - side, 1 + factors.rank());
    check_memory("folding in", 8.0 * (n as f64).powi(2) * rayon::current_num_threads() as f64)?;
    let mut means = prior.covariate_map.apply(&csr.counts, patterns).matmul(&prior.coefficients);
    parallel::try_for_each(means.data.chunks_mut(n).enumerate(), |(row, theta)| {
        let prior_deviations = prior.deviations(csr.counts[row]);
        let (mut system, mut right_side, mut feature) =
            (vec![0.0; n * n], vec![0.0; n], prior_deviations.clone());
        for (visited, (j, value, weight)) in csr.row(row).enumerate() {
            if visited % 1024 == 0 {
                control.check()?;
            }
            let weight = f64::from(factors.precision * factors.row_weights[other][j] * weight);
            let mut error = f64::from(value - fixed.biases[j] - theta[0]);
            for (f, &v) in factors.matrices[other].row(j).iter().enumerate() {
                let (column_weight, c) = (f64::from(factors.column_weights[f]), 1 + f);
                error -= column_weight * f64::from(v * theta[c]);
                feature[c] = prior_deviations[c] * column_weight * f64::from(v);
                let variance = factors.priors[other].posterior_variance(f, fixed.counts[j]);
                let variance_term = weight * column_weight * column_weight * variance;
                system[c * n + c] += variance_term * prior_deviations[c] * prior_deviations[c];
                right_side[c] -= variance_term * prior_deviations[c] * f64::from(theta[c]);
            }
            for (c, sums) in system.chunks_exact_mut(n).enumerate() {
                let left = weight * feature[c];
                right_side[c] += left * error;
                sums[c..].iter_mut().zip(&feature[c..]).for_each(|(sum, x)| *sum += left * x);
            }
        }
        (0..n).for_each(|c| system[c * n + c] += 1.0);
        Cholesky::new(system, n, 0.0).solve(&mut right_side);
        (0..n).for_each(|c| theta[c] += (prior_deviations[c] * right_side[c]) as f32);
        Ok(())
    })?;
    Ok(means)
}
