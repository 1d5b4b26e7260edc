//! The inputs of the wide part: an intercept, a row's features, and its hashed crosses.
//!
//! Slot 0 is the intercept, the next `buckets` slots hold the crosses, and the features follow, so
//! that new ones can be appended. A cross's bucket is the XXH3-64 hash, with seed 0, of two
//! little-endian `u32`s for each of its features, modulo `buckets`: the field, and the feature's
//! distance from the field's first. That is part of the file format.

use xxhash_rust::xxh3::xxh3_64;

use super::batch::{Batch, Row};
use super::fields::Fields;
use crate::data::span;
use crate::kernels::prefetch;

pub(super) const INTERCEPT: u32 = 0;
/// Fields in one cross.
pub(super) const MAX_ORDER: usize = 8;
/// Combinations of multi-valued fields that one cross takes from a row. Later ones are left out.
const MAX_COMBINATIONS: usize = 256;
const END: u32 = u32::MAX;

/// Which fields are crossed, and into how many buckets.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Crosses {
    pub(super) groups: Vec<Vec<u32>>,
    /// A power of two, or zero if there is no group.
    pub(super) buckets: u32,
}

impl Crosses {
    pub(super) fn first_feature(&self) -> usize {
        1 + self.buckets as usize
    }
}

/// The slots and values of some rows.
#[derive(Debug, Default)]
pub(super) struct LinearTerms {
    entries: Vec<(u32, f32)>,
    ends: Vec<usize>,
    /// For the current row: where each field's first feature is, and each feature's successor.
    heads: Vec<u32>,
    next: Vec<u32>,
}

impl LinearTerms {
    pub(super) fn all(&self) -> &[(u32, f32)] {
        &self.entries
    }

    pub(super) fn rows(&self) -> impl Iterator<Item = &[(u32, f32)]> {
        (0..self.ends.len()).map(|row| &self.entries[span(&self.ends, row)])
    }

    /// Overwrites the terms with those of `rows`.
    pub(super) fn fill(&mut self, rows: Batch<'_>, fields: &Fields, crosses: &Crosses) {
        self.entries.clear();
        self.ends.clear();
        let first = crosses.first_feature() as u32;
        for row in rows.iter() {
            self.entries.push((INTERCEPT, 1.0));
            self.entries.extend(row.entries().map(|(id, x)| (first + id as u32, x)));
            if !crosses.groups.is_empty() {
                self.heads.clear();
                self.heads.resize(fields.len(), END);
                self.next.resize(row.ids.len(), END);
                for (at, &id) in row.ids.iter().enumerate().rev() {
                    let head = &mut self.heads[fields.field_of[id as usize] as usize];
                    self.next[at] = std::mem::replace(head, at as u32);
                }
                for group in &crosses.groups {
                    self.cross(row, fields, group, crosses.buckets);
                }
            }
            self.ends.push(self.entries.len());
        }
    }

    /// Appends each way of taking one feature from every field of `group`.
    #[inline]
    fn cross(&mut self, row: Row<'_>, fields: &Fields, group: &[u32], buckets: u32) {
        let mut places = [END; MAX_ORDER];
        let places = &mut places[..group.len()];
        for (place, &field) in places.iter_mut().zip(group) {
            *place = self.heads[field as usize];
        }
        if places.contains(&END) {
            return;
        }
        'combinations: for _ in 0..MAX_COMBINATIONS {
            let (mut key, mut x) = ([[0u32; 2]; MAX_ORDER], 1.0);
            for ((key, &place), &field) in key.iter_mut().zip(&*places).zip(group) {
                *key = [field, row.ids[place as usize] - fields.first_ids[field as usize]];
                x *= row.value(place as usize);
            }
            let hash = xxh3_64(bytemuck::cast_slice(&key[..group.len()]));
            self.entries.push((1 + (hash as u32 & (buckets - 1)), x));
            // Advance to the next combination, with the first field varying fastest.
            for (place, &field) in places.iter_mut().zip(group) {
                *place = self.next[*place as usize];
                if *place != END {
                    continue 'combinations;
                }
                *place = self.heads[field as usize];
            }
            return;
        }
    }

    /// Adds each row's weighted sum to its scores. Weights are `STEP` floats apart, one for each
    /// output of each slot.
    pub(super) fn add_scores<const STEP: usize>(&self, weights: &[f32], scores: &mut [f32]) {
        let outputs = scores.len() / self.ends.len().max(1);
        for &(slot, _) in &self.entries {
            prefetch(weights, slot as usize * outputs * STEP);
        }
        for (row, scores) in self.rows().zip(scores.chunks_exact_mut(outputs.max(1))) {
            if let [score] = scores {
                *score +=
                    row.iter().map(|&(slot, x)| weights[slot as usize * STEP] * x).sum::<f32>();
                continue;
            }
            for &(slot, x) in row {
                let own = weights[slot as usize * outputs * STEP..].as_chunks::<STEP>().0;
                scores.iter_mut().zip(own).for_each(|(score, record)| *score += record[0] * x);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sgd::Rows;

    #[test]
    fn a_cross_has_every_combination_under_the_documented_hash() {
        let fields = Fields::of(vec![0, 0, 1, 1, 1, 2]);
        let (ids, values) = (vec![0, 1, 3, 4], vec![0.25, 0.75, 1.0, 2.0]);
        let rows = Rows { ends: vec![4], ids, values, ..Rows::default() };
        let crosses = Crosses { groups: vec![vec![0, 1], vec![0, 2]], buckets: 1 << 20 };
        let mut terms = LinearTerms::default();
        terms.fill(Batch::new(&rows), &fields, &crosses);
        let slot = |a: u8, b: u8| {
            1 + (xxh3_64(&[0, 0, 0, 0, a, 0, 0, 0, 1, 0, 0, 0, b, 0, 0, 0]) % (1 << 20)) as u32
        };
        let expected =
            [(slot(0, 1), 0.25), (slot(1, 1), 0.75), (slot(0, 2), 0.5), (slot(1, 2), 1.5)];
        assert_eq!(terms.all()[5..], expected);
    }
}
