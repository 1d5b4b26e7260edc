//! Chooses a dataset's derived fields, and gives its rows their cells.
//!
//! A text starts as categories. If few rows share a cell, its primary field turns into a list of
//! terms: as soon as the cells take much memory, or else after the last row. Otherwise it stays, and
//! the terms become an extra field. Either way each distinct cell so far is split only once.

use std::collections::BTreeMap;

use hashbrown::HashMap;

use super::Part;
use super::calendar::fill_calendar;
use super::detect::CellSample;
use super::term_counts::{TermCounts, TermLists};
use crate::Result;
use crate::data::block::{Cells, UNSEEN, end_list, span};
use crate::data::builder::DatasetBuilder;
use crate::data::dataset::CodeCounts;
use crate::data::encoder::{ColumnKind, Encoder, Field};
use crate::data::encoding::Extent;
use crate::data::finalize::{ROW_ID_ROWS, is_row_id};
use crate::data::input::Data;
use crate::data::vocabulary::Vocabulary;
use crate::limits::MAX_TERMS;

/// A text stops being read as categories during the pass once it has this many, or this many bytes.
const MAX_CELLS: usize = 1 << 15;
const MAX_CELL_BYTES: usize = 4 << 20;
/// With fewer rows, even a term that occurs once joins the vocabulary.
const MIN_ROWS_TO_PRUNE: usize = 100;

/// The rows from `rows` to the next check of the vocabularies' sizes. The checks go by the row's
/// number, so that batches don't show.
pub(in crate::data) fn rows_to_next_check(rows: usize) -> usize {
    let interval = (rows + 1).next_power_of_two().clamp(1 << 10, 1 << 15);
    interval - rows % interval
}

/// A builder's state for its derived fields.
#[derive(Debug, Default)]
pub(in crate::data) struct Derivation {
    /// The extra fields, which stay out of the encoder until the last row.
    pub(in crate::data) extra: Vec<Field>,
    /// The columns of text, by the index of their primary fields.
    pub(in crate::data) texts: BTreeMap<usize, Text>,
}

#[derive(Debug, Default)]
pub(in crate::data) struct Text {
    counts: TermCounts,
    /// The terms of each cell that was read as a category.
    cells: TermLists,
}

impl Derivation {
    /// Takes the extra fields out of an encoder that is about to be extended.
    pub(in crate::data) fn take_from(encoder: &mut Encoder) -> Self {
        let extra = encoder.fields.split_off(encoder.primary_fields().len());
        encoder.extra_fields = 0;
        let fields = encoder.fields.iter().enumerate();
        let texts = fields.filter(|(_, field)| field.part.is_terms());
        Self { extra, texts: texts.map(|(at, _)| (at, Text::default())).collect() }
    }
}

