//! Deep forests: cascades of forests, with screening of rows and features, and window scanners.
//!
//! A row passes through up to three stages: scanners (if it is a sequence or an image), feature
//! screening (if features are many), and the levels. Each level's learners give a *class vector*,
//! which the next level reads beside the features. A training row's vector always comes from models
//! that never saw it.
//!
//! - Zhou and Feng, "Deep Forest" (2017), <https://arxiv.org/abs/1702.08835>
//! - Pang, Ting, Zhao and Zhou, "Improving Deep Forest by Screening" (IEEE TKDE, 2022)
//!
//! ```
//! use factorwood::cascade::DeepForestParams;
//! use factorwood::{Column, Data, Dataset, Encoding, Examples, Task};
//!
//! let x: Vec<f64> = (0..200).flat_map(|i| [f64::from(i % 20), f64::from(i / 20)]).collect();
//! let y: Vec<f64> = x.chunks(2).map(|row| f64::from(row[0] > row[1])).collect();
//! let examples = Examples::new(Data::dense(&x, 2)?, Column::floats(y));
//! let data = Dataset::new(examples, Task::Classification, &Encoding::default())?;
//!
//! let model = DeepForestParams::default().n_estimators(20).fit(&data)?;
//! assert!(model.predict(&Data::dense(&[15.0, 2.0], 2)?)?[1] > 0.9);
//! # Ok::<(), factorwood::Error>(())
//! ```

mod base_features;
mod binning;
mod confidence;
mod grow;
mod learner;
mod level;
mod lineup;
mod mixture;
mod model;
mod params;
mod predict;
mod predictions;
mod scan;
mod screen;
mod targets;
mod views;

pub use learner::LearnerParams;
pub use level::LevelSummary;
pub use model::DeepForest;
pub use params::{DeepForestParams, FeatureScreening, ScanSchedule, StopOn};
pub use scan::{CrfScannerParams, MultiGrainedScannerParams, Scanner, ScannerParams};
pub use screen::{Screened, ScreenerParams, ScreeningMethod};
