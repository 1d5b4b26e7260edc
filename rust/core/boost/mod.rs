//! Gradient-boosted trees ([Friedman, 2001](https://doi.org/10.1214/aos/1013203451)), with Newton
//! steps and histograms.
//!
//! `features` turns a dataset into ordered codes, `engine` boosts trees on them, and `job` averages
//! the models of several folds. `binned` boosts on another model's bins. A new loss touches only `objective` and `params`.

mod binned;
mod defaults;
mod engine;
mod features;
mod job;
mod member;
mod model;
mod monotone;
mod objective;
mod params;

pub use job::BoostJob;
pub use member::Member;
pub use model::{Boost, Round};
pub use params::{BoostParams, Loss};

pub(crate) use binned::{BinnedBooster, BinnedRows, round_cost};
