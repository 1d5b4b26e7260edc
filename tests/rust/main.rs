//! The integration tests, as one binary.

mod data;
mod ratings;
mod cascade;
mod lars;
