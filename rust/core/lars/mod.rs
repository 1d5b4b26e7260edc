//! Least-angle regression and the lasso, as whole paths.
//!
//! Efron, Hastie, Johnstone and Tibshirani, "Least Angle Regression" (2004),
//! <https://arxiv.org/abs/math/0406456>. Only the Gram columns of features that enter, or seem about
//! to, are ever computed.
//!
//! ```
//! use factorwood::Data;
//! use factorwood::lars::LarsParams;
//!
//! let x = [1.0, 0.0, 0.0, 1.0, 1.0, 1.0];
//! let path = LarsParams::default().path(&Data::dense(&x, 2)?, &[3.0, 1.0, 4.0])?;
//! let last = path.last().unwrap();
//! assert_eq!(last.active, [0, 1]);
//! assert!((last.coefficients[0][0] - 3.0).abs() < 1e-12);
//! # Ok::<(), factorwood::Error>(())
//! ```

mod cholesky;
mod cross_validation;
mod dense;
mod dense_ridge;
mod descent;
mod design;
mod folds;
mod homotopy;
mod path;
mod ridge;
mod sparse;

pub use path::{Knot, LarsMethod, LarsParams};

pub(crate) use {
    cross_validation::best_point,
    design::{DenseDesign, Design, Tiles},
    folds::{Fold, Linear, Sums},
    ridge::best_ridge,
    sparse::SparseDesign,
};
