//! The scale of each sparse column, which a few huge values must not set.
//!
//! A column is divided by its largest magnitude, if that passes 1. Its *outliers* don't count, and
//! are clipped: they are the magnitudes above a tenfold gap, if they are at most a tenth of the
//! column's values. A heavy tail, as counts and prices have, has no such gap and is left alone.

use hashbrown::HashMap;

use super::remap::remap_features;
use crate::Result;
use crate::file::{Reader, Writer};

/// The ratio of two neighbouring magnitudes beyond which the larger may be an outlier.
const GAP: f64 = 10.0;
/// The limit of a column with no outliers, so that no score overflows.
const NO_LIMIT: f32 = 1e4;

/// Some magnitudes of one slot that share their binary exponent.
#[derive(Clone, Copy, Debug)]
struct Bin {
    slot: u32,
    count: u64,
    largest: f64,
}

/// A histogram of each slot's magnitudes above 1. Its size doesn't grow with the rows, and those
/// of shards add up to exactly that of the whole.
#[derive(Clone, Debug, Default)]
pub(super) struct Magnitudes(HashMap<(u32, u16), Bin>);

impl Magnitudes {
    /// Adds `count` values of one binary exponent, given the largest.
    #[inline]
    pub(super) fn add(&mut self, slot: u32, count: u64, largest: f64) {
        if largest > 1.0 {
            let key = (slot, (largest.to_bits() >> 52) as u16);
            let bin = self.0.entry(key).or_insert(Bin { slot, count: 0, largest });
            (bin.count, bin.largest) = (bin.count + count, bin.largest.max(largest));
        }
    }

    /// Adds those of a shard. `own_slot` gives `None` for a slot that the whole has dropped.
    pub(super) fn merge(&mut self, shard: &Self, own_slot: impl Fn(usize) -> Option<u32>) {
        for bin in shard.0.values() {
            if let Some(slot) = own_slot(bin.slot as usize) {
                self.add(slot, bin.count, bin.largest);
            }
        }
    }

    /// By slot, and then by magnitude.
    fn sorted(&self) -> Vec<Bin> {
        let mut bins: Vec<Bin> = self.0.values().copied().collect();
        bins.sort_unstable_by_key(|bin| (bin.slot, bin.largest.to_bits()));
        bins
    }

    pub(super) fn write(&self, writer: &mut Writer) {
        let bins = self.sorted();
        writer.array("slots", &Vec::from_iter(bins.iter().map(|bin| bin.slot)));
        writer.array("counts", &Vec::from_iter(bins.iter().map(|bin| bin.count)));
        writer.array("largest", &Vec::from_iter(bins.iter().map(|bin| bin.largest)));
    }

    pub(super) fn read(reader: &Reader<'_>) -> Result<Self> {
        let (slots, counts) = (reader.array::<u32>("slots")?, reader.array::<u64>("counts")?);
        let mut magnitudes = Self::default();
        for ((slot, count), largest) in slots.into_iter().zip(counts).zip(reader.array("largest")?)
        {
            magnitudes.add(slot, count, largest);
        }
        Ok(magnitudes)
    }
}

/// The largest magnitude that is no outlier, or else `floor`; and whether there are outliers.
fn largest_ordinary(bins: &[Bin], floor: f64, max_outliers: u64) -> (f64, bool) {
    let (mut largest, mut above) = (floor, bins.iter().map(|bin| bin.count).sum::<u64>());
    for bin in bins {
        if above <= max_outliers && bin.largest > GAP * largest {
            return (largest, true);
        }
        (largest, above) = (largest.max(bin.largest), above - bin.count);
    }
    (largest, false)
}

/// Each slot's multiplier, and the magnitude to which its scaled values are clipped.
#[derive(Clone, Debug, Default)]
pub(super) struct Scales {
    multipliers: Vec<f32>,
    /// Empty while no slot has had an outlier.
    limits: Vec<f32>,
}

impl Scales {
    pub(super) fn len(&self) -> usize {
        self.multipliers.len()
    }

    pub(super) fn get(&self, slot: usize) -> Option<&f32> {
        self.multipliers.get(slot)
    }

    /// Takes in more rows, which hold `counts` values of each slot. A known slot moves to its place
    /// in `new_slots` and keeps its multiplier, but its limit follows these rows.
    pub(super) fn grow(&mut self, new_slots: &[u32], counts: &[u64], magnitudes: &Magnitudes) {
        let earlier = std::mem::take(self);
        let (mut is_known, mut limits) = (vec![false; counts.len()], vec![NO_LIMIT; counts.len()]);
        self.multipliers = vec![1.0; counts.len()];
        remap_features(&earlier.multipliers, new_slots, 1, &mut self.multipliers);
        remap_features(&earlier.limits, new_slots, 1, &mut limits);
        remap_features(&vec![true; earlier.len()], new_slots, 1, &mut is_known);
        for bins in magnitudes.sorted().chunk_by(|a, b| a.slot == b.slot) {
            let slot = bins[0].slot as usize;
            let (multiplier, limit) = (&mut self.multipliers[slot], &mut limits[slot]);
            // Beside what earlier rows showed, even a batch's only value may be an outlier.
            let max_outliers = ((counts[slot] + 5) / 10).max(u64::from(is_known[slot]));
            let (largest, has_outliers) =
                largest_ordinary(bins, f64::from(*multiplier).recip(), max_outliers);
            if !is_known[slot] {
                *multiplier = (largest.recip() as f32).max(f32::MIN_POSITIVE);
            }
            let needed = ((largest * f64::from(*multiplier)) as f32).min(NO_LIMIT);
            if *limit < NO_LIMIT {
                *limit = limit.max(needed);
            } else if has_outliers {
                *limit = needed;
            }
        }
        if limits.iter().any(|&limit| limit < NO_LIMIT) {
            self.limits = limits;
        }
    }

    /// A slot's value as a network takes it, or `None` if it is negligible or NaN.
    #[inline(always)]
    pub(super) fn apply(&self, slot: u32, value: f64) -> Option<f32> {
        let scaled = value * f64::from(self.multipliers[slot as usize]);
        let limit = f64::from(*self.limits.get(slot as usize).unwrap_or(&NO_LIMIT));
        (scaled.abs() > 1e-12).then(|| scaled.min(limit).max(-limit) as f32)
    }

    pub(super) fn write(&self, writer: &mut Writer) {
        if self.multipliers.iter().any(|&multiplier| multiplier != 1.0) {
            writer.array("scales", &self.multipliers);
        }
        if !self.limits.is_empty() {
            writer.array("limits", &self.limits);
        }
    }

    pub(super) fn read(slots: usize, reader: &Reader<'_>) -> Result<Self> {
        let optional = |name| reader.has(name).then(|| reader.floats(name, slots)).transpose();
        let limits: Vec<f32> = optional("limits")?.unwrap_or_default();
        let in_range = limits.iter().all(|limit| (0.0..=NO_LIMIT).contains(limit));
        crate::file::check(in_range, "the limits")?;
        Ok(Self { multipliers: optional("scales")?.unwrap_or_else(|| vec![1.0; slots]), limits })
    }
}
