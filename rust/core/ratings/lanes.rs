//! Pieces that the training kernels share. A row of factors is one or more groups of `V` vectors.

use fearless_simd::{Simd, f32x8, prelude::*};

use crate::kernels::prefetch;

/// How many ratings ahead a kernel asks for a partner's row.
pub(super) const AHEAD: usize = 8;

/// `width`, as a constant wherever `V` fixes it.
#[inline(always)]
pub(super) fn known<const V: usize>(width: usize) -> usize {
    if V < 4 { 8 * V } else { width }
}

#[inline(always)]
pub(super) fn load<S: Simd, const V: usize>(simd: S, from: &[f32], at: usize) -> [f32x8<S>; V] {
    let from = &from[at..at + 8 * V];
    let mut vectors = [f32x8::splat(simd, 0.0); V];
    for (v, vector) in vectors.iter_mut().enumerate() {
        *vector = f32x8::from_slice(simd, &from[8 * v..8 * v + 8]);
    }
    vectors
}

#[inline(always)]
pub(super) fn store<S: Simd, const V: usize>(vectors: [f32x8<S>; V], to: &mut [f32], at: usize) {
    let to = &mut to[at..at + 8 * V];
    for (v, vector) in vectors.iter().enumerate() {
        vector.store_slice(&mut to[8 * v..8 * v + 8]);
    }
}

/// The dot product of `own`, whose first group is `first`, with the row of `table` at `at`.
#[inline(always)]
pub(super) fn product<S: Simd, const V: usize>(
    simd: S,
    first: &[f32x8<S>; V],
    own: &[f32],
    table: &[f32],
    at: usize,
) -> f32 {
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
    (low + high).reduce_sum()
}

/// Asks for `floats` floats of `table` from `at` on.
#[inline(always)]
pub(super) fn fetch(table: &[f32], at: usize, floats: usize) {
    for line in 0..floats.div_ceil(16) {
        prefetch(table, at + 16 * line);
    }
}