impl Text {
    /// Counts the terms of some rows of a column, and returns their hashes.
    pub(in crate::data) fn read(
        &mut self,
        field: &Field,
        rows: (&Data<'_>, usize, &[usize]),
    ) -> Result<Cells> {
        let mut lists = TermLists::default();
        let mut add = |cell: &str| self.counts.add_cell(field.part, cell, 1, &mut lists);
        field.for_each_text(rows, &mut Default::default(), &mut add)?;
        Ok(Cells::Lists { ends: lists.ends, codes: lists.codes })
    }

    /// Counts the terms of a column's categories.
    fn add_cells(&mut self, part: Part, cells: &Vocabulary, counts: &[u64]) {
        for (cell, &rows) in cells.keys().zip(counts) {
            self.counts.add_cell(part, if rows == 0 { "" } else { cell }, rows, &mut self.cells);
        }
    }
}

impl DatasetBuilder {
    /// Turns the texts that should not be categories into terms. After the last row, it also gives
    /// the other texts their extra fields.
    pub(in crate::data) fn find_texts(&mut self, is_last: bool) {
        let Some(encoding) = self.encoding.clone() else { return };
        let is_last = is_last && self.extent != Extent::Shard;
        // Names may be ids: in the rows still to come, or for a rating model.
        let are_categories = self.encoder.fields.iter().all(|f| f.kind == ColumnKind::Category);
        let may_be_ids = (!encoding.drop_row_ids && self.extent != Extent::Shard)
            || (self.encoder.classes.is_none() && self.encoder.fields.len() == 2 && are_categories);
        let drops_row_ids = encoding.drop_row_ids && (is_last || self.totals.rows == ROW_ID_ROWS);
        for at in 0..self.encoder.fields.len() {
            let (field, seen) = (&self.encoder.fields[at], &self.code_counts[at]);
            let cells = &field.vocabulary;
            let is_large = cells.len() >= MAX_CELLS || cells.bytes() >= MAX_CELL_BYTES;
            if field.kind != ColumnKind::Category || !(is_large || is_last) {
                continue;
            }
            let sample =
                CellSample::new(cells, &seen.counts, self.totals.rows as u64 - seen.missing);
            let is_listed = self.encoder.kinds[field.position] == ColumnKind::Text;
            let name = self.encoder.names.key(field.position);
            let is_open = encoding.derived_features
                && !self.encoder.is_hashed()
                && !encoding.categorical.iter().any(|listed| listed == name);
            let part = match (is_listed, is_open) {
                (true, _) => Some(sample.part()),
                (false, is_open) => is_open.then(|| sample.text_part()).flatten(),
            };
            let Some(part) = part else { continue };
            let has_sentences = sample.has_sentences();
            let stays = match may_be_ids && !is_listed && !has_sentences {
                true => !(drops_row_ids && is_row_id(seen)),
                false => !(sample.is_mostly_unique() || (is_large && has_sentences)),
            };
            if !stays {
                self.read_as_terms(at, part);
            } else if is_last {
                self.encoder.kinds[field.position] = ColumnKind::Text;
                self.derivation.extra.push(field.derived(part));
            }
        }
    }

    /// Hashed categories can't be split later, so the listed texts are words from the first row.
    pub(in crate::data) fn start_hashed_texts(&mut self) {
        for at in 0..self.encoder.fields.len() {
            let kind = self.encoder.kinds[self.encoder.fields[at].position];
            if self.encoder.is_hashed() && kind == ColumnKind::Text {
                self.read_as_terms(at, Part::Words);
            }
        }
    }

    /// Makes a primary field of categories one of terms.
    fn read_as_terms(&mut self, at: usize, part: Part) {
        let (field, seen) = (&mut self.encoder.fields[at], &mut self.code_counts[at]);
        let text = self.derivation.texts.entry(at).or_default();
        text.add_cells(part, &field.vocabulary, &seen.counts);
        self.encoder.kinds[field.position] = ColumnKind::Text;
        (*field, *seen) = (field.derived(part), CodeCounts::default());
    }

    /// Adds a shard's field to the terms here, and returns true, if either side reads terms.
    pub(in crate::data) fn merge_terms(
        &mut self,
        at: usize,
        other: &Field,
        counts: &[u64],
    ) -> bool {
        if other.part.is_terms() && !self.encoder.fields[at].part.is_terms() {
            self.read_as_terms(at, other.part);
        }
        let Some(text) = self.derivation.texts.get_mut(&at) else { return false };
        if other.part.is_terms() {
            let terms = other.vocabulary.keys().zip(counts);
            terms.for_each(|(term, &rows)| text.counts.add_term(term, rows));
        } else {
            text.add_cells(self.encoder.fields[at].part, &other.vocabulary, counts);
        }
        text.cells = TermLists::default();
        true
    }

