//! A holdout that is decided block by block, in memory that doesn't grow with the rows.

use super::{GroupKeys, Grouping, choose_groups, earlier_groups};
use crate::data::block::Block;
use crate::data::dataset::Dataset;
use crate::random::keyed;
use crate::{Control, Result};

/// Groups are hashed into this many buckets, and whole buckets are held out.
const BUCKETS: usize = 1 << 16;
/// About this many rows show where the latest ones begin.
const SAMPLE_ROWS: u64 = 1 << 18;

/// The rule that says which rows of a dataset are held out.
pub(crate) struct Holdout<'a> {
    pub(super) keys: GroupKeys<'a>,
    pub(super) rule: Rule,
}

#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub(super) enum Rule {
    /// The rows whose number hashes below `limit`, but never the first, so that one is left.
    Rows { seed: u64, limit: u64 },
    /// The groups in these buckets.
    Buckets { seed: u64, chosen: Vec<bool> },
    /// The rows with a later key than this.
    After(u64),
}

impl Rule {
    /// Holds out the latest rows, given some instants with their numbers of rows.
    pub(super) fn latest(mut sample: Vec<(u64, u64)>, fraction: f64) -> Self {
        sample.sort_unstable();
        let total = |same: &[(u64, u64)]| (same[0].0, same.iter().map(|one| one.1).sum::<u64>());
        let (instants, sizes): (Vec<u64>, Vec<u64>) =
            sample.chunk_by(|a, b| a.0 == b.0).map(total).unzip();
        Self::After(instants[earlier_groups(&sizes, fraction) - 1])
    }

    /// Holds out whole buckets of groups, given the rows of each.
    pub(super) fn groups(mut sizes: Vec<u64>, fraction: f64, seed: u64) -> Self {
        let filled: Vec<usize> = (0..BUCKETS).filter(|&at| sizes[at] > 0).collect();
        sizes.retain(|&size| size > 0);
        let mut chosen = vec![false; BUCKETS];
        for (at, is_chosen) in filled.into_iter().zip(choose_groups(&sizes, fraction)) {
            chosen[at] = is_chosen;
        }
        Self::Buckets { seed, chosen }
    }

    /// A zero for each bucket.
    pub(super) fn bucket_sizes() -> Vec<u64> {
        vec![0; BUCKETS]
    }

    pub(super) fn bucket(seed: u64, key: u64) -> usize {
        keyed(seed, key) as usize % BUCKETS
    }
}

/// Whether a row is in the sample of keys of a table of `rows` rows.
pub(super) fn is_sampled(row: usize, rows: usize) -> bool {
    keyed(0, row as u64) % (rows as u64) < SAMPLE_ROWS
}

impl Dataset<'_> {
    /// A holdout of about `fraction` of the rows.
    pub(crate) fn holdout(
        &self,
        fraction: f64,
        seed: u64,
        control: &Control<'_>,
    ) -> Result<Holdout<'_>> {
        let keys = self.group_keys(control)?;
        let for_each_key = |visit: &mut dyn FnMut(usize, u64)| {
            self.for_each_block(|first, block| {
                (first..).zip(keys.of(first, block)).for_each(|(row, key)| visit(row, key));
                control.check()
            })
        };
        let rule = if !keys.has_groups() || fraction == 0.0 {
            Rule::Rows { seed, limit: (fraction * u64::MAX as f64) as u64 }
        } else if let Grouping::Time(_) = keys.grouping {
            let (mut sample, mut range) = (Vec::new(), [u64::MAX, 0]);
            for_each_key(&mut |row, key| {
                sample.extend(is_sampled(row, self.rows()).then_some((key, 1)));
                range = [range[0].min(key), range[1].max(key)];
            })?;
            // With the first and the last instant in it, the sample has two.
            if self.rows() as u64 > SAMPLE_ROWS {
                sample.extend(range.map(|key| (key, 1)));
            }
            Rule::latest(sample, fraction)
        } else {
            let mut sizes = Rule::bucket_sizes();
            for_each_key(&mut |_, key| sizes[Rule::bucket(seed, key)] += 1)?;
            Rule::groups(sizes, fraction, seed)
        };
        Ok(Holdout { keys, rule })
    }
}

impl Holdout<'_> {
    pub(crate) fn grouping(&self) -> &Grouping {
        &self.keys.grouping
    }

    /// Whether it holds out whole groups, and not single rows.
    pub(crate) fn has_groups(&self) -> bool {
        self.keys.has_groups()
    }

    /// Whether each row of a block is held out. The first has the number `first`.
    pub(crate) fn contains(&self, first: usize, block: &Block) -> Vec<bool> {
        let keys = || self.keys.of(first, block).into_iter();
        match self.rule {
            Rule::Rows { seed, limit } => {
                let rows = first as u64..(first + block.rows()) as u64;
                rows.map(|row| keyed(seed, row) < limit && row > 0).collect()
            }
            Rule::Buckets { seed, ref chosen } => {
                keys().map(|key| chosen[Rule::bucket(seed, key)]).collect()
            }
            Rule::After(last) => keys().map(|key| key > last).collect(),
        }
    }
}
