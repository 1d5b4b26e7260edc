//! Undoes duplication and oversampling: the copies of a row become one row with their weight.
//!
//! Keeping copies together makes a holdout honest. Merging them also restores what a model derives
//! from numbers of rows: its bins, its priors, how rare a category is, and the length of an epoch.

use hashbrown::HashMap;

use super::GroupCache;
use crate::data::block::Block;
use crate::data::dataset::Dataset;
use crate::random::keyed;
use crate::{Control, Result};

/// The rows that have the same features, target and `validate_by` key.
#[derive(Default)]
struct Equals {
    rows: u32,
    weight: f32,
    class: u16,
    /// Whether they are too many to be copies of one row.
    is_frequent: bool,
    /// How many of them are still to be kept.
    to_keep: u32,
}

impl Dataset<'_> {
    /// These rows with their copies merged, and the same mean weight. `None` if they have no copies,
    /// or if more than `max_distinct` differ, each of which takes some 50 bytes meanwhile.
    pub(crate) fn without_copies(
        &self,
        max_distinct: usize,
        control: &Control<'_>,
    ) -> Result<Option<Dataset<'static>>> {
        let Some(copies) = self.copies(control)? else { return Ok(None) };
        let keys = |block: &Block| {
            let key = |(row, (pattern, is_frequent))| {
                let group = block.split_keys.as_ref().map_or(0, |keys: &Vec<u64>| keys[row]);
                let target: f64 = block.targets[row];
                (keyed(keyed(pattern, group), (target + 0.0).to_bits()), is_frequent)
            };
            Vec::from_iter(copies.patterns(block).enumerate().map(key))
        };
        let (mut all, classifies) =
            (HashMap::<u64, Equals>::new(), self.encoder.classes().is_some());
        self.for_each_block(|_, block| {
            if all.len() > max_distinct {
                return control.check();
            }
            for (row, (key, is_frequent)) in keys(block).into_iter().enumerate() {
                let class = if classifies { block.targets[row] as u16 } else { 0 };
                let equals =
                    all.entry(key).or_insert(Equals { class, is_frequent, ..Equals::default() });
                equals.rows = equals.rows.saturating_add(1);
                equals.weight += block.weight(row);
            }
            control.check()
        })?;
        if all.len() > max_distinct {
            return Ok(None);
        }
        let scale = count_originals(&mut all, self.encoder.outputs()) as f64 / self.rows() as f64;
        for equals in all.values_mut() {
            let weight = f64::from(equals.weight) * scale / f64::from(equals.to_keep);
            equals.weight = (weight as f32).clamp(f32::MIN_POSITIVE, f32::MAX);
        }

        let mut merged = self.emptied(usize::MAX);
        merged.group_cache = GroupCache::of_merged_rows();
        self.for_each_block(|_, block| {
            let (mut rows, mut weights) = (Vec::new(), Vec::new());
            for (row, (key, _)) in keys(block).into_iter().enumerate() {
                if let Some(equals) = all.get_mut(&key).filter(|equals| equals.to_keep > 0) {
                    equals.to_keep -= 1;
                    rows.push(row);
                    weights.push(equals.weight);
                }
            }
            if !rows.is_empty() {
                merged.add_block(block.select(&rows, weights))?;
            }
            control.check()
        })?;
        Ok(Some(merged))
    }
}

/// Decides how many of each set of equal rows are originals, and returns their total.
///
/// If the sets of a class are all multiples of a number, the class was repeated that many times,
/// and what is left repeats by nature. A class of mostly single rows, beside one that was
/// oversampled, is left as it is. Otherwise each set has one original.
fn count_originals(all: &mut HashMap<u64, Equals>, classes: usize) -> u64 {
    let (mut factors, mut repeated) = (vec![0; classes], vec![0i64; classes]);
    for equals in all.values() {
        let class = usize::from(equals.class);
        factors[class] = gcd(factors[class], equals.rows);
        repeated[class] += if equals.rows > 1 { 1 } else { -1 };
    }
    let is_oversampled = repeated.iter().any(|&majority| majority > 0);
    let count = |equals: &mut Equals| {
        let class = usize::from(equals.class);
        let is_natural = equals.is_frequent || (is_oversampled && repeated[class] <= 0);
        equals.to_keep =
            if factors[class] > 1 || is_natural { equals.rows / factors[class] } else { 1 };
        u64::from(equals.to_keep)
    };
    all.values_mut().map(count).sum()
}

fn gcd(a: u32, b: u32) -> u32 {
    if a == 0 { b } else { gcd(b % a, a) }
}
