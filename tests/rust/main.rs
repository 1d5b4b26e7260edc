//! The integration tests, as one binary.

mod allocations;
mod auto;
mod boost;
mod cascade;
mod data;
mod files;
mod forest;
mod holdout;
mod lars;
mod layers;
#[path = "../promises/4012998.rs"]
mod promises_4012998;
mod ratings;
mod recommender;
mod serving;
