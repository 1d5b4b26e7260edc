//! One holdout for rows that are spread over shards, so that a period or a group is on the same
//! side in all of them.
//!
//! Each shard's summary has a sample of its `validate_by` keys, and the rule is chosen from all the
//! samples. A shard keeps its keys from that first pass, and applies the rule when it is read again.

use super::Grouping;
use super::column::NO_KEY;
use super::streamed::{Holdout, Rule, is_sampled};
use crate::data::dataset::Dataset;
use crate::file::{Reader, Writer};
use crate::random::keyed;
use crate::values::quoted;
use crate::{Control, Error, Result};

/// A sampled key counts as this many parts of each row that it stands for.
const PARTS_OF_A_ROW: u64 = 256;

/// What one shard's `validate_by` column holds.
#[derive(serde::Serialize, serde::Deserialize)]
pub(crate) struct KeySample {
    rows: u64,
    is_time: bool,
    has_dates: bool,
    /// In the order of their rows.
    #[serde(skip)]
    keys: Vec<u64>,
}

impl KeySample {
    /// Writes nothing if the dataset has no such column.
    pub(crate) fn write(data: &Dataset<'_>, writer: &mut Writer) -> Result<()> {
        let Some(column) = &data.split_column else { return Ok(()) };
        let mut keys = data.split_keys()?;
        let mut rows = 0..;
        keys.retain(|_| rows.next().is_some_and(|row| is_sampled(row, data.rows())));
        writer.array("split_keys", &keys);
        let (is_time, has_dates) = (column.is_time(), column.has_dates());
        writer.entry("split_column", &Self { rows: data.rows() as u64, is_time, has_dates, keys });
        Ok(())
    }

    pub(crate) fn read(reader: &Reader<'_>) -> Result<Self> {
        Ok(Self { keys: reader.array("split_keys")?, ..reader.entry("split_column")? })
    }

    fn known_keys(&self) -> impl Iterator<Item = u64> {
        self.keys.iter().copied().filter(|&key| key != NO_KEY)
    }
}

/// The holdout that all shards apply.
#[derive(serde::Serialize, serde::Deserialize)]
pub(crate) struct SharedHoldout {
    pub(crate) grouping: Grouping,
    rule: Rule,
}

impl SharedHoldout {
    /// About `fraction` of all the rows, by the column `name`.
    pub(crate) fn new(name: &str, shards: &[KeySample], fraction: f64, seed: u64) -> Result<Self> {
        let refusal = |why| Error::data(format!("validate_by: column {} {why}", quoted(name)));
        let mut known = shards.iter().flat_map(KeySample::known_keys);
        if known.next().is_none_or(|first| known.all(|key| key == first)) {
            return Err(refusal("has fewer than two distinct values, so no rows can be held out"));
        }
        let filled = || shards.iter().filter(|shard| shard.known_keys().next().is_some());
        let is_time = filled().all(|shard| shard.is_time);
        if !is_time && filled().any(|shard| shard.has_dates) {
            return Err(refusal("holds dates in only some shards; date_format= reads other forms"));
        }
        let sizes = shards.iter().flat_map(|shard| {
            let size = PARTS_OF_A_ROW * shard.rows / shard.keys.len().max(1) as u64;
            // A row that lacks a group is one of its own.
            let own = move |row, key| if key == NO_KEY && !is_time { keyed(0, row) } else { key };
            (0..).zip(&shard.keys).map(move |(row, &key)| (own(row, key), size))
        });
        Ok(if is_time {
            let rule = Rule::latest(sizes.collect(), fraction);
            Self { grouping: Grouping::Time(name.into()), rule }
        } else {
            let mut buckets = Rule::bucket_sizes();
            sizes.for_each(|(key, size)| buckets[Rule::bucket(seed, key)] += size);
            let rule = Rule::groups(buckets, fraction, seed);
            Self { grouping: Grouping::Column(name.into()), rule }
        })
    }

    /// The holdout of one shard, which must have been [given its keys](Dataset::with_split_keys).
    pub(crate) fn of<'a>(
        &self,
        shard: &'a Dataset<'_>,
        control: &Control<'_>,
    ) -> Result<Holdout<'a>> {
        let keys = shard.keys_of(self.grouping.clone(), control)?;
        Ok(Holdout { keys, rule: self.rule.clone() })
    }
}

impl Dataset<'_> {
    /// Each row's key in the `validate_by` column. Empty if there is no such column.
    #[doc(hidden)]
    pub fn split_keys(&self) -> Result<Vec<u64>> {
        let mut keys = Vec::new();
        self.store.for_each(|block| {
            keys.extend(block.split_keys.iter().flatten());
            Ok(())
        })?;
        Ok(keys)
    }

    /// Gives a [`frozen`](Self::frozen) dataset the keys of the rows that will be appended.
    #[doc(hidden)]
    #[must_use]
    pub fn with_split_keys(self, given_keys: Vec<u64>) -> Self {
        Self { given_keys, ..self }
    }

    /// The given keys of the next `rows` rows.
    pub(in crate::data) fn next_keys(&self, rows: usize) -> Result<Option<Vec<u64>>> {
        let keys = self.given_keys.get(self.rows()..self.rows() + rows);
        if keys.is_none() && !self.given_keys.is_empty() {
            return Err(Error::data("a shard has more rows than when it was first read"));
        }
        Ok(keys.map(<[u64]>::to_vec))
    }
}
