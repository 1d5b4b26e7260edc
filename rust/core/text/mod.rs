//! Reads delimited tables, and the libsvm and libffm formats, with nothing declared.
//!
//! To train on a file or score one, call [`DatasetBuilder::read`](crate::DatasetBuilder::read) or
//! [`Model::predict_file`](crate::Model::predict_file). [`TextFile`] gives the rows themselves.
//!
//! A file is cut into blocks of whole records, which are handled on several threads. A table's
//! layout is detected from its first lines. Then a first pass, the *survey*, checks every record
//! and collects the statistics from which column types are inferred, and a second pass parses.

mod batch;
mod blocks;
mod file;
mod header;
mod infer;
mod layout;
mod marks;
mod options;
mod part;
mod records;
mod sample;
mod separator;
mod sparse;
mod statistics;
mod survey;
#[cfg(test)]
mod tests;
mod unchanged;
mod units;
mod unpack;

pub use batch::Batch;
pub use file::TextFile;
pub(crate) use file::default_blocking;
pub(crate) use infer::FrameColumn;
pub use options::{Format, ReadOptions};
#[doc(hidden)]
pub use {
    batch::Values,
    blocks::{Decoder, Source},
    infer::{Hint, Hints, OTHER_COLUMNS, Role},
    part::{Batches, Blocking},
    sparse::SparseRows,
    statistics::Statistics,
};

/// The names that a table's columns are expected to have.
type Names = hashbrown::HashSet<String>;

/// An error about a line of the file `name`.
fn line_error(name: &str, line: u64, message: impl std::fmt::Display) -> crate::Error {
    crate::Error::data(format!("{name}, line {line}: {message}"))
}
