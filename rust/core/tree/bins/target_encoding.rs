//! Target encoding: an ordered feature, whose value is the mean target of the row's category.
//!
//! A new row gets the mean of all training rows. A training row gets the mean of the other folds,
//! so that its own target is not among its features.
//!
//! That is not enough for a tree that is scored on rows which it left out: their targets would be
//! in the features of the rows that it learns from. So each such tree gets codes of its own,
//! computed without them (see [`BinnedMatrix::reencoded`](super::BinnedMatrix::reencoded)).

use std::sync::Arc;

use super::categorical::{OTHER_CODE, most_frequent};
use super::{BinRule, Edges, Feature};
use crate::data::{Dataset, Features, span};
use crate::file::{Reader, Writer, check};
use crate::limits::check_memory;
use crate::{Control, Result};

/// The number of folds. As a row's fold, it means that the row is left out.
pub(crate) const FOLDS: u8 = 5;
/// The most classes that get a target encoding of their own.
const MAX_ENCODED_CLASSES: usize = 8;
/// Smoothing: a category's mean target includes this many rows at the overall mean.
const PRIOR_ROWS: f64 = 5.0;

/// The targets and weights of the training rows.
#[derive(Debug)]
pub(super) struct Targets {
    values: Vec<f64>,
    weights: Option<Vec<f32>>,
}

/// The rows of category `c` are `rows[span(ends, c)]`.
#[derive(Debug)]
struct RowsByCategory {
    rows: Vec<u32>,
    ends: Vec<usize>,
}

/// What it takes to compute the training codes of one encoded feature.
#[derive(Debug)]
pub(crate) struct TargetEncoding {
    categories: Arc<RowsByCategory>,
    pub(super) targets: Arc<Targets>,
    /// The class whose share is encoded, or `None` for the mean of a regression target.
    class: Option<u32>,
    /// That share or mean over all rows, and its weight in each category's.
    overall: f64,
    prior: f64,
    edges: Edges,
}

/// Fits the target encodings of a dataset's columns.
pub(super) struct TargetEncoder<'a> {
    data: &'a Dataset<'a>,
    targets: Arc<Targets>,
    /// Each row's fold.
    pub(super) folds: Vec<u8>,
}

/// Whether a field has categories that lack a code of their own.
pub(super) fn is_encoded(data: &Dataset, field: usize) -> bool {
    data.counts(field).len() > OTHER_CODE
}

impl<'a> TargetEncoder<'a> {
    pub(super) fn new(data: &'a Dataset<'a>, seed: u64, control: &Control) -> Result<Self> {
        let folds = data.groups(control)?.fold_numbers(FOLDS.into(), seed);
        let (values, weights) = data.targets()?;
        let folds = folds.into_iter().map(|fold| fold as u8).collect();
        Ok(Self { data, targets: Arc::new(Targets { values, weights }), folds })
    }

    /// The encodings of a column: one for regression or two classes, and one for each of the
    /// largest classes if there are more.
    pub(super) fn fit(
        &self,
        field: usize,
        control: &Control,
    ) -> Result<Vec<(Feature, TargetEncoding)>> {
        let (categories, totals) =
            (Arc::new(self.rows_by_category(field, control)?), self.data.totals());
        let sizes: Vec<_> = totals.classes.iter().map(|weight| weight.to_bits()).collect();
        let classes = most_frequent(&sizes, if sizes.len() > 2 { MAX_ENCODED_CLASSES } else { 1 });
        let encode = |class: Option<u32>| {
            let mut encoding = TargetEncoding {
                categories: categories.clone(),
                targets: self.targets.clone(),
                class,
                overall: class.map_or(totals.mean, |c| totals.classes[c as usize] / totals.weight),
                prior: PRIOR_ROWS * totals.weight / totals.rows as f64,
                edges: Edges::new(&[]),
            };
            control.check()?;
            Ok((encoding.fit_bins(field, &self.folds), encoding))
        };
        match self.data.encoder().classes() {
            Some(_) => classes.into_iter().map(Some).map(encode).collect(),
            None => Ok(vec![encode(None)?]),
        }
    }

    fn rows_by_category(&self, field: usize, control: &Control) -> Result<RowsByCategory> {
        check_memory("the rows of each category", 4.0 * self.data.rows() as f64)?;
        let (mut ends, mut total) = (Vec::new(), 0);
        for &count in self.data.counts(field) {
            ends.push(total);
            total += count as usize;
        }
        let mut rows = vec![0; total];
        self.data.for_each_block(|first, block| {
            let Features::Columns(columns) = &block.features else { return Ok(()) };
            for (row, &category) in (first as u32..).zip(columns[field].codes()) {
                if let Some(end) = ends.get_mut(category as usize) {
                    rows[*end] = row;
                    *end += 1;
                }
            }
            control.check()
        })?;
        Ok(RowsByCategory { rows, ends })
    }
}

