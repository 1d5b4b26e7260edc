//! Reads one feature's codes for a node's rows, however the feature is stored.

use super::bins::{BinnedMatrix, ColumnGroup, SparseCodes};
use super::kernels::PADDING;
use super::kernels::codes::{code_range, positions_outside};
use super::kernels::rows::{RowIndices, sum_above, unpack};
use super::partition::CodeSource;

/// A node reads the row-major copy, if there is one, when it has at most this many rows and at most
/// a sixteenth of all rows.
const ROW_MAJOR_MAX_ROWS: usize = 2048;

/// A feature's codes at a node, by position in the node.
pub(crate) struct NodeCodes<'a> {
    pub(crate) codes: &'a [u8],
    /// If given, `codes` is valid only at these positions, and every other row has this code.
    pub(crate) sparse: Option<(&'a [u32], u8)>,
}

pub(crate) struct CodeGatherer<'a> {
    binned: &'a BinnedMatrix,
    codes: Vec<u8>,
    /// The codes of the best feature so far.
    best_codes: Vec<u8>,
    positions: Vec<u32>,
    /// `positions` and `partial` of the best feature.
    best_positions: Vec<u32>,
    best_partial: Option<(usize, u8)>,
    /// Whether rows were [removed](Self::remove) from the node.
    has_removed: bool,
    /// The number of rows in the node.
    len: usize,
    /// After a sparse read: the number of `positions`, and the code of all other rows.
    partial: Option<(usize, u8)>,
    /// The codes are known to be 0 and 1, and both occur.
    is_binary: bool,
    /// The first sparse group and its index. Small nodes read it by row.
    sparse: Option<(u32, &'a SparseCodes)>,
    /// By row: `stamp` plus its position for a row of this node, and less than `stamp` otherwise.
    stamps: Vec<u32>,
    stamp: u32,
    stamped: usize,
    /// For each column that was read by row, its range in `bucket_entries`; otherwise zero.
    buckets: Vec<(u32, u32)>,
    bucketed: Vec<u32>,
    bucket_entries: Vec<(u32, u8)>,
}

impl<'a> CodeGatherer<'a> {
    pub(crate) fn new(binned: &'a BinnedMatrix, rows: usize) -> Self {
        let sparse = binned.groups.iter().zip(0..).find_map(|(group, index)| match &**group {
            ColumnGroup::Sparse(sparse) => Some((index, sparse)),
            _ => None,
        });
        Self {
            binned,
            codes: vec![0; rows + PADDING],
            best_codes: vec![0; rows + PADDING],
            positions: vec![0; rows + PADDING],
            best_positions: vec![0; sparse.map_or(0, |_| rows + PADDING)],
            best_partial: None,
            has_removed: false,
            len: 0,
            partial: None,
            is_binary: false,
            sparse,
            stamps: vec![0; sparse.map_or(0, |_| binned.rows())],
            stamp: 1,
            stamped: 0,
            buckets: vec![(0, 0); sparse.map_or(0, |(_, sparse)| sparse.default_codes.len())],
            bucketed: Vec::new(),
            bucket_entries: Vec::new(),
        }
    }

    pub(crate) fn start_node(&mut self, rows: usize) {
        (self.len, self.has_removed) = (rows, false);
        self.stamp += std::mem::take(&mut self.stamped) as u32;
        if self.stamp > u32::MAX / 2 {
            self.stamps.fill(0);
            self.stamp = 1;
        }
    }

    /// Declares the features that will be read next. The sparse ones are gathered now, in one pass
    /// over the node's rows, if that reads less than their columns would.
    #[inline]
    pub(crate) fn prepare_features(&mut self, features: &[u32], node: &[u32]) {
        let Some((group, sparse)) = self.sparse else { return };
        self.bucketed.drain(..).for_each(|column| self.buckets[column as usize] = (0, 0));
        let locations = features.iter().map(|&feature| &self.binned.locations[feature as usize]);
        let columns =
            locations.filter(|location| location.group == group).map(|location| location.column);
        let length = |column: u32| sparse.column(column as usize).0.len();
        let by_column = columns.clone().map(length).sum::<usize>();
        let is_cheaper = self.row_cost(sparse) < by_column + node.len();
        if !is_cheaper || self.has_removed || by_column >= u32::MAX as usize {
            return;
        }
        let mut next = 1;
        for column in columns {
            self.buckets[column as usize] = (next, next);
            self.bucketed.push(column);
            next += length(column).min(node.len()) as u32;
        }
        self.bucket_entries.resize(self.bucket_entries.len().max(next as usize), (0, 0));
        let (buckets, bucket_entries) = (&mut self.buckets[..], &mut self.bucket_entries[..]);
        for (&row, at) in node.iter().zip(0..) {
            for &entry in sparse.row(row as usize) {
                let (_, end) = &mut buckets[entry as usize >> 8];
                if *end != 0 {
                    bucket_entries[*end as usize] = (at, entry as u8);
                    *end += 1;
                }
            }
        }
    }

