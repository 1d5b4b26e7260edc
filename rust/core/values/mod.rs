//! What a cell means: missing, a boolean, a number, a time or the key of a category.
//!
//! This is the only grammar of cells. The text reader uses it to infer and parse a column, and the
//! encoder to read the cells of frames and single rows, so a cell means the same on every route.
//! What the grammar leaves open, such as the decimal mark, is a column's [`Spelling`].

pub(crate) mod classify;
pub(crate) mod counts;
mod date_format;
pub(crate) mod dates;
pub(crate) mod datetime;
mod names;
pub(crate) mod number;
pub(crate) mod short;
mod spelling;
#[cfg(test)]
mod tests;
pub(crate) mod times;
mod unicode;
mod value;

pub(crate) use date_format::DateFormat;
pub(crate) use names::{
    is_date_name, is_id_name, is_log, is_pandas_index, is_time_name, is_version_name,
    may_name_counts, no_such_column, words,
};
pub(crate) use spelling::MissingWords;
pub use spelling::{Spelling, Type};
pub(crate) use unicode::{normalized, unpadded};
pub use value::{KeyBuffer, KeyType, Value};
pub(crate) use value::{finite, quoted};
