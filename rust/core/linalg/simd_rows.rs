//! SIMD operations on rows of factors.
//!
//! A row is padded to [`padded_width`], and is processed in groups of `V` vectors of eight floats.

use fearless_simd::{Simd, f32x4, f32x8, prelude::*};

use crate::kernels::prefetch;

/// How many entries ahead a kernel prefetches the row of factors that it will need.
pub(crate) const PREFETCH_DISTANCE: usize = 8;

/// The padded width of a row of `rank` factors: 8, 16 or a multiple of 32.
pub(crate) fn padded_width(rank: usize) -> usize {
    if rank <= 16 { rank.next_multiple_of(8) } else { rank.next_multiple_of(32) }
}

/// Calls `kernel::<_, V>(simd, ...)` with the group size `V` that suits a [`padded_width`].
macro_rules! dispatch_width {
    ($width:expr, $kernel:ident($($argument:expr),*)) => {
        match $width {
            8 => $crate::kernels::simd!(simd => $kernel::<_, 1>(simd, $($argument),*)),
            16 => $crate::kernels::simd!(simd => $kernel::<_, 2>(simd, $($argument),*)),
            _ => $crate::kernels::simd!(simd => $kernel::<_, 4>(simd, $($argument),*)),
        }
    };
}

pub(crate) use dispatch_width;

/// `width`, as a compile-time constant where `V` determines it, so that loops unroll.
#[inline(always)]
pub(crate) fn const_width<const V: usize>(width: usize) -> usize {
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

/// Four partial sums of the dot product of `own` with the row at `matrix[at..]`. `first` is the
/// first group of `own`, already loaded. A horizontal sum has a long latency, so
/// [`horizontal_sums`] finishes four dot products at once.
#[inline(always)]
pub(crate) fn partial_dot<S: Simd, const V: usize>(
    simd: S,
    first: &[f32x8<S>; V],
    own: &[f32],
    matrix: &[f32],
    at: usize,
) -> f32x4<S> {
    let other = load::<S, V>(simd, matrix, at);
    let mut sum = first[0] * other[0];
    for v in 1..V {
        sum = first[v].mul_add(other[v], sum);
    }
    let mut group = 8 * V;
    while group < const_width::<V>(own.len()) {
        let (a, b) = (load::<S, V>(simd, own, group), load::<S, V>(simd, matrix, at + group));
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
pub(crate) fn horizontal_sums<S: Simd>([a, b, c, d]: [f32x4<S>; 4]) -> f32x4<S> {
    let (ac, bd) = (a.zip_low(c) + a.zip_high(c), b.zip_low(d) + b.zip_high(d));
    ac.zip_low(bd) + ac.zip_high(bd)
}

/// Transposes a 4 by 4 block.
#[inline(always)]
pub(crate) fn transpose<S: Simd>([a, b, c, d]: [f32x4<S>; 4]) -> [f32x4<S>; 4] {
    let ((ac_low, ac_high), (bd_low, bd_high)) = (a.interleave(c), b.interleave(d));
    let ((first, second), (third, fourth)) =
        (ac_low.interleave(bd_low), ac_high.interleave(bd_high));
    [first, second, third, fourth]
}

/// Prefetches `matrix[at..at + floats]`.
#[inline(always)]
pub(crate) fn prefetch_row(matrix: &[f32], at: usize, floats: usize) {
    for line in 0..floats.div_ceil(16) {
        prefetch(matrix, at + 16 * line);
    }
}
