//! Gram matrices and their Cholesky factorization in `f64`, for solving, inverting and whitening.

use super::RowMatrix;
use crate::kernels::simd;
use crate::parallel;

/// The upper triangle of `matrix' matrix`, row-major in a full square.
pub(crate) fn gram(matrix: &RowMatrix) -> Vec<f64> {
    let n = matrix.width();
    let rows = matrix.rows().div_ceil(64).max(512);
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
    let parts = parallel::map(matrix.data.chunks((rows * n).max(1)), partial);
    (0..n * n).map(|cell| parts.iter().map(|part| part[cell]).sum()).collect()
}

/// The rows of a factor that stay in the cache while all later rows are updated.
const BLOCK: usize = 16;

/// Subtracts from row `j`, from its diagonal on, what some `finished` rows of the factor explain.
#[inline(always)]
fn eliminate(row: &mut [f64], j: usize, finished: &[f64]) {
    let (n, row) = (row.len(), &mut row[j..]);
    let mut fours = finished.chunks_exact(4 * n);
    for four in &mut fours {
        let [a, b, c, d] = [0, 1, 2, 3].map(|at| &four[at * n + j..][..row.len()]);
        let (aj, bj, cj, dj) = (a[0], b[0], c[0], d[0]);
        for (value, (((a, b), c), d)) in row.iter_mut().zip(a.iter().zip(b).zip(c).zip(d)) {
            *value = *value - aj * a - bj * b - cj * c - dj * d;
        }
    }
    for one in fours.remainder().chunks_exact(n) {
        row.iter_mut().zip(&one[j..]).for_each(|(value, r)| *value -= one[j] * r);
    }
}

/// An upper triangular `R` with `R' R = G`, for a positive semi-definite `G`.
pub(crate) struct Cholesky {
    upper: Vec<f64>,
    n: usize,
}

impl Cholesky {
    /// Factorizes the `n` by `n` matrix `gram`, reading only its upper triangle. A column is
    /// linearly dependent if projecting out the earlier columns leaves at most a share `tolerance`
    /// of its squared norm. Its row of `R` is then zero.
    pub(crate) fn new(mut gram: Vec<f64>, n: usize, tolerance: f64) -> Self {
        let diagonal: Vec<_> = (0..n).map(|i| gram[i * n + i]).collect();
        // Rows are finished in blocks, so that each later row is read once for a whole block.
        simd!(_ => for first in (0..n).step_by(BLOCK) {
            let (block, below) = gram[first * n..].split_at_mut(n * BLOCK.min(n - first));
            for i in first..n.min(first + BLOCK) {
                let (earlier, rest) = block.split_at_mut((i - first) * n);
                let row = &mut rest[..n];
                eliminate(row, i, earlier);
                let independent = row[i] > tolerance * diagonal[i] && row[i] > 1e-60;
                let factor = if independent { row[i].sqrt().recip() } else { 0.0 };
                row[i..].iter_mut().for_each(|value| *value *= factor);
            }
            for (j, later) in (first + BLOCK..).zip(below.chunks_exact_mut(n)) {
                eliminate(later, j, block);
            }
        });
        Self { upper: gram, n }
    }

    /// Solves `G x = b` in place. `x` is zero in dependent columns.
    pub(crate) fn solve(&self, b: &mut [f64]) {
        for (i, row) in self.upper.chunks_exact(self.n).enumerate() {
            let x = if row[i] > 0.0 { b[i] / row[i] } else { 0.0 };
            b[i] = x;
            b[i + 1..].iter_mut().zip(&row[i + 1..]).for_each(|(b, r)| *b -= r * x);
        }
        for (i, row) in self.upper.chunks_exact(self.n).enumerate().rev() {
            let later: f64 = row[i + 1..].iter().zip(&b[i + 1..]).map(|(r, x)| r * x).sum();
            b[i] = if row[i] > 0.0 { (b[i] - later) / row[i] } else { 0.0 };
        }
    }

    /// `factor R^-1`. If `G = M' M`, then `M R^-1` has orthonormal columns, as by Gram-Schmidt, and
    /// zeros in the dependent ones.
    pub(crate) fn whitening(&self, factor: f64) -> RowMatrix {
        let (n, mut rows) = (self.n, vec![0.0; self.n * self.n]);
        simd!(_ => {
            for i in (0..n).rev().filter(|&i| self.pivot(i) > 0.0) {
                let (row, below) = rows[i * n..].split_at_mut(n);
                row[i] = factor;
                for (j, later) in (i + 1..).zip(below.chunks_exact(n)) {
                    let r = self.upper[i * n + j];
                    row[j..].iter_mut().zip(&later[j..]).for_each(|(value, x)| *value -= r * x);
                }
                row[i..].iter_mut().for_each(|value| *value /= self.pivot(i));
            }
        });
        RowMatrix::from_slice(&Vec::from_iter(rows.iter().map(|&value| value as f32)), n, n)
    }

    /// `G^-1`.
    pub(crate) fn inverse(&self) -> RowMatrix {
        let mut result = RowMatrix::zeros(self.n, self.n);
        for j in 0..self.n {
            let mut column = vec![0.0; self.n];
            column[j] = 1.0;
            self.solve(&mut column);
            column.iter().enumerate().for_each(|(i, &value)| result.row_mut(i)[j] = value as f32);
        }
        result
    }

    /// `R_ii`: the norm of column `i` once the earlier columns are projected out.
    pub(crate) fn pivot(&self, i: usize) -> f64 {
        self.upper[i * self.n + i]
    }

    /// Factorizes the Gram matrix `matrix' matrix`.
    pub(crate) fn of_gram(matrix: &RowMatrix, tolerance: f64) -> Self {
        Self::new(gram(matrix), matrix.width(), tolerance)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whitening_gives_orthonormal_columns_and_drops_dependent_ones() {
        let mut matrix = RowMatrix::random(&[1.0; 1301], 19, 19, 1.0, 7);
        for i in 0..matrix.rows() {
            let row = matrix.row_mut(i);
            row[3] = row[0] - 2.0 * row[1];
        }
        let whitened = matrix.matmul(&Cholesky::of_gram(&matrix, 1e-10).whitening(1.0));
        for (a, b) in (0..19).flat_map(|a| (0..19).map(move |b| (a, b))) {
            let found: f32 =
                (0..whitened.rows()).map(|i| whitened.row(i)[a] * whitened.row(i)[b]).sum();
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
