//! Bins a batch of sparse rows for prediction, column by column, so that each feature's edges are
//! fetched once.

use super::{BinMapper, BinRule, MISSING_CODE};
use crate::data::{SparseRows, span};

/// The codes of sparse rows, by column and by row.
#[derive(Debug, Default)]
pub(crate) struct SparseBatch {
    /// Where each feature's entries start. A last column has the entries that no feature reads.
    starts: Vec<usize>,
    /// By column: each entry's row, its index among the rows' entries, and its code.
    rows: Vec<u32>,
    sources: Vec<u32>,
    codes: Vec<u8>,
    /// By row: where its entries end, and `feature << 8 | code` for each.
    ends: Vec<usize>,
    entries: Vec<u32>,
    pub(crate) has_missing: bool,
}

impl SparseBatch {
    /// The most entries of a batch.
    pub(crate) const MAX_ENTRIES: usize = u32::MAX as usize;

    /// Replaces the batch. Every feature of `bins` is numeric.
    pub(crate) fn fill(&mut self, bins: &BinMapper, sparse: &SparseRows) {
        let Self { starts, rows, sources, codes, ends, entries, .. } = self;
        let (width, len) = (bins.width(), sparse.slots.len());
        let feature = |slot: &u32| bins.features_of(*slot as usize).next().unwrap_or(width) as u32;
        ends.clone_from(&sparse.ends);
        entries.clear();
        entries.extend(sparse.slots.iter().map(feature));
        // While the entries are placed, `starts[feature + 1]` is the feature's next free position.
        starts.clear();
        starts.resize(width + 3, 0);
        entries.iter().for_each(|&feature| starts[feature as usize + 2] += 1);
        (2..width + 3).for_each(|at| starts[at] += starts[at - 1]);
        rows.resize(len, 0);
        sources.resize(len, 0);
        codes.resize(len, 0);
        for row in 0..ends.len() {
            for source in span(ends, row) {
                let next = &mut starts[entries[source] as usize + 1];
                (rows[*next], sources[*next]) = (row as u32, source as u32);
                *next += 1;
                entries[source] <<= 8;
            }
        }
        let mut values = Vec::new();
        for (feature, bounds) in bins.features.iter().zip(starts.windows(2)) {
            let (column, BinRule::Number(edges)) = (bounds[0]..bounds[1], &feature.rule) else {
                continue;
            };
            values.clear();
            values.extend(sources[column.clone()].iter().map(|&at| sparse.values[at as usize]));
            edges.encode(values.iter().copied(), codes[column].iter_mut());
        }
        let used = &codes[..starts[width]];
        sources.iter().zip(used).for_each(|(&at, &code)| entries[at as usize] |= u32::from(code));
        self.has_missing = used.contains(&MISSING_CODE);
    }

    pub(crate) fn rows(&self) -> usize {
        self.ends.len()
    }

    /// The rows that have an entry for a feature, and their codes.
    #[inline]
    pub(crate) fn column(&self, feature: usize) -> (&[u32], &[u8]) {
        let range = self.starts[feature]..self.starts[feature + 1];
        (&self.rows[range.clone()], &self.codes[range])
    }

    /// The feature and the code of each entry of a row. An unread one has the feature `width()`.
    #[inline]
    pub(crate) fn row(&self, row: usize) -> impl Iterator<Item = (usize, u8)> {
        self.entries[span(&self.ends, row)].iter().map(|&entry| (entry as usize >> 8, entry as u8))
    }
}
