//! The forward pass over one record of each of a row's features.

use fearless_simd::{Simd, f32x8, prelude::*};

use super::records::{Lanes, WEIGHT};

/// A row's ids, and its values unless they are all 1.
type Entries<'a> = (&'a [u32], Option<&'a [f32]>);

#[inline(always)]
pub(super) fn value<const ONES: bool>(values: Option<&[f32]>, at: usize) -> f32 {
    match values {
        Some(values) if !ONES => values[at],
        _ => 1.0,
    }
}

/// Running sums over the features so far: `q`, the pairs' products, and the linear terms.
#[derive(Clone, Copy)]
pub(super) struct Sums<S: Simd, const K: usize> {
    q: [f32x8<S>; K],
    pairs: [f32x8<S>; K],
    linear: f32,
}

impl<S: Simd, const K: usize> Sums<S, K> {
    #[inline(always)]
    pub(super) fn zero(s: S) -> Self {
        let zero = f32x8::splat(s, 0.0);
        Self { q: [zero; K], pairs: [zero; K], linear: 0.0 }
    }

    /// The sums with more features, whose records are at `offset`.
    #[inline(always)]
    pub(super) fn add<const ONES: bool>(
        self,
        s: S,
        table: &[Lanes],
        stride: usize,
        offset: usize,
        (ids, values): Entries<'_>,
    ) -> Self {
        let Self { mut q, mut pairs, mut linear } = self;
        for (at, &id) in ids.iter().enumerate() {
            let (record, x) =
                (&table[id as usize * stride + offset..][..=K], value::<ONES>(values, at));
            for k in 0..K {
                // Multiply by the sum of the earlier features, which avoids the cancellation in
                // `|q|^2 - sum |v x|^2`.
                let v = f32x8::from_slice(s, &record[k]) * x;
                pairs[k] = v.mul_add(q[k], pairs[k]);
                q[k] += v;
            }
            linear += record[K][WEIGHT] * x;
        }
        Self { q, pairs, linear }
    }

    /// The records' term of the score.
    #[inline(always)]
    pub(super) fn score(self, s: S) -> f32 {
        let mut all = f32x8::splat(s, 0.0);
        for part in self.pairs {
            all += part;
        }
        self.linear + all.reduce_sum()
    }
}

/// The records at `offset` of a whole row: their term of the score, and their `q`.
#[inline(always)]
pub(super) fn forward<S: Simd, const K: usize, const ONES: bool>(
    s: S,
    table: &[Lanes],
    stride: usize,
    offset: usize,
    entries: Entries<'_>,
) -> (f32, [f32x8<S>; K]) {
    let sums = Sums::<S, K>::zero(s).add::<ONES>(s, table, stride, offset, entries);
    (sums.score(s), sums.q)
}
