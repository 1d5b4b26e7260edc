//! Pieces that the training kernels share. A row of factors is one or more groups of `V` vectors.

use fearless_simd::{Simd, f32x4, f32x8, prelude::*};

use crate::kernels::prefetch;

/// How many ratings ahead a kernel asks for a partner's row.
pub(crate) const AHEAD: usize = 8;

/// Floats that a row of `rank` factors takes in training: one or two vectors of eight, or groups
/// of four.
pub(crate) fn padded(rank: usize) -> usize {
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

pub(crate) use by_width;

/// `width`, as a constant wherever `V` fixes it.
#[inline(always)]
pub(crate) fn known<const V: usize>(width: usize) -> usize {
    if V < 4 { 8 * V } else { width }
}

#[inline(always)]
pub(crate) fn load<S: Simd, const V: usize>(simd: S, from: &[f32], at: usize) -> [f32x8<S>; V] {
    let from = &from[at..at + 8 * V];
    let mut vectors = [f32x8::splat(simd, 0.0); V];
    for (v, vector) in vectors.iter_mut().enumerate() {
        *vector = f32x8::from_slice(simd, &from[8 * v..8 * v + 8]);
    }
    vectors
}

#[inline(always)]
pub(crate) fn store<S: Simd, const V: usize>(vectors: [f32x8<S>; V], to: &mut [f32], at: usize) {
    let to = &mut to[at..at + 8 * V];
    for (v, vector) in vectors.iter().enumerate() {
        vector.store_slice(&mut to[8 * v..8 * v + 8]);
    }
}

/// Four parts of the dot product of `own`, whose first group is `first`, with the row of `table`
/// at `at`. Adding them up is a long chain of waits, so [`totals`] does it for four ratings at once.
#[inline(always)]
pub(crate) fn product<S: Simd, const V: usize>(
    simd: S,
    first: &[f32x8<S>; V],
    own: &[f32],
    table: &[f32],
    at: usize,
) -> f32x4<S> {
    let other = load::<S, V>(simd, table, at);
    let mut sum = first[0] * other[0];
    for v in 1..V {
        sum = first[v].mul_add(other[v], sum);
    }
    let mut group = 8 * V;
    while group < known::<V>(own.len()) {
        let (a, b) = (load::<S, V>(simd, own, group), load::<S, V>(simd, table, at + group));
        for v in 0..V {
            sum = a[v].mul_add(b[v], sum);
        }
        group += 8 * V;
    }
    let (low, high) = simd.split_f32x8(sum);
    low + high
}

/// The sum of each of four vectors.
#[inline(always)]
pub(crate) fn totals<S: Simd>([a, b, c, d]: [f32x4<S>; 4]) -> f32x4<S> {
    let (ac, bd) = (a.zip_low(c) + a.zip_high(c), b.zip_low(d) + b.zip_high(d));
    ac.zip_low(bd) + ac.zip_high(bd)
}

#[inline(always)]
pub(crate) fn transpose<S: Simd>([a, b, c, d]: [f32x4<S>; 4]) -> [f32x4<S>; 4] {
    let ((ac_low, ac_high), (bd_low, bd_high)) = (a.interleave(c), b.interleave(d));
    let ((first, second), (third, fourth)) =
        (ac_low.interleave(bd_low), ac_high.interleave(bd_high));
    [first, second, third, fourth]
}

/// Asks for `floats` floats of `table` from `at` on.
#[inline(always)]
pub(crate) fn fetch(table: &[f32], at: usize, floats: usize) {
    for line in 0..floats.div_ceil(16) {
        prefetch(table, at + 16 * line);
    }
}
