//! Raw rows to features, by a fitted encoder.

use super::block::{Cells, Features, SparseRows, UNSEEN};
use super::cells::{KeyBuffers, bucket};
use super::dense::Dense;
use super::derived::{Part, TermBuffers, fill_calendar};
use super::encoder::{ColumnKind, Encoder, Field};
use super::input::{Data, Form};
use super::sparse::{Entry, canonicalize};
use crate::values::{Spelling, finite, no_such_column};
use crate::{Error, Result};

/// Buffers that encoding reuses.
#[derive(Default)]
pub(crate) struct RowScratch {
    pub(super) buffers: KeyBuffers,
    pub(super) terms: TermBuffers,
    pub(super) entries: Vec<Entry>,
    slots: Vec<(u32, f64)>,
    pub(super) sources: Vec<Option<usize>>,
}

/// A batch of raw rows whose columns have been matched with an encoder's.
pub(crate) struct Binding<'a> {
    encoder: &'a Encoder,
    data: &'a Data<'a>,
    /// Each field's position in `data`.
    pub(super) positions: Vec<usize>,
}

/// Finds a column whose name differs in its padding, which some readers of a header keep.
pub(super) fn find_unpadded<'a>(
    name: &str,
    names: impl Iterator<Item = &'a str> + Clone,
) -> Result<usize> {
    let found = names.clone().position(|other| other.trim() == name.trim());
    found.ok_or_else(|| Error::data(no_such_column(name, names)))
}

impl Encoder {
    /// Matches columns by name where both sides have names, and otherwise by position.
    pub(crate) fn bind<'a>(&'a self, data: &'a Data<'a>) -> Result<Binding<'a>> {
        let mut positions: Vec<usize> = self.fields.iter().map(|field| field.position).collect();
        if let Some(names) = data.names().filter(|_| self.named) {
            for position in &mut positions {
                let name = self.names.key(*position);
                let found = names.get(name).map(|at| at as usize);
                *position = found.map_or_else(|| find_unpadded(name, names.keys()), Ok)?;
            }
            return Ok(Binding { encoder: self, data, positions });
        }
        let expected = self.slots.as_ref().map_or(Some(self.kinds.len()), |slots| slots.columns);
        if let Some((found, expected)) = data.width().zip(expected).filter(|(a, b)| a != b) {
            return Err(Error::data(format!(
                "X has {found} features, but the model is expecting {expected} features as input"
            )));
        }
        let by_position = self.fields.iter().all(|field| field.kind.is_numeric())
            && (data.width().is_some() || !self.named);
        if matches!(data.form, Form::Sparse(_)) && !by_position {
            return Err(Error::data("found sparse rows, but the model was trained on a table"));
        }
        Ok(Binding { encoder: self, data, positions })
    }

    pub(super) fn empty_features(&self) -> Features {
        match self.is_sparse() {
            true => Features::Sparse(SparseRows::default()),
            false => Features::Columns(self.fields.iter().map(Field::empty_cells).collect()),
        }
    }

    /// Whether `features` have this encoder's shape.
    pub(super) fn fits(&self, features: &Features) -> bool {
        let Features::Columns(all) = features else { return self.is_sparse() };
        let fits = |(field, cells): (&Field, &Cells)| {
            std::mem::discriminant(&field.empty_cells()) == std::mem::discriminant(cells)
        };
        !self.is_sparse() && all.len() == self.fields.len() && self.fields.iter().zip(all).all(fits)
    }

    /// Computes the calendar fields from the time fields, so that a time is parsed only once.
    pub(super) fn fill_calendar_fields(&self, all: &mut [Cells]) {
        let (primary, extra) = all.split_at_mut(self.primary_fields().len());
        for (field, cells) in self.fields[primary.len()..].iter().zip(extra) {
            if let Cells::Numbers(numbers) = cells {
                let instants = primary[self.primary_index(field.position)].numbers();
                fill_calendar(field.part, instants, numbers);
            }
        }
    }

    /// Hashes a sparse row's indices if the model does, and then [`canonicalize`]s it.
    pub(super) fn hash_and_canonicalize(
        &self,
        entries: &mut Vec<Entry>,
    ) -> Result<(), (u64, String)> {
        if let Some(buckets) = self.hash_buckets.filter(|_| self.is_sparse()) {
            entries
                .iter_mut()
                .for_each(|entry| entry.index = bucket(&entry.index.to_le_bytes(), buckets));
        }
        let by_field = self.slots.as_ref().filter(|slots| slots.by_field);
        by_field.map_or(Ok(()), |slots| slots.fill_fields(entries))?;
        canonicalize(entries, by_field.is_some());
        entries
            .iter()
            .try_for_each(|entry| finite(entry.value).map(drop).map_err(|why| (entry.index, why)))
    }

    /// Fills `entries` with the canonical sparse form of a row of any input.
    pub(super) fn entries(
        &self,
        data: &Data<'_>,
        row: usize,
        entries: &mut Vec<Entry>,
    ) -> Result<()> {
        let entry =
            |index: usize, value| Entry { index: index as u64, value, field: Entry::NO_FIELD };
        entries.clear();
        match &data.form {
            Form::Sparse(matrix) => matrix.row(row, entries),
            Form::Dense(dense) => {
                entries.extend((0..dense.columns).map(|j| entry(j, dense.get(row, j))))
            }
            Form::Table { columns, .. } => {
                for (j, column) in columns.iter().enumerate() {
                    let value = Spelling::unknown().number(column.value(row), false);
                    entries.push(entry(j, value.map_err(|why| data.cell_error(j, row, why))?));
                }
            }
        }
        self.hash_and_canonicalize(entries).map_err(|(index, message)| Error::Cell {
            column: format!("column \"x{index}\""),
            row: row as u64,
            message,
        })
    }

    /// Appends the entries that have a slot, and returns how many have none.
    pub(super) fn push_known(&self, scratch: &mut RowScratch, rows: &mut SparseRows) -> usize {
        let slot = |entry: &Entry| {
            self.slots.as_ref().map_or(UNSEEN, |slots| slots.find(entry.index, entry.field))
        };
        scratch.slots.clear();
        scratch.slots.extend(scratch.entries.iter().map(|entry| (slot(entry), entry.value)));
        let before = rows.slots.len();
        rows.push_row(&mut scratch.slots);
        scratch.slots.len() - (rows.slots.len() - before)
    }
}

