//! Eigenvalues and eigenvectors of a small symmetric matrix, in `f64`.
//!
//! Householder reflections make the matrix tridiagonal, and implicit QR steps with Wilkinson's
//! shift then make it diagonal (Golub and Van Loan, *Matrix Computations*, section 8.3).

use crate::kernels::simd;
use crate::sort::sort_descending;

/// Each eigenvalue of the symmetric `n` by `n` matrix with its unit eigenvector, highest first.
pub(crate) fn symmetric_eigen(mut matrix: Vec<f64>, n: usize) -> Vec<(f64, Vec<f64>)> {
    // The rows of `basis` are the axes in which `matrix` is expressed.
    let mut basis: Vec<_> = (0..n * n).map(|cell| f64::from(cell / n == cell % n)).collect();
    simd!(_ => tridiagonalize(&mut matrix, &mut basis, n));
    let mut diagonal: Vec<_> = (0..n).map(|i| matrix[i * n + i]).collect();
    let mut beside: Vec<_> = (1..n).map(|i| matrix[(i - 1) * n + i]).collect();
    let negligible = 1e-12 * diagonal.iter().chain(&beside).fold(0.0f64, |m, x| m.max(x.abs()));
    let mut last = n.saturating_sub(1);
    // An eigenvalue takes about two steps. The limit only matters if the input isn't finite.
    for _ in 0..30 * n {
        while last > 0 && beside[last - 1].abs() <= negligible {
            last -= 1;
        }
        if last == 0 {
            break;
        }
        let first = (0..last).rfind(|&i| beside[i].abs() <= negligible).map_or(0, |i| i + 1);
        let rows = &mut basis[first * n..(last + 1) * n];
        simd!(_ => qr_step(&mut diagonal[first..=last], &mut beside[first..last], rows, n));
    }
    let mut order: Vec<_> = (0..n).collect();
    sort_descending(&mut order, |&i| diagonal[i]);
    order.into_iter().map(|i| (diagonal[i], basis[i * n..][..n].to_vec())).collect()
}

/// `sum_i weights_i rows_i`, over the columns from `from` on.
#[inline(always)]
fn combine(rows: &[f64], n: usize, from: usize, weights: &[f64]) -> Vec<f64> {
    let mut sum = vec![0.0; n - from];
    for (row, weight) in rows.chunks_exact(n).zip(weights) {
        sum.iter_mut().zip(&row[from..]).for_each(|(sum, x)| *sum += weight * x);
    }
    sum
}

/// Only the diagonal and the entries just above it are meaningful afterwards.
#[inline(always)]
fn tridiagonalize(matrix: &mut [f64], basis: &mut [f64], n: usize) {
    for next in 1..n.saturating_sub(1) {
        let (done, rest) = matrix.split_at_mut(next * n);
        let tail = &mut done[(next - 1) * n + next..];
        let norm = tail.iter().map(|x| x * x).sum::<f64>().sqrt().copysign(tail[0]);
        if norm.abs() < 1e-100 {
            continue;
        }
        // The reflection `I - v v'` takes the tail to `-norm` times the first axis.
        let mut v = tail.to_vec();
        v[0] += norm;
        let factor = (norm * v[0]).sqrt().recip();
        v.iter_mut().for_each(|x| *x *= factor);
        tail[0] = -norm;

        let mut w = combine(rest, n, next, &v);
        let half = 0.5 * w.iter().zip(&v).map(|(w, v)| w * v).sum::<f64>();
        w.iter_mut().zip(&v).for_each(|(w, v)| *w -= half * v);
        for (row, (vi, wi)) in rest.chunks_exact_mut(n).zip(v.iter().zip(&w)) {
            for (x, (vj, wj)) in row[next..].iter_mut().zip(v.iter().zip(&w)) {
                *x -= vi * wj + wi * vj;
            }
        }
        let projection = combine(&basis[next * n..], n, 0, &v);
        for (row, vi) in basis[next * n..].chunks_exact_mut(n).zip(&v) {
            row.iter_mut().zip(&projection).for_each(|(x, p)| *x -= vi * p);
        }
    }
}

/// One step on a tridiagonal block with no zero beside its diagonal, whose axes are `rows`.
#[inline(always)]
fn qr_step(diagonal: &mut [f64], beside: &mut [f64], rows: &mut [f64], n: usize) {
    let last = beside.len();
    let (gap, corner) = (0.5 * (diagonal[last - 1] - diagonal[last]), beside[last - 1]);
    let shift = diagonal[last] - corner * corner / (gap + gap.hypot(corner).copysign(gap));
    let (mut x, mut bulge) = (diagonal[0] - shift, beside[0]);
    for k in 0..last {
        let length = (x * x + bulge * bulge).sqrt();
        let (c, s) = if length > 0.0 { (x / length, bulge / length) } else { (1.0, 0.0) };
        if k > 0 {
            beside[k - 1] = length;
        }
        let (a, b, d) = (diagonal[k], beside[k], diagonal[k + 1]);
        diagonal[k] = c * c * a + 2.0 * c * s * b + s * s * d;
        diagonal[k + 1] = a + d - diagonal[k];
        beside[k] = c * s * (d - a) + (c * c - s * s) * b;
        if k + 1 < last {
            (x, bulge) = (beside[k], s * beside[k + 1]);
            beside[k + 1] *= c;
        }
        let (upper, lower) = rows[k * n..(k + 2) * n].split_at_mut(n);
        for (u, l) in upper.iter_mut().zip(lower) {
            (*u, *l) = (c * *u + s * *l, c * *l - s * *u);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pairs_rebuild_the_matrix() {
        for n in [1, 2, 3, 37] {
            // Every fifth row and column is zero, so the matrix is singular and falls into blocks.
            let entry = |i: usize, j: usize| match (i % 5, j % 5) {
                (4, _) | (_, 4) => 0.0,
                _ => ((i * j + 3 * (i + j)) as f64).cos(),
            };
            let pairs = symmetric_eigen((0..n * n).map(|at| entry(at / n, at % n)).collect(), n);
            assert!(pairs.is_sorted_by(|a, b| a.0 >= b.0));
            for (i, j) in (0..n * n).map(|at| (at / n, at % n)) {
                let rebuilt: f64 = pairs.iter().map(|(value, v)| value * v[i] * v[j]).sum();
                let identity: f64 = pairs.iter().map(|(_, v)| v[i] * v[j]).sum();
                assert!((rebuilt - entry(i, j)).abs() < 1e-9, "{n}: ({i}, {j})");
                assert!((identity - f64::from(i == j)).abs() < 1e-9);
            }
        }
    }
}
