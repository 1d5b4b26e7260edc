//! Splits delimited text into records and cells.
//!
//! A line ends at LF, CRLF or CR. Spaces around a cell are dropped. A quote is special only at the
//! start of a cell, where it protects separators, line ends and spaces up to the closing quote.

use std::borrow::Cow;

use super::marks::Marks;
use super::{Block, MAX_COLUMNS};
use crate::Error;

/// How a table is written.
#[derive(Clone, Debug, Default, serde::Deserialize)]
pub struct Dialect {
    /// What stands between cells. Empty means any run of spaces and tabs.
    pub separator: String,
    /// The ASCII character that encloses cells, if any does.
    pub quote: Option<u8>,
    /// Whether a backslash inside quotes protects a quote or a backslash.
    pub backslash: bool,
    /// What starts a line that is to be skipped. Empty means that none is.
    pub comment: String,
    /// Cells that stand for a missing value in any column.
    pub missing: Vec<String>,
}

impl Dialect {
    #[inline]
    pub(super) fn is_missing(&self, cell: &[u8]) -> bool {
        cell.is_empty() || self.missing.iter().any(|word| word.as_bytes() == cell)
    }
}

/// A cell without its padding and its enclosing quotes.
#[derive(Clone, Copy)]
pub(super) struct Cell<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) escaped: bool,
}

impl<'a> Cell<'a> {
    /// The content, with escapes resolved.
    #[inline]
    pub(super) fn text(self, dialect: &Dialect) -> Cow<'a, [u8]> {
        if self.escaped { Cow::Owned(unescape(self.bytes, dialect)) } else { self.bytes.into() }
    }
}

fn unescape(bytes: &[u8], dialect: &Dialect) -> Vec<u8> {
    let special = |byte: u8| Some(byte) == dialect.quote || (dialect.backslash && byte == b'\\');
    let mut rest = bytes.iter().copied().peekable();
    let mut text = Vec::with_capacity(bytes.len());
    while let Some(byte) = rest.next() {
        text.push(rest.next_if(|&next| special(byte) && special(next)).unwrap_or(byte));
    }
    text
}

/// Why a record could not be split.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fault {
    /// The text ends inside quotes.
    Unclosed,
    /// More of the cell follows its closing quote.
    StrayQuote,
    TooWide,
}

/// Steps through the records of a text.
pub(super) struct Records<'a> {
    text: &'a [u8],
    dialect: &'a Dialect,
    /// Where an unquoted cell may end, and what matters inside quotes.
    ends: Marks<'a, 4>,
    quotes: Marks<'a, 4>,
    /// The byte beside the space that counts as padding: a tab, unless tabs separate.
    pad: u8,
    at: usize,
    next_line: u64,
    /// The current record: its cells, its offset and its first line.
    pub(super) cells: Vec<Cell<'a>>,
    start: usize,
    pub(super) line: u64,
}

impl<'a> Records<'a> {
    pub(super) fn new(text: &'a [u8], dialect: &'a Dialect, first_line: u64) -> Self {
        let [one, other] = dialect.separator.bytes().next().map_or(*b" \t", |byte| [byte; 2]);
        let quote = dialect.quote.unwrap_or(b'\n');
        let escape = if dialect.backslash { b'\\' } else { quote };
        Self {
            text,
            dialect,
            ends: Marks::new(text, [one, other, b'\n', b'\r']),
            quotes: Marks::new(text, [quote, escape, b'\n', b'\r']),
            pad: if dialect.separator.contains('\t') { b' ' } else { b'\t' },
            at: 0,
            next_line: first_line,
            cells: Vec::new(),
            start: 0,
            line: first_line,
        }
    }

    /// Moves to the next record, past blank lines and comments. `false` at the end of the text.
    #[inline]
    pub(super) fn advance(&mut self) -> Result<bool, Fault> {
        self.cells.clear();
        let comment = self.dialect.comment.as_bytes();
        loop {
            (self.start, self.line) = (self.at, self.next_line);
            let first = self.skip_padding(self.at);
            match self.text.get(first) {
                None => return Ok(false),
                Some(b'\n' | b'\r') => self.end_line(first),
                _ if !comment.is_empty() && self.text[first..].starts_with(comment) => {
                    self.skip_line();
                }
                _ => break,
            }
        }
        let end = self.split()?;
        self.end_line(end);
        Ok(true)
    }

