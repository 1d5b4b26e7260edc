//! One feature's sums by code, at one node.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use super::gather::Codes;
use super::moments::{Layout, Moments};
use crate::kernels::AlignedVec;
use crate::kernels::trees::{Prefixes, Scan, scan_pairs, scan_vectors, take_flags};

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
        if self.bins.len() < 256 * width {
            self.bins.reset(256 * width);
        }
        let mut blank = None;
        match codes.listed {
            None => {
                let rows = codes.codes.iter().zip(&moments.cells).enumerate();
                self.add(moments, rows.map(|(at, (&code, &cell))| (at, code, cell)));
            }
            Some((positions, common)) => {
                let row = |at: usize| (at, codes.codes[at], moments.cells[at]);
                self.add(moments, positions.iter().map(|&at| row(at as usize)));
                if positions.len() < moments.cells.len() {
                    self.flags[common as usize] = 1;
                    moments.sum(positions, &mut self.running);
                    blank = Some(common as usize);
                }
            }
        }
        if let Some(common) = blank {
            let bin = &mut cast_slice_mut::<_, i32>(&mut self.bins)[common * width..][..width];
            for ((cell, total), listed) in bin.iter_mut().zip(&moments.totals).zip(&self.running) {
                *cell = total - listed;
            }
        }
        let limit = if self.flags[255] == 0 { ordinary } else { 256 };
        self.occupied = take_flags(&mut self.flags, limit, &mut self.order);
    }

    #[inline(always)]
    fn add(&mut self, moments: &Moments, rows: impl Iterator<Item = (usize, u8, i64)>) {
        let (width, flags) = (moments.totals.len(), &mut self.flags);
        if moments.layout == Layout::Pair {
            let bins = &mut cast_slice_mut::<_, i64>(&mut self.bins)[..256];
            return rows.for_each(|(_, code, cell)| {
                bins[code as usize] += cell;
                flags[code as usize] = 1;
            });
        }
        let bins = cast_slice_mut::<_, i32>(&mut self.bins);
        if moments.layout == Layout::Classes {
            return rows.for_each(|(_, code, cell)| {
                bins[code as usize * width + (cell >> 32) as usize] += cell as i32;
                flags[code as usize] = 1;
            });
        }
        for (at, code, _) in rows {
            let bin = &mut bins[code as usize * width..][..width];
            bin.iter_mut().zip(&moments.vectors[at * width..]).for_each(|(sum, x)| *sum += x);
            flags[code as usize] = 1;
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
