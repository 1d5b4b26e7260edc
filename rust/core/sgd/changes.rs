//! What shards exchange in a round: the records that training changed, and their merge.
//!
//! A network's state is a list of *records*: one for each feature, and a few for the rest. They are
//! dealt out to *partitions* by their index, and each partition can be merged on another worker.
//! A partition's *changes* are little-endian 32-bit words: each record's index, then its floats.
//!
//! With `d_k` the change of a record in shard `k`, the merge adds `c sum_k d_k`, where
//!
//! ```text
//! c = sum_k |d_k|^2 / |sum_k d_k|^2,  at most 1
//! ```
//!
//! So changes that agree are averaged, since each shard has made the same correction, and unrelated
//! ones are added, as they would be in a local fit. This follows Adasum (Maleki et al., 2021).
//! Sums of squared gradients are always added.

use std::ops::Range;

use crate::{Error, Result};

/// A network's parameters and optimizer state, as records of floats.
pub(crate) trait Records {
    fn records(&self) -> usize;

    /// Appends a record's floats.
    fn get_record(&self, index: usize, out: &mut Vec<f32>);

    fn set_record(&mut self, index: usize, record: &[f32]);

    /// Merges the shards' copies of a record. `rows` are the rows of every shard in this round.
    fn merge_record(&self, index: usize, rows: &[usize], merge: &mut Merge);

    /// Called when a round's merged records have been set.
    fn end_round(&mut self, _rows: &[usize]) {}
}

/// A record as it was before the round, and the copies of the shards that changed it.
#[derive(Default)]
pub(crate) struct Merge {
    pub(crate) record: Vec<f32>,
    pub(crate) copies: Vec<f32>,
}

impl Merge {
    fn changes(&self, at: usize) -> impl Iterator<Item = f32> {
        self.copies[at..].iter().step_by(self.record.len()).map(move |copy| copy - self.record[at])
    }

    /// The factor that gives the mean of the changes.
    pub(crate) fn mean(&self) -> f32 {
        self.record.len() as f32 / self.copies.len() as f32
    }

    /// The factor `c` for the changes of these floats.
    pub(crate) fn factor(&self, floats: Range<usize>) -> f32 {
        let (mut apart, mut together) = (0.0, 0.0);
        for at in floats {
            apart += self.changes(at).map(|change| f64::from(change).powi(2)).sum::<f64>();
            together += f64::from(self.changes(at).sum::<f32>()).powi(2);
        }
        if together > apart { (apart / together) as f32 } else { 1.0 }
    }

    /// Merges a group of parameters, with their factor `c`.
    pub(crate) fn parameters(&mut self, floats: Range<usize>) {
        self.add(floats.clone(), self.factor(floats));
    }

    /// Adds `factor` times the sum of the changes to these floats of the record.
    pub(crate) fn add(&mut self, floats: Range<usize>, factor: f32) {
        for at in floats {
            self.record[at] += factor * self.changes(at).sum::<f32>();
        }
    }
}

fn append(changes: &mut Vec<u8>, index: usize, record: &[f32]) {
    changes.extend((index as u32).to_le_bytes());
    changes.extend(record.iter().flat_map(|x| x.to_le_bytes()));
}

/// The index of the next record of some changes.
fn next_index(changes: &[u8]) -> Option<usize> {
    changes.first_chunk().map(|&index| u32::from_le_bytes(index) as usize)
}

/// Takes the next record, of `len` floats, off some changes, and appends it to `out`.
fn take(changes: &mut &[u8], len: usize, out: &mut Vec<f32>) -> Result<()> {
    let words = changes.split_off(..4 + 4 * len).ok_or_else(misfit)?.as_chunks().0;
    out.extend(words[1..].iter().map(|&word| f32::from_le_bytes(word)));
    Ok(())
}

fn misfit() -> Error {
    Error::data("the changes of a shard don't fit the model")
}

