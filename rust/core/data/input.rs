//! A batch of raw rows, alone or with what is to be predicted.

use std::borrow::Cow;

use super::column::Column;
use super::dense::{Dense, DenseValue};
use super::sparse::{Csr, Numbers, canonicalize};
use super::vocabulary::Vocabulary;
use crate::limits::MAX_COLUMNS;
use crate::values::{KeyType, quoted};
use crate::{Error, Result};

/// A batch of raw rows: a table, a dense matrix or a sparse one.
///
/// The columns of a matrix are named `x0`, `x1` and so on.
#[derive(Clone, Debug)]
pub struct Data<'a> {
    pub(super) form: Form<'a>,
    rows: usize,
}

#[derive(Clone, Debug)]
pub(super) enum Form<'a> {
    Table { names: Option<Vocabulary>, columns: Vec<Column<'a>> },
    Dense(Dense<'a>),
    Sparse(Csr<'a>),
}

fn check_width(columns: usize) -> Result<()> {
    match columns {
        0 => Err(Error::data("found no column, and at least one is needed")),
        1..=MAX_COLUMNS => Ok(()),
        _ => Err(Error::data(format!(
            "found {columns} columns, and the limit is {MAX_COLUMNS}; use a sparse matrix"
        ))),
    }
}

impl<'a> Data<'a> {
    /// Named columns of one length. A model finds its columns by name and ignores the others.
    pub fn table<N: AsRef<str>>(
        columns: impl IntoIterator<Item = (N, Column<'a>)>,
    ) -> Result<Self> {
        let mut names = Vocabulary::new(KeyType::Text);
        let mut listed = Vec::new();
        for (name, column) in columns {
            if names.insert(name.as_ref()) as usize != listed.len() {
                return Err(Error::data(format!(
                    "two columns are named {}",
                    quoted(name.as_ref())
                )));
            }
            listed.push(column);
        }
        Self::of_columns(Some(names), listed)
    }

    /// Columns that are known by their position.
    #[doc(hidden)]
    pub fn unnamed(columns: Vec<Column<'a>>) -> Result<Self> {
        Self::of_columns(None, columns)
    }

    fn of_columns(names: Option<Vocabulary>, columns: Vec<Column<'a>>) -> Result<Self> {
        check_width(columns.len())?;
        let rows = columns[0].len();
        let uneven = columns.iter().position(|column| column.len() != rows);
        let uneven = uneven.map(|index| (index, columns[index].len()));
        let data = Self { form: Form::Table { names, columns }, rows };
        match uneven {
            Some((index, found)) => Err(Error::data(format!(
                "column {} has {found} rows, and the first has {rows}",
                quoted(&data.name(index))
            ))),
            None => Ok(data),
        }
    }

    /// A matrix given row after row. NaN is a missing value.
    pub fn dense<T: DenseValue>(values: &'a [T], columns: usize) -> Result<Self> {
        check_width(columns)?;
        if !values.len().is_multiple_of(columns) {
            let found = values.len();
            return Err(Error::data(format!(
                "{found} values don't make rows of {columns} columns"
            )));
        }
        let rows = values.len() / columns;
        Ok(Self { form: Form::Dense(Dense { cells: T::cells(values), rows, columns }), rows })
    }

    /// A matrix in compressed sparse row form: row `i` is the range `starts[i]..starts[i + 1]`
    /// of `indices` and `values`. Indices may come in any order, and repeats add up.
    ///
    /// With `columns` given, it must equal the width that a model was trained on. Without, any
    /// index will do, and a model ignores those that it hasn't seen.
    pub fn sparse(
        starts: impl Into<Cow<'a, [i64]>>,
        indices: impl Into<Cow<'a, [i64]>>,
        values: impl Into<Cow<'a, [f64]>>,
        columns: Option<usize>,
    ) -> Result<Self> {
        Self::sparse_of(
            starts.into(),
            Numbers::Wide(indices.into()),
            Numbers::Wide(values.into()),
            columns,
        )
    }

    /// [`sparse`](Self::sparse) for numbers of either width.
    #[doc(hidden)]
    pub fn sparse_of(
        starts: Cow<'a, [i64]>,
        indices: Numbers<'a, i32, i64>,
        values: Numbers<'a, f32, f64>,
        columns: Option<usize>,
    ) -> Result<Self> {
        let matrix = Csr::new(starts, indices, values, columns)?;
        Ok(Self { rows: matrix.rows(), form: Form::Sparse(matrix) })
    }

    /// Gives each stored entry of a sparse matrix its field, as the libffm format does.
    pub fn with_fields(mut self, fields: impl Into<Cow<'a, [i64]>>) -> Result<Self> {
        match &mut self.form {
            Form::Sparse(matrix) => matrix.set_fields(fields.into())?,
            _ => {
                return Err(Error::data("only the entries of a sparse matrix can be given fields"));
            }
        }
        Ok(self)
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of columns, unless this is a sparse matrix that doesn't say.
    pub(crate) fn width(&self) -> Option<usize> {
        match &self.form {
            Form::Table { columns, .. } => Some(columns.len()),
            Form::Dense(dense) => Some(dense.columns),
            Form::Sparse(matrix) => matrix.columns,
        }
    }

    pub(crate) fn as_dense(&self) -> Option<&Dense<'a>> {
        if let Form::Dense(dense) = &self.form { Some(dense) } else { None }
    }

    /// Each row of a sparse matrix as (index, value), sorted and with repeats added up.
    pub(crate) fn as_sparse(&self) -> Option<impl Iterator<Item = Vec<(u64, f64)>>> {
        let Form::Sparse(matrix) = &self.form else { return None };
        let mut entries = Vec::new();
        Some((0..self.rows).map(move |row| {
            matrix.row(row, &mut entries);
            canonicalize(&mut entries, false);
            entries.drain(..).map(|entry| (entry.index, entry.value)).collect()
        }))
    }

    pub(super) fn names(&self) -> Option<&Vocabulary> {
        match &self.form {
            Form::Table { names, .. } => names.as_ref(),
            _ => None,
        }
    }

    pub(super) fn name(&self, position: usize) -> String {
        self.names().map_or_else(|| format!("x{position}"), |names| names.key(position).into())
    }

    pub(super) fn key_type(&self, position: usize) -> KeyType {
        match &self.form {
            Form::Table { columns, .. } => columns[position].key_type(),
            _ => KeyType::Float,
        }
    }

    /// The error for one cell.
    pub(crate) fn cell_error(&self, position: usize, row: usize, message: String) -> Error {
        let column = format!("column {}", quoted(&self.name(position)));
        Error::Cell { column, row: row as u64, message }
    }
}

/// Rows to learn from: the features, the target and optionally a weight for each.
#[derive(Clone, Debug)]
pub struct Examples<'a> {
    pub(super) data: Data<'a>,
    pub(super) target: Column<'a>,
    pub(super) target_name: Option<String>,
    pub(super) weights: Option<Cow<'a, [f64]>>,
    /// Whether each row counts. By default all do.
    chosen: Option<Vec<bool>>,
}

impl<'a> Examples<'a> {
    /// Pairs each row of `data` with its class or value.
    pub fn new(data: Data<'a>, target: Column<'a>) -> Self {
        Self { data, target, target_name: None, weights: None, chosen: None }
    }

    /// Weighs the rows. A row of weight zero affects nothing.
    #[must_use]
    pub fn weights(self, weights: impl Into<Cow<'a, [f64]>>) -> Self {
        Self { weights: Some(weights.into()), ..self }
    }

    /// Records the target's name in the model, so that `factorwood evaluate` finds its column.
    #[must_use]
    pub fn target_name(self, name: impl Into<String>) -> Self {
        Self { target_name: Some(name.into()), ..self }
    }

    /// Leaves out the rows whose flag is false. The others keep their numbers in errors.
    #[doc(hidden)]
    #[must_use]
    pub fn only(self, chosen: Vec<bool>) -> Self {
        Self { chosen: Some(chosen), ..self }
    }

    /// The chosen rows of positive weight, once the lengths and the weights have been checked.
    pub(super) fn kept_rows(&self) -> Result<Vec<usize>> {
        let rows = self.data.rows();
        let weights = self.weights.as_deref();
        for (what, found) in
            [("y", Some(self.target.len())), ("sample_weight", weights.map(<[f64]>::len))]
        {
            if let Some(found) = found.filter(|&found| found != rows) {
                return Err(Error::data(format!(
                    "found inconsistent numbers of samples: X has {rows} rows, and {what} has {found}"
                )));
            }
        }
        let is_chosen =
            |&row: &usize| self.chosen.as_ref().is_none_or(|c| c.get(row) == Some(&true));
        let chosen = (0..rows).filter(is_chosen);
        let Some(weights) = weights else { return Ok(chosen.collect()) };
        if let Some(row) = chosen.clone().find(|&row| !(0.0..=1e30).contains(&weights[row])) {
            let message = match weights[row] {
                gap if gap.is_nan() => "it is missing (NaN or null); give the row a weight".into(),
                weight => format!("found {weight:?}, but a weight must be from 0 to 1e30"),
            };
            return Err(Error::Cell { column: "sample_weight".into(), row: row as u64, message });
        }
        Ok(chosen.filter(|&row| weights[row] as f32 > 0.0).collect())
    }

    pub(super) fn weights_of(&self, rows: &[usize]) -> Option<Vec<f32>> {
        let weights = self.weights.as_deref()?;
        Some(rows.iter().map(|&row| weights[row] as f32).collect())
    }
}
