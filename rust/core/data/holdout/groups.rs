//! Holdouts and folds of rows that are in memory.
//!
//! `labels` are the classes of all rows, by which a split is stratified, or empty for regression.
//! A group counts as being of the class of its first row. Every list of rows is ascending.

use std::cmp::Reverse;

use hashbrown::HashMap;

use super::{Grouping, choose_groups, earlier_groups};
use crate::data::dataset::Dataset;
use crate::random::keyed;
use crate::{Control, Error, Result};

/// A bootstrap by time draws from this many periods.
const PERIODS: usize = 64;

/// The group of each row of a dataset.
#[derive(Clone, Debug, Default)]
pub(crate) struct Groups {
    pub(crate) grouping: Grouping,
    rows: usize,
    /// Groups are numbered as they first occur, or in order of time. Empty if each row is alone.
    numbers: Vec<u32>,
    /// For times, each row's period.
    periods: Vec<u32>,
}

impl Groups {
    pub(super) fn new(data: &Dataset<'_>, control: &Control<'_>) -> Result<Self> {
        let keys = data.group_keys(control)?;
        let mut groups = Self { grouping: keys.grouping.clone(), ..Self::alone(data.rows()) };
        if !keys.has_groups() {
            return Ok(groups);
        }
        let mut known = HashMap::new();
        data.for_each_block(|first, block| {
            for key in keys.of(first, block) {
                let next = known.len() as u32;
                groups.numbers.push(*known.entry(key).or_insert(next));
            }
            control.check()
        })?;
        if groups.is_time() {
            let mut instants = Vec::from_iter(known);
            instants.sort_unstable();
            let mut ranks = vec![0; instants.len()];
            (0..).zip(instants).for_each(|(rank, (_, number))| ranks[number as usize] = rank);
            groups.numbers.iter_mut().for_each(|number| *number = ranks[*number as usize]);
            groups.periods = groups.fold_numbers(PERIODS, 0);
        }
        Ok(groups)
    }

    /// Rows that are each a group of their own.
    pub(crate) fn alone(rows: usize) -> Self {
        Self { rows, ..Self::default() }
    }

    pub(crate) fn is_time(&self) -> bool {
        matches!(self.grouping, Grouping::Time(_))
    }

    /// For each row, the number of its group or its period, which a bootstrap must draw as a whole.
    /// Empty if it draws single rows.
    pub(crate) fn clusters(&self) -> &[u32] {
        if self.is_time() { &self.periods } else { &self.numbers }
    }

    /// Refuses more folds than `validate_by` gives groups.
    pub(crate) fn check_folds(&self, parameter: &str, folds: usize) -> Result<()> {
        let (Grouping::Column(name) | Grouping::Time(name)) = &self.grouping else { return Ok(()) };
        let groups = self.numbers.iter().max().map_or(0, |&last| last as usize + 1);
        let expected = format!("at most the {groups} distinct values of validate_by ({name:?})");
        if folds <= groups { Ok(()) } else { Err(Error::parameter(parameter, folds, expected)) }
    }

    /// Splits all rows into training rows and a stratified holdout of about `fraction` (below one).
    pub(crate) fn holdout(&self, labels: &[u16], fraction: f64, seed: u64) -> [Vec<u32>; 2] {
        let (all, mut parts) = (Vec::from_iter(0..self.rows as u32), [Vec::new(), Vec::new()]);
        let (order, mut groups) = (self.by_group(&all), Vec::new());
        groups.extend(self.members(&order));
        if groups.len() < 2 {
            for (i, row) in shuffled(&all, labels, seed).into_iter().enumerate() {
                let held_out = ((i + 1) as f64 * fraction).floor() > (i as f64 * fraction).floor();
                parts[usize::from(held_out)].push(row);
            }
        } else {
            if !self.is_time() {
                groups.sort_by_cached_key(|rows| class_and_hash(rows[0], labels, seed));
            }
            let sizes: Vec<u64> = groups.iter().map(|rows| rows.len() as u64).collect();
            let held_out = match self.is_time().then(|| earlier_groups(&sizes, fraction)) {
                Some(earlier) => (0..sizes.len()).map(|group| group >= earlier).collect(),
                None => choose_groups(&sizes, fraction),
            };
            for (rows, held_out) in groups.into_iter().zip(held_out) {
                parts[usize::from(held_out)].extend_from_slice(rows);
            }
        }
        parts.iter_mut().for_each(|part| part.sort_unstable());
        parts
    }

