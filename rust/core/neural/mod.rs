//! DeepFM, Wide & Deep and field-aware factorization machines.
//!
//! They read rows, train, resume and save as the FM does.
//!
//! ```
//! use factorwood::neural::DeepFmParams;
//! use factorwood::{Column, Data, Dataset, Encoding, Examples, Scratch, Task, Value};
//!
//! let cities = (0..400).map(|i| ["Oslo", "Lima"][i % 2]);
//! let seasons = (0..400).map(|i| ["May", "May", "December", "December"][i % 4]);
//! let cold = (0..400).map(|i| i % 4 == 1 || i % 4 == 2);
//! let data = Data::table([("city", Column::texts(cities)), ("month", Column::texts(seasons))])?;
//! let examples = Examples::new(data, Column::bools(cold));
//! let dataset = Dataset::new(examples, Task::Classification, &Encoding::default())?;
//! let model = DeepFmParams::default().hidden_layers(vec![16]).max_epochs(20).fit(&dataset)?;
//!
//! let (mut scratch, mut scores) = (Scratch::default(), [0.0; 2]);
//! let row = [("city", Value::Text("Oslo")), ("month", Value::Text("December"))];
//! model.score_row(&row, &mut scratch, &mut scores)?;
//! assert!(scores[1] > 0.5);
//! # Ok::<(), factorwood::Error>(())
//! ```

mod activation;
mod averaged;
mod batch;
mod config;
mod cross_selection;
mod deep;
mod deepfm;
mod embedding;
mod ffm;
mod fields;
mod first_layer;
mod ftrl;
mod merge;
mod mlp;
mod network;
mod optimizer;
mod pooling;
mod step;
mod storage;
mod terms;
mod tower;
mod training;
mod wide_deep;

pub use deepfm::{DeepFm, DeepFmParams};
pub use ffm::{Ffm, FfmParams};
pub use optimizer::Optimizer;
pub use wide_deep::{WideDeep, WideDeepParams};

#[cfg(test)]
mod tests;