    /// Chooses the extra fields and the terms' vocabularies. Returns how the stored rows get their
    /// cells, and the counts of the extra fields.
    pub(in crate::data) fn derive(&mut self) -> (DerivedRecoding, Vec<CodeCounts>) {
        self.find_texts(true);
        let is_shard = self.extent == Extent::Shard;
        if !is_shard && self.encoding.as_ref().is_some_and(|encoding| encoding.derived_features) {
            for field in self.encoder.fields.iter().filter(|f| f.kind == ColumnKind::Time) {
                let parts = field.time_range.parts(self.extent == Extent::First);
                self.derivation.extra.extend(parts.map(|part| field.derived(part)));
            }
        }
        let prunes = !is_shard && self.totals.rows >= MIN_ROWS_TO_PRUNE;
        // `min_count` and `max_categories` are applied later, by `prune`.
        let min_rows = if prunes && self.encoder.min_count == 1 { 2 } else { 1 };
        let evicts = self.encoder.evicts();
        let choose = |text: Text, field: &mut Field, seen: &mut CodeCounts| {
            let evictable = if evicts { field.vocabulary.len() } else { 0 };
            let limit = if is_shard { usize::MAX } else { MAX_TERMS + evictable };
            let (counts, codes) = text.counts.choose(&mut field.vocabulary, min_rows, limit);
            seen.counts = counts;
            TermCodes { cells: text.cells, codes }
        };

        let mut recoding = DerivedRecoding::default();
        for (at, text) in std::mem::take(&mut self.derivation.texts) {
            let terms = choose(text, &mut self.encoder.fields[at], &mut self.code_counts[at]);
            recoding.primary.push((at, terms));
        }
        let mut counts = vec![CodeCounts::default(); self.derivation.extra.len()];
        for (field, seen) in self.derivation.extra.iter_mut().zip(&mut counts) {
            let source = self.encoder.primary_index(field.position);
            let terms = field.part.is_terms().then(|| {
                let (mut text, cells) = (Text::default(), &self.encoder.fields[source].vocabulary);
                text.add_cells(field.part, cells, &self.code_counts[source].counts);
                choose(text, field, seen)
            });
            recoding.extra.push((source, field.part, terms));
        }
        (recoding, counts)
    }
}

/// Maps a text's categories, or the hashes of its terms, to the codes of its terms.
#[derive(Debug)]
struct TermCodes {
    cells: TermLists,
    codes: HashMap<u32, u32>,
}

impl TermCodes {
    fn of(&self, stored: &Cells) -> Cells {
        let (mut ends, mut codes) = (Vec::new(), Vec::new());
        let mut push = |hashes: &[u32]| {
            codes.extend(hashes.iter().map(|hash| self.codes.get(hash).copied().unwrap_or(UNSEEN)));
            end_list(&mut ends, &mut codes);
        };
        if let Cells::Lists { ends, codes: hashes } = stored {
            (0..ends.len()).for_each(|row| push(&hashes[span(ends, row)]));
        } else {
            let TermLists { ends, codes: hashes } = &self.cells;
            for cell in stored.codes().iter().map(|&cell| cell as usize) {
                push(if cell < ends.len() { &hashes[span(ends, cell)] } else { &[] });
            }
        }
        Cells::Lists { ends, codes }
    }
}

/// Gives a stored block the cells of its derived fields.
#[derive(Debug, Default)]
pub(in crate::data) struct DerivedRecoding {
    /// The primary fields of terms.
    primary: Vec<(usize, TermCodes)>,
    /// Each extra field's primary field, its part, and its terms if it has any.
    extra: Vec<(usize, Part, Option<TermCodes>)>,
}

impl DerivedRecoding {
    pub(in crate::data) fn is_empty(&self) -> bool {
        self.primary.is_empty() && self.extra.is_empty()
    }

    pub(in crate::data) fn apply(&self, all: &mut Vec<Cells>) {
        self.primary.iter().for_each(|(at, terms)| all[*at] = terms.of(&all[*at]));
        for (source, part, terms) in &self.extra {
            let mut numbers = Vec::new();
            fill_calendar(*part, all[*source].numbers(), &mut numbers);
            all.push(terms.as_ref().map_or(Cells::Numbers(numbers), |t| t.of(&all[*source])));
        }
    }
}
