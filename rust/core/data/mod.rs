//! From raw rows to the codes and numbers that models read.
//!
//! - [`Data`] borrows a batch of raw rows: a table of [`Column`]s, a dense matrix or a sparse one.
//! - An [`Encoder`] holds what was learned about the columns: which are *fields* (the columns that
//!   the model reads), of what kind, and each one's vocabulary. It turns raw rows into [`Features`].
//! - A [`Dataset`] is the training rows in that form, with their targets and weights. Its builder
//!   learns the encoder in the same single pass.

mod block;
mod builder;
mod candidates;
mod cells;
mod column;
mod dataset;
mod dense;
mod derived;
mod drift;
mod encode;
mod encoder;
mod encoding;
mod files;
mod finalize;
mod gaps;
mod holdout;
mod input;
mod labels;
mod logs;
mod named;
mod pruning;
mod schema;
mod sparse;
mod spellings;
mod spill;
mod store;
mod subset;
mod summary;
mod target;
mod vocabulary;

pub use crate::values::{KeyBuffer, KeyType, Value};
pub use builder::DatasetBuilder;
pub use column::Column;
pub use dataset::Dataset;
pub use dense::DenseValue;
pub use derived::Part;
pub use drift::{CellCounts, WatchedColumn};
pub use encoder::{ColumnKind, Encoder, Finder};
pub use encoding::{Encoding, Extent};
pub use holdout::HeldOutScore;
pub use input::{Data, Examples};
pub use sparse::Numbers;
pub use target::{ClassWeight, Task};
pub use vocabulary::Vocabulary;

pub(crate) use {
    crate::values::quoted,
    block::{Block, Cells, Features, MISSING, SparseRows, UNSEEN, span},
    candidates::Candidates,
    dense::{Dense, DenseCells, with_cells},
    encode::RowScratch,
    encoder::Field,
    holdout::{
        EventHoldout, EventRows, Grouping, Groups, Holdout, KeySample, SharedHoldout, training_rows,
    },
    named::{FeaturePool, NamedRow},
    spill::SpillBuffer,
    store::STREAM_BUDGET,
    subset::AbsentCategories,
    target::Totals,
};
