//! The integration tests, as one binary.

mod cascade;
mod data;
mod forest;
mod lars;
mod ratings;
