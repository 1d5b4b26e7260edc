//! Splits a dataset into packed training rows and a holdout for validation.

use super::layout::{Layout, RESERVED};
use super::network::{Shape, TrainerParams};
use super::objective::Objective;
use super::packed::{PackedRows, RowLoader, UnseenMasking};
use super::rows::Rows;
use super::statistics::Statistics;
use crate::data::STREAM_BUDGET;
use crate::random::keyed;
use crate::{Control, Dataset, Result};

/// The largest holdout, and the smallest that is worth validating on.
pub(super) const MAX_HOLDOUT_ROWS: usize = 50_000;
const MIN_HOLDOUT_ROWS: f64 = 8.0;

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

/// Each feature's [`UnseenMasking`] probability, in 65,536ths: `1 / (1 + 2 n)` for a category that
/// occurs in `n` rows.
pub(super) fn masking_probabilities(layout: &Layout, statistics: &Statistics) -> Vec<u16> {
    if layout.knots.is_empty() {
        return Vec::new();
    }
    let mut probabilities = vec![0; layout.features()];
    for (&start, column) in layout.starts.iter().zip(&statistics.columns) {
        for (probability, &rows) in
            probabilities[(start + RESERVED) as usize..].iter_mut().zip(&column.counts)
        {
            *probability = (65_536.0 / (1.0 + 2.0 * rows.max(1) as f64)).ceil() as u16;
        }
    }
    probabilities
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
    /// Returns the training rows and a holdout of about `fraction` of the rows. A hash of the seed
    /// and the row's index decides where it goes.
    pub(super) fn pack(
        &self,
        data: &Dataset<'_>,
        fraction: f64,
        seed: u64,
        control: &Control<'_>,
    ) -> Result<[PackedRows; 2]> {
        let budget = if self.may_spill && data.is_spilled() { STREAM_BUDGET } else { usize::MAX };
        let mut parts = [(); 2].map(|()| PackedRows::new(budget, self.layout.has_values));
        let (limit, key) = ((fraction * u64::MAX as f64) as u64, keyed(seed, 1));
        let mut rows = Rows::default();
        data.for_each_block(|first, block| {
            control.check()?;
            self.layout.pack(&block.features, &mut rows);
            for (row, &target) in block.targets.iter().enumerate() {
                let class = if let Objective::SquaredError { .. } = self.objective {
                    0
                } else {
                    target as usize
                };
                let weight = (f64::from(block.weight(row)) * self.weight_factors[class]) as f32;
                // The first row is never held out, so the training set can't be empty.
                let held_out = keyed(key, (first + row) as u64) < limit && first + row > 0;
                parts[usize::from(held_out)].push(
                    rows.row(row),
                    self.objective.standardise(target),
                    weight,
                )?;
            }
            Ok(())
        })?;
        parts.iter_mut().try_for_each(PackedRows::flush)?;
        Ok(parts)
    }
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
    /// Set for a holdout, but not for an `eval_set`. A category that occurs only in one held-out
    /// row is in the vocabulary but untrained, so it is read as unseen.
    pub(super) masking: Option<UnseenMasking<'a>>,
}

impl Validation<'_> {
    pub(super) fn read(&self, segments: &[usize], rows: &mut Rows) -> Result<()> {
        self.subset.packed.read(segments, rows)?;
        if let Some(UnseenMasking { layout, probabilities }) =
            self.masking.filter(|masking| !masking.probabilities.is_empty())
        {
            for id in rows.ids.iter_mut().filter(|id| probabilities[**id as usize] >= u16::MAX / 3)
            {
                *id = layout.starts[layout.field_of(*id)];
            }
        }
        Ok(())
    }
}
