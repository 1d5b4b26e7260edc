//! Bit-packs the codes of narrow rows into a few 32-bit words each.
//!
//! Reading a feature for a node is a scattered load for each row. If whole rows fit in a few
//! 32-bit words, it is quicker to carry those words through every partition: a feature is then a
//! shift and a mask over contiguous memory, and one pass shows which features are constant.

use super::bins::{BinnedMatrix, ColumnGroup};
use crate::parallel;

/// The most packed words that a tree holds. A larger tree packs each subtree that fits.
const MAX_SUBTREE_WORDS: usize = 1 << 19;
/// Data of up to this many words is packed once, for all trees.
const MAX_SHARED_WORDS: usize = 1 << 22;

/// Where a feature's codes are: `plane`'s words, shifted right and masked.
#[derive(Clone, Copy)]
pub(super) struct BitField {
    pub(super) plane: u32,
    pub(super) shift: u8,
    pub(super) mask: u8,
}

#[derive(Clone)]
pub(crate) struct Packing {
    pub(super) fields: Vec<BitField>,
    pub(super) planes: usize,
    /// Whether some feature takes one bit. Only then does it pay to look for constant features.
    pub(super) has_binary: bool,
    /// Every row's words, plane by plane; empty if they exceed [`MAX_SHARED_WORDS`].
    pub(super) shared: Vec<u32>,
}

impl Packing {
    /// The packing for depth-first trees that read `max_features` features at each node, or `None`
    /// if it would be slower. It never changes a tree.
    pub(crate) fn new(
        binned: &BinnedMatrix,
        max_features: usize,
        max_depth: usize,
    ) -> Option<Self> {
        let (rows, width) = (binned.rows(), binned.width());
        let draws = max_features.min(width);
        if binned.has_sparse() || !(1..=96 * draws).contains(&width) {
            return None;
        }
        let bits = parallel::map(0..width, |feature| bits(binned, feature));
        let (mut plane, mut used) = (0, 0);
        let place = |&bits: &u32| {
            if used + bits > 32 {
                (plane, used) = (plane + 1, 0);
            }
            used += bits;
            BitField { plane, shift: (used - bits) as u8, mask: ((1 << bits) - 1) as u8 }
        };
        let fields: Vec<_> = bits.iter().map(place).collect();
        let planes = plane as usize + 1;
        // Cost model, for one row: moving a word through one level costs 1, and a scattered load 3.
        let share = rows * planes <= MAX_SHARED_WORDS;
        let loads = if share { planes } else { width };
        let saved = max_depth.min(14) * (3 * draws).saturating_sub(planes);
        if saved <= 3 * loads || planes > 512 {
            return None;
        }
        let mut shared = vec![0; if share { rows * planes } else { 0 }];
        parallel::for_each(shared.chunks_mut(rows).zip(0..planes as u32), |(words, plane)| {
            let mut codes = vec![0; rows];
            for (feature, field) in fields.iter().enumerate().filter(|(_, f)| f.plane == plane) {
                binned.column(feature, &mut codes);
                field.insert(&codes, words);
            }
        });
        Some(Self { fields, planes, has_binary: bits.contains(&1), shared })
    }

    /// The packing of what [`BinnedMatrix::reencoded`] made of this one's matrix.
    pub(crate) fn reencoded(&self, binned: &BinnedMatrix) -> Self {
        let (mut packing, rows) = (self.clone(), binned.rows());
        let mut codes = vec![0; rows];
        for feature in binned.encoded_features().filter(|_| !self.shared.is_empty()) {
            let field = self.fields[feature];
            let words = &mut packing.shared[field.plane as usize * rows..][..rows];
            words.iter_mut().for_each(|word| *word &= !(u32::from(field.mask) << field.shift));
            binned.column(feature, &mut codes);
            field.insert(&codes, words);
        }
        packing
    }

    /// The most rows of a packed subtree.
    pub(super) fn capacity(&self) -> usize {
        MAX_SUBTREE_WORDS / self.planes
    }
}

impl BitField {
    pub(super) fn insert(self, codes: &[u8], words: &mut [u32]) {
        words
            .iter_mut()
            .zip(codes)
            .for_each(|(word, &code)| *word |= u32::from(code) << self.shift);
    }
}

/// The bits that a feature's codes need.
fn bits(binned: &BinnedMatrix, feature: usize) -> u32 {
    let (location, rows) = (&binned.locations[feature], binned.rows());
    let ColumnGroup::Dense { columns, .. } = &*binned.groups[location.group as usize] else {
        return 8;
    };
    if location.info.encoding.is_some() {
        return 8;
    }
    let codes = &columns[location.column as usize * rows..][..rows];
    8 - codes.iter().fold(1, |bits, code| bits | code).leading_zeros()
}
