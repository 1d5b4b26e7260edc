//! The training state of the users or the items: their posteriors, their prior and their adaptive
//! weights.

use super::sweep::{AdamStep, ChunkRows, ChunkSums, RowState, SweepInputs, sweep};
use crate::kernels::{Matrix, multiply};
use crate::linalg::simd_rows::{dispatch_width, padded_width};
use crate::linalg::{RowMatrix, dot};
use crate::ratings::csr::CsrRatings;
use crate::{Control, Result, parallel};

/// The range of a row's weight. Unbounded weights overfit sparse data.
const WEIGHT_RANGE: (f32, f32) = (0.5, 2.0);
/// Rows in a parallel task that does a few operations on each.
const TASK_ROWS: usize = 8192;

pub(super) struct Side<'a> {
    pub(super) csr: &'a CsrRatings,
    /// For each rating, the residual of the earlier stages, which the current stage fits.
    pub(super) targets: Vec<f32>,
    /// The covariates `z` of each row.
    covariates: RowMatrix,
    nonempty_rows: f64,
    total_weight: f64,
    pub(super) states: Vec<RowState>,
    /// The bias has the prior `Normal(z . bias_coefficients, bias_variance)`.
    pub(super) bias_coefficients: Vec<f32>,
    pub(super) bias_variance: f32,
    bias_means: Vec<f32>,

    rank: usize,
    /// For each row, the current stage's padded means and then its variances.
    pub(super) factors: RowMatrix,
    /// For each row, Adam's first moments and then its second.
    moments: RowMatrix,
    /// Factor `f` has the prior `Normal(z . coefficients[.., f], variances[f])`.
    pub(super) coefficients: RowMatrix,
    pub(super) variances: Vec<f32>,
}

/// The sums of a sweep, over all chunks.
pub(super) struct SweepTotals {
    pub(super) error: f64,
    error_squares: f64,
    pub(super) residuals: f64,
}

impl<'a> Side<'a> {
    pub(super) fn new(csr: &'a CsrRatings, covariates: RowMatrix) -> Self {
        Self {
            targets: csr.values.clone(),
            nonempty_rows: csr.nonempty_rows() as f64,
            total_weight: csr.total_weight(),
            states: vec![
                RowState { bias: 0.0, variance: 0.0, weight: 1.0, error: 0.0 };
                csr.rows()
            ],
            bias_coefficients: vec![0.0; covariates.width()],
            bias_variance: 0.15,
            bias_means: vec![0.0; csr.rows()],
            rank: 0,
            factors: RowMatrix::default(),
            moments: RowMatrix::default(),
            coefficients: RowMatrix::default(),
            variances: Vec::new(),
            csr,
            covariates,
        }
    }

    pub(super) fn start_stage(&mut self, rank: usize, seed: u64) {
        let (width, rows) = (padded_width(rank), self.csr.rows());
        self.rank = rank;
        (self.factors, self.moments) = Default::default();
        self.factors = RowMatrix::random(&self.csr.counts, rank, 2 * width, 0.1, seed);
        (0..rows).for_each(|row| self.factors.row_mut(row)[width..width + rank].fill(0.01));
        self.moments = RowMatrix::zeros(rows, 2 * width);
        self.coefficients = RowMatrix::zeros(self.covariates.width(), width);
        self.variances = vec![0.3; width];
    }

    /// The means and variances of a row's factors in the current stage.
    #[inline]
    pub(super) fn posterior(&self, row: usize) -> (&[f32], &[f32]) {
        let (means, variances) = self.factors.row(row).split_at(self.variances.len());
        (&means[..self.rank], &variances[..self.rank])
    }

