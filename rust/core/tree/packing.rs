//! Narrow rows, packed into a few words each.
//!
//! Reading a feature for a node is a scattered load for each row. If whole rows fit in a few
//! 32-bit words, it is quicker to carry those words through every partition: a feature is then a
//! shift and a mask over contiguous memory, and one pass shows which features are constant.

use rayon::prelude::*;

use super::bins::{Binned, Part};

/// Words that a tree carries at most. A larger tree packs each subtree that fits.
const CARRIED_WORDS: usize = 1 << 19;
/// Data of up to this many words is packed once, for all trees.
const SHARED_WORDS: usize = 1 << 22;

/// Where a feature's codes are: `plane`'s words, shifted right and masked.
#[derive(Clone, Copy)]
pub(super) struct Field {
    pub(super) plane: u32,
    pub(super) shift: u8,
    pub(super) mask: u8,
}

pub(crate) struct Packing {
    pub(super) fields: Vec<Field>,
    pub(super) planes: usize,
    /// Some feature takes one bit. Others are rarely constant, so only then does it pay to look.
    pub(super) has_flags: bool,
    /// Every row's words, plane by plane, or nothing.
    pub(super) shared: Vec<u32>,
}

impl Packing {
    /// None unless packing pays. It never changes a tree.
    pub(crate) fn new(binned: &Binned, max_features: usize, max_depth: usize) -> Option<Self> {
        let (rows, width) = (binned.rows(), binned.width());
        let draws = max_features.min(width);
        let sparse = binned.parts.iter().any(|part| matches!(**part, Part::Sparse(_)));
        if sparse || !(1..=96 * draws).contains(&width) {
            return None;
        }
        let bits: Vec<_> =
            (0..width).into_par_iter().map(|feature| bits(binned, feature)).collect();
        let (mut plane, mut used) = (0, 0);
        let place = |&bits: &u32| {
            if used + bits > 32 {
                (plane, used) = (plane + 1, 0);
            }
            used += bits;
            Field { plane, shift: (used - bits) as u8, mask: ((1 << bits) - 1) as u8 }
        };
        let fields: Vec<_> = bits.iter().map(place).collect();
        let planes = plane as usize + 1;
        // Costs for a row, where carrying one word through one level is 1 and a load is 3.
        let share = rows * planes <= SHARED_WORDS;
        let loads = if share { planes } else { width };
        let saved = max_depth.min(14) * (3 * draws).saturating_sub(planes);
        if saved <= 3 * loads || planes > 512 {
            return None;
        }
        let mut shared = vec![0; if share { rows * planes } else { 0 }];
        shared.par_chunks_mut(rows).zip(0..planes as u32).for_each(|(words, plane)| {
            let mut codes = vec![0; rows];
            for (feature, field) in fields.iter().enumerate().filter(|(_, f)| f.plane == plane) {
                binned.column(feature, &mut codes);
                field.insert(&codes, words);
            }
        });
        Some(Self { fields, planes, has_flags: bits.contains(&1), shared })
    }

    /// The most rows of a packed subtree.
    pub(super) fn capacity(&self) -> usize {
        CARRIED_WORDS / self.planes
    }
}

impl Field {
    pub(super) fn insert(self, codes: &[u8], words: &mut [u32]) {
        words
            .iter_mut()
            .zip(codes)
            .for_each(|(word, &code)| *word |= u32::from(code) << self.shift);
    }
}

/// The bits that a feature's codes need.
fn bits(binned: &Binned, feature: usize) -> u32 {
    let (place, rows) = (&binned.places[feature], binned.rows());
    let Part::Dense { columns, .. } = &*binned.parts[place.part as usize] else { return 8 };
    let codes = &columns[place.column as usize * rows..][..rows];
    8 - codes.iter().fold(1, |bits, code| bits | code).leading_zeros()
}
