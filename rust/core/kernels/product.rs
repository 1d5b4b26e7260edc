//! The matrix product, on the calling thread.
//!
//! A tile of 6 rows by up to 4 vectors of the result stays in registers while the inner dimension
//! passes: each step loads one row of `b`'s tile and broadcasts six floats of `a`. Neither
//! operand is packed and nothing is allocated.
//!
//! Every element is one chain of multiply-adds in the order of the inner index. So a row of the
//! result has the same bits alone as in any batch, however callers split rows between threads.
#![allow(unsafe_code)]

use fearless_simd::{Simd, prelude::*};

use super::matrix::{Block, LINE, View};
use super::{prefetch, simd};

const TILE_ROWS: usize = 6;
/// Rows of `a` and steps of the inner dimension in a block that stays in the level 2 cache.
const BLOCK_ROWS: usize = 44 * TILE_ROWS;
const BLOCK_DEPTH: usize = 256;

/// `out = a b`, where the rows of `out` start `stride` floats apart.
pub(crate) fn multiply<'a>(a: View<'_>, b: impl Into<Block<'a>>, out: &mut [f32], stride: usize) {
    product(a, b.into(), out, stride, false);
}

/// `out += a b`, where the rows of `out` start `stride` floats apart.
pub(crate) fn multiply_add<'a>(
    a: View<'_>,
    b: impl Into<Block<'a>>,
    out: &mut [f32],
    stride: usize,
) {
    product(a, b.into(), out, stride, true);
}

/// [`multiply_add`] if `add`, and else [`multiply`].
pub(crate) fn product(a: View<'_>, b: Block<'_>, out: &mut [f32], stride: usize, add: bool) {
    assert!(a.columns == b.rows && b.columns <= stride);
    if a.rows > 0 && b.columns > 0 {
        simd!(simd => native(simd, a, b, out, stride, add));
    }
}

/// Where a tile lies: its rows of `a`, its columns of `b`, and its range of the inner dimension.
#[derive(Clone, Copy)]
struct Tile {
    row: usize,
    rows: usize,
    column: usize,
    columns: usize,
    start: usize,
    depth: usize,
    add: bool,
}

#[inline(always)]
fn native<S: Simd>(simd: S, a: View<'_>, b: Block<'_>, out: &mut [f32], stride: usize, add: bool) {
    blocks::<S, S::f32s>(simd, a, b, out, stride, add);
}

