//! Boosted trees, factorization machines, recommenders and deep forests for CPUs.
//!
//! To serve a model, open its file with [`Model::load`] and call [`Model::score_row`]. To train one,
//! encode [`Examples`] or a [`text`] file into a [`Dataset`], and call `fit` on the parameters of a family:
//! [`fm`], [`neural`], [`ratings`], [`recommender`], [`forest`], [`boost`] or [`cascade`].
//! [`auto`] chooses among them, and blends the best.
#![deny(unsafe_code)]
#![warn(missing_docs)]

pub mod auto;
pub mod boost;
pub mod cascade;
mod control;
mod data;
mod error;
mod file;
pub mod fm;
pub mod forest;
mod kernels;
mod kinds;
pub mod lars;
mod limits;
mod linalg;
mod model;
pub mod neural;
mod parallel;
mod params;
mod random;
pub mod ratings;
pub mod recommender;
mod retrieval;
mod sgd;
mod sort;
pub mod text;
mod tree;
mod values;

pub use control::{Control, Progress};
pub use data::{
    ClassWeight, Column, ColumnKind, Data, Dataset, DatasetBuilder, DenseValue, Encoding, Examples,
    Task, Value,
};
pub use error::{Error, Result};
pub use model::{Contributions, Model, SaveOptions, Scratch};

/// What the Python bindings need beyond the public interface. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::data::{
        CellCounts, Encoder, Extent, KeyBuffer, KeyType, Numbers, Part, Vocabulary, WatchedColumn,
    };
    pub use crate::kernels::simd_name;
    pub use crate::kinds::{FoundLists, ListKind, ListRequest};
    pub use crate::limits::check_more_memory;
    pub use crate::model::{EncodedRows, Predictions, Wanted};
    pub use crate::retrieval::{Filter, FilterSets, TopLists, items_come_first, side_of};
    pub use crate::values::Type;

    /// The SGD trainer, for callers that learn the model's kind at run time.
    pub mod sgd {
        pub use crate::sgd::{
            AnySgdModel, EarlyStopping, FeatureKind, Learner, Plan, Report, RoundRows, Shard,
            ToLearner, summarize,
        };
    }
}

/// The manual's Rust examples, as doctests.
#[cfg(doctest)]
#[doc = include_str!("../../docs/auto.md")]
#[doc = include_str!("../../docs/boosting.md")]
#[doc = include_str!("../../docs/explaining.md")]
#[doc = include_str!("../../docs/forests.md")]
#[doc = include_str!("../../docs/ratings.md")]
#[doc = include_str!("../../docs/recommender.md")]
#[doc = include_str!("../../docs/serving.md")]
struct Manual;
