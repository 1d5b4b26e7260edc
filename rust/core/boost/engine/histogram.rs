//! Histograms: for each code of each feature, the sum of the cells of a node's rows.

use bytemuck::{cast_slice, cast_slice_mut};

use super::matrix::{CodeMatrix, LANES, Strip};
use crate::kernels::{AlignedVec, simd};

/// The cells of one code in a strip.
pub(super) type Line = [u64; LANES];

/// Its memory has 256 spare lines, so that any code is in bounds from any strip's start.
#[derive(Default)]
pub(super) struct Histogram(AlignedVec);

impl Histogram {
    /// Makes this an empty histogram of `matrix`.
    pub(super) fn clear(&mut self, matrix: &CodeMatrix) {
        match self.0.len() {
            0 => self.0 = AlignedVec::zeros(2 * LANES * (matrix.lines + 256)),
            _ => self.lines_mut()[..matrix.lines].fill([0; LANES]),
        }
    }

    pub(super) fn strip(&self, strip: &Strip) -> &[Line] {
        &cast_slice(&self.0)[strip.first_line..][..strip.lines]
    }

    pub(super) fn lines_mut(&mut self) -> &mut [Line] {
        cast_slice_mut(&mut self.0)
    }

    fn cell_pairs<'a>(
        &'a mut self,
        other: &'a Self,
    ) -> impl Iterator<Item = (&'a mut u64, &'a u64)> {
        let used = other.0.len() / 2 - 256 * LANES;
        cast_slice_mut(&mut self.0).iter_mut().zip(&cast_slice(&other.0)[..used])
    }

    pub(super) fn add(&mut self, other: &Self) {
        simd!(_ => for (cell, &term) in self.cell_pairs(other) {
            *cell = cell.wrapping_add(term);
        });
    }

    pub(super) fn subtract(&mut self, other: &Self) {
        simd!(_ => for (cell, &term) in self.cell_pairs(other) {
            *cell = cell.wrapping_sub(term);
        });
    }

    /// Gives each sparse feature's default code what its entries leave of the node's `total`.
    pub(super) fn fill_defaults(&mut self, matrix: &CodeMatrix, total: u64) {
        for strip in matrix.strips.iter().filter(|strip| !strip.is_dense) {
            let less =
                |rest: Line, line: &Line| std::array::from_fn(|at| rest[at].wrapping_sub(line[at]));
            let rest = self.strip(strip).iter().fold([total; LANES], less);
            for (lane, &default) in strip.defaults[..strip.lanes].iter().enumerate() {
                self.lines_mut()[strip.first_line + usize::from(default)][lane] = rest[lane];
            }
        }
    }
}
