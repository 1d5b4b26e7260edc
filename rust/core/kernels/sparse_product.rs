//! The matrix product for a left operand that is half zeros or more, as after a ReLU.
//!
//! One row of the result stays in registers, eight vectors at a time, while a bit mask steps
//! through the row's non-zero elements. Every multiply-add then needs a load, so the panel of `b`
//! is kept to what the level 1 cache holds. The sums are those of the dense product, bit for bit.
#![allow(unsafe_code)]

use fearless_simd::{Simd, f32x8, prelude::*};

use super::matrix::{Block, LINE, Matrix, View};
use super::{prefetch, product, simd};

/// The vectors in a row of a panel, and its most rows: the bits of a mask.
const VECTORS: usize = 8;
const DEPTH: usize = 64;
/// The rows of `a` that share a pass over the panels.
const BLOCK_ROWS: usize = 144;

/// `out = a b`, or `out += a b` if `add`, where the rows of `out` start `stride` floats apart.
pub(crate) fn sparse_product(a: View<'_>, b: &Matrix, out: &mut [f32], stride: usize, add: bool) {
    assert!(a.columns == b.rows() && b.columns() <= stride);
    if a.rows == 0 || a.columns == 0 {
        return product(a, b.into(), out, stride, add);
    }
    let done = simd!(simd => native(simd, a, b.into(), out, stride, add));
    product(a, b.block(0..b.rows(), done..b.columns()), &mut out[done..], stride, add);
}

#[inline(always)]
fn native<S: Simd>(
    simd: S,
    a: View<'_>,
    b: Block<'_>,
    out: &mut [f32],
    stride: usize,
    add: bool,
) -> usize {
    panels::<S, S::f32s>(simd, a, b, out, stride, add)
}

/// Computes the columns that fill whole panels, and returns their number.
#[inline(always)]
fn panels<S: Simd, F: SimdFloat<S, Element = f32>>(
    simd: S,
    a: View<'_>,
    b: Block<'_>,
    out: &mut [f32],
    stride: usize,
    add: bool,
) -> usize {
    let (lanes, width) = (F::LEN, VECTORS * F::LEN);
    let (columns, mut masks) = (b.columns / width * width, [0; BLOCK_ROWS]);
    let most = a.columns.div_ceil(a.columns.div_ceil(DEPTH)).next_multiple_of(8);
    for first in (0..a.rows).step_by(BLOCK_ROWS).filter(|_| columns > 0) {
        let masks = &mut masks[..BLOCK_ROWS.min(a.rows - first)];
        for start in (0..a.columns).step_by(most) {
            let depth = most.min(a.columns - start);
            let left = a.band(first, masks.len()).columns(start..start + depth);
            find_non_zeros(simd, left, masks);
            for column in (0..columns).step_by(width) {
                let panel = &b.data[start * b.stride + column..][..(depth - 1) * b.stride + width];
                let next = if column + width < columns { width } else { depth * b.stride - column };
                for (row, mut mask) in masks.iter().copied().enumerate() {
                    let target = &mut out[(first + row) * stride + column..][..width];
                    // Each row fetches the next one's sums, and a row of the next panel.
                    for at in (0..width).step_by(LINE) {
                        prefetch(target, stride + at);
                        prefetch(panel, next + row * depth / BLOCK_ROWS * b.stride + at);
                    }
                    let mut sums = [F::splat(simd, 0.0); VECTORS];
                    if add || start > 0 {
                        for (v, sum) in sums.iter_mut().enumerate() {
                            *sum = F::from_slice(simd, &target[v * lanes..][..lanes]);
                        }
                    }
                    let own = &left.data[row * left.row_step..];
                    while mask != 0 {
                        let k = mask.trailing_zeros() as usize;
                        mask &= mask - 1;
                        // SAFETY: a mask has bits below `depth` alone, and both `left` and `panel`
                        // are that deep.
                        let (x, line) = unsafe {
                            let line = panel.get_unchecked(k * b.stride..k * b.stride + width);
                            (*own.get_unchecked(k * left.column_step), line)
                        };
                        let x = F::splat(simd, x);
                        for (v, sum) in sums.iter_mut().enumerate() {
                            let right = F::from_slice(simd, &line[v * lanes..][..lanes]);
                            *sum = x.mul_add(right, *sum);
                        }
                    }
                    for (v, sum) in sums.iter().enumerate() {
                        sum.store_slice(&mut target[v * lanes..][..lanes]);
                    }
                }
            }
        }
    }
    columns
}

/// Sets bit `k` of each row's mask if its element `k` is not zero.
#[inline(always)]
fn find_non_zeros<S: Simd>(simd: S, a: View<'_>, masks: &mut [u64]) {
    if a.column_step == 1 {
        for (row, mask) in masks.iter_mut().enumerate() {
            let (vectors, rest) = a.data[row * a.row_step..][..a.columns].as_chunks::<8>();
            let mut bits = rest.iter().rfold(0, |bits, &x| bits << 1 | u64::from(x != 0.0));
            for vector in vectors.iter().rev() {
                bits = bits << 8 | !f32x8::from_slice(simd, vector).simd_eq(0.0).to_bitmask() & 255;
            }
            *mask = bits;
        }
        return;
    }
    // A view has one step of 1, so here the columns are contiguous.
    let mut halves = [[0u32; BLOCK_ROWS]; 2];
    for k in 0..a.columns {
        for (bits, &x) in halves[k / 32].iter_mut().zip(&a.data[k * a.column_step..][..a.rows]) {
            *bits |= if x == 0.0 { 0 } else { 1 << (k % 32) };
        }
    }
    for (mask, (&low, &high)) in masks.iter_mut().zip(halves[0].iter().zip(&halves[1])) {
        *mask = u64::from(low) | u64::from(high) << 32;
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::f32x16;

    use super::*;

    #[test]
    fn it_equals_the_dense_product() {
        let numbers = |len| (0..len).map(|i: usize| (i * 7919 % 257) as f32 / 131.0 - 1.0);
        for (m, k, n) in [(1, 1, 1), (1, 70, 128), (3, 0, 130), (150, 133, 270), (9, 64, 64)] {
            let left: Vec<f32> = numbers(m * k).map(|x| x.max(0.0)).collect();
            let b = Matrix::from_view(View::new(&Vec::from_iter(numbers(k * n)), k, n, n));
            for a in [View::new(&left, m, k, k), View::new(&left, k, m, m).transposed()] {
                for add in [false, true] {
                    let [mut found, mut wide, mut expected] =
                        [(); 3].map(|()| Vec::from_iter(numbers(m * n)));
                    sparse_product(a, &b, &mut found, n, add);
                    product(a, (&b).into(), &mut expected, n, add);
                    assert_eq!(found, expected, "{m} x {k} x {n}");
                    // The panels of AVX-512, on any CPU.
                    if k > 0 {
                        let done = simd!(s => panels::<_, f32x16<_>>(s, a, (&b).into(), &mut wide, n, add));
                        assert_eq!(done, n / 128 * 128);
                        for (wide, expected) in wide.chunks(n).zip(expected.chunks(n)) {
                            assert_eq!(wide[..done], expected[..done]);
                        }
                    }
                }
            }
        }
    }
}
