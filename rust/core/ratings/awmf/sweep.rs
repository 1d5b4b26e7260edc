//! The variational update of a chunk of rows: each row's bias and variances in closed form, and one
//! Adam step on its factor means.
//!
//! The formulas are for a user, and `j` runs over its ratings `x_j`. The items have the weights
//! `b`, bias means `q` and variances `cq`, and factor means `V` and variances `D`. The user has
//! `p`, `cp`, `U` and `C` likewise, with the priors `Normal(m, sp)` and `Normal(M, s)`. `g` is the
//! gradient of the evidence lower bound, and `S` the expected squared error:
//!
//! ```text
//! d_j = x_j - q_j - U.V_j        cp = 1 / (tau sum b_j + 1/sp)      p = cp (tau sum b_j d_j + m/sp)
//! e_j = d_j - p                  A_f = sum b_j V_jf^2               B_f = sum b_j D_jf
//! C_f = 1 / (tau (A_f + B_f) + 1/s_f)
//! g_f = tau (sum b_j e_j V_jf - B_f U_f) - (U_f - M_f) / s_f
//! S   = sum b_j (e_j^2 + cq_j + cp) + sum_f (U_f^2 B_f + C_f (A_f + B_f))
//! ```
//!
//! The row's own weight doesn't appear: it acts when the other side is updated.
//!
//! Where the ratings are in several blocks, a row's sums are carried from block to block. Its new
//! bias is then known only at the end, so the gradient takes `e_j` under the old one.

use fearless_simd::{Simd, f32x4, f32x8, prelude::*};

use crate::kernels::prefetch;
use crate::linalg::simd_rows::{
    PREFETCH_DISTANCE, const_width, horizontal_sums, load, partial_dot, prefetch_row, store,
    transpose,
};
use crate::ratings::csr::CsrRatings;

/// A row's state apart from its factors: its bias's posterior mean and variance, and its adaptive
/// weight. It loads as one vector.
#[derive(Clone, Copy, Debug)]
#[repr(C, align(16))]
pub(super) struct RowState {
    pub(super) bias: f32,
    pub(super) variance: f32,
    pub(super) weight: f32,
    /// `S`, the expected squared error of the row's ratings.
    pub(super) error: f32,
}

impl RowState {
    #[inline(always)]
    fn vector<S: Simd>(&self, simd: S) -> f32x4<S> {
        f32x4::load_array(simd, [self.bias, self.variance, self.weight, self.error])
    }
}

/// The settings of one Adam step.
#[derive(Clone, Copy)]
pub(super) struct AdamStep {
    pub(super) step: f32,
    pub(super) decays: [f32; 2],
    /// `1 / (1 - decay^epoch)`.
    pub(super) corrections: [f32; 2],
    /// Whether the step is in units of the posterior standard deviation.
    pub(super) scaled: bool,
}

/// The inputs that all chunks of a sweep share. A row of factors is `width` means, then `width`
/// variances.
pub(super) struct SweepInputs<'a> {
    pub(super) csr: &'a CsrRatings,
    pub(super) targets: &'a [f32],
    pub(super) other_factors: &'a [f32],
    pub(super) other_states: &'a [RowState],
    pub(super) width: usize,
    pub(super) precision: f32,
    /// `1 / sp`.
    pub(super) bias_precision: f32,
    /// `1 / s_f`.
    pub(super) prior_precisions: &'a [f32],
    /// 1 for a factor and 0 for padding, which keeps a mean and a variance of 0.
    pub(super) mask: &'a [f32],
    pub(super) adam: AdamStep,
}

/// The mutable state of one chunk of rows.
pub(super) struct ChunkRows<'a> {
    pub(super) first: usize,
    pub(super) factors: &'a mut [f32],
    /// Adam's first moments, then its second.
    pub(super) moments: &'a mut [f32],
    pub(super) states: &'a mut [RowState],
    pub(super) bias_means: &'a [f32],
    /// `M`, in rows `stride` apart. Each is replaced by the new `U`, or by zeros without ratings.
    pub(super) means: &'a mut [f32],
    pub(super) stride: usize,
}

