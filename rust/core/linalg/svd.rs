//! Randomized SVD of a sparse matrix, by subspace iteration from a Gaussian start.

use super::simd_rows::padded_width;
use super::{Cholesky, CsrView, RowMatrix};
use crate::{Control, Result};

/// A column counts as linearly dependent if projecting out the earlier columns leaves at most this
/// share of its squared norm.
pub(crate) const RANK_TOLERANCE: f64 = 1e-10;

/// A rank-`rank` approximation `A ~ X Q'` of `A = diag(scales[0]) M diag(scales[1])`, as `[X, Q]`.
/// `matrix` holds `M` and its transpose.
///
/// `Q` is an orthonormal basis of the leading right singular subspace, and `X = A Q`. The columns
/// of `Q` tend to the singular vectors as `iterations` grows. Those beyond the rank of `A` are zero.
pub(crate) fn randomized_svd(
    matrix: [CsrView<'_>; 2],
    scales: [&[f32]; 2],
    rank: usize,
    iterations: usize,
    seed: u64,
    control: &Control<'_>,
) -> Result<[RowMatrix; 2]> {
    // `A dense` for axis 0, and `A' dense` for axis 1.
    let product = |axis: usize, dense: &RowMatrix| {
        matrix[axis].scaled_product(scales[axis], scales[1 - axis], dense, control)
    };
    let orthonormal =
        |dense: RowMatrix| dense.matmul(&Cholesky::of_gram(&dense, RANK_TOLERANCE).whitening(1.0));

    // Only the shorter axis is orthonormalized during the iteration, which is cheaper.
    let short = usize::from(matrix[1].nonempty_rows() <= matrix[0].nonempty_rows());
    let mut basis = RowMatrix::random(matrix[short].row_sums, rank, padded_width(rank), 1.0, seed);
    for _ in 0..iterations {
        basis = orthonormal(product(short, &product(1 - short, &basis)?)?);
    }
    if short == 0 {
        basis = orthonormal(product(1, &basis)?);
    }
    Ok([product(0, &basis)?.with_width(rank), basis.with_width(rank)])
}
