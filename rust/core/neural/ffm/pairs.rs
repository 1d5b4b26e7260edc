//! The fast path for a row that has exactly one feature in each field, in order.
//!
//! Each vector is then in at most one pair, so a pair's two vectors are read and updated together,
//! in place. The records are viewed as *runs* of `N` floats, and a vector is one or more runs.
//!
//! The inner loops are a few steps long, and checking their bounds would take as long as the work.
//! So each pass checks once that the row's records lie within the factors.
#![allow(unsafe_code)]

use fearless_simd::{Simd, SimdFloat, f32x4, f32x8};

use super::kernel::Geometry;
use crate::neural::batch::Row;

/// One feature of the row.
#[derive(Clone, Copy, Debug, Default)]
struct RowFeature {
    /// The first float of its record.
    start: usize,
    x: f32,
    decay: f32,
    step: f32,
}

#[derive(Debug, Default)]
pub(super) struct Pairs {
    features: Vec<RowFeature>,
    /// The greatest `start`.
    last: usize,
    /// Whether every value of the row is 1.
    ones: bool,
}

/// Calls a kernel with the widest run that divides a vector, and the floats in a vector.
macro_rules! specialised {
    ($self:ident, $width:expr, $kernel:ident($($argument:expr),*)) => {
        match ($width, $self.ones) {
            (4, true) => $self.$kernel::<S, f32x4<S>, 4, true>($($argument),*, 4),
            (8, true) => $self.$kernel::<S, f32x8<S>, 8, true>($($argument),*, 8),
            (8, false) => $self.$kernel::<S, f32x8<S>, 8, false>($($argument),*, 8),
            (width, _) if width % 8 == 0 => $self.$kernel::<S, f32x8<S>, 8, false>($($argument),*, width),
            (width, _) => $self.$kernel::<S, f32x4<S>, 4, false>($($argument),*, width),
        }
    };
}

impl Pairs {
    /// Takes a row, and returns whether it has one feature in each field, in order.
    #[inline(always)]
    pub(super) fn take(&mut self, row: Row<'_>, field_of: &[u32], geometry: Geometry) -> bool {
        if row.ids.len() != geometry.fields {
            return false;
        }
        self.features.resize(geometry.fields, RowFeature::default());
        let (mut last, mut misplaced, mut others) = (0, 0, 0);
        for (at, (feature, (id, x))) in self.features.iter_mut().zip(row.entries()).enumerate() {
            (feature.start, feature.x) = (id * geometry.stride, x);
            last = last.max(feature.start);
            misplaced |= field_of[id] ^ at as u32;
            others |= x.to_bits() ^ 1f32.to_bits();
        }
        (self.last, self.ones) = (last, others == 0);
        misplaced == 0
    }

    /// The pairwise term, and the mean over the features of the squared norm of their partners.
    #[inline(always)]
    pub(super) fn score<S: Simd>(&self, simd: S, width: usize, factors: &[f32]) -> (f32, f32) {
        specialised!(self, width, accumulate(simd, factors))
    }

    /// Updates the row's records, given each one's `decay` and `step`.
    #[inline(always)]
    pub(super) fn update<S: Simd>(
        &mut self,
        simd: S,
        width: usize,
        mut coefficients: impl FnMut(usize, f32) -> (f32, f32),
        factors: &mut [f32],
    ) {
        for (at, feature) in self.features.iter_mut().enumerate() {
            let (decay, step) = coefficients(at, feature.x);
            (feature.decay, feature.step) = (decay, -step * feature.x);
        }
        specialised!(self, width, step(simd, factors));
    }

    #[inline(always)]
    fn accumulate<S: Simd, V: SimdFloat<S, Element = f32>, const N: usize, const ONES: bool>(
        &self,
        simd: S,
        factors: &[f32],
        width: usize,
    ) -> (f32, f32) {
        assert!(
            width.is_multiple_of(N) && self.last + self.features.len() * width <= factors.len()
        );
        let (mut rest, zero) = (self.features.iter(), V::splat(simd, 0.0));
        let (mut total, mut all_squares, mut own_field) = (zero, zero, 0);
        while let Some(own) = rest.next() {
            let (mut dot, mut squares, mut mine) = (zero, [zero; 2], own.start + own_field);
            for other in rest.as_slice() {
                let (x, y) = if ONES { (1.0, 1.0) } else { (own.x, other.x) };
                mine += width;
                for k in (0..width / N).map(|run| run * N) {
                    // SAFETY: both runs are in records, whose last was checked above.
                    let [a, b] = unsafe {
                        [
                            run::<N>(factors, mine + k),
                            run::<N>(factors, other.start + own_field + k),
                        ]
                    };
                    let (a, b) = (V::from_slice(simd, a) * x, V::from_slice(simd, b) * y);
                    dot = a.mul_add(b, dot);
                    squares = [a.mul_add(a, squares[0]), b.mul_add(b, squares[1])];
                }
            }
            total += dot;
            all_squares += squares[0] + squares[1];
            own_field += width;
        }
        (total.reduce_sum(), all_squares.reduce_sum() / self.features.len() as f32)
    }

    #[inline(always)]
    fn step<S: Simd, V: SimdFloat<S, Element = f32>, const N: usize, const ONES: bool>(
        &self,
        simd: S,
        factors: &mut [f32],
        width: usize,
    ) {
        assert!(
            width.is_multiple_of(N) && self.last + self.features.len() * width <= factors.len()
        );
        let (mut rest, mut own_field) = (self.features.iter(), 0);
        while let Some(&own) = rest.next() {
            let mut mine = own.start + own_field;
            for unpaired in (0..width / N).map(|run| mine + run * N) {
                // SAFETY: the run is in a record, whose last was checked above.
                let run = unsafe { run_mut::<N>(factors, unpaired) };
                (V::from_slice(simd, run) * own.decay).store_slice(run);
            }
            for other in rest.as_slice() {
                let (x, y) = if ONES { (1.0, 1.0) } else { (own.x, other.x) };
                mine += width;
                for k in (0..width / N).map(|run| run * N) {
                    let (mine, theirs) = (mine + k, other.start + own_field + k);
                    // SAFETY: as above.
                    unsafe {
                        let a = V::from_slice(simd, run::<N>(factors, mine));
                        let b = V::from_slice(simd, run::<N>(factors, theirs));
                        let new_a = b.mul_add(V::splat(simd, own.step * y), a * own.decay);
                        let new_b = a.mul_add(V::splat(simd, other.step * x), b * other.decay);
                        new_a.store_slice(run_mut::<N>(factors, mine));
                        new_b.store_slice(run_mut::<N>(factors, theirs));
                    }
                }
            }
            own_field += width;
        }
    }
}

/// # Safety
///
/// `floats` must have `N` floats from `at` on.
#[inline(always)]
unsafe fn run<const N: usize>(floats: &[f32], at: usize) -> &[f32] {
    // SAFETY: the caller's promise.
    unsafe { floats.get_unchecked(at..at + N) }
}

/// # Safety
///
/// As for [`run`].
#[inline(always)]
unsafe fn run_mut<const N: usize>(floats: &mut [f32], at: usize) -> &mut [f32] {
    // SAFETY: the caller's promise.
    unsafe { floats.get_unchecked_mut(at..at + N) }
}
