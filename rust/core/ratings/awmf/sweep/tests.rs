//! The kernel against the objective that it is derived from.

use super::*;
use crate::Control;
use crate::linalg::Table;
use crate::linalg::simd_rows::by_width;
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
    let penalty: f64 = x.iter().zip(prior).map(|(x, &m)| 3.0 * (x - f64::from(m)).powi(2)).sum();
    (0.5 * (f64::from(shared.precision) * error + penalty), error)
}

#[test]
fn a_row_agrees_with_its_objective() {
    let lists = Lists::new(&sample(2, 12, 43, true), 0, &Control::default()).unwrap();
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
            adam: Adam { step: 0.5, decays: [0.5, 0.9], corrections: [2.0, 10.0], scaled: true },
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