/// Sums over the rows that have ratings.
pub(super) struct ChunkSums {
    /// Of `S`.
    pub(super) error: f64,
    /// Of `S^2 / n`.
    pub(super) error_squares: f64,
    /// Of `e^2`, weighted by the sample weights alone.
    pub(super) residuals: f64,
    /// Of `U_f^2` for each factor, then of `C_f`.
    pub(super) moments: Vec<f32>,
}

/// For four ratings of a row: `b_j` times the sample weight, and the error.
#[derive(Clone, Copy, Default)]
struct RatingTerms {
    weights: [f32; 4],
    errors: [f32; 4],
}

#[inline(always)]
pub(super) fn sweep<S: Simd, const V: usize>(
    simd: S,
    inputs: &SweepInputs<'_>,
    rows: ChunkRows<'_>,
) -> ChunkSums {
    let (csr, tau, width) = (inputs.csr, inputs.precision, const_width::<V>(inputs.width));
    let mut sums =
        ChunkSums { error: 0.0, error_squares: 0.0, residuals: 0.0, moments: vec![0.0; 2 * width] };
    let (mut terms, is_blocked) = (Vec::new(), csr.blocks > 1);
    let carried_rows = if is_blocked { rows.states.len() } else { 0 };
    let mut carried_totals = vec![[0.0; 5]; carried_rows];
    let mut carried = vec![0.0; 3 * width * carried_rows];
    for block in 0..csr.blocks {
        let is_last = block + 1 == csr.blocks;
        for (index, state) in rows.states.iter_mut().enumerate() {
            let row = rows.first + index;
            let own = &mut rows.factors[2 * width * index..][..2 * width];
            let moments = &mut rows.moments[2 * width * index..][..2 * width];
            let means = &mut rows.means[rows.stride * index..][..width];
            if csr.span(row).is_empty() {
                if is_last {
                    state.bias = rows.bias_means[index];
                    own[..width].copy_from_slice(means);
                    means.fill(0.0);
                }
                continue;
            }
            let span = csr.segment(row, block, inputs.targets);
            if 4 * terms.len() < span.len() {
                terms.resize(span.len().div_ceil(4), RatingTerms::default());
            }
            let terms = &mut terms[..span.len().div_ceil(4)];
            let earlier = carried_totals.get(index).copied().unwrap_or_default();
            let found = compute_errors::<S, V>(
                simd,
                inputs,
                span.clone(),
                &own[..width],
                state.bias,
                terms,
            );
            let [weights, weighted, bias_variance_term] =
                [0, 1, 2].map(|at| earlier[at] + found[at]);
            let variance = (tau * weights + inputs.bias_precision).recip();
            let shift = variance
                * (tau * weighted + (rows.bias_means[index] - state.bias) * inputs.bias_precision);
            let found =
                shift_errors(simd, csr, span.clone(), if is_blocked { 0.0 } else { shift }, terms);
            let (mut squares, residuals) = (earlier[3] + found[0], earlier[4] + found[1]);

            let mut factor_variance_term = f32x8::splat(simd, 0.0);
            for group in (0..width).step_by(8 * V) {
                let indices = &csr.indices[span.clone()];
                let statistics = sufficient_statistics::<S, V>(simd, inputs, indices, terms, group);
                for (f, mut statistics) in statistics.into_iter().enumerate() {
                    let at = group + 8 * f;
                    if is_blocked {
                        let place = 3 * (index * width + at);
                        let [a, b, c] = load(simd, &carried, place);
                        statistics = [statistics[0] + a, statistics[1] + b, statistics[2] + c];
                        store(statistics, &mut carried, place);
                    }
                    if is_last {
                        let (row, sums) = (
                            (&mut *own, &mut *moments, &mut *means),
                            &mut sums.moments[..2 * width],
                        );
                        factor_variance_term +=
                            update_factors(simd, inputs, statistics, row, sums, at);
                    }
                }
            }
            if is_blocked {
                carried_totals[index] = [weights, weighted, bias_variance_term, squares, residuals];
                squares = (squares + shift * (shift * weights - 2.0 * weighted)).max(0.0);
            }
            if is_last {
                let error = squares
                    + bias_variance_term
                    + weights * variance
                    + factor_variance_term.reduce_sum();
                *state =
                    RowState { bias: state.bias + shift, variance, weight: state.weight, error };
                sums.error += f64::from(error);
                sums.error_squares += f64::from(error * (error / csr.counts[row]));
                sums.residuals += f64::from(residuals);
            }
        }
    }
    sums
}