/// `F` is a parameter so that any CPU can test the tiles of AVX-512.
#[inline(always)]
fn blocks<S: Simd, F: SimdFloat<S, Element = f32>>(
    simd: S,
    a: View<'_>,
    b: Block<'_>,
    out: &mut [f32],
    stride: usize,
    add: bool,
) {
    let lanes = F::LEN;
    // 24 sums where there are 32 registers, and 12 where there are 16.
    let widest = if lanes == 16 || cfg!(target_arch = "aarch64") { 4 } else { 2 };
    let vectors = b.columns.div_ceil(lanes);
    let depth_blocks = a.columns.div_ceil(BLOCK_DEPTH).max(1);
    let block_depth = a.columns.div_ceil(depth_blocks);
    for first_row in (0..a.rows).step_by(BLOCK_ROWS) {
        let end_row = a.rows.min(first_row + BLOCK_ROWS);
        for index in 0..depth_blocks {
            let start = (index * block_depth).min(a.columns);
            let depth = block_depth.min(a.columns - start);
            let mut done = 0;
            while done < vectors {
                // Even widths: a last tile of one vector would wait on its own sums.
                let left = vectors - done;
                let width = match left {
                    // A lone row needs eight sums for the same reason.
                    8.. if a.rows == 1 && lanes <= 8 => 8,
                    _ => left.div_ceil(left.div_ceil(widest)),
                };
                let column = done * lanes;
                let columns = (width * lanes).min(b.columns - column);
                // Each tile fetches its share of the panel of `b` that comes next.
                let share = depth.div_ceil((end_row - first_row).div_ceil(TILE_ROWS));
                let (mut row, mut fetched) = (first_row, 0);
                while row < end_row {
                    let rows = match end_row - row {
                        // Two tiles of 4 rows keep the multipliers busy; one of 2 would not.
                        7 | 8 => 4,
                        left => left.min(TILE_ROWS),
                    };
                    if end_row - first_row > 2 * TILE_ROWS && left > width {
                        for k in start + fetched..start + depth.min(fetched + share) {
                            for line in 0..(widest * lanes).div_ceil(LINE) {
                                prefetch(b.data, k * b.stride + column + columns + line * LINE);
                            }
                        }
                        fetched += share;
                    }
                    let add = add || index > 0;
                    let at = Tile { row, rows, column, columns, start, depth, add };
                    let out = &mut out[row * stride + column..];
                    for r in rows..rows + TILE_ROWS {
                        prefetch(out, r * stride);
                    }
                    match (rows, width) {
                        (1, 8) if lanes <= 8 => tile::<S, F, 1, 8>(simd, a, b, at, out, stride),
                        (1, 4) if widest == 4 => tile::<S, F, 1, 4>(simd, a, b, at, out, stride),
                        (1, 3) if widest == 4 => tile::<S, F, 1, 3>(simd, a, b, at, out, stride),
                        (1, 2) => tile::<S, F, 1, 2>(simd, a, b, at, out, stride),
                        (..=4, 4) if widest == 4 => tile::<S, F, 4, 4>(simd, a, b, at, out, stride),
                        (_, 4) if widest == 4 => tile::<S, F, 6, 4>(simd, a, b, at, out, stride),
                        (_, 3) if widest == 4 => tile::<S, F, 6, 3>(simd, a, b, at, out, stride),
                        (..=4, 2) => tile::<S, F, 4, 2>(simd, a, b, at, out, stride),
                        (_, 2) => tile::<S, F, 6, 2>(simd, a, b, at, out, stride),
                        _ => tile::<S, F, 6, 1>(simd, a, b, at, out, stride),
                    }
                    row += rows;
                }
                done += width;
            }
        }
    }
}

/// One tile of `R` rows and `V` vectors. Rows beyond `at.rows` repeat the last and are not stored.
#[inline(always)]
fn tile<S: Simd, F: SimdFloat<S, Element = f32>, const R: usize, const V: usize>(
    simd: S,
    a: View<'_>,
    b: Block<'_>,
    at: Tile,
    out: &mut [f32],
    stride: usize,
) {
    let lanes = F::LEN;
    let whole = at.rows == R && at.columns == V * lanes;
    let mut sums = [[F::splat(simd, 0.0); V]; R];
    // A partial tile goes through a buffer, so that the sums are only ever indexed by constants.
    if at.add && whole {
        for (r, row) in sums.iter_mut().enumerate() {
            let source = &out[r * stride..][..V * lanes];
            for (v, sum) in row.iter_mut().enumerate() {
                *sum = F::from_slice(simd, &source[v * lanes..][..lanes]);
            }
        }
    } else if at.add {
        let mut buffer = sums;
        for (r, row) in buffer.iter_mut().enumerate().take(at.rows) {
            for (vector, source) in
                row.iter_mut().zip(out[r * stride..][..at.columns].chunks(lanes))
            {
                copy_short(source, vector.as_mut_slice());
            }
        }
        sums = buffer;
    }

    let mut starts = [0; R];
    for (r, start) in starts.iter_mut().enumerate() {
        *start = (at.row + r.min(at.rows - 1)) * a.row_step;
    }
    let (right, right_stride) = (b.data, b.stride);
    for k in at.start..at.start + at.depth {
        let first = k * right_stride + at.column;
        // SAFETY: `k < b.rows`, and the tile ends within the last vector that holds a column of
        // `b`, beyond which a block has a cache line.
        let line = unsafe { right.get_unchecked(first..first + V * lanes) };
        let mut loaded = [F::splat(simd, 0.0); V];
        for (v, vector) in loaded.iter_mut().enumerate() {
            *vector = F::from_slice(simd, &line[v * lanes..][..lanes]);
        }
        for (row, start) in sums.iter_mut().zip(starts) {
            // SAFETY: the row is below `a.rows` and `k < a.columns`; `View::new` checked that
            // every such element is in `a.data`.
            let left = unsafe { *a.data.get_unchecked(start + k * a.column_step) };
            let left = F::splat(simd, left);
            for (sum, vector) in row.iter_mut().zip(loaded) {
                *sum = left.mul_add(vector, *sum);
            }
        }
    }

    if whole {
        for (r, row) in sums.iter().enumerate() {
            let target = &mut out[r * stride..][..V * lanes];
            for (v, sum) in row.iter().enumerate() {
                sum.store_slice(&mut target[v * lanes..][..lanes]);
            }
        }
        return;
    }
    let buffer = std::hint::black_box(sums);
    for (r, row) in buffer.iter().enumerate().take(at.rows) {
        for (vector, target) in row.iter().zip(out[r * stride..][..at.columns].chunks_mut(lanes)) {
            copy_short(vector.as_slice(), target);
        }
    }
}

