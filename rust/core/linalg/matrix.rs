//! The dense row-major `f32` matrix that holds factors, one row for each user or item.

use crate::kernels::{AlignedVec, Matrix, View, multiply};
use crate::parallel;
use crate::random::{normal, stream};

/// A row-major matrix with no padding. Its width may be zero.
#[derive(Clone, Debug, Default)]
pub(crate) struct RowMatrix {
    pub(crate) data: AlignedVec,
    rows: usize,
    width: usize,
}

impl RowMatrix {
    pub(crate) fn zeros(rows: usize, width: usize) -> Self {
        Self { data: AlignedVec::zeros(rows * width), rows, width }
    }

    /// A copy of `values`, which hold `rows` rows of `width` floats.
    pub(crate) fn from_slice(values: &[f32], rows: usize, width: usize) -> Self {
        debug_assert_eq!(values.len(), rows * width);
        Self { data: AlignedVec::from_slice(values), rows, width }
    }

    /// A matrix whose rows are written by `fill(index, row)`, in parallel.
    pub(crate) fn build(
        rows: usize,
        width: usize,
        fill: impl Fn(usize, &mut [f32]) + Sync,
    ) -> Self {
        const ROWS: usize = 1024;
        let mut result = Self::zeros(rows, width);
        if width > 0 {
            parallel::for_each(
                result.data.chunks_mut(ROWS * width).enumerate(),
                |(chunk, rows)| {
                    for (at, row) in rows.chunks_exact_mut(width).enumerate() {
                        fill(chunk * ROWS + at, row);
                    }
                },
            );
        }
        result
    }

    /// Draws from `Normal(0, sd^2)` in the first `rank` columns of each row with a positive count,
    /// and zeros elsewhere. Each row has its own random stream.
    pub(crate) fn random(counts: &[f32], rank: usize, width: usize, sd: f32, seed: u64) -> Self {
        Self::build(counts.len(), width, |index, row| {
            if counts[index] > 0.0 {
                let mut rng = stream(seed, 0, index as u64);
                row[..rank].fill_with(|| sd * normal(&mut rng));
            }
        })
    }

    pub(crate) fn rows(&self) -> usize {
        self.rows
    }

    #[inline(always)]
    pub(crate) fn width(&self) -> usize {
        self.width
    }

    #[inline(always)]
    pub(crate) fn row(&self, index: usize) -> &[f32] {
        &self.data[index * self.width..][..self.width]
    }

    pub(crate) fn row_mut(&mut self, index: usize) -> &mut [f32] {
        &mut self.data[index * self.width..][..self.width]
    }

    pub(crate) fn view(&self, rows: std::ops::Range<usize>) -> View<'_> {
        View::new(&self.data[rows.start * self.width..], rows.len(), self.width, self.width)
    }

    /// A copy in the padded layout that [`multiply`] needs for its right operand.
    pub(crate) fn to_padded(&self) -> Matrix {
        Matrix::from_view(self.view(0..self.rows))
    }

    /// A copy that is truncated, or padded with zeros, to `width` columns.
    pub(crate) fn with_width(&self, width: usize) -> Self {
        let shared = width.min(self.width);
        Self::build(self.rows, width, |i, row| {
            row[..shared].copy_from_slice(&self.row(i)[..shared])
        })
    }

    /// The matrix product `self right`.
    pub(crate) fn matmul(&self, right: &Self) -> Self {
        const ROWS: usize = 1020;
        let mut product = Self::zeros(self.rows, right.width);
        if self.width > 0 && right.width > 0 {
            let matrix = right.to_padded();
            let chunks = product.data.chunks_mut(ROWS * right.width).enumerate();
            parallel::for_each(chunks, |(chunk, out)| {
                let rows = chunk * ROWS..self.rows.min((chunk + 1) * ROWS);
                multiply(self.view(rows), &matrix, out, right.width);
            });
        }
        product
    }

    /// Inserts the rows of `new` before row `at`.
    pub(crate) fn insert_rows(&mut self, at: usize, new: &Self) {
        let (before, after) = self.data.split_at(at * self.width);
        self.data = AlignedVec::from_slice(&[before, &new.data, after].concat());
        self.rows += new.rows;
    }
}
