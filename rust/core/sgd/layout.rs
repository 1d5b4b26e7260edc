//! Maps a row's categories and numbers to feature ids.
//!
//! Each field of a table has a range of ids: one for unseen categories (the *fallback*), one for a
//! missing value, and then one for each category or knot. A sparse model's ids are its slots.

use super::knots;
use super::rows::Rows;
use super::scales::Scales;
use super::statistics::Statistics;
use crate::data::{
    Candidates, Cells, ColumnKind, Encoder, Features, MISSING, SparseRows, UNSEEN, span,
};
use crate::file::{Reader, Writer, check};
use crate::limits::MAX_CATEGORIES;
use crate::{Error, Result};

/// Ids of a field before its first category or knot.
pub(super) const RESERVED: u32 = 2;

/// The knots of a calendar part: one for each hour, weekday and day of the month. They don't depend
/// on the rows, so that `partial_fit` can learn a part of the cycle that comes later.
const CALENDAR_KNOTS: usize = 31;
/// The Euclidean norm of the values of a text's terms, where a category has 1. Most terms are rare,
/// and with less they are still being learned when the other columns begin to overfit.
const TERMS_NORM: f32 = 2.0;

#[derive(Clone, Debug, Default)]
pub(crate) struct Layout {
    /// Each field's first id, and then the number of features.
    pub(super) starts: Vec<u32>,
    /// Each field's knots; none for categories.
    pub(super) knots: Vec<Vec<f64>>,
    /// Whether a field's id for missing values has been trained. If not, a missing category is
    /// the fallback, and a missing number is the middle knot.
    pub(super) has_missing: Vec<bool>,
    /// What brings each slot's training values into [-1, 1].
    pub(super) scales: Scales,
    /// Whether each field holds the terms of a text.
    is_terms: Vec<bool>,
    /// Whether rows carry values. If not, every feature's value is 1.
    pub(super) has_values: bool,
}

impl Layout {
    pub(super) fn new(
        encoder: &Encoder,
        statistics: &Statistics,
        bins: Option<usize>,
    ) -> Result<Self> {
        let max_knots =
            bins.unwrap_or(((statistics.totals.rows as f64).sqrt() as usize / 4).clamp(4, 32));
        let knots =
            |(field, column): (&crate::data::Field, &super::statistics::ColumnStatistics)| {
                if let Some(values) = field.part.values() {
                    knots::spread(values, bins.unwrap_or(CALENDAR_KNOTS))
                } else if field.kind.is_numeric() {
                    knots::choose(&mut column.numbers.clone(), max_knots)
                } else {
                    Vec::new()
                }
            };
        let knots: Vec<_> = encoder.fields().iter().zip(&statistics.columns).map(knots).collect();
        Self { has_missing: vec![false; knots.len()], knots, ..Self::default() }.grown(
            encoder,
            statistics,
            &[],
        )
    }

    /// This layout of `earlier` changed to fit `encoder`, which has read the rows of `statistics`.
    /// Also returns each feature's new id, or `UNSEEN` if it was evicted.
    pub(super) fn updated(
        &self,
        earlier: &Encoder,
        encoder: &Encoder,
        statistics: &Statistics,
    ) -> Result<(Self, Vec<u32>)> {
        let mut ids = if encoder.is_sparse() { encoder.new_codes(earlier, 0) } else { Vec::new() };
        let layout = self.clone().grown(encoder, statistics, &ids)?;
        for (field, (knots, &start)) in self.knots.iter().zip(&layout.starts).enumerate() {
            ids.extend(start..start + RESERVED + knots.len() as u32);
            let id = |code| if code == UNSEEN { UNSEEN } else { start + RESERVED + code };
            ids.extend(encoder.new_codes(earlier, field).into_iter().map(id));
        }
        Ok((layout, ids))
    }

    /// `new_slots` has the new slot of each that this layout has.
    fn grown(
        mut self,
        encoder: &Encoder,
        statistics: &Statistics,
        new_slots: &[u32],
    ) -> Result<Self> {
        for (has_missing, column) in self.has_missing.iter_mut().zip(&statistics.columns) {
            *has_missing |= column.has_missing;
        }
        if encoder.is_sparse() {
            self.scales.grow(new_slots, &statistics.columns[0].counts, &statistics.magnitudes);
        }
        self.assign_ids(encoder)?;
        Ok(self)
    }

    fn assign_ids(&mut self, encoder: &Encoder) -> Result<()> {
        let mut next = 0;
        self.starts = vec![0];
        for (field, knots) in encoder.fields().iter().zip(&self.knots) {
            next += RESERVED as usize + field.vocabulary.len() + knots.len();
            self.starts.push(next as u32);
        }
        if next > 2 * MAX_CATEGORIES {
            return Err(Error::data(format!("the columns make {next} features; lower bins")));
        }
        let plain = |field: &crate::data::Field| field.kind == ColumnKind::Category;
        self.is_terms = encoder.fields().iter().map(|field| field.part.is_terms()).collect();
        self.has_values = encoder.is_sparse() || !encoder.fields().iter().all(plain);
        Ok(())
    }

    pub(crate) fn features(&self) -> usize {
        self.scales.len() + self.starts[self.starts.len() - 1] as usize
    }

    /// The field that owns a table's feature.
    pub(crate) fn field_of(&self, id: u32) -> usize {
        self.starts.partition_point(|&start| start <= id) - 1
    }

