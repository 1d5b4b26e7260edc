//! Splits delimited text into records and cells.
//!
//! A line ends at LF, CRLF or CR. Spaces around a cell are dropped. A quote is special only at the
//! start of a cell, where it protects separators, line ends and spaces up to the closing quote.
//!
//! CSV libraries have no separators of several bytes, runs of spaces or padding before a quote, and
//! they accept a quote that is never closed. That is why this tokenizer is ours.

use std::borrow::Cow;

use super::marks::Marks;
use crate::limits::MAX_COLUMNS;

/// How records are written.
#[derive(Clone, Debug, Default)]
pub(super) struct Dialect {
    /// What stands between cells. Empty means any run of spaces and tabs.
    pub separator: String,
    /// The ASCII character that encloses cells, if any does.
    pub quote: Option<u8>,
    /// Whether a backslash inside quotes protects a quote or a backslash.
    pub backslash: bool,
    /// What starts a line that is to be skipped. Empty means that none is.
    pub comment: String,
}

/// A cell without its padding and its enclosing quotes.
#[derive(Clone, Copy)]
pub(super) struct Cell<'a> {
    /// UTF-8, as bytes, since slicing a `str` would take a fifth of the tokenizer's time.
    pub bytes: &'a [u8],
    pub quoted: bool,
    pub escaped: bool,
}

impl<'a> Cell<'a> {
    fn bare(bytes: &'a [u8]) -> Self {
        Self { bytes, quoted: false, escaped: false }
    }

    /// The content as it is written.
    pub(super) fn raw(self) -> &'a str {
        str::from_utf8(self.bytes).unwrap_or_default()
    }

    /// The content, with escapes resolved.
    pub(super) fn text(self, dialect: &Dialect) -> Cow<'a, str> {
        let special =
            |c| dialect.quote.map(char::from) == Some(c) || (dialect.backslash && c == '\\');
        let mut rest = self.raw().chars().peekable();
        let next = || rest.next().map(|c| rest.next_if(|&d| special(c) && special(d)).unwrap_or(c));
        if self.escaped { std::iter::from_fn(next).collect() } else { self.raw().into() }
    }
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
    text: &'a str,
    dialect: &'a Dialect,
    /// Where an unquoted cell may end, and what matters inside quotes.
    ends: Marks<'a, 4>,
    quotes: Marks<'a, 4>,
    /// The byte beside the space that counts as padding: a tab, unless tabs separate.
    pad: u8,
    /// The offset and the line at which the current record starts, and those at which it ends.
    start: usize,
    pub line: u64,
    at: usize,
    pub next_line: u64,
    pub cells: Vec<Cell<'a>>,
}

impl<'a> Records<'a> {
    pub(super) fn new(text: &'a str, dialect: &'a Dialect, line: u64) -> Self {
        let [one, other] = dialect.separator.bytes().next().map_or(*b" \t", |byte| [byte; 2]);
        let quote = dialect.quote.unwrap_or(b'\n');
        let escape = if dialect.backslash { b'\\' } else { quote };
        let ends = Marks::new(text.as_bytes(), [one, other, b'\n', b'\r']);
        let quotes = Marks::new(text.as_bytes(), [quote, escape, b'\n', b'\r']);
        let pad = if dialect.separator.contains('\t') { b' ' } else { b'\t' };
        Self {
            text,
            dialect,
            ends,
            quotes,
            pad,
            start: 0,
            line,
            at: 0,
            next_line: line,
            cells: vec![],
        }
    }

    /// Moves to the next record, past blank lines and comments. `false` at the end of the text.
    #[inline]
    pub(super) fn advance(&mut self) -> Result<bool, Fault> {
        self.cells.clear();
        let comment = &self.dialect.comment;
        loop {
            (self.start, self.line) = (self.at, self.next_line);
            let first = self.skip_padding(self.at);
            match self.byte(first) {
                None => return Ok(false),
                Some(b'\n' | b'\r') => self.end_line(first),
                _ if !comment.is_empty() && self.text[first..].starts_with(comment) => {
                    self.as_line()
                }
                _ => break,
            }
        }
        self.cells.clear();
        let mut start = self.at;
        let end = loop {
            if let &[separator] = self.dialect.separator.as_bytes()
                && let Some(end) = self.plain_cells(&mut start, separator)
            {
                break end;
            } else if self.cells.len() >= MAX_COLUMNS {
                return Err(Fault::TooWide);
            }
            let (end, width) = (self.any_cell(start)?, self.dialect.separator.len());
            start = if width == 0 { self.skip_padding(end) } else { end };
            if matches!(self.byte(start), None | Some(b'\n' | b'\r')) {
                break start;
            }
            start += width;
        };
        self.end_line(end);
        Ok(true)
    }

    /// Makes the current record its first line alone, as one cell.
    pub(super) fn as_line(&mut self) {
        let line = self.text[self.start..].split(['\n', '\r']).next().unwrap_or("");
        (self.cells, self.next_line) = (vec![Cell::bare(line.trim_ascii().as_bytes())], self.line);
        self.end_line(self.start + line.len());
    }

