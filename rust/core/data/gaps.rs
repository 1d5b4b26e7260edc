//! Gaps: the rows without a value, and the columns that have no value in any row.

use super::block::{Cells, Features, MISSING, span};
use super::dense::Dense;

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
