//! A dense design matrix that borrows row-major values of any numeric type.

use std::ops::Range;

use super::design::Tiles;
use crate::kernels::double::TILE_WIDTH;
use crate::kernels::simd;

pub(crate) struct RowMajor<'a, T> {
    pub(crate) values: &'a [T],
    pub(crate) rows: usize,
    pub(crate) width: usize,
}

impl<T: Copy + Into<f64> + Sync> Tiles for RowMajor<'_, T> {
    fn shape(&self) -> (usize, usize) {
        (self.rows, self.width)
    }

    fn read_tile(&self, rows: Range<usize>, columns: Range<usize>, out: &mut [f64]) {
        simd!(_ => for (row, out) in rows.zip(out.chunks_exact_mut(TILE_WIDTH)) {
            let values = &self.values[row * self.width..][columns.clone()];
            out.iter_mut().zip(values).for_each(|(out, &value)| *out = value.into());
        });
    }

    fn read_column(&self, column: usize, first: usize, out: &mut [f64]) {
        let values = self.values[first * self.width + column..].iter().step_by(self.width);
        out.iter_mut().zip(values).for_each(|(out, &value)| *out = value.into());
    }
}
