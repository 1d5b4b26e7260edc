//! Reads one feature's codes for a node's rows, however the feature is stored.

use super::bins::{Binned, Part, SparseCodes};
use super::kernels::SLACK;
use super::kernels::codes::{code_range, outside};
use super::kernels::rows::{Rows, sum_above, unpack};
use super::partition::Source;

/// A node reads the row-major copy, if there is one, once it has this few rows and is thinly
/// spread over the columns.
const MIRROR_ROWS: usize = 2048;

/// A feature's codes at a node, by position in the node.
pub(crate) struct Codes<'a> {
    pub(crate) codes: &'a [u8],
    /// If given, `codes` holds only at these positions, and all the others have this code.
    pub(crate) listed: Option<(&'a [u32], u8)>,
}

pub(crate) struct Gatherer<'a> {
    binned: &'a Binned,
    codes: Vec<u8>,
    /// The codes of the best feature so far.
    kept: Vec<u8>,
    positions: Vec<u32>,
    /// The node's rows.
    len: usize,
    /// How many `positions` there are and the code of the other rows, if `codes` is not whole.
    partial: Option<(usize, u8)>,
    /// The codes are known to be 0 and 1, both.
    flag: bool,
    /// The first sparse part, which small nodes read by row.
    sparse: Option<(u32, &'a SparseCodes)>,
    /// `stamp` plus the position of each row of the node; anything else for the other rows.
    places: Vec<u32>,
    stamp: u32,
    placed: usize,
    /// For each column that was read by row, where its `hits` start and end; otherwise zero.
    buckets: Vec<(u32, u32)>,
    bucketed: Vec<u32>,
    hits: Vec<(u32, u8)>,
}

impl<'a> Gatherer<'a> {
    pub(crate) fn new(binned: &'a Binned, rows: usize) -> Self {
        let sparse = binned.parts.iter().zip(0..).find_map(|(part, index)| match &**part {
            Part::Sparse(sparse) => Some((index, sparse)),
            _ => None,
        });
        Self {
            binned,
            codes: vec![0; rows + SLACK],
            kept: vec![0; rows + SLACK],
            positions: vec![0; rows + SLACK],
            len: 0,
            partial: None,
            flag: false,
            sparse,
            places: vec![0; sparse.map_or(0, |_| binned.rows())],
            stamp: 1,
            placed: 0,
            buckets: vec![(0, 0); sparse.map_or(0, |(_, sparse)| sparse.blank.len())],
            bucketed: Vec::new(),
            hits: Vec::new(),
        }
    }

    pub(crate) fn enter(&mut self, rows: usize) {
        self.len = rows;
        self.stamp += std::mem::take(&mut self.placed) as u32;
        if self.stamp > u32::MAX / 2 {
            self.places.fill(0);
            self.stamp = 1;
        }
    }

    /// Says which features will be read next. Sparse ones are all found now, in one pass over the
    /// node's rows, if that is less to read than their columns.
    #[inline]
    pub(crate) fn announce(&mut self, features: &[u32], node: &[u32]) {
        let Some((part, sparse)) = self.sparse else { return };
        self.bucketed.drain(..).for_each(|column| self.buckets[column as usize] = (0, 0));
        let places = features.iter().map(|&feature| &self.binned.places[feature as usize]);
        let columns = places.filter(|place| place.part == part).map(|place| place.column);
        let length = |column: u32| sparse.column(column as usize).0.len();
        let by_column = columns.clone().map(length).sum::<usize>();
        if self.row_cost(sparse) >= by_column + node.len() || by_column >= u32::MAX as usize {
            return;
        }
        let mut next = 1;
        for column in columns {
            self.buckets[column as usize] = (next, next);
            self.bucketed.push(column);
            next += length(column).min(node.len()) as u32;
        }
        self.hits.resize(self.hits.len().max(next as usize), (0, 0));
        let (buckets, hits) = (&mut self.buckets[..], &mut self.hits[..]);
        for (&row, at) in node.iter().zip(0..) {
            for &entry in sparse.row(row as usize) {
                let (_, end) = &mut buckets[entry as usize >> 8];
                if *end != 0 {
                    hits[*end as usize] = (at, entry as u8);
                    *end += 1;
                }
            }
        }
    }

    /// About how many entries the node's rows have, and a charge for reaching each row.
    fn row_cost(&self, sparse: &SparseCodes) -> usize {
        self.len * (sparse.entries.len() / self.binned.rows() + 8)
    }

    /// Every feature that can vary in the node, if listing them is quicker than finding one by
    /// trial, as in a small node of wide sparse data.
    pub(crate) fn shortlist(&self, node: &[u32]) -> Option<Vec<u32>> {
        let (part, sparse) = self.sparse.filter(|(_, s)| self.row_cost(s) < s.blank.len())?;
        let members = &self.binned.members;
        let entries = node.iter().flat_map(|&row| sparse.row(row as usize));
        let listed = entries.map(|&entry| members[part as usize][entry as usize >> 8]);
        let others = members.iter().zip(0..).filter(|&(_, index)| index != part);
        let mut features: Vec<_> = listed.chain(others.flat_map(|(m, _)| m).copied()).collect();
        features.sort_unstable();
        features.dedup();
        Some(features)
    }

