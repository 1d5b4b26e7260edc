//! Sparse matrices in compressed sparse row (CSR) form, processed in parallel by chunks of rows.
//!
//! Each entry reads a row of a dense matrix. Where that outgrows the cache, the columns are cut into
//! *blocks*, and a chunk's rows all go through one block before the next. A row's entries in one
//! block are a *segment*.

use std::ops::Range;

use fearless_simd::{Simd, f32x8, prelude::*};

use super::RowMatrix;
use super::simd_rows::{PREFETCH_DISTANCE, const_width, dispatch_width, load, prefetch_row, store};
use crate::kernels::{prefetch, simd};
use crate::{Control, Result, parallel};

/// The work in a chunk, in entries. Chunks depend on the data alone, so sums that are made by chunk
/// and added in order are the same on any number of threads.
const CHUNK_WORK: usize = 8192;
/// The fixed cost of a row, in entries.
const ROW_WORK: usize = 16;
/// The columns in a block, whose dense rows then take a megabyte or two.
const BLOCK_COLUMNS: usize = 8192;
/// The least mean length of a segment.
const MIN_SEGMENT: usize = 32;
/// With blocks, the entries of a chunk for each column: how often a fetched dense row is used.
const REUSE: usize = 8;

/// A borrowed CSR matrix with positive entries. Entries with the same position add up.
#[derive(Clone, Copy)]
pub(crate) struct CsrView<'a> {
    /// Where each segment starts, row after row, and where the last one ends.
    pub(crate) starts: &'a [usize],
    pub(crate) blocks: usize,
    /// The column of each entry.
    pub(crate) indices: &'a [u32],
    /// The value of each entry, or `None` if all are 1.
    pub(crate) values: Option<&'a [f32]>,
    pub(crate) row_sums: &'a [f32],
    /// From [`row_chunks`].
    pub(crate) chunks: &'a [Range<usize>],
}

impl CsrView<'_> {
    pub(crate) fn nonempty_rows(&self) -> usize {
        self.row_sums.iter().filter(|&&sum| sum > 0.0).count()
    }

    /// `diag(row_scales) self diag(column_scales) dense`. The width of `dense` must be
    /// a [`padded_width`](super::simd_rows::padded_width).
    pub(crate) fn scaled_product(
        &self,
        row_scales: &[f32],
        column_scales: &[f32],
        dense: &RowMatrix,
        control: &Control<'_>,
    ) -> Result<RowMatrix> {
        let (width, scales) = (dense.width(), [row_scales, column_scales]);
        let mut out = RowMatrix::zeros(self.row_sums.len(), width);
        let pieces =
            split_by_lengths(&mut out.data, self.chunks.iter().map(|rows| rows.len() * width));
        parallel::try_for_each(pieces.into_iter().enumerate(), |(chunk, out)| {
            let first = self.chunks[chunk].start;
            match width {
                64 => simd!(simd => product_rows::<_, 8>(simd, *self, first, scales, dense, out)),
                _ => dispatch_width!(width, product_rows(*self, first, scales, dense, out)),
            }
            check_cancelled(chunk, self.blocks, control)
        })?;
        Ok(out)
    }
}

/// Adds to `out` the rows of [`CsrView::scaled_product`] from `first` on.
#[inline(always)]
fn product_rows<S: Simd, const V: usize>(
    simd: S,
    CsrView { starts, blocks, indices, values, .. }: CsrView<'_>,
    first: usize,
    [row_scales, column_scales]: [&[f32]; 2],
    dense: &RowMatrix,
    out: &mut [f32],
) {
    let (width, dense) = (const_width::<V>(dense.width()), &dense.data[..]);
    for block in 0..blocks {
        for (row, out) in (first..).zip(out.chunks_exact_mut(width)) {
            let segment = row * blocks + block;
            if let Some(&later) = starts.get(segment + 2 * blocks) {
                prefetch_segment(indices, later);
            }
            let scale = if block + 1 == blocks { row_scales[row] } else { 1.0 };
            for group in (0..width).step_by(8 * V) {
                let mut sums = load::<S, V>(simd, out, group);
                for k in starts[segment]..starts[segment + 1] {
                    if let Some(&next) = indices.get(k + PREFETCH_DISTANCE) {
                        prefetch_row(dense, next as usize * width + group, 8 * V);
                    }
                    let (j, value) = (indices[k] as usize, values.map_or(1.0, |values| values[k]));
                    let factor = f32x8::splat(simd, value * column_scales[j]);
                    let vector = load::<S, V>(simd, dense, j * width + group);
                    for v in 0..V {
                        sums[v] = factor.mul_add(vector[v], sums[v]);
                    }
                }
                for sum in &mut sums {
                    *sum *= scale;
                }
                store(sums, out, group);
            }
        }
    }
}

/// Prefetches the start of a segment. The processor can't foresee the jump to it.
#[inline(always)]
pub(crate) fn prefetch_segment<T>(entries: &[T], start: usize) {
    (0..4).for_each(|line| prefetch(entries, start + 64 / size_of::<T>() * line));
}

/// The number of blocks for a matrix of this shape, with this many entries.
pub(crate) fn column_blocks(rows: usize, columns: usize, entries: usize) -> usize {
    // The chunks are then large, and there must be enough of them for the threads.
    let pays = columns > 2 * BLOCK_COLUMNS && entries >= 16 * REUSE * columns;
    if pays { columns.div_ceil(BLOCK_COLUMNS).min(entries / rows / MIN_SEGMENT).max(1) } else { 1 }
}

/// Splits the rows of a CSR matrix with these `starts` into chunks of about equal work.
pub(crate) fn row_chunks(starts: &[usize]) -> Vec<Range<usize>> {
    blocked_chunks(starts, 1, 0)
}

/// [`row_chunks`] for a matrix whose `columns` are in `blocks`.
pub(crate) fn blocked_chunks(starts: &[usize], blocks: usize, columns: usize) -> Vec<Range<usize>> {
    let work = if blocks > 1 { REUSE * columns } else { CHUNK_WORK };
    let (rows, mut chunks, mut first) = ((starts.len() - 1) / blocks, Vec::new(), 0);
    for end in 1..=rows {
        let entries = starts[end * blocks] - starts[first * blocks];
        if entries + ROW_WORK * (end - first) >= work || end == rows {
            chunks.push(first..end);
            first = end;
        }
    }
    chunks
}

/// Splits `data` into consecutive slices of the given lengths.
pub(crate) fn split_by_lengths<T>(
    mut data: &mut [T],
    lengths: impl Iterator<Item = usize>,
) -> Vec<&mut [T]> {
    lengths.map(|length| data.split_off_mut(..length).expect("the lengths fit the data")).collect()
}

/// Checks for cancellation every few milliseconds: at every 64th chunk, or with blocks at each.
pub(crate) fn check_cancelled(chunk: usize, blocks: usize, control: &Control<'_>) -> Result<()> {
    if blocks > 1 || chunk.is_multiple_of(64) { control.check() } else { Ok(()) }
}
