//! Rating prediction from (user, item, rating) rows, and top-N lists.
//!
//! Five algorithms each fit a [`RatingModel`]. [`MrmfParams`] is the most accurate and needs no
//! tuning; [`AwmfParams`] is one of its stages; [`PmfParams`], [`RsvdParams`] and [`AccamsParams`]
//! are the classic baselines.
//!
//! ```
//! use factorwood::ratings::{MrmfParams, RecommendOptions};
//! use factorwood::{Column, Data, Dataset, Encoding, Examples, Task};
//!
//! let pairs = Data::table([
//!     ("user", Column::texts(["ann", "ann", "bob", "bob"])),
//!     ("item", Column::texts(["tea", "jam", "tea", "rye"])),
//! ])?;
//! let examples = Examples::new(pairs, Column::floats(vec![5.0, 3.0, 4.0, 2.0]));
//! let dataset = Dataset::new(examples, Task::Regression, &Encoding::default())?;
//! let model = MrmfParams::default().fit(&dataset)?;
//!
//! let lists = model.recommend(&["ann"], &RecommendOptions::default())?;
//! assert_eq!(lists[0][0].0, "rye");
//! # Ok::<(), factorwood::Error>(())
//! ```

mod accams;
mod awmf;
mod biases;
mod covariates;
mod csr;
mod factors;
mod fit;
mod fold_in;
mod input;
mod inspect;
mod model;
mod params;
mod patterns;
mod pmf;
mod predictor;
mod prior;
mod recommend;
mod rsvd;
mod similar;
mod stencils;
mod storage;
#[cfg(test)]
mod testing;
mod training;
mod triplets;

#[doc(hidden)]
pub use crate::retrieval::TopLists;
pub use model::RatingModel;
pub use params::{AccamsParams, AwmfParams, Covariates, MrmfParams, PmfParams, RsvdParams};
pub use recommend::{Ranking, RecommendOptions};
pub use training::Checkpoint;
