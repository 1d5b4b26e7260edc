//! The kinds of column, and the fields through which a model reads them.

use crate::data::block::Cells;
use crate::data::derived::{Part, TimeRange};
use crate::data::pruning::Usage;
use crate::data::vocabulary::Vocabulary;
use crate::values::Spelling;

/// How a model reads a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ColumnKind {
    /// As a number.
    Number,
    /// As an instant, in seconds since 1970.
    Time,
    /// As one category.
    Category,
    /// As a set of categories.
    List,
    /// Not at all, because it was asked to leave the column out.
    Ignored,
    /// Not at all, because every training row had its own category.
    RowId,
    /// As a set of words or tags, and as one category too unless few rows share a value.
    Text,
}

impl ColumnKind {
    /// The position in this list is the kind's number in a model file.
    pub(super) const ALL: [Self; 7] = [
        Self::Number,
        Self::Time,
        Self::Category,
        Self::List,
        Self::Ignored,
        Self::RowId,
        Self::Text,
    ];

    pub(crate) fn is_read(self) -> bool {
        !matches!(self, Self::Ignored | Self::RowId)
    }

    pub(crate) fn is_numeric(self) -> bool {
        matches!(self, Self::Number | Self::Time)
    }
}

/// A column that the model reads, or a part of one.
#[derive(Clone, Debug)]
pub(crate) struct Field {
    /// Its position among all the columns of the training input.
    pub(crate) position: usize,
    pub(crate) part: Part,
    /// How a model reads it. That is never `Text`: terms are a `List`.
    pub(crate) kind: ColumnKind,
    /// Empty for numbers. With hashing, the keys are buckets: `#0`, `#1` and so on.
    pub(crate) vocabulary: Vocabulary,
    pub(in crate::data) usage: Usage,
    /// `None` in a model of format 1.
    pub(in crate::data) spelling: Option<Spelling>,
    /// The instants of a time field in a first fit. It is not saved.
    pub(in crate::data) time_range: TimeRange,
}

impl Field {
    /// The field of a column of this kind, in a first fit.
    pub(in crate::data) fn new(position: usize, kind: ColumnKind, spelling: Spelling) -> Self {
        let kind = if kind == ColumnKind::Text { ColumnKind::Category } else { kind };
        let vocabulary = Vocabulary::default().ignoring_padding(true);
        Self { vocabulary, spelling: Some(spelling), ..Self::empty(position, Part::Whole, kind) }
    }

    pub(super) fn empty(position: usize, part: Part, kind: ColumnKind) -> Self {
        let (vocabulary, usage, time_range) = Default::default();
        Self { position, part, kind, vocabulary, usage, spelling: None, time_range }
    }

    /// A new field for another part of this one's column.
    pub(in crate::data) fn derived(&self, part: Part) -> Self {
        let kind = if part.is_terms() { ColumnKind::List } else { ColumnKind::Number };
        Self { spelling: self.spelling.clone(), ..Self::empty(self.position, part, kind) }
    }

    pub(in crate::data) fn empty_cells(&self) -> Cells {
        match self.kind {
            ColumnKind::Category => Cells::Codes(Vec::new()),
            ColumnKind::List => Cells::Lists { ends: Vec::new(), codes: Vec::new() },
            _ => Cells::Numbers(Vec::new()),
        }
    }
}
