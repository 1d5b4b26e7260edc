//! Holdouts and folds: the one place that decides which rows a model is validated on.
//!
//! Rows that would tell a model about one another stay on one side. They are a *group*:
//!
//! - with a `validate_by` column, the rows that share its value (`column`). If it is a time, the
//!   latest groups are held out, and folds are periods;
//! - without one, the copies of a row, if the rows were duplicated or oversampled (`copies`);
//! - otherwise each row alone.
//!
//! A trainer that streams asks [`Dataset::holdout`], which takes flat memory. One that has its rows
//! in memory asks [`Dataset::groups`] for a stratified holdout, for folds, or for what to bootstrap.
//! A bag of models asks [`Dataset::folds`], and may copy a fold's rows with [`Dataset::without`].
//! A trainer that takes weights as well as it takes copies first asks [`Dataset::without_copies`].
//! The shards of a cluster agree on a [`SharedHoldout`].
//! A recommender holds out some of its users' events, by an [`EventHoldout`].

mod column;
mod copies;
mod events;
mod folds;
mod groups;
mod merge;
mod shards;
mod streamed;

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

pub(super) use column::SplitColumn;
pub(crate) use events::{EventHoldout, EventRows};
pub(crate) use groups::{Groups, training_rows};
pub(crate) use shards::{KeySample, SharedHoldout};
pub(crate) use streamed::Holdout;

use super::block::Block;
use super::dataset::Dataset;
use crate::file::{Reader, Writer};
use crate::random::keyed;
use crate::values::quoted;
use crate::{Control, Result};
use column::NO_KEY;
use copies::Copies;

/// What keeps rows together.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) enum Grouping {
    /// Nothing.
    #[default]
    Rows,
    /// Being copies of one row.
    Copies,
    /// The value in this column.
    Column(String),
    /// The time in this column.
    Time(String),
}

impl Grouping {
    /// Whether `validate_by` chose it.
    pub(crate) fn is_by_column(&self) -> bool {
        matches!(self, Self::Column(_) | Self::Time(_))
    }

    /// Says how a holdout of this share of the rows was chosen.
    pub(crate) fn describe_holdout(&self, share: f64) -> String {
        let percent = 100.0 * share;
        let share = format!("{percent:.0$} %", if percent < 1.0 { 2 } else { 0 });
        match self {
            Self::Time(name) => format!("the latest {share} by {}", quoted(name)),
            Self::Column(name) => format!("{share} of the rows, in groups of {}", quoted(name)),
            _ => self.describe(&format!("{share} of the rows, at random")),
        }
    }

    /// Completes the name of a method, such as `"5 folds"`, with what it kept together.
    pub(crate) fn describe(&self, method: &str) -> String {
        match self {
            Self::Rows => method.into(),
            Self::Copies => format!("{method}, with copies of a row kept together"),
            Self::Column(name) => format!("{method}, in groups of {}", quoted(name)),
            Self::Time(name) => format!("{method}, in periods of {}", quoted(name)),
        }
    }
}

/// A model's score on rows that it had not learned from, and how those were chosen.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HeldOutScore {
    /// `log_loss`, `rmse`, `accuracy` or `r2`.
    pub metric: String,
    /// The score.
    pub value: f64,
    /// Such as `the latest 10 % by "date"`.
    pub rows: String,
}

impl HeldOutScore {
    /// `None` if the score is undefined.
    pub(crate) fn new(metric: &str, value: f64, rows: String) -> Option<Self> {
        value.is_finite().then(|| Self { metric: metric.into(), value, rows })
    }

    pub(crate) fn write(score: &Option<Self>, writer: &mut Writer) {
        score.iter().for_each(|score| writer.entry("held_out", score));
    }

    pub(crate) fn read(reader: &Reader<'_>) -> Result<Option<Self>> {
        reader.has("held_out").then(|| reader.entry("held_out")).transpose()
    }
}

/// What has been found out about a dataset's groups. Each part is computed on first use.
#[derive(Debug, Default)]
pub(super) struct GroupCache {
    copies: OnceLock<Option<Copies>>,
    groups: OnceLock<Groups>,
    /// Whether there were copies, which have been merged.
    is_merged: bool,
}

impl GroupCache {
    fn of_merged_rows() -> Self {
        Self { copies: None.into(), groups: OnceLock::new(), is_merged: true }
    }
}

