//! The features of category and list columns.

use std::cmp::Reverse;

use super::{Edges, Feature, MAX_BINS, Rule, Scale};
use crate::data::{Dataset, Features};
use crate::limits::check_memory;
use crate::random::keyed;
use crate::{Control, Result};

/// The code of rare and unseen categories. The frequent ones come before it.
const POOLED: usize = MAX_BINS - 1;
/// Items of a list column that become features.
const MAX_ITEMS: usize = 4096;
/// Classes whose share in each category becomes a feature.
const MAX_SHARES: usize = 8;
const FOLDS: usize = 5;
/// A category's mean target starts from this many rows of the overall mean.
const PRIOR_ROWS: f64 = 5.0;

/// The indices of the `most` largest counts, in ascending order. Ties go to the earlier.
pub(super) fn most_frequent(counts: &[u64], most: usize) -> Vec<u32> {
    let mut kept: Vec<_> = (0..counts.len() as u32).filter(|&i| counts[i as usize] > 0).collect();
    if kept.len() > most {
        kept.select_nth_unstable_by_key(most, |&index| (Reverse(counts[index as usize]), index));
        kept.truncate(most);
        kept.sort_unstable();
    }
    kept
}

/// A code for each frequent category.
pub(super) fn frequent(data: &Dataset, field: usize) -> Feature {
    let counts = data.counts(field);
    let (mut codes, mut rows) = (vec![POOLED as u8; counts.len()], [0.0; MAX_BINS]);
    for (code, category) in most_frequent(counts, POOLED).into_iter().enumerate() {
        codes[category as usize] = code as u8;
    }
    codes.iter().zip(counts).for_each(|(&code, &count)| rows[code as usize] += count as f64);
    let scale = Scale::categories(&rows, data.missing(field) as f64);
    Feature { source: field as u32, rule: Rule::Lookup { codes, unseen: POOLED as u8 }, scale }
}

/// An indicator for each frequent item of a list column.
pub(super) fn items(data: &Dataset, field: usize) -> impl Iterator<Item = Feature> {
    let scale = Scale::ordered(vec![0.0, 1.0], &[1.0, 0.0], 0.0);
    let feature =
        move |item| Feature { source: field as u32, rule: Rule::Item(item), scale: scale.clone() };
    most_frequent(data.counts(field), MAX_ITEMS).into_iter().map(feature)
}

/// A feature that orders all of a column's categories by their mean target.
///
/// A training row takes the mean of the other folds, so that its own target is not among its
/// features. A new row takes the mean of all.
pub(super) struct MeanTarget {
    pub(super) feature: Feature,
    /// For each category, its code in each fold.
    held_out: Vec<[u8; FOLDS]>,
    seed: u64,
}

fn fold(seed: u64, row: usize) -> usize {
    (keyed(seed, row as u64) % FOLDS as u64) as usize
}

impl MeanTarget {
    /// None if every category has a code of its own; otherwise one for a value or for two classes,
    /// and one for each of the larger classes where there are more.
    pub(super) fn fit(
        data: &Dataset,
        field: usize,
        seed: u64,
        control: &Control,
    ) -> Result<Vec<Self>> {
        let (categories, totals) = (data.counts(field).len(), data.totals());
        if categories <= POOLED {
            return Ok(Vec::new());
        }
        check_memory("the categories' mean targets", (categories * FOLDS * 24) as f64)?;
        if data.encoder().classes().is_none() {
            return Ok(vec![Self::of(data, field, seed, |y| y - totals.mean, control)?]);
        }
        let sizes: Vec<_> = totals.classes.iter().map(|weight| weight.to_bits()).collect();
        let classes = most_frequent(&sizes, if sizes.len() > 2 { MAX_SHARES } else { 1 });
        let share = |class: u32| {
            let overall = totals.classes[class as usize] / totals.weight;
            Self::of(data, field, seed, |y| f64::from(y == f64::from(class)) - overall, control)
        };
        classes.into_iter().map(share).collect()
    }

    /// `excess` turns a target into a number whose mean is zero.
    fn of(
        data: &Dataset,
        field: usize,
        seed: u64,
        excess: impl Fn(f64) -> f64,
        control: &Control,
    ) -> Result<Self> {
        let mut sums = vec![[(0.0, 0.0); FOLDS]; data.counts(field).len()];
        // The category and the fold of evenly spaced rows.
        let (mut sample, step) = (Vec::new(), data.rows().div_ceil(1 << 16));
        data.for_each_block(|first, block| {
            let Features::Columns(columns) = &block.features else { return Ok(()) };
            for (row, &category) in columns[field].codes().iter().enumerate() {
                let Some(folds) = sums.get_mut(category as usize) else { continue };
                let (fold, weight) = (fold(seed, first + row), f64::from(block.weight(row)));
                folds[fold].0 += weight * excess(block.targets[row]);
                folds[fold].1 += weight;
                sample.extend(((first + row) % step == 0).then_some((category as usize, fold)));
            }
            control.check()
        })?;
        let prior = PRIOR_ROWS * data.totals().weight / data.rows() as f64;
        let mean = |folds: &[(f64, f64); FOLDS], without: usize| {
            let others = folds.iter().enumerate().filter(|&(fold, _)| fold != without);
            let (sum, weight) = others.fold((0.0, prior), |a, (_, b)| (a.0 + b.0, a.1 + b.1));
            sum / weight
        };
        let sample: Vec<_> =
            sample.iter().map(|&(category, fold)| mean(&sums[category], fold)).collect();
        let (edges, scale) = Edges::fit(&sample, 0.0);
        let codes = sums.iter().map(|folds| edges.code(mean(folds, FOLDS))).collect();
        let held_out = |folds| std::array::from_fn(|fold| edges.code(mean(folds, fold)));
        let rule = Rule::Lookup { codes, unseen: edges.code(0.0) };
        let feature = Feature { source: field as u32, rule, scale };
        Ok(Self { feature, held_out: sums.iter().map(held_out).collect(), seed })
    }

    /// Replaces the codes of training rows, from row `first` on, by those of the other folds.
    pub(super) fn hold_out(&self, first: usize, categories: &[u32], out: &mut [u8]) {
        for ((out, &category), row) in out.iter_mut().zip(categories).zip(first..) {
            if let Some(codes) = self.held_out.get(category as usize) {
                *out = codes[fold(self.seed, row)];
            }
        }
    }
}
