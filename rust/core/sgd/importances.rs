//! Feature importances of any network: how much shuffling a column changes the raw scores.
//!
//! Training rows are paired at random. For each column in which a pair differs, the first row takes
//! that column from the second, its *donor*, with all the fields that are derived from it. The mean
//! size of the change of the score is the column's importance. The number of pairs follows the cost
//! of training, so that this adds little to it.

use std::ops::Range;

use super::fitted::SgdModel;
use super::holdout::Subset;
use super::layout::Layout;
use super::network::Network;
use super::packed::{PackedRows, UnseenMasking};
use super::remap::remap_features;
use super::rows::Rows;
use crate::data::Encoder;
use crate::file::{Reader, Writer, check};
use crate::random::keyed;
use crate::{Control, Result, parallel};

/// One row is scored for every so many that were trained on.
const TRAINED_PER_SCORED: usize = 8;
/// A `fit` counts as having trained on at least this many rows.
pub(super) const MIN_FIT_ROWS: usize = 50_000;
/// The most pairs of one measurement. Earlier measurements together count as no more than this.
const MAX_PAIRS: usize = 2048;
const PAIRS_PER_TASK: usize = 32;
/// The most features of the rows that are scored at once.
const MAX_BATCH_FEATURES: usize = 1 << 16;

/// The mean change of the raw score for each column that is read, or for each slot.
#[derive(Clone, Debug)]
pub(super) struct Importances {
    changes: Vec<f32>,
    /// The number of pairs behind the means.
    pairs: usize,
}

impl Importances {
    /// Those of a sparse model that now has this many slots, among which the earlier ones moved.
    pub(super) fn of_slots(&self, new_slots: &[u32], slots: usize) -> Self {
        let mut changes = vec![0.0; slots];
        remap_features(&self.changes, new_slots, 1, &mut changes);
        Self { changes, ..*self }
    }

    /// The mean of two measurements.
    pub(super) fn pooled(self, mut later: Self) -> Self {
        let pairs = self.pairs + later.pairs;
        let share = self.pairs as f32 / pairs.max(1) as f32;
        later.changes.iter_mut().for_each(|change| *change *= 1.0 - share);
        later.changes.iter_mut().zip(self.changes).for_each(|(sum, old)| *sum += share * old);
        Self { pairs, ..later }
    }

    /// Each column's position, and its share of the changes.
    pub(super) fn shares(&self, encoder: &Encoder) -> Vec<(usize, f64)> {
        let changes = self.changes.iter().map(|&change| f64::from(change));
        let total = changes.clone().sum::<f64>().max(f64::MIN_POSITIVE);
        changes.enumerate().map(|(at, change)| (encoder.position(at), change / total)).collect()
    }

    pub(super) fn write(&self, writer: &mut Writer) {
        writer.array("importances", &self.changes);
        writer.entry("importance_pairs", &self.pairs);
    }

    pub(super) fn read(encoder: &Encoder, reader: &Reader<'_>) -> Result<Option<Self>> {
        if !reader.has("importances") {
            return Ok(None);
        }
        let changes: Vec<f32> = reader.floats("importances", encoder.primary_width())?;
        check(changes.iter().all(|&change| change >= 0.0), "the importances")?;
        Ok(Some(Self { changes, pairs: reader.entry::<u32>("importance_pairs")? as usize }))
    }
}

/// A feature of a [`RowPair`].
#[derive(Clone, Copy)]
struct Entry {
    /// Its field or slot, and the primary field of that.
    field: u32,
    column: u32,
    from_donor: bool,
    id: u32,
    value: f32,
}

/// The features of a row and of its donor, and the columns that are to be exchanged.
#[derive(Default)]
pub(crate) struct RowPair {
    /// The entries in the order of their fields, as a row has them, and in that of their columns.
    by_field: Vec<Entry>,
    by_column: Vec<Entry>,
    /// The entries of each column to exchange, in `by_column`.
    columns: Vec<Range<usize>>,
    has_values: bool,
}

