//! One feature's sums by code, at one node.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use super::kernels::{Prefixes, Scan, scan_pairs, scan_vectors};
use super::node_stats::{Layout, Moments};
use crate::kernels::AlignedVec;
use crate::tree::Codes;
use crate::tree::kernels::codes::take_flags;

/// Up to this many classes, a mask stands in for a bounds check.
const USUAL_WIDTH: usize = 32;

/// Its bins are all zero between uses.
pub(super) struct Histogram {
    bins: AlignedVec,
    flags: [u8; 256],
    order: [u8; 264],
    occupied: usize,
    prefixes: Prefixes,
    running: Vec<i32>,
    keys: Vec<(f32, u8)>,
}

impl Histogram {
    pub(super) fn new() -> Self {
        let (bins, prefixes, running, keys) = Default::default();
        Self { bins, flags: [0; 256], order: [0; 264], occupied: 0, prefixes, running, keys }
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

    /// Sums a node's rows. `ordinary` bounds the codes other than the missing one.
    #[inline]
    pub(super) fn fill(&mut self, moments: &Moments, codes: &Codes, ordinary: usize) {
        let width = moments.totals.len();
        if self.bins.len() < 256 * width.max(USUAL_WIDTH) {
            self.bins.reset(256 * width.max(USUAL_WIDTH));
        }
        let (all, cells) = (codes.codes, &moments.cells[..codes.codes.len()]);
        let row = |at: usize| (at, all[at], cells[at]);
        let added = codes.listed.map_or(all.len(), |(positions, _)| positions.len());
        // With many rows to a bin, it is less work to look at the bins afterwards than to flag them.
        let crowded = 8 * added >= (ordinary + 1) * (width + 32);
        match (codes.listed, crowded) {
            (None, true) => self.add::<false>(moments, (0..added).map(row)),
            (None, false) => self.add::<true>(moments, (0..added).map(row)),
            (Some((listed, _)), true) => {
                self.add::<false>(moments, listed.iter().map(|&at| row(at as usize)))
            }
            (Some((listed, _)), false) => {
                self.add::<true>(moments, listed.iter().map(|&at| row(at as usize)))
            }
        }
        if crowded {
            for code in (0..ordinary).chain([255]) {
                let bits = self.bin(code as u8, width).iter().fold(0, |bits, sum| bits | sum);
                self.flags[code] = u8::from(bits != 0);
            }
        }
        let blank = codes.listed.filter(|_| added < all.len());
        if let Some((_, common)) = blank {
            self.flags[common as usize] = 1;
        }
        let limit = if self.flags[255] == 0 { ordinary } else { 256 };
        self.occupied = take_flags(&mut self.flags, limit, &mut self.order);
        if let Some((positions, common)) = blank {
            self.fill_rest(moments, positions, common as usize);
        }
    }

    /// Gives an empty bin all that the rows at `positions` leave of the node's sums.
    #[inline(always)]
    fn fill_rest(&mut self, moments: &Moments, positions: &[u32], code: usize) {
        let (width, bins) = (moments.totals.len(), cast_slice_mut::<_, i32>(&mut self.bins));
        if moments.layout == Layout::Pair {
            let order = self.order[..self.occupied].iter();
            let sum: i64 = order.map(|&code| cast_slice::<_, i64>(bins)[code as usize]).sum();
            bins[2 * code] = moments.totals[0] - sum as i32;
            bins[2 * code + 1] = moments.totals[1] - (sum >> 32) as i32;
            return;
        }
        if positions.len() * 8 < self.occupied * width {
            moments.sum(positions, &mut self.running);
            let rest = moments.totals.iter().zip(&self.running).map(|(all, listed)| all - listed);
            return bins[code * width..].iter_mut().zip(rest).for_each(|(cell, rest)| *cell = rest);
        }
        let chunks = bins.as_chunks_mut::<8>().0;
        for (chunk, &totals) in moments.totals.as_chunks::<8>().0.iter().enumerate() {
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
        moments: &Moments,
        rows: impl Iterator<Item = (usize, u8, i64)>,
    ) {
        let (width, flags) = (moments.totals.len(), &mut self.flags);
        let mut flag = |code: u8| {
            if FLAG {
                flags[code as usize] = 1;
            }
        };
        if moments.layout == Layout::Pair {
            let bins = &mut cast_slice_mut::<_, i64>(&mut self.bins)[..256];
            for (_, code, cell) in rows {
                bins[code as usize] += cell;
                flag(code);
            }
            return;
        }
        let bins = cast_slice_mut::<_, i32>(&mut self.bins);
        if moments.layout == Layout::Classes && width <= USUAL_WIDTH {
            let bins = &mut bins[..256 * USUAL_WIDTH];
            for (_, code, cell) in rows {
                bins[(code as usize * width + (cell >> 32) as usize) % (256 * USUAL_WIDTH)] +=
                    cell as i32;
                flag(code);
            }
            return;
        }
        if moments.layout == Layout::Classes {
            for (_, code, cell) in rows {
                bins[code as usize * width + (cell >> 32) as usize] += cell as i32;
                flag(code);
            }
            return;
        }
        for (at, code, _) in rows {
            let bin = &mut bins[code as usize * width..][..width];
            bin.iter_mut().zip(&moments.vectors[at * width..]).for_each(|(sum, x)| *sum += x);
            flag(code);
        }
    }

    pub(super) fn clear(&mut self, moments: &Moments) {
        let (width, bins) = (moments.totals.len(), cast_slice_mut::<_, i64>(&mut self.bins));
        for &code in &self.order[..self.occupied] {
            match width {
                2 => bins[code as usize] = 0,
                _ => bins[code as usize * width / 2..][..width / 2].fill(0),
            }
        }
    }

    /// The best of `cuts`, where cut `i` falls after `order()[i]`, and its gain.
    #[inline]
    pub(super) fn scan(
        &mut self,
        moments: &Moments,
        cuts: Range<usize>,
        clear: bool,
    ) -> Option<(usize, f32)> {
        if cuts.is_empty() || moments.entropy {
            let best = self.scan_plainly(moments, cuts);
            if clear {
                self.clear(moments);
            }
            return best;
        }
        let (order, cuts) = (&self.order[..self.occupied], (cuts.start, cuts.end));
        let scan = Scan { order, cuts, weight: moments.weight, means: &moments.means, clear };
        Some(if moments.layout == Layout::Pair {
            let bins = cast_slice_mut(&mut self.bins).first_chunk_mut().expect("filled before");
            scan_pairs(bins, scan, &mut self.prefixes)
        } else {
            let (bins, classes) =
                (cast_slice_mut(&mut self.bins), moments.layout == Layout::Classes);
            scan_vectors(bins, classes, scan, &mut self.running, &mut self.prefixes)
        })
    }

    fn scan_plainly(&mut self, moments: &Moments, cuts: Range<usize>) -> Option<(usize, f32)> {
        let mut left = std::mem::take(&mut self.running);
        left.clear();
        left.resize(moments.totals.len(), 0);
        let mut best = None;
        for (cut, &code) in self.order().iter().enumerate().take(cuts.end) {
            let bin = self.bin(code, left.len());
            left.iter_mut().zip(bin).for_each(|(sum, added)| *sum += added);
            if cut >= cuts.start {
                let gain = moments.gain(&left);
                if best.is_none_or(|(_, most)| gain > most) {
                    best = Some((cut, gain));
                }
            }
        }
        self.running = left;
        best
    }

    /// Orders categories by their mean target, so that the best subset is a prefix. With several
    /// classes or targets, the mean is of the one that differs most between the categories.
    pub(super) fn sort_by_target(&mut self, moments: &Moments) {
        let width = moments.totals.len();
        let mut keys = std::mem::take(&mut self.keys);
        let weighed = |&code: &u8| (moments.weight_of(self.bin(code, width)) as f32, code);
        keys.clear();
        keys.extend(self.order().iter().map(weighed));
        let mean = |lane: usize, weight: f32, code| self.bin(code, width)[lane] as f32 / weight;
        let spread = |lane: usize| -> f32 {
            let off =
                |&(w, code): &(f32, u8)| w * (mean(lane, w, code) - moments.means[lane]).powi(2);
            keys.iter().map(off).sum()
        };
        let lane = match moments.layout {
            Layout::Pair => 1,
            _ => (0..width).max_by_key(|&lane| spread(lane).to_bits()).unwrap_or(0),
        };
        keys.iter_mut().for_each(|(key, code)| *key = mean(lane, *key, *code));
        keys.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        self.order.iter_mut().zip(&keys).for_each(|(slot, &(_, code))| *slot = code);
        self.keys = keys;
    }
}
