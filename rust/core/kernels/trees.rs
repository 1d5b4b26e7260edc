//! The vector loops of a tree's split search: over a node's codes, and over a histogram's bins.

use fearless_simd::{Simd, f32x8, i32x8, prelude::*, u8x32};

use super::simd;

/// Spare elements that a buffer of codes or positions has after its last one.
pub(crate) const SLACK: usize = 32;

/// The positions of the set bits of each byte.
pub(super) static BITS: [[u8; 8]; 256] = {
    let mut table = [[0; 8]; 256];
    let mut byte = 0;
    while byte < 256 {
        let (mut rest, mut found) = (byte, 0);
        while rest != 0 {
            table[byte][found] = rest.trailing_zeros() as u8;
            (rest, found) = (rest & (rest - 1), found + 1);
        }
        byte += 1;
    }
    table
};

/// The least and the greatest of the first `len` codes. Overwrites the slack.
pub(crate) fn code_range(codes: &mut [u8], len: usize) -> (u8, u8) {
    let first = codes[0];
    simd!(simd => {
        let (mut low, mut high) = (u8x32::splat(simd, first), u8x32::splat(simd, first));
        low.store_slice(&mut codes[len..len + SLACK]);
        for chunk in codes[..len + SLACK - 1].chunks_exact(32) {
            let chunk = u8x32::from_slice(simd, chunk);
            (low, high) = (low.min(chunk), high.max(chunk));
        }
        (low.reduce_min(), high.reduce_max())
    })
}

/// Lists which of the first `len` codes lie outside `low..=high`, and returns how many do.
pub(crate) fn outside(codes: &[u8], len: usize, low: u8, high: u8, out: &mut [u32]) -> usize {
    simd!(simd => {
        let mut found = 0;
        for (index, chunk) in codes[..len + SLACK - 1].chunks_exact(32).enumerate() {
            let shifted = u8x32::from_slice(simd, chunk) - low;
            let real = (1u64 << (len - index * 32).min(32)) - 1;
            let mask = (shifted.simd_gt(high - low).to_bitmask() & real) as u32;
            if mask == 0 {
                continue;
            }
            for (part, byte) in mask.to_le_bytes().into_iter().enumerate() {
                let offsets = i32x8::from_fn(simd, |lane| BITS[byte as usize][lane].into());
                let slots = bytemuck::cast_slice_mut(&mut out[found..found + 8]);
                (offsets + (index * 32 + part * 8) as i32).store_slice(slots);
                found += byte.count_ones() as usize;
            }
        }
        found
    })
}

/// The [gain](Scan) of parting the first `len` rows whose codes lie outside `low..=high` from the
/// rest. A row's cell is its weight, and in the high half its class, of which there are up to 32.
pub(crate) fn class_gain(
    (codes, cells, len): (&[u8], &[i64], usize),
    (low, high): (u8, u8),
    weight: i32,
    means: &[f32],
) -> f32 {
    simd!(simd => {
        let mut sums = [0; 32];
        let chunks = codes[..len + SLACK - 1].chunks_exact(32);
        for ((index, chunk), cells) in chunks.enumerate().zip(cells.as_chunks::<32>().0) {
            let shifted = u8x32::from_slice(simd, chunk) - low;
            let real = (1u64 << (len - index * 32).min(32)) - 1;
            let mut mask = (shifted.simd_gt(high - low).to_bitmask() & real) as u32;
            while mask != 0 {
                let cell = cells[mask.trailing_zeros() as usize % 32];
                sums[(cell >> 32) as usize % 32] += cell as i32;
                mask &= mask - 1;
            }
        }
        let sums = sums[..means.len()].chunks_exact(8).map(|sums| i32x8::from_slice(simd, sums));
        let side = sums.clone().fold(i32x8::splat(simd, 0), |all, sums| all + sums).reduce_sum();
        let mut squares = f32x8::splat(simd, 0.0);
        for (sums, means) in sums.zip(means.chunks_exact(8)) {
            let excess = sums.to_float::<f32x8<_>>() - f32x8::from_slice(simd, means) * side as f32;
            squares += excess * excess;
        }
        squares.reduce_sum() / (side as f32 * (weight - side) as f32)
    })
}

/// Lists the flags that are set, in order, and clears them. None is set from `limit` on.
pub(crate) fn take_flags(flags: &mut [u8; 256], limit: usize, out: &mut [u8; 264]) -> usize {
    simd!(simd => {
        let mut found = 0;
        for (index, chunk) in flags.chunks_exact_mut(32).take(limit.div_ceil(32)).enumerate() {
            let mask = !u8x32::from_slice(simd, chunk).simd_eq(0).to_bitmask() as u32;
            chunk.fill(0);
            for (part, byte) in mask.to_le_bytes().into_iter().enumerate() {
                let first = (index * 32 + part * 8) as u64 * 0x0101_0101_0101_0101;
                let listed = u64::from_le_bytes(BITS[byte as usize]) + first;
                out[found & 255..][..8].copy_from_slice(&listed.to_le_bytes());
                found += byte.count_ones() as usize;
            }
        }
        found
    })
}

