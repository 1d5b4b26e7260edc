//! The first pass over a table: checks every record, and tallies what each column holds.

use super::records::{Dialect, Records};
use super::{Block, excerpt};
use crate::values::classify::{ABSENT, CODE, Kinds, MIXED, NUMBER, WORD, classify_within};
use crate::{Error, Result};

/// What has been seen in some blocks of a table.
#[derive(Debug)]
pub struct Survey {
    pub(super) columns: Vec<Tally>,
    rows: u64,
    /// Lines of separators alone since the last row with a value.
    trailing: u64,
}

/// The cells of one column.
#[derive(Clone, Debug, Default)]
pub(super) struct Tally {
    pub(super) kinds: Kinds,
    pub(super) numbers: u64,
    /// Cells that are neither numbers nor missing.
    pub(super) others: u64,
    /// Those of the others that are no dates, times or booleans either.
    pub(super) words: u64,
    /// The first cell of each kind, in the file's order.
    examples: Vec<Example>,
    /// The column is text whatever else it holds.
    settled: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Example {
    kinds: Kinds,
    part: usize,
    pub(super) line: u64,
    pub(super) cell: String,
}

impl Example {
    pub(super) fn place(&self, paths: &[String]) -> String {
        format!("{}, line {}", paths[self.part], self.line)
    }
}

impl Tally {
    /// The first cell that has one of `kinds`.
    pub(super) fn example(&self, kinds: Kinds) -> Option<&Example> {
        self.examples.iter().find(|example| example.kinds & kinds != 0)
    }

    #[cold]
    fn add_kinds(&mut self, kinds: Kinds, cell: &[u8], part: usize, line: u64) {
        self.examples.push(Example { kinds, part, line, cell: excerpt(cell) });
        self.kinds |= kinds;
    }

    #[inline(always)]
    fn add(&mut self, kinds: Kinds, cell: &[u8], part: usize, line: u64) {
        if kinds & !self.kinds != 0 {
            self.add_kinds(kinds, cell, part, line);
        }
        if kinds & NUMBER != 0 {
            self.numbers += 1;
        } else if kinds != ABSENT {
            self.others += 1;
            self.words += u64::from(kinds & (MIXED | WORD) != 0);
            // Counts can't make such a column numeric. A few are kept to judge warnings by.
            self.settled = self.kinds & (MIXED | CODE) != 0
                && self.kinds & (MIXED | WORD) != 0
                && self.words > 32 + self.numbers + self.others / 2;
        }
    }
}

impl Survey {
    /// A survey of no rows.
    pub fn new(width: usize) -> Self {
        Self { columns: vec![Tally::default(); width], rows: 0, trailing: 0 }
    }

    /// Surveys a block of the file numbered `part`. `header` is the header's cells, if any.
    pub fn of(
        block: &Block<'_>,
        dialect: &Dialect,
        names: &[String],
        header: &[String],
        part: usize,
    ) -> Result<Self> {
        // A header of numbers can't be told from a row.
        let named = header.iter().position(|name| super::describe(name) == 'w');
        let mut survey = Self::new(names.len());
        let mut records = Records::new(block.text.as_bytes(), dialect, block.first_line);
        while records.advance().map_err(|fault| records.explain(fault, block, names))? {
            survey.rows += 1;
            if records.is_empty() && (names.len() > 1 || records.cells.len() > 1) {
                survey.trailing += 1;
                continue;
            }
            survey.trailing = 0;
            let cells = &records.cells[..];
            if cells.len() != names.len() {
                return Err(wrong_width(&records, block, names));
            }
            if named.is_some_and(|i| cells.get(i).is_some_and(|c| c.bytes == header[i].as_bytes()))
                && header.len() > 1
                && cells.iter().zip(header).all(|(cell, name)| cell.bytes == name.as_bytes())
            {
                let message = "the header is repeated; remove it, or pass the parts as a glob";
                return Err(block.error(records.line, message));
            }
            for (tally, cell) in survey.columns.iter_mut().zip(cells) {
                if !tally.settled && !dialect.is_missing(cell.bytes) {
                    let kinds = classify_within(cell.bytes, block.text.as_bytes());
                    tally.add(kinds, cell.bytes, part, records.line);
                }
            }
        }
        Ok(survey)
    }

    /// Adds the survey of what comes next.
    pub fn merge(&mut self, later: &Self) {
        for (tally, more) in self.columns.iter_mut().zip(&later.columns) {
            let new = more.examples.iter().filter(|example| example.kinds & !tally.kinds != 0);
            tally.examples.extend(new.cloned());
            tally.kinds |= more.kinds;
            tally.numbers += more.numbers;
            tally.others += more.others;
            tally.words += more.words;
        }
        self.rows += later.rows;
        self.trailing =
            later.trailing + if later.trailing == later.rows { self.trailing } else { 0 };
    }

    /// The number of rows, without the lines of separators alone at the end.
    pub fn rows(&self) -> u64 {
        self.rows - self.trailing
    }

    /// Whether a column has no value at all.
    pub fn is_blank(&self, column: usize) -> bool {
        self.columns.get(column).is_some_and(|tally| tally.kinds == 0)
    }
}

pub(super) fn wrong_width(records: &Records<'_>, block: &Block<'_>, names: &[String]) -> Error {
    let (found, width) = (records.cells.len(), names.len());
    let detail = match (names.get(found), names.last()) {
        _ if records.cells[0].bytes.starts_with(b"#") => {
            "if it is a comment, pass comment=\"#\"".into()
        }
        (Some(name), _) => format!("column {name:?} has no cell"),
        (None, last) => format!(
            "{} comes after the last column, {:?}; a cell that holds the separator needs quotes",
            excerpt(records.cells[width].bytes),
            last.map_or("", String::as_str)
        ),
    };
    let cells = if found == 1 { "cell" } else { "cells" };
    block.error(records.line, format!("{found} {cells} where the table has {width}; {detail}"))
}
