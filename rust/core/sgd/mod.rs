//! The stochastic-gradient trainer that the FM, the FFM, DeepFM and Wide & Deep share.
//!
//! A family implements [`Network`]. This module does the rest: it maps columns to features, packs
//! and shuffles the rows, searches the learning rate, stops early, and trains in shards.

mod adagrad;
mod context;
mod dynamic;
mod fit;
mod fitted;
mod holdout;
mod knots;
mod layout;
mod network;
mod objective;
mod packed;
mod rows;
mod shard;
mod statistics;
mod summary;
mod trainer;

pub use dynamic::{Iterative, Learner, Learns, Meaning};
pub use shard::{Plan, Referee, Report, Shard, Stretch};
pub use summary::survey;
pub use trainer::Checkpoint;

pub(crate) use {
    adagrad::inverse_root,
    dynamic::{Settings, Wrapped},
    fit::fit,
    fitted::{Machine, MachineScratch, machine},
    network::{Network, NetworkParams, Schedule, Shape, Start, network_params},
    objective::Link,
    rows::Rows,
};