/// What lies left of each cut of a histogram.
#[repr(align(32))]
pub(crate) struct Prefixes {
    weights: [i32; 256],
    /// A moment, or the bits of a sum of squares.
    sums: [i32; 256],
}

impl Default for Prefixes {
    fn default() -> Self {
        Self { weights: [0; 256], sums: [0; 256] }
    }
}

/// A walk over a histogram's bins. Cut `i` falls after `order[i]`.
///
/// With `L` the sums left of a cut, `l` their weight and `W` the node's, the cut's gain is
/// `|L - l * means|^2 / (l * (W - l))`: its decrease of squared error, or of Gini, over `W`.
#[derive(Clone, Copy)]
pub(crate) struct Scan<'a> {
    pub(crate) order: &'a [u8],
    /// The first cut allowed, and one past the last; not empty.
    pub(crate) cuts: (usize, usize),
    pub(crate) weight: i32,
    /// The node's sums over its weight.
    pub(crate) means: &'a [f32],
    /// Whether to leave the bins empty.
    pub(crate) clear: bool,
}

/// The best cut and its gain, where a bin is a weight (low half) and one moment (high half).
pub(crate) fn scan_pairs(bins: &mut [i64; 256], scan: Scan, left: &mut Prefixes) -> (usize, f32) {
    let (mut sum, keep) = (0, i64::from(scan.clear) - 1);
    for ((&bin, weight), moment) in scan.order.iter().zip(&mut left.weights).zip(&mut left.sums) {
        sum += bins[bin as usize];
        bins[bin as usize] &= keep;
        (*weight, *moment) = (sum as i32, (sum >> 32) as i32);
    }
    simd!(simd => best_cut::<_, true>(simd, scan, left))
}

/// The best cut and its gain, where a bin is as many sums as `scan.means`, a multiple of eight.
/// Its weight is their total if `classes`, and otherwise the first of them.
pub(crate) fn scan_vectors(
    bins: &mut [i32],
    classes: bool,
    scan: Scan,
    running: &mut Vec<i32>,
    left: &mut Prefixes,
) -> (usize, f32) {
    simd!(simd => {
        match scan.means.len() {
            8 => prefixes(simd, bins, classes, scan, &mut [0; 8], left),
            16 => prefixes(simd, bins, classes, scan, &mut [0; 16], left),
            width => {
                running.clear();
                running.resize(width, 0);
                prefixes(simd, bins, classes, scan, running, left);
            }
        }
        best_cut::<_, false>(simd, scan, left)
    })
}

#[inline(always)]
fn prefixes<S: Simd>(
    simd: S,
    bins: &mut [i32],
    classes: bool,
    scan: Scan,
    running: &mut [i32],
    left: &mut Prefixes,
) {
    let (width, keep) = (running.len(), i32::from(scan.clear) - 1);
    let means = &scan.means[..width];
    for ((&bin, weight), square) in scan.order.iter().zip(&mut left.weights).zip(&mut left.sums) {
        let bin = &mut bins[bin as usize * width..][..width];
        let mut total = i32x8::splat(simd, 0);
        for (cells, sums) in bin.chunks_exact_mut(8).zip(running.chunks_exact_mut(8)) {
            let added = i32x8::from_slice(simd, cells);
            let sum = i32x8::from_slice(simd, sums) + added;
            (added & keep).store_slice(cells);
            sum.store_slice(sums);
            total += sum;
        }
        *weight = if classes { total.reduce_sum() } else { running[0] };
        let mut squares = f32x8::splat(simd, 0.0);
        for (sums, means) in running.chunks_exact(8).zip(means.chunks_exact(8)) {
            let sums: f32x8<S> = i32x8::from_slice(simd, sums).to_float();
            let excess = sums - f32x8::from_slice(simd, means) * *weight as f32;
            squares += excess * excess;
        }
        *square = squares.reduce_sum().to_bits() as i32;
    }
}

