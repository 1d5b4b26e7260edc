//! Follows the solution from knot to knot as the penalty falls.
//!
//! With G the Gram matrix, B the coefficients and R = X'Y - GB the correlations, every active
//! feature has |R_j| = penalty and no other has more (|.| is the Euclidean norm over the targets).
//! Between knots B moves straight towards O, the least-squares fit on the active features, and R
//! towards E = X'Y - GO: at `r` times the penalty they are rB + (1 - r)O and rR + (1 - r)E.
//!
//! B and O are held as L'B and L'O, which an entering feature extends without changing.

use super::cholesky::{ActiveCholesky, Gram};
use crate::kernels::double::add_scaled;
use crate::kernels::simd;
use crate::{Control, Error, Result};

/// A feature with less than this share of its variance unexplained is collinear, and can't enter.
const COLLINEAR: f64 = 1e-10;
/// Below this share of the first penalty, correlations are rounding error and the path ends.
const NEGLIGIBLE: f64 = 1e-13;

/// One target's part of the state, in units of the first penalty.
struct TargetState {
    /// R and E, by feature.
    correlation: Vec<f64>,
    least_squares_correlation: Vec<f64>,
    /// L'B and L'O, by active feature.
    fit: Vec<f64>,
    least_squares_fit: Vec<f64>,
}

pub(crate) struct Homotopy {
    lasso: bool,
    max_active: usize,
    targets: Vec<TargetState>,
    cholesky: ActiveCholesky,
    /// Each feature's variance, and how much of it the active features leave unexplained.
    variance: Vec<f64>,
    unexplained: Vec<f64>,
    first_penalty: f64,
    /// The penalty, as a share of the first.
    relative_penalty: f64,
    /// For each feature, the `r` at which it would enter. The largest enters first.
    entry_ratios: Vec<f64>,
    entering: Option<usize>,
}

impl Homotopy {
    /// Starts at B = 0, from the diagonal of G and each target's X'y. The lasso takes one target.
    pub(crate) fn new(
        variance: Vec<f64>,
        mut correlations: Vec<Vec<f64>>,
        lasso: bool,
        max_active: usize,
    ) -> Result<Self> {
        debug_assert!(!lasso || correlations.len() == 1);
        let norm = |j: usize| match variance[j] > 0.0 {
            true => correlations.iter().fold(0.0, |norm: f64, target| norm.hypot(target[j])),
            false => 0.0,
        };
        let entry_ratios: Vec<f64> = (0..variance.len()).map(norm).collect();
        if !variance.iter().chain(&entry_ratios).all(|value| value.is_finite()) {
            return Err(Error::data("the products of X and y overflow; scale the values down"));
        }
        let (entering, first_penalty) = positive_argmax(&entry_ratios);
        let scale = if first_penalty > 0.0 { first_penalty } else { 1.0 };
        correlations.iter_mut().flatten().for_each(|value| *value /= scale);
        let start = |correlation: Vec<f64>| TargetState {
            least_squares_correlation: correlation.clone(),
            correlation,
            fit: Vec::new(),
            least_squares_fit: Vec::new(),
        };
        Ok(Self {
            lasso,
            max_active,
            targets: correlations.into_iter().map(start).collect(),
            cholesky: ActiveCholesky::default(),
            unexplained: variance.clone(),
            variance,
            first_penalty,
            relative_penalty: 1.0,
            entry_ratios,
            entering,
        })
    }

    pub(crate) fn penalty(&self) -> f64 {
        self.relative_penalty * self.first_penalty
    }

    /// The active features, in the order in which they entered.
    pub(crate) fn active(&self) -> &[usize] {
        self.cholesky.active()
    }

    /// For each target, the coefficients of the active features.
    pub(crate) fn coefficients(&self) -> Vec<Vec<f64>> {
        let solve = |target: &TargetState| {
            self.cholesky.solve(&target.fit).into_iter().map(|b| b * self.first_penalty).collect()
        };
        self.targets.iter().map(solve).collect()
    }

    /// Whether the path can go no further: the penalty is zero, or the active set is full.
    pub(crate) fn has_ended(&self) -> bool {
        self.penalty() == 0.0 || (self.entering.is_some() && self.active().len() >= self.max_active)
    }

    /// Moves to the next knot, or to `min_penalty` if that comes first. Returns whether
    /// the path can go on above `min_penalty`.
    pub(crate) fn step(
        &mut self,
        min_penalty: f64,
        gram: &mut Gram,
        control: &Control,
    ) -> Result<bool> {
        control.check()?;
        if let Some(feature) = self.entering.take() {
            let room = self.max_active - self.active().len();
            self.cholesky.prepare(feature, &self.entry_ratios, room, gram, control)?;
            self.enter(feature);
        }
        self.update_entry_ratios();
        let (mut entering, mut r) = positive_argmax(&self.entry_ratios);
        let mut leaving = None;
        if self.lasso {
            let (position, crossing) = positive_argmax(&self.zero_crossings());
            if crossing > r {
                (entering, leaving, r) = (None, position, crossing);
            }
        }
        if r * self.relative_penalty < NEGLIGIBLE {
            r = 0.0;
        }
        let min_ratio = (min_penalty / self.penalty()).min(1.0);
        self.advance(r.max(min_ratio));
        if r <= min_ratio {
            return Ok(false);
        }
        self.entering = entering;
        if let Some(position) = leaving {
            self.leave(position);
        }
        Ok(!self.has_ended())
    }

