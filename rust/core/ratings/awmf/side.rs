//! The users or the items during training: their posteriors, their prior and their weights.

use rayon::prelude::*;

use super::sweep::{Adam, Rows, Scalars, Shared, Sums, sweep};
use crate::kernels::{Matrix, multiply};
use crate::linalg::simd_rows::{by_width, padded};
use crate::linalg::{Table, check_at, dot};
use crate::ratings::csr::Lists;
use crate::{Control, Result};

/// The range of a row's weight. Unbounded weights overfit sparse data.
const WEIGHTS: (f32, f32) = (0.5, 2.0);

pub(super) struct Side<'a> {
    pub(super) lists: &'a Lists,
    /// What the current stage is to fit, for each rating.
    pub(super) targets: Vec<f32>,
    /// `z`.
    covariates: Table,
    seen: f64,
    total: f64,
    pub(super) scalars: Vec<Scalars>,
    /// The bias has the prior `Normal(z . bias_coefficients, bias_variance)`.
    pub(super) bias_coefficients: Vec<f32>,
    pub(super) bias_variance: f32,
    bias_means: Vec<f32>,

    rank: usize,
    /// For each row, the current stage's padded means and then its variances.
    pub(super) factors: Table,
    moments: Table,
    /// Factor `f` has the prior `Normal(z . coefficients[.., f], variances[f])`.
    pub(super) coefficients: Table,
    pub(super) variances: Vec<f32>,
}

/// The sums of a sweep, over all chunks.
pub(super) struct Totals {
    pub(super) error: f64,
    error_squares: f64,
    pub(super) residuals: f64,
}

impl<'a> Side<'a> {
    pub(super) fn new(lists: &'a Lists, covariates: Table) -> Self {
        Self {
            targets: lists.values.clone(),
            seen: lists.seen() as f64,
            total: lists.total(),
            scalars: vec![
                Scalars { bias: 0.0, variance: 0.0, weight: 1.0, error: 0.0 };
                lists.rows()
            ],
            bias_coefficients: vec![0.0; covariates.width()],
            bias_variance: 0.15,
            bias_means: vec![0.0; lists.rows()],
            rank: 0,
            factors: Table::default(),
            moments: Table::default(),
            coefficients: Table::default(),
            variances: Vec::new(),
            lists,
            covariates,
        }
    }

    pub(super) fn start_stage(&mut self, rank: usize, seed: u64) {
        let (width, rows) = (padded(rank), self.lists.rows());
        self.rank = rank;
        (self.factors, self.moments) = Default::default();
        self.factors = Table::random(&self.lists.counts, rank, 2 * width, 0.1, seed);
        (0..rows).for_each(|row| self.factors.row_mut(row)[width..width + rank].fill(0.01));
        self.moments = Table::zeros(rows, 2 * width);
        self.coefficients = Table::zeros(self.covariates.width(), width);
        self.variances = vec![0.3; width];
    }

    /// The means and variances of a row's factors in the current stage.
    #[inline]
    pub(super) fn posterior(&self, row: usize) -> (&[f32], &[f32]) {
        let (means, variances) = self.factors.row(row).split_at(self.variances.len());
        (&means[..self.rank], &variances[..self.rank])
    }

    /// Updates every row against `other`, and then, if `learn_prior`, the factors' prior:
    /// `W_f = mean(z U_f)` and `s_f = mean(U_f^2 + C_f) - |W_f|^2`.
    pub(super) fn sweep(
        &mut self,
        other: &Self,
        precision: f32,
        adam: Adam,
        learn_prior: bool,
        control: &Control<'_>,
    ) -> Result<Totals> {
        let (lists, width) = (self.lists, self.variances.len());
        let shared = Shared {
            lists,
            targets: &self.targets,
            partner_factors: &other.factors.data,
            partner_scalars: &other.scalars,
            width,
            precision,
            bias_precision: self.bias_variance.recip(),
            prior_precisions: &self.variances.iter().map(|s| s.recip()).collect::<Vec<_>>(),
            live: &(0..width).map(|f| f32::from(f < self.rank)).collect::<Vec<_>>(),
            adam,
        };
        let coefficients = self.coefficients.matrix();
        let pieces = (
            lists.cut_rows(&mut self.factors.data, 2 * width),
            lists.cut_rows(&mut self.moments.data, 2 * width),
            lists.cut_rows(&mut self.scalars, 1),
        );
        let run = |means: &mut Matrix, (chunk, (factors, moments, scalars))| {
            check_at(chunk, control)?;
            let range = &lists.chunks[chunk];
            let z = self.covariates.view(range.clone());
            means.reshape(range.len(), width);
            let stride = means.stride();
            multiply(z, &coefficients, means.padded_mut(), stride);
            let bias_means = &self.bias_means[range.clone()];
            let rows = Rows {
                first: range.start,
                factors,
                moments,
                scalars,
                bias_means,
                means: means.padded_mut(),
                stride,
            };
            let sums = by_width!(width, sweep(&shared, rows));
            let mut products = vec![0.0; self.coefficients.data.len()];
            if learn_prior {
                multiply(z.transposed(), means, &mut products, width);
            }
            Ok((sums, products))
        };
        let parts: Vec<(Sums, Vec<f32>)> = pieces
            .into_par_iter()
            .enumerate()
            .map_init(Matrix::default, run)
            .collect::<Result<_>>()?;

        if learn_prior {
            let products = self.mean(parts.iter().map(|part| &part.1[..]));
            let moments = self.mean(parts.iter().map(|part| &part.0.moments[..]));
            self.coefficients
                .data
                .iter_mut()
                .zip(&products)
                .for_each(|(w, &mean)| *w = mean as f32);
            for f in 0..self.rank {
                let explained: f64 = products[f..].iter().step_by(width).map(|w| w * w).sum();
                self.variances[f] =
                    ((moments[f] - explained).max(0.0) + moments[width + f]).max(1e-6) as f32;
            }
        }
        let total = |part: fn(&Sums) -> f64| parts.iter().map(|(sums, _)| part(sums)).sum();
        Ok(Totals {
            error: total(|sums| sums.error),
            error_squares: total(|sums| sums.error_squares),
            residuals: total(|sums| sums.residuals),
        })
    }