/// Subtracts the bias's `shift` from the errors, and returns `sum b_j e_j^2`, and that sum with the
/// sample weights alone.
#[inline(always)]
fn shift_errors<S: Simd>(
    simd: S,
    csr: &CsrRatings,
    span: std::ops::Range<usize>,
    shift: f32,
    terms: &mut [RatingTerms],
) -> [f32; 2] {
    let [mut squares, mut residuals] = [f32x4::splat(simd, 0.0); 2];
    for (at, terms) in span.clone().step_by(4).zip(terms) {
        let errors = f32x4::load_array(simd, terms.errors) - shift;
        squares += f32x4::load_array(simd, terms.weights) * errors * errors;
        residuals += sample_weights(simd, csr.weights.as_deref(), at, span.end) * errors * errors;
        terms.errors = errors.to_array();
    }
    [squares.reduce_sum(), residuals.reduce_sum()]
}

/// The four elements from `at` on. Beyond the end of `values`, they repeat the one at `at`.
#[inline(always)]
fn load_four<T: Copy>(values: &[T], at: usize) -> [T; 4] {
    match values[at..].first_chunk() {
        Some(&four) => four,
        None => [0, 1, 2, 3].map(|lane| *values.get(at + lane).unwrap_or(&values[at])),
    }
}

/// The sample weights of the four ratings from `at` on, and zeros from `end` on.
#[inline(always)]
fn sample_weights<S: Simd>(simd: S, weights: Option<&[f32]>, at: usize, end: usize) -> f32x4<S> {
    const PRESENT: [f32; 8] = [1.0, 1.0, 1.0, 1.0, 0.0, 0.0, 0.0, 0.0];
    let present = f32x4::from_slice(simd, &PRESENT[4usize.saturating_sub(end - at)..][..4]);
    match weights {
        Some(weights) => present * f32x4::load_array(simd, load_four(weights, at)),
        None => present,
    }
}

/// Fills `terms` with the errors under the old `bias`, and returns `sum b_j`, `sum b_j error_j` and
/// `sum b_j cq_j`. The last four may run into the next row's ratings, which get weight zero.
#[inline(always)]
fn compute_errors<S: Simd, const V: usize>(
    simd: S,
    inputs: &SweepInputs<'_>,
    span: std::ops::Range<usize>,
    own: &[f32],
    bias: f32,
    terms: &mut [RatingTerms],
) -> [f32; 3] {
    let SweepInputs { csr, targets, other_factors, other_states, .. } = *inputs;
    let (indices, rating_weights) = (&csr.indices[..], csr.weights.as_deref());
    let (first, stride) = (load::<S, V>(simd, own, 0), 2 * const_width::<V>(own.len()));
    let zero = f32x4::splat(simd, 0.0);
    let (mut total, mut weighted, mut bias_variance_term) = (zero, zero, zero);
    for (at, terms) in span.clone().step_by(4).zip(terms) {
        if let Some(next) = indices.get(at + PREFETCH_DISTANCE..at + PREFETCH_DISTANCE + 4) {
            for &j in next {
                prefetch_row(other_factors, j as usize * stride, 16 * V);
                prefetch(other_states, j as usize);
            }
        }
        let (mut products, mut states) = ([zero; 4], [zero; 4]);
        for (lane, j) in load_four(indices, at).into_iter().enumerate() {
            products[lane] = partial_dot(simd, &first, own, other_factors, j as usize * stride);
            states[lane] = other_states[j as usize].vector(simd);
        }
        let [biases, variances, weights, _] = transpose(states);
        let weights = weights * sample_weights(simd, rating_weights, at, span.end);
        let errors = f32x4::load_array(simd, load_four(targets, at))
            - bias
            - biases
            - horizontal_sums(products);
        *terms = RatingTerms { weights: weights.to_array(), errors: errors.to_array() };
        total += weights;
        weighted = weights.mul_add(errors, weighted);
        bias_variance_term = weights.mul_add(variances, bias_variance_term);
    }
    let sums = horizontal_sums([total, weighted, bias_variance_term, zero]).to_array();
    [sums[0], sums[1], sums[2]]
}

