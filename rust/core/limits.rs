//! Size limits, checked before any work starts.

mod memory;

pub(crate) use memory::check_memory;
pub use memory::check_more_memory;

/// Columns of a table or a dense matrix.
pub(crate) const MAX_COLUMNS: usize = 1_000_000;
/// Classes of a target.
pub(crate) const MAX_CLASSES: usize = 10_000;
/// Categories of all columns together, so that a feature's number fits 32 bits with room to spare.
pub(crate) const MAX_CATEGORIES: usize = 1_000_000_000;
/// Words or tags in the vocabulary of one column of text.
pub(crate) const MAX_TERMS: usize = 1 << 15;
/// Bytes of a line of text, or of a quoted cell that spans lines.
pub(crate) const MAX_LINE: usize = 64 << 20;
/// Bytes of a model file's header.
pub(crate) const MAX_HEADER: usize = 16 << 20;
