//! The histogram of one feature at one node: the target sums of each bin.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use super::kernels::{HistogramScan, PrefixSums, scan_pairs, scan_vectors};
use super::node_stats::{NodeStats, SumLayout};
use crate::kernels::AlignedVec;
use crate::tree::NodeCodes;
use crate::tree::kernels::codes::drain_flags;

/// Up to this many classes, a mask stands in for a bounds check.
const MASKED_WIDTH: usize = 32;

/// A reusable histogram. Its bins are all zero between uses.
pub(super) struct Histogram {
    bins: AlignedVec,
    flags: [u8; 256],
    order: [u8; 264],
    occupied: usize,
    prefix_sums: PrefixSums,
    running: Vec<i32>,
    keys: Vec<(f32, u8)>,
}

impl Histogram {
    pub(super) fn new() -> Self {
        let (bins, prefix_sums, running, keys) = Default::default();
        Self { bins, flags: [0; 256], order: [0; 264], occupied: 0, prefix_sums, running, keys }
    }

    /// The occupied bins: ascending after [`fill`](Self::fill), and in the order to be scanned.
    pub(super) fn order(&self) -> &[u8] {
        &self.order[..self.occupied]
    }

    pub(super) fn order_mut(&mut self) -> &mut [u8] {
        &mut self.order[..self.occupied]
    }

    fn bin(&self, code: u8, width: usize) -> &[i32] {
        &cast_slice(&self.bins)[code as usize * width..][..width]
    }

    /// Builds the histogram of a node. Every code but the missing one is below `n_bins`.
    #[inline]
    pub(super) fn fill(&mut self, stats: &NodeStats, codes: &NodeCodes, n_bins: usize) {
        let width = stats.totals.len();
        if self.bins.len() < 256 * width.max(MASKED_WIDTH) {
            self.bins.reset(256 * width.max(MASKED_WIDTH));
        }
        let (all, cells) = (codes.codes, &stats.cells[..codes.codes.len()]);
        let row = |at: usize| (at, all[at], cells[at]);
        let dense = all.iter().zip(cells).enumerate().map(|(at, (&code, &cell))| (at, code, cell));
        let added = codes.sparse.map_or(all.len(), |(positions, _)| positions.len());
        // With many rows to a bin, finding the occupied bins afterwards is cheaper than flagging.
        let mostly_occupied = 8 * added >= (n_bins + 1) * (width + 32);
        match (codes.sparse, mostly_occupied) {
            (None, true) => self.add::<false>(stats, dense),
            (None, false) => self.add::<true>(stats, dense),
            (Some((sparse, _)), true) => {
                self.add::<false>(stats, sparse.iter().map(|&at| row(at as usize)))
            }
            (Some((sparse, _)), false) => {
                self.add::<true>(stats, sparse.iter().map(|&at| row(at as usize)))
            }
        }
        if mostly_occupied {
            for code in (0..n_bins).chain([255]) {
                let bits = self.bin(code as u8, width).iter().fold(0, |bits, sum| bits | sum);
                self.flags[code] = u8::from(bits != 0);
            }
        }
        let implicit = codes.sparse.filter(|_| added < stats.rows);
        if let Some((_, mode)) = implicit {
            self.flags[mode as usize] = 1;
        }
        let limit = if self.flags[255] == 0 { n_bins } else { 256 };
        self.occupied = drain_flags(&mut self.flags, limit, &mut self.order);
        if let Some((positions, mode)) = implicit {
            self.fill_by_subtraction(stats, positions, mode as usize);
        }
    }

    /// Fills the empty bin `code` with the node's totals minus the sums of the rows at `positions`.
    #[inline(always)]
    fn fill_by_subtraction(&mut self, stats: &NodeStats, positions: &[u32], code: usize) {
        let (width, bins) = (stats.totals.len(), cast_slice_mut::<_, i32>(&mut self.bins));
        if stats.layout == SumLayout::Pair {
            let order = self.order[..self.occupied].iter();
            let sum: i64 = order.map(|&code| cast_slice::<_, i64>(bins)[code as usize]).sum();
            bins[2 * code] = stats.totals[0] - sum as i32;
            bins[2 * code + 1] = stats.totals[1] - (sum >> 32) as i32;
            return;
        }
        if positions.len() * 8 < self.occupied * width {
            stats.sum(positions, &mut self.running);
            let rest = stats.totals.iter().zip(&self.running).map(|(all, sparse)| all - sparse);
            return bins[code * width..].iter_mut().zip(rest).for_each(|(cell, rest)| *cell = rest);
        }
        let chunks = bins.as_chunks_mut::<8>().0;
        for (chunk, &totals) in stats.totals.as_chunks::<8>().0.iter().enumerate() {
            let less = |rest: [i32; 8], &code: &u8| {
                let bin = chunks[code as usize * (width / 8) + chunk];
                std::array::from_fn(|lane| rest[lane] - bin[lane])
            };
            chunks[code * (width / 8) + chunk] =
                self.order[..self.occupied].iter().fold(totals, less);
        }
    }

