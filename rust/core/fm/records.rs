//! The memory layout of the FM's parameters, and the SIMD kernel that scores rows.
//!
//! A *record* holds up to 32 factors of one feature in one output, padded to `K` vectors of eight,
//! and then one more vector: the linear weight and the two AdaGrad sums. A higher rank is several
//! records, or *tiles*, since an FM of rank 64 is the sum of two of rank 32. A feature's records
//! are adjacent, so a row touches few cache lines.
//!
//! With `q = sum_i v_i x_i`, a record adds `sum_i w_i x_i + (|q|^2 - sum_i |v_i x_i|^2) / 2` to its
//! output, and the derivative by `v_i` is `x_i (q - v_i x_i)`.

use super::sums::forward;
use crate::kernels::{prefetch, simd};
use crate::sgd::Rows;

pub(super) type Lanes = [f32; 8];

/// Offsets in a record's last vector.
pub(super) const WEIGHT: usize = 0;
pub(super) const WEIGHT_SUM: usize = 1;
pub(super) const FACTOR_SUM: usize = 2;

/// How many rows ahead records are prefetched.
const PREFETCH_ROWS: usize = 3;

/// The sizes that fix the layout of a feature's records.
#[derive(Clone, Copy, Debug)]
pub(super) struct Geometry {
    pub(super) rank: usize,
    pub(super) outputs: usize,
    /// Vectors of factors in a record: 0, 1, 2 or 4.
    pub(super) vectors: usize,
    pub(super) tiles: usize,
}

impl Geometry {
    pub(super) fn new(rank: usize, outputs: usize) -> Self {
        let vectors = if rank == 0 { 0 } else { rank.div_ceil(8).min(4).next_power_of_two() };
        Self { rank, outputs, vectors, tiles: rank.div_ceil(32).max(1) }
    }

    /// The number of vectors in all the records of one feature.
    pub(super) fn stride(&self) -> usize {
        self.outputs * self.tiles * (self.vectors + 1)
    }

    /// Where factor `f` of an output is among a feature's floats.
    pub(super) fn factor(&self, output: usize, f: usize) -> usize {
        (output * self.tiles + f / 32) * (self.vectors + 1) * 8 + f % 32
    }

    /// Where the last vector of a tile of an output starts among a feature's floats.
    pub(super) fn tail(&self, output: usize, tile: usize) -> usize {
        ((output * self.tiles + tile) * (self.vectors + 1) + self.vectors) * 8
    }
}

/// Runs `$body` with the constants `K` (vectors in a record) and `ONES` (rows have no values).
macro_rules! specialised {
    ($vectors:expr, $rows:expr, $body:expr) => {
        match ($vectors, $rows.values.is_empty()) {
            (0, _) => specialised!(@ 0, false, $body),
            (1, _) => specialised!(@ 1, false, $body),
            (2, true) => specialised!(@ 2, true, $body),
            (2, false) => specialised!(@ 2, false, $body),
            (_, true) => specialised!(@ 4, true, $body),
            (_, false) => specialised!(@ 4, false, $body),
        }
    };
    (@ $k:literal, $ones:literal, $body:expr) => {{
        const K: usize = $k;
        const ONES: bool = $ones;
        $body
    }};
}
pub(super) use specialised;

/// Each row's raw scores.
pub(super) fn score(table: &[Lanes], bias: &[f32], shape: Geometry, rows: &Rows, out: &mut [f32]) {
    specialised!(
        shape.vectors,
        rows,
        simd!(s => {
            let stride = shape.stride();
            for (row, scores) in out.chunks_exact_mut(shape.outputs).enumerate() {
                prefetch_row::<K>(table, stride, rows, row + PREFETCH_ROWS);
                for (output, score) in scores.iter_mut().enumerate() {
                    *score = bias[output];
                    for record in output * shape.tiles..(output + 1) * shape.tiles {
                        *score += forward::<_, K, ONES>(s, table, stride, record * (K + 1), rows.row(row)).score(s);
                    }
                }
            }
        })
    );
}

#[inline(always)]
pub(super) fn prefetch_row<const K: usize>(
    table: &[Lanes],
    stride: usize,
    rows: &Rows,
    row: usize,
) {
    if row < rows.len() {
        for &id in rows.row(row).0 {
            for k in (0..=K).step_by(2) {
                prefetch(table, id as usize * stride + k);
            }
        }
    }
}
