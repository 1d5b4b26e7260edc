//! The stored codes of some features.
//!
//! A stored code is one more than the model's, wrapping round, so that a missing value is 0 and a
//! feature with few bins has only small codes. Dense features are row-major, since a histogram reads
//! whole rows. Each kind is in order of bins, so that neighbours fill their strip of a histogram.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::matrix::LANES;
use crate::kernels::bytes::large_zeros;
use crate::limits::check_memory;
use crate::tree::kernels::rows::RowIndices;
use crate::tree::{FeatureShape, SparseCodes};
use crate::{Control, Result, parallel};

/// A sparse entry takes nine bytes, so it pays only below this share of the rows: for a flag, which
/// is quick to sum, and for any other feature.
const MAX_SPARSE_DENSITY: [f32; 2] = [0.04, 0.125];
/// Reading a row's entries costs as much as this many dense features, so fewer stay dense.
const MIN_SPARSE_FEATURES: usize = 12;
/// Copies of columns may take this many bytes, or a quarter of those of the rows.
const MIN_COPIED_BYTES: usize = 1 << 23;
/// Rows are encoded in tiles of about this many codes.
const TILE_CODES: usize = 1 << 14;

/// Where a feature's codes are: its position among the dense features, or among the sparse ones.
#[derive(Clone, Copy)]
pub(super) enum Position {
    Dense(u32),
    Sparse(u32),
}

/// Which features are dense, and in what order.
pub(super) struct Layout {
    pub(super) shapes: Vec<FeatureShape>,
    pub(super) positions: Vec<Position>,
    pub(super) dense: Vec<u32>,
    pub(super) sparse: Vec<u32>,
    /// The bytes of a row.
    pub(super) stride: usize,
}

impl Layout {
    fn new(shapes: Vec<FeatureShape>) -> Self {
        let is_rare = |feature: &u32| {
            let FeatureShape { bins, density, .. } = shapes[*feature as usize];
            density < MAX_SPARSE_DENSITY[usize::from(bins > 2)]
        };
        let mut order = Vec::from_iter(0..shapes.len() as u32);
        let has_sparse = order.iter().copied().filter(is_rare).count() >= MIN_SPARSE_FEATURES;
        order.sort_by_cached_key(|&feature| Reverse(shapes[feature as usize].bins));
        let (sparse, dense): (Vec<_>, Vec<_>) =
            order.into_iter().partition(|f| has_sparse && is_rare(f));
        let mut positions = vec![Position::Dense(0); shapes.len()];
        (0..).zip(&dense).for_each(|(at, &f)| positions[f as usize] = Position::Dense(at));
        (0..).zip(&sparse).for_each(|(at, &f)| positions[f as usize] = Position::Sparse(at));
        // A little padding keeps each row within a cache line.
        let padded = dense.len().next_power_of_two();
        let stride = if 7 * padded <= 8 * dense.len() { padded } else { dense.len().max(1) };
        Self { shapes, positions, dense, sparse, stride }
    }

    /// A feature's stored code in the rows that have no entry for it.
    pub(super) fn default_code(&self, feature: u32) -> u8 {
        self.shapes[feature as usize].default.wrapping_add(1)
    }
}

/// Row-major bytes that start on a cache line.
struct RowBytes {
    bytes: Vec<u8>,
    start: usize,
}

/// The codes of some features, for all rows.
pub(in crate::boost) struct CodeGroup {
    pub(super) layout: Layout,
    pub(super) rows: usize,
    row_major: RowBytes,
    /// Copies of the columns that are split on first, which make partitions faster, and how many
    /// more may be copied.
    columns: Vec<OnceLock<Option<Vec<u8>>>>,
    spare_columns: AtomicUsize,
    pub(super) sparse: Option<SparseCodes>,
}

impl CodeGroup {
    /// The dense features' codes, from the one at position `from` of the first row on.
    pub(super) fn row_major(&self, from: usize) -> &[u8] {
        &self.row_major.bytes[self.row_major.start + from..]
    }

