//! What all tree models share: binning, row partitions, nodes, their storage, and prediction.
//!
//! Each feature value is mapped to a one-byte *code*, the index of its bin (`bins`). While a tree
//! grows, each node's rows are contiguous (`partition`), and the split search reads one feature's
//! codes for them at a time (`gather`, `packing`). Fitted trees predict from codes (`ensemble`).
//! `shapley` splits a prediction among the columns. How a split is chosen is up to the family.

mod bins;
mod ensemble;
mod gather;
pub(crate) mod kernels;
mod packing;
mod partition;
mod shapley;

pub(crate) use bins::{
    BinInfo, BinMapper, BinnedMatrix, ENCODING_FOLDS, Edges, FeatureShape, OrderedLimits,
    SparseCodes,
};
pub(crate) use ensemble::{SparseScratch, TreeEnsemble};
pub(crate) use gather::{CodeGatherer, NodeCodes};
pub(crate) use kernels::nodes::{
    CodeSet, MAX_FEATURES, MISSING_CODE, Node, SplitRule, WalkScratch,
};
pub(crate) use packing::Packing;
pub(crate) use partition::{CodeSource, NodeRows, RowPartition};
pub(crate) use shapley::{Players, TreeExplainer, TreeScore};