    /// Updates every row with `other` held fixed, and then, if `learn_prior`, the factors' prior:
    /// `W_f = mean(z U_f)` and `s_f = mean(U_f^2 + C_f) - |W_f|^2`.
    pub(super) fn sweep(
        &mut self,
        other: &Self,
        precision: f32,
        adam: AdamStep,
        learn_prior: bool,
        control: &Control<'_>,
    ) -> Result<SweepTotals> {
        let (csr, width) = (self.csr, self.variances.len());
        let inputs = SweepInputs {
            csr,
            targets: &self.targets,
            other_factors: &other.factors.data,
            other_states: &other.states,
            width,
            precision,
            bias_precision: self.bias_variance.recip(),
            prior_precisions: &self.variances.iter().map(|s| s.recip()).collect::<Vec<_>>(),
            mask: &(0..width).map(|f| f32::from(f < self.rank)).collect::<Vec<_>>(),
            adam,
        };
        let coefficients = self.coefficients.to_padded();
        let pieces = csr
            .split_by_chunk(&mut self.factors.data, 2 * width)
            .into_iter()
            .zip(csr.split_by_chunk(&mut self.moments.data, 2 * width))
            .zip(csr.split_by_chunk(&mut self.states, 1));
        let run = |means: &mut Matrix, (chunk, ((factors, moments), states))| {
            csr.check_cancelled(chunk, control)?;
            let range = &csr.chunks[chunk];
            let z = self.covariates.view(range.clone());
            means.reshape(range.len(), width);
            let stride = means.stride();
            multiply(z, &coefficients, means.padded_mut(), stride);
            let bias_means = &self.bias_means[range.clone()];
            let rows = ChunkRows {
                first: range.start,
                factors,
                moments,
                states,
                bias_means,
                means: means.padded_mut(),
                stride,
            };
            let sums = dispatch_width!(width, sweep(&inputs, rows));
            let mut products = vec![0.0; self.coefficients.data.len()];
            if learn_prior {
                multiply(z.transposed(), &*means, &mut products, width);
            }
            Ok((sums, products))
        };
        let parts: Vec<(ChunkSums, Vec<f32>)> =
            parallel::try_map_init(pieces.enumerate(), Matrix::default, run)?;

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
        let total = |part: fn(&ChunkSums) -> f64| parts.iter().map(|(sums, _)| part(sums)).sum();
        Ok(SweepTotals {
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
        means.iter().map(|sum| sum / self.nonempty_rows).collect()
    }

    /// Updates the biases' prior: its mean `m = z . mean(z p)` and variance
    /// `sp = mean((p - m)^2 + cp)`.
    pub(super) fn learn_bias_prior(&mut self) {
        let (csr, n) = (self.csr, self.covariates.width());
        let sums = |rows: &std::ops::Range<usize>| {
            let mut sums = vec![0.0; n + 1];
            for row in rows.clone().filter(|&row| csr.counts[row] > 0.0) {
                let RowState { bias, variance, .. } = self.states[row];
                sums.iter_mut().zip(self.covariates.row(row)).for_each(|(sum, z)| *sum += z * bias);
                sums[n] += bias * bias + variance;
            }
            sums
        };
        let parts: Vec<Vec<_>> =
            parallel::map(csr.chunks.chunks(8), |chunks| chunks.iter().map(sums).collect());
        let means = self.mean(parts.iter().flatten().map(Vec::as_slice));
        self.bias_coefficients = means[..n].iter().map(|&mean| mean as f32).collect();
        self.bias_variance =
            (means[n] - means[..n].iter().map(|m| m * m).sum::<f64>()).max(1e-4) as f32;
        parallel::for_each(self.bias_means.chunks_mut(TASK_ROWS).enumerate(), |(chunk, means)| {
            for (at, mean) in means.iter_mut().enumerate() {
                *mean = dot(self.covariates.row(chunk * TASK_ROWS + at), &self.bias_coefficients);
            }
        });
    }

    /// Gives each row the weight `a` that minimizes `a tau S / 2 - (n / 2) ln a + |a - 1| / t`,
    /// where `S` is the expected squared error of its `n` ratings.
    ///
    /// The Laplace scale `t` is a moment estimate, from how much the rows' errors differ beyond
    /// chance: `2 t^2 = (sum (S / mean S - n)^2 / n - 2 rows) / N`.
    pub(super) fn learn_weights(&mut self, totals: &SweepTotals, precision: f32) {
        let mean = (totals.error / self.total_weight).max(1e-30);
        let overdispersion =
            (totals.error_squares / (mean * mean) - self.total_weight - 2.0 * self.nonempty_rows)
                / self.total_weight;
        let l1_strength = 2.0 / (overdispersion.max(0.0) / 2.0).sqrt().clamp(0.05, 1.0) as f32;
        let chunks = self.states.chunks_mut(TASK_ROWS).zip(self.csr.counts.chunks(TASK_ROWS));
        parallel::for_each(chunks, |(rows, counts)| {
            for (row, count) in rows.iter_mut().zip(counts).filter(|(_, count)| **count > 0.0) {
                let error = precision * row.error;
                let (low, high) =
                    (count / (error + l1_strength), count / (error - l1_strength).max(1e-9));
                row.weight = low.max(1.0).min(high).clamp(WEIGHT_RANGE.0, WEIGHT_RANGE.1);
            }
        });
    }

    /// For each factor, the mean Fisher information of one rating: the precision that it adds.
    pub(super) fn information(&self) -> Vec<f32> {
        let mut sums = vec![0.0; self.rank];
        for row in (0..self.csr.rows()).filter(|&row| self.csr.counts[row] > 0.0) {
            for ((sum, c), s) in sums.iter_mut().zip(self.posterior(row).1).zip(&self.variances) {
                *sum += f64::from(c.recip() - s.recip());
            }
        }
        sums.into_iter().map(|sum: f64| (sum / self.total_weight).max(0.0) as f32).collect()
    }

    pub(super) fn biases(&self) -> Vec<f32> {
        self.states.iter().map(|row| row.bias).collect()
    }
}
