//! Deciding how each column is read, from the first rows and the caller's choices.

mod doubts;
mod survey;

use super::column::{Column, Origin, Raw};
use super::encoder::{ColumnKind, Encoder, Field, positional_names};
use super::encoding::Encoding;
use super::input::{Data, Form};
use super::sparse::Slots;
use crate::error::require;
use crate::text::FrameColumn;
use crate::values::quoted;
use crate::values::{
    DateFormat, MissingWords, Spelling, Type, is_id_name, is_log, may_name_counts, no_such_column,
};
use crate::{Error, Result};

impl Encoder {
    /// Sets the names, kinds and spellings of the columns from `data`. The vocabularies start empty.
    /// Returns warnings about the columns that are in doubt.
    pub(super) fn infer_schema(
        &mut self,
        data: &Data<'_>,
        encoding: &Encoding,
    ) -> Result<Vec<String>> {
        let date_format = DateFormat::of(&encoding.date_format)?;
        self.set_limits(encoding.min_count, encoding.max_categories)?;
        require(encoding.hash_buckets != Some(0), "hash_buckets", 0, "at least 1")?;
        self.hash_buckets = encoding.hash_buckets;
        let choices = [
            ("categorical", &encoding.categorical, ColumnKind::Category),
            ("numeric", &encoding.numeric, ColumnKind::Number),
            ("ignore", &encoding.ignore, ColumnKind::Ignored),
            ("text", &encoding.text, ColumnKind::Text),
        ];
        if let Form::Sparse(matrix) = &data.form {
            for (option, names, kind) in choices {
                let harmless = names.is_empty() || kind == ColumnKind::Number;
                require(harmless, option, format!("{names:?}"), "empty for a sparse matrix")?;
            }
            self.slots =
                Some(Slots::new(matrix.columns, matrix.fields.is_some(), !self.is_hashed()));
            return Ok(Vec::new());
        }

        let width = data.width().unwrap_or(0);
        self.named = data.names().is_some();
        self.names = data.names().cloned().unwrap_or_else(|| positional_names(width));
        let mut chosen = vec![None; width];
        for (option, names, kind) in choices {
            for name in names {
                let position = self.names.get(name).ok_or_else(|| {
                    Error::data(format!("{option}: {}", no_such_column(name, self.names.keys())))
                })?;
                if chosen[position as usize].replace(kind).is_some_and(|earlier| earlier != kind) {
                    let name = quoted(name);
                    return Err(Error::data(format!(
                        "column {name} is in more than one of categorical, numeric and ignore, or also in text"
                    )));
                }
            }
        }
        let (is_log, mut warnings) = (is_log(self.names.keys()), Vec::new());
        for (position, chosen) in chosen.into_iter().enumerate() {
            let name = self.names.key(position);
            let (kind, mut spelling) = match &data.form {
                Form::Table { columns, .. } => {
                    let column = &columns[position];
                    let may_go = chosen.is_none() && (width > 1 || column.raw.is_list());
                    match may_go.then(|| doubts::left_out(column, name, &mut warnings)).flatten() {
                        Some(kind) => (kind, Spelling::default()),
                        None => column.schema((name, chosen, is_log), &date_format, &mut warnings),
                    }
                }
                _ => (chosen.unwrap_or(ColumnKind::Number), Spelling::plain(Type::Float)),
            };
            if kind == ColumnKind::Category {
                warnings.extend(doubts::rounded_ids(data, position));
            }
            self.kinds.push(kind);
            if kind.is_read() {
                // Buckets can't show later whether training had such words.
                if self.is_hashed() {
                    spelling.missing_words = MissingWords::Missing;
                }
                self.fields.push(Field::new(position, kind, spelling));
            }
        }
        if self.fields.is_empty() {
            warnings.push("every column is ignored, so there is nothing to learn from".into());
            return Err(Error::data(warnings.join(". Now ")));
        }
        Ok(warnings)
    }
}

impl Column<'_> {
    /// The kind and the spelling of this column, given its name, the caller's choice for it, and
    /// whether its table is a log of who met what.
    fn schema(
        &self,
        (name, chosen, is_log): (&str, Option<ColumnKind>, bool),
        date_format: &Option<DateFormat>,
        warnings: &mut Vec<String>,
    ) -> (ColumnKind, Spelling) {
        let found = self.spelling.cloned().or_else(|| {
            let role = survey::role(chosen)?;
            let is_plain_text =
                matches!(self.raw.innermost(), Raw::Texts(_)) && self.origin != Origin::Categorical;
            let may_count = !is_log && self.origin != Origin::Categorical;
            let column = FrameColumn { name, role, is_plain_text, may_count };
            let seen = self.statistics(name, date_format.as_ref())?;
            seen.frame_spelling(column, date_format, warnings)
        });
        let natural = self.natural_kind(name, found.as_ref().map(|spelling| spelling.kind));
        let kind = match (chosen, natural) {
            (None, _)
            | (Some(ColumnKind::Category | ColumnKind::Text), ColumnKind::List)
            | (Some(ColumnKind::Number), ColumnKind::Time) => natural,
            (Some(kind), _) => kind,
        };
        let mut spelling = self.spelling_from(found, name, kind.is_numeric());
        if spelling.has_dates() && spelling.date_format.is_none() {
            spelling.date_order =
                spelling.date_order.or(date_format.as_ref().and_then(DateFormat::order));
            spelling.date_format.clone_from(date_format);
        }
        spelling.has_early_times = kind == ColumnKind::Time && self.has_early_times(&spelling);
        (kind, spelling)
    }

    /// `found` is the type that a survey gave the cells.
    fn natural_kind(&self, name: &str, found: Option<Type>) -> ColumnKind {
        let whole = |values: &[f64]| values.iter().all(|x| x.is_nan() || x.fract() == 0.0);
        match (&self.raw, self.raw.innermost(), found) {
            (Raw::Lists { .. }, ..) => ColumnKind::List,
            (_, Raw::Times(_), _) | (.., Some(Type::Date | Type::Datetime | Type::Utc)) => {
                ColumnKind::Time
            }
            (_, Raw::Texts(_), Some(Type::Integer | Type::Float | Type::Time)) => {
                ColumnKind::Number
            }
            (.., Some(Type::Integer | Type::Float)) if may_name_counts(name) => ColumnKind::Number,
            (Raw::Coded { .. }, ..) | (_, Raw::Texts(_) | Raw::Bools(_), _) => ColumnKind::Category,
            (_, Raw::Integers(_) | Raw::Digits(_), _) if is_id_name(name) => ColumnKind::Category,
            // One missing value turns a pandas column of integer ids into floats.
            (_, Raw::Floats(values), _) if is_id_name(name) && whole(values) => {
                ColumnKind::Category
            }
            _ => ColumnKind::Number,
        }
    }
}

/// Whether these are many whole numbers that start near zero and leave few gaps, and are not
/// percentages or bytes.
pub(super) fn looks_like_ids(sample: &mut [f64]) -> bool {
    if sample.iter().any(|x| x.fract() != 0.0) {
        return false;
    }
    sample.sort_unstable_by(f64::total_cmp);
    let distinct = sample.chunk_by(|a, b| a == b).count() as f64;
    let (Some(&low), Some(&high)) = (sample.first(), sample.last()) else { return false };
    distinct >= 100.0
        && ![100.0, 255.0].contains(&high)
        && (0.0..=high / 20.0).contains(&low)
        && distinct >= high / 4.0
}
