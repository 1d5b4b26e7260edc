//! What one column's cells hold. A file's survey and a frame's gather it alike.

use crate::values::classify::*;
use crate::values::counts::Histogram;
use crate::values::{DateFormat, dates, may_name_counts, normalized, quoted};

/// The cells of one column.
#[derive(Clone, Debug, Default)]
pub struct Statistics {
    pub(super) kinds: Kinds,
    pub(super) numbers: u64,
    /// Cells that are neither numbers nor missing.
    pub(super) others: u64,
    /// Those of the others that are no dates, times or booleans either.
    pub(super) words: u64,
    /// The first cell of each kind, in the table's order.
    pub(super) examples: Vec<Example>,
    /// How many numbers also have the user's date format, as 20240105 may, and their kinds as dates.
    pub(super) formatted: (u64, Kinds),
    /// Of dates like `17/12/24`, the set of the first numbers and that of the last, up to 63.
    pub(super) outer: [u64; 2],
    /// The frequencies of the values, as long as the column may hold counts.
    pub(super) histogram: Option<Histogram>,
    pub(super) attention: Attention,
}

/// A cell to show in a message.
#[derive(Clone, Debug, Default)]
pub(super) struct Example {
    pub kinds: Kinds,
    /// Its file and line, or its row.
    pub place: String,
    pub quoted: String,
}

/// What the further cells of a column need.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Attention {
    /// Their kinds.
    #[default]
    Kinds,
    /// Their text as well, for the user's date format or for the histogram.
    Cells,
    /// Nothing: the column is text whatever else it holds.
    Nothing,
}

impl Statistics {
    pub(crate) fn new(name: &str, has_date_format: bool) -> Self {
        let histogram = may_name_counts(name).then(Histogram::default);
        let needs_cells = has_date_format || histogram.is_some();
        let attention = if needs_cells { Attention::Cells } else { Attention::Kinds };
        Self { histogram, attention, ..Self::default() }
    }

    #[cold]
    fn add_example(&mut self, kinds: Kinds, cell: &[u8], place: &dyn Fn() -> String) {
        let quoted = quoted(&String::from_utf8_lossy(cell));
        self.examples.push(Example { kinds, place: place(), quoted });
        self.kinds |= kinds;
    }

    #[inline(always)]
    pub(super) fn add(&mut self, kinds: Kinds, cell: &[u8], place: &dyn Fn() -> String) {
        if kinds & !self.kinds != 0 {
            self.add_example(kinds, cell, place);
        }
        if kinds & NUMBER != 0 {
            self.numbers += 1;
        } else if kinds & (MIXED | WORD) != 0 {
            (self.others, self.words) = (self.others + 1, self.words + 1);
            // A few dozen cells are counted first, to judge warnings by.
            if self.kinds & (MIXED | CODE) != 0 && self.is_prose() {
                self.attention = Attention::Nothing;
            }
        } else if kinds != MISSING_WORD {
            self.others += 1;
            if kinds & SHORT_YEAR != 0 {
                self.add_outer(cell);
            }
        }
    }

    #[cold]
    fn add_outer(&mut self, cell: &[u8]) {
        let found = dates::parse(normalized(&String::from_utf8_lossy(cell)).as_bytes());
        for (set, number) in self.outer.iter_mut().zip(found.map_or([0; 2], |time| time.outer)) {
            *set |= 1 << number.min(63);
        }
    }

    /// Classifies and adds a cell that isn't empty, with all the attention that it needs.
    #[inline(never)]
    pub(crate) fn add_cell(
        &mut self,
        cell: &str,
        format: Option<&DateFormat>,
        place: &dyn Fn() -> String,
    ) {
        let mut kinds = classify(cell);
        if let Some(histogram) = self.histogram.as_mut().filter(|_| kinds != MISSING_WORD) {
            let is_whole = kinds & !(INTEGER | WHOLE) == 0;
            if !(is_whole && histogram.add(cell.trim().parse().unwrap_or(f64::NAN))) {
                self.histogram = None;
            }
        }
        // One number that hasn't the format shows that the column's numbers are no dates.
        let format = format.filter(|_| self.formatted.0 == self.numbers);
        match format.and_then(|format| format.parse(&normalized(cell))) {
            Some((date, _)) if kinds & NUMBER != 0 => self.formatted = (self.formatted.0 + 1, date),
            Some((date, _)) => kinds = date,
            None if format.is_none() && self.histogram.is_none() => {
                self.attention = Attention::Kinds
            }
            None => {}
        }
        self.add(kinds, cell.as_bytes(), place);
    }

    /// Whether words far outnumber the values.
    pub(crate) fn is_prose(&self) -> bool {
        self.words > 32 + self.numbers + self.others / 2
    }

    /// Whether more cells could bear on the column's type.
    pub(crate) fn is_open(&self) -> bool {
        self.words == 0
            && self.kinds & BOOLEAN == 0
            && (self.kinds & CODE == 0 || self.may_be_dates())
    }

    pub(crate) fn may_be_dates(&self) -> bool {
        self.numbers == self.formatted.0
    }

    /// Whether the column may yet turn out to hold counts, or numbers that are dates.
    pub(crate) fn needs_numbers(&self) -> bool {
        self.attention == Attention::Cells
    }

    /// Adds the statistics of the cells that come next.
    pub(super) fn merge(&mut self, later: Self) {
        self.examples.extend(later.examples.into_iter().filter(|e| e.kinds & !self.kinds != 0));
        self.kinds |= later.kinds;
        self.numbers += later.numbers;
        self.others += later.others;
        self.words += later.words;
        self.formatted =
            (self.formatted.0 + later.formatted.0, self.formatted.1 | later.formatted.1);
        self.outer = [0, 1].map(|at| self.outer[at] | later.outer[at]);
        self.histogram = self.histogram.take().zip(later.histogram).map(|(mut own, more)| {
            own.merge(&more);
            own
        });
    }
}
