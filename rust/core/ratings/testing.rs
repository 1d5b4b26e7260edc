//! Small inputs and a numerical derivative, for the unit tests.

use rand::RngExt;

use super::triplets::{Rating, Triplets};
use crate::linalg::{RowMatrix, dot};
use crate::random::{normal, stream};

/// Noisy ratings of a rank-2 model, for random pairs.
pub(super) fn sample(users: usize, items: usize, ratings: usize, weighted: bool) -> Triplets {
    let mut rng = stream(0, 0, 0);
    let [u, v] =
        [users, items].map(|rows| RowMatrix::random(&vec![1.0; rows], 2, 2, 0.6, rows as u64));
    let mut rating = |_| {
        let (i, j) = (rng.random_range(0..users), rng.random_range(0..items));
        Rating {
            rows: [i as u32, j as u32],
            value: dot(u.row(i), v.row(j)) + 0.3 * normal(&mut rng),
        }
    };
    Triplets {
        sizes: [users + 1, items + 1],
        ratings: (0..ratings).map(&mut rating).collect(),
        weights: weighted.then(|| (0..ratings).map(|k| 0.5 + 0.5 * (k % 3) as f32).collect()),
    }
}

/// The derivative of `loss` in coordinate `index` at `point`, by central differences.
pub(super) fn derivative(loss: impl Fn(&[f64]) -> f64, point: &[f32], index: usize) -> f64 {
    let at = |shift: f64| {
        let mut x: Vec<_> = point.iter().copied().map(f64::from).collect();
        x[index] += shift;
        loss(&x)
    };
    (at(1e-5) - at(-1e-5)) / 2e-5
}
