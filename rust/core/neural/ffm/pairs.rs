//! The fast path for a row that has exactly one feature in each field, in order.
//!
//! Each vector is then in at most one pair, so a pair's two vectors are read and updated together,
//! in place. The records are viewed as *runs* of `N` floats, and a vector is one or more runs.

use std::cell::Cell;

use fearless_simd::{Simd, SimdFloat, f32x4, f32x8};

use super::kernel::Geometry;
use crate::neural::batch::Row;

/// One feature of the row.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, align(32))]
struct RowFeature {
    /// The running sum, lane by lane, of the squares of the vectors that it is paired with.
    squares: [f32; 8],
    /// The first run of its record.
    start: usize,
    x: f32,
    decay: f32,
    step: f32,
}

#[derive(Debug, Default)]
pub(super) struct Pairs {
    features: Vec<RowFeature>,
    /// Whether every value of the row is 1.
    ones: bool,
}

/// Calls a kernel with the widest run that divides a vector, and the runs in a vector.
macro_rules! specialised {
    ($width:expr, $ones:expr, $kernel:ident($($argument:expr),*)) => {
        match ($width, $ones) {
            (4, true) => $kernel::<S, f32x4<S>, 4, true>($($argument),*, 1),
            (8, true) => $kernel::<S, f32x8<S>, 8, true>($($argument),*, 1),
            (8, false) => $kernel::<S, f32x8<S>, 8, false>($($argument),*, 1),
            (width, _) if width % 8 == 0 => $kernel::<S, f32x8<S>, 8, false>($($argument),*, width / 8),
            (width, _) => $kernel::<S, f32x4<S>, 4, false>($($argument),*, width / 4),
        }
    };
}

impl Pairs {
    /// The pairwise term. `squares` gets, for each feature, the squared norm of its paired vectors.
    #[inline(always)]
    pub(super) fn score<S: Simd>(
        &mut self,
        simd: S,
        row: Row<'_>,
        geometry: Geometry,
        factors: &[f32],
        squares: &mut [f32],
    ) -> f32 {
        let runs = geometry.stride / if geometry.width.is_multiple_of(8) { 8 } else { 4 };
        self.features.resize(row.ids.len(), RowFeature::default());
        self.ones = row.values.iter().all(|&x| x == 1.0);
        for (feature, (id, x)) in self.features.iter_mut().zip(row.entries()) {
            (feature.squares, feature.start, feature.x) = ([0.0; 8], id * runs, x);
        }
        specialised!(
            geometry.width,
            self.ones,
            accumulate(simd, &mut self.features, factors, squares)
        )
    }

    /// Updates the records of the row that was just scored, given each one's `decay` and `step`.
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
        specialised!(width, self.ones, step(simd, &self.features, factors));
    }
}

#[inline(always)]
fn accumulate<S: Simd, V: SimdFloat<S, Element = f32>, const N: usize, const ONES: bool>(
    simd: S,
    features: &mut [RowFeature],
    factors: &[f32],
    squares: &mut [f32],
    runs_per_vector: usize,
) -> f32 {
    let (runs, mut total) = (factors.as_chunks::<N>().0, V::splat(simd, 0.0));
    for (i, sum) in squares.iter_mut().enumerate() {
        let (&mut own, later) = features[i..].split_first_mut().expect("one for each feature");
        let (mut dot, mut mine) = (V::splat(simd, 0.0), V::from_slice(simd, &own.squares[..N]));
        let record =
            &runs[own.start + (i + 1) * runs_per_vector..][..later.len() * runs_per_vector];
        for (other, vector) in later.iter_mut().zip(record.chunks_exact(runs_per_vector)) {
            let (x, y) = if ONES { (1.0, 1.0) } else { (own.x, other.x) };
            let mut theirs = V::from_slice(simd, &other.squares[..N]);
            for (k, run) in vector.iter().enumerate() {
                let a = V::from_slice(simd, run) * x;
                let b = V::from_slice(simd, &runs[other.start + i * runs_per_vector + k]) * y;
                (dot, mine, theirs) = (a.mul_add(b, dot), b.mul_add(b, mine), a.mul_add(a, theirs));
            }
            theirs.store_slice(&mut other.squares[..N]);
        }
        total += dot;
        *sum = mine.reduce_sum();
    }
    total.reduce_sum()
}

#[inline(always)]
fn step<S: Simd, V: SimdFloat<S, Element = f32>, const N: usize, const ONES: bool>(
    simd: S,
    features: &[RowFeature],
    factors: &mut [f32],
    runs_per_vector: usize,
) {
    let runs = Cell::from_mut(factors.as_chunks_mut::<N>().0).as_slice_of_cells();
    for (i, &own) in features.iter().enumerate() {
        let record = &runs[own.start..][..features.len() * runs_per_vector];
        let (unpaired, paired) = record[i * runs_per_vector..].split_at(runs_per_vector);
        for run in unpaired {
            store(V::from_slice(simd, &run.get()) * own.decay, run);
        }
        for (other, vector) in features[i + 1..].iter().zip(paired.chunks_exact(runs_per_vector)) {
            let (x, y) = if ONES { (1.0, 1.0) } else { (own.x, other.x) };
            for (k, mine) in vector.iter().enumerate() {
                let theirs = &runs[other.start + i * runs_per_vector + k];
                let (a, b) = (V::from_slice(simd, &mine.get()), V::from_slice(simd, &theirs.get()));
                store(b.mul_add(V::splat(simd, own.step * y), a * own.decay), mine);
                store(a.mul_add(V::splat(simd, other.step * x), b * other.decay), theirs);
            }
        }
    }
}

#[inline(always)]
fn store<S: Simd, const N: usize>(vector: impl SimdFloat<S, Element = f32>, run: &Cell<[f32; N]>) {
    let mut floats = [0.0; N];
    vector.store_slice(&mut floats);
    run.set(floats);
}
