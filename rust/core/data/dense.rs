//! A row-major matrix of numbers.

use std::borrow::Cow;
use std::ops::Range;

use crate::values::finite;

/// A type that a dense matrix can hold: `f32`, `f64` or `u8`.
pub trait DenseValue: Copy + Into<f64> + Send + Sync + 'static {
    #[doc(hidden)]
    fn cells(values: &[Self]) -> DenseCells<'_>;
}

/// The cells of a matrix, row after row. NaN is a missing value.
#[derive(Clone, Debug)]
pub enum DenseCells<'a> {
    F32(Cow<'a, [f32]>),
    F64(Cow<'a, [f64]>),
    U8(Cow<'a, [u8]>),
}

macro_rules! dense_values {
    ($($type:ty => $variant:ident),*) => {$(
        impl DenseValue for $type {
            fn cells(values: &[Self]) -> DenseCells<'_> {
                DenseCells::$variant(values.into())
            }
        }
    )*};
}
dense_values!(f32 => F32, f64 => F64, u8 => U8);

/// Evaluates `$body` with `$values` bound to the cells of `$dense`, whatever their type.
macro_rules! with_cells {
    ($dense:expr, $values:ident => $body:expr) => {
        match &$dense.cells {
            $crate::data::DenseCells::F32($values) => $body,
            $crate::data::DenseCells::F64($values) => $body,
            $crate::data::DenseCells::U8($values) => $body,
        }
    };
}
pub(crate) use with_cells;

#[derive(Clone, Debug)]
pub(crate) struct Dense<'a> {
    pub(crate) cells: DenseCells<'a>,
    pub(crate) rows: usize,
    pub(crate) columns: usize,
}

fn widen(value: impl Into<f64>) -> f64 {
    value.into()
}

impl Dense<'_> {
    #[inline]
    pub(crate) fn get(&self, row: usize, column: usize) -> f64 {
        with_cells!(self, values => widen(values[row * self.columns + column]))
    }

    /// Some rows, borrowed.
    pub(crate) fn slice(&self, rows: Range<usize>) -> Dense<'_> {
        let range = rows.start * self.columns..rows.end * self.columns;
        let cells = with_cells!(self, values => DenseValue::cells(&values[range]));
        Dense { cells, rows: rows.len(), columns: self.columns }
    }

    /// Some rows, copied.
    pub(crate) fn pick(&self, rows: &[usize]) -> Dense<'static> {
        fn copy<T: Copy>(values: &[T], columns: usize, rows: &[usize]) -> Cow<'static, [T]> {
            rows.iter().flat_map(|row| &values[row * columns..][..columns]).copied().collect()
        }
        let cells = match &self.cells {
            DenseCells::F32(values) => DenseCells::F32(copy(values, self.columns, rows)),
            DenseCells::F64(values) => DenseCells::F64(copy(values, self.columns, rows)),
            DenseCells::U8(values) => DenseCells::U8(copy(values, self.columns, rows)),
        };
        Dense { cells, rows: rows.len(), columns: self.columns }
    }

    /// Appends a column's values in some rows.
    pub(super) fn gather(&self, column: usize, rows: &[usize], out: &mut Vec<f64>) {
        with_cells!(self, values => {
            out.extend(rows.iter().map(|row| widen(values[row * self.columns + column])));
        });
    }

    /// For each column: the rows in which it is missing.
    pub(crate) fn gaps(&self) -> Vec<usize> {
        let mut gaps = vec![0; self.columns];
        with_cells!(self, values => for row in values.chunks_exact(self.columns) {
            gaps.iter_mut().zip(row).for_each(|(gaps, &x)| *gaps += usize::from(widen(x).is_nan()));
        });
        gaps
    }

    /// The row and column of the first infinite cell, and what to say about it.
    pub(super) fn first_infinity(&self) -> Option<(usize, usize, String)> {
        // The test of a whole stretch has no early exit, so it is vectorised.
        fn search<T: Copy>(values: &[T], infinite: impl Fn(T) -> bool) -> Option<usize> {
            let any = |part: &[T]| part.iter().fold(false, |found, &x| found | infinite(x));
            let start = 4096 * values.chunks(4096).position(any)?;
            Some(start + values[start..].iter().position(|&x| infinite(x))?)
        }
        let index = match &self.cells {
            DenseCells::F32(values) => search(values, f32::is_infinite),
            DenseCells::F64(values) => search(values, f64::is_infinite),
            DenseCells::U8(_) => None,
        }?;
        Some((index / self.columns, index % self.columns, finite(f64::INFINITY).err()?))
    }
}