    /// Reads a feature that was announced, unless it is plainly constant.
    #[inline]
    pub(crate) fn read(&mut self, feature: u32, source: &Source) -> bool {
        (self.partial, self.flag) = (None, false);
        match *source {
            Source::Binned(rows, node) => self.read_binned(feature, rows, node),
            Source::Packed { packing, words, stride, varying } => {
                let field = packing.fields[feature as usize];
                let (plane, shift, mask) =
                    (field.plane as usize, field.shift.into(), field.mask.into());
                if varying[plane] >> shift & mask == 0 {
                    return false;
                }
                unpack(&words[plane * stride..], self.len, shift, mask, &mut self.codes);
                self.flag = mask == 1;
            }
        }
        true
    }

    fn read_binned(&mut self, feature: u32, rows: Rows, node: &[u32]) {
        let place = &self.binned.places[feature as usize];
        let column = place.column as usize;
        let is_small = node.len() <= MIRROR_ROWS.min(self.binned.rows() / 16);
        match &*self.binned.parts[place.part as usize] {
            Part::Dense { mirror, .. } if is_small && !mirror.is_empty() => {
                let width = self.binned.members[place.part as usize].len();
                rows.gather(&mirror[column..], width, &mut self.codes);
            }
            Part::Dense { columns, .. } => {
                rows.gather(&columns[column * self.binned.rows()..], 1, &mut self.codes);
            }
            Part::Windows { cells, starts, offsets } => {
                let (cells, starts) = (&cells[offsets[column] as usize..], &starts[..]);
                let slots = self.codes.iter_mut().zip(node);
                slots.for_each(|(code, &row)| *code = cells[starts[row as usize] as usize]);
            }
            Part::Sparse(sparse) => {
                let bucketed = self.sparse.is_some_and(|(part, _)| part == place.part)
                    && !self.bucketed.is_empty();
                let found = match bucketed {
                    true => self.read_bucket(column),
                    false => self.read_column(sparse, column, node),
                };
                self.partial = Some((found, sparse.blank[column]));
            }
        }
    }

    fn read_bucket(&mut self, column: usize) -> usize {
        let (start, end) = self.buckets[column];
        let hits = &self.hits[start as usize..end as usize];
        for (slot, &(at, code)) in self.positions.iter_mut().zip(hits) {
            (*slot, self.codes[at as usize]) = (at, code);
        }
        hits.len()
    }

    fn read_column(&mut self, sparse: &SparseCodes, column: usize, node: &[u32]) -> usize {
        let (places, stamp) = (&mut self.places[..], self.stamp);
        if self.placed == 0 {
            node.iter().zip(stamp..).for_each(|(&row, at)| places[row as usize] = at);
            self.placed = node.len();
        }
        let ((rows, codes), positions) = (sparse.column(column), &mut self.positions[..]);
        let mut found = 0;
        for (&row, entry) in rows.iter().zip(0..) {
            positions[found] = entry;
            found += usize::from(places[row as usize] >= stamp);
        }
        for slot in &mut positions[..found] {
            let at = places[rows[*slot as usize] as usize] - stamp;
            self.codes[at as usize] = codes[*slot as usize];
            *slot = at;
        }
        found
    }

    /// Whether every row's code was read, and not only those that aren't blank.
    pub(crate) fn is_whole(&self) -> bool {
        self.partial.is_none()
    }

    /// The least and the greatest of whole codes.
    pub(crate) fn range(&mut self) -> (u8, u8) {
        if self.flag { (0, 1) } else { code_range(&mut self.codes, self.len) }
    }

    /// The sum of the cells whose whole codes are above `cut`.
    pub(crate) fn sum_above(&mut self, cut: u8, cells: &[i64]) -> i64 {
        sum_above(&mut self.codes, cells, self.len, cut)
    }

    /// The whole codes, with their slack.
    pub(crate) fn padded(&self) -> &[u8] {
        &self.codes
    }

    /// The positions of the whole codes that are not in `low..=high`.
    pub(crate) fn outside(&mut self, low: u8, high: u8) -> &[u32] {
        let found = outside(&self.codes, self.len, low, high, &mut self.positions);
        &self.positions[..found]
    }

    /// The codes that were read. Whole ones are listed without `skip`, if that is given.
    #[inline]
    pub(crate) fn codes(&mut self, skip: Option<u8>) -> Codes<'_> {
        let listed = self.partial.or_else(|| skip.map(|c| (self.outside(c, c).len(), c)));
        let listed = listed.map(|(found, common)| (&self.positions[..found], common));
        Codes { codes: &self.codes[..self.len], listed }
    }

    /// Keeps the codes that were read last.
    pub(crate) fn keep(&mut self) {
        let Some((found, blank)) = self.partial else {
            return std::mem::swap(&mut self.codes, &mut self.kept);
        };
        self.kept[..self.len].fill(blank);
        for &at in &self.positions[..found] {
            self.kept[at as usize] = self.codes[at as usize];
        }
    }

    /// With their slack.
    pub(crate) fn kept(&self) -> &[u8] {
        &self.kept
    }
}
