//! Distances from sliding windows to a set of centres, encoded and pooled in one pass.
//!
//! A few windows at a time are gathered, normalised, compared with every centre and added to their
//! groups' sums, all within the first-level cache. Lanes run across the centres.

use fearless_simd::prelude::*;

use crate::kernels::{AlignedVec, simd};

/// The widest vector, in floats. A signal must be followed by this many readable values.
pub(super) const PADDING: usize = 16;
/// Centres are padded to a multiple of this.
const STRIP: usize = 64;
/// The number of windows that share each load of the centres.
const TILE_WINDOWS: usize = 6;
const BATCH: usize = 4 * TILE_WINDOWS;

/// Centres, laid out by coordinate. Padding lies at the origin and has zero weight in a mean.
#[derive(Clone, Debug)]
pub(super) struct PackedCentres {
    count: usize,
    len: usize,
    /// Minus twice each centre, as strips of `len` rows by [`STRIP`] centres.
    minus_twice: AlignedVec,
    squares: AlignedVec,
    /// 1 / `count` for a centre, 0 for padding.
    mean_weights: AlignedVec,
}

impl PackedCentres {
    /// From centres of `len` values each, end to end.
    pub(super) fn new(centres: &[f32], len: usize) -> Self {
        let count = centres.len() / len;
        let padded = count.next_multiple_of(STRIP);
        let mut minus_twice = AlignedVec::zeros(padded * len);
        let (mut squares, mut mean_weights) =
            (AlignedVec::zeros(padded), AlignedVec::zeros(padded));
        for (k, centre) in centres.chunks_exact(len).enumerate() {
            for (t, value) in centre.iter().enumerate() {
                minus_twice[(k / STRIP * len + t) * STRIP + k % STRIP] = -2.0 * value;
            }
            squares[k] = centre.iter().map(|value| value * value).sum();
            mean_weights[k] = 1.0 / count as f32;
        }
        Self { count, len, minus_twice, squares, mean_weights }
    }

    fn padded(&self) -> usize {
        self.squares.len()
    }
}

/// Where the windows of a signal lie.
#[derive(Clone, Copy, Debug)]
pub(super) struct WindowLayout<'a> {
    /// A window is a run of `run` values at each of these offsets from its start.
    pub(super) runs: &'a [u32],
    pub(super) run: usize,
    /// Each window's start, and the group that it is pooled into.
    pub(super) starts: &'a [u32],
    pub(super) groups: &'a [u32],
}

/// Working space for [`pool_distances`].
#[derive(Debug, Default)]
pub(super) struct Scratch {
    windows: AlignedVec,
    distances: AlignedVec,
    sums: AlignedVec,
}

/// Writes to `out[group][centre]` the sum, over the group's windows, of a code of the distance D.
///
/// With `Some(eps)`, a window becomes (x - mean) / sqrt(variance + eps) and the code is
/// max(0, mean of D over the centres - D). With `None` it is D itself, from the raw window.
pub(super) fn pool_distances(
    signal: &[f32],
    layout: WindowLayout,
    centres: &PackedCentres,
    eps: Option<f32>,
    scratch: &mut Scratch,
    out: &mut [f32],
) {
    let padded = centres.padded();
    scratch.windows.reset(BATCH * centres.len.next_multiple_of(PADDING) + PADDING);
    scratch.distances.reset(BATCH * padded);
    scratch.sums.reset(out.len() / centres.count * padded);
    simd!(s => pool(s, signal, layout, centres, eps, scratch));
    for (out, sums) in out.chunks_exact_mut(centres.count).zip(scratch.sums.chunks_exact(padded)) {
        out.copy_from_slice(&sums[..centres.count]);
    }
}

#[inline(always)]
fn pool<S: Simd>(
    s: S,
    signal: &[f32],
    layout: WindowLayout,
    centres: &PackedCentres,
    eps: Option<f32>,
    scratch: &mut Scratch,
) {
    let (stride, padded) = (centres.len.next_multiple_of(PADDING), centres.padded());
    let (windows, distances) = (&mut *scratch.windows, &mut *scratch.distances);
    let mut squares = [0.0; BATCH];
    for (starts, groups) in layout.starts.chunks(BATCH).zip(layout.groups.chunks(BATCH)) {
        for (w, &start) in starts.iter().enumerate() {
            gather(s, &signal[start as usize..], layout, &mut windows[w * stride..]);
        }
        for (window, square) in windows.chunks_exact_mut(stride).zip(&mut squares[..starts.len()]) {
            *square = normalise(s, window, centres.len, eps);
        }
        for first in (0..starts.len()).step_by(TILE_WINDOWS) {
            let (windows, squares) = (&windows[first * stride..], &squares[first..]);
            let out = &mut distances[first * padded..];
            // Only AVX-512 has the registers for 24 sums.
            if S::f32s::LEN == 16 {
                compute_distances::<S, 4>(s, windows, stride, squares, centres, out);
            } else {
                compute_distances::<S, 2>(s, windows, stride, squares, centres, out);
            }
        }
        for (distances, &group) in distances.chunks_exact(padded).zip(groups) {
            let sums = &mut scratch.sums[group as usize * padded..][..padded];
            add_encoded(s, distances, eps.map(|_| &*centres.mean_weights), sums);
        }
    }
}