    /// Adds cells for as long as they have no padding and no quote, as nearly all have none.
    /// Returns the record's end if it gets there, and else leaves `next` at the cell that stopped it.
    #[inline(always)]
    fn plain_cells(&mut self, next: &mut usize, separator: u8) -> Option<usize> {
        let (text, quote) = (self.text.as_bytes(), self.dialect.quote.unwrap_or(b' '));
        // As locals, these stay in registers.
        let (mut ends, mut cells, mut start) = (self.ends, std::mem::take(&mut self.cells), *next);
        let record_end = loop {
            let end = ends.next(start);
            let raw = &text[start..end];
            let edges = raw.first().zip(raw.last());
            let is_odd = edges.is_some_and(|(&a, &z)| a <= b' ' || a == quote || z <= b' ');
            if is_odd || cells.len() >= MAX_COLUMNS {
                break None;
            }
            cells.push(Cell::bare(raw));
            if text.get(end) != Some(&separator) {
                break Some(end);
            }
            start = end + 1;
        };
        (self.ends, self.cells, *next) = (ends, cells, start);
        record_end
    }

    /// Adds the cell at `start`, and returns the position of the separator or line end after it.
    fn any_cell(&mut self, start: usize) -> Result<usize, Fault> {
        let start = self.skip_padding(start);
        if self.dialect.quote.is_some_and(|quote| self.byte(start) == Some(quote)) {
            let (close, escaped) = self.closing_quote(start + 1)?;
            let after = [close + 1, self.skip_padding(close + 1)];
            if let Some(end) = after.into_iter().find(|&at| self.ends_cell(at)) {
                self.cells.push(Cell {
                    bytes: &self.text.as_bytes()[start + 1..close],
                    quoted: true,
                    escaped,
                });
                return Ok(end);
            }
            // In `"Carmen" (1983)` the quotes protect nothing, so they are part of the text.
            if self.unquoted_end(start) < close {
                return Err(Fault::StrayQuote);
            }
        }
        let end = self.unquoted_end(start);
        self.cells.push(Cell::bare(self.text.as_bytes()[start..end].trim_ascii_end()));
        Ok(end)
    }

    /// The closing quote's position, and whether there are escapes before it.
    fn closing_quote(&mut self, mut from: usize) -> Result<(usize, bool), Fault> {
        let mut escaped = false;
        loop {
            let at = self.quotes.next(from);
            from = at + 1;
            match (self.byte(at).ok_or(Fault::Unclosed)?, self.byte(from)) {
                (b'\r', Some(b'\n')) => {}
                (b'\r' | b'\n', _) => self.next_line += 1,
                (byte, next) if next == Some(byte) || next == self.dialect.quote => {
                    (escaped, from) = (true, from + 1);
                }
                (b'\\', _) => {}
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

    fn ends_cell(&self, at: usize) -> bool {
        match (&self.text.as_bytes()[at..], self.dialect.separator.as_bytes()) {
            ([] | [b'\n' | b'\r', ..], _) => true,
            ([byte, ..], []) => matches!(byte, b' ' | b'\t'),
            (rest, mark) => rest.len() >= mark.len() && rest.iter().zip(mark).all(|(a, b)| a == b),
        }
    }

    fn byte(&self, at: usize) -> Option<u8> {
        self.text.as_bytes().get(at).copied()
    }

    fn skip_padding(&self, at: usize) -> usize {
        at + self.text.as_bytes()[at..].iter().take_while(|&&b| b == b' ' || b == self.pad).count()
    }

    fn end_line(&mut self, end: usize) {
        let width = if self.text.as_bytes()[end..].starts_with(b"\r\n") { 2 } else { 1 };
        (self.at, self.next_line) = (self.text.len().min(end + width), self.next_line + 1);
    }

    /// Whether the current record is a line of separators alone.
    pub(super) fn is_empty(&self) -> bool {
        self.cells.iter().all(|cell| cell.bytes.is_empty())
    }
}

/// The length of the whole records at the start of some lines, when more lines may follow.
pub(super) fn whole_records(lines: &str, dialect: &Dialect) -> usize {
    let mut records = Records::new(lines, dialect, 1);
    let has_quotes = dialect.quote.and_then(|quote| memchr::memchr(quote, lines.as_bytes()));
    // Whoever reads the block meets any other fault again, and reports it.
    let mut steps = std::iter::repeat_with(|| records.advance());
    let last = has_quotes.and_then(|_| steps.find(|step| *step != Ok(true)));
    if last == Some(Err(Fault::Unclosed)) { records.start } else { lines.len() }
}

/// The number of line ends in `text`.
pub(super) fn count_lines(text: &[u8]) -> u64 {
    let lone = memchr::memchr_iter(b'\r', text).filter(|at| text.get(at + 1) != Some(&b'\n'));
    (memchr::memchr_iter(b'\n', text).count() + lone.count()) as u64
}
