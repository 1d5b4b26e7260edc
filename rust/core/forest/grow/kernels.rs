//! The vector loops of the split search: over a node's rows, and over a histogram's bins.

use fearless_simd::{Simd, f32x8, i32x8, prelude::*, u8x32, u32x8};

use crate::kernels::simd;
use crate::tree::kernels::PADDING;
use crate::tree::kernels::rows::vectors;

/// The set of classes, all below 32, in the first `len` tags, as a bit mask.
pub(super) fn label_bits(tags: &[u32], len: usize) -> u32 {
    simd!(simd => {
        let (zero, one) = (u32x8::splat(simd, 0), u32x8::splat(simd, 1));
        let mut bits = zero;
        for (tags, valid) in vectors(simd, tags, len) {
            bits |= valid.select(one << (tags & 31), zero);
        }
        bits.to_array().into_iter().fold(0, |all, bits| all | bits)
    })
}

/// Makes the cells of a node with two classes: the row's count in the low half, and again in the
/// high half if its class is `label`. Returns the sum of the cells.
pub(super) fn pair_cells(tags: &[u32], len: usize, label: u32, cells: &mut [i64]) -> i64 {
    simd!(simd => {
        let zero = u32x8::splat(simd, 0);
        let (mut weights, mut target_sums) = (zero, zero);
        let cells = bytemuck::cast_slice_mut::<_, u32>(&mut cells[..len + 7]).chunks_exact_mut(16);
        for ((tags, valid), cells) in vectors(simd, tags, len).zip(cells) {
            let weight = valid.select(tags >> 16, zero);
            let target_sum = (tags & 0xffff).simd_eq(label).select(weight, zero);
            let (first, second) = weight.interleave(target_sum);
            first.store_slice(&mut cells[..8]);
            second.store_slice(&mut cells[8..]);
            (weights, target_sums) = (weights + weight, target_sums + target_sum);
        }
        i64::from(weights.reduce_sum()) | i64::from(target_sums.reduce_sum()) << 32
    })
}

/// The [gain](HistogramScan) of splitting off those of the first `len` rows whose codes lie outside
/// `low..=high`. A row's cell holds its weight, and in the high half its class, which is below 32.
pub(super) fn class_gain(
    (codes, cells, len): (&[u8], &[i64], usize),
    (low, high): (u8, u8),
    weight: i32,
    means: &[f32],
) -> f32 {
    simd!(simd => {
        let mut sums = [0; 32];
        let chunks = codes[..len + PADDING - 1].chunks_exact(32);
        for ((index, chunk), cells) in chunks.enumerate().zip(cells.as_chunks::<32>().0) {
            let shifted = u8x32::from_slice(simd, chunk) - low;
            let valid = (1u64 << (len - index * 32).min(32)) - 1;
            let mut mask = (shifted.simd_gt(high - low).to_bitmask() & valid) as u32;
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
            let deviation = sums.to_float::<f32x8<_>>() - f32x8::from_slice(simd, means) * side as f32;
            squares += deviation * deviation;
        }
        squares.reduce_sum() / (side as f32 * (weight - side) as f32)
    })
}

/// For each candidate split of a histogram, the totals of its left child.
#[repr(align(32))]
pub(super) struct PrefixSums {
    weights: [i32; 256],
    /// The target sum (`scan_pairs`), or the bits of the gain's `f32` numerator (`scan_vectors`).
    sums: [i32; 256],
}

impl Default for PrefixSums {
    fn default() -> Self {
        Self { weights: [0; 256], sums: [0; 256] }
    }
}

/// The settings of a search over a histogram's bins. Candidate `i` splits after `order[i]`.
///
/// With `L` the sums of the left child, `l` its weight and `W` the node's, the gain is
/// `|L - l * means|^2 / (l * (W - l))`: the decrease of squared error, or of Gini, divided by `W`.
#[derive(Clone, Copy)]
pub(super) struct HistogramScan<'a> {
    pub(super) order: &'a [u8],
    /// The first candidate allowed, and one past the last. The range is not empty.
    pub(super) candidates: (usize, usize),
    pub(super) weight: i32,
    /// The node's sums divided by its weight.
    pub(super) means: &'a [f32],
    /// Whether to zero the bins as they are read.
    pub(super) clear: bool,
}