/// Copies whole vectors: each run overwrites what the one before it spilled.
#[inline(always)]
fn gather<S: Simd>(s: S, signal: &[f32], layout: WindowLayout, window: &mut [f32]) {
    let lanes = S::f32s::LEN;
    for (r, &offset) in layout.runs.iter().enumerate() {
        let mut t = 0;
        while t < layout.run {
            let (from, to) = (offset as usize + t, r * layout.run + t);
            S::f32s::from_slice(s, &signal[from..from + lanes])
                .store_slice(&mut window[to..to + lanes]);
            t += lanes;
        }
    }
}

/// Normalises the first `len` values if there is an `eps`, and returns their sum of squares.
#[inline(always)]
fn normalise<S: Simd>(s: S, window: &mut [f32], len: usize, eps: Option<f32>) -> f32 {
    let lanes = S::f32s::LEN;
    let zero = S::f32s::splat(s, 0.0);
    let window = &mut window[..len.next_multiple_of(lanes)];
    let lane = S::f32s::from_fn(s, |lane| lane as f32);
    let (mut sum, mut left) = (zero, S::f32s::splat(s, len as f32));
    for chunk in window.chunks_exact(lanes) {
        sum += lane.simd_lt(left).select(S::f32s::from_slice(s, chunk), zero);
        left -= lanes as f32;
    }
    let mean = if eps.is_some() { sum.reduce_sum() / len as f32 } else { 0.0 };
    let (mut square, mut left) = (zero, S::f32s::splat(s, len as f32));
    for chunk in window.chunks_exact(lanes) {
        let centred = lane.simd_lt(left).select(S::f32s::from_slice(s, chunk) - mean, zero);
        square = centred.mul_add(centred, square);
        left -= lanes as f32;
    }
    let square = square.reduce_sum();
    let Some(eps) = eps else { return square };
    let scale = (square / len as f32 + eps).sqrt().recip();
    for chunk in window.chunks_exact_mut(lanes) {
        ((S::f32s::from_slice(s, chunk) - mean) * scale).store_slice(chunk);
    }
    square * scale * scale
}

/// sqrt(|z|^2 - 2 z.c + |c|^2) for [`TILE_WINDOWS`] windows z, `N` vectors of centres c at a time.
#[inline(always)]
fn compute_distances<S: Simd, const N: usize>(
    s: S,
    windows: &[f32],
    stride: usize,
    squares: &[f32],
    centres: &PackedCentres,
    out: &mut [f32],
) {
    let (lanes, len, padded) = (S::f32s::LEN, centres.len, centres.padded());
    let zero = S::f32s::splat(s, 0.0);
    let mut z: [&[f32]; TILE_WINDOWS] = [&[]; TILE_WINDOWS];
    for (w, z) in z.iter_mut().enumerate() {
        *z = &windows[w * stride..][..len];
    }
    for first in (0..centres.count).step_by(N * lanes) {
        let strip = &centres.minus_twice.as_chunks::<STRIP>().0[first / STRIP * len..][..len];
        let within = (first % STRIP).min(STRIP - N * lanes);
        let mut sums = [load::<S, N>(s, &centres.squares[first..]); TILE_WINDOWS];
        for t in 0..len {
            let minus_twice = load::<S, N>(s, &strip[t][within..]);
            for w in 0..TILE_WINDOWS {
                let value = S::f32s::splat(s, z[w][t]);
                for (sum, minus_twice) in sums[w].iter_mut().zip(minus_twice) {
                    *sum = value.mul_add(minus_twice, *sum);
                }
            }
        }
        for w in 0..TILE_WINDOWS {
            let out = &mut out[w * padded + first..][..N * lanes];
            for (sum, out) in sums[w].into_iter().zip(out.chunks_exact_mut(lanes)) {
                (sum + squares[w]).max(zero).sqrt().store_slice(out);
            }
        }
    }
}

