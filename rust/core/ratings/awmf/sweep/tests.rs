//! The kernel against the objective that it is derived from.

use super::*;
use crate::Control;
use crate::linalg::RowMatrix;
use crate::linalg::simd_rows::dispatch_width;
use crate::ratings::testing::{derivative, sample};

/// Minus the expected log joint of one user, given its bias and factors, and its `S`.
fn objective(inputs: &SweepInputs<'_>, x: &[f64], variances: &[f64], prior: &[f32]) -> (f64, f64) {
    let (width, mut error) = (inputs.width, 0.0);
    for (j, target, weight) in inputs.csr.row(0) {
        let record = &inputs.other_factors[2 * width * j..];
        let RowState { bias, variance, weight: b, .. } = inputs.other_states[j];
        let mut e = f64::from(target - bias) - x[width];
        let mut variance_term = f64::from(variance) + variances[width];
        for f in 0..width {
            let (v, d) = (f64::from(record[f]), f64::from(record[width + f]));
            e -= x[f] * v;
            variance_term += x[f] * x[f] * d + variances[f] * (v * v + d);
        }
        error += f64::from(weight * b) * (e * e + variance_term);
    }
    let penalty: f64 = x.iter().zip(prior).map(|(x, &m)| 3.0 * (x - f64::from(m)).powi(2)).sum();
    (0.5 * (f64::from(inputs.precision) * error + penalty), error)
}

#[test]
fn a_row_agrees_with_its_objective() {
    for (width, blocks) in [(8, 1), (16, 1), (32, 1), (64, 1), (8, 3), (64, 9)] {
        let csr = CsrRatings::in_blocks(&sample(2, 12, 43, true), 0, blocks, &Control::default())
            .unwrap();
        let mut items = RowMatrix::random(&[1.0; 13], 2 * width, 2 * width, 0.2, 1);
        (0..13).for_each(|j| items.row_mut(j)[width..].iter_mut().for_each(|d| *d *= *d));
        let states = |j: usize| RowState {
            bias: 0.05 * j as f32,
            variance: 0.02,
            weight: 0.5 + 0.1 * j as f32,
            error: 0.0,
        };
        let inputs = SweepInputs {
            csr: &csr,
            targets: &csr.values,
            other_factors: &items.data,
            other_states: &(0..13).map(states).collect::<Vec<_>>(),
            width,
            precision: 1.7,
            bias_precision: 3.0,
            prior_precisions: &vec![3.0; width],
            mask: &vec![1.0; width],
            adam: AdamStep {
                step: 0.5,
                decays: [0.5, 0.9],
                corrections: [2.0, 10.0],
                scaled: true,
            },
        };
        let start = RowMatrix::random(&[1.0; 2], 2 * width, 2 * width, 0.2, 2);
        let (mut factors, prior) = (start.row(0).to_vec(), &start.row(1)[..=width]);
        let (mut moments, mut own) = (vec![0.0; 2 * width], [states(3)]);
        let rows = ChunkRows {
            first: 0,
            factors: &mut factors,
            moments: &mut moments,
            states: &mut own,
            bias_means: &prior[width..],
            means: &mut prior.to_vec(),
            stride: width,
        };
        dispatch_width!(width, sweep(&inputs, rows));

        let point = [&start.row(0)[..width], &[own[0].bias]].concat();
        let variances: Vec<_> =
            factors[width..].iter().chain([&own[0].variance]).map(|&c| f64::from(c)).collect();
        let loss = |x: &[f64]| objective(&inputs, x, &variances, prior).0;
        assert!(derivative(loss, &point, width).abs() < 1e-4, "the bias is at its optimum");
        for f in 0..width {
            let mut point = point.clone();
            point[width] = if blocks > 1 { states(3).bias } else { own[0].bias };
            let gradient = -derivative(loss, &point, f);
            assert!((f64::from(2.0 * moments[f]) - gradient).abs() < 1e-4);
            let mut further = point.clone();
            further[f] += 1.0;
            let curvature = derivative(loss, &further, f) + gradient;
            assert!((variances[f] * curvature - 1.0).abs() < 1e-4);
            let step = 0.5 * variances[f].sqrt() * gradient.signum();
            assert!((f64::from(factors[f] - point[f]) - step).abs() < 1e-4);
        }
        let point: Vec<_> = point.into_iter().map(f64::from).collect();
        let expected = objective(&inputs, &point, &variances, prior).1;
        assert!((f64::from(own[0].error) / expected - 1.0).abs() < 1e-5);
    }
}
