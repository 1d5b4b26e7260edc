//! One pass over a chunk of rows: each gets its bias, its variances and one Adam step.
//!
//! Written for users, with `j` over the row's ratings, `b`, `q`, `V` and `D` the partners' weights,
//! biases, factors and variances, and `Normal(M, s)` the prior:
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

use fearless_simd::{Simd, f32x8, prelude::*};

use crate::kernels::prefetch;
use crate::ratings::lanes::{AHEAD, fetch, known, load, product, store};
use crate::ratings::lists::Lists;

/// What a row has beside its factors.
#[derive(Clone, Copy, Debug)]
#[repr(C, align(16))]
pub(super) struct Scalars {
    pub(super) bias: f32,
    pub(super) variance: f32,
    pub(super) weight: f32,
    /// `S`, the expected squared error of the row's ratings.
    pub(super) error: f32,
}

/// The settings of one Adam step.
#[derive(Clone, Copy)]
pub(super) struct Adam {
    pub(super) step: f32,
    pub(super) decays: [f32; 2],
    /// `1 / (1 - decay^epoch)`.
    pub(super) corrections: [f32; 2],
    /// Whether the step is in units of the posterior deviation.
    pub(super) scaled: bool,
}

/// What all chunks of a sweep read. A row of a table is `width` means, then `width` variances.
pub(super) struct Shared<'a> {
    pub(super) lists: &'a Lists,
    pub(super) targets: &'a [f32],
    pub(super) partner_factors: &'a [f32],
    pub(super) partner_scalars: &'a [Scalars],
    pub(super) width: usize,
    pub(super) precision: f32,
    /// `1 / sp`.
    pub(super) bias_precision: f32,
    /// `1 / s_f`.
    pub(super) prior_precisions: &'a [f32],
    /// 1 for a factor and 0 for padding, which keeps a mean and a variance of 0.
    pub(super) live: &'a [f32],
    pub(super) adam: Adam,
}

pub(super) struct Rows<'a> {
    pub(super) first: usize,
    pub(super) factors: &'a mut [f32],
    /// Adam's first moments, then its second.
    pub(super) moments: &'a mut [f32],
    pub(super) scalars: &'a mut [Scalars],
    pub(super) bias_means: &'a [f32],
    /// `M`, in rows `stride` apart. Each is replaced by the new `U`, or by zeros without ratings.
    pub(super) means: &'a mut [f32],
    pub(super) stride: usize,
}

/// Sums over the rows that have ratings.
pub(super) struct Sums {
    /// Of `S`.
    pub(super) error: f64,
    /// Of `S^2 / n`.
    pub(super) error_squares: f64,
    /// Of `e^2`, weighted by the sample weights alone.
    pub(super) residuals: f64,
    /// Of `U_f^2` for each factor, then of `C_f`.
    pub(super) moments: Vec<f32>,
}