/// The sufficient statistics of each vector of a group of factors: `sum b_j e_j V_jf`, `A_f` and
/// `B_f`.
#[inline(always)]
fn sufficient_statistics<S: Simd, const V: usize>(
    simd: S,
    inputs: &SweepInputs<'_>,
    indices: &[u32],
    terms: &[RatingTerms],
    group: usize,
) -> [[f32x8<S>; 3]; V] {
    let (width, other_factors) = (const_width::<V>(inputs.width), inputs.other_factors);
    let mut sums = [[f32x8::splat(simd, 0.0); 3]; V];
    for (indices, terms) in indices.chunks(4).zip(terms) {
        for lane in 0..4 {
            let Some(&j) = indices.get(lane) else { break };
            let record = &other_factors[j as usize * 2 * width..j as usize * 2 * width + 2 * width];
            let (means, variances) =
                (load::<S, V>(simd, record, group), load::<S, V>(simd, record, width + group));
            let (weight, error) =
                (f32x8::splat(simd, terms.weights[lane]), f32x8::splat(simd, terms.errors[lane]));
            for (f, [correlation, a, b]) in sums.iter_mut().enumerate() {
                let weighted = weight * means[f];
                *correlation = weighted.mul_add(error, *correlation);
                *a = weighted.mul_add(means[f], *a);
                *b = weight.mul_add(variances[f], *b);
            }
        }
    }
    sums
}

/// Sets the variances of the eight factors from `at` on, and takes an Adam step on their means.
/// Returns their terms of `S`.
#[inline(always)]
fn update_factors<S: Simd>(
    simd: S,
    inputs: &SweepInputs<'_>,
    [correlation, a, b]: [f32x8<S>; 3],
    (own, moments, means): (&mut [f32], &mut [f32], &mut [f32]),
    sums: &mut [f32],
    at: usize,
) -> f32x8<S> {
    let (tau, adam, second) = (inputs.precision, &inputs.adam, means.len() + at);
    let ([u], [mean]) = (load(simd, own, at), load(simd, means, at));
    let ([prior], [mask]) = (load(simd, inputs.prior_precisions, at), load(simd, inputs.mask, at));
    let c = mask / (a + b).mul_add(tau, prior);
    let gradient = (correlation - b * u) * tau - (u - mean) * prior;
    let ([g1], [g2]) = (load(simd, moments, at), load(simd, moments, second));
    let g1 = g1 * adam.decays[0] + gradient * (1.0 - adam.decays[0]);
    let g2 = g2 * adam.decays[1] + gradient * gradient * (1.0 - adam.decays[1]);
    let step_scale = if adam.scaled { c.sqrt() } else { mask };
    let moved = u + step_scale * g1 * (adam.step * adam.corrections[0])
        / ((g2 * adam.corrections[1]).sqrt() + 1e-8);
    store([g1], moments, at);
    store([g2], moments, second);
    store([moved], own, at);
    store([c], own, second);
    store([moved], means, at);
    let ([squares], [variances]) = (load(simd, sums, at), load(simd, sums, second));
    store([moved.mul_add(moved, squares)], sums, at);
    store([c + variances], sums, second);
    u * u * b + c * (a + b)
}

#[cfg(test)]
mod tests;
