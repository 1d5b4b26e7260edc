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
mod factors;
mod fit;
mod fold_in;
mod input;
mod inspect;
mod lanes;
mod linalg;
mod lists;
mod model;
mod params;
mod patterns;
mod pmf;
mod predictor;
mod prior;
mod recommend;
mod rsvd;
mod search;
mod seen;
mod similar;
mod stencils;
mod table;
#[cfg(test)]
mod testing;
mod training;
mod triplets;

pub use model::RatingModel;
pub use params::{AccamsParams, AwmfParams, Covariates, MrmfParams, PmfParams, RsvdParams};
pub use recommend::{Ranking, RecommendOptions};
#[doc(hidden)]
pub use search::TopLists;
pub use training::Checkpoint;

use crate::Result;
use crate::file::{Reader, Writer};

/// The scope of each side in a model file.
const SIDES: [&str; 2] = ["users", "items"];

fn write_sides(writer: &mut Writer, write: impl Fn(usize, &mut Writer)) {
    for (side, name) in SIDES.into_iter().enumerate() {
        writer.scope(name, |writer| write(side, writer));
    }
}

fn read_sides<T>(
    reader: &Reader<'_>,
    read: impl Fn(usize, &Reader<'_>) -> Result<T>,
) -> Result<[T; 2]> {
    Ok([read(0, &reader.scope(SIDES[0]))?, read(1, &reader.scope(SIDES[1]))?])
}
