//! Dense `f32` matrices in the layouts that the matrix product reads.

use std::ops::Range;

use fearless_simd::{Simd, f32x4, prelude::*};

use super::{AlignedVec, simd};

/// Floats in a cache line.
pub(crate) const LINE: usize = 16;

/// A borrowed matrix with any strides: element `(i, j)` is `data[i * row_step + j * column_step]`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct View<'a> {
    pub(super) data: &'a [f32],
    pub(super) rows: usize,
    pub(super) columns: usize,
    pub(super) row_step: usize,
    pub(super) column_step: usize,
}

impl<'a> View<'a> {
    /// `rows` rows of `columns` floats, which start `stride` floats apart.
    ///
    /// The product reads without bounds checks, so it relies on the check made here.
    pub(crate) fn new(data: &'a [f32], rows: usize, columns: usize, stride: usize) -> Self {
        let end = (rows.saturating_sub(1).saturating_mul(stride)).saturating_add(columns);
        assert!(rows == 0 || columns == 0 || end <= data.len());
        Self { data, rows, columns, row_step: stride, column_step: 1 }
    }

    /// The rows from `first` on, `count` of them.
    pub(crate) fn band(self, first: usize, count: usize) -> Self {
        assert!(count > 0 && first + count <= self.rows);
        Self { data: &self.data[first * self.row_step..], rows: count, ..self }
    }

    /// Some of the columns, of which there must be one.
    pub(crate) fn columns(self, columns: Range<usize>) -> Self {
        self.transposed().band(columns.start, columns.len()).transposed()
    }

    /// The same floats, with rows and columns exchanged.
    pub(crate) fn transposed(self) -> Self {
        Self {
            data: self.data,
            rows: self.columns,
            columns: self.rows,
            row_step: self.column_step,
            column_step: self.row_step,
        }
    }
}

/// A rectangle of a [`Matrix`], as the right operand of a product. A cache line beyond the end of
/// each of its rows may be read.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Block<'a> {
    pub(super) data: &'a [f32],
    pub(super) rows: usize,
    pub(super) columns: usize,
    pub(super) stride: usize,
}

impl<'a> From<&'a Matrix> for Block<'a> {
    fn from(matrix: &'a Matrix) -> Self {
        matrix.block(0..matrix.rows, 0..matrix.columns)
    }
}

/// An owned row-major matrix whose rows start on cache lines and are padded to whole ones.
///
/// A row takes an odd number of lines, so that walking down a column visits every set of the
/// cache. That lets the product read its right operand in place, with no packing step.
#[derive(Clone, Debug, Default)]
pub(crate) struct Matrix {
    data: AlignedVec,
    rows: usize,
    columns: usize,
    stride: usize,
}

impl Matrix {
    /// Floats from the start of one row to the next, in a matrix with that many columns.
    pub(crate) fn stride_for(columns: usize) -> usize {
        (columns.div_ceil(LINE) | 1) * LINE
    }

    pub(crate) fn zeros(rows: usize, columns: usize) -> Self {
        let mut matrix = Self::default();
        matrix.reshape(rows, columns);
        matrix
    }

    /// A copy of `view`.
    pub(crate) fn from_view(view: View<'_>) -> Self {
        let mut matrix = Self::default();
        matrix.assign(view);
        matrix
    }

    /// Changes the shape, and allocates only to grow. The contents are then arbitrary.
    pub(crate) fn reshape(&mut self, rows: usize, columns: usize) {
        let stride = Self::stride_for(columns);
        let len = rows.saturating_mul(stride).saturating_add(LINE);
        if self.data.len() < len {
            self.data.reset(len);
        }
        (self.rows, self.columns, self.stride) = (rows, columns, stride);
    }

    /// Copies `view` into this matrix, and allocates only to grow.
    pub(crate) fn assign(&mut self, view: View<'_>) {
        self.reshape(view.rows, view.columns);
        let View { data, rows, columns, row_step, column_step } = view;
        if columns == 0 {
            return;
        }
        if column_step == 1 {
            for i in 0..rows {
                self.row_mut(i).copy_from_slice(&data[i * row_step..][..columns]);
            }
            return;
        }
        // A view has one step of 1, so this is a transposition.
        let (whole_rows, whole_columns) = (rows / 4 * 4, columns / 4 * 4);
        let (out, stride) = (&mut self.data[..], self.stride);
        simd!(simd => {
            for first in (0..whole_columns).step_by(LINE) {
                for i in (0..whole_rows).step_by(4) {
                    for j in (first..whole_columns.min(first + LINE)).step_by(4) {
                        let source = &data[j * column_step + i..];
                        transpose_4x4(simd, source, column_step, &mut out[i * stride + j..], stride);
                    }
                }
            }
        });
        for i in 0..rows {
            for j in if i < whole_rows { whole_columns } else { 0 }..columns {
                out[i * stride + j] = data[j * column_step + i];
            }
        }
    }

    pub(crate) fn rows(&self) -> usize {
        self.rows
    }

    pub(crate) fn columns(&self) -> usize {
        self.columns
    }

    pub(crate) fn stride(&self) -> usize {
        self.stride
    }

    pub(crate) fn row(&self, i: usize) -> &[f32] {
        &self.data[i * self.stride..][..self.columns]
    }

    pub(crate) fn row_mut(&mut self, i: usize) -> &mut [f32] {
        &mut self.data[i * self.stride..][..self.columns]
    }

    /// Row `i` and a cache line more, for a vector that runs past the last column.
    pub(crate) fn overhanging(&self, i: usize) -> &[f32] {
        &self.data[i * self.stride..][..self.columns + LINE]
    }

    pub(crate) fn overhanging_mut(&mut self, i: usize) -> &mut [f32] {
        &mut self.data[i * self.stride..][..self.columns + LINE]
    }

    /// Every row, padding included.
    pub(crate) fn padded(&self) -> &[f32] {
        &self.data[..self.rows * self.stride]
    }

    pub(crate) fn padded_mut(&mut self) -> &mut [f32] {
        &mut self.data[..self.rows * self.stride]
    }

    pub(crate) fn block(&self, rows: Range<usize>, columns: Range<usize>) -> Block<'_> {
        assert!(rows.end <= self.rows && columns.end <= self.columns);
        let data = &self.data[rows.start * self.stride + columns.start..];
        Block { data, rows: rows.len(), columns: columns.len(), stride: self.stride }
    }

    pub(crate) fn view(&self) -> View<'_> {
        View::new(&self.data, self.rows, self.columns, self.stride)
    }
}

#[inline(always)]
fn transpose_4x4<S: Simd>(simd: S, source: &[f32], step: usize, out: &mut [f32], stride: usize) {
    let a = f32x4::from_slice(simd, &source[..4]);
    let b = f32x4::from_slice(simd, &source[step..][..4]);
    let c = f32x4::from_slice(simd, &source[2 * step..][..4]);
    let d = f32x4::from_slice(simd, &source[3 * step..][..4]);
    let (ac_low, ac_high) = a.interleave(c);
    let (bd_low, bd_high) = b.interleave(d);
    let (first, second) = ac_low.interleave(bd_low);
    let (third, fourth) = ac_high.interleave(bd_high);
    for (i, row) in [first, second, third, fourth].into_iter().enumerate() {
        row.store_slice(&mut out[i * stride..][..4]);
    }
}
