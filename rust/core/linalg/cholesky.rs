//! Small dense algebra in `f64`: Gram matrices, Cholesky factors and what follows from them.

use rayon::prelude::*;

use super::Table;
use crate::kernels::simd;

/// The upper triangle of `table' table`, row-major in a full square.
pub(crate) fn gram(table: &Table) -> Vec<f64> {
    let n = table.width();
    let rows = table.rows().div_ceil(64).max(512);
    let partial = |chunk: &[f32]| {
        let (mut sums, mut four) = (vec![0.0; n * n], vec![0.0; 4 * n]);
        simd!(_simd => {
            // Four rows at a time, so that each sum is loaded and stored a quarter as often.
            for rows in chunk.chunks(4 * n) {
                four.iter_mut().zip(rows).for_each(|(wide, &value)| *wide = f64::from(value));
                four[rows.len()..].fill(0.0);
                let (a, b, c, d) = (&four[..n], &four[n..2 * n], &four[2 * n..3 * n], &four[3 * n..]);
                for (i, sums) in sums.chunks_exact_mut(n).enumerate() {
                    let (ai, bi, ci, di) = (a[i], b[i], c[i], d[i]);
                    let from = i / 16 * 16;
                    let columns = a[from..].iter().zip(&b[from..]).zip(&c[from..]).zip(&d[from..]);
                    for (sum, (((a, b), c), d)) in sums[from..].iter_mut().zip(columns) {
                        *sum += (ai * a + bi * b) + (ci * c + di * d);
                    }
                }
            }
        });
        sums
    };
    let parts: Vec<_> = table.data.par_chunks((rows * n).max(1)).map(partial).collect();
    (0..n * n).map(|cell| parts.iter().map(|part| part[cell]).sum()).collect()
}

/// An upper triangular `R` with `R' R = G`, for a positive semi-definite `G`.
pub(crate) struct Cholesky {
    upper: Vec<f64>,
    n: usize,
}

impl Cholesky {
    /// Reads the upper triangle of `gram`. A column of which the earlier ones leave at most a share
    /// `tolerance` of the squared length is dependent: its row of `R` is zero.
    pub(crate) fn new(mut gram: Vec<f64>, n: usize, tolerance: f64) -> Self {
        let diagonal: Vec<_> = (0..n).map(|i| gram[i * n + i]).collect();
        for i in 0..n {
            let (row, below) = gram[i * n..].split_at_mut(n);
            let independent = row[i] > tolerance * diagonal[i] && row[i] > 1e-60;
            let factor = if independent { row[i].sqrt().recip() } else { 0.0 };
            row[i..].iter_mut().for_each(|value| *value *= factor);
            for (j, later) in (i + 1..).zip(below.chunks_exact_mut(n)) {
                later[j..].iter_mut().zip(&row[j..]).for_each(|(value, r)| *value -= row[j] * r);
            }
        }
        Self { upper: gram, n }
    }

    /// Replaces `b` by the `x` with `G x = b`, which is zero in dependent columns.
    pub(crate) fn solve(&self, b: &mut [f64]) {
        for (i, row) in self.upper.chunks_exact(self.n).enumerate() {
            let x = if row[i] > 0.0 { b[i] / row[i] } else { 0.0 };
            b[i] = x;
            b[i + 1..].iter_mut().zip(&row[i + 1..]).for_each(|(b, r)| *b -= r * x);
        }
        self.back_substitute(b);
    }

    fn back_substitute(&self, b: &mut [f64]) {
        for (i, row) in self.upper.chunks_exact(self.n).enumerate().rev() {
            let later: f64 = row[i + 1..].iter().zip(&b[i + 1..]).map(|(r, x)| r * x).sum();
            b[i] = if row[i] > 0.0 { (b[i] - later) / row[i] } else { 0.0 };
        }
    }

    /// `factor R^-1`. A table times `R^-1` has orthonormal columns, as by Gram-Schmidt, and zeros
    /// in the dependent ones.
    pub(crate) fn whitening(&self, factor: f64) -> Table {
        self.of_identity(factor, Self::back_substitute)
    }

    /// `G^-1`.
    pub(crate) fn inverse(&self) -> Table {
        self.of_identity(1.0, Self::solve)
    }

    fn of_identity(&self, factor: f64, apply: impl Fn(&Self, &mut [f64])) -> Table {
        let mut result = Table::zeros(self.n, self.n);
        for j in 0..self.n {
            let mut column = vec![0.0; self.n];
            column[j] = factor;
            apply(self, &mut column);
            column.iter().enumerate().for_each(|(i, &value)| result.row_mut(i)[j] = value as f32);
        }
        result
    }

    /// The length of column `i` that the earlier columns leave.
    pub(crate) fn pivot(&self, i: usize) -> f64 {
        self.upper[i * self.n + i]
    }

    /// The factor of a table's own Gram matrix.
    pub(crate) fn of(table: &Table, tolerance: f64) -> Self {
        Self::new(gram(table), table.width(), tolerance)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whitening_gives_orthonormal_columns_and_drops_dependent_ones() {
        let mut table = Table::random(&[1.0; 1301], 19, 19, 1.0, 7);
        for i in 0..table.rows() {
            let row = table.row_mut(i);
            row[3] = row[0] - 2.0 * row[1];
        }
        let white = table.times(&Cholesky::of(&table, 1e-10).whitening(1.0));
        for (a, b) in (0..19).flat_map(|a| (0..19).map(move |b| (a, b))) {
            let found: f32 = (0..white.rows()).map(|i| white.row(i)[a] * white.row(i)[b]).sum();
            assert!((found - f32::from(a == b && a != 3)).abs() < 1e-4, "({a}, {b}): {found}");
        }
    }

    #[test]
    fn solves_a_system() {
        let mut b = [8.0, 7.0];
        Cholesky::new(vec![4.0, 2.0, f64::NAN, 3.0], 2, 0.0).solve(&mut b);
        assert!((b[0] - 1.25).abs() < 1e-12 && (b[1] - 1.5).abs() < 1e-12);
    }
}
