//! A vector for each row of a side.

use rayon::prelude::*;

use crate::Result;
use crate::file::{Reader, Writer, check};
use crate::kernels::{AlignedVec, Matrix, View, multiply};
use crate::random::{normal, stream};

/// A row-major matrix with no padding. Its width may be zero.
#[derive(Clone, Debug, Default)]
pub(super) struct Table {
    pub(super) data: AlignedVec,
    rows: usize,
    width: usize,
}

impl Table {
    pub(super) fn zeros(rows: usize, width: usize) -> Self {
        Self { data: AlignedVec::zeros(rows * width), rows, width }
    }

    /// A table whose rows `fill` writes, in parallel.
    pub(super) fn build(
        rows: usize,
        width: usize,
        fill: impl Fn(usize, &mut [f32]) + Sync,
    ) -> Self {
        let mut table = Self::zeros(rows, width);
        if width > 0 {
            let rows = table.data.par_chunks_mut(width).with_min_len(1024);
            rows.enumerate().for_each(|(index, row)| fill(index, row));
        }
        table
    }

    /// Normal draws in the first `live` columns of each row that has ratings, and zeros elsewhere.
    pub(super) fn random(counts: &[f32], live: usize, width: usize, sd: f32, seed: u64) -> Self {
        Self::build(counts.len(), width, |index, row| {
            if counts[index] > 0.0 {
                let mut rng = stream(seed, 0, index as u64);
                row[..live].fill_with(|| sd * normal(&mut rng));
            }
        })
    }

    pub(super) fn rows(&self) -> usize {
        self.rows
    }

    #[inline(always)]
    pub(super) fn width(&self) -> usize {
        self.width
    }

    #[inline(always)]
    pub(super) fn row(&self, index: usize) -> &[f32] {
        &self.data[index * self.width..][..self.width]
    }

    pub(super) fn row_mut(&mut self, index: usize) -> &mut [f32] {
        &mut self.data[index * self.width..][..self.width]
    }

    pub(super) fn view(&self, rows: std::ops::Range<usize>) -> View<'_> {
        View::new(&self.data[rows.start * self.width..], rows.len(), self.width, self.width)
    }

    pub(super) fn matrix(&self) -> Matrix {
        Matrix::from_view(self.view(0..self.rows))
    }

    /// A copy that is cut, or padded with zeros, to `width` columns.
    pub(super) fn with_width(&self, width: usize) -> Self {
        let shared = width.min(self.width);
        Self::build(self.rows, width, |i, row| {
            row[..shared].copy_from_slice(&self.row(i)[..shared])
        })
    }

    /// The matrix product.
    pub(super) fn times(&self, right: &Self) -> Self {
        const ROWS: usize = 1020;
        let mut product = Self::zeros(self.rows, right.width);
        if self.width > 0 && right.width > 0 {
            let matrix = right.matrix();
            product.data.par_chunks_mut(ROWS * right.width).enumerate().for_each(|(chunk, out)| {
                let rows = chunk * ROWS..self.rows.min((chunk + 1) * ROWS);
                multiply(self.view(rows), &matrix, out, right.width);
            });
        }
        product
    }

    /// Puts `new` before the last row, which stands for unknown ids.
    pub(super) fn insert(&mut self, new: &Self) {
        let (known, last) = self.data.split_at((self.rows - 1) * self.width);
        self.data = AlignedVec::from_slice(&[known, &new.data, last].concat());
        self.rows += new.rows;
    }

    pub(super) fn write(&self, name: &str, writer: &mut Writer) {
        writer.array(name, &self.data);
    }

    pub(super) fn read(name: &str, rows: usize, width: usize, reader: &Reader<'_>) -> Result<Self> {
        check(rows.checked_mul(width).is_some(), name)?;
        let data = AlignedVec::from_slice(&reader.floats::<f32>(name, rows * width)?);
        Ok(Self { data, rows, width })
    }
}

/// Puts `new` before the last element, which stands for unknown ids.
pub(super) fn insert<T>(values: &mut Vec<T>, new: impl IntoIterator<Item = T>) {
    let last = values.len() - 1;
    values.splice(last..last, new);
}

/// `sum_f a_f b_f`, in eight running sums, with the same bits on every CPU.
#[inline]
pub(super) fn dot(a: &[f32], b: &[f32]) -> f32 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<8>(), b[..a.len()].as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (a, b) in a.iter().zip(b) {
        sums = std::array::from_fn(|f| sums[f] + a[f] * b[f]);
    }
    a_rest.iter().zip(b_rest).fold(total(sums), |sum, (a, b)| sum + a * b)
}

/// `sum_f a_f b_f c_f`, likewise.
#[inline]
pub(super) fn dot3(a: &[f32], b: &[f32], c: &[f32]) -> f32 {
    let ((a, a_rest), (b, b_rest), (c, c_rest)) =
        (a.as_chunks::<8>(), b[..a.len()].as_chunks::<8>(), c[..a.len()].as_chunks::<8>());
    let mut sums = [0.0; 8];
    for ((a, b), c) in a.iter().zip(b).zip(c) {
        sums = std::array::from_fn(|f| sums[f] + a[f] * b[f] * c[f]);
    }
    let rest = a_rest.iter().zip(b_rest).zip(c_rest);
    rest.fold(total(sums), |sum, ((a, b), c)| sum + a * b * c)
}

#[inline(always)]
fn total(s: [f32; 8]) -> f32 {
    ((s[0] + s[4]) + (s[2] + s[6])) + ((s[1] + s[5]) + (s[3] + s[7]))
}

/// Scales `vector` to `length`, unless it is next to zero.
pub(super) fn set_length(vector: &mut [f32], length: f32) {
    let norm = dot(vector, vector).sqrt();
    let factor = if norm > 1e-15 { length / norm } else { 0.0 };
    vector.iter_mut().for_each(|value| *value *= factor);
}

/// Floats that a row of `rank` factors takes in training: one or two vectors of eight, or groups
/// of four.
pub(super) fn padded(rank: usize) -> usize {
    if rank <= 16 { rank.next_multiple_of(8) } else { rank.next_multiple_of(32) }
}

/// Calls a kernel with the number of eight-float vectors in a group, for a [`padded`] width.
macro_rules! by_width {
    ($width:expr, $kernel:ident($($argument:expr),*)) => {
        match $width {
            8 => $crate::kernels::simd!(simd => $kernel::<_, 1>(simd, $($argument),*)),
            16 => $crate::kernels::simd!(simd => $kernel::<_, 2>(simd, $($argument),*)),
            _ => $crate::kernels::simd!(simd => $kernel::<_, 4>(simd, $($argument),*)),
        }
    };
}

pub(super) use by_width;
