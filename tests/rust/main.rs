//! The integration tests, as one binary.

mod data;
mod ratings;
