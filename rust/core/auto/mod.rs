//! Automatic model choice: a blend of several families, weighted on out-of-fold predictions.
//!
//! A *member* is one kind of model with fixed settings (`member`). The shape of the data decides
//! which are tried. All of them get the same encoded rows and the same folds, and a *trial* fits one
//! member without one fold (`trial`). After each of the first two folds the members that are clearly
//! behind are dropped (`standings`). The rest are blended by their *raw scores*, which are values or
//! logarithms of probabilities (`link`, `blend`).
//!
//! ```
//! use factorwood::auto::AutoParams;
//! use factorwood::{Column, Data, Dataset, Encoding, Examples, Task};
//!
//! let x: Vec<f64> = (0..400).flat_map(|i| [f64::from(i % 20), f64::from(i / 20)]).collect();
//! let y: Vec<f64> = x.chunks(2).map(|row| row[0] * row[1]).collect();
//! let examples = Examples::new(Data::dense(&x, 2)?, Column::floats(y));
//! let data = Dataset::new(examples, Task::Regression, &Encoding::default())?;
//!
//! let model = AutoParams::default().fit(&data)?;
//! assert!((model.predict(&Data::dense(&[10.0, 10.0], 2)?)?[0] - 100.0).abs() < 5.0);
//! assert!(model.leaderboard().iter().any(|entry| entry.member == "constant"));
//! # Ok::<(), factorwood::Error>(())
//! ```

mod background;
mod bag;
mod blend;
mod explain;
mod job;
mod leaks;
mod link;
mod member;
mod model;
mod params;
mod standings;
mod trial;

pub use job::AutoJob;
pub use model::{Auto, LeaderboardEntry};
pub use params::{AutoParams, Effort};
pub use trial::{Outcome, Trial};
