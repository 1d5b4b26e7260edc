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
        /// in fewer rows are left out. The rows of all a model's updates count.
        min_count: u64 = 1,
        /// Hashes each column's categories, or a sparse matrix's indices, into at most this many.
        hash_buckets: Option<u32> = None,
        /// Whether to leave out a column in which every category is distinct, given 100 rows or more.
        drop_row_ids: bool = true,
        /// Columns to read as words or tags.
        text: Vec<String> = Vec::new(),
        /// Whether times also give their hour, weekday and day, and columns of text are recognised.
        derived_features: bool = true,
        /// How dates are written, such as `"%d/%m/%Y"`, where the cells leave that open.
        date_format: Option<String> = None,
        /// The column by which rows are held out: the latest if it is a time, and else whole groups.
        validate_by: Option<String> = None,
        /// The most categories or terms of a column, or sparse features of a field. A first fit keeps
        /// the most frequent, and an update evicts those that have not occurred for longest.
        max_categories: Option<usize> = None,
    }
}

/// Which of a model's training rows a builder is given.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Extent {
    /// All of them.
    #[default]
    All,
    /// The first, with more to come by `partial_fit`. What is constant or distinct so far may not stay so.
    First,
    /// One shard. The choices that need all the rows wait until the shards' summaries are merged.
    Shard,
}
