//! The caller's choices about how columns are read.

use crate::params::params;

params! {
    /// How columns become features. The default decides from each column's type and name.
    pub struct Encoding {
        /// Columns to read as categories.
        categorical: Vec<String> = Vec::new(),
        /// Columns to read as numbers.
        numeric: Vec<String> = Vec::new(),
        /// Columns to leave out.
        ignore: Vec<String> = Vec::new(),
        /// Categories in fewer rows than this are pooled with the unseen ones, and sparse features
        /// in fewer rows are left out.
        min_count: u64 = 1,
        /// Hashes each column's categories, or a sparse matrix's indices, into at most this many.
        hash_buckets: Option<u32> = None,
        /// Whether to leave out a column in which every category is distinct, given 100 rows or more.
        drop_row_ids: bool = true,
    }
}