    /// Writes a feature's codes in some rows of a shard, which are counted from its first.
    pub(super) fn gather(
        &self,
        feature: usize,
        (shard, rows): (Range<usize>, &[u32]),
        column: &mut Vec<u8>,
        out: &mut [u8],
    ) {
        let (indices, stride) = (RowIndices::new(rows), self.layout.stride);
        let copy = self.columns[feature].get_or_init(|| {
            self.spare_columns.fetch_update(Relaxed, Relaxed, |spare| spare.checked_sub(1)).ok()?;
            let mut copy = Vec::new();
            self.copy_column(feature, 0..self.rows, &mut copy);
            Some(copy)
        });
        match (copy, self.layout.positions[feature]) {
            (Some(copy), _) => indices.gather(&copy[shard.start..], 1, out),
            (None, Position::Dense(at)) => {
                indices.gather(self.row_major(shard.start * stride + at as usize), stride, out);
            }
            (None, Position::Sparse(_)) => {
                self.copy_column(feature, shard, column);
                indices.gather(column, 1, out);
            }
        }
    }

    /// Replaces `column` by a feature's codes in a range of rows.
    fn copy_column(&self, feature: usize, range: Range<usize>, column: &mut Vec<u8>) {
        column.clear();
        match self.layout.positions[feature] {
            Position::Dense(at) => {
                let (codes, stride) = (self.row_major(at as usize), self.layout.stride);
                column.extend(range.map(|row| codes[row * stride]));
            }
            Position::Sparse(at) => {
                column.resize(range.len(), self.layout.default_code(feature as u32));
                let (rows, codes) =
                    self.sparse.as_ref().map(|s| s.column(at as usize)).unwrap_or_default();
                let [from, to] = [range.start, range.end]
                    .map(|end| rows.partition_point(|&r| (r as usize) < end));
                for (&row, &code) in rows[from..to].iter().zip(&codes[from..to]) {
                    column[row as usize - range.start] = code;
                }
            }
        }
    }
}

/// The sparse entries of some rows, and how many each row has.
#[derive(Default)]
struct Entries {
    entries: Vec<u32>,
    counts: Vec<u32>,
}

/// Visits the feature and the code of each entry of a row.
type RowEntries<'a> = dyn Fn(usize, &mut dyn FnMut(usize, u8)) + Sync + 'a;

/// Takes the rows of a [`CodeGroup`] in order.
pub(in crate::boost) struct CodeGroupBuilder {
    group: CodeGroup,
    filled: usize,
    row_starts: Vec<usize>,
    entries: Vec<u32>,
}

impl CodeGroupBuilder {
    pub(in crate::boost) fn new(shapes: Vec<FeatureShape>, rows: usize) -> Result<Self> {
        let layout = Layout::new(shapes);
        let density = |&feature: &u32| f64::from(layout.shapes[feature as usize].density);
        let row_bytes = layout.stride as f64 + 9.0 * layout.sparse.iter().map(density).sum::<f64>();
        check_memory("the binned data", rows as f64 * row_bytes)?;
        // The last row is read in whole strips.
        let bytes = large_zeros::<u8>(rows * layout.stride + 64 + LANES);
        let row_major = RowBytes { start: bytes.as_ptr().addr().wrapping_neg() % 64, bytes };
        let columns = vec![OnceLock::new(); layout.shapes.len()];
        let spare_columns =
            AtomicUsize::new((MIN_COPIED_BYTES / rows.max(1)).max(layout.stride / 4));
        let group = CodeGroup { layout, rows, row_major, columns, spare_columns, sparse: None };
        Ok(Self { group, filled: 0, row_starts: vec![0], entries: Vec::new() })
    }