impl RowPair {
    /// Takes two of `rows`, and lists the columns in which they differ.
    fn set(&mut self, (encoder, layout): (&Encoder, &Layout), rows: &Rows, pair: [usize; 2]) {
        self.has_values = layout.has_values;
        self.by_field.clear();
        for (row, from_donor) in pair.into_iter().zip([false, true]) {
            self.by_field.extend(rows.entries(row).map(|(id, value)| {
                let field = if encoder.is_sparse() { id } else { layout.field_of(id as u32) };
                let column = encoder.primary_of(field) as u32;
                Entry { field: field as u32, column, from_donor, id: id as u32, value }
            }));
        }
        self.by_column.clone_from(&self.by_field);
        for (entries, by_column) in [(&mut self.by_field, false), (&mut self.by_column, true)] {
            entries.sort_by_key(|entry| if by_column { entry.column } else { entry.field });
        }
        self.columns.clear();
        let mut start = 0;
        for entries in self.by_column.chunk_by(|a, b| a.column == b.column) {
            let (own, donated) = entries.split_at(entries.partition_point(|e| !e.from_donor));
            let content = |entry: &Entry| (entry.id, entry.value);
            if own.iter().map(content).ne(donated.iter().map(content)) {
                self.columns.push(start..start + entries.len());
            }
            start += entries.len();
        }
    }

    /// The ids and values of the first row.
    pub(crate) fn own(&self) -> impl Iterator<Item = (u32, f32)> {
        self.by_field.iter().filter(|entry| !entry.from_donor).map(|entry| (entry.id, entry.value))
    }

    /// The ids and values of one of the columns: with -1 for the row's, and 1 for the donor's.
    pub(crate) fn exchanged(&self, column: usize) -> impl Iterator<Item = ((u32, f32), f32)> {
        let entries = self.by_column[self.columns[column].clone()].iter();
        entries.map(|entry| ((entry.id, entry.value), if entry.from_donor { 1.0 } else { -1.0 }))
    }

    fn column(&self, entries: &Range<usize>) -> u32 {
        self.by_column[entries.start].column
    }

    /// Appends the first row to `rows`, with the donor's features for `column`.
    fn push(&self, column: Option<u32>, rows: &mut Rows) {
        for entry in self.by_field.iter().filter(|e| e.from_donor == (Some(e.column) == column)) {
            rows.ids.push(entry.id);
            rows.values.extend(self.has_values.then_some(entry.value));
        }
        rows.ends.push(rows.ids.len());
    }
}

/// [`Network::score_changes`] by scoring the row again for each column.
pub(super) fn rescored_changes(
    pair: &RowPair,
    score: &mut dyn FnMut(&Rows, &mut [f32]),
    out: &mut [f32],
) {
    let (outputs, mut rows) = (out.len() / pair.columns.len(), Rows::default());
    let mut own = vec![0.0; outputs];
    pair.push(None, &mut rows);
    score(&rows, &mut own);
    let batch = MAX_BATCH_FEATURES.div_ceil(pair.by_field.len());
    for (columns, out) in pair.columns.chunks(batch).zip(out.chunks_mut(batch * outputs)) {
        rows.clear();
        columns.iter().for_each(|entries| pair.push(Some(pair.column(entries)), &mut rows));
        score(&rows, out);
    }
    out.iter_mut().zip(own.iter().cycle()).for_each(|(score, own)| *score -= own);
}

/// The mean size of the changes of a row's raw scores. What the scores of several classes have in
/// common changes no probability, so it is left out.
fn size(changes: &[f32]) -> f64 {
    let count = changes.len() as f32;
    let common = if changes.len() > 1 { changes.iter().sum::<f32>() / count } else { 0.0 };
    let size = changes.iter().map(|change| (change - common).abs()).sum::<f32>() / count;
    if size.is_finite() { size.into() } else { 0.0 }
}

/// [`Network::score_changes`], with buffers of its own.
type ScoreChanges<'a> = Box<dyn FnMut(&RowPair, &mut [f32]) + 'a>;

