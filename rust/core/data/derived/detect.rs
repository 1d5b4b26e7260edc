//! Decides whether a column's categories are text, from a sample of the distinct cells.

use super::Part;
use super::term_counts::{TermCounts, TermLists};
use super::tokenizer::{Tokenizer, chunks, has_tag_separator};
use crate::data::vocabulary::Vocabulary;

const SAMPLE_CELLS: usize = 2048;
/// The share of the rows that must have several words, or a separator of tags.
const MIN_SHARE: f64 = 0.3;
/// Cells with this many terms on average are sentences. Shorter ones may be names that serve as ids.
const SENTENCE_TERMS: usize = 8;

/// Evenly spaced categories of a column, each with the rows that hold it.
pub(super) struct CellSample<'a> {
    cells: Vec<(&'a str, u64)>,
    distinct: usize,
    /// The rows that have a value, in the whole column.
    rows: u64,
}

impl<'a> CellSample<'a> {
    pub(super) fn new(cells: &'a Vocabulary, counts: &[u64], rows: u64) -> Self {
        let step = cells.len().div_ceil(SAMPLE_CELLS).max(1);
        let codes = (0..cells.len()).step_by(step);
        let sample = codes.map(|code| (cells.key(code), counts[code])).collect();
        Self { cells: sample, distinct: cells.len(), rows }
    }

    /// Whether enough of the sample's rows have a cell of which `holds` is true.
    fn is_common(&self, holds: &mut dyn FnMut(&str) -> bool) -> bool {
        let all: u64 = self.cells.iter().map(|cell| cell.1).sum();
        let found: u64 = self.cells.iter().filter(|cell| holds(cell.0)).map(|cell| cell.1).sum();
        found > 0 && found as f64 >= MIN_SHARE * all as f64
    }

    /// The counts of the terms over the distinct cells, and the sum of those counts.
    fn count(&self, part: Part) -> (TermCounts, usize) {
        let (mut counts, mut lists) = (TermCounts::default(), TermLists::default());
        self.cells.iter().for_each(|(cell, _)| counts.add_cell(part, cell, 1, &mut lists));
        (counts, lists.codes.len())
    }

    /// Tags if the phrases between separators are single words or recur, and else words.
    pub(super) fn part(&self) -> Part {
        if !self.is_common(&mut has_tag_separator) {
            return Part::Words;
        }
        let (counts, tags) = self.count(Part::Tags);
        let (_, unique) = counts.distinct(1, 2);
        let words: usize = self.cells.iter().map(|(cell, _)| chunks(cell).count()).sum();
        // In a script without spaces a clause is one chunk, so only Latin ones count as words.
        let are_words = 2 * words <= 3 * tags && self.cells.iter().all(|cell| cell.0.is_ascii());
        let recur = 4 * unique <= tags && 4 * tags >= words;
        if are_words || recur { Part::Tags } else { Part::Words }
    }

    /// How to split the cells, if they are text: they have several words, they share terms, and
    /// they are too many or too varied to be learned one by one.
    pub(super) fn text_part(&self) -> Option<Part> {
        let mut tokenizer = Tokenizer::default();
        if !self.is_common(&mut |cell| tokenizer.has_several_words(cell)) {
            return None;
        }
        let (part, cells) = (self.part(), self.distinct);
        let (terms, shared) = self.count(part).0.distinct(2, self.cells.len() as u64);
        let are_many = cells >= 100 || (cells >= 20 && 2 * cells as u64 >= self.rows);
        let are_combinations = 2 * cells > if part == Part::Tags { 2 } else { 3 } * terms;
        (shared >= 2 && (are_many || are_combinations)).then_some(part)
    }

    /// Whether half of the rows or more have a cell that no other row has.
    pub(super) fn is_mostly_unique(&self) -> bool {
        let unique = self.cells.iter().filter(|cell| cell.1 == 1).count() as f64;
        2.0 * unique * self.distinct as f64 >= self.cells.len() as f64 * self.rows as f64
    }

    pub(super) fn has_sentences(&self) -> bool {
        self.count(Part::Words).1 >= SENTENCE_TERMS * self.cells.len()
    }
}
