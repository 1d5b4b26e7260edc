//! What a cell means: missing, a boolean, a number, a time or the key of a category.

pub(crate) mod classify;
pub(crate) mod datetime;
mod names;
pub(crate) mod number;
pub(crate) mod short;
mod value;

pub use classify::describe;
pub use names::is_id_name;
pub use value::{KeyBuffer, KeyType, Value};
pub(crate) use value::{finite, quoted};
