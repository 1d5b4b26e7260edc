//! Deciding how each column is read, from the first rows and the caller's choices.

use super::column::Raw;
use super::encoder::{ColumnKind, Encoder, Field, positional_names};
use super::encoding::Encoding;
use super::input::{Data, Form};
use super::sparse::Slots;
use crate::error::require;
use crate::values::quoted;
use crate::values::{MissingWords, Spelling, Type, is_id_name, no_such_column};
use crate::{Error, Result};

impl Encoder {
    /// Sets the names, kinds and spellings of the columns from `data`. The vocabularies start empty.
    pub(super) fn infer_schema(&mut self, data: &Data<'_>, encoding: &Encoding) -> Result<()> {
        require(encoding.min_count >= 1, "min_count", encoding.min_count, "at least 1")?;
        require(encoding.hash_buckets != Some(0), "hash_buckets", 0, "at least 1")?;
        (self.min_count, self.hash_buckets) = (encoding.min_count, encoding.hash_buckets);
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
            self.slots = Some(Slots::new(matrix.columns, matrix.fields.is_some()));
            return Ok(());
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
        for (position, chosen) in chosen.into_iter().enumerate() {
            let natural = match &data.form {
                Form::Table { columns, .. } => {
                    natural_kind(&columns[position].raw, self.names.key(position))
                }
                _ => ColumnKind::Number,
            };
            let kind = match (chosen, natural) {
                (None, _)
                | (Some(ColumnKind::Category | ColumnKind::Text), ColumnKind::List)
                | (Some(ColumnKind::Number), ColumnKind::Time) => natural,
                (Some(kind), _) => kind,
            };
            self.kinds.push(kind);
            if kind.is_read() {
                let mut spelling = match &data.form {
                    Form::Table { columns, .. } => columns[position]
                        .infer_spelling(self.names.key(position), kind.is_numeric()),
                    _ => Spelling::plain(Type::Float),
                };
                // Buckets can't show later whether training had such words.
                if self.is_hashed() {
                    spelling.missing_words = MissingWords::Missing;
                }
                self.fields.push(Field::new(position, kind, spelling));
            }
        }
        if self.fields.is_empty() {
            return Err(Error::data("every column is ignored, so there is nothing to learn from"));
        }
        Ok(())
    }
}

fn natural_kind(column: &Raw<'_>, name: &str) -> ColumnKind {
    let whole = |values: &[f64]| values.iter().all(|x| x.is_nan() || x.fract() == 0.0);
    match (column, column.innermost()) {
        (Raw::Lists { .. }, _) => ColumnKind::List,
        (Raw::Coded { .. }, _) | (_, Raw::Texts(_) | Raw::Bools(_)) => ColumnKind::Category,
        (_, Raw::Times(_)) => ColumnKind::Time,
        (_, Raw::Integers(_) | Raw::Digits(_)) if is_id_name(name) => ColumnKind::Category,
        // One missing value turns a pandas column of integer ids into floats.
        (_, Raw::Floats(values)) if is_id_name(name) && whole(values) => ColumnKind::Category,
        _ => ColumnKind::Number,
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
