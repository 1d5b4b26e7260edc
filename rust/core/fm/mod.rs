//! Factorization machines (Rendle, 2010), and the trainer that their relatives share.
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

mod course;
mod erased;
mod explain;
mod fit;
mod ground;
mod knots;
mod layout;
mod link;
mod lock_free;
mod machine;
mod network;
mod packed;
mod pairwise;
mod records;
mod rows;
mod shard;
mod statistics;
mod survey;
mod trainer;

pub use pairwise::{Fm, FmParams};
pub use trainer::Checkpoint;
#[doc(hidden)]
pub use {
    erased::{Iterative, Learner, Learns, Meaning},
    explain::Pairs,
    shard::{Plan, Referee, Report, Shard, Stretch},
    survey::survey,
};

pub(crate) use {
    erased::{Settings, Wrapped},
    fit::fit,
    link::Link,
    machine::{Machine, MachineScratch, machine},
    network::{Network, NetworkParams, Schedule, Shape, Start, network_params},
    records::inverse_root,
    rows::Rows,
};

#[cfg(test)]
mod tests;