/// The best candidate and its gain, where a bin is a weight (low half) and a target sum (high
/// half).
pub(super) fn scan_pairs(
    bins: &mut [i64; 256],
    scan: HistogramScan,
    left: &mut PrefixSums,
) -> (usize, f32) {
    let (mut sum, keep_mask) = (0, i64::from(scan.clear) - 1);
    for ((&bin, weight), target_sum) in scan.order.iter().zip(&mut left.weights).zip(&mut left.sums)
    {
        sum += bins[bin as usize];
        bins[bin as usize] &= keep_mask;
        (*weight, *target_sum) = (sum as i32, (sum >> 32) as i32);
    }
    simd!(simd => best_candidate::<_, true>(simd, scan, left))
}

/// The best candidate and its gain, where a bin is as many sums as `scan.means`, a multiple of
/// eight. Its weight is their total if `classes`, and otherwise the first of them.
pub(super) fn scan_vectors(
    bins: &mut [i32],
    classes: bool,
    scan: HistogramScan,
    running: &mut Vec<i32>,
    left: &mut PrefixSums,
) -> (usize, f32) {
    simd!(simd => {
        match scan.means.len() {
            8 => prefix_sums(simd, bins, classes, scan, &mut [0; 8], left),
            16 => prefix_sums(simd, bins, classes, scan, &mut [0; 16], left),
            width => {
                running.clear();
                running.resize(width, 0);
                prefix_sums(simd, bins, classes, scan, running, left);
            }
        }
        best_candidate::<_, false>(simd, scan, left)
    })
}

#[inline(always)]
fn prefix_sums<S: Simd>(
    simd: S,
    bins: &mut [i32],
    classes: bool,
    scan: HistogramScan,
    running: &mut [i32],
    left: &mut PrefixSums,
) {
    let (width, keep_mask) = (running.len(), i32::from(scan.clear) - 1);
    let means = &scan.means[..width];
    for ((&bin, weight), square) in scan.order.iter().zip(&mut left.weights).zip(&mut left.sums) {
        let bin = &mut bins[bin as usize * width..][..width];
        let mut total = i32x8::splat(simd, 0);
        for (cells, sums) in bin.chunks_exact_mut(8).zip(running.chunks_exact_mut(8)) {
            let added = i32x8::from_slice(simd, cells);
            let sum = i32x8::from_slice(simd, sums) + added;
            (added & keep_mask).store_slice(cells);
            sum.store_slice(sums);
            total += sum;
        }
        *weight = if classes { total.reduce_sum() } else { running[0] };
        let mut squares = f32x8::splat(simd, 0.0);
        for (sums, means) in running.chunks_exact(8).zip(means.chunks_exact(8)) {
            let sums: f32x8<S> = i32x8::from_slice(simd, sums).to_float();
            let deviation = sums - f32x8::from_slice(simd, means) * *weight as f32;
            squares += deviation * deviation;
        }
        *square = squares.reduce_sum().to_bits() as i32;
    }
}