    /// Adds `rows` rows. `encode(range, out)` writes all codes of some of them, row after row.
    pub(in crate::boost) fn add_rows(
        &mut self,
        rows: usize,
        encode: &(dyn Fn(Range<usize>, &mut [u8]) + Sync),
        control: &Control<'_>,
    ) -> Result<()> {
        self.add(rows, control, &|layout, band, out, found| {
            let (width, mut tile) = (layout.shapes.len().max(1), Vec::new());
            let step = (TILE_CODES / width).max(1).next_multiple_of(64);
            let defaults = Vec::from_iter(layout.sparse.iter().map(|&f| layout.default_code(f)));
            let mut entries = vec![0; defaults.len()];
            for (first, out) in band.step_by(step).zip(out.chunks_mut(step * layout.stride)) {
                tile.resize(out.len() / layout.stride * width, 0);
                encode(first..first + out.len() / layout.stride, &mut tile);
                for (codes, out) in tile.chunks(width).zip(out.chunks_mut(layout.stride)) {
                    let stored = |&feature: &u32| codes[feature as usize].wrapping_add(1);
                    out.iter_mut().zip(&layout.dense).for_each(|(out, f)| *out = stored(f));
                    if defaults.is_empty() {
                        continue;
                    }
                    let mut count = 0;
                    for ((at, code), &default) in
                        (0..).zip(layout.sparse.iter().map(stored)).zip(&defaults)
                    {
                        entries[count] = at << 8 | u32::from(code);
                        count += usize::from(code != default);
                    }
                    found.entries.extend_from_slice(&entries[..count]);
                    found.counts.push(count as u32);
                }
            }
        })
    }

    /// Adds `rows` rows that have the default codes, but for their entries.
    pub(in crate::boost) fn add_sparse_rows(
        &mut self,
        rows: usize,
        entries_of: &RowEntries<'_>,
        control: &Control<'_>,
    ) -> Result<()> {
        self.add(rows, control, &|layout, band, out, found| {
            let defaults = Vec::from_iter(layout.dense.iter().map(|&f| layout.default_code(f)));
            for (row, out) in band.zip(out.chunks_mut(layout.stride)) {
                out[..defaults.len()].copy_from_slice(&defaults);
                let before = found.entries.len();
                entries_of(row, &mut |feature, code| match layout.positions[feature] {
                    Position::Dense(at) => out[at as usize] = code.wrapping_add(1),
                    Position::Sparse(_) if code == layout.shapes[feature].default => {}
                    Position::Sparse(at) => {
                        found.entries.push(at << 8 | u32::from(code.wrapping_add(1)))
                    }
                });
                found.counts.push((found.entries.len() - before) as u32);
            }
        })
    }

    /// Fills bands of the next `rows` rows side by side.
    #[expect(clippy::type_complexity)]
    fn add(
        &mut self,
        rows: usize,
        control: &Control<'_>,
        fill: &(dyn Fn(&Layout, Range<usize>, &mut [u8], &mut Entries) + Sync),
    ) -> Result<()> {
        let CodeGroup { layout, row_major: RowBytes { bytes, start }, .. } = &mut self.group;
        let (layout, band) =
            (&*layout, (4 * TILE_CODES / layout.stride).next_multiple_of(64).clamp(64, 2048));
        let bytes = &mut bytes[*start + self.filled * layout.stride..][..rows * layout.stride];
        let bands =
            parallel::try_map(bytes.chunks_mut(band * layout.stride).enumerate(), |(at, out)| {
                let mut found = Entries::default();
                fill(layout, at * band..at * band + out.len() / layout.stride, out, &mut found);
                control.check().map(|()| found)
            })?;
        for found in bands.into_iter().filter(|_| !layout.sparse.is_empty()) {
            let mut end = self.entries.len();
            for count in found.counts {
                end += count as usize;
                self.row_starts.push(end);
            }
            self.entries.extend(found.entries);
        }
        self.filled += rows;
        Ok(())
    }

    pub(in crate::boost) fn finish(self) -> CodeGroup {
        let Self { mut group, row_starts, entries, .. } = self;
        let layout = &group.layout;
        if !layout.sparse.is_empty() {
            let defaults =
                layout.sparse.iter().map(|&feature| layout.default_code(feature)).collect();
            group.sparse = Some(SparseCodes::new(defaults, row_starts, entries));
        }
        group
    }
}