/// A category's sums of the weighted, centred targets and of the weights, in each fold. The last
/// entry is that of the rows left out, and is never read.
type FoldSums = [(f64, f64); FOLDS as usize + 1];

impl TargetEncoding {
    #[inline(always)]
    fn for_each_category(&self, folds: &[u8], mut visit: impl FnMut(&[u32], &FoldSums)) {
        let Targets { values, weights } = &*self.targets;
        for category in 0..self.categories.ends.len() {
            let rows = &self.categories.rows[span(&self.categories.ends, category)];
            let mut sums = FoldSums::default();
            for row in rows.iter().map(|&row| row as usize) {
                let y = self.class.map_or(values[row], |c| f64::from(values[row] == f64::from(c)));
                let weight = weights.as_ref().map_or(1.0, |weights| weights[row].into());
                let fold = &mut sums[usize::from(folds[row])];
                *fold = (fold.0 + weight * (y - self.overall), fold.1 + weight);
            }
            visit(rows, &sums);
        }
    }

    /// Chooses the edges, from the values of evenly spaced rows. Returns the feature of new rows.
    fn fit_bins(&mut self, field: usize, folds: &[u8]) -> Feature {
        let (mut sample, mut means, step) = (Vec::new(), Vec::new(), folds.len().div_ceil(1 << 16));
        self.for_each_category(folds, |rows, sums| {
            let sampled = rows.iter().map(|&row| row as usize).filter(|row| row % step == 0);
            sample.extend(sampled.map(|row| mean(sums, folds[row], self.prior)));
            means.push(mean(sums, FOLDS, self.prior));
        });
        let (edges, info) = Edges::fit(&sample, 0.0);
        let codes = means.into_iter().map(|mean| edges.code(mean)).collect();
        let rule = BinRule::Lookup { codes, unseen: edges.code(0.0) };
        self.edges = edges;
        Feature { source: field as u32, rule, info }
    }

    /// Overwrites the code of each row that has a category with that of the other folds' mean.
    /// `share` of the rows are in a fold, and the smoothing shrinks with it.
    pub(super) fn encode(&self, folds: &[u8], share: f64, out: &mut [u8]) {
        let prior = self.prior * share;
        self.for_each_category(folds, |rows, sums| {
            let code = |fold: u8| self.edges.code(mean(sums, fold, prior));
            if rows.len() <= usize::from(FOLDS) {
                rows.iter().for_each(|&row| out[row as usize] = code(folds[row as usize]));
            } else {
                let codes: [u8; FOLDS as usize + 1] = std::array::from_fn(|fold| code(fold as u8));
                rows.iter()
                    .for_each(|&row| out[row as usize] = codes[usize::from(folds[row as usize])]);
            }
        });
    }

    pub(super) fn write(&self, w: &mut Writer) {
        w.entry("settings", &(self.class, self.overall, self.prior));
        w.array("edges", self.edges.as_slice());
        w.array("rows", &self.categories.rows);
        w.array("ends", &Vec::from_iter(self.categories.ends.iter().map(|&end| end as u32)));
    }

    /// Reads the encoding of a feature with this many bins.
    pub(super) fn read(r: &Reader, targets: Arc<Targets>, bins: usize) -> Result<Self> {
        let (class, overall, prior) = r.entry("settings")?;
        let (edges, rows) = (r.floats::<f64>("edges", bins.max(1) - 1)?, r.array::<u32>("rows")?);
        let ends = Vec::from_iter(r.array::<u32>("ends")?.into_iter().map(|end| end as usize));
        let known = rows.iter().all(|&row| (row as usize) < targets.values.len());
        let ordered = ends.is_sorted() && edges.is_sorted_by(|a, b| a < b);
        check(known && ordered && ends.last() == Some(&rows.len()), "the target encoding")?;
        let categories = Arc::new(RowsByCategory { rows, ends });
        Ok(Self { categories, targets, class, overall, prior, edges: Edges::new(&edges) })
    }
}

/// The smoothed, centred mean target of all folds but `without`.
#[inline(always)]
fn mean(sums: &FoldSums, without: u8, prior: f64) -> f64 {
    let mut others = *sums;
    others[usize::from(without)] = (0.0, 0.0);
    let add = |a: (f64, f64), b: &(f64, f64)| (a.0 + b.0, a.1 + b.1);
    let (sum, weight) = others[..FOLDS.into()].iter().fold((0.0, prior), add);
    sum / weight
}

impl Targets {
    pub(super) fn write(&self, w: &mut Writer) {
        w.array("values", &self.values);
        self.weights.iter().for_each(|weights| w.array("weights", weights));
    }

    pub(super) fn read(r: &Reader, rows: usize) -> Result<Self> {
        let weights = r.has("weights").then(|| r.floats("weights", rows)).transpose()?;
        Ok(Self { values: r.floats("values", rows)?, weights })
    }
}
