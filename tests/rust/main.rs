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
#[macro_use]
#[path = "../promises/4012998.rs"]
mod promises_0_1_0;
#[path = "../promises/0.2.0.rs"]
mod promises_0_2_0;
mod ratings;
mod recommender;
mod serving;
