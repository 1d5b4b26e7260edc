//! Factorization machines, rating models and deep forests for CPUs.
#![deny(unsafe_code)]
#![warn(missing_docs)]

mod control;
mod error;
mod file;
mod kernels;
mod limits;
mod params;
mod random;
#[doc(hidden)]
pub mod text;

pub use control::{Control, Progress};
pub use error::{Error, Result};

/// What the Python bindings need beyond the public interface. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::kernels::simd_name;
}
