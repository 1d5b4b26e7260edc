//! Columns to and from polars, through Arrow's C data interface.
//!
//! That runs no polars query, so it works in a forked child. The interface is three C structs, made
//! to be used without a library. arrow-rs would add a sixth to the time of a build from source.

mod export;
mod ffi;
mod import;

pub use export::export;
pub use ffi::Chunk;
pub use import::{import, texts};
