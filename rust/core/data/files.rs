//! The rows of a text file as [`Data`], and as a dataset.

use std::path::Path;

use super::builder::DatasetBuilder;
use super::column::Column;
use super::input::{Data, Examples};
use super::target::unlabelled_warning;
use crate::text::{Batch, Hint, Hints, OTHER_COLUMNS, ReadOptions, Role, TextFile, Values};
use crate::values::{DateFormat, Spelling, Type, datetime, no_such_column, quoted};
use crate::{Error, Result};

impl Batch {
    /// A column of a table. A libsvm or libffm file has only `label`.
    pub fn column(&self, name: &str) -> Result<Column<'_>> {
        let index = self.columns().position(|own| own == name);
        self.column_at(index.ok_or_else(|| Error::data(no_such_column(name, self.columns())))?)
    }

    #[doc(hidden)]
    pub fn column_at(&self, index: usize) -> Result<Column<'_>> {
        let found = self.parsed(index).ok_or_else(|| Error::data("there is no such column"));
        let (spelling, values) = found?;
        let is_whole = |x: &f64| x.fract() == 0.0 && x.abs() < 2f64.powi(53);
        let column = match values {
            Values::Texts(spans) => Column::texts(
                spans.iter().map(|&[start, end]| &self.text()[start as usize..end as usize]),
            ),
            // Whole labels make classes that are integers.
            Values::Floats(labels) if self.sparse().is_some() && labels.iter().all(is_whole) => {
                Column::integers(Vec::from_iter(labels.iter().map(|&label| label as i64)))
            }
            Values::Floats(values) => Column::floats(values),
            Values::Integers(values, missing) => {
                let seconds = || Vec::from_iter(values.iter().map(|&time| datetime::seconds(time)));
                let column = match spelling.kind {
                    Type::Integer => Column::integers(values),
                    Type::Boolean => Column::bools(values.iter().map(|&value| value == 1)),
                    Type::Time => Column::floats(seconds()),
                    _ => Column::times(seconds()),
                };
                if missing.is_empty() {
                    column
                } else {
                    column.masked(Values::present(missing, values.len()))?
                }
            }
        };
        Ok(Column { spelling: Some(spelling), ..column })
    }

    /// The columns other than those in `without`, or the features of a libsvm or libffm file.
    pub fn data(&self, without: &[&str]) -> Result<Data<'_>> {
        if let Some(rows) = self.sparse() {
            let data = Data::sparse(&rows.starts, &rows.indices, &rows.values, None);
            return rows.fields.iter().fold(data, |data, fields| data?.with_fields(fields));
        }
        let kept = self.columns().enumerate().filter(|(_, name)| !without.contains(name));
        let columns = kept.map(|(index, name)| Ok((name, self.column_at(index)?)));
        Data::table(columns.collect::<Result<Vec<_>>>()?)
    }
}

impl DatasetBuilder {
    /// Adds the rows of a text file, or of the parts of one table, in flat memory.
    ///
    /// `target` and `weight` name columns; the target of a libsvm or libffm file is `"label"`. This
    /// gives the dataset that Python's `fit` makes of the same path. Rows with no target are left
    /// out. A warning that counts them joins the dataset's, and so do the file's.
    ///
    /// A model remembers `weight`. Further rows for it take their weights from that column unless
    /// another is named, and a file that lacks it gives a warning.
    pub fn read(
        mut self,
        paths: &[impl AsRef<Path>],
        target: &str,
        weight: Option<&str>,
        options: &ReadOptions,
    ) -> Result<Self> {
        let mut hints = self.hints()?;
        let is_new = self.encoder.classes().is_some_and(|classes| classes.is_empty());
        hints.insert(
            target.into(),
            if is_new { Hint(Role::Label, None) } else { self.encoder.target_hint() },
        );
        let name = weight.map(String::from).or_else(|| self.encoder.weight_name.clone());
        hints.extend(name.clone().map(|name| (name, Hint(Role::Number, None))));
        let file = TextFile::open_for(paths, options, &hints)?;
        let is_used = |&name: &&str| weight.is_some() || file.columns().any(|own| own == name);
        let weight = name.as_deref().filter(is_used);
        if let (Some(name), None) = (&name, weight) {
            self.warnings.push(format!(
                "the model was trained with the weights in {}, which these rows lack; each gets \
                 the weight 1",
                quoted(name)
            ));
        }
        self.encoder.weight_name.clone_from(&name);
        self.warnings.extend_from_slice(file.warnings());
        let (earlier, apart) =
            (self.rows_given, Vec::from_iter([target].into_iter().chain(weight)));
        let (task, mut unlabelled) = (self.encoder.task(), 0);
        for batch in file.batches() {
            let batch = batch?;
            let mut examples = Examples::new(batch.data(&apart)?, batch.column(target)?);
            let labelled = examples.target.has_targets(task);
            unlabelled += labelled.iter().filter(|&&has_target| !has_target).count() as u64;
            examples = examples.only(labelled);
            if let Some(weights) = weight.map(|name| batch.column(name)).transpose()? {
                let number = |row| Spelling::unknown().number(weights.value(row), false);
                let numbers = (0..batch.rows()).map(|row| number(row).unwrap_or(f64::INFINITY));
                examples = examples.weights(Vec::from_iter(numbers));
            }
            let pushed = self.push(&examples.target_name(target));
            self = pushed.map_err(|error| file.located(error, -(earlier as i64)))?;
        }
        if unlabelled > 0 && unlabelled == self.rows_given - earlier && self.totals.rows == 0 {
            return Err(Error::data(format!(
                "the target {} is missing in every row",
                quoted(target)
            )));
        }
        self.warnings.extend(unlabelled_warning(target, unlabelled));
        Ok(self)
    }

    /// The schema, or before the first batch the caller's choices.
    pub(super) fn hints(&self) -> Result<Hints> {
        let Some(encoding) = self.encoding.as_ref().filter(|_| self.code_counts.is_empty()) else {
            return Ok(self.encoder.hints());
        };
        let choices = [
            (&encoding.categorical, Role::Category),
            (&encoding.numeric, Role::Number),
            (&encoding.ignore, Role::Verbatim),
            (&encoding.text, Role::Verbatim),
        ];
        let roles =
            choices.into_iter().flat_map(|(names, role)| names.iter().map(move |n| (n, role)));
        let mut hints: Hints = roles.map(|(name, role)| (name.clone(), Hint(role, None))).collect();
        // Even if it is ignored, the whole file must decide whether `validate_by` holds dates.
        hints.retain(|name, hint| {
            hint.0 != Role::Verbatim || Some(name) != encoding.validate_by.as_ref()
        });
        if let Some(date_format) = DateFormat::of(&encoding.date_format)? {
            let spelling = Spelling { date_format: Some(date_format), ..Spelling::default() };
            hints.insert(OTHER_COLUMNS.into(), Hint(Role::Any, Some(spelling)));
        }
        Ok(hints)
    }
}
