//! One raw column of a table.

use std::borrow::Cow;
use std::ops::Range;

use super::block::span;
use crate::text::Statistics;
use crate::values::{KeyType, Spelling, Value};
use crate::{Error, Result};

/// The values of one column, or of a target, for a batch of rows.
///
/// Text, boolean and list columns are categories by default, and so are integers under a name
/// like an id's. Text that holds dates or amounts is read as a file's would be. The others are
/// numbers. [`Encoding`](crate::Encoding) overrides that.
#[derive(Clone, Debug)]
pub struct Column<'a> {
    pub(super) raw: Raw<'a>,
    /// How the values were written, if they come from a text file.
    pub(super) spelling: Option<&'a Spelling>,
    /// What the whole column holds, if this is one batch of a frame's stream.
    pub(super) surveyed: Option<&'a Statistics>,
    pub(super) origin: Origin,
}

/// What a frame's type for a column says beyond its values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Origin {
    Plain,
    /// It was declared categorical.
    Categorical,
    /// Its floats had 32 bits.
    Float32,
}

#[derive(Clone, Debug)]
pub(super) enum Raw<'a> {
    Absent(usize),
    Floats(Cow<'a, [f64]>),
    Times(Cow<'a, [f64]>),
    Integers(Cow<'a, [i64]>),
    /// Empty text is a missing value.
    Texts(Vec<&'a str>),
    Bools(Vec<bool>),
    /// Integers that need more than 64 bits, in decimal.
    Digits(Vec<String>),
    /// Row `i` has value `codes[i]` of `values`, and is missing if there is no such value.
    Coded {
        codes: Cow<'a, [i64]>,
        values: Box<Raw<'a>>,
    },
    Masked {
        present: Vec<bool>,
        values: Box<Raw<'a>>,
    },
    Lists {
        ends: Vec<usize>,
        items: Box<Raw<'a>>,
    },
}

impl<'a> Column<'a> {
    fn of(raw: Raw<'a>) -> Self {
        Self { raw, spelling: None, surveyed: None, origin: Origin::Plain }
    }

    /// Numbers. NaN is a missing value.
    pub fn floats(values: impl Into<Cow<'a, [f64]>>) -> Self {
        Self::of(Raw::Floats(values.into()))
    }

    /// Instants, as seconds since 1970 in UTC. NaN is a missing value.
    pub fn times(seconds: impl Into<Cow<'a, [f64]>>) -> Self {
        Self::of(Raw::Times(seconds.into()))
    }

    /// Whole numbers.
    pub fn integers(values: impl Into<Cow<'a, [i64]>>) -> Self {
        Self::of(Raw::Integers(values.into()))
    }

    /// Text. Empty text is a missing value.
    pub fn texts(values: impl IntoIterator<Item = &'a str>) -> Self {
        Self::of(Raw::Texts(values.into_iter().collect()))
    }

    /// Truth values.
    pub fn bools(values: impl IntoIterator<Item = bool>) -> Self {
        Self::of(Raw::Bools(values.into_iter().collect()))
    }

    /// A multi-valued column: row `i` holds the `items` from `ends[i - 1]` up to `ends[i]`.
    /// The order of a row's items and repeats among them don't count.
    pub fn lists(ends: Vec<usize>, items: Self) -> Result<Self> {
        if !ends.is_sorted() || ends.last().is_some_and(|&end| end > items.len()) {
            return Err(Error::data("the ends of lists must not fall, nor pass the last item"));
        }
        if items.raw.is_list() {
            return Err(Error::data("found lists of lists; a list must hold single values"));
        }
        Ok(Self::of(Raw::Lists { ends, items: Box::new(items.raw) }))
    }

    /// This column with the rows where `present` is false made missing.
    pub fn masked(self, present: impl IntoIterator<Item = bool>) -> Result<Self> {
        let present: Vec<bool> = present.into_iter().collect();
        if present.len() != self.len() || self.raw.is_list() {
            return Err(Error::data(
                "a mask needs one flag for each row of a single-valued column",
            ));
        }
        Ok(Self { raw: Raw::Masked { present, values: Box::new(self.raw) }, ..self })
    }

    /// A column with nothing in it.
    #[doc(hidden)]
    pub fn absent(rows: usize) -> Self {
        Self::of(Raw::Absent(rows))
    }

    /// Integers of any size, in decimal.
    #[doc(hidden)]
    pub fn digits(values: Vec<String>) -> Self {
        Self::of(Raw::Digits(values))
    }

    /// Rows that point into a column of single `values`. A code outside it is a missing value.
    #[doc(hidden)]
    pub fn coded(codes: impl Into<Cow<'a, [i64]>>, values: Self) -> Self {
        Self::of(Raw::Coded { codes: codes.into(), values: Box::new(values.raw) })
    }

    /// This column, which its frame declares to be categorical.
    #[doc(hidden)]
    #[must_use]
    pub fn categorical(self) -> Self {
        Self { origin: Origin::Categorical, ..self }
    }

    /// This column, whose floats had 32 bits.
    #[doc(hidden)]
    #[must_use]
    pub fn float32(self) -> Self {
        Self { origin: Origin::Float32, ..self }
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.raw.len()
    }

    /// Whether there is no row.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The value in a row of a single-valued column.
    ///
    /// # Panics
    ///
    /// If `row` is not below [`len`](Self::len).
    pub fn value(&self, row: usize) -> Value<'_> {
        self.raw.value(row)
    }

    /// The type of the values, as categories.
    #[doc(hidden)]
    pub fn key_type(&self) -> KeyType {
        self.raw.key_type()
    }
}

impl Raw<'_> {
    fn len(&self) -> usize {
        match self {
            Self::Absent(rows) => *rows,
            Self::Floats(values) | Self::Times(values) => values.len(),
            Self::Integers(values) | Self::Coded { codes: values, .. } => values.len(),
            Self::Texts(values) => values.len(),
            Self::Bools(values) | Self::Masked { present: values, .. } => values.len(),
            Self::Digits(values) => values.len(),
            Self::Lists { ends, .. } => ends.len(),
        }
    }

    pub(super) fn is_list(&self) -> bool {
        matches!(self, Self::Lists { .. })
    }

    /// A list's items are reached through [`items`](Self::items).
    pub(super) fn value(&self, row: usize) -> Value<'_> {
        match self {
            Self::Floats(values) | Self::Times(values) => Value::Number(values[row]),
            Self::Integers(values) => Value::Integer(values[row]),
            Self::Texts(values) => Value::Text(values[row]),
            Self::Bools(values) => Value::Bool(values[row]),
            Self::Digits(values) => Value::Text(&values[row]),
            Self::Coded { codes, values } => match usize::try_from(codes[row]) {
                Ok(code) if code < values.len() => values.value(code),
                _ => Value::Missing,
            },
            Self::Masked { present, values } if present[row] => values.value(row),
            Self::Masked { .. } | Self::Absent(_) => Value::Missing,
            Self::Lists { .. } => Value::List(&[]),
        }
    }

    /// Where the items of a row are. A single value is a list of one.
    pub(super) fn items(&self, row: usize) -> (&Self, Range<usize>) {
        match self {
            Self::Lists { ends, items } => (items, span(ends, row)),
            _ => (self, row..row + 1),
        }
    }

    /// The column of values inside any dictionary, mask or lists.
    pub(super) fn innermost(&self) -> &Self {
        match self {
            Self::Coded { values, .. }
            | Self::Masked { values, .. }
            | Self::Lists { items: values, .. } => values.innermost(),
            _ => self,
        }
    }

    pub(super) fn key_type(&self) -> KeyType {
        match self.innermost() {
            Self::Floats(_) | Self::Times(_) => KeyType::Float,
            Self::Integers(_) | Self::Digits(_) => KeyType::Integer,
            Self::Bools(_) => KeyType::Bool,
            _ => KeyType::Text,
        }
    }
}
