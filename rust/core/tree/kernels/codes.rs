//! Vector loops over a buffer of bin codes, which must have [`PADDING`] spare elements.

use fearless_simd::{i32x8, prelude::*, u8x32};

use super::{PADDING, SET_BITS};
use crate::kernels::simd;

/// The minimum and maximum of the first `len` codes. Overwrites the padding.
pub(crate) fn code_range(codes: &mut [u8], len: usize) -> (u8, u8) {
    let first = codes[0];
    simd!(simd => {
        let (mut low, mut high) = (u8x32::splat(simd, first), u8x32::splat(simd, first));
        low.store_slice(&mut codes[len..len + PADDING]);
        for chunk in codes[..len + PADDING - 1].chunks_exact(32) {
            let chunk = u8x32::from_slice(simd, chunk);
            (low, high) = (low.min(chunk), high.max(chunk));
        }
        (low.reduce_min(), high.reduce_max())
    })
}

/// Lists which of the first `len` codes lie outside `low..=high`, and returns how many do.
pub(crate) fn positions_outside(
    codes: &[u8],
    len: usize,
    low: u8,
    high: u8,
    out: &mut [u32],
) -> usize {
    simd!(simd => {
        let mut found = 0;
        for (index, chunk) in codes[..len + PADDING - 1].chunks_exact(32).enumerate() {
            let shifted = u8x32::from_slice(simd, chunk) - low;
            let valid = (1u64 << (len - index * 32).min(32)) - 1;
            let mask = (shifted.simd_gt(high - low).to_bitmask() & valid) as u32;
            if mask == 0 {
                continue;
            }
            for (part, byte) in mask.to_le_bytes().into_iter().enumerate() {
                let offsets = i32x8::from_fn(simd, |lane| SET_BITS[byte as usize][lane].into());
                let slots = bytemuck::cast_slice_mut(&mut out[found..found + 8]);
                (offsets + (index * 32 + part * 8) as i32).store_slice(slots);
                found += byte.count_ones() as usize;
            }
        }
        found
    })
}

/// Writes the indices of the set flags to `out`, clears the flags, and returns their number. No
/// flag from `limit` on may be set.
pub(crate) fn drain_flags(flags: &mut [u8; 256], limit: usize, out: &mut [u8; 264]) -> usize {
    simd!(simd => {
        let mut found = 0;
        for (index, chunk) in flags.chunks_exact_mut(32).take(limit.div_ceil(32)).enumerate() {
            let mask = !u8x32::from_slice(simd, chunk).simd_eq(0).to_bitmask() as u32;
            chunk.fill(0);
            for (part, byte) in mask.to_le_bytes().into_iter().enumerate() {
                let first = (index * 32 + part * 8) as u64 * 0x0101_0101_0101_0101;
                let listed = u64::from_le_bytes(SET_BITS[byte as usize]) + first;
                out[found & 255..][..8].copy_from_slice(&listed.to_le_bytes());
                found += byte.count_ones() as usize;
            }
        }
        found
    })
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn code_kernels_agree_with_plain_loops(codes in vec(any::<u8>(), 1..200), a: u8, b: u8) {
            let (len, low, high) = (codes.len(), a.min(b), a.max(b));
            let mut padded = [&codes[..], &[7; PADDING]].concat();
            let mut out = vec![0; len + PADDING];
            let found = positions_outside(&padded, len, low, high, &mut out);
            let plain = (0..len as u32).filter(|&i| !(low..=high).contains(&codes[i as usize]));
            prop_assert_eq!(&out[..found], plain.collect::<Vec<_>>());

            let mut distinct = codes.clone();
            distinct.sort_unstable();
            distinct.dedup();
            let range = (distinct[0], distinct[distinct.len() - 1]);
            prop_assert_eq!(code_range(&mut padded, len), range);

            let (mut flags, mut listed) = ([0; 256], [0; 264]);
            codes.iter().for_each(|&code| flags[code as usize] = 1);
            let found = drain_flags(&mut flags, range.1 as usize + 1, &mut listed);
            prop_assert_eq!(&listed[..found], distinct);
            prop_assert_eq!(flags, [0; 256]);
        }
    }
}