    fn enter(&mut self, feature: usize) {
        let column = self.cholesky.push(feature, self.unexplained[feature]);
        for target in &mut self.targets {
            let coefficient = target.least_squares_correlation[feature] / column[feature];
            add_scaled(&mut target.least_squares_correlation, -coefficient, column);
            target.fit.push(0.0);
            target.least_squares_fit.push(coefficient);
        }
        self.unexplained.iter_mut().zip(column).for_each(|(left, part)| *left -= part * part);
        self.unexplained[feature] = 0.0;
    }

    fn leave(&mut self, position: usize) {
        let TargetState { fit, least_squares_fit, least_squares_correlation, .. } =
            &mut self.targets[0];
        let column = self.cholesky.remove(position, &mut [fit, least_squares_fit]);
        fit.pop();
        add_scaled(least_squares_correlation, least_squares_fit.pop().unwrap_or(0.0), &column);
        self.unexplained.iter_mut().zip(column).for_each(|(left, part)| *left += part * part);
        self.cholesky.active().iter().for_each(|&j| self.unexplained[j] = 0.0);
    }

    fn advance(&mut self, r: f64) {
        let interpolate = |now: &mut [f64], end: &[f64]| {
            now.iter_mut().zip(end).for_each(|(now, end)| *now = r * *now + (1.0 - r) * end);
        };
        for target in &mut self.targets {
            interpolate(&mut target.correlation, &target.least_squares_correlation);
            interpolate(&mut target.fit, &target.least_squares_fit);
        }
        self.relative_penalty *= r;
    }

    /// With u = r / (1 - r), a feature enters where |uR + E| = u * penalty: the positive root of
    /// `slack` u^2 - 2 (R.E) u - |E|^2, for `slack` = penalty^2 - |R|^2.
    fn update_entry_ratios(&mut self) {
        let width = self.entry_ratios.len();
        let mut sums = vec![0.0; 3 * width];
        let (rr, rest) = sums.split_at_mut(width);
        let (re, ee) = rest.split_at_mut(width);
        let (unexplained, variance) = (&self.unexplained[..width], &self.variance[..width]);
        let (targets, relative_penalty, entry_ratios) =
            (&self.targets, self.relative_penalty, &mut self.entry_ratios[..width]);
        simd!(_ => {
            let (rr, re, ee) = (&mut rr[..width], &mut re[..width], &mut ee[..width]);
            for target in targets {
                let (r, e) = (&target.correlation[..width], &target.least_squares_correlation[..width]);
                for j in 0..width {
                    rr[j] += r[j] * r[j];
                    re[j] += r[j] * e[j];
                    ee[j] += e[j] * e[j];
                }
            }
            for j in 0..width {
                let slack = (relative_penalty * relative_penalty - rr[j]).max(0.0);
                let root = (re[j] * re[j] + slack * ee[j]).sqrt();
                // Of the two forms of the root, this takes the one that avoids cancellation.
                let (numerator, denominator) =
                    if re[j] >= 0.0 { (re[j] + root, slack) } else { (ee[j], root - re[j]) };
                let can_enter = (unexplained[j] > COLLINEAR * variance[j]) & (numerator > 0.0);
                entry_ratios[j] = if can_enter { numerator / (numerator + denominator) } else { 0.0 };
            }
        });
    }

    /// For each active feature, the `r` at which its coefficient would pass zero, or else zero.
    fn zero_crossings(&self) -> Vec<f64> {
        let target = &self.targets[0];
        let (now, end) =
            (self.cholesky.solve(&target.fit), self.cholesky.solve(&target.least_squares_fit));
        let crossing = |(k, &feature): (usize, &usize)| {
            let sign = target.correlation[feature].signum();
            let (now, end) = ((sign * now[k]).max(0.0), sign * end[k]);
            if end < 0.0 { end / (end - now) } else { 0.0 }
        };
        self.active().iter().enumerate().map(crossing).collect()
    }
}

/// The first position of the largest value and that value, if any is positive.
fn positive_argmax(values: &[f64]) -> (Option<usize>, f64) {
    let keep = |best: (_, f64), (k, &value): (_, &f64)| {
        if value > best.1 { (Some(k), value) } else { best }
    };
    values.iter().enumerate().fold((None, 0.0), keep)
}