/// What a measurement needs of a model, without the type of its network.
struct Measured<'a> {
    encoder: &'a Encoder,
    layout: &'a Layout,
    outputs: usize,
    cost_of_changes: fn(usize) -> usize,
    scorer: &'a (dyn Fn() -> ScoreChanges<'a> + Sync),
}

impl Measured<'_> {
    /// Measures the importances on some of `rows`, in about the time of scoring `budget` rows.
    fn measure(
        &self,
        rows: &PackedRows,
        budget: usize,
        seed: u64,
        control: &Control<'_>,
    ) -> Result<Importances> {
        let Self { encoder, layout, outputs, .. } = *self;
        let mut sums = vec![0.0; encoder.primary_width()];
        let columns = sums.len().min(rows.row_words());
        let cost = (self.cost_of_changes)(columns);
        let pairs =
            (budget / cost).clamp(1, MAX_PAIRS).min(rows.rows().saturating_sub(1) * rows.rows());
        // Of a pair that costs more than a whole fit may spend, every `step`-th column is measured.
        let step = cost.div_ceil(budget.max(MIN_FIT_ROWS / TRAINED_PER_SCORED));

        // Neighbouring rows are stored together and may be alike, so many more are shuffled.
        let (subset, mut sample) = (Subset::all(rows).subsample(8 * pairs + 64), Rows::default());
        let masking = UnseenMasking { layout, probabilities: &[] };
        subset.loader(masking, seed).fill(subset.rows().min(pairs + 1), &mut sample)?;

        let task = |first: usize| {
            let (mut score_changes, mut pair) = ((self.scorer)(), RowPair::default());
            let (mut changes, mut found, mut weights) = (Vec::new(), Vec::new(), 0.0);
            for at in first..pairs.min(first + PAIRS_PER_TASK) {
                control.check()?;
                let both = [at, at + 1 + at / sample.len()].map(|row| row % sample.len());
                let weight: f64 = both.iter().map(|&row| f64::from(sample.weights[row])).product();
                weights += weight;
                pair.set((encoder, layout), &sample, both);
                let mut draw = keyed(seed, at as u64) as usize % step;
                pair.columns.retain(|_| {
                    draw = (draw + 1) % step;
                    draw == 0
                });
                if pair.columns.is_empty() {
                    continue;
                }
                changes.resize(pair.columns.len() * outputs, 0.0);
                score_changes(&pair, &mut changes);
                let sizes = changes.chunks(outputs).map(|one| step as f64 * weight * size(one));
                found.extend(pair.columns.iter().map(|entries| pair.column(entries)).zip(sizes));
            }
            Ok((found, weights))
        };
        let mut total = f64::MIN_POSITIVE;
        for (found, weights) in parallel::try_map((0..pairs).step_by(PAIRS_PER_TASK), task)? {
            found.into_iter().for_each(|(column, size)| sums[column as usize] += size);
            total += weights;
        }
        let mean = |sum: f64| ((sum / total) as f32).min(f32::MAX / 2.0);
        Ok(Importances { changes: sums.into_iter().map(mean).collect(), pairs })
    }
}

impl<N: Network> SgdModel<N> {
    /// Measures the importances on a sample of `rows`, after training on `trained` rows, and pools
    /// them with those of earlier batches.
    pub(super) fn with_importances(
        mut self,
        rows: &PackedRows,
        trained: usize,
        seed: u64,
        control: &Control<'_>,
    ) -> Result<Self> {
        let network = &self.network;
        let scorer = || -> ScoreChanges<'_> {
            let mut scratch = N::Scratch::default();
            Box::new(move |pair, out| network.score_changes(pair, &mut scratch, out))
        };
        let measured = Measured {
            encoder: &self.encoder,
            layout: &self.layout,
            outputs: self.objective.outputs(),
            cost_of_changes: N::cost_of_changes,
            scorer: &scorer,
        };
        let latest = measured.measure(rows, trained / TRAINED_PER_SCORED, seed, control)?;
        self.importances = Some(match self.importances.take() {
            Some(old) => Importances { pairs: old.pairs.min(MAX_PAIRS), ..old }.pooled(latest),
            None => latest,
        });
        Ok(self)
    }
}