    /// Adds the chunks' sums in order, and divides by the number of rows with ratings.
    fn mean<'b>(&self, parts: impl Iterator<Item = &'b [f32]>) -> Vec<f64> {
        let mut means = Vec::new();
        for part in parts {
            means.resize(part.len(), 0.0);
            means.iter_mut().zip(part).for_each(|(mean, &sum)| *mean += f64::from(sum));
        }
        means.iter().map(|sum| sum / self.seen).collect()
    }

    /// `m = z . mean(z p)` and `sp = mean((p - m)^2 + cp)`.
    pub(super) fn learn_bias_prior(&mut self) {
        let (lists, n) = (self.lists, self.covariates.width());
        let sums = |rows: &std::ops::Range<usize>| {
            let mut sums = vec![0.0; n + 1];
            for row in rows.clone().filter(|&row| lists.counts[row] > 0.0) {
                let Scalars { bias, variance, .. } = self.scalars[row];
                sums.iter_mut().zip(self.covariates.row(row)).for_each(|(sum, z)| *sum += z * bias);
                sums[n] += bias * bias + variance;
            }
            sums
        };
        let parts: Vec<_> = lists.chunks.par_iter().with_min_len(8).map(sums).collect();
        let means = self.mean(parts.iter().map(Vec::as_slice));
        self.bias_coefficients = means[..n].iter().map(|&mean| mean as f32).collect();
        self.bias_variance =
            (means[n] - means[..n].iter().map(|m| m * m).sum::<f64>()).max(1e-4) as f32;
        let rows = self.bias_means.par_iter_mut().with_min_len(4096).enumerate();
        rows.for_each(|(row, mean)| *mean = dot(self.covariates.row(row), &self.bias_coefficients));
    }

    /// Gives each row the `a` that minimizes `a tau S / 2 - (n / 2) ln a + |a - 1| / t`.
    ///
    /// The Laplace scale `t` follows how much the rows' errors differ beyond chance:
    /// `2 t^2 = (sum (S / mean S - n)^2 / n - 2 rows) / N`.
    pub(super) fn learn_weights(&mut self, totals: &Totals, precision: f32) {
        let mean = (totals.error / self.total).max(1e-30);
        let excess =
            (totals.error_squares / (mean * mean) - self.total - 2.0 * self.seen) / self.total;
        let slack = 2.0 / (excess.max(0.0) / 2.0).sqrt().clamp(0.05, 1.0) as f32;
        let rows = self.scalars.par_iter_mut().zip(&self.lists.counts).with_min_len(8192);
        rows.filter(|(_, count)| **count > 0.0).for_each(|(row, count)| {
            let error = precision * row.error;
            let (low, high) = (count / (error + slack), count / (error - slack).max(1e-9));
            row.weight = low.max(1.0).min(high).clamp(WEIGHTS.0, WEIGHTS.1);
        });
    }

    /// For each factor, the precision that a rating adds on average.
    pub(super) fn information(&self) -> Vec<f32> {
        let mut sums = vec![0.0; self.rank];
        for row in (0..self.lists.rows()).filter(|&row| self.lists.counts[row] > 0.0) {
            for ((sum, c), s) in sums.iter_mut().zip(self.posterior(row).1).zip(&self.variances) {
                *sum += f64::from(c.recip() - s.recip());
            }
        }
        sums.into_iter().map(|sum: f64| (sum / self.total).max(0.0) as f32).collect()
    }

    pub(super) fn biases(&self) -> Vec<f32> {
        self.scalars.iter().map(|row| row.bias).collect()
    }
}