    /// Fills `cells`, and returns where the record ends.
    #[inline(always)]
    fn split(&mut self) -> Result<usize, Fault> {
        let mut start = self.at;
        loop {
            if let &[separator] = self.dialect.separator.as_bytes()
                && let Some(end) = self.plain_cells(&mut start, separator)
            {
                return Ok(end);
            }
            if self.cells.len() >= MAX_COLUMNS {
                return Err(Fault::TooWide);
            }
            let end = self.any_cell(start)?;
            match self.after_separator(end) {
                Some(next) => start = next,
                None => return Ok(self.skip_padding(end)),
            }
        }
    }

    /// Adds cells for as long as they have no padding and no quote, as nearly all have none.
    /// Returns the record's end if it gets there, and else leaves `next` at the cell that stopped it.
    #[inline(always)]
    fn plain_cells(&mut self, next: &mut usize, separator: u8) -> Option<usize> {
        let (text, quote) = (self.text, self.dialect.quote.unwrap_or(b' '));
        // As locals, these stay in registers.
        let (mut ends, mut cells, mut start) = (self.ends, std::mem::take(&mut self.cells), *next);
        let mut record_end = None;
        while cells.len() < MAX_COLUMNS {
            let end = ends.next(start);
            let bytes = &text[start..end];
            if let (Some(&first), Some(&last)) = (bytes.first(), bytes.last())
                && (first <= b' ' || first == quote || last <= b' ')
            {
                break;
            }
            cells.push(Cell { bytes, escaped: false });
            if text.get(end) != Some(&separator) {
                record_end = Some(end);
                break;
            }
            start = end + 1;
        }
        (self.ends, self.cells, *next) = (ends, cells, start);
        record_end
    }

    /// Adds the cell at `start`, and returns the position of the separator or line end after it.
    fn any_cell(&mut self, start: usize) -> Result<usize, Fault> {
        let start = self.skip_padding(start);
        if self.dialect.quote.is_some_and(|quote| self.text.get(start) == Some(&quote)) {
            let (close, escaped) = self.closing_quote(start + 1)?;
            if let Some(end) =
                [close + 1, self.skip_padding(close + 1)].into_iter().find(|&i| self.ends_cell(i))
            {
                self.cells.push(Cell { bytes: &self.text[start + 1..close], escaped });
                return Ok(end);
            }
            // In `"Carmen" (1983)` the quotes protect nothing, so they are part of the text.
            if self.unquoted_end(start) < close {
                return Err(Fault::StrayQuote);
            }
        }
        let end = self.unquoted_end(start);
        self.cells.push(Cell { bytes: self.text[start..end].trim_ascii_end(), escaped: false });
        Ok(end)
    }

    /// The closing quote's position, and whether there are escapes before it.
    fn closing_quote(&mut self, mut from: usize) -> Result<(usize, bool), Fault> {
        let mut escaped = false;
        loop {
            let at = self.quotes.next(from);
            from = at + 1;
            let next = self.text.get(from).copied();
            match *self.text.get(at).ok_or(Fault::Unclosed)? {
                b'\r' if next == Some(b'\n') => {}
                b'\r' | b'\n' => self.next_line += 1,
                byte if next == Some(byte) || next == self.dialect.quote => {
                    escaped = true;
                    from += 1;
                }
                b'\\' => {}
                _ => return Ok((at, escaped)),
            }
        }
    }

    fn unquoted_end(&mut self, start: usize) -> usize {
        let mut end = self.ends.next(start);
        while !self.ends_cell(end) {
            end = self.ends.next(end + 1);
        }
        end
    }

    #[inline]
    fn ends_cell(&self, at: usize) -> bool {
        match (self.text.get(at), self.dialect.separator.as_bytes()) {
            (None | Some(b'\n' | b'\r'), _) => true,
            (Some(byte), []) => matches!(byte, b' ' | b'\t'),
            (Some(byte), [separator]) => byte == separator,
            (_, separator) => {
                self.text[at..].len() >= separator.len()
                    && self.text[at..].iter().zip(separator).all(|(a, b)| a == b)
            }
        }
    }