impl<'a> Binding<'a> {
    /// Encodes some rows. For each field, or once for a sparse model, it adds to `unseen` how many
    /// values were not in the vocabulary, and how many there were.
    pub(crate) fn encode(
        &self,
        rows: &[usize],
        scratch: &mut RowScratch,
        out: &mut Features,
        unseen: &mut [(u64, u64)],
    ) -> Result<()> {
        let Self { encoder, data, positions } = self;
        if !encoder.fits(out) {
            *out = encoder.empty_features();
        }
        out.clear();
        match (&mut *out, &data.form) {
            (Features::Sparse(sparse), _) => {
                for &row in rows {
                    encoder.entries(data, row, &mut scratch.entries)?;
                    unseen[0].0 += encoder.push_known(scratch, sparse) as u64;
                    unseen[0].1 += scratch.entries.len() as u64;
                }
            }
            (Features::Columns(all), Form::Sparse(_)) => {
                for &row in rows {
                    encoder.entries(data, row, &mut scratch.entries)?;
                    let mut entries = scratch.entries.iter().peekable();
                    let primary = &positions[..encoder.primary_fields().len()];
                    for (&position, cells) in primary.iter().zip(&mut *all) {
                        while entries.next_if(|entry| entry.index < position as u64).is_some() {}
                        let entry = entries.next_if(|entry| entry.index == position as u64);
                        if let Cells::Numbers(numbers) = cells {
                            numbers.push(entry.map_or(0.0, |entry| entry.value));
                        }
                    }
                }
            }
            (Features::Columns(all), _) => {
                for (at, (field, cells)) in encoder.fields.iter().zip(all).enumerate() {
                    let source = (*data, positions[at], rows);
                    match field.part {
                        Part::Whole => field
                            .encoder(encoder.hash_buckets, &mut scratch.buffers)
                            .extend(source, cells)?,
                        part if part.is_terms() => {
                            field.extend_terms(source, &mut scratch.terms, cells)?;
                        }
                        _ => continue,
                    }
                    if encoder.counts_unseen(at) {
                        unseen[at].0 += cells.unseen() as u64;
                        unseen[at].1 += cells.codes().len() as u64;
                    }
                }
            }
        }
        if let Features::Columns(all) = out {
            encoder.fill_calendar_fields(all);
        }
        Ok(())
    }

    /// The input, if it is a dense matrix whose columns are exactly the fields, all numbers.
    pub(crate) fn dense(&self) -> Option<&'a Dense<'a>> {
        let Form::Dense(dense) = &self.data.form else { return None };
        let plain = |kind: &ColumnKind| kind.is_numeric();
        let mut spellings = self.encoder.fields.iter().flat_map(|field| &field.spelling);
        let keeps_numbers = spellings.all(|spelling| spelling.missing.is_empty());
        let is_alike = !self.encoder.is_sparse() && self.encoder.extra_fields == 0;
        (is_alike && self.encoder.kinds.iter().all(plain) && keeps_numbers).then_some(dense)
    }

    /// Refuses a slice of [`dense`](Self::dense) that holds infinity. The slice starts at `first_row`.
    pub(crate) fn check_dense(&self, part: &Dense<'_>, first_row: usize) -> Result<()> {
        match part.first_infinity() {
            Some((row, column, why)) => Err(self.data.cell_error(column, first_row + row, why)),
            None => Ok(()),
        }
    }
}
