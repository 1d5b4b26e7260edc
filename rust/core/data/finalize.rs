//! The checks and choices that need all the rows: row ids, a target left among the features, pruning,
//! and the order of classes and slots.

use std::sync::Arc;

use super::builder::DatasetBuilder;
use super::dataset::{CodeCounts, Dataset};
use super::dense::Dense;
use super::encoder::{ColumnKind, Encoder};
use super::input::{Examples, Form};
use super::pruning::{inverse, pick};
use super::schema::looks_like_ids;
use super::store::Recoding;
use super::target;
use crate::values::{KeyBuffer, quoted};
use crate::{Control, Error, Result};

/// A column whose categories are still all distinct after this many rows is dropped there, so
/// that its vocabulary doesn't grow with the rows.
pub(super) const ROW_ID_ROWS: usize = 1 << 20;

/// Detects target leakage: the named columns that have equalled the target in every row so far.
#[derive(Debug, Default)]
pub(super) struct TargetCopies {
    fields: Vec<usize>,
    first_target: Option<String>,
    target_varies: bool,
}

impl TargetCopies {
    pub(super) fn new(encoder: &Encoder) -> Self {
        let fields = if encoder.named { encoder.fields.len() } else { 0 };
        Self { fields: (0..fields).collect(), ..Self::default() }
    }

    pub(super) fn compare(&mut self, examples: &Examples<'_>, positions: &[usize], rows: &[usize]) {
        let Form::Table { columns, .. } = &examples.data.form else { return self.fields.clear() };
        let (mut left, mut right) = (KeyBuffer::default(), KeyBuffer::default());
        for &row in rows {
            if self.fields.is_empty() {
                return;
            }
            let value = examples.target.value(row);
            let key = value.key(&mut left).ok().flatten();
            self.fields.retain(|&field| {
                let cell = columns[positions[field]].value(row);
                cell == value || (key.is_some() && cell.key(&mut right) == Ok(key))
            });
            let first = self.first_target.get_or_insert_with(|| key.unwrap_or_default().into());
            self.target_varies |= key != Some(first);
        }
    }
}

/// Whether most rows have a category, and no two the same.
pub(super) fn is_row_id(seen: &CodeCounts) -> bool {
    let distinct = seen.counts.len();
    distinct >= 100 && distinct as u64 > seen.missing && seen.counts.iter().all(|&n| n == 1)
}

impl DatasetBuilder {
    pub(super) fn find_row_ids(&mut self) {
        if !self.encoding.as_ref().is_some_and(|encoding| encoding.drop_row_ids) {
            return;
        }
        for (field, seen) in self.encoder.fields.iter_mut().zip(&mut self.code_counts) {
            if field.kind == ColumnKind::Category && is_row_id(seen) {
                field.kind = ColumnKind::RowId;
                (field.vocabulary, *seen) = Default::default();
            }
        }
    }

    pub(super) fn finalize<'a>(
        mut self,
        dense: Option<Dense<'a>>,
        control: &Control<'_>,
    ) -> Result<Dataset<'a>> {
        if self.totals.rows == 0 {
            return Err(Error::data(match self.rows_given {
                0 => "found 0 rows, and at least one is needed",
                _ => "every sample_weight is zero; at least one weight must be non-zero",
            }));
        }
        if let Some(&field) =
            self.target_copies.fields.first().filter(|_| self.target_copies.target_varies)
        {
            return Err(Error::data(format!(
                "column {} equals the target in every row; drop it from X, list it in ignore, \
                 or give its name as y",
                quoted(&self.encoder.name(field))
            )));
        }
        self.inherited.extend(self.derivation.extra.iter().map(|field| field.vocabulary.len()));
        let (derived, extra_counts) = self.derive();
        // Merged summaries have no rows, so they never passed the check at `ROW_ID_ROWS`.
        if self.totals.rows < ROW_ID_ROWS || self.store.is_empty() {
            self.find_row_ids();
        }
        if self.encoding.is_some() && !self.encoder.is_hashed() {
            for (field, seen) in self.encoder.fields.iter_mut().zip(&self.code_counts) {
                if !field.part.is_terms() {
                    field.settle_missing_words(seen.missing > 0);
                }
            }
        }
        self.encoder.extra_fields = self.derivation.extra.len();
        self.encoder.fields.append(&mut self.derivation.extra);
        self.code_counts.extend(extra_counts);
        self.inherited.resize(self.code_counts.len(), 0);
        let (codes, unseen) = self.prune();
        self.encoder.add_training_shares(&mut self.totals, dense.as_ref(), &unseen);
        let mut recoding = Recoding { derived, codes, ..Recoding::default() };
        let dropped = self.drop_row_ids(&mut recoding.dropped)?;
        let mut warnings = [self.warnings, dropped].concat();
        if let Some(classes) = self.encoder.classes.as_mut().filter(|_| self.encoding.is_some()) {
            warnings.extend(target::amounts_warning(classes, self.totals.rows));
            let order = target::sorted(classes);
            recoding.classes = (!order.is_sorted()).then(|| inverse(&order, order.len()));
            self.totals.classes = pick(&self.totals.classes, &order);
            *classes = classes.select(&order);
        }
        self.store.recode(recoding);
        let mut dataset = Dataset {
            dense,
            store: self.store,
            totals: self.totals,
            code_counts: self.code_counts,
            split_column: self.split_column,
            warnings,
            ..Dataset::frozen(Arc::new(self.encoder))
        };
        if let Some(encoding) = self.encoding {
            dataset.warn_of_ids(&encoding.numeric, control)?;
        }
        Ok(dataset)
    }

    fn drop_row_ids(&mut self, dropped: &mut Vec<usize>) -> Result<Vec<String>> {
        let fields = self.encoder.primary_fields();
        dropped.extend((0..fields.len()).filter(|&at| fields[at].kind == ColumnKind::RowId));
        let names: Vec<String> = dropped.iter().map(|&at| quoted(&self.encoder.name(at))).collect();
        if !dropped.is_empty() && dropped.len() == fields.len() {
            return Err(Error::data(format!(
                "every row has its own category in {}, so there is nothing to learn from; \
                 if these are numbers, list them in numeric",
                names.join(", ")
            )));
        }
        for &at in dropped.iter().rev() {
            self.code_counts.remove(at);
            self.encoder.kinds[self.encoder.fields.remove(at).position] = ColumnKind::RowId;
        }
        let warning = |name| {
            format!("column {name} is left out as a row id: no two rows share a value in it")
        };
        Ok(names.iter().map(warning).collect())
    }
}

impl Dataset<'_> {
    fn warn_of_ids(&mut self, declared_numeric: &[String], control: &Control<'_>) -> Result<()> {
        // Wide matrices of whole numbers are counts or pixels.
        let fields = self.encoder.primary_fields().len();
        let unnamed = |at| {
            self.encoder.name(at).starts_with(if self.encoder.named { "column_" } else { "x" })
        };
        if fields > 50 || !(0..fields).any(unnamed) {
            return Ok(());
        }
        let mut suspects = Vec::new();
        for (at, mut sample) in self.samples(5_000, control)?.into_iter().enumerate().take(fields) {
            let name = self.encoder.name(at);
            if unnamed(at) && !declared_numeric.contains(&name) && looks_like_ids(&mut sample) {
                suspects.push(name);
            }
        }
        if !suspects.is_empty() {
            self.warnings.push(format!(
                "some unnamed integer columns look like ids but are read as numbers; if they are ids, \
                 pass categorical={suspects:?}, and if not, numeric={suspects:?}"
            ));
        }
        Ok(())
    }
}