#[inline(always)]
pub(super) fn sweep<S: Simd, const V: usize>(simd: S, shared: &Shared<'_>, rows: Rows<'_>) -> Sums {
    let Shared { lists, partner_factors, partner_scalars, precision: tau, adam, .. } = *shared;
    let width = known::<V>(shared.width);
    let mut sums =
        Sums { error: 0.0, error_squares: 0.0, residuals: 0.0, moments: vec![0.0; 2 * width] };
    let zero = f32x8::splat(simd, 0.0);
    // For each rating of the row: b_j times its sample weight, and d_j less the old bias.
    let mut terms: Vec<[f32; 2]> = Vec::new();
    for (index, scalars) in rows.scalars.iter_mut().enumerate() {
        let (span, count) = (lists.span(rows.first + index), lists.counts[rows.first + index]);
        let own = &mut rows.factors[2 * width * index..][..2 * width];
        let moments = &mut rows.moments[2 * width * index..][..2 * width];
        let means = &mut rows.means[rows.stride * index..][..width];
        if span.is_empty() {
            scalars.bias = rows.bias_means[index];
            own[..width].copy_from_slice(means);
            means.fill(0.0);
            continue;
        }
        if terms.len() < span.len() {
            terms.resize(span.len(), [0.0; 2]);
        }
        let (partners, terms) = (&lists.partners[span.clone()], &mut terms[..span.len()]);
        let (first, old_bias) = (load::<S, V>(simd, own, 0), scalars.bias);
        let (mut weights, mut weighted, mut doubt) = (0.0, 0.0, 0.0);
        let ratings = partners.iter().zip(&shared.targets[span.clone()]);
        for ((k, (&j, &target)), term) in span.clone().zip(ratings).zip(terms.iter_mut()) {
            if let Some(&next) = lists.partners.get(k + AHEAD) {
                fetch(partner_factors, next as usize * 2 * width, 16 * V);
                prefetch(partner_scalars, next as usize);
            }
            let partner = partner_scalars[j as usize];
            let fitted =
                product(simd, &first, &own[..width], partner_factors, j as usize * 2 * width);
            let (b, d) =
                (partner.weight * lists.weight(k), target - old_bias - partner.bias - fitted);
            *term = [b, d];
            weights += b;
            weighted += b * d;
            doubt += b * partner.variance;
        }
        let variance = (tau * weights + shared.bias_precision).recip();
        let shift = variance
            * (tau * weighted + (rows.bias_means[index] - old_bias) * shared.bias_precision);

        let (mut squares, mut residuals, mut spread) = (0.0, 0.0, zero);
        let mut group = 0;
        while group < width {
            let (mut pull, mut a, mut b) = ([zero; V], [zero; V], [zero; V]);
            (squares, residuals) = (0.0, 0.0);
            for (&j, &[weight, d]) in partners.iter().zip(terms.iter()) {
                let record = &partner_factors[j as usize * 2 * width..][..2 * width];
                let (v, d_var) =
                    (load::<S, V>(simd, record, group), load::<S, V>(simd, record, width + group));
                let e = d - shift;
                squares += weight * e * e;
                residuals += e * e;
                let (weight, e) = (f32x8::splat(simd, weight), f32x8::splat(simd, e));
                for f in 0..V {
                    let weighted = weight * v[f];
                    pull[f] = weighted.mul_add(e, pull[f]);
                    a[f] = weighted.mul_add(v[f], a[f]);
                    b[f] = weight.mul_add(d_var[f], b[f]);
                }
            }
            for f in 0..V {
                let at = group + 8 * f;
                let ([u], [mean]) = (load::<S, 1>(simd, own, at), load::<S, 1>(simd, means, at));
                let [prior] = load::<S, 1>(simd, shared.prior_precisions, at);
                let [live] = load::<S, 1>(simd, shared.live, at);
                let c = live / (a[f] + b[f]).mul_add(tau, prior);
                spread += u * u * b[f] + c * (a[f] + b[f]);
                let gradient = (pull[f] - b[f] * u) * tau - (u - mean) * prior;
                let ([g1], [g2]) =
                    (load::<S, 1>(simd, moments, at), load::<S, 1>(simd, moments, width + at));
                let g1 = g1 * adam.decays[0] + gradient * (1.0 - adam.decays[0]);
                let g2 = g2 * adam.decays[1] + gradient * gradient * (1.0 - adam.decays[1]);
                let unit = if adam.scaled { c.sqrt() } else { live };
                let u = u + unit * g1 * (adam.step * adam.corrections[0])
                    / ((g2 * adam.corrections[1]).sqrt() + 1e-8);
                store([g1], moments, at);
                store([g2], moments, width + at);
                store([u], own, at);
                store([c], own, width + at);
                store([u], means, at);
                store(
                    [u.mul_add(u, load::<S, 1>(simd, &sums.moments, at)[0])],
                    &mut sums.moments,
                    at,
                );
                store(
                    [c + load::<S, 1>(simd, &sums.moments, width + at)[0]],
                    &mut sums.moments,
                    width + at,
                );
            }
            group += 8 * V;
        }
        if let Some(sample) = &lists.weights {
            residuals = sample[span]
                .iter()
                .zip(terms.iter())
                .map(|(w, t)| w * (t[1] - shift).powi(2))
                .sum();
        }
        let error = squares + doubt + weights * variance + spread.reduce_sum();
        *scalars = Scalars { bias: old_bias + shift, variance, weight: scalars.weight, error };
        sums.error += f64::from(error);
        sums.error_squares += f64::from(error * (error / count));
        sums.residuals += f64::from(residuals);
    }
    sums
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Control;
    use crate::ratings::table::{Table, by_width};
    use crate::ratings::testing::{sample, slope};

    /// Minus the expected log joint of one user, given its bias and factors, and its `S`.
    fn objective(shared: &Shared<'_>, x: &[f64], variances: &[f64], prior: &[f32]) -> (f64, f64) {
        let (width, mut error) = (shared.width, 0.0);
        for (j, target, weight) in shared.lists.row(0) {
            let record = &shared.partner_factors[2 * width * j..];
            let Scalars { bias, variance, weight: b, .. } = shared.partner_scalars[j];
            let mut e = f64::from(target - bias) - x[width];
            let mut doubt = f64::from(variance) + variances[width];
            for f in 0..width {
                let (v, d) = (f64::from(record[f]), f64::from(record[width + f]));
                e -= x[f] * v;
                doubt += x[f] * x[f] * d + variances[f] * (v * v + d);
            }
            error += f64::from(weight * b) * (e * e + doubt);
        }
        let penalty: f64 =
            x.iter().zip(prior).map(|(x, &m)| 3.0 * (x - f64::from(m)).powi(2)).sum();
        (0.5 * (f64::from(shared.precision) * error + penalty), error)
    }

    #[test]
    fn a_row_agrees_with_its_objective() {
        let lists = Lists::new(&sample(1, 12, 20, true), 0, &Control::default()).unwrap();
        for width in [8, 16, 32, 64] {
            let mut partners = Table::random(&[1.0; 13], 2 * width, 2 * width, 0.2, 1);
            (0..13).for_each(|j| partners.row_mut(j)[width..].iter_mut().for_each(|d| *d *= *d));
            let scalars = |j: usize| Scalars {
                bias: 0.05 * j as f32,
                variance: 0.02,
                weight: 0.5 + 0.1 * j as f32,
                error: 0.0,
            };
            let shared = Shared {
                lists: &lists,
                targets: &lists.values,
                partner_factors: &partners.data,
                partner_scalars: &(0..13).map(scalars).collect::<Vec<_>>(),
                width,
                precision: 1.7,
                bias_precision: 3.0,
                prior_precisions: &vec![3.0; width],
                live: &vec![1.0; width],
                adam: Adam {
                    step: 0.5,
                    decays: [0.5, 0.9],
                    corrections: [2.0, 10.0],
                    scaled: true,
                },
            };
            let start = Table::random(&[1.0; 2], 2 * width, 2 * width, 0.2, 2);
            let (mut factors, prior) = (start.row(0).to_vec(), &start.row(1)[..=width]);
            let (mut moments, mut own) = (vec![0.0; 2 * width], [scalars(3)]);
            let rows = Rows {
                first: 0,
                factors: &mut factors,
                moments: &mut moments,
                scalars: &mut own,
                bias_means: &prior[width..],
                means: &mut prior.to_vec(),
                stride: width,
            };
            by_width!(width, sweep(&shared, rows));

            let point = [&start.row(0)[..width], &[own[0].bias]].concat();
            let variances: Vec<_> =
                factors[width..].iter().chain([&own[0].variance]).map(|&c| f64::from(c)).collect();
            let loss = |x: &[f64]| objective(&shared, x, &variances, prior).0;
            assert!(slope(loss, &point, width).abs() < 1e-4, "the bias is at its optimum");
            for f in 0..width {
                let gradient = -slope(loss, &point, f);
                assert!((f64::from(2.0 * moments[f]) - gradient).abs() < 1e-4);
                let mut further = point.clone();
                further[f] += 1.0;
                let curvature = slope(loss, &further, f) + gradient;
                assert!((variances[f] * curvature - 1.0).abs() < 1e-4);
                let step = 0.5 * variances[f].sqrt() * gradient.signum();
                assert!((f64::from(factors[f] - point[f]) - step).abs() < 1e-4);
            }
            let point: Vec<_> = point.into_iter().map(f64::from).collect();
            let expected = objective(&shared, &point, &variances, prior).1;
            assert!((f64::from(own[0].error) / expected - 1.0).abs() < 1e-5);
        }
    }
}
