//! Derived features: the calendar parts of a time, and the terms (words or tags) of a text.
//!
//! Each is a field of the encoder that reads one [`Part`] of a column, so a model family sees only
//! numbers and lists. Every column that is read has one *primary* field, in the order of the
//! columns, and the *extra* fields follow them. A builder encodes only the primary fields. It
//! chooses the extra ones after the last row, and computes their cells from the primary cells.

mod calendar;
mod detect;
mod fit;
mod term_counts;
mod terms;
mod tokenizer;

pub(super) use calendar::{TimeRange, fill_calendar};
pub(super) use fit::{Derivation, DerivedRecoding, Text, rows_to_next_check};
pub(super) use terms::TermBuffers;

use super::encoder::ColumnKind;

/// What a field reads of its column. The discriminant is its number in a model file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// The cell itself.
    Whole,
    /// From 0 to 23.
    Hour,
    /// From 0 for Monday to 6.
    Weekday,
    /// From 1 to 31.
    DayOfMonth,
    /// From 1 to 366.
    DayOfYear,
    /// The words of running text.
    Words,
    /// The phrases between bars, commas or semicolons.
    Tags,
}

impl Part {
    pub(super) const CALENDAR: [Self; 4] =
        [Self::Hour, Self::Weekday, Self::DayOfMonth, Self::DayOfYear];

    pub(super) fn from_number(number: u8) -> Option<Self> {
        let mut all = [Self::Whole, Self::Words, Self::Tags].into_iter().chain(Self::CALENDAR);
        all.find(|&part| part as u8 == number)
    }

    /// The name of one of this part's features, or `None` for a whole cell.
    pub fn name(self) -> Option<&'static str> {
        match self {
            Self::Whole => None,
            Self::Hour => Some("hour"),
            Self::Weekday => Some("weekday"),
            Self::DayOfMonth => Some("day_of_month"),
            Self::DayOfYear => Some("day_of_year"),
            Self::Words => Some("word"),
            Self::Tags => Some("tag"),
        }
    }

    pub(super) fn is_calendar(self) -> bool {
        Self::CALENDAR.contains(&self)
    }

    pub(crate) fn is_terms(self) -> bool {
        matches!(self, Self::Words | Self::Tags)
    }

    /// How models read this part of a column of this kind, if such a column has it.
    pub(super) fn field_kind(self, column: ColumnKind) -> Option<ColumnKind> {
        match (self, column) {
            (Self::Whole, ColumnKind::Text) => Some(ColumnKind::Category),
            (Self::Whole, kind) => kind.is_read().then_some(kind),
            (Self::Words | Self::Tags, kind) => {
                (kind == ColumnKind::Text).then_some(ColumnKind::List)
            }
            (_, kind) => (kind == ColumnKind::Time).then_some(ColumnKind::Number),
        }
    }
}