/// The size of all the records.
pub(super) fn bytes(network: &dyn Records) -> usize {
    let mut record = Vec::new();
    let floats = (0..network.records()).map(|index| {
        network.get_record(index, &mut record);
        record.drain(..).len()
    });
    4 * floats.sum::<usize>()
}

/// The records in which `after` differs from `before`, for each of `partitions`.
pub(super) fn difference(
    before: &dyn Records,
    after: &dyn Records,
    partitions: usize,
) -> Vec<Vec<u8>> {
    let (mut all, mut old, mut new) = (vec![Vec::new(); partitions], Vec::new(), Vec::new());
    for index in 0..before.records() {
        old.clear();
        new.clear();
        before.get_record(index, &mut old);
        after.get_record(index, &mut new);
        if bytemuck::cast_slice::<_, u32>(&old) != bytemuck::cast_slice::<_, u32>(&new) {
            append(&mut all[index % partitions], index, &new);
        }
    }
    all
}

/// Merges every shard's changes of one partition, given in the order of the shards.
pub(super) fn merge(before: &dyn Records, changes: &[&[u8]], rows: &[usize]) -> Result<Vec<u8>> {
    let (mut rest, mut merge, mut merged) = (changes.to_vec(), Merge::default(), Vec::new());
    while let Some(index) = rest.iter().filter_map(|changes| next_index(changes)).min() {
        (index < before.records()).then_some(()).ok_or_else(misfit)?;
        merge.record.clear();
        merge.copies.clear();
        before.get_record(index, &mut merge.record);
        for changes in rest.iter_mut().filter(|changes| next_index(changes) == Some(index)) {
            take(changes, merge.record.len(), &mut merge.copies)?;
        }
        before.merge_record(index, rows, &mut merge);
        append(&mut merged, index, &merge.record);
    }
    Ok(merged)
}

/// Sets the merged records of every partition.
pub(super) fn apply(network: &mut dyn Records, merged: &[&[u8]], rows: &[usize]) -> Result<()> {
    let mut record = Vec::new();
    for mut changes in merged.iter().copied() {
        while let Some(index) = next_index(changes) {
            (index < network.records()).then_some(()).ok_or_else(misfit)?;
            record.clear();
            network.get_record(index, &mut record);
            let len = record.drain(..).len();
            take(&mut changes, len, &mut record)?;
            network.set_record(index, &record);
        }
    }
    network.end_round(rows);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Records for Vec<[f32; 2]> {
        fn records(&self) -> usize {
            self.len()
        }

        fn get_record(&self, index: usize, out: &mut Vec<f32>) {
            out.extend(self[index]);
        }

        fn set_record(&mut self, index: usize, record: &[f32]) {
            self[index].copy_from_slice(record);
        }

        fn merge_record(&self, _: usize, _: &[usize], merge: &mut Merge) {
            merge.parameters(0..2);
        }
    }

    #[test]
    fn equal_changes_are_averaged_and_unrelated_ones_added_in_any_number_of_partitions() {
        let before = vec![[1.0, 1.0]; 4];
        let first = vec![[1.0, 1.0], [3.0, 1.0], [2.0, 1.0], [2.0, 4.0]];
        let second = vec![[1.0, 1.0], [1.0, 1.0], [1.0, 5.0], [2.0, 4.0]];
        for partitions in 1..4 {
            let [a, b] = [&first, &second].map(|after| difference(&before, after, partitions));
            assert_eq!([a.concat().len(), b.concat().len()], [3 * 12, 2 * 12]);
            let merged = |at: usize| merge(&before, &[&a[at], &b[at]], &[]).unwrap();
            let (merged, mut after) = (Vec::from_iter((0..partitions).map(merged)), before.clone());
            apply(&mut after, &Vec::from_iter(merged.iter().map(Vec::as_slice)), &[]).unwrap();
            assert_eq!(after, [[1.0, 1.0], [3.0, 1.0], [2.0, 5.0], [2.0, 4.0]]);
        }
    }
}
