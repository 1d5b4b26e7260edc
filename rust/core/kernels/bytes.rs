//! Large matrices of bytes: allocating, filling and transposing them.

use fearless_simd::{prelude::*, u8x16};

use super::simd;

/// Zeros, on huge pages where Linux grants them.
pub(crate) fn large_zeros<T: Clone + Default>(len: usize) -> Vec<T> {
    let mut zeros = vec![T::default(); len];
    super::pages::prefer_huge(&mut zeros);
    zeros
}

/// Copies the start of each row of `values` to a row of `tile`, as bytes. Clears `exact` for each
/// column in which a value is not a whole number from 0 to 255.
pub(crate) fn narrow<T: Copy + Into<f64>, const N: usize>(
    values: &[T],
    stride: usize,
    tile: &mut [[u8; N]],
    exact: &mut [bool],
) {
    simd!(_ => {
        for (values, bytes) in values.chunks(stride).zip(tile) {
            for ((&x, byte), exact) in values.iter().zip(bytes).zip(&mut *exact) {
                // Adding 2^23 leaves the nearest whole number in the low bits.
                *byte = (x.into() as f32 + 8_388_608.0).to_bits() as u8;
                *exact &= f64::from(f32::from(*byte)) == x.into();
            }
        }
    });
}

/// `to[c][r] = from[r * stride + c]`. The slices of `to` are of one length.
pub(crate) fn transpose(from: &[u8], stride: usize, to: &mut [&mut [u8]]) {
    let rows = to.first().map_or(0, |column| column.len());
    simd!(simd => {
        for (strip, to) in to.chunks_mut(16).enumerate() {
            let (from, whole) = (&from[16 * strip..], if to.len() == 16 { rows / 16 * 16 } else { 0 });
            for first in (0..whole).step_by(16) {
                let mut tile = [u8x16::splat(simd, 0); 16];
                for (row, vector) in tile.iter_mut().enumerate() {
                    *vector = u8x16::from_slice(simd, &from[(first + row) * stride..][..16]);
                }
                for _ in 0..4 {
                    let before = tile;
                    for at in 0..8 {
                        (tile[2 * at], tile[2 * at + 1]) = before[at].interleave(before[at + 8]);
                    }
                }
                for (vector, column) in tile.iter().zip(&mut *to) {
                    vector.store_slice(&mut column[first..first + 16]);
                }
            }
            for (index, column) in to.iter_mut().enumerate() {
                (whole..rows).for_each(|row| column[row] = from[row * stride + index]);
            }
        }
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn transposes_whole_tiles_and_their_edges() {
        let from: Vec<_> = (0..37 * 40).map(|at| (at * 7 % 251) as u8).collect();
        let mut to = large_zeros(37 * 35);
        transpose(&from, 40, &mut to.chunks_mut(37).collect::<Vec<_>>());
        assert!((0..to.len()).all(|at| to[at] == from[at % 37 * 40 + at / 37]));
    }

    #[test]
    fn only_bytes_are_exact() {
        let values = [0.0, 255.0, 256.0, -1.0, 0.5, f64::NAN, 1f64.next_up(), 1e300];
        let (mut tile, mut exact) = ([[9; 8]], [true; 8]);
        narrow(&values, 8, &mut tile, &mut exact);
        assert_eq!((&tile[0][..2], exact.map(u8::from)), (&[0, 255][..], [1, 1, 0, 0, 0, 0, 0, 0]));
    }
}
