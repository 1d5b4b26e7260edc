//! Gauss-Legendre quadrature on [0, 1].

/// A point at which the integrand is evaluated, and its weight.
#[derive(Clone, Copy, Debug)]
pub(super) struct Point {
    pub(super) t: f64,
    pub(super) weight: f64,
}

/// The number of points for a tree with up to `players` players on a path.
///
/// `n` points are exact up to degree `2n - 1`, and the degree is below `d = players`. The integrand's
/// Bernstein coefficients are differences of leaf values, so on a Bernstein ellipse of radius `e^s`
/// it grows by at most `cosh(s)^d`, and the error falls as `exp(-2n²/d)`. Beyond 80 players, fewer
/// than `d / 2` points therefore bring it below rounding.
pub(super) fn points_needed(players: usize) -> usize {
    players.div_ceil(2).min((20 * players).isqrt() + 1)
}

/// The rule of `n` points: the roots of the Legendre polynomial of degree `n`, by Newton's method.
pub(super) fn gauss_legendre(n: usize) -> Vec<Point> {
    let degree = n as f64;
    let value_and_slope = |x: f64| {
        let next = |(lower, value): (f64, f64), k: usize| {
            (value, ((2 * k + 1) as f64 * x * value - k as f64 * lower) / (k + 1) as f64)
        };
        let (lower, value) = (1..n).fold((1.0, x), next);
        (value, degree * (lower - x * value) / (1.0 - x * x))
    };
    let point = |root: usize| {
        let mut x = (std::f64::consts::PI * (root as f64 + 0.75) / (degree + 0.5)).cos();
        // The guess has two digits right, and each step doubles them.
        for _ in 0..5 {
            let (value, slope) = value_and_slope(x);
            x -= value / slope;
        }
        Point { t: (1.0 - x) / 2.0, weight: 1.0 / ((1.0 - x * x) * value_and_slope(x).1.powi(2)) }
    };
    (0..n).map(point).collect()
}