/// Copies as many floats as both have, at most a cache line, without a call of `memcpy`.
#[inline(always)]
fn copy_short(from: &[f32], to: &mut [f32]) {
    let (len, mut at) = (from.len().min(to.len()), 0);
    for size in [16, 8, 4, 2, 1] {
        if len & size != 0 {
            to[at..][..size].copy_from_slice(&from[at..][..size]);
            at += size;
        }
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::f32x16;
    use proptest::prelude::*;

    use super::*;
    use crate::kernels::Matrix;

    fn numbers(len: usize, salt: usize) -> Vec<f32> {
        (0..len).map(|i| ((i * 7919 + salt * 31) % 257) as f32 / 131.0 - 1.0).collect()
    }

    fn view(data: &[f32], rows: usize, columns: usize, transposed: bool) -> View<'_> {
        if transposed {
            View::new(data, columns, rows, rows).transposed()
        } else {
            View::new(data, rows, columns, columns)
        }
    }

    fn at(view: View<'_>, i: usize, j: usize) -> f64 {
        f64::from(view.data[i * view.row_step + j * view.column_step])
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 192,
            rng_seed: proptest::test_runner::RngSeed::Fixed(0),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn agrees_with_three_loops(
            m in prop_oneof![0..15usize, 260..280usize],
            k in prop_oneof![0..9usize, 250..530usize],
            n in 0..150usize,
            (flip_a, flip_b, add, wide) in any::<(bool, bool, bool, bool)>(),
        ) {
            let (left, right) = (numbers(m * k, 1), numbers(k * n, 2));
            let (a, b) = (view(&left, m, k, flip_a), view(&right, k, n, flip_b));
            let stride = n + 3;
            let before = numbers(m * stride, 3);
            let mut out = before.clone();
            let matrix = Matrix::from_view(b);
            match wide && m * n > 0 {
                true => simd!(s => blocks::<_, f32x16<_>>(s, a, (&matrix).into(), &mut out, stride, add)),
                false => product(a, (&matrix).into(), &mut out, stride, add),
            }
            for (index, (&found, &old)) in out.iter().zip(&before).enumerate() {
                let (i, j) = (index / stride, index % stride);
                let mut expected = if add || j >= n { f64::from(old) } else { 0.0 };
                if j < n {
                    expected += (0..k).map(|p| at(a, i, p) * at(b, p, j)).sum::<f64>();
                }
                prop_assert!((f64::from(found) - expected).abs() < 1e-3, "({i}, {j})");
            }
        }
    }

    #[test]
    fn a_row_has_the_same_bits_alone_and_in_a_batch() {
        let (m, k, n) = (20, 300, 77);
        let (left, right) = (numbers(m * k, 1), numbers(k * n, 2));
        let b = Matrix::from_view(View::new(&right, k, n, n));
        let (mut batch, mut alone) = (vec![0.0; m * n], vec![0.0; n]);
        multiply(View::new(&left, m, k, k), &b, &mut batch, n);
        for (row, expected) in left.chunks(k).zip(batch.chunks(n)) {
            alone.fill(0.0);
            multiply_add(View::new(row, 1, k, k), &b, &mut alone, n);
            assert_eq!(alone, expected);
        }
    }
}
