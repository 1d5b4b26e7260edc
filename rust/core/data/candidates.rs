//! Rows that share some columns. Those are their *context*, which is encoded once, and the rest of
//! each row is a *candidate*.

use std::ops::Range;

use super::block::{Cells, Features, SparseRows};
use super::drift::CellCounts;
use super::encode::RowScratch;
use super::encoder::Encoder;
use super::named::{FeaturePool, NamedRow, cell_error};
use crate::{Error, Result};

/// A context and its candidates, encoded. Encoding others reuses the buffers.
#[derive(Default)]
pub(crate) struct Candidates {
    pub(crate) rows: usize,
    /// In a table, a field of the context has one row. Sparse rows lack the context.
    features: FeaturePool,
    /// A table's fields, by the side that has their column.
    pub(crate) context_fields: Vec<usize>,
    pub(crate) own_fields: Vec<usize>,
    /// The one row of a sparse context, and whether a candidate has one of its features too.
    pub(crate) sparse_context: SparseRows,
    pub(crate) overlaps: bool,
    sparse_counts: CellCounts,
    /// Each column's index in the context, and in the current candidate.
    in_context: Vec<Option<usize>>,
    in_candidate: Vec<Option<usize>>,
    /// Each own field that reads a cell, with that cell's index in the current candidate.
    reads: Vec<(usize, usize)>,
}

fn of_context(error: Error) -> Error {
    match error {
        Error::Cell { column, message, .. } => Error::data(format!("context: {column}: {message}")),
        other => other,
    }
}

fn of_row(row: usize) -> impl Fn(Error) -> Error {
    move |error| match error {
        Error::Cell { column, message, .. } => Error::Cell { column, row: row as u64, message },
        other => Error::data(format!("row {row}: {other}")),
    }
}

fn have_same_names(a: NamedRow<'_>, b: NamedRow<'_>) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| std::ptr::eq(a.0, b.0) || a.0 == b.0)
}

