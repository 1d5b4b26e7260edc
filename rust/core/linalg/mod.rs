//! Linear algebra that belongs to no model family: dense and sparse products, Cholesky
//! factorization and randomized SVD. No result depends on the number of threads.

mod accumulator;
mod cholesky;
mod csr;
mod eigen;
mod half;
mod matrix;
pub(crate) mod simd_rows;
mod sparse;
mod svd;
mod truncated_svd;
mod vector;

pub(crate) use accumulator::Accumulator;
pub(crate) use cholesky::Cholesky;
pub(crate) use csr::Csr;
pub(crate) use eigen::symmetric_eigen;
pub(crate) use half::{pack, unpack};
pub(crate) use matrix::RowMatrix;
pub(crate) use sparse::{
    CsrView, blocked_chunks, check_cancelled, column_blocks, prefetch_segment, row_chunks,
    split_by_lengths,
};
pub(crate) use svd::{RANK_TOLERANCE, randomized_svd};
pub(crate) use truncated_svd::TruncatedSvd;
pub(crate) use vector::{add_outer, dot, dot3, scale_to_norm, softmax};