    /// The estimated cost of reading the node by row: its entries, plus an overhead for each row.
    fn row_cost(&self, sparse: &SparseCodes) -> usize {
        self.len * (sparse.entries.len() / self.binned.rows() + 8)
    }

    /// Whether the features that were declared last are read by row.
    pub(crate) fn reads_by_row(&self) -> bool {
        !self.bucketed.is_empty()
    }

    /// The features that can vary in the node, if listing them is faster than `draws` draws, as in
    /// a small node of wide sparse data.
    #[inline]
    pub(crate) fn varying_candidates(&self, node: &[u32], draws: usize) -> Option<Vec<u32>> {
        let is_faster =
            |sparse: &SparseCodes| self.row_cost(sparse) < draws.min(sparse.default_codes.len());
        let (group, sparse) = self.sparse.filter(|(_, sparse)| is_faster(sparse))?;
        let group_features = &self.binned.group_features;
        let entries = node.iter().flat_map(|&row| sparse.row(row as usize));
        let stored = entries.map(|&entry| group_features[group as usize][entry as usize >> 8]);
        let others = group_features.iter().zip(0..).filter(|&(_, index)| index != group);
        let mut features: Vec<_> = stored.chain(others.flat_map(|(m, _)| m).copied()).collect();
        features.sort_unstable();
        features.dedup();
        Some(features)
    }

    /// Reads a declared feature. Returns false, having read nothing, if it is known to be constant.
    #[inline]
    pub(crate) fn read(&mut self, feature: u32, source: &CodeSource) -> bool {
        (self.partial, self.is_binary) = (None, false);
        match *source {
            CodeSource::Matrix(rows, node) => self.read_binned(feature, rows, node),
            CodeSource::Packed { packing, words, stride, varying } => {
                let field = packing.fields[feature as usize];
                let (plane, shift, mask) =
                    (field.plane as usize, field.shift.into(), field.mask.into());
                if varying[plane] >> shift & mask == 0 {
                    return false;
                }
                unpack(&words[plane * stride..], self.len, shift, mask, &mut self.codes);
                self.is_binary = mask == 1;
            }
        }
        true
    }

    fn read_binned(&mut self, feature: u32, rows: RowIndices, node: &[u32]) {
        let location = &self.binned.locations[feature as usize];
        let column = location.column as usize;
        let is_small = node.len() <= ROW_MAJOR_MAX_ROWS.min(self.binned.rows() / 16);
        match &*self.binned.groups[location.group as usize] {
            ColumnGroup::Dense { row_major, .. } if is_small && !row_major.is_empty() => {
                let width = self.binned.group_features[location.group as usize].len();
                rows.gather(&row_major[column..], width, &mut self.codes);
            }
            ColumnGroup::Dense { columns, .. } => {
                rows.gather(&columns[column * self.binned.rows()..], 1, &mut self.codes);
            }
            ColumnGroup::Windows { cells, starts, offsets } => {
                let (cells, starts) = (&cells[offsets[column] as usize..], &starts[..]);
                let slots = self.codes.iter_mut().zip(node);
                slots.for_each(|(code, &row)| *code = cells[starts[row as usize] as usize]);
            }
            ColumnGroup::Sparse(sparse) => {
                let bucketed = self.sparse.is_some_and(|(group, _)| group == location.group)
                    && !self.bucketed.is_empty();
                let found = match bucketed {
                    true => self.read_bucket(column),
                    false => self.read_column(sparse, column, node),
                };
                self.partial = Some((found, sparse.default_codes[column]));
            }
        }
        if self.has_removed && self.partial.is_none() {
            let (mode, mut kept) = (location.info.mode, 0);
            for at in 0..self.positions_outside(mode, mode).len() {
                self.positions[kept] = self.positions[at];
                kept += usize::from(
                    self.stamps[node[self.positions[at] as usize] as usize] >= self.stamp,
                );
            }
            self.partial = Some((kept, mode));
        }
    }