fn cached<T>(cell: &OnceLock<T>, compute: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => compute().map(|value| cell.get_or_init(|| value)),
    }
}

impl Dataset<'_> {
    /// Each row's group.
    pub(crate) fn groups(&self, control: &Control<'_>) -> Result<&Groups> {
        cached(&self.group_cache.groups, || Groups::new(self, control))
    }

    /// Whether there is a `validate_by` column that has too few values to hold any rows out.
    pub(crate) fn has_too_few_groups(&self) -> bool {
        self.split_column.as_ref().is_some_and(|column| column.check().is_err())
    }

    fn copies(&self, control: &Control<'_>) -> Result<Option<&Copies>> {
        cached(&self.group_cache.copies, || Copies::find(self, control)).map(Option::as_ref)
    }

    fn group_keys(&self, control: &Control<'_>) -> Result<GroupKeys<'_>> {
        self.split_column.as_ref().map_or(Ok(()), SplitColumn::check)?;
        let grouping = match &self.split_column {
            Some(column) if column.is_time() => Grouping::Time(column.name.clone()),
            Some(column) => Grouping::Column(column.name.clone()),
            None if self.group_cache.is_merged || self.copies(control)?.is_some() => {
                Grouping::Copies
            }
            None => Grouping::Rows,
        };
        self.keys_of(grouping, control)
    }

    fn keys_of(&self, grouping: Grouping, control: &Control<'_>) -> Result<GroupKeys<'_>> {
        let is_time = matches!(grouping, Grouping::Time(_));
        let copies = if is_time { None } else { self.copies(control)? };
        Ok(GroupKeys { grouping, copies })
    }
}

/// Gives each row a key that only the rows of its group share.
struct GroupKeys<'a> {
    grouping: Grouping,
    copies: Option<&'a Copies>,
}

impl GroupKeys<'_> {
    /// Whether some rows may share a key.
    fn has_groups(&self) -> bool {
        self.grouping.is_by_column() || self.copies.is_some()
    }

    /// The keys of a block whose first row has the number `first`. A row that lacks a group is one
    /// of its own, and one that lacks a time is earlier than all others.
    fn of(&self, first: usize, block: &Block) -> Vec<u64> {
        let mut keys = block.split_keys.clone().unwrap_or_else(|| vec![NO_KEY; block.rows()]);
        if matches!(self.grouping, Grouping::Time(_)) || !keys.contains(&NO_KEY) {
            return keys;
        }
        let patterns = self.copies.map_or(Vec::new(), |copies| copies.patterns(block).collect());
        for (row, key) in keys.iter_mut().enumerate().filter(|(_, key)| **key == NO_KEY) {
            *key = match patterns.get(row) {
                Some(&(pattern, false)) => pattern,
                _ => keyed(0, (first + row) as u64),
            };
        }
        keys
    }
}

/// Which groups to hold out, given their sizes in the order of a systematic sample: each one that
/// keeps the held-out rows at most half a group above `fraction` of the rows so far. With two
/// groups or more, some are held out and some aren't.
fn choose_groups(sizes: &[u64], fraction: f64) -> Vec<bool> {
    let (mut seen, mut taken) = (0.0, 0.0);
    let mut choose = |&size: &u64| {
        seen += size as f64;
        let is_chosen = taken + size as f64 / 2.0 < fraction * seen;
        taken += if is_chosen { size as f64 } else { 0.0 };
        is_chosen
    };
    let mut chosen: Vec<bool> = sizes.iter().map(&mut choose).collect();
    if let Some(smallest) = (0..sizes.len()).min_by_key(|&group| sizes[group])
        && chosen.iter().all(|&is_chosen| is_chosen == chosen[0])
    {
        chosen[smallest] = !chosen[smallest] && sizes.len() > 1;
    }
    chosen
}

/// How many of the groups, which are in order of time, stay for training when the latest
/// `fraction` of the rows is held out. With two groups or more, each side gets at least one.
fn earlier_groups(sizes: &[u64], fraction: f64) -> usize {
    let (wanted, mut seen) = ((1.0 - fraction) * sizes.iter().sum::<u64>() as f64, 0.0);
    let is_earlier = |&&size: &&u64| {
        seen += size as f64;
        seen - size as f64 / 2.0 < wanted
    };
    sizes.iter().take_while(is_earlier).count().min(sizes.len().saturating_sub(1)).max(1)
}
