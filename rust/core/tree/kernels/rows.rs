//! Vector loops over a node's rows: gathering, unpacking and partitioning.
//!
//! A *plane* is an array with one 32-bit word for each row, and a node is a range of it. Each plane
//! and each buffer has [`PADDING`] spare elements, so a loop loads whole vectors and masks the
//! last.
#![allow(unsafe_code)]

use fearless_simd::{Simd, i32x8, mask32x8, prelude::*, u8x32, u32x8};

use super::{PADDING, SET_BITS};
use crate::kernels::simd;

/// Row indices and their maximum, so that one bounds check covers a whole gather.
#[derive(Clone, Copy)]
pub(crate) struct RowIndices<'a> {
    rows: &'a [u32],
    max_row: u32,
}

impl<'a> RowIndices<'a> {
    pub(crate) fn new(rows: &'a [u32]) -> Self {
        Self { rows, max_row: simd!(_ => rows.iter().fold(0, |most, &row| row.max(most))) }
    }

    /// `out[i] = cells[rows[i] * stride]`.
    #[inline(always)]
    pub(crate) fn gather<T: Copy>(&self, cells: &[T], stride: usize, out: &mut [T]) {
        assert!((self.max_row as usize).checked_mul(stride).is_some_and(|at| at < cells.len()));
        for (out, &row) in out.iter_mut().zip(self.rows) {
            // SAFETY: no row is above `max_row`, whose cell was just checked.
            *out = unsafe { *cells.get_unchecked(row as usize * stride) };
        }
    }
}

/// The first `len` words as vectors, each with the mask of its valid lanes.
#[inline(always)]
pub(crate) fn vectors<S: Simd>(
    simd: S,
    words: &[u32],
    len: usize,
) -> impl Iterator<Item = (u32x8<S>, mask32x8<S>)> {
    let mut left = i32x8::from_fn(simd, |lane| len as i32 - lane as i32) + 8;
    words[..len + 7].chunks_exact(8).map(
        #[inline(always)]
        move |chunk| {
            left -= 8;
            (u32x8::from_slice(simd, chunk), left.simd_gt(0))
        },
    )
}

/// The sum of those of the first `len` cells whose code is above `threshold`. Overwrites the
/// padding.
pub(crate) fn sum_above(codes: &mut [u8], cells: &[i64], len: usize, threshold: u8) -> i64 {
    codes[len..len + 8].fill(0);
    let (codes, cells) = (codes[..len + 7].as_chunks::<8>().0, cells[..len + 7].as_chunks::<8>().0);
    simd!(simd => {
        use fearless_simd::i64x4;
        let zero = i64x4::splat(simd, 0);
        let mut sums = [zero; 2];
        for (codes, cells) in codes.iter().zip(cells) {
            for (half, sum) in sums.iter_mut().enumerate() {
                let codes = i64x4::from_fn(simd, |lane| codes[4 * half + lane].into());
                let cells = i64x4::from_slice(simd, &cells[4 * half..][..4]);
                *sum += codes.simd_gt(i64::from(threshold)).select(cells, zero);
            }
        }
        (sums[0] + sums[1]).reduce_sum()
    })
}

/// For each plane, the bits in which its first `len` words differ.
pub(crate) fn varying_bits(planes: &[u32], stride: usize, len: usize, out: &mut [u32]) {
    simd!(simd => {
        let zero = u32x8::splat(simd, 0);
        for (plane, out) in out.iter_mut().enumerate() {
            let (words, mut bits) = (&planes[plane * stride..], zero);
            for (chunk, valid) in vectors(simd, words, len) {
                bits |= valid.select(chunk ^ words[0], zero);
            }
            *out = bits.to_array().into_iter().fold(0, |all, bits| all | bits);
        }
    });
}

/// `out[i] = words[i] >> shift & mask`, for the first `len` words.
pub(crate) fn unpack(words: &[u32], len: usize, shift: u32, mask: u32, out: &mut [u8]) {
    simd!(simd => {
        let chunks = words[..len + PADDING - 1].chunks_exact(32);
        for (words, out) in chunks.zip(out.chunks_exact_mut(32)) {
            let field = |at: usize| (u32x8::from_slice(simd, &words[at..at + 8]) >> shift) & (mask & 255);
            let (first, second) = (field(0).relaxed_narrow(field(8)), field(16).relaxed_narrow(field(24)));
            first.relaxed_narrow(second).store_slice(out);
        }
    });
}

/// Sets bit `i` of `go_right` if `codes[i] + shift`, wrapping, is above `threshold`.
pub(crate) fn mark_above(codes: &[u8], len: usize, shift: u8, threshold: u8, go_right: &mut [u8]) {
    simd!(simd => {
        for (codes, go_right) in codes[..len + PADDING - 1].chunks_exact(32).zip(go_right.as_chunks_mut().0) {
            let above = (u8x32::from_slice(simd, codes) + shift).simd_gt(threshold);
            *go_right = (above.to_bitmask() as u32).to_le_bytes();
        }
    });
}

