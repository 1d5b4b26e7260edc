//! Sparse matrices in compressed sparse row (CSR) form, processed in parallel by chunks of rows.

use std::ops::Range;

use fearless_simd::{Simd, f32x8, prelude::*};

use super::RowMatrix;
use super::simd_rows::{PREFETCH_DISTANCE, const_width, dispatch_width, load, prefetch_row, store};
use crate::kernels::simd;
use crate::{Control, Result, parallel};

/// The work in a chunk, in entries. Chunks depend on the data alone, so sums that are made by chunk
/// and added in order are the same on any number of threads.
const CHUNK_WORK: usize = 8192;
/// The fixed cost of a row, in entries.
const ROW_WORK: usize = 16;

/// A borrowed CSR matrix with positive entries. Entries with the same position add up.
#[derive(Clone, Copy)]
pub(crate) struct CsrView<'a> {
    /// Row `i` has the entries `starts[i]..starts[i + 1]`.
    pub(crate) starts: &'a [usize],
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
            check_cancelled(chunk, control)
        })?;
        Ok(out)
    }
}

/// Fills `out` with the rows of [`CsrView::scaled_product`] from `first` on.
#[inline(always)]
fn product_rows<S: Simd, const V: usize>(
    simd: S,
    CsrView { starts, indices, values, .. }: CsrView<'_>,
    first: usize,
    [row_scales, column_scales]: [&[f32]; 2],
    dense: &RowMatrix,
    out: &mut [f32],
) {
    let (width, dense) = (const_width::<V>(dense.width()), &dense.data[..]);
    for (row, out) in (first..).zip(out.chunks_exact_mut(width)) {
        for group in (0..width).step_by(8 * V) {
            let mut sums = [f32x8::splat(simd, 0.0); V];
            for k in starts[row]..starts[row + 1] {
                if let Some(&next) = indices.get(k + 2 * PREFETCH_DISTANCE) {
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
                *sum *= row_scales[row];
            }
            store(sums, out, group);
        }
    }
}

/// Splits the rows of a CSR matrix with these `starts` into chunks of about equal work.
pub(crate) fn row_chunks(starts: &[usize]) -> Vec<Range<usize>> {
    let (rows, mut chunks, mut first) = (starts.len() - 1, Vec::new(), 0);
    for end in 1..=rows {
        if starts[end] - starts[first] + ROW_WORK * (end - first) >= CHUNK_WORK || end == rows {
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

/// Checks for cancellation at every 64th chunk, which is every few milliseconds.
pub(crate) fn check_cancelled(chunk: usize, control: &Control<'_>) -> Result<()> {
    if chunk.is_multiple_of(64) { control.check() } else { Ok(()) }
}
