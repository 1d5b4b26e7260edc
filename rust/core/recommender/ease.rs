//! EASE (Steck, 2019) on the most popular items, the *head*: the exact ridge regression of each on
//! all the others. Its weights are `B_ij = -P_ij / P_jj`, where `P` is the inverse of `X'X + 40 I`.
//!
//! Head items have the data for a light penalty. Unlike the [ridge on neighbours](super::ridge), it
//! also learns that two items exclude each other, which matters most in a small catalogue.

use super::neighbors::Interactions;
use crate::Result;
use crate::file::{Reader, Writer, check};
use crate::kernels::simd;
use crate::linalg::{Cholesky, RowMatrix};

const HEAD_ITEMS: usize = 512;
const PENALTY: f64 = 40.0;
/// The position of an item that is not in the head.
const TAIL: u16 = u16::MAX;

pub(super) struct Ease {
    head: Vec<u32>,
    /// Each item's position in `head`.
    positions: Vec<u16>,
    /// `B`, with a zero diagonal.
    weights: RowMatrix,
}

impl Ease {
    /// `popular` has all items, by descending number of users.
    pub(super) fn new(interactions: &Interactions, popular: &[u32]) -> Self {
        let head = popular[..popular.len().min(HEAD_ITEMS)].to_vec();
        let (n, positions) = (head.len(), positions(&head, popular.len()));
        let (mut counts, mut own) = (vec![0u32; n * n], Vec::new());
        for user in 0..interactions.by_user.rows() {
            let all = interactions.by_user.row(user).0.iter().map(|&item| positions[item as usize]);
            own.clear();
            own.extend(all.filter(|&at| at != TAIL).map(usize::from));
            own.sort_unstable();
            for (first, &i) in own.iter().enumerate() {
                own[first..].iter().for_each(|&j| counts[i * n + j] += 1);
            }
        }
        let mut gram = Vec::from_iter(counts.into_iter().map(f64::from));
        gram.iter_mut().step_by(n + 1).for_each(|diagonal| *diagonal += PENALTY);

        let root = Cholesky::new(gram, n, 0.0).whitening(1.0);
        let transposed = RowMatrix::build(n, n, |j, row| {
            row.iter_mut().enumerate().for_each(|(i, x)| *x = root.row(i)[j]);
        });
        let inverse = root.matmul(&transposed);
        let factors = Vec::from_iter((0..n).map(|j| -inverse.row(j)[j].max(1e-30).recip()));
        let weights = RowMatrix::build(n, n, |i, row| {
            (0..n).for_each(|j| row[j] = inverse.row(i)[j] * factors[j]);
            row[i] = 0.0;
        });
        Self { head, positions, weights }
    }

    /// Writes `x B` for the history `x` of these distinct items.
    pub(super) fn sum_rows(&self, items: &[u32], sums: &mut Vec<f32>) {
        sums.clear();
        sums.resize(self.head.len(), 0.0);
        let positions = items.iter().map(|&item| self.positions[item as usize]);
        simd!(_ => {
            for at in positions.filter(|&at| at != TAIL) {
                sums.iter_mut().zip(self.weights.row(at.into())).for_each(|(sum, x)| *sum += x);
            }
        });
    }

    /// An item's entry among the sums, or 0 if it is not in the head.
    #[inline]
    pub(super) fn signal(&self, sums: &[f32], item: u32) -> f32 {
        sums.get(usize::from(self.positions[item as usize])).copied().unwrap_or(0.0)
    }

    pub(super) fn write(&self, writer: &mut Writer) {
        writer.array("ease.items", &self.head);
        writer.array("ease.weights", &self.weights.data[..]);
    }

    pub(super) fn read(reader: &Reader<'_>, items: usize) -> Result<Self> {
        let head = reader.array::<u32>("ease.items")?;
        let n = head.len();
        check(n < TAIL.into() && head.iter().all(|&item| (item as usize) < items), "the head")?;
        let weights = RowMatrix::from_slice(&reader.floats::<f32>("ease.weights", n * n)?, n, n);
        Ok(Self { positions: positions(&head, items), head, weights })
    }
}

fn positions(head: &[u32], items: usize) -> Vec<u16> {
    let mut positions = vec![TAIL; items];
    head.iter().zip(0..).for_each(|(&item, at)| positions[item as usize] = at);
    positions
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::recommender::events::Events;

    /// Each column of `B` must make the gradient `(X'X + penalty I) B - X'X` zero off the diagonal.
    #[test]
    fn the_weights_solve_the_ridge_regressions() {
        let takes = |user: u32, item: u32| (user * user + 3 * user * item + item) % 7 < 3;
        let mut events = Events::default();
        for user in 0..300 {
            events.rows.push_row((0..9).filter(|&item| takes(user, item)).map(|item| (item, ())));
        }
        let ease = Ease::new(&Interactions::new(&events, 9), &[4, 8, 0, 1, 2, 3, 5, 6, 7]);
        let gram = |i, j| (0..300).filter(|&user| takes(user, i) && takes(user, j)).count() as f32;
        let weight = |i: u32, j: u32| {
            let mut sums = Vec::new();
            ease.sum_rows(&[i], &mut sums);
            ease.signal(&sums, j)
        };
        for (i, j) in (0..81).map(|cell| (cell / 9, cell % 9)) {
            let fitted: f32 = (0..9).map(|k| gram(i, k) * weight(k, j)).sum();
            let gradient = fitted + PENALTY as f32 * weight(i, j) - gram(i, j);
            assert!(if i == j { weight(i, j) == 0.0 } else { gradient.abs() < 1e-2 }, "{i}, {j}");
        }
    }
}