/// A stable partition of the first `len` words of each plane: those whose bit of `go_right` is
/// clear come first. Returns their number.
pub(crate) fn partition(
    planes: &mut [u32],
    stride: usize,
    len: usize,
    go_right: &mut [u8],
    scratch: &mut [u32],
) -> usize {
    // The words that follow the node count as going right, so they end where they began.
    let (go_right, padded) = (&mut go_right[..len.div_ceil(8)], len.next_multiple_of(8));
    if padded > len {
        go_right[len / 8] |= 255 << (len % 8);
    }
    assert!(scratch.len() >= padded + 8);
    simd!(simd => {
        let mut left = 0;
        for plane in planes.chunks_mut(stride) {
            let plane = &mut plane[..padded + 8];
            let after = u32x8::from_slice(simd, &plane[padded..]);
            left = 0;
            for (index, &right_bits) in go_right.iter().enumerate() {
                let at = 8 * index;
                // SAFETY: `left <= at`, and `at + 8 <= padded`, which both slices exceed.
                unsafe {
                    let words = u32x8::from_slice(simd, plane.get_unchecked(at..at + 8));
                    let (front, back) = split_lanes(words, right_bits);
                    front.store_slice(plane.get_unchecked_mut(left..left + 8));
                    back.store_slice(scratch.get_unchecked_mut(at - left..at - left + 8));
                }
                left += right_bits.count_zeros() as usize;
            }
            for (to, from) in plane[left..padded + 7].chunks_exact_mut(8).zip(scratch.chunks_exact(8)) {
                // Stops the compiler from turning this short loop into a call to `memcpy`.
                std::hint::black_box(());
                u32x8::from_slice(simd, from).store_slice(to);
            }
            after.store_slice(&mut plane[padded..]);
        }
        left
    })
}

/// For each byte, the positions of its set bits, as the indices of a lane permutation.
#[repr(align(32))]
struct LaneTable([[u32; 8]; 256]);

static LANES: LaneTable = {
    let (mut table, mut at) = ([[0; 8]; 256], 0);
    while at < 256 * 8 {
        table[at / 8][at % 8] = SET_BITS[at / 8][at % 8] as u32;
        at += 1;
    }
    LaneTable(table)
};

/// The lanes whose bit is clear, and those whose bit is set, each moved to the front.
#[inline(always)]
fn split_lanes<S: Simd>(words: u32x8<S>, right_bits: u8) -> (u32x8<S>, u32x8<S>) {
    let (simd, order) = (words.simd, |bits: u8| LANES.0[bits as usize]);
    #[cfg(target_arch = "x86_64")]
    if simd.level().as_avx2().is_some() {
        let pick = |bits: u8| {
            // SAFETY: the token shows that the CPU has AVX2.
            let picked = unsafe {
                let (words, order) =
                    (bytemuck::cast(words.to_array()), bytemuck::cast(order(bits)));
                std::arch::x86_64::_mm256_permutevar8x32_epi32(words, order)
            };
            u32x8::load_array(simd, bytemuck::cast(picked))
        };
        return (pick(!right_bits), pick(right_bits));
    }
    let pick = |bits| u32x8::load_array(simd, order(bits).map(|lane| words[lane as usize & 7]));
    (pick(!right_bits), pick(right_bits))
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn kernels_agree_with_plain_loops(node in vec(any::<u32>(), 1..150), shift: u8, threshold: u8) {
            let (len, node) = (node.len(), node.iter().map(|w| w & 0x0fff_ff13).collect::<Vec<_>>());
            let words: Vec<_> = node.iter().copied().chain(100..100 + PADDING as u32).collect();
            let fold = |bits: &dyn Fn(u32) -> u32| node.iter().fold(0, |all, &word| all | bits(word));
            let mut varying = [0];
            varying_bits(&words, words.len(), len, &mut varying);
            prop_assert_eq!(varying[0], fold(&|word| word ^ node[0]));

            let mut codes = vec![0; len + PADDING];
            unpack(&words, len, 12, 255, &mut codes);
            let code = |word: u32| (word >> 12) as u8;
            prop_assert!(node.iter().zip(&codes).all(|(&word, &found)| found == code(word)));
            let label = node[0] & 0xffff;
            let cell = |&w: &u32| i64::from(w >> 16) * if w & 0xffff == label { 1 << 32 | 1 } else { 1 };
            let cells: Vec<_> = words.iter().map(cell).collect();
            let above = node.iter().filter(|&&word| code(word) > threshold).map(cell).sum::<i64>();
            prop_assert_eq!(sum_above(&mut codes, &cells, len, threshold), above);

            let (mut go_right, mut planes) = (vec![0; len + PADDING], words.repeat(2));
            mark_above(&codes, len, shift, threshold, &mut go_right);
            let (left, right): (Vec<u32>, _) = node.iter().partition(|&&w| code(w).wrapping_add(shift) <= threshold);
            prop_assert_eq!(partition(&mut planes, words.len(), len, &mut go_right, &mut words.clone()), left.len());
            prop_assert_eq!(planes, [&left, &right, &words[len..]].concat().repeat(2));
        }
    }
}
