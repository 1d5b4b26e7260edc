//! Which columns were mostly filled in training, and are empty in rows that are being scored.

use super::block::{Cells, Features, MISSING, span};
use super::dense::Dense;
use super::encoder::Encoder;
use super::target::Totals;
use crate::Result;
use crate::file::{Reader, Writer};

impl Cells {
    /// The rows that have no value.
    pub(super) fn gaps(&self) -> usize {
        match self {
            Self::Codes(codes) => codes.iter().filter(|&&code| code == MISSING).count(),
            Self::Numbers(numbers) => numbers.iter().filter(|x| x.is_nan()).count(),
            Self::Lists { ends, .. } => {
                (0..ends.len()).filter(|&row| span(ends, row).is_empty()).count()
            }
        }
    }

    fn is_all_gaps(&self) -> bool {
        match self {
            Self::Numbers(numbers) => numbers.iter().all(|x| x.is_nan()),
            _ => self.codes().iter().all(|&code| code == MISSING),
        }
    }
}

impl Encoder {
    /// Records which columns have a value in most rows. `totals` must still count every field, and
    /// `dense` is the matrix that stands in for the rows' features, if there is one.
    pub(super) fn settle_filled(&mut self, totals: &mut Totals, dense: Option<&Dense<'_>>) {
        totals.add_gaps(&dense.map(Dense::gaps).unwrap_or_default());
        self.filled = vec![false; self.kinds.len()];
        // A column's first field decides.
        for (field, gaps) in self.fields.iter().zip(&totals.gaps).rev() {
            self.filled[field.position] = 2 * gaps < totals.rows;
        }
    }

    /// The first field of each column that was mostly filled in training.
    pub(crate) fn filled_fields(&self) -> Vec<usize> {
        let mut filled = self.filled.clone();
        let mut is_first = |position: usize| filled.get_mut(position).is_some_and(std::mem::take);
        (0..self.fields.len()).filter(|&at| is_first(self.fields[at].position)).collect()
    }

    pub(super) fn write_filled(&self, writer: &mut Writer) {
        if !self.filled.is_empty() {
            writer.array("filled", &Vec::from_iter(self.filled.iter().map(|&flag| u8::from(flag))));
        }
    }

    pub(super) fn read_filled(&mut self, reader: &Reader<'_>) -> Result<()> {
        if reader.has("filled") {
            let flags: Vec<u8> = reader.array_of("filled", self.kinds.len())?;
            self.filled = flags.iter().map(|&flag| flag != 0).collect();
        }
        Ok(())
    }
}

impl Features {
    /// Keeps those of `fields` in which no row has a value.
    pub(crate) fn retain_empty(&self, fields: &mut Vec<usize>) {
        if let Self::Columns(all) = self {
            fields.retain(|&field| all[field].is_all_gaps());
        }
    }
}

impl Dense<'_> {
    /// Keeps those of `columns` in which no row has a value.
    pub(crate) fn retain_empty(&self, columns: &mut Vec<usize>) {
        columns.retain(|&column| (0..self.rows).all(|row| self.get(row, column).is_nan()));
    }
}
