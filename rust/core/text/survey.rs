//! The first pass over a table: checks every record, and counts what each column holds.

use super::blocks::Block;
use super::line_error;
use super::part::Part;
use super::records::{Fault, Records};
use super::statistics::{Attention, Statistics};
use crate::limits::MAX_COLUMNS;
use crate::values::classify::{MIXED, WORD, classify, classify_within};
use crate::values::quoted;
use crate::{Error, Result};

/// The statistics of some blocks of a table.
#[derive(Clone, Default)]
pub(super) struct Survey {
    pub columns: Vec<Statistics>,
    /// The rows up to the last that has a value, and the lines of separators alone after it.
    pub rows: u64,
    trailing: u64,
    /// How many rows start like a spreadsheet's row of totals, and whether the last one does.
    totals: (u64, bool),
}

impl Survey {
    pub(super) fn of_none(columns: Vec<Statistics>) -> Self {
        Self { columns, ..Self::default() }
    }

    /// `blank` has the statistics of no cell for each column.
    pub(super) fn of(block: &Block, part: &Part, blank: &[Statistics]) -> Result<Self> {
        let (name, header) = (&part.source.name, &part.layout.header);
        let width = part.layout.names.len();
        // A header of numbers can't be told from a row.
        let is_word = |cell: &String| classify(cell) & (MIXED | WORD) != 0;
        let word = header.iter().position(is_word).filter(|_| width > 1);
        let mut survey = Self::of_none(blank.to_vec());
        let mut records = Records::new(&block.text, &part.layout.dialect, block.line);
        while part.next_row(&mut records)? {
            let (cells, line) = (&records.cells[..], records.line);
            if records.is_empty() && (width > 1 || cells.len() > 1) {
                survey.trailing += 1;
                continue;
            }
            survey.rows += 1 + std::mem::take(&mut survey.trailing);
            if word.is_some_and(|at| cells[at].bytes == header[at].as_bytes())
                && cells.iter().map(|cell| cell.raw()).eq(header)
            {
                let message = "the header is repeated; remove it, or pass the parts as a glob";
                return Err(line_error(name, line, message));
            }
            let is_total = width > 1 && is_totals_label(cells[0].bytes);
            survey.totals = (survey.totals.0 + u64::from(is_total), is_total);
            let place = || format!("{name}, line {line}");
            for (column, cell) in survey.columns.iter_mut().zip(cells) {
                if column.attention == Attention::Kinds && !part.is_missing(cell.bytes) {
                    let kinds = classify_within(cell.bytes, block.text.as_bytes());
                    column.add(kinds, cell.bytes, &place);
                } else if column.attention == Attention::Cells && !part.is_missing(cell.bytes) {
                    column.add_cell(cell.raw(), part.date_format.as_ref(), &place);
                }
            }
        }
        Ok(survey)
    }

    pub(super) fn totals_warning(&self, name: &str) -> Option<String> {
        let what = "the last line looks like a row of totals, but is read as data";
        (self.totals == (1, true)).then(|| format!("{name}: {what}; delete it if it holds totals"))
    }

    /// Adds the survey of what comes next.
    pub(super) fn merge(mut self, later: Self) -> Self {
        if self.columns.is_empty() {
            self.columns = later.columns;
        } else {
            self.columns.iter_mut().zip(later.columns).for_each(|(own, more)| own.merge(more));
        }
        if later.rows > 0 {
            self.rows += later.rows + std::mem::take(&mut self.trailing);
            self.totals = (self.totals.0 + later.totals.0, later.totals.1);
        }
        Self { trailing: self.trailing + later.trailing, ..self }
    }
}

#[inline]
pub(super) fn is_totals_label(cell: &[u8]) -> bool {
    let is = |label: &&str| {
        cell.strip_suffix(b":").unwrap_or(cell).eq_ignore_ascii_case(label.as_bytes())
    };
    matches!(cell.first().map(u8::to_ascii_lowercase), Some(b't' | b'g' | b's'))
        && ["total", "totals", "grand total", "sum"].iter().any(is)
}

impl Part {
    #[inline]
    pub(super) fn is_missing(&self, cell: &[u8]) -> bool {
        cell.is_empty() || self.missing.iter().any(|word| word.as_bytes() == cell)
    }

    /// Moves to the next record, which must have a cell for each column or no value at all.
    #[inline]
    pub(super) fn next_row(&self, records: &mut Records<'_>) -> Result<bool> {
        match records.advance() {
            Ok(false) => Ok(false),
            Ok(more) if records.cells.len() == self.layout.names.len() || records.is_empty() => {
                Ok(more)
            }
            step => Err(self.row_error(records, step.err())),
        }
    }

    #[cold]
    fn row_error(&self, records: &Records<'_>, fault: Option<Fault>) -> Error {
        let (cells, names) = (&records.cells, &self.layout.names);
        let (found, width) = (cells.len(), names.len());
        let count = format!(
            "{found} cell{} where the table has {width}",
            if found == 1 { "" } else { "s" }
        );
        let next = names.get(found).map_or((found + 1).to_string(), |name| format!("{name:?}"));
        let message = match fault {
            Some(Fault::TooWide) => format!("more than the limit of {MAX_COLUMNS} columns"),
            Some(_) => format!(
                "the quote that opens column {next} is not closed at the end of the cell; \
                 close it, or pass quote=\"\" if quotes are plain text in this file"
            ),
            _ if cells[0].raw().starts_with('#') => {
                format!("{count}; if it is a comment, pass comment=\"#\"")
            }
            _ if cells[0].raw().starts_with("```") => {
                format!("{count}; delete this fence of a Markdown block, or pass comment=\"```\"")
            }
            _ if found < width => format!("{count}; column {next} has no cell"),
            _ => format!(
                "{count}; {} comes after the last column, {:?}; a cell that holds the separator needs quotes",
                quoted(cells[width].raw()),
                names[width - 1]
            ),
        };
        line_error(&self.source.name, records.line, message)
    }
}
