//! The first records of a table, from which its layout is detected.

use super::blocks::Block;
use super::records::{Dialect, Fault, Records, whole_records};
use crate::values::classify::{MISSING_WORD, MIXED, NUMBER, WORD, classify};

pub(super) const SAMPLE_ROWS: usize = 200;

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Class {
    #[default]
    Missing,
    Number,
    /// A date, a time or a boolean.
    OtherValue,
    Word,
}

/// A cell of the first rows.
#[derive(Default)]
pub(super) struct Sampled {
    pub text: String,
    pub class: Class,
    pub quoted: bool,
}

pub(super) struct Row {
    pub line: u64,
    pub next_line: u64,
    pub cells: Vec<Sampled>,
}

impl Row {
    pub(super) fn count(&self, class: Class) -> usize {
        self.cells.iter().filter(|cell| cell.class == class).count()
    }

    /// Whether it is one cell, which is a date or a time.
    pub(super) fn is_one_time(&self) -> bool {
        self.cells.len() == 1 && self.cells[0].class == Class::OtherValue
    }

    pub(super) fn is_filled(&self, from: usize) -> bool {
        self.cells[from..].iter().any(|cell| !cell.text.is_empty())
    }

    pub(super) fn is_comment(&self) -> bool {
        ["#", "//", "%"].iter().any(|mark| self.cells[0].text.starts_with(mark))
    }

    /// One cell of text, which a spreadsheet pads with separators.
    pub(super) fn is_title(&self) -> bool {
        matches!(self.cells[0].class, Class::Word | Class::OtherValue) && !self.is_filled(1)
    }

    pub(super) fn starts_with_one_word(&self) -> bool {
        !self.cells[0].text.contains(' ')
    }
}

/// The first records. A line that can't be split is one cell, and one that is too wide is cut.
pub(super) fn sample(head: &Block, is_whole: bool, dialect: &Dialect) -> Vec<Row> {
    // The head may end inside a quoted cell.
    let end = Some(whole_records(&head.text, dialect)).filter(|&end| end > 0 && !is_whole);
    let mut records =
        Records::new(&head.text[..end.unwrap_or(head.text.len())], dialect, head.line);
    let next = || {
        let step = Some(records.advance()).filter(|step| *step != Ok(false))?;
        let mut cells = if step == Err(Fault::TooWide) { records.cells.clone() } else { vec![] };
        if step.is_err() {
            records.as_line();
        }
        cells.extend(&records.cells);
        let cells = cells.into_iter().map(|cell| {
            let class = match classify(cell.raw()) {
                kinds if cell.raw().is_empty() || kinds == MISSING_WORD => Class::Missing,
                kinds if kinds & NUMBER != 0 => Class::Number,
                kinds if kinds & (MIXED | WORD) == 0 => Class::OtherValue,
                _ => Class::Word,
            };
            Sampled { text: cell.text(dialect).into(), class, quoted: cell.quoted }
        });
        Some(Row { line: records.line, next_line: records.next_line, cells: cells.collect() })
    };
    std::iter::from_fn(next).take(SAMPLE_ROWS).collect()
}

/// The rows that say something about the table's shape.
pub(super) fn informative(rows: &[Row]) -> Vec<&Row> {
    let filled = || rows.iter().filter(|row| row.is_filled(0));
    let all_comments = filled().all(Row::is_comment);
    filled().filter(|row| all_comments || !row.is_comment()).collect()
}

/// The commonest count of cells; on a tie the earliest, unless that is one.
pub(super) fn usual_width(rows: &[&Row]) -> usize {
    let widths = || rows.iter().rev().map(|row| row.cells.len());
    widths().max_by_key(|&width| (widths().filter(|&w| w == width).count(), width > 1)).unwrap_or(1)
}
