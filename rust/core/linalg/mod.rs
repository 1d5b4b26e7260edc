//! Linear algebra that belongs to no model family: dense and sparse products, Cholesky
//! factorization and randomized SVD. No result depends on the number of threads.

mod cholesky;
mod matrix;
pub(crate) mod simd_rows;
mod sparse;
mod svd;
mod vector;

pub(crate) use cholesky::Cholesky;
pub(crate) use matrix::Table;
pub(crate) use sparse::{CsrView, check_at, cut, row_chunks};
pub(crate) use svd::{DEPENDENT, randomized_svd};
pub(crate) use vector::{dot, dot3, set_length};
