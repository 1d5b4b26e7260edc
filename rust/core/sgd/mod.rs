//! The stochastic-gradient trainer that the FM, the FFM, DeepFM and Wide & Deep share.
//!
//! A family implements [`Network`]. This module does the rest: it maps columns to features, packs
//! and shuffles the rows, searches the learning rate, stops early, and trains in shards.

mod adagrad;
mod changes;
mod context;
mod dynamic;
mod fit;
mod fitted;
mod holdout;
mod importances;
mod knots;
mod layout;
mod network;
mod objective;
mod packed;
mod patience;
mod remap;
mod rounds;
mod rows;
mod scales;
mod shard;
mod statistics;
mod summary;
mod trainer;
mod unseen;
mod update;

pub use dynamic::{AnySgdModel, FeatureKind, Learner, ToLearner};
pub use rounds::{EarlyStopping, Report};
pub use shard::{Plan, RoundRows, Shard};
pub use summary::summarize;
pub use trainer::Checkpoint;

pub(crate) use {
    adagrad::{Forgetting, approx_rsqrt, approx_rsqrts},
    changes::{Merge, Records},
    dynamic::{ModelConversion, NetworkLearner},
    fit::fit,
    fitted::{SgdModel, SgdScratch, sgd_model},
    importances::RowPair,
    network::{
        InContext, InitContext, Network, NetworkParams, Shape, TrainerParams, network_params,
    },
    objective::{GROUP_ROWS, Objective},
    patience::StoppingRule,
    remap::{is_unchanged, remap_features},
    rows::Rows,
};