    #[inline(always)]
    fn add<const FLAG: bool>(
        &mut self,
        stats: &NodeStats,
        rows: impl Iterator<Item = (usize, u8, i64)>,
    ) {
        let (width, flags) = (stats.totals.len(), &mut self.flags);
        let mut flag = |code: u8| {
            if FLAG {
                flags[code as usize] = 1;
            }
        };
        if stats.layout == SumLayout::Pair {
            let bins = &mut cast_slice_mut::<_, i64>(&mut self.bins)[..256];
            for (_, code, cell) in rows {
                bins[code as usize] += cell;
                flag(code);
            }
            return;
        }
        let bins = cast_slice_mut::<_, i32>(&mut self.bins);
        if stats.layout == SumLayout::Classes && width <= MASKED_WIDTH {
            let bins = &mut bins[..256 * MASKED_WIDTH];
            for (_, code, cell) in rows {
                bins[(code as usize * width + (cell >> 32) as usize) % (256 * MASKED_WIDTH)] +=
                    cell as i32;
                flag(code);
            }
            return;
        }
        if stats.layout == SumLayout::Classes {
            for (_, code, cell) in rows {
                bins[code as usize * width + (cell >> 32) as usize] += cell as i32;
                flag(code);
            }
            return;
        }
        for (at, code, _) in rows {
            let bin = &mut bins[code as usize * width..][..width];
            bin.iter_mut().zip(&stats.vectors[at * width..]).for_each(|(sum, x)| *sum += x);
            flag(code);
        }
    }

    pub(super) fn clear(&mut self, stats: &NodeStats) {
        let (width, bins) = (stats.totals.len(), cast_slice_mut::<_, i64>(&mut self.bins));
        for &code in &self.order[..self.occupied] {
            match width {
                2 => bins[code as usize] = 0,
                _ => bins[code as usize * width / 2..][..width / 2].fill(0),
            }
        }
    }

    /// The best of `candidates` and its gain. Candidate `i` splits after `order()[i]`.
    #[inline]
    pub(super) fn scan(
        &mut self,
        stats: &NodeStats,
        candidates: Range<usize>,
        clear: bool,
    ) -> Option<(usize, f32)> {
        if candidates.is_empty() || stats.entropy {
            let best = self.scan_scalar(stats, candidates);
            if clear {
                self.clear(stats);
            }
            return best;
        }
        let (order, candidates) =
            (&self.order[..self.occupied], (candidates.start, candidates.end));
        let scan =
            HistogramScan { order, candidates, weight: stats.weight, means: &stats.means, clear };
        Some(if stats.layout == SumLayout::Pair {
            let bins = cast_slice_mut(&mut self.bins).first_chunk_mut().expect("filled before");
            scan_pairs(bins, scan, &mut self.prefix_sums)
        } else {
            let (bins, classes) =
                (cast_slice_mut(&mut self.bins), stats.layout == SumLayout::Classes);
            scan_vectors(bins, classes, scan, &mut self.running, &mut self.prefix_sums)
        })
    }

    fn scan_scalar(&mut self, stats: &NodeStats, candidates: Range<usize>) -> Option<(usize, f32)> {
        let mut left = std::mem::take(&mut self.running);
        left.clear();
        left.resize(stats.totals.len(), 0);
        let mut best = None;
        for (candidate, &code) in self.order().iter().enumerate().take(candidates.end) {
            let bin = self.bin(code, left.len());
            left.iter_mut().zip(bin).for_each(|(sum, added)| *sum += added);
            if candidate >= candidates.start {
                let gain = stats.gain(&left);
                if best.is_none_or(|(_, most)| gain > most) {
                    best = Some((candidate, gain));
                }
            }
        }
        self.running = left;
        best
    }

    /// Orders categories by their mean target, so that the best subset is a prefix. With several
    /// classes or targets, the mean is of the one that differs most between the categories.
    pub(super) fn sort_by_target(&mut self, stats: &NodeStats) {
        let width = stats.totals.len();
        let mut keys = std::mem::take(&mut self.keys);
        let with_weight = |&code: &u8| (stats.weight_of(self.bin(code, width)) as f32, code);
        keys.clear();
        keys.extend(self.order().iter().map(with_weight));
        let mean = |lane: usize, weight: f32, code| self.bin(code, width)[lane] as f32 / weight;
        let between_variance = |lane: usize| -> f32 {
            let term =
                |&(w, code): &(f32, u8)| w * (mean(lane, w, code) - stats.means[lane]).powi(2);
            keys.iter().map(term).sum()
        };
        let lane = match stats.layout {
            SumLayout::Pair => 1,
            _ => (0..width).max_by_key(|&lane| between_variance(lane).to_bits()).unwrap_or(0),
        };
        keys.iter_mut().for_each(|(key, code)| *key = mean(lane, *key, *code));
        keys.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        self.order.iter_mut().zip(&keys).for_each(|(slot, &(_, code))| *slot = code);
        self.keys = keys;
    }
}