/// Gains are not negative, so their bits order as they do. The lowest byte gives way to the cut's
/// index, and one integer maximum finds both; the first of equal cuts wins.
#[inline(always)]
fn best_cut<S: Simd, const PAIRS: bool>(simd: S, scan: Scan, left: &Prefixes) -> (usize, f32) {
    let (first, end) = scan.cuts;
    let none = i32x8::splat(simd, 0);
    let (mut best, mut index) = (none, i32x8::from_fn(simd, |lane| lane as i32));
    for (weights, sums) in
        left.weights.chunks_exact(8).zip(left.sums.chunks_exact(8)).take(end.div_ceil(8))
    {
        let (weights, sums) = (i32x8::from_slice(simd, weights), i32x8::from_slice(simd, sums));
        let on_left: f32x8<S> = weights.to_float();
        let on_right: f32x8<S> = (i32x8::splat(simd, scan.weight) - weights).to_float();
        let allowed = index.simd_ge(first as i32) & index.simd_lt(end as i32);
        let squares: f32x8<S> = if PAIRS {
            let excess = sums.to_float::<f32x8<S>>() - on_left * scan.means[1];
            excess * excess
        } else {
            allowed.select(sums, none).bitcast()
        };
        let gains: i32x8<S> = (squares / (on_left * on_right)).bitcast();
        best = best.max(allowed.select((gains | 255) - index, none));
        index += 8;
    }
    let best = best.reduce_max() as u32;
    (255 - (best & 255) as usize, f32::from_bits(best & !255))
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    fn plain_gain(bins: &[Vec<i32>], cut: usize, weigh: impl Fn(&[i32]) -> i32) -> f64 {
        let weight = |bins: &[Vec<i32>]| bins.iter().map(|b| f64::from(weigh(b))).sum::<f64>();
        let sum = |bins: &[Vec<i32>], c: usize| bins.iter().map(|b| f64::from(b[c])).sum::<f64>();
        let score = |bins: &[Vec<i32>]| {
            (0..bins[0].len()).map(|c| sum(bins, c).powi(2)).sum::<f64>() / weight(bins)
        };
        (score(&bins[..=cut]) + score(&bins[cut + 1..]) - score(bins)) / weight(bins)
    }

    proptest! {
        #[test]
        fn one_cut_has_the_gain_of_the_plain_formula(rows in vec((any::<u8>(), 0..24i64), 0..99)) {
            let rows = [&rows[..], &[(0, 0), (255, 1)]].concat();
            let mut bins = vec![vec![0; 24]; 2];
            rows.iter().for_each(|&(code, class)| bins[usize::from(code > 99)][class as usize] += 2);
            let means: Vec<_> = (0..24).map(|c| (bins[0][c] + bins[1][c]) as f32 / 2.0 / rows.len() as f32).collect();
            let padded = rows.iter().chain(&[(200, 3); SLACK]);
            let (codes, cells): (Vec<_>, Vec<_>) = padded.map(|&(code, class)| (code, class << 32 | 2)).unzip();
            let gain = class_gain((&codes, &cells, rows.len()), (0, 99), 2 * rows.len() as i32, &means);
            prop_assert!((f64::from(gain) - plain_gain(&bins, 0, |bin| bin.iter().sum())).abs() < 1e-5);
        }

        #[test]
        fn code_kernels_agree_with_plain_loops(codes in vec(any::<u8>(), 1..200), a: u8, b: u8) {
            let (len, low, high) = (codes.len(), a.min(b), a.max(b));
            let mut padded = [&codes[..], &[7; SLACK]].concat();
            let mut out = vec![0; len + SLACK];
            let found = outside(&padded, len, low, high, &mut out);
            let plain = (0..len as u32).filter(|&i| !(low..=high).contains(&codes[i as usize]));
            prop_assert_eq!(&out[..found], plain.collect::<Vec<_>>());

            let mut distinct = codes.clone();
            distinct.sort_unstable();
            distinct.dedup();
            let range = (distinct[0], distinct[distinct.len() - 1]);
            prop_assert_eq!(code_range(&mut padded, len), range);

            let (mut flags, mut listed) = ([0; 256], [0; 264]);
            codes.iter().for_each(|&code| flags[code as usize] = 1);
            let found = take_flags(&mut flags, range.1 as usize + 1, &mut listed);
            prop_assert_eq!(&listed[..found], distinct);
            prop_assert_eq!(flags, [0; 256]);
        }

        #[test]
        fn scans_find_the_cut_of_the_plain_formula(
            bins in (0..4usize).prop_flat_map(|n| vec(vec(1..50, (8 * n).max(2)), 2..=256)),
            classes: bool,
        ) {
            let (width, cuts) = (bins[0].len(), bins.len() - 1);
            let classes = classes && width > 2;
            let weigh = |bin: &[i32]| if classes { bin.iter().sum() } else { bin[0] };
            let weight: i32 = bins.iter().map(|bin| weigh(bin)).sum();
            let mean = |c: usize| bins.iter().map(|bin| bin[c]).sum::<i32>() as f32 / weight as f32;
            let means: Vec<_> = (0..width).map(mean).collect();
            let order: Vec<_> = (0..=cuts as u8).collect();
            let scan = Scan { order: &order, cuts: (0, cuts), weight, means: &means, clear: true };
            let (cut, gain) = if width == 2 {
                let pack = |bin: &Vec<i32>| i64::from(bin[0]) + (i64::from(bin[1]) << 32);
                let mut pairs = std::array::from_fn(|i| bins.get(i).map_or(0, pack));
                scan_pairs(&mut pairs, scan, &mut Prefixes::default())
            } else {
                scan_vectors(&mut bins.concat(), classes, scan, &mut vec![], &mut Prefixes::default())
            };
            let best = (0..cuts).map(|cut| plain_gain(&bins, cut, weigh)).fold(0.0, f64::max);
            prop_assert!((plain_gain(&bins, cut, weigh) - best).abs() <= 1e-3 * best + 1e-9);
            prop_assert!((f64::from(gain) - best).abs() <= 1e-3 * best + 1e-9);
        }
    }
}