    /// Splits `rows` into `count` stratified folds, or into fewer if their groups are few. Rows
    /// that are all of one group are split as if they had none. Folds of times are periods, the
    /// latest first.
    pub(crate) fn folds(
        &self,
        rows: &[u32],
        labels: &[u16],
        count: usize,
        seed: u64,
    ) -> Vec<Vec<u32>> {
        let order = self.by_group(rows);
        let mut groups: Vec<&[u32]> = self.members(&order).collect();
        let mut folds = vec![Vec::new(); count.min(rows.len())];
        let count = folds.len();
        if groups.len() < 2 {
            for (i, row) in shuffled(rows, labels, seed).into_iter().enumerate() {
                folds[i % count].push(row);
            }
        } else if self.is_time() {
            let mut later = 0;
            for group in groups.into_iter().rev() {
                folds[(later + group.len() / 2) * count / rows.len()].extend_from_slice(group);
                later += group.len();
            }
        } else {
            // Class by class, and the largest first, each group joins the fold with least of it.
            groups.sort_by_cached_key(|rows| {
                let (class, hash) = class_and_hash(rows[0], labels, seed);
                (class, Reverse(rows.len()), hash)
            });
            let class = |rows: &[u32]| labels.get(rows[0] as usize);
            for of_class in groups.chunk_by(|a, b| class(a) == class(b)) {
                let mut added = vec![0; count];
                for group in of_class {
                    let fold = (0..count).min_by_key(|&f| (added[f], folds[f].len())).unwrap_or(0);
                    folds[fold].extend_from_slice(group);
                    added[fold] += group.len();
                }
            }
            folds.sort_by_key(Vec::len);
        }
        folds.retain(|fold| !fold.is_empty());
        folds.iter_mut().for_each(|fold| fold.sort_unstable());
        folds
    }

    /// Each row's fold, of up to `count` that are not stratified. Fold 0 serves as a holdout: it
    /// has the latest times, and never a group that outweighs the others.
    pub(crate) fn fold_numbers(&self, count: usize, seed: u64) -> Vec<u32> {
        let all = 0..self.rows as u32;
        if self.numbers.is_empty() {
            return all.map(|row| (keyed(seed, row.into()) % count as u64) as u32).collect();
        }
        let mut numbers = vec![0; self.rows];
        for (number, fold) in (0..).zip(self.folds(&Vec::from_iter(all), &[], count, seed)) {
            fold.into_iter().for_each(|row| numbers[row as usize] = number);
        }
        numbers
    }

    /// `rows` in the order of their groups; none if each row is alone.
    fn by_group(&self, rows: &[u32]) -> Vec<u32> {
        let mut order = if self.numbers.is_empty() { Vec::new() } else { rows.to_vec() };
        order.sort_by_cached_key(|&row| self.numbers[row as usize]);
        order
    }

    fn members<'a>(&self, order: &'a [u32]) -> impl Iterator<Item = &'a [u32]> {
        order.chunk_by(|&a, &b| self.numbers[a as usize] == self.numbers[b as usize])
    }
}

fn class_and_hash(row: u32, labels: &[u16], seed: u64) -> (Option<u16>, u64) {
    (labels.get(row as usize).copied(), keyed(seed, row.into()))
}

/// `rows` in a random order, class by class.
fn shuffled(rows: &[u32], labels: &[u16], seed: u64) -> Vec<u32> {
    let mut order = rows.to_vec();
    order.sort_by_cached_key(|&row| class_and_hash(row, labels, seed));
    order
}

/// The training rows of fold `f`: those of the other folds. With one fold, its own.
pub(crate) fn training_rows(folds: &[Vec<u32>], f: usize) -> Vec<u32> {
    let others = folds.iter().enumerate().filter(|&(g, _)| g != f || folds.len() == 1);
    let mut rows: Vec<u32> = others.flat_map(|(_, fold)| fold).copied().collect();
    rows.sort_unstable();
    rows
}

#[cfg(test)]
mod tests {
    use super::*;

    /// 40 groups of 1 to 5 rows, of which every fourth is of class 1.
    fn sample(grouping: Grouping) -> (Groups, Vec<u16>) {
        let numbers = Vec::from_iter((0..40).flat_map(|group| vec![group; 1 + group as usize % 5]));
        let labels = numbers.iter().map(|group| u16::from(group % 4 == 0)).collect();
        (Groups { grouping, rows: numbers.len(), numbers, periods: Vec::new() }, labels)
    }

    #[test]
    fn folds_of_groups_are_whole_and_stratified() {
        let (groups, labels) = sample(Grouping::Copies);
        let folds = groups.folds(&Vec::from_iter(0..120), &labels, 3, 7);
        let mut fold_of_group = HashMap::new();
        for (f, fold) in folds.iter().enumerate() {
            for &row in fold {
                assert_eq!(*fold_of_group.entry(groups.numbers[row as usize]).or_insert(f), f);
            }
            let of_class = fold.iter().filter(|&&row| labels[row as usize] == 1).count();
            assert_eq!((fold.len(), of_class), (40, 10));
        }
    }

    #[test]
    fn folds_and_holdouts_of_times_are_periods() {
        let (groups, labels) = sample(Grouping::Time("day".into()));
        let folds = groups.folds(&Vec::from_iter(0..120), &labels, 4, 7);
        assert_eq!(folds, [90..120, 60..90, 30..60, 0..30].map(Vec::from_iter));
        assert_eq!(groups.holdout(&labels, 0.1, 7), [0..108, 108..120].map(Vec::from_iter));
    }

    #[test]
    fn a_holdout_of_groups_leaves_some_on_each_side() {
        assert_eq!(choose_groups(&[90, 6, 4], 0.1), [false, true, true]);
        assert_eq!(choose_groups(&[50, 40], 0.1), [false, true]);
        assert_eq!(choose_groups(&[50, 40], 0.99), [true, false]);
        assert_eq!([0.01, 0.99].map(|fraction| earlier_groups(&[50, 40], fraction)), [1, 1]);
    }
}