#[inline(always)]
fn load<S: Simd, const N: usize>(s: S, values: &[f32]) -> [S::f32s; N] {
    let mut vectors = [S::f32s::splat(s, 0.0); N];
    let chunks = values[..N * S::f32s::LEN].chunks_exact(S::f32s::LEN);
    for (vector, chunk) in vectors.iter_mut().zip(chunks) {
        *vector = S::f32s::from_slice(s, chunk);
    }
    vectors
}

#[inline(always)]
fn add_encoded<S: Simd>(s: S, distances: &[f32], mean_weights: Option<&[f32]>, sums: &mut [f32]) {
    let (lanes, zero) = (S::f32s::LEN, S::f32s::splat(s, 0.0));
    let Some(mean_weights) = mean_weights else {
        sums.iter_mut().zip(distances).for_each(|(sum, distance)| *sum += distance);
        return;
    };
    // Indexed, because a zip of two `chunks_exact` may stay a call, with a division, for each window.
    let (mean_weights, sums) = (&mean_weights[..distances.len()], &mut sums[..distances.len()]);
    let mut mean = zero;
    for v in 0..distances.len() / lanes {
        let (distance, weight) =
            (&distances[v * lanes..][..lanes], &mean_weights[v * lanes..][..lanes]);
        mean = S::f32s::from_slice(s, distance).mul_add(S::f32s::from_slice(s, weight), mean);
    }
    let mean = S::f32s::splat(s, mean.reduce_sum());
    for v in 0..distances.len() / lanes {
        let (sum, distance) = (&mut sums[v * lanes..][..lanes], &distances[v * lanes..][..lanes]);
        let code = (mean - S::f32s::from_slice(s, distance)).max(zero);
        (S::f32s::from_slice(s, sum) + code).store_slice(sum);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::{normal, stream};

    fn plain(signal: &[f32], layout: WindowLayout, centres: &[f32], eps: Option<f32>) -> Vec<f32> {
        let len = layout.run * layout.runs.len();
        let count = centres.len() / len;
        let mut out = vec![0.0; 3 * count];
        for (&start, &group) in layout.starts.iter().zip(layout.groups) {
            let run = |&offset: &u32| &signal[(start + offset) as usize..][..layout.run];
            let mut z: Vec<f32> = layout.runs.iter().flat_map(run).copied().collect();
            if let Some(eps) = eps {
                let mean = z.iter().sum::<f32>() / len as f32;
                let variance = z.iter().map(|x| (x - mean).powi(2)).sum::<f32>() / len as f32;
                z.iter_mut().for_each(|x| *x = (*x - mean) / (variance + eps).sqrt());
            }
            let distance =
                |c: &[f32]| z.iter().zip(c).map(|(z, c)| (z - c).powi(2)).sum::<f32>().sqrt();
            let distances: Vec<f32> = centres.chunks(len).map(distance).collect();
            let mean = distances.iter().sum::<f32>() / count as f32;
            for (k, &d) in distances.iter().enumerate() {
                out[group as usize * count + k] += eps.map_or(d, |_| (mean - d).max(0.0));
            }
        }
        out
    }

    #[test]
    fn pooled_distances_match_the_plain_formula() {
        let mut rng = stream(0, 0, 0);
        let signal: Vec<f32> = (0..200 + PADDING).map(|_| normal(&mut rng)).collect();
        let mut scratch = Scratch::default();
        for (runs, run, count, windows) in [
            (&[0][..], 1, 1, 1),
            (&[0], 37, 70, 50),
            (&[0, 20, 40], 7, 128, 31),
            (&[0, 50], 16, 9, 24),
        ] {
            let starts: Vec<u32> = (0..windows).map(|w| 2 * w).collect();
            let groups: Vec<u32> = (0..windows).map(|w| w % 3).collect();
            let layout = WindowLayout { runs, run, starts: &starts, groups: &groups };
            let len = run * runs.len();
            let centres: Vec<f32> = (0..count * len).map(|_| normal(&mut rng)).collect();
            for eps in [None, Some(0.1)] {
                let mut out = vec![f32::NAN; 3 * count];
                let packed = PackedCentres::new(&centres, len);
                pool_distances(&signal, layout, &packed, eps, &mut scratch, &mut out);
                for (fast, plain) in out.iter().zip(plain(&signal, layout, &centres, eps)) {
                    assert!((fast - plain).abs() < 1e-3, "{fast} against {plain}");
                }
            }
        }
    }
}