    /// Leaves the rows at these positions out of all further reads of the node, which are then
    /// sparse. The other rows keep their positions. The matrix must have sparse features.
    pub(crate) fn remove(&mut self, positions: &[u32], node: &[u32]) {
        self.stamp_rows(node);
        positions.iter().for_each(|&at| self.stamps[node[at as usize] as usize] = 0);
        self.has_removed = true;
    }

    fn stamp_rows(&mut self, node: &[u32]) {
        if self.stamped == 0 {
            node.iter().zip(self.stamp..).for_each(|(&row, at)| self.stamps[row as usize] = at);
            self.stamped = node.len();
        }
    }

    fn read_bucket(&mut self, column: usize) -> usize {
        let (start, end) = self.buckets[column];
        let bucket_entries = &self.bucket_entries[start as usize..end as usize];
        for (slot, &(at, code)) in self.positions.iter_mut().zip(bucket_entries) {
            (*slot, self.codes[at as usize]) = (at, code);
        }
        bucket_entries.len()
    }

    fn read_column(&mut self, sparse: &SparseCodes, column: usize, node: &[u32]) -> usize {
        self.stamp_rows(node);
        let (stamps, stamp) = (&self.stamps[..], self.stamp);
        let ((rows, codes), positions) = (sparse.column(column), &mut self.positions[..]);
        let mut found = 0;
        for (&row, entry) in rows.iter().zip(0..) {
            positions[found] = entry;
            found += usize::from(stamps[row as usize] >= stamp);
        }
        for slot in &mut positions[..found] {
            let at = stamps[rows[*slot as usize] as usize] - stamp;
            self.codes[at as usize] = codes[*slot as usize];
            *slot = at;
        }
        found
    }

    /// Whether the last read gave every row's code, and not only the sparse entries.
    pub(crate) fn is_dense(&self) -> bool {
        self.partial.is_none()
    }

    /// The minimum and maximum code, after a dense read.
    pub(crate) fn range(&mut self) -> (u8, u8) {
        if self.is_binary { (0, 1) } else { code_range(&mut self.codes, self.len) }
    }

    /// The sum of the cells whose code is above `threshold`, after a dense read.
    pub(crate) fn sum_above(&mut self, threshold: u8, cells: &[i64]) -> i64 {
        sum_above(&mut self.codes, cells, self.len, threshold)
    }

    /// The codes of a dense read, with their padding.
    pub(crate) fn padded(&self) -> &[u8] {
        &self.codes
    }

    /// The positions whose code is not in `low..=high`, after a dense read.
    pub(crate) fn positions_outside(&mut self, low: u8, high: u8) -> &[u32] {
        let found = positions_outside(&self.codes, self.len, low, high, &mut self.positions);
        &self.positions[..found]
    }

    /// The codes of the last read. With `skip`, a dense read is made sparse by leaving that code
    /// out.
    #[inline]
    pub(crate) fn codes(&mut self, skip: Option<u8>) -> NodeCodes<'_> {
        let sparse = self.partial.or_else(|| skip.map(|c| (self.positions_outside(c, c).len(), c)));
        let sparse = sparse.map(|(found, mode)| (&self.positions[..found], mode));
        NodeCodes { codes: &self.codes[..self.len], sparse }
    }

    /// Saves the codes of the last read as those of the best feature.
    pub(crate) fn keep_as_best(&mut self) {
        std::mem::swap(&mut self.codes, &mut self.best_codes);
        self.best_partial = self.partial;
        if self.partial.is_some() {
            std::mem::swap(&mut self.positions, &mut self.best_positions);
        }
    }

    /// The codes of the best feature, as they were read.
    pub(crate) fn best(&self) -> NodeCodes<'_> {
        let sparse = self.best_partial.map(|(found, code)| (&self.best_positions[..found], code));
        NodeCodes { codes: &self.best_codes[..self.len], sparse }
    }

    /// Every row's code of the best feature, with their padding.
    pub(crate) fn best_codes(&mut self) -> &[u8] {
        let Some((found, default_code)) = self.best_partial else { return &self.best_codes };
        self.codes[..self.len].fill(default_code);
        for &at in &self.best_positions[..found] {
            self.codes[at as usize] = self.best_codes[at as usize];
        }
        &self.codes
    }
}
