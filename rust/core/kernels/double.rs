//! `f64` matrix and vector products, for least-angle regression.

use fearless_simd::prelude::*;

use super::simd;

/// The number of columns of a tile. A strip is three SIMD vectors wide, and this is a whole number
/// of strips on every instruction set. It is also an odd number of cache lines, so that the rows of
/// a strip fall in different cache sets.
pub(crate) const TILE_WIDTH: usize = 216;
/// [`add_tile_products`] takes its vectors in groups of this many.
pub(crate) const GROUP: usize = 8;

/// `out[v][j] += sum_i vectors[v][i] * tile[i][j]` for `j < width`, summed in the order of `i`.
///
/// Rows of `tile` and `out` are [`TILE_WIDTH`] long, and what lies past `width` in `out` is
/// unspecified. The number of vectors is a multiple of [`GROUP`].
pub(crate) fn add_tile_products(vectors: &[&[f64]], tile: &[f64], width: usize, out: &mut [f64]) {
    // Blocks of this many vectors stay in the L2 cache, with their sums, across all strips.
    let blocks = vectors.chunks(4 * GROUP).zip(out.as_chunks_mut().0.chunks_mut(4 * GROUP));
    simd!(s => for (vectors, out) in blocks {
        tile_products(s, vectors, tile.as_chunks().0, width, out);
    });
}

#[inline(always)]
fn tile_products<S: Simd>(
    s: S,
    vectors: &[&[f64]],
    tile: &[[f64; TILE_WIDTH]],
    width: usize,
    out: &mut [[f64; TILE_WIDTH]],
) {
    for start in (0..width).step_by(3 * S::f64s::LEN) {
        // Only AVX-512 has the registers for 24 sums.
        if S::f64s::LEN == 8 {
            strip::<S, 8>(s, vectors, tile, start, out);
        } else {
            strip::<S, 4>(s, vectors, tile, start, out);
        }
    }
}

#[inline(always)]
fn strip<S: Simd, const N: usize>(
    s: S,
    vectors: &[&[f64]],
    tile: &[[f64; TILE_WIDTH]],
    start: usize,
    out: &mut [[f64; TILE_WIDTH]],
) {
    let lanes = S::f64s::LEN;
    assert!(start <= TILE_WIDTH - 3 * lanes);
    for (group, out) in vectors.as_chunks::<N>().0.iter().zip(out.as_chunks_mut::<N>().0) {
        let mut group = *group;
        let mut sums = [[S::f64s::splat(s, 0.0); 3]; N];
        for v in 0..N {
            group[v] = &group[v][..tile.len()];
            sums[v] = load_three(s, &out[v][start..]);
        }
        for i in 0..tile.len() {
            let values = load_three(s, &tile[i][start..]);
            for v in 0..N {
                let factor = S::f64s::splat(s, group[v][i]);
                for (sum, value) in sums[v].iter_mut().zip(values) {
                    *sum = factor.mul_add(value, *sum);
                }
            }
        }
        for v in 0..N {
            for (k, sum) in sums[v].iter().enumerate() {
                sum.store_slice(&mut out[v][start + k * lanes..][..lanes]);
            }
        }
    }
}

#[inline(always)]
fn load_three<S: Simd>(s: S, values: &[f64]) -> [S::f64s; 3] {
    let lanes = S::f64s::LEN;
    [
        S::f64s::from_slice(s, &values[..lanes]),
        S::f64s::from_slice(s, &values[lanes..2 * lanes]),
        S::f64s::from_slice(s, &values[2 * lanes..3 * lanes]),
    ]
}

/// `out += factor * values`.
pub(crate) fn add_scaled(out: &mut [f64], factor: f64, values: &[f64]) {
    simd!(_ => for (out, value) in out.iter_mut().zip(values) {
        *out += factor * value;
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tile_products_match_plain_sums() {
        let value = |k: usize| (k * 37 % 101) as f64 - 50.0;
        for (depth, width) in [(0, 5), (1, 1), (7, 25), (33, TILE_WIDTH)] {
            let tile: Vec<f64> = (0..depth * TILE_WIDTH).map(value).collect();
            let owned: Vec<Vec<f64>> =
                (0..2 * GROUP).map(|v| (0..depth).map(|i| value(v + 3 * i)).collect()).collect();
            let vectors: Vec<&[f64]> = owned.iter().map(Vec::as_slice).collect();
            let mut out = vec![1.0; vectors.len() * TILE_WIDTH];
            add_tile_products(&vectors, &tile, width, &mut out);
            for (v, j) in (0..vectors.len()).flat_map(|v| (0..width).map(move |j| (v, j))) {
                let sum: f64 = (0..depth).map(|i| owned[v][i] * tile[i * TILE_WIDTH + j]).sum();
                assert_eq!(out[v * TILE_WIDTH + j], 1.0 + sum);
            }
        }
    }
}
