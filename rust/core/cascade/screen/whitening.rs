//! Whitened features: linear combinations of the numeric features that are uncorrelated within the
//! classes (ZCA of the standardised features).
//!
//! A tree cuts along the axes. Where features are correlated, the boundary between two classes runs
//! across them, and is a staircase of many splits. Each whitened feature is a feature less what the
//! others say of it, so one split on it is an oblique cut.

use super::terms::Terms;
use super::{LinearFit, LinearVector};
use crate::cascade::targets::Targets;
use crate::lars::Linear;
use crate::linalg::{add_outer, symmetric_eigen};
use crate::tree::BinnedMatrix;
use crate::{Control, Result};

/// The most features that are whitened. With more, nothing is.
pub(in crate::cascade) const MAX_WHITENED: usize = 64;
/// The most rows from which the covariance is estimated.
const SAMPLE_ROWS: usize = 16_384;
/// Added to each eigenvalue, so that the rounding of collinear features isn't magnified.
const EIGENVALUE_FLOOR: f64 = 0.01;

/// Fits the whitening to `rows`, and applies it to them. `None` unless 2 to [`MAX_WHITENED`]
/// features are numbers of more than two values.
pub(in crate::cascade) fn whiten(
    binned: &BinnedMatrix,
    (targets, rows): (&Targets, &[u32]),
    control: &Control,
) -> Result<Option<LinearFit>> {
    let is_numeric = |&feature: &usize| {
        binned.centres(feature).len() > 2 && binned.locations[feature].info.encoding.is_none()
    };
    let numeric = Vec::from_iter((0..binned.width()).filter(is_numeric).map(|j| (j as u32, 1.0)));
    if numeric.len() > MAX_WHITENED {
        return Ok(None);
    }
    let terms = Terms::new(binned, (targets, rows), &numeric, control)?.terms;
    let n = terms.len();
    if n < 2 {
        return Ok(None);
    }

    let (mut squares, mut total) = (vec![0.0; n * n], 0.0);
    let mut classes = vec![(0.0, vec![0.0; n]); targets.outputs()];
    let (mut codes, mut x) = (vec![0; binned.width()], vec![0.0; n]);
    for &row in rows.iter().step_by(rows.len().div_ceil(SAMPLE_ROWS)) {
        binned.copy_rows(&[row], &mut codes);
        for (x, term) in x.iter_mut().zip(&terms) {
            *x = term.table[usize::from(codes[term.feature as usize])].into();
        }
        let weight = targets.weight(row as usize);
        let class = &mut classes[targets.labels.get(row as usize).map_or(0, |&c| c.into())];
        class.1.iter_mut().zip(&x).for_each(|(sum, x)| *sum += weight * x);
        add_outer(&mut squares, &x, weight);
        (class.0, total) = (class.0 + weight, total + weight);
    }
    for (weight, sums) in classes.iter().filter(|class| class.0 > 0.0) {
        add_outer(&mut squares, sums, -1.0 / weight);
    }
    squares.iter_mut().for_each(|sum| *sum /= total);

    let mut inverse_root = vec![0.0; n * n];
    for (value, axis) in symmetric_eigen(squares, n) {
        add_outer(&mut inverse_root, &axis, (value.max(0.0) + EIGENVALUE_FLOOR).sqrt().recip());
    }
    let coefficients = inverse_root.chunks(n).map(<[f64]>::to_vec).collect();
    let map = Linear { features: (0..n).collect(), coefficients, intercepts: vec![0.0; n] };
    let (vector, variances) = LinearVector::mean(&[map], &terms);
    let mut held_out = vec![0.0; targets.rows() * n];
    vector.apply_to_rows(binned, rows, &mut held_out);
    Ok(Some(LinearFit { vector, variances, held_out }))
}