    /// Overwrites `out` with the feature ids and values of these rows.
    pub(crate) fn pack(&self, features: &Features, out: &mut Rows) {
        out.clear();
        match features {
            Features::Sparse(rows) => self.pack_sparse(rows, out),
            Features::Columns(all) if self.has_values => {
                self.pack_mixed(all, 0..all.len(), features.rows(), out)
            }
            Features::Columns(all) => {
                let width = all.len();
                out.ends.extend((1..=features.rows()).map(|row| row * width));
                out.ids.resize(features.rows() * width, 0);
                // Strips of rows, so that the ids being written stay in the cache.
                for (strip, ids) in out.ids.chunks_mut(256 * width).enumerate() {
                    for (field, cells) in all.iter().enumerate() {
                        let codes = &cells.codes()[256 * strip..];
                        for (row, &code) in ids.chunks_exact_mut(width).zip(codes) {
                            row[field] = self.category(field, code);
                        }
                    }
                }
            }
        }
    }

    /// Overwrites `context` with the one row of the context, and `own` with the candidates.
    pub(super) fn pack_candidates(
        &self,
        candidates: &Candidates,
        context: &mut Rows,
        own: &mut Rows,
    ) {
        context.clear();
        own.clear();
        match candidates.features() {
            Features::Sparse(rows) => {
                self.pack_sparse(&candidates.sparse_context, context);
                self.pack_sparse(rows, own);
            }
            Features::Columns(all) => {
                self.pack_mixed(all, candidates.context_fields.iter().copied(), 1, context);
                self.pack_mixed(all, candidates.own_fields.iter().copied(), candidates.rows, own);
            }
        }
    }

    #[inline(always)]
    fn category(&self, field: usize, code: u32) -> u32 {
        self.starts[field]
            + match code {
                UNSEEN => 0,
                MISSING => u32::from(self.has_missing[field]),
                _ => RESERVED + code,
            }
    }

    fn pack_mixed(
        &self,
        all: &[Cells],
        fields: impl Iterator<Item = usize> + Clone,
        rows: usize,
        out: &mut Rows,
    ) {
        for row in 0..rows {
            let mut push = |id: u32, value: f32| {
                out.ids.push(id);
                out.values.push(value);
            };
            for field in fields.clone() {
                let (start, knots) = (self.starts[field], &self.knots[field]);
                match &all[field] {
                    Cells::Codes(codes) => push(self.category(field, codes[row]), 1.0),
                    // A list is the mean of its items, and a text has a fixed norm. An empty one is
                    // a missing value.
                    Cells::Lists { ends, codes } => match &codes[span(ends, row)] {
                        [] => push(start + 1, 1.0),
                        items => {
                            let count = items.len() as f32;
                            let share = match self.is_terms[field] {
                                true => TERMS_NORM / count.sqrt(),
                                false => 1.0 / count,
                            };
                            items.iter().for_each(|&code| push(self.category(field, code), share));
                        }
                    },
                    Cells::Numbers(_) if knots.is_empty() => push(start + 1, 1.0),
                    Cells::Numbers(numbers) if numbers[row].is_nan() => {
                        let middle = RESERVED + knots.len() as u32 / 2;
                        push(start + if self.has_missing[field] { 1 } else { middle }, 1.0);
                    }
                    Cells::Numbers(numbers) => {
                        let (knot, share) = knots::locate(knots, numbers[row]);
                        push(start + RESERVED + knot as u32, 1.0 - share);
                        if share > 0.0 {
                            push(start + RESERVED + knot as u32 + 1, share);
                        }
                    }
                }
            }
            out.ends.push(out.ids.len());
        }
    }

    fn pack_sparse(&self, rows: &SparseRows, out: &mut Rows) {
        for row in 0..rows.ends.len() {
            let (slots, values) = rows.row(row);
            for (&slot, &value) in slots.iter().zip(values) {
                if let Some(scaled) = self.scales.apply(slot, value) {
                    out.ids.push(slot);
                    out.values.push(scaled);
                }
            }
            out.ends.push(out.ids.len());
        }
    }

    pub(super) fn write(&self, writer: &mut Writer) {
        let counts: Vec<u32> = self.knots.iter().map(|knots| knots.len() as u32).collect();
        let has_missing: Vec<u8> = self.has_missing.iter().map(|&flag| flag.into()).collect();
        writer.array("knot_counts", &counts);
        writer.array("knots", &self.knots.concat());
        writer.array("has_missing", &has_missing);
        self.scales.write(writer);
    }

    pub(super) fn read(encoder: &Encoder, reader: &Reader<'_>) -> Result<Self> {
        let fields = encoder.fields();
        let counts: Vec<u32> = reader.array_of("knot_counts", fields.len())?;
        let all: Vec<f64> =
            reader.floats("knots", counts.iter().map(|&count| count as usize).sum())?;
        let mut rest = &all[..];
        let take = |&count: &u32| rest.split_off(..count as usize).unwrap_or_default().to_vec();
        let knots: Vec<Vec<f64>> = counts.iter().map(take).collect();
        for (field, knots) in fields.iter().zip(&knots) {
            check(
                knots.is_sorted_by(|a, b| a < b) && (field.kind.is_numeric() || knots.is_empty()),
                "the knots",
            )?;
        }
        let slots = if encoder.is_sparse() { encoder.width() } else { 0 };
        let scales = Scales::read(slots, reader)?;
        let flags: Vec<u8> = reader.array_of("has_missing", fields.len())?;
        let has_missing = flags.iter().map(|&flag| flag != 0).collect();
        let mut layout = Self { knots, has_missing, scales, ..Self::default() };
        layout.assign_ids(encoder)?;
        Ok(layout)
    }
}
