//! A dataset made ready for training: packed rows to learn, and others to validate on.

use super::layout::{Layout, RESERVED};
use super::network::{Schedule, Shape};
use super::objective::Link;
use super::packed::{Dropout, Feed, Packed};
use super::rows::Rows;
use super::statistics::Statistics;
use crate::data::STREAM_BUDGET;
use crate::random::keyed;
use crate::{Control, Dataset, Result};

/// The most rows that are held out, and the fewest that are worth it.
pub(super) const HOLDOUT_ROWS: usize = 50_000;
const FEWEST_HELD_OUT: f64 = 8.0;

/// What multiplies the weight of a row of each class, or of every row of a regression, so that the
/// weights of the first fit have a mean of 1.
pub(super) fn weight_factors(
    schedule: &Schedule,
    shape: &Shape<'_>,
    statistics: &Statistics,
) -> Result<Vec<f64>> {
    let totals = &statistics.totals;
    let (mut factors, total) = match shape.encoder.classes().zip(schedule.class_weight.as_ref()) {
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

/// A category in `n` rows gives way to the fallback with the chance `1 / (1 + 2 n)`.
pub(super) fn dropout_chances(layout: &Layout, statistics: &Statistics) -> Vec<u16> {
    if layout.knots.is_empty() {
        return Vec::new();
    }
    let mut chances = vec![0; layout.features()];
    for (&start, column) in layout.starts.iter().zip(&statistics.columns) {
        for (chance, &rows) in chances[(start + RESERVED) as usize..].iter_mut().zip(&column.counts)
        {
            *chance = (65_536.0 / (1.0 + 2.0 * rows.max(1) as f64)).ceil() as u16;
        }
    }
    chances
}

/// The share of `rows` to hold out, which is zero if they are too few.
pub(super) fn holdout_share(schedule: &Schedule, rows: usize) -> f64 {
    let share = schedule.validation_fraction.min(HOLDOUT_ROWS as f64 / rows as f64);
    if share * (rows as f64) < FEWEST_HELD_OUT { 0.0 } else { share }
}

/// How a dataset's rows become a network's.
#[derive(Clone, Copy)]
pub(super) struct Packer<'a> {
    pub(super) layout: &'a Layout,
    pub(super) link: Link,
    pub(super) factors: &'a [f64],
    /// Whether the packed rows go to disk if the dataset's did.
    pub(super) may_spill: bool,
}

impl Packer<'_> {
    /// The rows to learn, and a `share` of rows that their numbers and the seed pick.
    pub(super) fn pack(
        &self,
        data: &Dataset<'_>,
        share: f64,
        seed: u64,
        control: &Control<'_>,
    ) -> Result<[Packed; 2]> {
        let budget = if self.may_spill && data.is_spilled() { STREAM_BUDGET } else { usize::MAX };
        let mut parts = [(); 2].map(|()| Packed::new(budget, self.layout.has_values));
        let (limit, key) = ((share * u64::MAX as f64) as u64, keyed(seed, 1));
        let mut rows = Rows::default();
        data.for_each_block(|first, block| {
            control.check()?;
            self.layout.pack(&block.features, &mut rows);
            for (row, &target) in block.targets.iter().enumerate() {
                let class = if let Link::Identity { .. } = self.link { 0 } else { target as usize };
                let weight = (f64::from(block.weight(row)) * self.factors[class]) as f32;
                // The first row always trains, so there is one.
                let held = keyed(key, (first + row) as u64) < limit && first + row > 0;
                parts[usize::from(held)].push(
                    rows.row(row),
                    self.link.standardise(target),
                    weight,
                )?;
            }
            Ok(())
        })?;
        parts.iter_mut().try_for_each(Packed::close)?;
        Ok(parts)
    }
}

/// Some segments of packed rows.
#[derive(Clone)]
pub(super) struct Part<'a> {
    pub(super) packed: &'a Packed,
    pub(super) segments: Vec<usize>,
}

impl<'a> Part<'a> {
    pub(super) fn all(packed: &'a Packed) -> Self {
        Self { packed, segments: (0..packed.row_ends.len()).collect() }
    }

    /// Segments spread evenly over these, with about this many rows between them.
    pub(super) fn about(&self, rows: usize) -> Self {
        let all = self.segments.len();
        let wanted =
            (all as f64 * (rows as f64 / self.rows().max(1) as f64).min(1.0)).ceil() as usize;
        let segments = (0..wanted).map(|at| self.segments[(2 * at + 1) * all / (2 * wanted)]);
        Self { packed: self.packed, segments: segments.collect() }
    }

    pub(super) fn rows(&self) -> usize {
        self.packed.rows_in(&self.segments)
    }

    pub(super) fn feed(&'a self, dropout: Dropout<'a>, seed: u64) -> Feed<'a> {
        Feed::new(self.packed, &self.segments, dropout, seed)
    }
}

/// Rows to validate on.
#[derive(Clone)]
pub(super) struct Validation<'a> {
    pub(super) part: Part<'a>,
    /// For rows held out from the dataset: the categories that no other row has are in the
    /// vocabulary but untrained, so they are read as unseen.
    pub(super) dropout: Option<Dropout<'a>>,
}

impl Validation<'_> {
    pub(super) fn read(&self, segments: &[usize], rows: &mut Rows) -> Result<()> {
        self.part.packed.read(segments, rows)?;
        if let Some(Dropout { layout, chances }) = self.dropout.filter(|d| !d.chances.is_empty()) {
            for id in rows.ids.iter_mut().filter(|id| chances[**id as usize] >= u16::MAX / 3) {
                *id = layout.starts[layout.field_of(*id)];
            }
        }
        Ok(())
    }
}
