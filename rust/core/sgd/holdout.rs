//! Splits a dataset into packed training rows and a holdout for validation.

use super::layout::Layout;
use super::network::{Shape, TrainerParams};
use super::objective::Objective;
use super::packed::{PackedRows, RowLoader, UnseenMasking};
use super::rows::Rows;
use super::statistics::Statistics;
use crate::data::{Block, Holdout, STREAM_BUDGET};
use crate::{Control, Dataset, Result, parallel};

/// The largest holdout, and the smallest that is worth validating on.
pub(super) const MAX_HOLDOUT_ROWS: usize = 50_000;
const MIN_HOLDOUT_ROWS: f64 = 8.0;
/// Copies are merged if at most this many rows differ, which bounds the memory that it takes.
/// Among more, they are only held out together.
pub(super) const MAX_MERGED_ROWS: usize = 400_000;

/// The multiplier of the sample weights: one for each class, or a single one for regression. It
/// applies `class_weight`, and scales the weights of the first fit to a mean of 1.
pub(super) fn weight_factors(
    settings: &TrainerParams,
    shape: &Shape<'_>,
    statistics: &Statistics,
) -> Result<Vec<f64>> {
    let totals = &statistics.totals;
    let (mut factors, total) = match shape.encoder.classes().zip(settings.class_weight.as_ref()) {
        Some((classes, weights)) => {
            let factors = weights.resolve(classes, &totals.classes)?;
            let total =
                factors.iter().zip(&totals.classes).map(|(factor, total)| factor * total).sum();
            (factors, total)
        }
        None => (vec![1.0; shape.encoder.outputs()], totals.weight),
    };
    factors.iter_mut().for_each(|factor| *factor *= totals.rows as f64 / total);
    Ok(factors)
}

/// The fraction of `rows` to hold out, or zero if the holdout would be too small.
pub(super) fn holdout_fraction(settings: &TrainerParams, rows: usize) -> f64 {
    let fraction = settings.validation_fraction.min(MAX_HOLDOUT_ROWS as f64 / rows as f64);
    if fraction * (rows as f64) < MIN_HOLDOUT_ROWS { 0.0 } else { fraction }
}

/// Converts a dataset's rows to feature ids, standardised targets and scaled weights.
#[derive(Clone, Copy)]
pub(super) struct Packer<'a> {
    pub(super) layout: &'a Layout,
    pub(super) objective: Objective,
    pub(super) weight_factors: &'a [f64],
    /// Whether to spill the packed rows to disk when the dataset is spilled.
    pub(super) may_spill: bool,
}

impl Packer<'_> {
    /// Packs all the rows.
    pub(super) fn pack(&self, data: &Dataset<'_>, control: &Control<'_>) -> Result<PackedRows> {
        Ok(self.split(data, None, control)?.rows)
    }

    fn convert(&self, block: &Block, rows: &mut Rows) {
        self.layout.pack(&block.features, rows);
        let classifies = !matches!(self.objective, Objective::SquaredError { .. });
        rows.targets.extend(block.targets.iter().map(|&target| self.objective.standardise(target)));
        rows.weights.extend(block.targets.iter().enumerate().map(|(row, &target)| {
            let class = if classifies { target as usize } else { 0 };
            (f64::from(block.weight(row)) * self.weight_factors[class]) as f32
        }));
    }

    /// Packs the training rows and the held-out rows apart.
    pub(super) fn split(
        &self,
        data: &Dataset<'_>,
        holdout: Option<&Holdout<'_>>,
        control: &Control<'_>,
    ) -> Result<PackedSplit> {
        let budget = if self.may_spill && data.is_spilled() { STREAM_BUDGET } else { usize::MAX };
        let mut parts = [(); 2].map(|()| PackedRows::new(budget, self.layout.has_values));
        let has_groups = holdout.is_some_and(Holdout::has_groups) && !data.encoder().is_sparse();
        let mut is_trained = has_groups.then(|| vec![false; self.layout.features()]);
        // A block's rows are stored while the next one's are converted.
        let mut store = |(rows, sides): &(Rows, Vec<bool>)| {
            (0..rows.len()).try_for_each(|row| {
                let held_out = sides.get(row) == Some(&true);
                if let Some(is_trained) = is_trained.as_mut().filter(|_| !held_out) {
                    rows.row(row).0.iter().for_each(|&id| is_trained[id as usize] = true);
                }
                parts[usize::from(held_out)].push(
                    rows.row(row),
                    rows.targets[row],
                    rows.weights[row],
                )
            })
        };
        let (mut earlier, mut latest): ((Rows, Vec<bool>), (Rows, Vec<bool>)) = Default::default();
        data.for_each_block(|first, block| {
            control.check()?;
            let convert = || {
                self.convert(block, &mut latest.0);
                latest.1 = holdout.map_or(Vec::new(), |holdout| holdout.contains(first, block));
            };
            parallel::join(convert, || store(&earlier)).1?;
            std::mem::swap(&mut earlier, &mut latest);
            Ok(())
        })?;
        store(&earlier)?;
        parts.iter_mut().try_for_each(PackedRows::flush)?;
        let [rows, held_out] = parts;
        Ok(PackedSplit { rows, held_out, is_trained })
    }
}

pub(super) struct PackedSplit {
    pub(super) rows: PackedRows,
    pub(super) held_out: PackedRows,
    /// Whether some training row has each feature, if groups of a table's rows were held out.
    pub(super) is_trained: Option<Vec<bool>>,
}

/// A subset of packed rows, as a list of segments.
#[derive(Clone)]
pub(super) struct Subset<'a> {
    pub(super) packed: &'a PackedRows,
    pub(super) segments: Vec<usize>,
}

impl<'a> Subset<'a> {
    pub(super) fn all(packed: &'a PackedRows) -> Self {
        Self { packed, segments: (0..packed.row_ends.len()).collect() }
    }

    /// Evenly spaced segments of this subset, with about `rows` rows in total.
    pub(super) fn subsample(&self, rows: usize) -> Self {
        let all = self.segments.len();
        let wanted =
            (all as f64 * (rows as f64 / self.rows().max(1) as f64).min(1.0)).ceil() as usize;
        let segments = (0..wanted).map(|at| self.segments[(2 * at + 1) * all / (2 * wanted)]);
        Self { packed: self.packed, segments: segments.collect() }
    }

    pub(super) fn rows(&self) -> usize {
        self.packed.rows_in(&self.segments)
    }

    pub(super) fn loader(&'a self, masking: UnseenMasking<'a>, seed: u64) -> RowLoader<'a> {
        RowLoader::new(self.packed, &self.segments, masking, seed)
    }
}

/// The validation set.
#[derive(Clone)]
pub(super) struct Validation<'a> {
    pub(super) subset: Subset<'a>,
    /// The id to read in place of each, since a holdout has features that are in the vocabulary
    /// but untrained. Empty for an `eval_set`, and for sparse rows.
    pub(super) stand_ins: &'a [u32],
}

impl Validation<'_> {
    pub(super) fn read(&self, segments: &[usize], rows: &mut Rows) -> Result<()> {
        self.subset.packed.read(segments, rows)?;
        if !self.stand_ins.is_empty() {
            rows.ids.iter_mut().for_each(|id| *id = self.stand_ins[*id as usize]);
        }
        Ok(())
    }
}
