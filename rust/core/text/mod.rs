//! Data files as text: delimited tables, and the libsvm and libffm formats.
//!
//! The caller cuts a file into [`Block`]s of whole records with [`cut`]. Blocks are independent, so
//! they can be handled on any thread. A table is read in two passes with one tokenizer: a
//! [`Survey`] of every block checks the structure and settles each column's [`Type`], and
//! [`parse_table`] then turns blocks into columns.

mod decide;
mod marks;
#[cfg(test)]
mod mutations;
mod parse;
mod records;
mod sparse;
mod survey;

pub use crate::values::{describe, is_id_name};
pub use decide::{Role, Type};
pub use parse::{Parsed, Values, line_of_row, parse_table};
pub use records::{Dialect, Sample, count_lines, cut, sample};
pub use sparse::{SparseText, parse_sparse};
pub use survey::Survey;

use crate::Error;

/// Columns of a table.
pub const MAX_COLUMNS: usize = crate::limits::MAX_COLUMNS;

/// Whole records of a file.
#[derive(Clone, Copy, Debug)]
pub struct Block<'a> {
    /// The records.
    pub text: &'a str,
    /// The file's name, for messages.
    pub path: &'a str,
    /// The number of the first line, counted from one.
    pub first_line: u64,
}

impl Block<'_> {
    fn error(&self, line: u64, message: impl std::fmt::Display) -> Error {
        Error::data(format!("{}, line {line}: {message}", self.path))
    }
}

/// A cell in quotes, short enough for a one-line message.
fn excerpt(cell: &[u8]) -> String {
    const LONGEST: usize = 40;
    let text = String::from_utf8_lossy(&cell[..cell.len().min(4 * LONGEST + 4)]);
    match text.char_indices().nth(LONGEST) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}
