//! Rows of named values to features, without allocating once the buffers are warm.

use super::block::{Cells, Features, SparseRows};
use super::encode::{RowScratch, find_unpadded};
use super::encoder::{Encoder, Field};
use super::sparse::Entry;
use crate::values::{Spelling, Value, quoted};
use crate::{Error, Result};

/// A row as a service has it: each value beside its column's name.
pub(crate) type NamedRow<'a> = &'a [(&'a str, Value<'a>)];

/// How many encoders of different shapes a [`FeaturePool`] serves without allocating.
const MAX_SHAPES: usize = 32;

/// Buffers for the features of several encoders, the most recently used first.
#[derive(Default)]
pub(crate) struct FeaturePool(Vec<Features>);

impl FeaturePool {
    /// Empty features of this encoder's shape.
    pub(crate) fn emptied_for(&mut self, encoder: &Encoder) -> &mut Features {
        let at = self.0.iter().position(|features| encoder.fits(features)).unwrap_or_else(|| {
            self.0.truncate(MAX_SHAPES - 1);
            self.0.push(encoder.empty_features());
            self.0.len() - 1
        });
        self.0[..=at].rotate_right(1);
        self.0[0].clear();
        &mut self.0[0]
    }

    /// The features that were last handed out.
    pub(super) fn latest(&self) -> &Features {
        &self.0[0]
    }
}

pub(super) fn cell_error(name: &str, message: String) -> Error {
    Error::Cell { column: format!("column {}", quoted(name)), row: 0, message }
}

impl Encoder {
    /// Encodes one row into features that are empty, and of this encoder's shape.
    pub(crate) fn encode_row(
        &self,
        row: NamedRow<'_>,
        scratch: &mut RowScratch,
        out: &mut Features,
    ) -> Result<()> {
        let all = match out {
            Features::Columns(all) => all,
            Features::Sparse(rows) => return self.push_sparse(row, scratch, rows).map(drop),
        };
        self.locate(row, &mut scratch.sources)?;
        for (field, cells) in self.fields.iter().zip(&mut *all) {
            if !field.part.is_calendar() {
                let at = self.source_of(field, row, &scratch.sources)?;
                self.push_cell(field, row[at].1, scratch, cells)?;
            }
        }
        self.fill_calendar_fields(all);
        Ok(())
    }

    /// Fills `sources` with the index in `row` of each column that it names exactly.
    pub(super) fn locate(&self, row: NamedRow<'_>, sources: &mut Vec<Option<usize>>) -> Result<()> {
        sources.clear();
        sources.resize(self.kinds.len(), None);
        for (at, &(name, _)) in row.iter().enumerate() {
            if self.names.get(name).is_some_and(|p| sources[p as usize].replace(at).is_some()) {
                return Err(cell_error(name, "it is given twice".into()));
            }
        }
        Ok(())
    }

    /// The index of a field's column in a row that has been [located](Self::locate).
    #[inline]
    pub(super) fn source_of(
        &self,
        field: &Field,
        row: NamedRow<'_>,
        sources: &[Option<usize>],
    ) -> Result<usize> {
        let unpadded = || find_unpadded(self.names.key(field.position), row.iter().map(|c| c.0));
        sources[field.position].map_or_else(unpadded, Ok)
    }

    /// Appends a row to the cells of a field that is no calendar part.
    #[inline]
    pub(super) fn push_cell(
        &self,
        field: &Field,
        value: Value<'_>,
        scratch: &mut RowScratch,
        cells: &mut Cells,
    ) -> Result<()> {
        let pushed = match field.part.is_terms() {
            true => field.push_terms(value, &mut scratch.terms, cells),
            false => field.encoder(self.hash_buckets, &mut scratch.buffers).push(value, cells),
        };
        pushed.map_err(|why| cell_error(self.names.key(field.position), why))
    }

    /// Appends a row of a sparse model. Returns its numbers of unseen and of all features.
    pub(super) fn push_sparse(
        &self,
        row: NamedRow<'_>,
        scratch: &mut RowScratch,
        rows: &mut SparseRows,
    ) -> Result<(usize, usize)> {
        const UNNAMED: &str = "a sparse model's columns are named by index, as \"x17\"";
        scratch.entries.clear();
        for &(name, value) in row {
            let entry = Entry::named(name).ok_or_else(|| cell_error(name, UNNAMED.into()))?;
            let value = Spelling::unknown().number(value, false);
            scratch
                .entries
                .push(Entry { value: value.map_err(|why| cell_error(name, why))?, ..entry });
        }
        self.hash_and_canonicalize(&mut scratch.entries)
            .map_err(|(index, why)| cell_error(&format!("x{index}"), why))?;
        Ok((self.push_known(scratch, rows), scratch.entries.len()))
    }
}