/// Gains are not negative, so their bits order as they do. The lowest byte is replaced by the
/// candidate's index, so one integer maximum finds both. The first of equal candidates wins.
#[inline(always)]
fn best_candidate<S: Simd, const PAIRS: bool>(
    simd: S,
    scan: HistogramScan,
    left: &PrefixSums,
) -> (usize, f32) {
    let (first, end) = scan.candidates;
    let zero = i32x8::splat(simd, 0);
    let (mut best, mut index) = (zero, i32x8::from_fn(simd, |lane| lane as i32));
    for (weights, sums) in
        left.weights.chunks_exact(8).zip(left.sums.chunks_exact(8)).take(end.div_ceil(8))
    {
        let (weights, sums) = (i32x8::from_slice(simd, weights), i32x8::from_slice(simd, sums));
        let on_left: f32x8<S> = weights.to_float();
        let on_right: f32x8<S> = (i32x8::splat(simd, scan.weight) - weights).to_float();
        let allowed = index.simd_ge(first as i32) & index.simd_lt(end as i32);
        let squares: f32x8<S> = if PAIRS {
            let deviation = sums.to_float::<f32x8<S>>() - on_left * scan.means[1];
            deviation * deviation
        } else {
            allowed.select(sums, zero).bitcast()
        };
        let gains: i32x8<S> = (squares / (on_left * on_right)).bitcast();
        best = best.max(allowed.select((gains | 255) - index, zero));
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

    fn plain_gain(bins: &[Vec<i32>], candidate: usize, weigh: impl Fn(&[i32]) -> i32) -> f64 {
        let weight = |bins: &[Vec<i32>]| bins.iter().map(|b| f64::from(weigh(b))).sum::<f64>();
        let sum = |bins: &[Vec<i32>], c: usize| bins.iter().map(|b| f64::from(b[c])).sum::<f64>();
        let score = |bins: &[Vec<i32>]| {
            (0..bins[0].len()).map(|c| sum(bins, c).powi(2)).sum::<f64>() / weight(bins)
        };
        (score(&bins[..=candidate]) + score(&bins[candidate + 1..]) - score(bins)) / weight(bins)
    }

    proptest! {
        #[test]
        fn tag_kernels_agree_with_plain_loops(node in vec(any::<u32>(), 1..150)) {
            let (len, node) = (node.len(), node.iter().map(|w| w & 0x0fff_ff13).collect::<Vec<_>>());
            let words: Vec<_> = node.iter().copied().chain(100..100 + PADDING as u32).collect();
            prop_assert_eq!(label_bits(&words, len), node.iter().fold(0, |all, word| all | 1 << (word & 31)));

            let (label, mut cells) = (node[0] & 0xffff, vec![1; len + PADDING]);
            let cell = |&w: &u32| i64::from(w >> 16) * if w & 0xffff == label { 1 << 32 | 1 } else { 1 };
            prop_assert_eq!(pair_cells(&words, len, label, &mut cells), node.iter().map(cell).sum::<i64>());
            prop_assert_eq!(&cells[..len], node.iter().map(cell).collect::<Vec<_>>());
        }

        #[test]
        fn one_threshold_has_the_gain_of_the_plain_formula(rows in vec((any::<u8>(), 0..24i64), 0..99)) {
            let rows = [&rows[..], &[(0, 0), (255, 1)]].concat();
            let mut bins = vec![vec![0; 24]; 2];
            rows.iter().for_each(|&(code, class)| bins[usize::from(code > 99)][class as usize] += 2);
            let means: Vec<_> = (0..24).map(|c| (bins[0][c] + bins[1][c]) as f32 / 2.0 / rows.len() as f32).collect();
            let padded = rows.iter().chain(&[(200, 3); PADDING]);
            let (codes, cells): (Vec<_>, Vec<_>) = padded.map(|&(code, class)| (code, class << 32 | 2)).unzip();
            let gain = class_gain((&codes, &cells, rows.len()), (0, 99), 2 * rows.len() as i32, &means);
            prop_assert!((f64::from(gain) - plain_gain(&bins, 0, |bin| bin.iter().sum())).abs() < 1e-5);
        }

        #[test]
        fn scans_find_the_split_of_the_plain_formula(
            bins in (0..4usize).prop_flat_map(|n| vec(vec(1..50, (8 * n).max(2)), 2..=256)),
            classes: bool,
        ) {
            let (width, candidates) = (bins[0].len(), bins.len() - 1);
            let classes = classes && width > 2;
            let weigh = |bin: &[i32]| if classes { bin.iter().sum() } else { bin[0] };
            let weight: i32 = bins.iter().map(|bin| weigh(bin)).sum();
            let mean = |c: usize| bins.iter().map(|bin| bin[c]).sum::<i32>() as f32 / weight as f32;
            let means: Vec<_> = (0..width).map(mean).collect();
            let order: Vec<_> = (0..=candidates as u8).collect();
            let scan = HistogramScan { order: &order, candidates: (0, candidates), weight, means: &means, clear: true };
            let (candidate, gain) = if width == 2 {
                let pack = |bin: &Vec<i32>| i64::from(bin[0]) + (i64::from(bin[1]) << 32);
                let mut pairs = std::array::from_fn(|i| bins.get(i).map_or(0, pack));
                scan_pairs(&mut pairs, scan, &mut PrefixSums::default())
            } else {
                scan_vectors(&mut bins.concat(), classes, scan, &mut vec![], &mut PrefixSums::default())
            };
            let best = (0..candidates).map(|candidate| plain_gain(&bins, candidate, weigh)).fold(0.0, f64::max);
            prop_assert!((plain_gain(&bins, candidate, weigh) - best).abs() <= 1e-3 * best + 1e-9);
            prop_assert!((f64::from(gain) - best).abs() <= 1e-3 * best + 1e-9);
        }
    }
}
