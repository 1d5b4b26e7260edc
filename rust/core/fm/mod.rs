//! Factorization machines (Rendle, 2010).
//!
//! ```
//! use factorwood::fm::FmParams;
//! use factorwood::{Column, Data, Dataset, Encoding, Examples, Scratch, Task, Value};
//!
//! let data = Data::table([
//!     ("city", Column::texts(["Oslo", "Lima", "Oslo", "Lima"])),
//!     ("hour", Column::floats(vec![9.0, 21.0, 10.0, 22.0])),
//! ])?;
//! let examples = Examples::new(data, Column::bools([true, false, true, false]));
//! let dataset = Dataset::new(examples, Task::Classification, &Encoding::default())?;
//! let model = FmParams::default().rank(4).fit(&dataset)?;
//!
//! let (mut scratch, mut scores) = (Scratch::default(), [0.0; 2]);
//! let row = [("hour", Value::Number(9.5)), ("city", Value::Text("Oslo"))];
//! model.score_row(&row, &mut scratch, &mut scores)?;
//! assert_eq!(model.classes(), ["false", "true"]);
//! assert!(scores[1] > 0.5);
//! # Ok::<(), factorwood::Error>(())
//! ```

mod context;
mod explain;
mod lock_free;
mod merge;
mod model;
mod records;
mod step;
mod storage;
mod sums;

#[doc(hidden)]
pub use explain::Pairs;
pub use model::{Fm, FmParams};

pub use crate::sgd::Checkpoint;

#[cfg(test)]
mod tests;