    /// Where the next cell starts, unless the line is over.
    fn after_separator(&self, end: usize) -> Option<usize> {
        let width = self.dialect.separator.len();
        let at = if width == 0 { self.skip_padding(end) } else { end };
        (!matches!(self.text.get(at), None | Some(b'\n' | b'\r'))).then_some(at + width)
    }

    #[inline]
    fn skip_padding(&self, mut at: usize) -> usize {
        while self.text.get(at).is_some_and(|&byte| byte == b' ' || byte == self.pad) {
            at += 1;
        }
        at
    }

    #[inline]
    fn end_line(&mut self, end: usize) {
        let width = if self.text[end..].starts_with(b"\r\n") { 2 } else { 1 };
        self.at = self.text.len().min(end + width);
        self.next_line += 1;
    }

    fn skip_line(&mut self) {
        let length = self.text[self.at..].iter().position(|byte| matches!(byte, b'\n' | b'\r'));
        self.end_line(length.map_or(self.text.len(), |length| self.at + length));
    }

    /// Whether the current record is a line of separators alone.
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.cells.iter().all(|cell| cell.bytes.is_empty())
    }

    /// The error for a fault in the current record.
    pub(super) fn explain(&self, fault: Fault, block: &Block<'_>, names: &[String]) -> Error {
        if fault == Fault::TooWide {
            return block.error(self.line, format!("more than the limit of {MAX_COLUMNS} columns"));
        }
        let number = self.cells.len();
        let column = names.get(number).map_or((number + 1).to_string(), |name| format!("{name:?}"));
        block.error(
            self.line,
            format!(
                "the quote that opens column {column} is not closed at the end of the cell; \
                 close it, or pass quote=\"\" if quotes are plain text in this file"
            ),
        )
    }
}

/// The length of the whole records at the start of `text`, when more text may follow.
pub fn cut(text: &[u8], dialect: &Dialect) -> usize {
    // A last CR may be the first half of a CRLF.
    let text = text.strip_suffix(b"\r").unwrap_or(text);
    let end = text.iter().rposition(|byte| matches!(byte, b'\n' | b'\r')).map_or(0, |i| i + 1);
    let lines = &text[..end];
    if !dialect.quote.is_some_and(|quote| lines.contains(&quote)) {
        return end;
    }
    let mut records = Records::new(lines, dialect, 1);
    loop {
        match records.advance() {
            Ok(true) => {}
            Err(Fault::Unclosed) => return records.start,
            // Whoever reads the block meets any other fault again, and reports it.
            _ => return end,
        }
    }
}

/// The number of line ends in `text`.
pub fn count_lines(text: &[u8]) -> u64 {
    let Some((&last, rest)) = text.split_last() else { return 0 };
    let ends = |byte: u8, next: u8| u8::from((byte == b'\n') | ((byte == b'\r') & (next != b'\n')));
    // A sum of 128 fits a byte, which lets the loop vectorise.
    let runs = rest.chunks(128).zip(text[1..].chunks(128)).map(|(bytes, nexts)| {
        u64::from(bytes.iter().zip(nexts).fold(0u8, |n, (&a, &b)| n.wrapping_add(ends(a, b))))
    });
    runs.sum::<u64>() + u64::from(ends(last, 0))
}

/// A record of a [`sample`]: its first line, its start and end in bytes, and its cells.
pub type Sample = (u64, usize, usize, Vec<String>);

/// Up to `limit` records from the start of a file, to detect its dialect by.
///
/// A line that can't be split is given as one cell. One that is too wide is cut at the limit, with
/// one more cell to show it.
pub fn sample(text: &str, dialect: &Dialect, limit: usize) -> Vec<Sample> {
    let mut records = Records::new(text.as_bytes(), dialect, 1);
    let mut found = Vec::new();
    while found.len() < limit {
        match records.advance() {
            Ok(true) => {}
            Ok(false) => break,
            Err(fault) => {
                (records.at, records.next_line) = (records.start, records.line);
                records.skip_line();
                if fault != Fault::TooWide {
                    records.cells.clear();
                }
                let bytes = text.as_bytes()[records.start..records.at].trim_ascii();
                records.cells.push(Cell { bytes, escaped: false });
            }
        }
        let cells = records.cells.iter();
        let cells = cells.map(|cell| String::from_utf8_lossy(&cell.text(dialect)).into_owned());
        found.push((records.line, records.start, records.at, cells.collect()));
    }
    found
}
