//! The forward pass over one record of each of a row's features.

use fearless_simd::{Simd, f32x8, prelude::*};

use super::records::{Lanes, WEIGHT};

/// A row's ids, and its values unless they are all 1.
pub(super) type Entries<'a> = (&'a [u32], Option<&'a [f32]>);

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
    pub(super) q: [f32x8<S>; K],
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

    /// The mean of `|q - v_i x_i|^2` over `count` features, which is
    /// `|q|^2 - (|q|^2 + 2 pairs) / count`.
    #[inline(always)]
    pub(super) fn mean_square(self, s: S, count: usize) -> f32 {
        let (share, mut all) = (1.0 / count.max(1) as f32, f32x8::splat(s, 0.0));
        for (q, pairs) in self.q.into_iter().zip(self.pairs) {
            all = (q * (1.0 - share)).mul_add(q, pairs.mul_add(-2.0 * share, all));
        }
        all.reduce_sum().abs()
    }
}

/// The sums over the records at `offset` of a whole row.
#[inline(always)]
pub(super) fn forward<S: Simd, const K: usize, const ONES: bool>(
    s: S,
    table: &[Lanes],
    stride: usize,
    offset: usize,
    entries: Entries<'_>,
) -> Sums<S, K> {
    Sums::zero(s).add::<ONES>(s, table, stride, offset, entries)
}