impl Candidates {
    /// Replaces the contents. A column must be in the context or in every candidate, not in both.
    pub(crate) fn encode<'a>(
        &mut self,
        encoder: &Encoder,
        context: NamedRow<'a>,
        candidates: &mut dyn Iterator<Item = NamedRow<'a>>,
        scratch: &mut RowScratch,
    ) -> Result<()> {
        (self.rows, self.overlaps, self.sparse_counts) = Default::default();
        self.context_fields.clear();
        self.own_fields.clear();
        self.sparse_context.clear();
        let mut pool = std::mem::take(&mut self.features);
        let encoded = match pool.emptied_for(encoder) {
            Features::Columns(all) => self.encode_table(encoder, context, candidates, scratch, all),
            Features::Sparse(out) => self.encode_sparse(encoder, context, candidates, scratch, out),
        };
        self.features = pool;
        encoded
    }

    fn encode_table<'a>(
        &mut self,
        encoder: &Encoder,
        context: NamedRow<'a>,
        candidates: &mut dyn Iterator<Item = NamedRow<'a>>,
        scratch: &mut RowScratch,
        all: &mut [Cells],
    ) -> Result<()> {
        encoder.locate(context, &mut self.in_context).map_err(of_context)?;
        let mut earlier: Option<NamedRow<'a>> = None;
        for (row, candidate) in candidates.enumerate() {
            if !earlier.is_some_and(|earlier| have_same_names(earlier, candidate)) {
                encoder.locate(candidate, &mut self.in_candidate).map_err(of_row(row))?;
                if earlier.is_none() {
                    self.encode_context(encoder, context, scratch, all).map_err(of_context)?;
                }
                self.find_reads(encoder, candidate).map_err(of_row(row))?;
                earlier = Some(candidate);
            }
            for &(field, at) in &self.reads {
                encoder
                    .push_cell(&encoder.fields[field], candidate[at].1, scratch, &mut all[field])
                    .map_err(of_row(row))?;
            }
            self.rows += 1;
        }
        encoder.fill_calendar_fields(all);
        Ok(())
    }

    /// Divides the fields between the context and the first candidate, and encodes the context's.
    fn encode_context(
        &mut self,
        encoder: &Encoder,
        context: NamedRow<'_>,
        scratch: &mut RowScratch,
        all: &mut [Cells],
    ) -> Result<()> {
        for (index, (field, cells)) in encoder.fields.iter().zip(all).enumerate() {
            let source = match self.in_candidate[field.position] {
                Some(_) => None,
                None => encoder.source_of(field, context, &self.in_context).ok(),
            };
            let Some(at) = source else {
                self.own_fields.push(index);
                continue;
            };
            self.context_fields.push(index);
            self.in_context[field.position] = Some(at);
            if !field.part.is_calendar() {
                encoder.push_cell(field, context[at].1, scratch, cells)?;
            }
        }
        Ok(())
    }

    /// Fills `reads` for a candidate that has just been located.
    fn find_reads(&mut self, encoder: &Encoder, candidate: NamedRow<'_>) -> Result<()> {
        let mut both = self.in_context.iter().zip(&self.in_candidate);
        if let Some(at) = both.find_map(|(context, candidate)| context.and(*candidate)) {
            return Err(cell_error(candidate[at].0, "it is in the context too".into()));
        }
        self.reads.clear();
        for &index in self.own_fields.iter().filter(|&&at| !encoder.part(at).is_calendar()) {
            let at = encoder.source_of(&encoder.fields[index], candidate, &self.in_candidate)?;
            self.reads.push((index, at));
        }
        Ok(())
    }

    fn encode_sparse<'a>(
        &mut self,
        encoder: &Encoder,
        context: NamedRow<'a>,
        candidates: &mut dyn Iterator<Item = NamedRow<'a>>,
        scratch: &mut RowScratch,
        out: &mut SparseRows,
    ) -> Result<()> {
        let shared =
            encoder.push_sparse(context, scratch, &mut self.sparse_context).map_err(of_context)?;
        for (row, candidate) in candidates.enumerate() {
            let own = encoder.push_sparse(candidate, scratch, out).map_err(of_row(row))?;
            self.sparse_counts.unseen += (shared.0 + own.0) as u64;
            self.sparse_counts.categories += (shared.1 + own.1) as u64;
            self.rows += 1;
        }
        let in_context = |slot| self.sparse_context.slots.binary_search(slot).is_ok();
        self.overlaps = out.slots.iter().any(in_context);
        Ok(())
    }

    pub(crate) fn features(&self) -> &Features {
        self.features.latest()
    }

    /// How many codes and numbers the context adds to each row.
    pub(crate) fn context_size(&self) -> usize {
        match self.features() {
            Features::Sparse(_) => self.sparse_context.slots.len(),
            Features::Columns(all) => {
                self.context_fields.iter().map(|&at| all[at].codes().len().max(1)).sum()
            }
        }
    }

    /// Adds the counts of each [watched column](Encoder::watched_columns).
    pub(crate) fn add_counts(&self, encoder: &Encoder, out: &mut [CellCounts]) {
        out[0] += self.sparse_counts;
        encoder.add_cell_counts(self.features(), self.rows, out);
    }

    /// Writes some of the rows in full, into features that are empty and of the encoder's shape.
    pub(crate) fn expand(&self, rows: Range<usize>, out: &mut Features) {
        match (self.features(), out) {
            (Features::Columns(all), Features::Columns(out)) => {
                for &field in &self.context_fields {
                    out[field].extend_from(&all[field], std::iter::repeat_n(0, rows.len()));
                }
                for &field in &self.own_fields {
                    out[field].extend_from(&all[field], rows.clone());
                }
            }
            (Features::Sparse(own), Features::Sparse(out)) => {
                rows.for_each(|row| push_sum(self.sparse_context.row(0), own.row(row), out));
            }
            _ => unreachable!("both have the encoder's shape"),
        }
    }
}

/// Appends the sum of two sparse rows.
fn push_sum(a: (&[u32], &[f64]), b: (&[u32], &[f64]), out: &mut SparseRows) {
    let [mut a, mut b] = [a, b].map(|(slots, values)| slots.iter().zip(values).peekable());
    while let Some(slot) = a.peek().into_iter().chain(b.peek()).map(|entry| *entry.0).min() {
        let parts = [&mut a, &mut b].map(|side| side.next_if(|entry| *entry.0 == slot));
        let value: f64 = parts.into_iter().flatten().map(|entry| entry.1).sum();
        if value != 0.0 {
            out.slots.push(slot);
            out.values.push(value.clamp(f64::MIN, f64::MAX));
        }
    }
    out.ends.push(out.slots.len());
}
