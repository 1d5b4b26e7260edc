//! Binning of category and list columns: a code for each frequent category, target encoding for
//! columns with many categories, and an indicator for each frequent list item.

use std::cmp::Reverse;

use super::{BinInfo, BinRule, Edges, Feature, MAX_BINS};
use crate::data::{Dataset, Features};
use crate::limits::check_memory;
use crate::random::keyed;
use crate::{Control, Result};

/// The code of rare and unseen categories. The frequent ones come before it.
const OTHER_CODE: usize = MAX_BINS - 1;
/// The most items of a list column that become features.
const MAX_ITEMS: usize = 4096;
/// The most classes that get a target encoding of their own.
const MAX_ENCODED_CLASSES: usize = 8;
const FOLDS: usize = 5;
/// Smoothing: a category's mean target includes this many rows at the overall mean.
const PRIOR_ROWS: f64 = 5.0;

/// The indices of the `limit` largest non-zero counts, ascending. Ties go to the lower index.
pub(super) fn most_frequent(counts: &[u64], limit: usize) -> Vec<u32> {
    let mut kept: Vec<_> = (0..counts.len() as u32).filter(|&i| counts[i as usize] > 0).collect();
    if kept.len() > limit {
        kept.select_nth_unstable_by_key(limit, |&index| (Reverse(counts[index as usize]), index));
        kept.truncate(limit);
        kept.sort_unstable();
    }
    kept
}

/// A categorical feature with a code for each frequent category, and one for all the others.
pub(super) fn category_feature(data: &Dataset, field: usize) -> Feature {
    let counts = data.counts(field);
    let (mut codes, mut rows) = (vec![OTHER_CODE as u8; counts.len()], [0.0; MAX_BINS]);
    for (code, category) in most_frequent(counts, OTHER_CODE).into_iter().enumerate() {
        codes[category as usize] = code as u8;
    }
    codes.iter().zip(counts).for_each(|(&code, &count)| rows[code as usize] += count as f64);
    let info = BinInfo::categories(&rows, data.missing(field) as f64);
    Feature {
        source: field as u32,
        rule: BinRule::Lookup { codes, unseen: OTHER_CODE as u8 },
        info,
    }
}

/// An indicator for each frequent item of a list column.
pub(super) fn item_features(data: &Dataset, field: usize) -> impl Iterator<Item = Feature> {
    let info = BinInfo::ordered(vec![0.0, 1.0], &[1.0, 0.0], 0.0);
    let feature =
        move |item| Feature { source: field as u32, rule: BinRule::Item(item), info: info.clone() };
    most_frequent(data.counts(field), MAX_ITEMS).into_iter().map(feature)
}

/// Target encoding: an ordered feature, whose value is the mean target of the row's category.
///
/// A training row gets the mean of the other folds, so that its own target doesn't leak into its
/// features. A new row gets the mean of all folds.
pub(super) struct TargetEncoding {
    pub(super) feature: Feature,
    /// For each category, its code in each fold.
    out_of_fold: Vec<[u8; FOLDS]>,
    seed: u64,
}

fn fold(seed: u64, row: usize) -> usize {
    (keyed(seed, row as u64) % FOLDS as u64) as usize
}

impl TargetEncoding {
    /// The encodings of a column: none if every category has its own code. Otherwise one for
    /// regression or two classes, and one for each of the largest classes if there are more.
    pub(super) fn fit(
        data: &Dataset,
        field: usize,
        seed: u64,
        control: &Control,
    ) -> Result<Vec<Self>> {
        let (categories, totals) = (data.counts(field).len(), data.totals());
        if categories <= OTHER_CODE {
            return Ok(Vec::new());
        }
        check_memory("the categories' mean targets", (categories * FOLDS * 24) as f64)?;
        if data.encoder().classes().is_none() {
            return Ok(vec![Self::fit_one(data, field, seed, |y| y - totals.mean, control)?]);
        }
        let sizes: Vec<_> = totals.classes.iter().map(|weight| weight.to_bits()).collect();
        let classes = most_frequent(&sizes, if sizes.len() > 2 { MAX_ENCODED_CLASSES } else { 1 });
        let encode_class = |class: u32| {
            let overall = totals.classes[class as usize] / totals.weight;
            Self::fit_one(
                data,
                field,
                seed,
                |y| f64::from(y == f64::from(class)) - overall,
                control,
            )
        };
        classes.into_iter().map(encode_class).collect()
    }

    /// Encodes the mean of `centred(target)`, which must be zero over all rows.
    fn fit_one(
        data: &Dataset,
        field: usize,
        seed: u64,
        centred: impl Fn(f64) -> f64,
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
                folds[fold].0 += weight * centred(block.targets[row]);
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
        let (edges, info) = Edges::fit(&sample, 0.0);
        let codes = sums.iter().map(|folds| edges.code(mean(folds, FOLDS))).collect();
        let out_of_fold = |folds| std::array::from_fn(|fold| edges.code(mean(folds, fold)));
        let rule = BinRule::Lookup { codes, unseen: edges.code(0.0) };
        let feature = Feature { source: field as u32, rule, info };
        Ok(Self { feature, out_of_fold: sums.iter().map(out_of_fold).collect(), seed })
    }

    /// Overwrites the codes of the training rows from `first` on with their out-of-fold codes.
    pub(super) fn encode_out_of_fold(&self, first: usize, categories: &[u32], out: &mut [u8]) {
        for ((out, &category), row) in out.iter_mut().zip(categories).zip(first..) {
            if let Some(codes) = self.out_of_fold.get(category as usize) {
                *out = codes[fold(self.seed, row)];
            }
        }
    }
}
