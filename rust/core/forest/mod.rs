//! Random forests (Breiman, 2001), extra-trees (Geurts, Ernst and Wehenkel, 2006) and completely
//! random forests (Liu, Ting, Yu and Zhou, 2008).
//!
//! Every column is binned once, to a byte for each cell, and all trees grow on those codes.
//!
//! ```
//! use factorwood::forest::ForestParams;
//! use factorwood::{Column, Data, Dataset, Encoding, Examples, Task};
//!
//! let x = [0.0, 1.0, 2.0, 3.0, 10.0, 11.0, 12.0, 13.0];
//! let y = Column::texts(["low", "low", "low", "low", "high", "high", "high", "high"]);
//! let examples = Examples::new(Data::dense(&x, 1)?, y);
//! let data = Dataset::new(examples, Task::Classification, &Encoding::default())?;
//! let forest = ForestParams::default().n_estimators(50).fit(&data)?;
//! assert_eq!(forest.classes(), ["high", "low"]);
//! assert!(forest.predict(&Data::dense(&[12.5], 1)?)?[0] > 0.9);
//! # Ok::<(), factorwood::Error>(())
//! ```

mod grow;
mod job;
mod model;
mod out_of_bag;
mod params;
mod permutation;
#[cfg(test)]
mod tests;

#[doc(hidden)]
pub use job::ForestJob;
pub use model::Forest;
pub use params::{Criterion, ForestKind, ForestParams, MaxFeatures, RowCount};

pub(crate) use {
    grow::{FittedTrees, TargetsRef, TrainingSet, TreeParams},
    job::relative_weights,
    out_of_bag::OutOfBag,
};
