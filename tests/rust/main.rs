//! The integration tests, as one binary.

mod data;
mod forest;
mod ratings;
mod cascade;
mod data;
mod lars;
mod ratings;
