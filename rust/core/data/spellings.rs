//! The [`Spelling`] of each field: settled by the first fit, saved, and given back to the reader.

use super::column::{Column, Raw};
use super::encoder::{ColumnKind, Encoder, Field};
use crate::Result;
use crate::file::{Reader, Writer, check};
use crate::text::{Hint, Hints, OTHER_COLUMNS, Role};
use crate::values::classify::{COMMA, POINTS, classify, is_missing_word};
use crate::values::times::EARLY;
use crate::values::{KeyType, MissingWords, Spelling, Type, Value, is_id_name, unpadded};

impl Column<'_> {
    /// What the text reader inferred, or else what this column's type and cells show.
    pub(super) fn infer_spelling(&self, name: &str, is_numeric: bool) -> Spelling {
        self.spelling_from(self.spelling.cloned(), name, is_numeric)
    }

    /// The spelling to store, given what a survey of the cells has found, if anything.
    pub(super) fn spelling_from(
        &self,
        found: Option<Spelling>,
        name: &str,
        is_numeric: bool,
    ) -> Spelling {
        let kind = match self.raw.innermost() {
            Raw::Floats(_) => Type::Float,
            Raw::Times(_) => Type::Utc,
            Raw::Integers(_) | Raw::Digits(_) => Type::Integer,
            Raw::Bools(_) => Type::Boolean,
            _ if is_id_name(name) => Type::TextId,
            _ => Type::Text,
        };
        let is_typed = found.as_ref().is_some_and(|spelling| !spelling.is_text());
        let mut spelling = found.unwrap_or_else(|| Spelling::plain(kind));
        if let (Raw::Texts(cells), true) = (self.raw.innermost(), is_numeric && !is_typed) {
            let marks = cells.iter().map(|cell| classify(cell) & (POINTS | COMMA));
            spelling.decimal_comma =
                marks.into_iter().find(|&kinds| kinds != 0).map(|kinds| kinds == COMMA);
            spelling.separator = None;
        } else if !matches!(spelling.kind, Type::Integer | Type::Float) {
            (spelling.decimal_comma, spelling.separator) = (None, None);
        }
        // What has no effect is left out, so that a plain file and its frame give one model file.
        match spelling.kind {
            Type::Date | Type::Datetime => Spelling { kind: Type::Utc, ..spelling },
            Type::Integer if is_numeric => Spelling { kind: Type::Float, ..spelling },
            _ => spelling,
        }
    }

    /// Whether the first rows of this column of times have one before 1980.
    pub(super) fn has_early_times(&self, spelling: &Spelling) -> bool {
        let is_typed = matches!(self.raw.innermost(), Raw::Times(_));
        (0..self.len().min(1000)).any(|row| match self.value(row) {
            Value::Number(seconds) if is_typed => seconds < EARLY,
            value => spelling.number(value, true).is_ok_and(|seconds| seconds < EARLY),
        })
    }
}

impl Field {
    /// Decides what words like `NA` mean, from whether training had them or had missing values.
    pub(super) fn settle_missing_words(&mut self, has_missing: bool) {
        let Some(spelling) = self.spelling.as_mut().filter(|spelling| spelling.is_text()) else {
            return;
        };
        let mut words = self.vocabulary.keys().map(unpadded);
        let mut next = || words.find(|key| is_missing_word(key.as_bytes()));
        spelling.missing_words = match (next(), next(), has_missing) {
            (None, _, true) => MissingWords::Missing,
            (Some(word), None, false) => MissingWords::StandIn(word.into()),
            _ => MissingWords::Categories,
        };
    }

    /// Makes the spelling one that also reads the same field of another shard.
    pub(super) fn merge_spelling(&mut self, other: &Self) {
        if let Some((own, other)) = self.spelling.as_mut().zip(other.spelling.as_ref()) {
            own.decimal_comma = own.decimal_comma.or(other.decimal_comma);
            own.date_order = own.date_order.or(other.date_order);
            own.has_early_times |= other.has_early_times;
            if other.is_text() || (other.kind == Type::Float && !own.is_text()) {
                own.kind = other.kind;
            }
        }
    }
}

impl Encoder {
    /// How the text reader must read each column for this model. Positional columns give no hints.
    pub fn hints(&self) -> Hints {
        // A column that the model doesn't read must not be refused for what it holds.
        let names = self.names.keys().chain([OTHER_COLUMNS]).filter(|_| self.named);
        let mut hints: Hints =
            names.map(|name| (name.trim().into(), Hint(Role::Verbatim, None))).collect();
        for field in self.primary_fields().iter().filter(|_| self.named) {
            let role = match field.kind {
                ColumnKind::Number => Role::Number,
                ColumnKind::Time => Role::Time,
                _ if field.vocabulary.key_type() == KeyType::Text => Role::Text,
                _ => Role::Category,
            };
            hints.insert(
                self.names.key(field.position).trim().into(),
                Hint(role, field.spelling.clone()),
            );
        }
        hints
    }

    /// The same for the target.
    pub fn target_hint(&self) -> Hint {
        match &self.classes {
            None => Hint(Role::Number, self.target_spelling.clone()),
            Some(classes) if classes.key_type() == KeyType::Text => Hint(Role::Text, None),
            Some(_) => Hint(Role::Category, None),
        }
    }

    /// Most fields are spelt alike, so the file lists the distinct spellings and numbers them.
    pub(super) fn write_spellings(&self, writer: &mut Writer) {
        let (mut distinct, mut numbers) = (Vec::new(), Vec::new());
        for spelling in self.fields.iter().flat_map(|field| &field.spelling) {
            let number =
                distinct.iter().position(|known| *known == spelling).unwrap_or(distinct.len());
            distinct.extend((number == distinct.len()).then_some(spelling));
            numbers.push(number as u32);
        }
        if !numbers.is_empty() {
            writer.entry("spellings", &distinct);
            writer.array("spelling_numbers", &numbers);
        }
    }

    pub(super) fn read_spellings(&mut self, reader: &Reader<'_>) -> Result<()> {
        if reader.has("spellings") {
            let distinct: Vec<Spelling> = reader.entry("spellings")?;
            let numbers: Vec<u32> = reader.array_of("spelling_numbers", self.fields.len())?;
            for (field, number) in self.fields.iter_mut().zip(numbers) {
                field.spelling = distinct.get(number as usize).cloned();
                check(field.spelling.is_some(), "the spellings")?;
            }
        }
        Ok(())
    }
}
